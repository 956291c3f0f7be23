//! What every call of the driver shares: its state, the checks before it, and the report of its error.

use std::cell::Cell;
use std::ffi::c_int;
use std::io::Write;
use std::mem::MaybeUninit;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicU64, Ordering};

use parking_lot::Mutex;

use crate::context::Current;
use crate::driver::Driver;
use crate::error::{Code, Result};
use crate::log;
use crate::machine::MACHINE;

/// A `CUresult`.
pub type Status = i32;

/// A pointer to a result.
pub type Out<'a, T> = Option<&'a mut MaybeUninit<T>>;

pub fn put<T>(out: Out<T>, value: T) -> Result<()> {
    out.ok_or_else(|| Code::INVALID_VALUE.because("a pointer to a result is null"))?.write(value);
    Ok(())
}

pub static DRIVER: LazyLock<Mutex<Driver>> = LazyLock::new(|| Mutex::new(Driver::new()));

/// How many reasons have been reported.
pub static ERRORS: AtomicU64 = AtomicU64::new(0);

thread_local! {
    /// The GPU whose context is current on this thread.
    pub static CURRENT: Cell<Option<usize>> = const { Cell::new(None) };
}

/// A code cannot carry a reason, so that goes to the standard error.
pub fn report(call: &str, reason: &str) {
    ERRORS.fetch_add(1, Ordering::Relaxed);
    // A line that cannot be written must not hide the call's own error code.
    let _ = std::io::stderr().write_all(format!("matog-sim: {call}: {reason}\n").as_bytes());
}

/// A call that may come before `cuInit`.
pub fn at_any_time(call: &str, body: impl FnOnce(&mut Driver) -> Result<()>) -> Status {
    let mut driver = DRIVER.lock();
    let error = body(&mut driver).err();
    let status = error.as_ref().map_or(0, |error| error.code.0);
    for reason in driver.queue.unreported.drain(..).chain(error).filter_map(|error| error.reason) {
        report(call, &reason);
    }
    status
}

pub fn after_init(call: &str, body: impl FnOnce(&mut Driver) -> Result<()>) -> Status {
    at_any_time(call, |driver| {
        if !driver.is_initialized {
            return Err(Code::NOT_INITIALIZED.because("cuInit has not succeeded"));
        }
        body(driver)
    })
}

pub fn gpu_of_device(device: c_int) -> Result<usize> {
    let gpu = usize::try_from(device).ok().filter(|&gpu| gpu < MACHINE.cards.len());
    gpu.ok_or_else(|| Code::INVALID_DEVICE.because(format_args!("there is no device {device}")))
}

pub fn on_device(call: &str, device: c_int, body: impl FnOnce(&mut Driver, usize) -> Result<()>) -> Status {
    after_init(call, |driver| body(driver, gpu_of_device(device)?))
}

/// Once queued work has failed, every call in its context fails with its code.
pub fn in_context(call: &str, body: impl FnOnce(&mut Current) -> Result<()>) -> Status {
    after_init(call, |driver| {
        let missing = || Code::INVALID_CONTEXT.because("no context is current on this thread");
        let gpu = CURRENT.get().ok_or_else(missing)?;
        driver.queue.check_fault(gpu)?;
        body(&mut driver.current(gpu)?)
    })
}

/// A call in a context that has a line in the log, whether it succeeds or not.
pub fn logged(call: &str, body: impl FnOnce(&mut Current) -> Result<()>) -> Status {
    log::call(call);
    in_context(call, body)
}
