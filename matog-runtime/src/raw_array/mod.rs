//! An array whose element type is data: its memory, its layout, and its transfers.

mod array;
mod copies;
mod foreign;
mod growth;
mod layouts;
mod pageable;
mod pinned;
mod place;
mod ranges;
mod replay;
mod slots;
mod transfer;

pub(crate) use self::array::ArrayState;
pub use self::array::RawArray;
pub(crate) use self::pinned::PinnedStructs;
pub(crate) use self::ranges::positions;
pub(crate) use self::transfer::Direction;
