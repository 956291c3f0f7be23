//! Wraps the real NVRTC, which `MATOG_SIM_NVRTC` names, to note the PTX of each CUBIN. Its results are unchanged.

use std::ffi::{c_char, c_int, c_void};
use std::sync::LazyLock;

use libloading::Library;

use super::call::report;
use crate::notes;

type Program = *mut c_void;
type Strings = *const *const c_char;

const INTERNAL_ERROR: c_int = 11;

static REAL: LazyLock<Result<Library, String>> = LazyLock::new(|| {
    let path = std::env::var("MATOG_SIM_NVRTC").map_err(|_| "MATOG_SIM_NVRTC must name the real NVRTC")?;
    // SAFETY: this loads NVIDIA's library, whose initialisers have no preconditions.
    unsafe { Library::new(&path) }.map_err(|error| format!("{path}: {error}"))
});

/// Calls the real function of this name and signature.
macro_rules! real {
    ($name:ident($($argument:ident: $ty:ty),*)) => {{
        let library = REAL.as_ref().map_err(String::clone);
        // SAFETY: the signature is that of `nvrtc.h`, and the arguments are valid for the real function.
        let outcome = library.and_then(|library| unsafe {
            let function = library.get::<unsafe extern "C" fn($($ty),*) -> c_int>(stringify!($name));
            Ok(function.map_err(|error| error.to_string())?($($argument),*))
        });
        outcome.unwrap_or_else(|reason| {
            report(stringify!($name), &reason);
            INTERNAL_ERROR
        })
    }};
}

macro_rules! forward {
    ($($name:ident($($argument:ident: $ty:ty),*);)*) => {$(
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name($($argument: $ty),*) -> c_int {
            real!($name($($argument: $ty),*))
        }
    )*};
}

forward! {
    nvrtcVersion(major: *mut c_int, minor: *mut c_int);
    nvrtcGetNumSupportedArchs(count: *mut c_int);
    nvrtcGetSupportedArchs(architectures: *mut c_int);
    nvrtcCreateProgram(
        program: *mut Program, source: *const c_char, name: *const c_char, count: c_int, texts: Strings, names: Strings
    );
    nvrtcDestroyProgram(program: *mut Program);
    nvrtcCompileProgram(program: Program, count: c_int, options: Strings);
    nvrtcGetProgramLogSize(program: Program, size: *mut usize);
    nvrtcGetProgramLog(program: Program, log: *mut u8);
    nvrtcGetPTXSize(program: Program, size: *mut usize);
    nvrtcGetPTX(program: Program, ptx: *mut u8);
    nvrtcGetCUBINSize(program: Program, size: *mut usize);
}

#[unsafe(no_mangle)]
unsafe extern "C" fn nvrtcGetCUBIN(program: Program, cubin: *mut u8) -> c_int {
    let status = real!(nvrtcGetCUBIN(program: Program, cubin: *mut u8));
    let mut cubin_size = 0;
    let mut ptx_size = 0;
    // SAFETY: the program is live, and both pointers are to integers.
    let has_sizes =
        unsafe { nvrtcGetCUBINSize(program, &mut cubin_size) | nvrtcGetPTXSize(program, &mut ptx_size) } == 0;
    if status != 0 || !has_sizes || cubin_size == 0 {
        return status;
    }
    let mut ptx = vec![0; ptx_size];
    // SAFETY: the buffer has the size that NVRTC asked for.
    let status = unsafe { nvrtcGetPTX(program, ptx.as_mut_ptr()) };
    // SAFETY: NVRTC has just written that many bytes there.
    let cubin = unsafe { std::slice::from_raw_parts(cubin, cubin_size) };
    if let Err(error) = notes::write(cubin, ptx.strip_suffix(&[0]).unwrap_or(&ptx)) {
        report("nvrtcGetCUBIN", &format!("the PTX cannot be noted: {error}"));
        return INTERNAL_ERROR;
    }
    status
}
