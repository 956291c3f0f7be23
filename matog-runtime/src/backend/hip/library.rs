//! The functions of the HIP runtime and of hiprtc, found at run time.

use std::ffi::{c_char, c_int, c_uint, c_void};
use std::sync::OnceLock;

use libloading::Library;

use crate::{Error, ErrorKind, Result};

/// A stream, an event, a module, a function or a program.
#[derive(Clone, Copy, Default)]
#[repr(transparent)]
pub(super) struct Handle(usize);

/// Declares a table of functions that each return a status, from the first library that has them all.
macro_rules! table {
    ($table:ident, $cure:literal, $stems:expr, $($function:ident($($argument:ty),*);)*) => {
        #[expect(non_snake_case, reason = "the fields have the functions' names")]
        pub(super) struct $table {
            $(pub $function: unsafe extern "C" fn($($argument),*) -> c_int,)*
            _library: Library,
        }

        impl $table {
            pub fn get() -> Result<&'static Self> {
                static TABLE: OnceLock<Option<$table>> = OnceLock::new();
                // SAFETY: AMD's libraries have no preconditions for loading, and their functions have these
                // types from ROCm 5 on. The pointers are kept with the library.
                let load = |name: String| unsafe {
                    let library = Library::new(name).ok()?;
                    Some(Self { $($function: *library.get(stringify!($function)).ok()?,)* _library: library })
                };
                let names = |stem| ["", ".7", ".6", ".5"].map(|version| format!("{stem}.so{version}"));
                let table = TABLE.get_or_init(|| $stems.into_iter().flat_map(names).find_map(load));
                table.as_ref().ok_or_else(|| Error::new(ErrorKind::Unavailable, $cure))
            }
        }
    };
}

table! {
    Runtime, "the HIP runtime (libamdhip64.so) was not found; install ROCm", ["libamdhip64"],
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

// Before ROCm 5.3, hiprtc is a part of the runtime.
table! {
    Rtc, "hiprtc (libhiprtc.so) was not found; install ROCm", ["libhiprtc", "libamdhip64"],
    hiprtcVersion(*mut c_int, *mut c_int);
    hiprtcCreateProgram(*mut Handle, *const c_char, *const c_char, c_int, *const *const c_char, *const *const c_char);
    hiprtcDestroyProgram(*mut Handle);
    hiprtcCompileProgram(Handle, c_int, *const *const c_char);
    hiprtcGetProgramLogSize(Handle, *mut usize);
    hiprtcGetProgramLog(Handle, *mut u8);
    hiprtcGetCodeSize(Handle, *mut usize);
    hiprtcGetCode(Handle, *mut u8);
}
