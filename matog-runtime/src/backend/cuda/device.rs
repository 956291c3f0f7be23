//! Lists and opens GPUs.

use std::sync::{Arc, OnceLock};

use cudarc::driver::sys::CUdevice;
use cudarc::driver::sys::CUdevice_attribute::*;
use cudarc::driver::{CudaContext, CudaStream, DriverError, result};

use super::driver::{self, attribute, check, device_attribute, unavailable};
use super::entry::{BASIC_SHARED_MEMORY, Entry};
use super::gpu::Gpu;
use super::memory::Memory;
use super::nvrtc::Nvrtc;
use super::queue::{Queue, timed_event};
use super::versions::{Machine, Version};
use crate::backend::driver::GUESSED_CACHE_BYTES;
use crate::backend::{Allocation, Compiler, Driver, Event, Mark, Module, Stream};
use crate::codegen::Unit;
use crate::properties::{Backend, Properties};
use crate::{Error, ErrorKind, Result};

/// The first architecture whose L1 cache can be traded for shared memory.
const VOLTA: usize = 70;

fn architecture(device: CUdevice) -> Result<usize> {
    Ok(10 * device_attribute(device, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)?
        + device_attribute(device, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)?)
}

fn describe(device: CUdevice) -> Result<Properties> {
    let attribute = |which| device_attribute(device, which);
    let architecture = architecture(device)?;
    Ok(Properties {
        backend: Backend::Cuda,
        name: check("describe the GPU", result::device::get_name(device))?,
        gpu: true,
        architecture: format!("sm_{architecture}"),
        features: vec![format!("sm_{architecture}")],
        // SAFETY: the handle is the driver's.
        memory: check("describe the GPU", unsafe { result::device::total_mem(device) })?,
        shared_memory: attribute(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN)?
            .max(BASIC_SHARED_MEMORY),
        multiprocessors: attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)?,
        warp_size: attribute(CU_DEVICE_ATTRIBUTE_WARP_SIZE)?,
        wavefront: 32,
        carveout: architecture >= VOLTA,
        block_threads: attribute(CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK)?,
        multiprocessor_threads: attribute(CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR)?,
    })
}

fn cannot_open(error: DriverError) -> Error {
    let advice = driver::advice_for_opening(error);
    unavailable(format_args!("CUDA could not open the GPU: {:?}; {advice}", error.0))
}

/// The visible GPUs. This makes no context, and so takes none of their memory.
pub(in crate::backend) fn list() -> Result<Vec<Properties>> {
    driver::version()?;
    let count = CudaContext::device_count().map_err(cannot_open)?;
    (0..count).map(|ordinal| describe(check("find a GPU", result::device::get(ordinal))?)).collect()
}

/// One GPU.
pub struct Cuda {
    queue: Queue,
    properties: Properties,
    /// Loaded when first needed, which with code in the plan may be never.
    nvrtc: OnceLock<Result<Nvrtc>>,
    architecture: u32,
    driver_version: Version,
}

impl Cuda {
    /// Works on a new stream of a visible GPU.
    pub(crate) fn open(ordinal: usize) -> Result<Self> {
        driver::version()?;
        Self::on_stream(CudaContext::new(ordinal).and_then(|gpu| gpu.new_stream()).map_err(cannot_open)?)
    }

    /// Works on this stream, and so on its GPU.
    pub(crate) fn on_stream(stream: Arc<CudaStream>) -> Result<Self> {
        let driver_version = driver::version()?;
        let device = stream.context().cu_device();
        Ok(Self {
            queue: Queue::new(Gpu::new(stream.clone()), stream)?,
            properties: describe(device)?,
            nvrtc: OnceLock::new(),
            architecture: architecture(device)? as u32,
            driver_version,
        })
    }
}

impl Driver for Cuda {
    fn properties(&self) -> &Properties {
        &self.properties
    }

    fn cache_bytes(&self) -> usize {
        attribute(self.queue.gpu.context(), CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE).unwrap_or(GUESSED_CACHE_BYTES)
    }

    fn compiler(&self) -> Result<&dyn Compiler> {
        let machine = Machine { architecture: self.architecture, driver: Some(self.driver_version) };
        let nvrtc = self.nvrtc.get_or_init(|| Nvrtc::for_machine(machine));
        Ok(nvrtc.as_ref().map_err(Error::clone)?)
    }

    fn allocate(&self, bytes: usize) -> Result<Box<dyn Allocation>> {
        Memory::allocate(&self.queue.gpu, bytes, None)
    }

    fn stream(&self) -> &dyn Stream {
        &self.queue
    }

    unsafe fn load(&self, unit: &Unit, image: &[u8]) -> Result<Box<dyn Module>> {
        // SAFETY: the caller vouches that NVRTC made the image.
        match unsafe { Entry::load(&self.queue.gpu, self.properties.shared_memory, unit, image) } {
            Ok(entry) => Ok(Box::new(entry)),
            Err(error) if error.kind() == ErrorKind::Unavailable => Err(error.context(format_args!(
                "on sm_{} with a driver of CUDA {}",
                self.architecture, self.driver_version
            ))),
            Err(error) => Err(error),
        }
    }

    fn has_passed(&self, mark: &Mark) -> Result<bool> {
        Event::is_complete(timed_event(mark))
    }

    fn seconds(&self, start: &Mark, end: &Mark) -> Result<f64> {
        let start = timed_event(start);
        let end = timed_event(end);
        check("wait for its timer", start.synchronize())?;
        check("wait for its timer", end.synchronize())?;
        // SAFETY: the marks keep their events alive, and waiting for them made their context current.
        let milliseconds = unsafe { driver::elapsed_milliseconds(start.cu_event(), end.cu_event()) }?;
        Ok(f64::from(milliseconds) / 1e3)
    }
}
