//! Generates what a kernel needs to read textures.

use crate::source::analysis::Analysis;

pub(super) fn are_named(analysis: &Analysis) -> bool {
    analysis.names.contains("cudaTextureObject_t")
}
