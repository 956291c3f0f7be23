//! Pinned host memory, which a device copies to and from while the program goes on.

use std::collections::VecDeque;
use std::ops::Deref;
use std::ptr::with_exposed_provenance_mut;
use std::sync::Arc;

use parking_lot::Mutex;

use super::queues::Queues;
use super::uses::{Access, QueueId, Uses};
use crate::Result;
use crate::backend::{Address, Allocation, ConcurrentStream, Event};

/// The sizes of staging buffers are powers of two, from this one on.
const SMALLEST_BYTES: usize = 64 << 10;

/// While they are all busy, staging buffers of one size are added up to these limits. Then a transfer waits.
const MOST_BYTES_OF_A_SIZE: usize = 24 << 20;
const MOST_OF_A_SIZE: usize = 32;

pub(crate) struct PinnedBuffer {
    allocation: Box<dyn Allocation>,
    bytes: usize,
    /// Every copy counts as a write, so each comes after the one before, and one event stands for them all.
    uses: Uses,
    copied: Box<dyn Event>,
    queues: Arc<Queues>,
}

impl PinnedBuffer {
    /// Its first byte. The host may use the memory only after [`Self::wait`], or beside copies that read it too.
    pub fn start(&self) -> *mut u8 {
        with_exposed_provenance_mut(self.allocation.address() as usize)
    }

    /// Whether all its copies are done.
    pub fn is_idle(&self) -> Result<bool> {
        self.copied.is_complete()
    }

    /// Waits until all its copies are done.
    pub fn wait(&self) -> Result<()> {
        self.copied.synchronize()
    }

    /// Queues a copy of the bytes at `offset` to the device, or from it if `device` only reads.
    ///
    /// # Safety
    ///
    /// Both ranges have these bytes, the access is that of the memory at `address`, and the host keeps to the rule of
    /// [`Self::start`].
    pub unsafe fn start_copy(
        &self,
        queue: QueueId,
        offset: usize,
        device: Access,
        address: Address,
        bytes: usize,
    ) -> Result<()> {
        assert!(offset + bytes <= self.bytes);
        self.queues.transfer(queue, &[self.uses.writing(), device], |commands| {
            let stream = commands.concurrent_stream()?;
            // SAFETY: the caller's. The buffer waits for the event below before it is freed.
            unsafe {
                match device.writes {
                    true => stream.start_upload(address, self.start().add(offset), bytes),
                    false => stream.start_download(self.start().add(offset), address, bytes),
                }
            }?;
            stream.record(&*self.copied).or_else(|_| stream.synchronize())
        })
    }
}

impl Drop for PinnedBuffer {
    fn drop(&mut self) {
        // After a fault nothing is copied any more.
        let _ = self.wait();
    }
}

pub(crate) struct PinnedPool {
    queues: Arc<Queues>,
    /// The staging buffers that no transfer has taken. The one that has been back for longest comes first.
    staging: Mutex<VecDeque<PinnedBuffer>>,
    /// Buffers that were given up while a copy needed them.
    retired: Mutex<Vec<PinnedBuffer>>,
}

/// A buffer that one transfer has to itself. Copies of an earlier one may still be using it.
pub(crate) struct Staging<'a> {
    /// `None` once it is given back.
    buffer: Option<PinnedBuffer>,
    pool: &'a PinnedPool,
}

impl PinnedPool {
    pub(super) fn new(queues: Arc<Queues>) -> Self {
        Self { queues, staging: Mutex::default(), retired: Mutex::default() }
    }

    fn stream(&self) -> &dyn ConcurrentStream {
        self.queues.concurrent().expect("only a device with concurrent streams pins memory")
    }

    /// A buffer with arbitrary contents. `bytes` is not zero.
    pub fn allocate(&self, bytes: usize) -> Result<PinnedBuffer> {
        self.free_retired();
        Ok(PinnedBuffer {
            allocation: self.stream().allocate_pinned(bytes)?,
            bytes,
            uses: Uses::default(),
            copied: self.stream().new_event()?,
            queues: self.queues.clone(),
        })
    }

    /// Frees a buffer later, so that nothing waits for its copies.
    pub fn retire(&self, buffer: PinnedBuffer) {
        self.retired.lock().push(buffer);
    }

    /// The driver may wait for the whole device in this.
    pub(super) fn free_retired(&self) {
        self.retired.lock().retain(|buffer| !buffer.is_idle().unwrap_or(true));
    }

    /// A buffer of at least this size.
    pub fn staging(&self, bytes: usize) -> Result<Staging<'_>> {
        let bytes = bytes.next_power_of_two().max(SMALLEST_BYTES);
        let mut spare = self.staging.lock();
        let count = spare.iter().filter(|buffer| buffer.bytes == bytes).count();
        let Some(oldest) = spare.iter().position(|buffer| buffer.bytes == bytes) else {
            return Ok(Staging { buffer: Some(self.allocate(bytes)?), pool: self });
        };
        let may_add = count < MOST_OF_A_SIZE.min(MOST_BYTES_OF_A_SIZE / bytes);
        let added = if may_add && !spare[oldest].is_idle()? { self.allocate(bytes).ok() } else { None };
        Ok(Staging { buffer: added.or_else(|| spare.remove(oldest)), pool: self })
    }
}

impl Deref for Staging<'_> {
    type Target = PinnedBuffer;

    fn deref(&self) -> &PinnedBuffer {
        self.buffer.as_ref().expect("it has not been given back")
    }
}

impl Drop for Staging<'_> {
    fn drop(&mut self) {
        self.pool.staging.lock().extend(self.buffer.take());
    }
}
