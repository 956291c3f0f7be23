//! The driver itself, its devices, and their primary contexts.

use std::ffi::{c_char, c_int, c_uint, c_void};

use super::call::{CURRENT, Out, Status, after_init, at_any_time, logged, on_device, put};
use crate::driver::{context_handle, gpu_of_context};
use crate::error::Code;
use crate::machine::MACHINE;
use crate::memory::CAPACITY;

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
    after_init("cuDeviceGetCount", |_| put(count, MACHINE.cards.len() as c_int))
}

#[unsafe(no_mangle)]
extern "C" fn cuDeviceGet(device: Out<c_int>, ordinal: c_int) -> Status {
    on_device("cuDeviceGet", ordinal, |_, _| put(device, ordinal))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn cuDeviceGetName(buffer: *mut u8, capacity: c_int, device: c_int) -> Status {
    on_device("cuDeviceGetName", device, |_, gpu| {
        if buffer.is_null() || capacity < 1 {
            return Err(Code::INVALID_VALUE.because("there is no room for the name"));
        }
        let mut name = MACHINE.cards[gpu].name().into_bytes();
        name.truncate(capacity as usize - 1);
        name.push(0);
        // SAFETY: the caller's buffer has room for `capacity` bytes, and the name has no more.
        unsafe { buffer.copy_from_nonoverlapping(name.as_ptr(), name.len()) };
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuDeviceGetUuid_v2(uuid: Out<[u8; 16]>, device: c_int) -> Status {
    on_device("cuDeviceGetUuid", device, |_, gpu| {
        let mut bytes = *b"matog-simulator0";
        bytes[15] += gpu as u8;
        put(uuid, bytes)
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuDeviceGetUuid(uuid: Out<[u8; 16]>, device: c_int) -> Status {
    cuDeviceGetUuid_v2(uuid, device)
}

#[unsafe(no_mangle)]
extern "C" fn cuDeviceTotalMem_v2(bytes: Out<usize>, device: c_int) -> Status {
    on_device("cuDeviceTotalMem", device, |_, _| put(bytes, CAPACITY))
}

#[unsafe(no_mangle)]
extern "C" fn cuDeviceGetAttribute(value: Out<u32>, attribute: u32, device: c_int) -> Status {
    on_device("cuDeviceGetAttribute", device, |_, gpu| put(value, MACHINE.cards[gpu].attribute(attribute)?))
}

#[unsafe(no_mangle)]
extern "C" fn cuDevicePrimaryCtxRetain(context: Out<usize>, device: c_int) -> Status {
    on_device("cuDevicePrimaryCtxRetain", device, |driver, gpu| {
        put(context, context_handle(gpu))?;
        driver.retain(gpu);
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuDevicePrimaryCtxRelease_v2(device: c_int) -> Status {
    on_device("cuDevicePrimaryCtxRelease", device, |driver, gpu| driver.release(gpu))
}

#[unsafe(no_mangle)]
extern "C" fn cuCtxGetCurrent(context: Out<usize>) -> Status {
    after_init("cuCtxGetCurrent", |_| put(context, CURRENT.get().map_or(0, context_handle)))
}

#[unsafe(no_mangle)]
extern "C" fn cuCtxSetCurrent(context: usize) -> Status {
    after_init("cuCtxSetCurrent", |_| {
        let gpu = if context == 0 { None } else { Some(gpu_of_context(context)?) };
        CURRENT.set(gpu);
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuCtxSynchronize() -> Status {
    logged("cuCtxSynchronize", |current| current.synchronize())
}
