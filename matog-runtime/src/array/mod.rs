//! Typed arrays on a device.

mod creation;
mod growth;
mod handle;
mod slice;

pub use self::handle::Array;
pub(crate) use self::slice::Part;
pub use self::slice::{NonConst, Slice, SliceMut};
