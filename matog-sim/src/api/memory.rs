//! Allocations: of device memory, from a pool, and of pinned memory.

use std::ffi::{c_int, c_uint};

use super::call::{Out, Status, in_context, logged, on_device, put};
use crate::context::Current;
use crate::error::{Code, Result, require};
use crate::machine::MACHINE;
use crate::memory::CAPACITY;
use crate::ptx::Space;
use crate::work::Work;

// Flags of `cuMemHostAlloc`.
const PORTABLE: c_uint = 1;
const DEVICE_MAP: c_uint = 2;
const WRITE_COMBINED: c_uint = 4;

/// The handle of a GPU's default pool, which is its only one.
pub fn pool_handle(gpu: usize) -> usize {
    0x800 + 16 * gpu
}

pub fn require_pools() -> Result<()> {
    if MACHINE.has_pools {
        Ok(())
    } else {
        Err(Code::NOT_SUPPORTED.because("the device has no memory pools"))
    }
}

fn admit(current: &mut Current, size: usize) -> Result<()> {
    require(size > 0, "an allocation cannot be empty")?;
    current.count_allocation()
}

#[unsafe(no_mangle)]
extern "C" fn cuMemGetInfo_v2(free: Out<usize>, total: Out<usize>) -> Status {
    in_context("cuMemGetInfo", |current| {
        put(free, current.memory.available(current.gpu))?;
        put(total, CAPACITY)
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuMemAlloc_v2(address: Out<u64>, size: usize) -> Status {
    logged("cuMemAlloc", |current| {
        admit(current, size)?;
        put(address, current.memory.allocate(current.gpu, size, Space::Global)?)
    })
}

/// The manual does not promise that this waits for queued work, so it does not.
#[unsafe(no_mangle)]
extern "C" fn cuMemFree_v2(address: u64) -> Status {
    logged("cuMemFree", |current| current.memory.free(current.gpu, address, current.queue.host()))
}

#[unsafe(no_mangle)]
extern "C" fn cuMemAllocAsync(address: Out<u64>, size: usize, stream: usize) -> Status {
    logged("cuMemAllocAsync", |current| {
        require_pools()?;
        current.context.streams.get(stream)?;
        admit(current, size)?;
        let start = current.memory.allocate(current.gpu, size, Space::Global)?;
        let operation = current.submit(stream, Work::Allocate)?;
        current.memory.set_pooled(start, &operation)?;
        put(address, start)
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuMemFreeAsync(address: u64, stream: usize) -> Status {
    logged("cuMemFreeAsync", |current| {
        require_pools()?;
        current.context.streams.get(stream)?;
        current.memory.announce_free(current.gpu, address)?;
        current.submit(stream, Work::Free(address)).map(drop)
    })
}

fn get_pool(call: &str, pool: Out<usize>, device: c_int) -> Status {
    on_device(call, device, |_, gpu| {
        require_pools()?;
        put(pool, pool_handle(gpu))
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuDeviceGetMemPool(pool: Out<usize>, device: c_int) -> Status {
    get_pool("cuDeviceGetMemPool", pool, device)
}

#[unsafe(no_mangle)]
extern "C" fn cuDeviceGetDefaultMemPool(pool: Out<usize>, device: c_int) -> Status {
    get_pool("cuDeviceGetDefaultMemPool", pool, device)
}

#[unsafe(no_mangle)]
extern "C" fn cuMemHostAlloc(pointer: Out<*mut u8>, size: usize, flags: c_uint) -> Status {
    logged("cuMemHostAlloc", |current| {
        require(flags & !(PORTABLE | DEVICE_MAP | WRITE_COMBINED) == 0, "there is no such flag")?;
        admit(current, size)?;
        put(pointer, current.pinned.allocate(current.gpu, size, flags & PORTABLE != 0)?)
    })
}

/// The manual does not promise that this waits for queued work, so it does not.
#[unsafe(no_mangle)]
extern "C" fn cuMemFreeHost(pointer: *mut u8) -> Status {
    logged("cuMemFreeHost", |current| current.pinned.free(current.gpu, pointer.addr(), current.queue.host()))
}
