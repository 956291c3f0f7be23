//! The traits that each backend implements.

use std::any::Any;

use super::parameters::{Address, Parameters};
use super::texture::TextureView;
use crate::codegen::Unit;
use crate::properties::{Grid, Properties};
use crate::{Error, ErrorKind, Result};

pub(super) const GUESSED_CACHE_BYTES: usize = 32 << 20;

/// A device with one in-order queue. Every operation takes effect after all earlier ones.
///
/// # Safety
///
/// For each unsafe method, every range of device memory must lie in a live allocation of this
/// driver. Ranges that are read must be initialised, and a copy's two ranges must not overlap.
#[expect(clippy::missing_safety_doc, reason = "the trait states it once")]
pub trait Driver: Any + Send + Sync {
    /// What the device is.
    fn properties(&self) -> &Properties;

    /// The size of its last cache, or a guess at that.
    fn cache_bytes(&self) -> usize {
        GUESSED_CACHE_BYTES
    }

    /// About how many seconds its kernels lose to one compile in the background.
    fn seconds_lost_to_compile(&self) -> f64 {
        0.0
    }

    /// The compiler for this device.
    fn compiler(&self) -> Result<&dyn Compiler>;

    /// Memory that is 256-byte aligned and holds arbitrary bytes. `bytes` is not zero.
    fn allocate(&self, bytes: usize) -> Result<Box<dyn Allocation>>;

    /// Queues clearing a range.
    unsafe fn zero(&self, to: Address, bytes: usize) -> Result<()>;

    /// Queues a copy within the device.
    unsafe fn copy(&self, to: Address, from: Address, bytes: usize) -> Result<()>;

    /// Queues a copy to the device. `from` is not used after the call.
    unsafe fn upload(&self, to: Address, from: &[u8]) -> Result<()>;

    /// Copies from the device to `to`, which is valid for writing `bytes`, and waits for it.
    unsafe fn download(&self, to: *mut u8, from: Address, bytes: usize) -> Result<()>;

    /// Loads an image, which must be what this driver's compiler made of `unit`.
    unsafe fn load(&self, unit: &Unit, image: &[u8]) -> Result<Box<dyn Module>>;

    /// Queues a time stamp.
    fn mark(&self) -> Result<Mark>;

    /// Queues a time stamp in one of this driver's marks, which allocates nothing.
    fn mark_again(&self, mark: &mut Mark) -> Result<()>;

    /// Whether the queue has got to one of this driver's marks. Does not wait.
    fn has_passed(&self, mark: &Mark) -> Result<bool>;

    /// The seconds between two of this driver's marks. Waits for the later one.
    fn seconds(&self, start: &Mark, end: &Mark) -> Result<f64>;

    /// Waits until the queue is empty.
    fn synchronize(&self) -> Result<()>;
}

/// A point in a queue, known only to the driver that made it.
pub type Mark = Box<dyn Any + Send>;

/// Device memory. Dropping it frees it once the queued work no longer needs it.
pub trait Allocation: Send + Sync {
    /// Its first byte.
    fn address(&self) -> Address;

    /// The handle of a texture object over it, for a launch that is queued next. The object lasts for as long as
    /// queued work needs it. A kernel may read the object only if the view lies within the allocation.
    fn texture(&self, _: &TextureView) -> Result<u64> {
        Err(Error::new(ErrorKind::Unsupported, "this backend has no textures"))
    }
}

/// Turns generated source into code for one device.
pub trait Compiler: Send + Sync {
    /// Its name and version, for people.
    fn description(&self) -> &str;

    /// Everything besides a unit that decides the output: version, options, target and headers.
    fn identity(&self) -> &str;

    /// An image for [`Driver::load`]. A compile error's text is the compiler's log.
    fn compile(&self, unit: &Unit) -> Result<Vec<u8>>;

    /// The optimised code as assembly text.
    fn assembly(&self, unit: &Unit) -> Result<String>;
}

/// A loaded entry.
pub trait Module: Send + Sync {
    /// Queues a launch.
    ///
    /// # Safety
    ///
    /// The parameters are those of the entry, and with them and this grid the kernel stays in
    /// bounds and is free of races.
    unsafe fn launch(&self, grid: &Grid, parameters: &Parameters) -> Result<()>;

    /// The address of a global variable, if it has one of that name.
    fn symbol(&self, name: &str) -> Result<Option<Address>>;
}
