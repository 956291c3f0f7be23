//! A device, and its compiler.

use std::ops::Deref;
use std::sync::Arc;

use super::allocation::Allocation;
use super::stream::{Mark, Module, Stream};
use crate::Result;
use crate::codegen::Unit;
use crate::properties::Properties;

pub(super) const GUESSED_CACHE_BYTES: usize = 32 << 20;

/// What each backend implements for a device.
pub trait Driver: Send + Sync {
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

    /// The stream that the device was opened with.
    fn stream(&self) -> &dyn Stream;

    /// Loads an image.
    ///
    /// # Safety
    ///
    /// The image is what this driver's compiler made of `unit`.
    unsafe fn load(&self, unit: &Unit, image: &[u8]) -> Result<Box<dyn Module>>;

    /// Whether its stream has got to one of this driver's marks. Does not wait.
    fn has_passed(&self, mark: &Mark) -> Result<bool>;

    /// The seconds between two of this driver's marks. Waits for the later one.
    fn seconds(&self, start: &Mark, end: &Mark) -> Result<f64>;
}

/// A stream of a device, which it keeps alive.
#[derive(Clone)]
pub(crate) enum SharedStream {
    First(Arc<dyn Driver>),
    Other(Arc<dyn Stream>),
}

impl From<Arc<dyn Stream>> for SharedStream {
    fn from(stream: Arc<dyn Stream>) -> Self {
        Self::Other(stream)
    }
}

impl Deref for SharedStream {
    type Target = dyn Stream;

    #[inline]
    fn deref(&self) -> &dyn Stream {
        match self {
            Self::First(driver) => driver.stream(),
            Self::Other(stream) => &**stream,
        }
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
