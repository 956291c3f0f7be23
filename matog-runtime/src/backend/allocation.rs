//! Memory that a driver has handed out.

use std::any::Any;

use super::parameters::Address;
use super::texture::TextureView;
use crate::{Error, ErrorKind, Result};

/// Dropping device memory frees it once the queued work no longer needs it, and may wait for that.
pub trait Allocation: Any + Send + Sync {
    /// Its first byte.
    fn address(&self) -> Address;

    /// The handle of a texture object over it, for a launch that is queued next. A kernel may read the object only if
    /// the view lies within the allocation.
    ///
    /// The object lasts for as long as work needs it: before old objects are destroyed, `finish_work` is called, and
    /// must wait for every launch so far.
    fn texture(&self, _: &TextureView, _finish_work: &dyn Fn() -> Result<()>) -> Result<u64> {
        Err(Error::new(ErrorKind::Unsupported, "this backend has no textures"))
    }
}
