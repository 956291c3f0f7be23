//! Functions of a vendor's library, found at run time.

use std::ffi::{CString, c_char, c_void};
use std::path::PathBuf;

use crate::{Error, Result};

/// Declares a table of C functions that each return a status.
macro_rules! function_table {
    ($(#[$doc:meta])* $table:ident { $($function:ident($($argument:ty),*);)* }) => {
        $(#[$doc])*
        #[expect(non_snake_case, reason = "the fields have the functions' names")]
        pub(super) struct $table {
            $(pub $function: unsafe extern "C" fn($($argument),*) -> std::ffi::c_int,)*
        }

        impl $table {
            /// Finds every function in a library. It is never unloaded, since a driver may have started threads.
            ///
            /// # Safety
            ///
            /// Loading the library has no preconditions, and its functions have the declared types.
            unsafe fn load(name: impl AsRef<std::ffi::OsStr>) -> Result<Self, libloading::Error> {
                // SAFETY: the caller's.
                let library = std::mem::ManuallyDrop::new(unsafe { libloading::Library::new(name.as_ref()) }?);
                // SAFETY: the caller vouches for the types, and the library outlives the pointers.
                unsafe { Ok(Self { $($function: *library.get(stringify!($function))?,)* }) }
            }
        }
    };
}
pub(super) use function_table;

/// The file that a function was loaded from.
#[cfg(unix)]
pub(super) fn file_of(function: *const c_void) -> PathBuf {
    use std::ffi::{CStr, OsStr};
    use std::os::unix::ffi::OsStrExt;

    // SAFETY: `Dl_info` holds only raw pointers, which may be null.
    let mut info: libc::Dl_info = unsafe { std::mem::zeroed() };
    // SAFETY: `dladdr` only looks the address up, and `info` is live.
    if unsafe { libc::dladdr(function, &mut info) } == 0 || info.dli_fname.is_null() {
        return PathBuf::new();
    }
    // SAFETY: the loader keeps the name, with its NUL, while the library is loaded.
    let name = unsafe { CStr::from_ptr(info.dli_fname) };
    OsStr::from_bytes(name.to_bytes()).into()
}

/// The file that a function was loaded from.
#[cfg(windows)]
pub(super) fn file_of(function: *const c_void) -> PathBuf {
    use std::ffi::OsString;
    use std::os::windows::ffi::OsStringExt;

    use windows_sys::Win32::System::LibraryLoader::{
        GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS, GET_MODULE_HANDLE_EX_FLAG_UNCHANGED_REFCOUNT,
        GetModuleFileNameW, GetModuleHandleExW,
    };

    const LONGEST_PATH: u32 = 1 << 15;
    let flags = GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS | GET_MODULE_HANDLE_EX_FLAG_UNCHANGED_REFCOUNT;
    let mut module = std::ptr::null_mut();
    // SAFETY: with these flags the address is only looked up, and `module` is live.
    if unsafe { GetModuleHandleExW(flags, function.cast(), &mut module) } == 0 {
        return PathBuf::new();
    }
    let mut name = vec![0; LONGEST_PATH as usize];
    // SAFETY: the library is never unloaded, and the buffer has that length.
    let len = unsafe { GetModuleFileNameW(module, name.as_mut_ptr(), LONGEST_PATH) };
    OsString::from_wide(&name[..len as usize]).into()
}

/// Texts as a C function takes them.
pub(super) fn c_strings<'a>(texts: impl Iterator<Item = &'a str>) -> Result<Vec<CString>> {
    texts.map(|text| CString::new(text).map_err(Error::invalid)).collect()
}

/// A C array of these strings, which is valid while they live.
pub(super) fn pointers(strings: &[CString]) -> Vec<*const c_char> {
    strings.iter().map(|string| string.as_ptr()).collect()
}
