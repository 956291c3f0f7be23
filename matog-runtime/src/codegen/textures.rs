//! Generates what a kernel needs to use textures and surfaces. The types are those of `textures.h`.

use super::text::emit;
use crate::Result;
use crate::error::ensure;
use crate::layout::Mapping;
use crate::source::analysis::Analysis;
use crate::source::signature::Parameter;
use crate::variant::{Call, Operand, Sampling, Texel};

/// The types of handles, each with the method of an array that makes an argument for it.
const HANDLE_TYPES: [(&str, &str); 4] = [
    ("cudaTextureObject_t", "texture"),
    ("CUtexObject", "texture"),
    ("cudaSurfaceObject_t", "surface"),
    ("CUsurfObject", "surface"),
];
const READS_OF_LINES: [&str; 3] = ["tex1D", "tex1DLod", "tex1DGrad"];

pub(super) fn are_named(analysis: &Analysis) -> bool {
    HANDLE_TYPES.iter().any(|(name, _)| analysis.names.contains(*name))
}

/// The method of an array that makes an argument for a parameter, if that is a handle.
pub(super) fn maker_of(parameter: &Parameter) -> Option<&'static str> {
    let is_named = |name: &str| parameter.ty.words.iter().any(|word| word == name);
    let (_, maker) = HANDLE_TYPES.into_iter().find(|(name, _)| is_named(name))?;
    (!parameter.ty.is_address()).then_some(maker)
}

/// Whether a kernel may read a one-dimensional texture at a position, and not only by an index.
pub(crate) fn samples_lines(analysis: &Analysis) -> bool {
    analysis.usage.pastes || READS_OF_LINES.iter().any(|name| analysis.names.contains(*name))
}

/// The text before a unit's libraries. It says which of CUDA's functions matog replaces on a GPU.
pub(super) fn macros(analysis: &Analysis, call: &Call) -> String {
    let has_texture = |rank: usize| {
        call.has_part(
            |part| matches!(part, Operand::Texture(array, _) if call.arrays[*array].extents.len() == rank),
        )
    };
    let mut text = String::new();
    if has_texture(1) && samples_lines(analysis) {
        emit!(text, "#define MATOG_SAMPLES_LINES");
    }
    if has_texture(3) {
        emit!(text, "#define MATOG_SAMPLES_VOLUMES");
    }
    if call.has_part(|part| matches!(part, Operand::Surface(_))) {
        emit!(text, "#define MATOG_HAS_SURFACES");
    }
    text
}

/// Declares the type `matog_texture{label}`, for an array in this layout.
pub(super) fn declare(out: &mut String, label: &str, mapping: &Mapping, sampling: Sampling) -> Result<()> {
    let texel = Texel::of(&mapping.schema)?;
    let is_padded = || texel.padded_rows(&mapping.schema).is_ok_and(|padded| padded.layout == mapping.layout);
    ensure!(mapping.is_c_layout() || is_padded(), "a texture cannot read the layout `{}`", mapping.layout);

    let Sampling { filter, address: [x, y, z], normalized_coordinates, normalized_values } = sampling;
    let Texel { scalar, channels } = texel;
    emit!(
        out,
        "using matog_texture{label} = matog::TextureOf<matog::Channel::{scalar:?}, {channels}, matog::Filter::{filter:?}, \
         matog::AddressMode::{x:?}, matog::AddressMode::{y:?}, matog::AddressMode::{z:?}, \
         {normalized_coordinates}, {normalized_values}>;"
    );
    Ok(())
}
