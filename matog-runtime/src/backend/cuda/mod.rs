//! NVIDIA GPUs, through cudarc's thin `Result` wrappers.
//!
//! cudarc's owning types are not used: they add event waits to every argument, and matog already
//! orders all work on one stream.

mod contraction;
mod cooperative;
mod driver;
mod nvrtc;
mod precompiled;
mod textures;
mod toolkit;
mod versions;

use std::ffi::CString;
use std::sync::{Arc, OnceLock};

use cudarc::driver::sys::CUdevice_attribute::*;
use cudarc::driver::sys::{self, CUfunction_attribute, CUresult};
use cudarc::driver::{CudaContext, CudaEvent, CudaStream, DriverError, result};
use parking_lot::Mutex;

pub(super) use self::driver::is_present;
use self::driver::{attribute, check, unavailable};
pub use self::nvrtc::Nvrtc;
pub(super) use self::nvrtc::TARGET;
use self::textures::Textures;
use self::versions::{Machine, Version};
use super::{
    Address, Allocation, Backend, Compiler, Driver, Grid, Mark, Module, Parameters, Properties, TextureView,
};
use crate::codegen::Unit;
use crate::error::ensure;
use crate::{Error, ErrorKind, Result};

/// The shared memory that a block may have on every GPU, without asking for more.
const BASIC_SHARED_MEMORY: usize = 48 << 10;

/// The first architecture whose L1 cache can be traded for shared memory.
const VOLTA: usize = 70;

/// The stream, which keeps its context alive.
#[derive(Clone)]
struct Queue(Arc<CudaStream>);

impl Queue {
    /// Makes the context current on this thread, as every driver call needs.
    fn enter(&self) -> Result<sys::CUstream> {
        check("bind its context", self.0.context().bind_to_thread())?;
        Ok(self.0.cu_stream())
    }

    fn synchronize(&self) -> Result<()> {
        check("finish its queue", self.0.synchronize())
    }
}

fn describe(context: &CudaContext, architecture: usize) -> Result<Properties> {
    let attribute = |which| attribute(context, which);
    Ok(Properties {
        backend: Backend::Cuda,
        name: check("describe the GPU", context.name())?,
        gpu: true,
        architecture: format!("sm_{architecture}"),
        features: vec![format!("sm_{architecture}")],
        memory: check("describe the GPU", context.total_mem())?,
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
    pub(crate) fn stream(&self) -> &Arc<CudaStream> {
        &self.queue.0
    }

    /// Works on this stream, or on a new one of the first visible GPU.
    pub(crate) fn open(stream: Option<Arc<CudaStream>>) -> Result<Self> {
        let driver_version = driver::version()?;
        let stream = match stream {
            Some(stream) => stream,
            None => CudaContext::new(0).and_then(|gpu| gpu.new_stream()).map_err(|error| {
                let advice = driver::advice_for_opening(error);
                unavailable(format_args!("CUDA could not open the GPU: {:?}; {advice}", error.0))
            })?,
        };
        // That handle names a different stream on each thread, so the work would not be in one order.
        ensure!(
            stream.cu_stream() != stream.context().per_thread_stream().cu_stream(),
            "a device cannot use the per-thread stream; give it the default stream, or a new one"
        );
        let context = stream.context();
        let architecture = 10 * attribute(context, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)?
            + attribute(context, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)?;
        let properties = describe(context, architecture)?;
        Ok(Self {
            queue: Queue(stream),
            properties,
            nvrtc: OnceLock::new(),
            architecture: architecture as u32,
            driver_version,
        })
    }

    /// # Safety
    ///
    /// The image is a CUBIN, or PTX that ends in NUL.
    unsafe fn load_entry(&self, unit: &Unit, image: &[u8]) -> Result<Entry> {
        use CUfunction_attribute::*;
        use result::function::{get_function_attribute, set_function_attribute};

        let is_cooperative = cooperative::is_marked(image);
        if is_cooperative {
            cooperative::check_support(self.queue.0.context())?;
        }
        self.queue.enter()?;
        // SAFETY: the caller vouches for the image, and the context is current.
        let module = check("load a kernel", unsafe { result::module::load_data(image.as_ptr().cast()) })?;
        let mut entry =
            Entry { queue: self.queue.clone(), module, function: std::ptr::null_mut(), is_cooperative };
        // SAFETY: the module is loaded until `entry` drops.
        let function = unsafe { result::module::get_function(module, c"matog_entry".into()) };
        entry.function = check("load a kernel", function)?;

        let set = |attribute, value| {
            // SAFETY: the function is one of the loaded module's.
            check("configure a kernel", unsafe { set_function_attribute(entry.function, attribute, value) })
        };
        if self.properties.shared_memory > BASIC_SHARED_MEMORY {
            // SAFETY: as above.
            let fixed =
                unsafe { get_function_attribute(entry.function, CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES) };
            let dynamic = self.properties.shared_memory as i32 - check("configure a kernel", fixed)?;
            set(CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, dynamic)?;
        }
        if let Some(percent) = unit.load_options.carveout {
            set(CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT, percent.into())?;
        }
        Ok(entry)
    }
}

impl Driver for Cuda {
    fn properties(&self) -> &Properties {
        &self.properties
    }

    fn cache_bytes(&self) -> usize {
        let bytes = attribute(self.stream().context(), CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE);
        bytes.unwrap_or(super::driver::GUESSED_CACHE_BYTES)
    }

    fn compiler(&self) -> Result<&dyn Compiler> {
        let machine = Machine { architecture: self.architecture, driver: Some(self.driver_version) };
        let nvrtc = self.nvrtc.get_or_init(|| Nvrtc::for_machine(machine));
        Ok(nvrtc.as_ref().map_err(Error::clone)?)
    }

    fn allocate(&self, bytes: usize) -> Result<Box<dyn Allocation>> {
        self.queue.enter()?;
        // SAFETY: the context is current. CUDA aligns every allocation to at least 256 bytes.
        let address = check("allocate", unsafe { result::malloc_sync(bytes) })?;
        Ok(Box::new(Memory { queue: self.queue.clone(), address, textures: Mutex::default() }))
    }

    unsafe fn zero(&self, to: Address, bytes: usize) -> Result<()> {
        // SAFETY: the caller vouches for the range, and the stream is live.
        check("clear memory", unsafe { result::memset_d8_async(to, 0, bytes, self.queue.enter()?) })
    }

    unsafe fn copy(&self, to: Address, from: Address, bytes: usize) -> Result<()> {
        // SAFETY: the caller vouches for the ranges, and the stream is live.
        check("copy", unsafe { result::memcpy_dtod_async(to, from, bytes, self.queue.enter()?) })
    }

    unsafe fn upload(&self, to: Address, from: &[u8]) -> Result<()> {
        // SAFETY: the caller vouches for the range, and `from` outlives the wait below. The wait
        // is needed where `from` is pinned memory, which the copy reads after the call returns.
        check("upload", unsafe { result::memcpy_htod_async(to, from, self.queue.enter()?) })?;
        self.queue.synchronize()
    }

    unsafe fn download(&self, to: *mut u8, from: Address, bytes: usize) -> Result<()> {
        let stream = self.queue.enter()?;
        // SAFETY: the caller vouches for both ranges, which outlive the wait below.
        check("download", unsafe { sys::cuMemcpyDtoHAsync_v2(to.cast(), from, bytes, stream) }.result())?;
        self.queue.synchronize()
    }

    unsafe fn load(&self, unit: &Unit, image: &[u8]) -> Result<Box<dyn Module>> {
        // SAFETY: the caller vouches that NVRTC made the image.
        match unsafe { self.load_entry(unit, image) } {
            Ok(entry) => Ok(Box::new(entry)),
            Err(error) if error.kind() == ErrorKind::Unavailable => Err(error.context(format_args!(
                "on sm_{} with a driver of CUDA {}",
                self.architecture, self.driver_version
            ))),
            Err(error) => Err(error),
        }
    }

    fn mark(&self) -> Result<Mark> {
        // Without flags, cudarc makes an event that cannot be timed.
        let event = self.queue.0.record_event(Some(sys::CUevent_flags::CU_EVENT_DEFAULT));
        Ok(Box::new(check("record an event", event)?))
    }

    fn mark_again(&self, mark: &mut Mark) -> Result<()> {
        check("record an event", event(mark).record(&self.queue.0))
    }

    fn has_passed(&self, mark: &Mark) -> Result<bool> {
        self.queue.enter()?;
        check("ask about an event", event(mark).try_is_complete())
    }

    fn seconds(&self, start: &Mark, end: &Mark) -> Result<f64> {
        check("wait for its timer", event(start).synchronize())?;
        check("wait for its timer", event(end).synchronize())?;
        // SAFETY: the marks keep their events alive, and waiting for them made their context current.
        let milliseconds =
            unsafe { driver::elapsed_milliseconds(event(start).cu_event(), event(end).cu_event()) }?;
        Ok(f64::from(milliseconds) / 1e3)
    }

    fn synchronize(&self) -> Result<()> {
        self.queue.synchronize()
    }
}

fn event(mark: &Mark) -> &CudaEvent {
    mark.downcast_ref().expect("the mark is this driver's")
}

struct Memory {
    queue: Queue,
    address: Address,
    textures: Mutex<Textures>,
}

impl Allocation for Memory {
    fn address(&self) -> Address {
        self.address
    }

    fn texture(&self, view: &TextureView) -> Result<u64> {
        let mut textures = self.textures.lock();
        if let Some(object) = textures.find(view) {
            return Ok(object);
        }
        self.queue.enter()?;
        if textures.is_full() {
            self.queue.synchronize()?;
            // SAFETY: the context is current, and the queue is empty. The array is locked, so nothing else that reads
            // it is being queued.
            unsafe { textures.destroy_older_half() };
        }
        // SAFETY: the context is current, and the address is this allocation's.
        unsafe { textures.create(self.queue.0.context(), self.address, view) }
    }
}

impl Drop for Memory {
    fn drop(&mut self) {
        // After a fault the context is lost, and its memory with it.
        if self.queue.synchronize().is_ok() {
            // SAFETY: the queue is empty, and the context is current.
            unsafe { self.textures.get_mut().destroy_all() };
            // SAFETY: the queue is empty, the context is current, and the address is not used again.
            let _ = unsafe { result::free_sync(self.address) };
        }
    }
}

struct Entry {
    queue: Queue,
    module: sys::CUmodule,
    function: sys::CUfunction,
    /// It syncs its grid.
    is_cooperative: bool,
}

// SAFETY: the driver's handles may be used on any thread on which their context is current.
unsafe impl Send for Entry {}
// SAFETY: as above, and the driver's calls are thread-safe.
unsafe impl Sync for Entry {}

impl Module for Entry {
    unsafe fn launch(&self, grid: &Grid, parameters: &Parameters) -> Result<()> {
        let stream = self.queue.enter()?;
        let mut pointers = parameters.pointers();
        let blocks = grid.blocks.into();
        let threads = grid.threads.into();
        let launch =
            if self.is_cooperative { result::launch_cooperative_kernel } else { result::launch_kernel };
        // SAFETY: the caller vouches for the kernel and its parameters, which CUDA copies at once.
        match unsafe { launch(self.function, blocks, threads, grid.shared_bytes, stream, &mut pointers) } {
            Err(DriverError(CUresult::CUDA_ERROR_COOPERATIVE_LAUNCH_TOO_LARGE)) => {
                // SAFETY: the function is one of the loaded module's, and the context is current.
                Err(unsafe { cooperative::too_large(self.queue.0.context(), self.function, grid) }?)
            }
            outcome => check("launch", outcome),
        }
    }

    fn symbol(&self, name: &str) -> Result<Option<Address>> {
        self.queue.enter()?;
        let name = CString::new(name).map_err(Error::invalid)?;
        // SAFETY: the module is loaded.
        match unsafe { result::module::get_global(self.module, name) } {
            Err(DriverError(CUresult::CUDA_ERROR_NOT_FOUND)) => Ok(None),
            found => {
                let (address, _) = check("find a symbol", found)?;
                Ok(Some(address))
            }
        }
    }
}

impl Drop for Entry {
    fn drop(&mut self) {
        if self.queue.synchronize().is_ok() {
            // SAFETY: no launch is in flight, and the module is not used again.
            let _ = unsafe { result::module::unload(self.module) };
        }
    }
}
