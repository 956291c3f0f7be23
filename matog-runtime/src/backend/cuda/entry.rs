//! A loaded kernel.

use std::ffi::CString;
use std::ptr::with_exposed_provenance_mut;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use cudarc::driver::result::function::{get_function_attribute, set_function_attribute};
use cudarc::driver::sys::CUfunction_attribute::{self, *};
use cudarc::driver::sys::{self, CUresult};
use cudarc::driver::{DriverError, result};

use super::cooperative;
use super::driver::check;
use super::gpu::Gpu;
use crate::backend::{Address, Module, Parameters, Stream};
use crate::codegen::Unit;
use crate::properties::Grid;
use crate::{Error, Result};

/// The shared memory that a block may have on every GPU, without asking for more.
pub(super) const BASIC_SHARED_MEMORY: usize = 48 << 10;

pub(super) struct Entry {
    gpu: Arc<Gpu>,
    module: sys::CUmodule,
    pub function: sys::CUfunction,
    /// It syncs its grid.
    is_cooperative: bool,
    /// The limits of a block.
    max_threads: u32,
    max_shared_bytes: u32,
    /// The driver may put off loading the code, and finding room for its local memory, until the first launch.
    has_launched: AtomicBool,
}

// SAFETY: the driver's handles may be used on any thread on which their context is current.
unsafe impl Send for Entry {}
// SAFETY: as above, and the driver's calls are thread-safe.
unsafe impl Sync for Entry {}

/// The driver's handle of one of this backend's streams.
#[inline]
pub(super) fn raw_stream(stream: &dyn Stream) -> sys::CUstream {
    with_exposed_provenance_mut(stream.handle())
}

impl Entry {
    /// A block on this GPU has at most `shared_memory` bytes.
    ///
    /// # Safety
    ///
    /// The image is a CUBIN, or PTX that ends in NUL.
    pub unsafe fn load(gpu: &Arc<Gpu>, shared_memory: usize, unit: &Unit, image: &[u8]) -> Result<Self> {
        let is_cooperative = cooperative::is_marked(image);
        if is_cooperative {
            cooperative::check_support(gpu.context())?;
        }
        gpu.enter()?;
        // SAFETY: the caller vouches for the image, and the context is current.
        let module = check("load a kernel", unsafe { result::module::load_data(image.as_ptr().cast()) })?;
        let mut entry = Self {
            gpu: gpu.clone(),
            module,
            function: std::ptr::null_mut(),
            is_cooperative,
            max_threads: 0,
            max_shared_bytes: 0,
            has_launched: false.into(),
        };
        // SAFETY: the module is loaded until `entry` drops.
        let function = unsafe { result::module::get_function(module, c"matog_entry".into()) };
        entry.function = check("load a kernel", function)?;

        let dynamic_bytes = shared_memory as i32 - entry.attribute(CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES)?;
        if shared_memory > BASIC_SHARED_MEMORY {
            entry.set_attribute(CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, dynamic_bytes)?;
        }
        if let Some(percent) = unit.load_options.carveout {
            entry.set_attribute(CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT, percent.into())?;
        }
        entry.max_shared_bytes = dynamic_bytes as u32;
        entry.max_threads = entry.attribute(CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK)? as u32;
        Ok(entry)
    }

    fn attribute(&self, which: CUfunction_attribute) -> Result<i32> {
        // SAFETY: the function is one of the loaded module's.
        check("configure a kernel", unsafe { get_function_attribute(self.function, which) })
    }

    fn set_attribute(&self, which: CUfunction_attribute, value: i32) -> Result<()> {
        // SAFETY: the function is one of the loaded module's.
        check("configure a kernel", unsafe { set_function_attribute(self.function, which, value) })
    }
}

impl Module for Entry {
    unsafe fn launch(&self, stream: &dyn Stream, grid: &Grid, parameters: &Parameters) -> Result<()> {
        self.gpu.enter()?;
        let stream = raw_stream(stream);
        let mut pointers = parameters.pointers();
        let blocks = grid.blocks.into();
        let threads = grid.threads.into();
        let launch =
            if self.is_cooperative { result::launch_cooperative_kernel } else { result::launch_kernel };
        // SAFETY: the caller vouches for the stream, the kernel and its parameters, which CUDA copies at once.
        match unsafe { launch(self.function, blocks, threads, grid.shared_bytes, stream, &mut pointers) } {
            Err(DriverError(CUresult::CUDA_ERROR_COOPERATIVE_LAUNCH_TOO_LARGE)) => {
                // SAFETY: the function is one of the loaded module's, and the context is current.
                return Err(unsafe { cooperative::too_large(self.gpu.context(), self.function, grid) }?);
            }
            outcome => check("launch", outcome)?,
        }
        self.has_launched.store(true, Ordering::Relaxed);
        Ok(())
    }

    /// A grid never has more blocks than every GPU takes.
    fn can_defer(&self, grid: &Grid) -> bool {
        self.has_launched.load(Ordering::Relaxed)
            && !self.is_cooperative
            && grid.threads.iter().product::<u32>() <= self.max_threads
            && grid.shared_bytes <= self.max_shared_bytes
    }

    fn symbol(&self, name: &str) -> Result<Option<Address>> {
        self.gpu.enter()?;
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
        if self.gpu.synchronize().is_ok() {
            // SAFETY: no launch is in flight, and the module is not used again.
            let _ = unsafe { result::module::unload(self.module) };
        }
    }
}
