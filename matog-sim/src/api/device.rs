//! The driver itself, its one device, and that device's primary context.

use std::ffi::{c_char, c_int, c_uint, c_void};

use super::call::{CURRENT, Driver, Out, PRIMARY, Status, after_init, at_any_time, in_context, put};
use crate::context::Context;
use crate::error::{Code, Result};
use crate::machine::MACHINE;
use crate::memory::CAPACITY;

fn on_device(call: &str, device: c_int, body: impl FnOnce(&mut Driver) -> Result<()>) -> Status {
    after_init(call, |driver| match device {
        0 => body(driver),
        _ => Err(Code::INVALID_DEVICE.because(format_args!("there is no device {device}"))),
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuInit(_flags: c_uint) -> Status {
    at_any_time("cuInit", |driver| {
        if MACHINE.init_code != 0 {
            return Err(Code(MACHINE.init_code).into());
        }
        driver.is_initialized = true;
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuDriverGetVersion(version: Out<u32>) -> Status {
    at_any_time("cuDriverGetVersion", |_| put(version, MACHINE.driver))
}

/// NVRTC asks a driver for its private interfaces, to cache code there. It crashes if this function is missing.
#[unsafe(no_mangle)]
extern "C" fn cuGetExportTable(_table: *mut c_void, _id: *const c_void) -> Status {
    Code::NOT_SUPPORTED.0
}

#[unsafe(no_mangle)]
extern "C" fn cuGetErrorString(_code: Status, text: Out<*const c_char>) -> Status {
    at_any_time("cuGetErrorString", |_| {
        put(text, c"the simulator gives its reason on the standard error".as_ptr())
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuDeviceGetCount(count: Out<c_int>) -> Status {
    after_init("cuDeviceGetCount", |_| put(count, 1))
}

#[unsafe(no_mangle)]
extern "C" fn cuDeviceGet(device: Out<c_int>, ordinal: c_int) -> Status {
    on_device("cuDeviceGet", ordinal, |_| put(device, ordinal))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn cuDeviceGetName(buffer: *mut u8, capacity: c_int, device: c_int) -> Status {
    on_device("cuDeviceGetName", device, |_| {
        if buffer.is_null() || capacity < 1 {
            return Err(Code::INVALID_VALUE.because("there is no room for the name"));
        }
        let mut name = MACHINE.name().into_bytes();
        name.truncate(capacity as usize - 1);
        name.push(0);
        // SAFETY: the caller's buffer has room for `capacity` bytes, and the name has no more.
        unsafe { buffer.copy_from_nonoverlapping(name.as_ptr(), name.len()) };
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuDeviceGetUuid_v2(uuid: Out<[u8; 16]>, device: c_int) -> Status {
    on_device("cuDeviceGetUuid", device, |_| put(uuid, *b"matog-simulator0"))
}

#[unsafe(no_mangle)]
extern "C" fn cuDeviceGetUuid(uuid: Out<[u8; 16]>, device: c_int) -> Status {
    cuDeviceGetUuid_v2(uuid, device)
}

#[unsafe(no_mangle)]
extern "C" fn cuDeviceTotalMem_v2(bytes: Out<usize>, device: c_int) -> Status {
    on_device("cuDeviceTotalMem", device, |_| put(bytes, CAPACITY))
}

#[unsafe(no_mangle)]
extern "C" fn cuDeviceGetAttribute(value: Out<u32>, attribute: u32, device: c_int) -> Status {
    on_device("cuDeviceGetAttribute", device, |_| put(value, MACHINE.attribute(attribute)?))
}

#[unsafe(no_mangle)]
extern "C" fn cuDevicePrimaryCtxRetain(context: Out<usize>, device: c_int) -> Status {
    on_device("cuDevicePrimaryCtxRetain", device, |driver| {
        put(context, PRIMARY)?;
        driver.context.get_or_insert_with(Context::new);
        driver.retains += 1;
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuDevicePrimaryCtxRelease_v2(device: c_int) -> Status {
    on_device("cuDevicePrimaryCtxRelease", device, |driver| {
        let remaining = driver.retains.checked_sub(1);
        driver.retains =
            remaining.ok_or_else(|| Code::INVALID_CONTEXT.because("the context is not retained"))?;
        if driver.retains == 0 {
            driver.context = None;
        }
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuCtxGetCurrent(context: Out<usize>) -> Status {
    after_init("cuCtxGetCurrent", |_| put(context, CURRENT.get()))
}

#[unsafe(no_mangle)]
extern "C" fn cuCtxSetCurrent(context: usize) -> Status {
    after_init("cuCtxSetCurrent", |_| {
        if context != 0 && context != PRIMARY {
            return Err(Code::INVALID_CONTEXT.because(format_args!("{context:#x} is no context")));
        }
        CURRENT.set(context);
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuCtxSynchronize() -> Status {
    in_context("cuCtxSynchronize", |context| {
        context.streams.ends().iter().try_for_each(|end| context.wait(end))
    })
}
