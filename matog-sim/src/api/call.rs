//! What every call of the driver shares: its state, the checks before it, and the report of its error.

use std::cell::Cell;
use std::io::Write;
use std::mem::MaybeUninit;

use parking_lot::Mutex;

use crate::context::Context;
use crate::error::{Code, Result};

/// A `CUresult`.
pub type Status = i32;

/// A pointer to a result.
pub type Out<'a, T> = Option<&'a mut MaybeUninit<T>>;

pub fn put<T>(out: Out<T>, value: T) -> Result<()> {
    out.ok_or_else(|| Code::INVALID_VALUE.because("a pointer to a result is null"))?.write(value);
    Ok(())
}

/// The handle of the GPU's primary context.
pub const PRIMARY: usize = 0x100;

pub struct Driver {
    pub is_initialized: bool,
    /// The primary context, while it is retained.
    pub context: Option<Context>,
    pub retains: usize,
}

static DRIVER: Mutex<Driver> = Mutex::new(Driver { is_initialized: false, context: None, retains: 0 });

thread_local! {
    /// The handle of this thread's context, or zero.
    pub static CURRENT: Cell<usize> = const { Cell::new(0) };
}

/// A code cannot carry a reason, so that goes to the standard error.
pub fn report(call: &str, reason: &str) {
    // A line that cannot be written must not hide the call's own error code.
    let _ = std::io::stderr().write_all(format!("matog-sim: {call}: {reason}\n").as_bytes());
}

/// A call that may come before `cuInit`.
pub fn at_any_time(call: &str, body: impl FnOnce(&mut Driver) -> Result<()>) -> Status {
    let Err(error) = body(&mut DRIVER.lock()) else { return 0 };
    if let Some(reason) = &error.reason {
        report(call, reason);
    }
    error.code.0
}

pub fn after_init(call: &str, body: impl FnOnce(&mut Driver) -> Result<()>) -> Status {
    at_any_time(call, |driver| {
        if !driver.is_initialized {
            return Err(Code::NOT_INITIALIZED.because("cuInit has not succeeded"));
        }
        body(driver)
    })
}

pub fn in_context(call: &str, body: impl FnOnce(&mut Context) -> Result<()>) -> Status {
    after_init(call, |driver| {
        if CURRENT.get() != PRIMARY {
            return Err(Code::INVALID_CONTEXT.because("no context is current on this thread"));
        }
        let released = || Code::CONTEXT_IS_DESTROYED.because("the current context was released");
        let context = driver.context.as_mut().ok_or_else(released)?;
        match context.fault {
            Some(code) => Err(code.into()),
            None => body(context),
        }
    })
}
