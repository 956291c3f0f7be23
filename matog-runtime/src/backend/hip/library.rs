//! The functions of the HIP runtime and of hiprtc, found at run time.

use std::ffi::{c_char, c_int, c_uint, c_void};
use std::path::PathBuf;
use std::sync::OnceLock;

use crate::backend::library::function_table;
use crate::{Error, ErrorKind, Result};

/// A stream, an event, a module, a function or a program.
#[derive(Clone, Copy, Default)]
#[repr(transparent)]
pub(super) struct Handle(usize);

function_table! {
    /// The HIP runtime.
    Runtime {
        hipGetDeviceCount(*mut c_int);
        hipSetDevice(c_int);
        hipDeviceGetName(*mut u8, c_int, c_int);
        hipDeviceTotalMem(*mut usize, c_int);
        hipDeviceGetAttribute(*mut c_int, c_int, c_int);
        hipGetDeviceProperties(*mut u64, c_int);
        hipStreamCreate(*mut Handle);
        hipStreamDestroy(Handle);
        hipStreamSynchronize(Handle);
        hipMalloc(*mut u64, usize);
        hipFree(u64);
        hipMemsetD8Async(u64, u8, usize, Handle);
        hipMemcpyDtoDAsync(u64, u64, usize, Handle);
        hipMemcpyHtoDAsync(u64, *const u8, usize, Handle);
        hipMemcpyDtoHAsync(*mut u8, u64, usize, Handle);
        hipEventCreate(*mut Handle);
        hipEventDestroy(Handle);
        hipEventRecord(Handle, Handle);
        hipEventQuery(Handle);
        hipEventSynchronize(Handle);
        hipEventElapsedTime(*mut f32, Handle, Handle);
        hipModuleLoadData(*mut Handle, *const u8);
        hipModuleUnload(Handle);
        hipModuleGetFunction(*mut Handle, Handle, *const c_char);
        hipModuleGetGlobal(*mut u64, *mut usize, Handle, *const c_char);
        hipModuleLaunchKernel(Handle, c_uint, c_uint, c_uint, c_uint, c_uint, c_uint, c_uint, Handle, *mut *mut c_void, *mut *mut c_void);
    }
}

function_table! {
    /// AMD's run-time compiler.
    Rtc {
        hiprtcCreateProgram(*mut Handle, *const c_char, *const c_char, c_int, *const *const c_char, *const *const c_char);
        hiprtcDestroyProgram(*mut Handle);
        hiprtcCompileProgram(Handle, c_int, *const *const c_char);
        hiprtcGetProgramLogSize(Handle, *mut usize);
        hiprtcGetProgramLog(Handle, *mut u8);
        hiprtcGetCodeSize(Handle, *mut usize);
        hiprtcGetCode(Handle, *mut u8);
    }
}

/// Where to look for a library: in `ROCM_PATH`, on the loader's path, and where AMD's packages put it.
fn candidates(stems: &[&str]) -> Vec<PathBuf> {
    let mut directories = Vec::new();
    if let Some(root) = std::env::var_os("ROCM_PATH")
        && !root.is_empty()
    {
        directories.push(PathBuf::from(root).join("lib"));
    }
    directories.extend([PathBuf::new(), PathBuf::from("/opt/rocm/lib")]);
    let mut paths = Vec::new();
    for directory in directories {
        for stem in stems {
            for version in ["", ".7", ".6", ".5"] {
                paths.push(directory.join(format!("{stem}.so{version}")));
            }
        }
    }
    paths
}

fn not_found(library: &str) -> Error {
    if !cfg!(target_os = "linux") {
        let message = "the backend `hip` needs Linux; MATOG_BACKEND=host runs on the CPU instead";
        return Error::new(ErrorKind::Unavailable, message);
    }
    let advice = "install ROCm, or set ROCM_PATH to where it is; MATOG_BACKEND=host runs on the CPU instead";
    Error::new(ErrorKind::Unavailable, format_args!("{library} was not found; {advice}"))
}

impl Runtime {
    pub fn get() -> Result<&'static Self> {
        static RUNTIME: OnceLock<Option<Runtime>> = OnceLock::new();
        // SAFETY: AMD's library has no preconditions for loading, and has these types from ROCm 5 on.
        let load = |path| unsafe { Self::load(path) }.ok();
        let runtime = RUNTIME.get_or_init(|| candidates(&["libamdhip64"]).into_iter().find_map(load));
        runtime.as_ref().ok_or_else(|| not_found("the HIP runtime (libamdhip64.so)"))
    }
}

impl Rtc {
    pub fn get() -> Result<&'static Self> {
        static RTC: OnceLock<Option<Rtc>> = OnceLock::new();
        // SAFETY: AMD's library has no preconditions for loading, and has these types from ROCm 5 on.
        let load = |path| unsafe { Self::load(path) }.ok();
        // Before ROCm 5.3, hiprtc is a part of the runtime.
        let rtc = RTC.get_or_init(|| candidates(&["libhiprtc", "libamdhip64"]).into_iter().find_map(load));
        rtc.as_ref().ok_or_else(|| not_found("hiprtc (libhiprtc.so)"))
    }
}
