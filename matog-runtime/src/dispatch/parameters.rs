//! Marshals a launch's arguments, in the order in which `codegen/entry.rs` declares them.

use super::cache::Prepared;
use super::textures::texture_objects;
use crate::Result;
use crate::backend::{Address, Parameters};
use crate::layout::{Geometry, Spacing};
use crate::services::{ArrayBuffer, Queues};
use crate::variant::{Call, MemorySpace, Operand, Program, Window};

/// Fills `parameters`, which is large enough that returning it would cost a copy.
#[inline]
pub(super) fn marshal(
    program: &Program,
    queues: &Queues,
    call: &Call,
    prepared: &Prepared,
    arrays: &[&ArrayBuffer],
    parameters: &mut Parameters,
) -> Result<()> {
    let Prepared { shape, entry, .. } = prepared;
    for (index, (buffer, array)) in arrays.iter().zip(&call.arrays[..call.passed()]).enumerate() {
        // The entry finds a copy in constant memory by its symbol.
        if !matches!(entry.build.arrays[index].space, MemorySpace::Constant(_)) {
            for &group in &entry.roots[index] {
                let start = buffer.mapping.group_start(&buffer.geometry, group);
                parameters.push_address(buffer.address() + start as Address);
            }
        }
        parameters.push_words(frame(&array.extents, array.spare, &buffer.geometry, Spacing::GLOBAL));
    }
    let mut outcome = Ok(());
    call.for_each_part(|operand| match operand {
        Operand::Value(_, bytes) => parameters.push(bytes),
        Operand::Array(_, Window { range: Some(range), .. }) => parameters.push_words(*range),
        Operand::Texture(array, sampling) => {
            match texture_objects(program, queues, call, *array, arrays[*array], *sampling) {
                Ok(objects) => parameters.push(objects.map(u64::to_ne_bytes).as_flattened()),
                Err(error) => outcome = Err(error),
            }
        }
        Operand::Array(..) | Operand::Null(..) | Operand::Struct(_) | Operand::Surface(_) => {}
    });
    for array in &shape.shared {
        parameters.push_words([array.offset / 16]);
        parameters.push_words(frame(&array.extents, 0, &array.geometry, Spacing::SHARED));
    }
    outcome
}

/// The words of a `matog::Frame`.
fn frame<'a>(
    extents: &'a [usize],
    spare: usize,
    geometry: &'a Geometry,
    spacing: Spacing,
) -> impl Iterator<Item = usize> + 'a {
    let dimensions = extents.iter().chain(&geometry.strides[..extents.len()]);
    [geometry.capacity, spacing.gap].into_iter().chain(dimensions.copied()).chain([spare])
}
