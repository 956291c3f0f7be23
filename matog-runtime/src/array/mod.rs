//! Typed arrays on a device.

mod creation;
mod fields;
mod growth;
mod handle;
mod host;
mod slice;
mod surface;
mod texture;
mod transfers;

pub use self::handle::Array;
pub use self::host::HostArray;
pub(crate) use self::slice::Part;
pub use self::slice::{NonConst, Slice, SliceMut};
pub use self::surface::Surface;
pub use self::texture::Texture;
