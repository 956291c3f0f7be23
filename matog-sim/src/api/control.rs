//! The simulator's own functions, with which a test in the same process controls it.

use std::ffi::{CStr, OsStr, c_char};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::atomic::Ordering;

use super::call::{DRIVER, ERRORS};
use crate::injection::Selection;
use crate::log;

/// Reseeds the order of streams.
#[unsafe(no_mangle)]
extern "C" fn matog_sim_seed(seed: u64) {
    DRIVER.lock().queue.seed(seed);
}

/// Appends the log to a file from now on. Null stops it.
#[unsafe(no_mangle)]
unsafe extern "C" fn matog_sim_log(path: *const c_char) {
    if path.is_null() {
        return log::redirect(None);
    }
    // SAFETY: the caller passes a string that ends in NUL.
    let path = unsafe { CStr::from_ptr(path) };
    log::redirect(Some(Path::new(OsStr::from_bytes(path.to_bytes()))));
}

/// Makes one `cuStreamWaitEvent` do nothing, where 0 is the next one. A negative number turns that off.
#[unsafe(no_mangle)]
extern "C" fn matog_sim_skip_wait(number: i64) {
    let selection = u64::try_from(number).map(|first| Selection { first, count: 1 });
    DRIVER.lock().injection.skipped_waits = selection.unwrap_or_default();
}

/// Lets `first` allocations pass, and makes the next `count` run out of memory.
#[unsafe(no_mangle)]
extern "C" fn matog_sim_refuse_allocations(first: u64, count: u64) {
    DRIVER.lock().injection.refused_allocations = Selection { first, count };
}

/// How many errors have been reported with a reason.
#[unsafe(no_mangle)]
extern "C" fn matog_sim_errors() -> u64 {
    ERRORS.load(Ordering::Relaxed)
}
