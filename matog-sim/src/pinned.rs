//! Pinned memory: real memory of the host, which queued copies read and write when they run.

use std::alloc::{self, Layout};
use std::collections::BTreeMap;
use std::ptr::NonNull;
use std::sync::Arc;

use parking_lot::Mutex;

use crate::clock::{Clock, Operation};
use crate::error::{Code, Result};
use crate::memory::JUNK;
use crate::race::{History, Mode};

const PAGE_BYTES: usize = 4096;

struct Allocation {
    start: NonNull<u8>,
    layout: Layout,
    gpu: usize,
    /// Every context may use it.
    is_portable: bool,
    history: Mutex<History>,
}

// SAFETY: the allocation owns its bytes, and they belong to no thread.
unsafe impl Send for Allocation {}
// SAFETY: the simulator touches the bytes only while it holds the lock of `history`.
unsafe impl Sync for Allocation {}

impl Allocation {
    fn address(&self) -> usize {
        self.start.addr().get()
    }

    fn check_owner(&self, gpu: usize) -> Result<()> {
        if self.gpu == gpu || self.is_portable {
            return Ok(());
        }
        Err(Code::INVALID_VALUE.because(format_args!(
            "the pinned memory at {:#x} belongs to GPU {}, and is not portable",
            self.address(),
            self.gpu
        )))
    }
}

impl Drop for Allocation {
    fn drop(&mut self) {
        // SAFETY: it was allocated with this layout.
        unsafe { alloc::dealloc(self.start.as_ptr(), self.layout) };
    }
}

/// A range within an allocation, which a queued copy holds.
#[derive(Clone)]
pub struct PinnedRange {
    allocation: Arc<Allocation>,
    offset: usize,
    size: usize,
}

impl PinnedRange {
    pub fn read(&self, operation: &Arc<Operation>) -> Result<Vec<u8>> {
        let mut history = self.allocation.history.lock();
        history.record(operation, Mode::Read, self.allocation.address() as u64)?;
        // SAFETY: the range lies within the live allocation, which the program leaves alone during a copy.
        let bytes =
            unsafe { std::slice::from_raw_parts(self.allocation.start.add(self.offset).as_ptr(), self.size) };
        Ok(bytes.to_vec())
    }

    pub fn write(&self, operation: &Arc<Operation>, from: &[u8]) -> Result<()> {
        assert_eq!(from.len(), self.size);
        let mut history = self.allocation.history.lock();
        history.record(operation, Mode::Write, self.allocation.address() as u64)?;
        // SAFETY: the range lies within the live allocation, and `from` is as long and lies elsewhere.
        unsafe { self.allocation.start.add(self.offset).as_ptr().copy_from(from.as_ptr(), self.size) };
        Ok(())
    }
}

#[derive(Default)]
pub struct PinnedMemory {
    /// By address.
    allocations: BTreeMap<usize, Arc<Allocation>>,
}

impl PinnedMemory {
    pub fn allocate(&mut self, gpu: usize, size: usize, is_portable: bool) -> Result<*mut u8> {
        assert!(size > 0);
        let layout = Layout::from_size_align(size, PAGE_BYTES).map_err(|_| Code::OUT_OF_MEMORY)?;
        // SAFETY: the size is not zero.
        let start = NonNull::new(unsafe { alloc::alloc(layout) }).ok_or(Code::OUT_OF_MEMORY)?;
        // SAFETY: that many bytes were just allocated.
        unsafe { start.write_bytes(JUNK, size) };
        let allocation = Allocation { start, layout, gpu, is_portable, history: Mutex::default() };
        self.allocations.insert(allocation.address(), Arc::new(allocation));
        Ok(start.as_ptr())
    }

    pub fn free(&mut self, gpu: usize, address: usize, host: &Clock) -> Result<()> {
        let Some(allocation) = self.allocations.get(&address) else {
            let reason = format!("no live pinned allocation starts at {address:#x}");
            return Err(Code::INVALID_VALUE.because(reason));
        };
        allocation.check_owner(gpu)?;
        if Arc::strong_count(allocation) > 1 {
            let reason = format!("{address:#x} is freed, but the host has not waited for a queued copy");
            return Err(Code::INVALID_VALUE.because(reason));
        }
        allocation.history.lock().check_awaited(host, address as u64)?;
        self.allocations.remove(&address);
        Ok(())
    }

    pub fn free_all(&mut self, gpu: usize) {
        self.allocations.retain(|_, allocation| allocation.gpu != gpu);
    }

    /// A range of the host's memory that a GPU is to copy, or `None` if it is pageable.
    pub fn range(&self, gpu: usize, address: usize, size: usize) -> Result<Option<PinnedRange>> {
        let end = address.saturating_add(size);
        let Some((&start, allocation)) = self.allocations.range(..end).next_back() else { return Ok(None) };
        let length = allocation.layout.size();
        if start + length <= address {
            return Ok(None);
        }
        if address < start || end > start + length {
            return Err(Code::INVALID_VALUE.because(format_args!(
                "{size} bytes at {address:#x} are partly outside a pinned allocation of {length} bytes"
            )));
        }
        allocation.check_owner(gpu)?;
        Ok(Some(PinnedRange { allocation: allocation.clone(), offset: address - start, size }))
    }
}
