//! An array's elements in one layout.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use parking_lot::Mutex;

use super::convert::Side;
use super::loader::Code;
use super::memory::{Buffer, Memory};
use super::queues::{Commands, Queues};
use super::uses::{QueueId, Uses};
use crate::backend::{Address, CopyEnds, TextureView};
use crate::layout::{Geometry, Mapping};
use crate::{Error, Result};

pub(crate) struct ArrayBuffer {
    pub mapping: Arc<Mapping>,
    pub geometry: Geometry,
    buffer: Buffer,
    revision: AtomicU64,
    /// If it is the value of a variable, the module whose copy is newer than the buffer.
    pub holder: Mutex<Option<Holder>>,
}

/// A module's copy of a variable. All work on it also writes the value, and so is ordered by the value's uses.
pub(crate) struct Holder {
    /// It keeps the module loaded.
    pub _code: Arc<Code>,
    pub address: Address,
    pub bytes: usize,
}

fn next_revision() -> u64 {
    static NEXT: AtomicU64 = AtomicU64::new(1);
    NEXT.fetch_add(1, Ordering::Relaxed)
}

impl ArrayBuffer {
    /// One with arbitrary contents, whose first work will be on this queue.
    pub fn new(
        memory: &Arc<Memory>,
        mapping: Arc<Mapping>,
        extents: &[usize],
        queue: QueueId,
    ) -> Result<Self> {
        let geometry = mapping.geometry(extents)?;
        let buffer = memory.allocate(geometry.bytes, queue)?;
        Ok(Self { mapping, geometry, buffer, revision: next_revision().into(), holder: Mutex::default() })
    }

    /// Whether its memory came straight from the driver.
    pub fn is_fresh(&self) -> bool {
        self.buffer.is_fresh()
    }

    /// Gives its memory back to the driver.
    pub fn release(self) {
        self.buffer.release();
    }

    #[inline]
    pub fn uses(&self) -> &Uses {
        self.buffer.uses()
    }

    /// Brings the buffer up to date, if a module holds a newer value.
    pub fn write_back(&self, queues: &Queues) -> Result<()> {
        let mut holder = self.holder.lock();
        if let Some(Holder { address, bytes, .. }) = &*holder {
            let ends = CopyEnds { to_module: false, from_module: true };
            // SAFETY: the holder keeps its module loaded, and its variable is as large as the value.
            let copy = |commands: &mut Commands| unsafe {
                commands.copy_between(self.address(), *address, *bytes, ends)
            };
            queues.submit(queues.latest(self.uses()), &[self.uses().writing()], copy)?;
        }
        *holder = None;
        Ok(())
    }

    /// A number that changes with its contents, if it is the value of a variable. It is never 0.
    pub fn revision(&self) -> u64 {
        self.revision.load(Ordering::Relaxed)
    }

    pub fn mark_changed(&self) {
        self.revision.store(next_revision(), Ordering::Relaxed);
    }

    pub fn address(&self) -> Address {
        self.buffer.address()
    }

    /// The handle of a texture object over its elements.
    pub fn texture(&self, view: &TextureView, queues: &Queues) -> Result<u64> {
        let allocation = self.buffer.allocation().ok_or_else(|| Error::invalid("it is empty"))?;
        allocation.texture(view, &|| queues.synchronize_all())
    }

    /// It as one end of a copy that starts at this row-major position.
    pub fn side(&self, first: usize) -> Side<'_> {
        Side { mapping: &self.mapping, geometry: &self.geometry, address: self.address(), first }
    }
}
