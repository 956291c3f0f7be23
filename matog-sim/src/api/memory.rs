//! Allocations and transfers. The host's memory is taken to be pageable.

use std::sync::mpsc;

use super::call::{Out, Status, in_context, put};
use crate::error::Code;
use crate::memory::CAPACITY;
use crate::ptx::Space;

#[unsafe(no_mangle)]
extern "C" fn cuMemGetInfo_v2(free: Out<usize>, total: Out<usize>) -> Status {
    in_context("cuMemGetInfo", |context| put(free, context.memory.available()).and(put(total, CAPACITY)))
}

#[unsafe(no_mangle)]
extern "C" fn cuMemAlloc_v2(address: Out<u64>, size: usize) -> Status {
    in_context("cuMemAlloc", |context| {
        if size == 0 {
            return Err(Code::INVALID_VALUE.because("an allocation cannot be empty"));
        }
        put(address, context.memory.allocate(size, Space::Global)?)
    })
}

/// The manual does not promise that this waits for queued work, so it does not.
#[unsafe(no_mangle)]
extern "C" fn cuMemFree_v2(address: u64) -> Status {
    in_context("cuMemFree", |context| context.memory.free(address))
}

#[unsafe(no_mangle)]
extern "C" fn cuMemsetD8Async(to: u64, value: u8, size: usize, stream: usize) -> Status {
    in_context("cuMemsetD8Async", |context| {
        context.transfer(stream, &[to], size, move |memory| {
            memory.range(to, size, Space::Generic)?.fill(value);
            Ok(())
        })?;
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuMemcpyDtoDAsync_v2(to: u64, from: u64, size: usize, stream: usize) -> Status {
    in_context("cuMemcpyDtoDAsync", |context| {
        if to.abs_diff(from) < size as u64 {
            return Err(Code::INVALID_VALUE.because("the two ranges of a copy overlap"));
        }
        context.transfer(stream, &[to, from], size, move |memory| {
            let bytes = memory.range(from, size, Space::Generic)?.to_vec();
            memory.range(to, size, Space::Generic)?.copy_from_slice(&bytes);
            Ok(())
        })?;
        Ok(())
    })
}

/// The bytes are staged at once, and get to the device late.
#[unsafe(no_mangle)]
unsafe extern "C" fn cuMemcpyHtoDAsync_v2(to: u64, from: *const u8, size: usize, stream: usize) -> Status {
    in_context("cuMemcpyHtoDAsync", |context| {
        if size == 0 {
            return Ok(());
        }
        // SAFETY: the caller passes `size` readable bytes, which are only copied.
        let staged = unsafe { std::slice::from_raw_parts(from, size) }.to_vec();
        context.transfer(stream, &[to], size, move |memory| {
            memory.range(to, size, Space::Generic)?.copy_from_slice(&staged);
            Ok(())
        })?;
        Ok(())
    })
}

/// A copy to pageable memory has finished when the call returns, and cudarc relies on that.
#[unsafe(no_mangle)]
unsafe extern "C" fn cuMemcpyDtoHAsync_v2(to: *mut u8, from: u64, size: usize, stream: usize) -> Status {
    in_context("cuMemcpyDtoHAsync", |context| {
        if size == 0 {
            return Ok(());
        }
        let (sender, receiver) = mpsc::channel();
        let end = context.transfer(stream, &[from], size, move |memory| {
            sender.send(memory.range(from, size, Space::Generic)?.to_vec()).expect("the call is waiting");
            Ok(())
        })?;
        context.wait(&end)?;
        let bytes = receiver.recv().expect("the copy has run");
        // SAFETY: the caller passes `size` writable bytes, and `bytes` has that many.
        unsafe { to.copy_from_nonoverlapping(bytes.as_ptr(), size) };
        Ok(())
    })
}
