//! NVIDIA GPUs, through cudarc's thin `Result` wrappers.
//!
//! cudarc's owning types are not used: they add event waits to every argument, and matog already
//! orders all work on one stream.

mod nvrtc;

use std::ffi::CString;
use std::sync::{Arc, OnceLock};

use cudarc::driver::sys::CUdevice_attribute::*;
use cudarc::driver::sys::{self, CUfunction_attribute, CUresult};
use cudarc::driver::{CudaContext, CudaEvent, CudaStream, DriverError, result};

pub use self::nvrtc::Nvrtc;
pub(super) use self::nvrtc::TARGET;
use super::{Address, Allocation, Backend, Compiler, Driver, Grid, Mark, Module, Parameters, Properties};
use crate::codegen::Unit;
use crate::error::ensure;
use crate::{Error, ErrorKind, Result};

/// The first driver with `cuEventElapsedTime_v2`. cudarc would panic on the missing symbol.
const OLDEST_DRIVER: i32 = 12080;

/// Whether this machine has an NVIDIA GPU that the user has not hidden, usable or not.
pub(super) fn is_present() -> bool {
    // SAFETY: this only loads NVIDIA's library, whose initialisers have no preconditions.
    if !unsafe { sys::is_culib_present() } {
        return std::path::Path::new("/dev/nvidiactl").exists();
    }
    match result::init() {
        Err(DriverError(CUresult::CUDA_ERROR_NO_DEVICE | CUresult::CUDA_ERROR_STUB_LIBRARY)) => false,
        Err(_) => true,
        Ok(()) => result::device::get_count() != Ok(0),
    }
}

fn check<T>(action: &str, outcome: std::result::Result<T, DriverError>) -> Result<T> {
    outcome.map_err(|DriverError(code)| {
        let (kind, advice) = match code {
            CUresult::CUDA_ERROR_OUT_OF_MEMORY => (ErrorKind::OutOfMemory, ""),
            CUresult::CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES => {
                (ErrorKind::Invalid, "; the kernel needs too many registers for this block size")
            }
            CUresult::CUDA_ERROR_INVALID_VALUE => (ErrorKind::Invalid, ""),
            CUresult::CUDA_ERROR_ILLEGAL_ADDRESS
            | CUresult::CUDA_ERROR_MISALIGNED_ADDRESS
            | CUresult::CUDA_ERROR_LAUNCH_FAILED
            | CUresult::CUDA_ERROR_ASSERT => {
                (ErrorKind::Fault, "; an earlier kernel faulted, which compute-sanitizer can locate")
            }
            _ => (ErrorKind::Fault, ""),
        };
        Error::new(kind, format_args!("CUDA could not {action}: {code:?}{advice}"))
    })
}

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

/// One GPU.
pub struct Cuda {
    queue: Queue,
    properties: Properties,
    /// Loaded when first needed, which with code in the plan may be never.
    nvrtc: OnceLock<Result<Nvrtc>>,
    architecture: u32,
}

impl Cuda {
    pub(crate) fn stream(&self) -> &Arc<CudaStream> {
        &self.queue.0
    }

    /// Works on this stream, or on a new one of the first visible GPU.
    pub(crate) fn open(stream: Option<Arc<CudaStream>>) -> Result<Self> {
        let unavailable = |cause: String| {
            Error::new(ErrorKind::Unavailable, format!("{cause}; MATOG_BACKEND=host runs on the CPU instead"))
        };
        // SAFETY: this only loads NVIDIA's library, whose initialisers have no preconditions.
        if !unsafe { sys::is_culib_present() } {
            return Err(unavailable("NVIDIA's driver (libcuda.so) was not found; install it".into()));
        }
        let mut version = 0;
        // SAFETY: the pointer is to a live integer, and every driver has this function.
        check("read its version", unsafe { sys::cuDriverGetVersion(&mut version) }.result())?;
        if version < OLDEST_DRIVER {
            let (major, minor) = (version / 1000, version % 1000 / 10);
            return Err(unavailable(format!(
                "NVIDIA's driver supports CUDA {major}.{minor}, and matog needs 12.8; install driver 570 or newer"
            )));
        }
        let stream = stream
            .map_or_else(|| check("open the GPU", CudaContext::new(0).and_then(|gpu| gpu.new_stream())), Ok);
        let stream =
            stream.map_err(|error| unavailable(format!("{error}; see whether `nvidia-smi` works")))?;
        // Its handle names another stream on each thread, so the work would be in no one order.
        ensure!(
            stream.cu_stream() != stream.context().per_thread_stream().cu_stream(),
            "a device cannot use the per-thread stream; give it the default stream, or a new one"
        );
        let context = stream.context();
        let attribute =
            |which| check("describe the GPU", context.attribute(which)).map(|value| value as usize);
        let architecture = 10 * attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)?
            + attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)?;
        let properties = Properties {
            backend: Backend::Cuda,
            name: check("describe the GPU", context.name())?,
            gpu: true,
            architecture: format!("sm_{architecture}"),
            features: vec![format!("sm_{architecture}")],
            memory: check("describe the GPU", context.total_mem())?,
            shared_memory: attribute(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN)?,
            multiprocessors: attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)?,
            warp_size: attribute(CU_DEVICE_ATTRIBUTE_WARP_SIZE)?,
            wavefront: 32,
            carveout: true,
            block_threads: attribute(CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK)?,
            multiprocessor_threads: attribute(CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR)?,
        };
        Ok(Self {
            queue: Queue(stream),
            properties,
            nvrtc: OnceLock::new(),
            architecture: architecture as u32,
        })
    }
}

impl Driver for Cuda {
    fn properties(&self) -> &Properties {
        &self.properties
    }

    fn compiler(&self) -> Result<&dyn Compiler> {
        Ok(self.nvrtc.get_or_init(|| Nvrtc::new(self.architecture)).as_ref().map_err(Error::clone)?)
    }

    fn allocate(&self, bytes: usize) -> Result<Box<dyn Allocation>> {
        self.queue.enter()?;
        // SAFETY: the context is current. CUDA aligns every allocation to at least 256 bytes.
        let address = check("allocate", unsafe { result::malloc_sync(bytes) })?;
        Ok(Box::new(Memory { queue: self.queue.clone(), address }))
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
        self.queue.enter()?;
        // SAFETY: the caller vouches that the image is a CUBIN, and the context is current.
        let module = check("load a kernel", unsafe { result::module::load_data(image.as_ptr().cast()) })?;
        let mut entry = Entry { queue: self.queue.clone(), module, function: std::ptr::null_mut() };
        // SAFETY: the module is loaded until `entry` drops, and the function is its own.
        let configured = unsafe {
            use CUfunction_attribute::*;
            use result::function::{get_function_attribute, set_function_attribute};
            result::module::get_function(module, c"matog_entry".into()).and_then(|function| {
                entry.function = function;
                // Without this, a launch may ask for no more than 48 KiB.
                let fixed = get_function_attribute(function, CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES)?;
                let dynamic = self.properties.shared_memory as i32 - fixed;
                set_function_attribute(function, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, dynamic)?;
                unit.carveout.map_or(Ok(()), |percent| {
                    let carveout = CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT;
                    set_function_attribute(function, carveout, percent.into())
                })
            })
        };
        check("configure a kernel", configured)?;
        Ok(Box::new(entry))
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
        Ok(f64::from(check("read its timer", event(start).elapsed_ms(event(end)))?) / 1e3)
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
}

impl Allocation for Memory {
    fn address(&self) -> Address {
        self.address
    }
}

impl Drop for Memory {
    fn drop(&mut self) {
        // After a fault the context is lost, and its memory with it.
        if self.queue.synchronize().is_ok() {
            // SAFETY: the queue is empty, the context is current, and the address is not used again.
            let _ = unsafe { result::free_sync(self.address) };
        }
    }
}

struct Entry {
    queue: Queue,
    module: sys::CUmodule,
    function: sys::CUfunction,
}

// SAFETY: the driver's handles may be used on any thread on which their context is current.
unsafe impl Send for Entry {}
// SAFETY: as above, and the driver's calls are thread-safe.
unsafe impl Sync for Entry {}

impl Module for Entry {
    unsafe fn launch(&self, grid: &Grid, parameters: &Parameters) -> Result<()> {
        let (stream, mut pointers) = (self.queue.enter()?, parameters.pointers());
        let (blocks, threads) = (grid.blocks.into(), grid.threads.into());
        // SAFETY: the caller vouches for the kernel and its parameters, which CUDA copies at once.
        check("launch", unsafe {
            result::launch_kernel(self.function, blocks, threads, grid.shared_bytes, stream, &mut pointers)
        })
    }

    fn symbol(&self, name: &str) -> Result<Option<Address>> {
        self.queue.enter()?;
        let name = CString::new(name).map_err(Error::invalid)?;
        // SAFETY: the module is loaded.
        match unsafe { result::module::get_global(self.module, name) } {
            Err(DriverError(CUresult::CUDA_ERROR_NOT_FOUND)) => Ok(None),
            found => Ok(Some(check("find a symbol", found)?.0)),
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
