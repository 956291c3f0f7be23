//! What a backend makes a texture object from.

use crate::variant::{Sampling, Texel};

/// A texture over an allocation, from its first byte.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct TextureView {
    pub(crate) texel: Texel,
    pub(crate) shape: TextureShape,
    pub(crate) sampling: Sampling,
}

/// Widths and heights are in elements.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum TextureShape {
    /// Elements that are read by their index.
    Line { width: usize },
    /// Rows that start `pitch` bytes apart, and are read at positions.
    Rows { width: usize, height: usize, pitch: usize },
}
