//! Device memory, with freed buffers kept for reuse: a fresh one costs more than a conversion.

use std::sync::Arc;

use parking_lot::Mutex;

use super::queues::Queues;
use super::uses::{QueueId, Uses};
use crate::backend::{Address, Allocation, Driver};
use crate::{Error, ErrorKind, Result};

/// Spare buffers total no more than this plus twice the buffers in use.
const SPARE_BYTES: usize = 64 << 20;
const SPARE_COUNT: usize = 64;

struct Block {
    allocation: Box<dyn Allocation>,
    bytes: usize,
    /// They stay with it, so its next owner's work comes after its last owner's.
    uses: Uses,
    /// It has had no earlier owner.
    is_fresh: bool,
}

#[derive(Default)]
struct Pool {
    used: usize,
    /// The oldest first.
    spare: Vec<Block>,
}

impl Pool {
    fn spare_bytes(&self) -> usize {
        self.spare.iter().map(|block| block.bytes).sum()
    }
}

pub(crate) struct Memory {
    driver: Arc<dyn Driver>,
    queues: Arc<Queues>,
    limit: usize,
    pool: Mutex<Pool>,
}

/// Memory that is reused or freed once dropped, after the work that is queued on it.
pub(crate) struct Buffer {
    /// They stand in for those of the block, if there is none.
    empty_uses: Uses,
    /// `None` for an empty buffer.
    block: Option<Block>,
    address: Address,
    memory: Arc<Memory>,
}

impl Memory {
    pub(super) fn new(driver: Arc<dyn Driver>, queues: Arc<Queues>, limit: Option<usize>) -> Arc<Self> {
        let limit = driver.properties().memory.min(limit.unwrap_or(usize::MAX));
        Arc::new(Self { driver, queues, limit, pool: Mutex::default() })
    }

    /// A buffer with arbitrary contents, whose first work will be on this queue.
    pub fn allocate(self: &Arc<Self>, bytes: usize, queue: QueueId) -> Result<Buffer> {
        let mut buffer =
            Buffer { empty_uses: Uses::default(), block: None, address: 0, memory: self.clone() };
        if bytes == 0 {
            return Ok(buffer);
        }
        let pool = &mut *self.pool.lock();
        let block = self.find_block(pool, bytes, queue).map_err(|error| match error.kind() {
            ErrorKind::OutOfMemory => error.context(format_args!("too little memory for {bytes} bytes")),
            _ => error,
        })?;
        pool.used += block.bytes;
        block.uses.hand_to(queue);
        buffer.address = block.allocation.address();
        buffer.block = Some(block);
        Ok(buffer)
    }

    fn find_block(&self, pool: &mut Pool, bytes: usize, queue: QueueId) -> Result<Block> {
        let Some(room) = (self.limit - pool.used).checked_sub(bytes) else {
            let cause = format!("the device has {}, and {} are in use", self.limit, pool.used);
            return Err(Error::new(ErrorKind::OutOfMemory, cause));
        };
        let fits = |block: &Block| (bytes..=bytes + bytes / 4).contains(&block.bytes);
        let is_free = |block: &Block| fits(block) && self.queues.is_free_for(queue, &block.uses);
        if let Some(index) = pool.spare.iter().rposition(is_free) {
            return Ok(pool.spare.remove(index));
        }
        // To take one that another queue is using would keep the two from overlapping, so that is a last resort.
        if let Some(index) = pool.spare.iter().position(fits) {
            let has_room = pool.spare_bytes() <= room;
            let fresh = has_room.then(|| self.new_block(bytes, queue).ok()).flatten();
            return Ok(fresh.unwrap_or_else(|| pool.spare.remove(index)));
        }
        // Spare buffers make way, so that they never raise the peak.
        self.keep_at_most(pool, pool.spare_bytes().saturating_sub(bytes).min(room));
        self.new_block(bytes, queue).or_else(|_| {
            self.keep_at_most(pool, 0);
            // What was freed in a queue's order is free only once the queue has got that far.
            self.queues.synchronize_all()?;
            self.new_block(bytes, queue)
        })
    }

    fn new_block(&self, bytes: usize, queue: QueueId) -> Result<Block> {
        let uses = Uses::default();
        let allocation = match self.queues.concurrent() {
            Some(_) => self.queues.manage(queue, &[uses.writing()], |stream| stream.allocate(bytes))?,
            None => self.driver.allocate(bytes)?,
        };
        Ok(Block { allocation, bytes, uses, is_fresh: true })
    }

    fn keep_at_most(&self, pool: &mut Pool, bytes: usize) {
        while pool.spare_bytes() > bytes || pool.spare.len() > SPARE_COUNT {
            self.free(pool.spare.remove(0));
        }
    }

    fn free(&self, Block { allocation, uses, .. }: Block) {
        if self.queues.concurrent().is_none() {
            return;
        }
        // If the queue cannot be made to wait, the allocation is dropped, which waits on the host.
        let _ = self.queues.manage(self.queues.latest(&uses), &[uses.writing()], |stream| {
            // SAFETY: the queue has waited for all the work that uses the memory.
            unsafe { stream.free(allocation) };
            Ok(())
        });
    }
}

impl Drop for Memory {
    fn drop(&mut self) {
        self.keep_at_most(&mut self.pool.lock(), 0);
    }
}

impl Buffer {
    pub fn address(&self) -> Address {
        self.address
    }

    pub fn uses(&self) -> &Uses {
        self.block.as_ref().map_or(&self.empty_uses, |block| &block.uses)
    }

    /// Whether it came straight from the driver.
    pub fn is_fresh(&self) -> bool {
        self.block.as_ref().is_some_and(|block| block.is_fresh)
    }

    /// `None` for an empty buffer.
    pub fn allocation(&self) -> Option<&dyn Allocation> {
        self.block.as_ref().map(|block| &*block.allocation)
    }

    /// Gives its memory back to the driver, and keeps none for reuse.
    pub fn release(mut self) {
        if let Some(block) = self.block.take() {
            let mut pool = self.memory.pool.lock();
            pool.used -= block.bytes;
            self.memory.free(block);
        }
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        if let Some(block) = self.block.take() {
            let pool = &mut *self.memory.pool.lock();
            pool.used -= block.bytes;
            pool.spare.push(Block { is_fresh: false, ..block });
            // Twice the bytes in use leaves room for a padded layout's buffer.
            self.memory.keep_at_most(pool, SPARE_BYTES + 2 * pool.used);
        }
    }
}
