//! How the runtime calls a compiled kernel.

use std::ffi::{c_char, c_void};

/// The same as `matog_work` in `target.h`.
#[repr(C)]
#[derive(Clone, Copy)]
pub(super) struct Work {
    pub grid: [u32; 3],
    pub block: [u32; 3],
    pub first: u64,
    pub end: u64,
    pub shared: *mut u8,
    pub fault: unsafe extern "C" fn(*const c_char) -> !,
    pub thread: u32,
    pub fiber: *const c_void,
    pub wait: Option<unsafe extern "C" fn(*const c_void, u32, u64) -> u32>,
    pub posted: *const u64,
}

/// The type of `matog_run`, which every compiled kernel exports.
pub(super) type Run = unsafe extern "C" fn(*const Work, *const *mut c_void);

/// An entry with its parameters.
#[derive(Clone, Copy)]
pub(super) struct Call {
    pub run: Run,
    pub parameters: *const *mut c_void,
}

// SAFETY: the parameters are only read.
unsafe impl Sync for Call {}

impl Call {
    /// # Safety
    ///
    /// The parameters are live, and the conditions of [`Module::launch`](crate::backend::Module::launch) hold
    /// for this work.
    pub unsafe fn run(self, work: &Work) {
        // SAFETY: the caller's.
        unsafe { (self.run)(work, self.parameters) }
    }
}
