//! NVIDIA's driver library: whether it is there and usable, and what its errors mean.
//!
//! cudarc looks each function up at its first call, and panics if the driver lacks it. So the backend may call
//! only functions that driver 535 has.

use std::ffi::{c_int, c_uint};
use std::path::Path;
use std::sync::OnceLock;

use cudarc::driver::sys::{self, CUevent, CUresult};
use cudarc::driver::{CudaContext, DriverError, result};

use super::locations::{DRIVER, LIBRARY_PATH, LINKED_DRIVER};
use super::versions::{OLDEST_DRIVER, Version};
use crate::backend::library::{file_of, function_table};
use crate::{Error, ErrorKind, Result};

function_table! {
    /// Enough of a driver to ask it for its version and its GPUs.
    Probe {
        cuInit(c_uint);
        cuDriverGetVersion(*mut c_int);
        cuDeviceGetCount(*mut c_int);
    }
}

struct Libraries {
    /// The driver under its own name.
    installed: Option<Probe>,
    /// The library under the name that cudarc tries first. It may be a toolkit's stub.
    linked: Option<Probe>,
}

fn libraries() -> &'static Libraries {
    static LIBRARIES: OnceLock<Libraries> = OnceLock::new();
    // SAFETY: NVIDIA's library has no preconditions for loading, and the types are those of `cuda.h`.
    let load = |name| unsafe { Probe::load(name) }.ok();
    // The order matters. Once the stub is loaded, it also answers to the name `libcuda.so.1`.
    LIBRARIES.get_or_init(|| Libraries { installed: load(DRIVER), linked: load(LINKED_DRIVER) })
}

impl Probe {
    /// `None` for a stub, whose every function fails.
    fn version(&self) -> Option<Version> {
        let mut number = 0;
        // SAFETY: the pointer is to a live integer.
        let status = unsafe { (self.cuDriverGetVersion)(&mut number) };
        if status != 0 {
            return None;
        }
        Some(Version { major: number / 1000, minor: number % 1000 / 10 })
    }

    /// Whether it sees a GPU, or fails for some other reason than that there is none.
    fn may_have_gpu(&self) -> bool {
        // SAFETY: this has no preconditions.
        let status = unsafe { (self.cuInit)(0) };
        if status != 0 {
            return status != CUresult::CUDA_ERROR_NO_DEVICE as c_int;
        }
        let mut count = 0;
        // SAFETY: the pointer is to a live integer.
        let status = unsafe { (self.cuDeviceGetCount)(&mut count) };
        status != 0 || count > 0
    }
}

/// Whether this machine has an NVIDIA GPU that the user has not hidden, usable or not.
pub(in crate::backend) fn is_present() -> bool {
    let Libraries { installed, linked } = libraries();
    match linked.iter().chain(installed).find(|probe| probe.version().is_some()) {
        Some(driver) => driver.may_have_gpu(),
        None => cfg!(target_os = "linux") && Path::new("/dev/nvidiactl").exists(),
    }
}

/// An error in opening the GPU.
pub(super) fn unavailable(cause: impl std::fmt::Display) -> Error {
    Error::new(ErrorKind::Unavailable, format_args!("{cause}; MATOG_BACKEND=host runs on the CPU instead"))
}

/// The version of the driver that cudarc uses, or why cudarc must not be called.
pub(super) fn version() -> Result<Version> {
    let Libraries { installed, linked } = libraries();
    let Some(probe) = linked.as_ref().or(installed.as_ref()) else {
        if cfg!(target_os = "macos") {
            return Err(unavailable("NVIDIA has no driver for macOS"));
        }
        return Err(unavailable(format_args!("NVIDIA's driver ({LINKED_DRIVER}) was not found; install it")));
    };
    let Some(version) = probe.version() else {
        return Err(unavailable(format_args!(
            "{} is a stub for linking, and not NVIDIA's driver; take its directory out of {LIBRARY_PATH}",
            file_of(probe.cuInit as _).display()
        )));
    };
    if version < OLDEST_DRIVER {
        return Err(unavailable(format_args!(
            "NVIDIA's driver supports CUDA {version}, and matog needs {OLDEST_DRIVER}; install driver 535 or newer"
        )));
    }
    Ok(version)
}

/// The milliseconds between two events.
///
/// # Safety
///
/// The events are live, and their context is current.
pub(super) unsafe fn elapsed_milliseconds(start: CUevent, end: CUevent) -> Result<f32> {
    type Elapsed = unsafe extern "C" fn(*mut f32, CUevent, CUevent) -> CUresult;
    static ELAPSED: OnceLock<Option<Elapsed>> = OnceLock::new();
    // cudarc calls the first name, which came with driver 570.
    let names = ["cuEventElapsedTime_v2", "cuEventElapsedTime"];
    // SAFETY: there are events, so cudarc has loaded the driver for good. Both functions have this type.
    let find = |name| unsafe { sys::culib().get::<Elapsed>(name) }.ok().map(|symbol| *symbol);
    let Some(elapsed) = ELAPSED.get_or_init(|| names.into_iter().find_map(find)) else {
        return Err(unavailable("NVIDIA's driver lacks cuEventElapsedTime; install it again"));
    };
    let mut milliseconds = 0.0;
    // SAFETY: the caller vouches for the events, and the pointer is to a live number.
    check("read its timer", unsafe { elapsed(&mut milliseconds, start, end) }.result())?;
    Ok(milliseconds)
}

pub(super) fn attribute(context: &CudaContext, which: sys::CUdevice_attribute) -> Result<usize> {
    device_attribute(context.cu_device(), which)
}

pub(super) fn device_attribute(device: sys::CUdevice, which: sys::CUdevice_attribute) -> Result<usize> {
    // SAFETY: the driver checks the handle, which is only a number.
    Ok(check("describe the GPU", unsafe { result::device::get_attribute(device, which) })? as usize)
}

/// What to do when the GPU cannot be opened.
pub(super) fn advice_for_opening(DriverError(code): DriverError) -> &'static str {
    match code {
        CUresult::CUDA_ERROR_SYSTEM_DRIVER_MISMATCH => {
            "the driver's library and the kernel's module are of different versions, so reboot if the driver was upgraded"
        }
        CUresult::CUDA_ERROR_COMPAT_NOT_SUPPORTED_ON_DEVICE => {
            "this GPU cannot use CUDA's `compat` libraries, so take them off the library path"
        }
        CUresult::CUDA_ERROR_DEVICE_UNAVAILABLE => {
            "another process may hold it in exclusive mode, so choose another with CUDA_VISIBLE_DEVICES"
        }
        _ => "see whether `nvidia-smi` works",
    }
}

/// Turns the driver's error into one that says what was being done.
pub(crate) fn check<T>(action: &str, outcome: Result<T, DriverError>) -> Result<T> {
    outcome.map_err(|DriverError(code)| {
        let (kind, advice) = match code {
            CUresult::CUDA_ERROR_OUT_OF_MEMORY => (ErrorKind::OutOfMemory, ""),
            CUresult::CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES => {
                (ErrorKind::Invalid, "; the kernel needs too many registers for this block size")
            }
            CUresult::CUDA_ERROR_INVALID_VALUE => (ErrorKind::Invalid, ""),
            CUresult::CUDA_ERROR_INVALID_IMAGE
            | CUresult::CUDA_ERROR_INVALID_SOURCE
            | CUresult::CUDA_ERROR_NO_BINARY_FOR_GPU
            | CUresult::CUDA_ERROR_INVALID_PTX
            | CUresult::CUDA_ERROR_UNSUPPORTED_PTX_VERSION => (
                ErrorKind::Unavailable,
                "; upgrade the driver, or compile with an NVRTC that is no newer than it",
            ),
            CUresult::CUDA_ERROR_JIT_COMPILER_NOT_FOUND | CUresult::CUDA_ERROR_JIT_COMPILATION_DISABLED => (
                ErrorKind::Unavailable,
                "; the driver compiles no PTX, so install an NVRTC that knows this GPU",
            ),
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
