//! Memsets, and copies within a GPU or between it and the host.

use std::sync::mpsc;

use super::call::{Status, logged};
use crate::work::{Destination, Source, Transfer, TransferKind, Work};

#[unsafe(no_mangle)]
extern "C" fn cuMemsetD8Async(to: u64, value: u8, size: usize, stream: usize) -> Status {
    logged("cuMemsetD8Async", |current| current.submit(stream, Work::memset(to, &[value], size)).map(drop))
}

#[unsafe(no_mangle)]
extern "C" fn cuMemcpyDtoDAsync_v2(to: u64, from: u64, size: usize, stream: usize) -> Status {
    logged("cuMemcpyDtoDAsync", |current| {
        current.submit(stream, Work::copy(TransferKind::Copy, to, from, size)).map(drop)
    })
}

/// Pageable memory is staged at once. Pinned memory is read when the copy runs.
#[unsafe(no_mangle)]
unsafe extern "C" fn cuMemcpyHtoDAsync_v2(to: u64, from: *const u8, size: usize, stream: usize) -> Status {
    logged("cuMemcpyHtoDAsync", |current| {
        if size == 0 {
            return Ok(());
        }
        let from = match current.pinned.range(current.gpu, from.addr(), size)? {
            Some(range) => Source::Pinned(range),
            // SAFETY: the caller passes `size` readable bytes, which are only copied.
            None => Source::Staged(unsafe { std::slice::from_raw_parts(from, size) }.to_vec()),
        };
        let upload = Transfer { kind: TransferKind::Upload, from, to: Destination::Device(to), size };
        current.submit(stream, Work::Transfer(upload)).map(drop)
    })
}

/// A copy to pageable memory has finished when the call returns, and cudarc relies on that. Pinned memory is written
/// when the copy runs.
#[unsafe(no_mangle)]
unsafe extern "C" fn cuMemcpyDtoHAsync_v2(to: *mut u8, from: u64, size: usize, stream: usize) -> Status {
    logged("cuMemcpyDtoHAsync", |current| {
        if size == 0 {
            return Ok(());
        }
        let from = Source::Device(from);
        let download = |to| Work::Transfer(Transfer { kind: TransferKind::Download, from, to, size });
        if let Some(range) = current.pinned.range(current.gpu, to.addr(), size)? {
            return current.submit(stream, download(Destination::Pinned(range))).map(drop);
        }
        let (sender, receiver) = mpsc::channel();
        let operation = current.submit(stream, download(Destination::Pageable(sender)))?;
        current.wait(&operation)?;
        let bytes = receiver.recv().expect("the copy has run");
        // SAFETY: the caller passes `size` writable bytes, and `bytes` has that many.
        unsafe { to.copy_from_nonoverlapping(bytes.as_ptr(), size) };
        Ok(())
    })
}
