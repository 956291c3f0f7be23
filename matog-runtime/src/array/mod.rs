//! Typed arrays on a device.

mod creation;
mod growth;
mod handle;
mod slice;
mod surface;
mod texture;

pub use self::handle::Array;
pub(crate) use self::slice::Part;
pub use self::slice::{NonConst, Slice, SliceMut};
pub use self::surface::Surface;
pub use self::texture::Texture;
