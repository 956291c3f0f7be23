//! Access and copies between GPUs.

use std::ffi::{c_int, c_uint};

use super::call::{Out, Status, after_init, gpu_of_device, in_context, logged, on_device, put};
use super::memory::{pool_handle, require_pools};
use crate::context::Current;
use crate::driver::gpu_of_context;
use crate::error::{Code, Result, require};
use crate::machine::MACHINE;
use crate::ptx::Space;
use crate::race::Mode;
use crate::work::{TransferKind, Work};

/// A value of `CUmemLocationType`.
const LOCATION_DEVICE: u32 = 1;

/// A `CUmemAccessDesc`.
#[repr(C)]
struct AccessDescription {
    location: u32,
    device: c_int,
    flags: u32,
}

/// The GPU of a context that must be usable.
fn gpu_of_peer(current: &Current, context: usize) -> Result<usize> {
    let gpu = gpu_of_context(context)?;
    if current.retains[gpu] == 0 {
        return Err(Code::INVALID_CONTEXT.because(format_args!("the context of GPU {gpu} is not retained")));
    }
    current.queue.check_fault(gpu)?;
    Ok(gpu)
}

fn require_peer_access(gpu: usize, owner: usize, code: Code) -> Result<()> {
    if MACHINE.can_access_peer(gpu, owner) {
        return Ok(());
    }
    Err(code.because(format_args!("GPU {gpu} cannot access the memory of GPU {owner}")))
}

#[unsafe(no_mangle)]
extern "C" fn cuDeviceCanAccessPeer(answer: Out<c_int>, device: c_int, peer: c_int) -> Status {
    on_device("cuDeviceCanAccessPeer", device, |_, gpu| {
        put(answer, MACHINE.can_access_peer(gpu, gpu_of_device(peer)?).into())
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuCtxEnablePeerAccess(context: usize, flags: c_uint) -> Status {
    in_context("cuCtxEnablePeerAccess", |current| {
        require(flags == 0, "the flags must be zero")?;
        let owner = gpu_of_peer(current, context)?;
        if owner == current.gpu {
            return Err(Code::INVALID_CONTEXT.because("a context cannot be its own peer"));
        }
        require_peer_access(current.gpu, owner, Code::PEER_ACCESS_UNSUPPORTED)?;
        if !current.peers.enable(current.gpu, owner) {
            return Err(Code::PEER_ACCESS_ALREADY_ENABLED.into());
        }
        Ok(())
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn cuMemPoolSetAccess(pool: usize, list: *const AccessDescription, count: usize) -> Status {
    after_init("cuMemPoolSetAccess", |driver| {
        require_pools()?;
        let owner = (0..MACHINE.cards.len()).find(|&gpu| pool_handle(gpu) == pool);
        let owner = owner.ok_or_else(|| Code::INVALID_VALUE.because(format_args!("{pool:#x} is no pool")))?;
        require(!list.is_null(), "the list of descriptions is null")?;
        // SAFETY: the caller passes `count` descriptions.
        for description in unsafe { std::slice::from_raw_parts(list, count) } {
            require(description.location == LOCATION_DEVICE, "the location is not a device")?;
            let gpu = gpu_of_device(description.device)?;
            let mode = match description.flags {
                0 => None,
                1 => Some(Mode::Read),
                3 => Some(Mode::Write),
                _ => return Err(Code::INVALID_VALUE.because("there is no such kind of access")),
            };
            if gpu == owner {
                require(mode == Some(Mode::Write), "a GPU's access to its own pool cannot be changed")?;
            } else {
                require_peer_access(gpu, owner, Code::INVALID_DEVICE)?;
                driver.peers.set_for_pool(gpu, owner, mode);
            }
        }
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuMemcpyPeerAsync(
    to: u64,
    to_context: usize,
    from: u64,
    from_context: usize,
    size: usize,
    stream: usize,
) -> Status {
    logged("cuMemcpyPeerAsync", |current| {
        require(to.abs_diff(from) >= size as u64, "the two ranges of a copy overlap")?;
        let mut is_direct = true;
        for (address, context, mode) in [(to, to_context, Mode::Write), (from, from_context, Mode::Read)] {
            let owner = gpu_of_peer(current, context)?;
            current.memory.check(owner, address, size, Space::Generic)?;
            is_direct &= current.peers.allows(current.gpu, owner, current.memory.is_pooled(address), mode);
        }
        let kind = if is_direct { TransferKind::PeerCopy } else { TransferKind::PeerCopyThroughHost };
        current.enqueue(stream, Work::copy(kind, to, from, size), None).map(drop)
    })
}
