//! Times work on the device.

use anyhow::Result;
use matog_runtime::__profiler::Allocation;
use matog_runtime::{Backend, Device, Kernel, Source};

use crate::measurement::median;

/// A copy is timed this often, after once that touches its pages.
const COPIES: usize = 5;

/// The cache is emptied by a copy of twice its size, or of this many bytes if that is less.
const MOST_EVICTING_BYTES: usize = 256 << 20;

/// Keeps a GPU busy for about 0.2 ms, while the work to be timed is queued behind it.
pub const DELAY: &str = "__global__ void delay() {
#ifdef __CUDA_ARCH__
    for (long long start = clock64(); clock64() - start < 400000;) {}
#endif
}";

/// Times work with the device's own timers, without the delay of launching it.
pub(super) struct Timer<'a> {
    device: &'a Device,
    delay: Option<Kernel>,
    evicting: Option<Buffers>,
}

/// Two buffers of one size.
struct Buffers {
    ends: [Box<dyn Allocation>; 2],
    bytes: usize,
}

impl Buffers {
    fn new(device: &Device, bytes: usize) -> matog_runtime::Result<Self> {
        let driver = device.driver();
        let ends = [driver.allocate(bytes)?, driver.allocate(bytes)?];
        // SAFETY: the buffer has that many bytes.
        unsafe { driver.stream().zero(ends[0].address(), bytes) }?;
        Ok(Self { ends, bytes })
    }

    fn copy(&self, device: &Device) -> matog_runtime::Result<()> {
        // SAFETY: the buffers are distinct and this device's, and the first is initialised.
        unsafe { device.driver().stream().copy(self.ends[1].address(), self.ends[0].address(), self.bytes) }
    }
}

impl<'a> Timer<'a> {
    pub fn new(device: &'a Device) -> Result<Self> {
        let delay = if device.driver().properties().gpu && device.backend() == Backend::Cuda {
            Some(device.kernel(&Source::new("delay.cu", DELAY), "delay").block(1).build()?)
        } else {
            None
        };
        Ok(Self { device, delay, evicting: None })
    }

    /// Fills the device's cache with data that no kernel uses.
    pub fn empty_cache(&mut self) -> Result<()> {
        let bytes = (2 * self.device.driver().cache_bytes()).clamp(1, MOST_EVICTING_BYTES);
        let buffers = self.evicting.take().map_or_else(|| Buffers::new(self.device, bytes), Ok)?;
        Ok(self.evicting.insert(buffers).copy(self.device)?)
    }

    pub fn time_copy(&self, bytes: usize) -> Result<f64> {
        let buffers = Buffers::new(self.device, bytes.max(1))?;
        buffers.copy(self.device)?;
        let times: Result<Vec<_>> = (0..COPIES).map(|_| self.time(|| buffers.copy(self.device))).collect();
        Ok(median(times?))
    }

    pub fn time(&self, work: impl FnOnce() -> matog_runtime::Result<()>) -> Result<f64> {
        if let Some(delay) = &self.delay {
            // SAFETY: the kernel touches no memory.
            unsafe { delay.launch(1, ()) }?;
        }
        let driver = self.device.driver();
        let start = driver.stream().mark()?;
        work()?;
        // Ratios need a time above zero.
        Ok(driver.seconds(&start, &driver.stream().mark()?)?.max(1e-9))
    }
}
