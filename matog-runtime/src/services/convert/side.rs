//! One end of a copy.

use crate::backend::Address;
use crate::layout::{Geometry, Mapping};

#[derive(Clone, Copy)]
pub(crate) struct Side<'a> {
    pub mapping: &'a Mapping,
    pub geometry: &'a Geometry,
    pub address: Address,
    /// The row-major position at which a range starts.
    pub first: usize,
}
