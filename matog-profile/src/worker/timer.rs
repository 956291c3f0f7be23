//! Times work on the device.

use anyhow::Result;
use matog_runtime::{Backend, Device, Kernel, Source};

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
}

impl<'a> Timer<'a> {
    pub fn new(device: &'a Device) -> Result<Self> {
        let delay = if device.driver().properties().gpu && device.backend() == Backend::Cuda {
            Some(device.kernel(&Source::new("delay.cu", DELAY), "delay").block(1).build()?)
        } else {
            None
        };
        Ok(Self { device, delay })
    }

    pub fn time(&self, work: impl FnOnce() -> matog_runtime::Result<()>) -> Result<f64> {
        if let Some(delay) = &self.delay {
            // SAFETY: the kernel touches no memory.
            unsafe { delay.launch(1, ()) }?;
        }
        let driver = self.device.driver();
        let start = driver.mark()?;
        work()?;
        // Ratios need a time above zero.
        Ok(driver.seconds(&start, &driver.mark()?)?.max(1e-9))
    }
}
