//! Device memory, with freed buffers kept for reuse: a fresh one costs more than a conversion.

use std::sync::Arc;

use parking_lot::Mutex;

use crate::backend::{Address, Allocation, Driver};
use crate::{Error, ErrorKind, Result};

/// Spare buffers total no more than this plus twice the buffers in use.
const SPARE_BYTES: usize = 64 << 20;
const SPARE_COUNT: usize = 64;

struct Block {
    allocation: Box<dyn Allocation>,
    bytes: usize,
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

    fn keep_at_most(&mut self, bytes: usize) {
        while self.spare_bytes() > bytes || self.spare.len() > SPARE_COUNT {
            self.spare.remove(0);
        }
    }
}

pub(crate) struct Memory {
    driver: Arc<dyn Driver>,
    limit: usize,
    pool: Mutex<Pool>,
}

/// Memory that is reused once dropped. The queue is in order, so work already queued is not disturbed.
pub(crate) struct Buffer {
    /// `None` for an empty buffer.
    block: Option<Block>,
    address: Address,
    memory: Arc<Memory>,
}

impl Memory {
    pub fn new(driver: Arc<dyn Driver>, limit: Option<usize>) -> Arc<Self> {
        let limit = driver.properties().memory.min(limit.unwrap_or(usize::MAX));
        Arc::new(Self { driver, limit, pool: Mutex::default() })
    }

    /// A buffer with arbitrary contents.
    pub fn allocate(self: &Arc<Self>, bytes: usize) -> Result<Buffer> {
        if bytes == 0 {
            return Ok(Buffer { block: None, address: 0, memory: self.clone() });
        }
        let mut pool = self.pool.lock();
        let used = pool.used;
        let limit = self.limit;
        let shortage = |cause: &dyn std::fmt::Display| {
            Error::new(ErrorKind::OutOfMemory, format_args!("too little memory for {bytes} bytes: {cause}"))
        };
        if bytes > limit - used {
            return Err(shortage(&format_args!("the device has {limit}, and {used} are in use")));
        }
        let fits = |block: &Block| (bytes..=bytes + bytes / 4).contains(&block.bytes);
        let block = match pool.spare.iter().rposition(fits) {
            Some(index) => pool.spare.remove(index),
            None => {
                // Spare buffers make way, so that they never raise the peak.
                let keep = pool.spare_bytes().saturating_sub(bytes).min(limit - used - bytes);
                pool.keep_at_most(keep);
                let allocation = self.driver.allocate(bytes).or_else(|_| {
                    pool.keep_at_most(0);
                    self.driver.allocate(bytes)
                });
                let named = |error: Error| {
                    if error.kind() == ErrorKind::OutOfMemory { shortage(&error) } else { error }
                };
                Block { allocation: allocation.map_err(named)?, bytes }
            }
        };
        pool.used += block.bytes;
        Ok(Buffer { address: block.allocation.address(), block: Some(block), memory: self.clone() })
    }
}

impl Buffer {
    pub fn address(&self) -> Address {
        self.address
    }

    /// `None` for an empty buffer.
    pub fn allocation(&self) -> Option<&dyn Allocation> {
        self.block.as_ref().map(|block| &*block.allocation)
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        if let Some(block) = self.block.take() {
            let mut pool = self.memory.pool.lock();
            pool.used -= block.bytes;
            pool.spare.push(block);
            // Twice the bytes in use leaves room for a padded layout's buffer.
            let keep = SPARE_BYTES + 2 * pool.used;
            pool.keep_at_most(keep);
        }
    }
}
