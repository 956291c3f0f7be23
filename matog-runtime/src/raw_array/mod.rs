//! An array whose element type is data: its memory, its layout, and its transfers.

mod array;
mod copies;
mod foreign;
mod growth;
mod layouts;
mod ranges;
mod replay;
mod transfer;

pub(crate) use self::array::ArrayState;
pub use self::array::RawArray;
pub(crate) use self::ranges::{host_vec, positions};
