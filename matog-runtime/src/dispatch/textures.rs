//! Finds the texture objects that a launch passes to its entry.

use crate::backend::{TextureShape, TextureView};
use crate::codegen::samples_lines;
use crate::properties::Backend;
use crate::services::{ArrayBuffer, Queues};
use crate::variant::{Call, Operand, Program, ROW_ALIGNMENT, Sampling, Texel};
use crate::{Error, ErrorKind, Result};

/// Fails if the call has a texture or a surface, and the backend has none.
pub(super) fn check_texture_support(backend: Backend, call: &Call) -> Result<()> {
    if matches!(backend, Backend::Host | Backend::Cuda) || !call.has_part(Operand::is_handle) {
        return Ok(());
    }
    let message =
        format!("the {backend} backend has no textures or surfaces; pass the array itself, and index it");
    Err(Error::new(ErrorKind::Unsupported, message))
}

/// The words of a `matog::TextureObjects`: the object that is read by index, and the one that is read at positions.
/// One that the kernel cannot use is zero.
pub(super) fn texture_objects(
    program: &Program,
    queues: &Queues,
    call: &Call,
    array: usize,
    buffer: &ArrayBuffer,
    sampling: Sampling,
) -> Result<[u64; 2]> {
    let texel = Texel::of(&call.arrays[array].schema)?;
    let object = |shape| {
        let found = buffer.texture(&TextureView { texel, shape, sampling }, queues);
        found.map_err(|error| error.context(format_args!("texture `{}`", program.array_name(call, array))))
    };
    let extents = &call.arrays[array].extents;
    if extents.len() == 3 {
        // The kernel reads it with ordinary loads.
        return Ok([0, 0]);
    }
    if let [height, width] = extents[..] {
        let pitch = buffer.geometry.strides[0] * texel.bytes();
        return Ok([0, object(TextureShape::Rows { width, height, pitch })?]);
    }

    let width = extents[0];
    let fetched = object(TextureShape::Line { width })?;
    let analysis = &program.analysis;
    if !samples_lines(analysis) {
        return Ok([fetched, 0]);
    }
    // CUDA filters linear memory only in two dimensions. A buffer has whole granules, so it has room for this pitch.
    let pitch = (width * texel.bytes()).next_multiple_of(ROW_ALIGNMENT);
    match object(TextureShape::Rows { width, height: 1, pitch }) {
        Ok(sampled) => Ok([fetched, sampled]),
        // It is too long for a row, but may be one that the kernel only fetches from.
        Err(error) if error.kind() == ErrorKind::Invalid && analysis.names.contains("tex1Dfetch") => {
            Ok([fetched, 0])
        }
        Err(error) => Err(error),
    }
}
