//! Transfers between an array and pinned host memory, which the host does not wait for.

use std::ops::Range;
use std::sync::Arc;

use super::array::RawArray;
use super::transfer::{Direction, Route, Transfer, chunks};
use crate::Result;
use crate::layout::{Layout, Mapping};
use crate::services::{PinnedBuffer, QueueId};

/// Whole structs in pinned memory.
pub(crate) struct PinnedStructs<'a> {
    pub buffer: &'a PinnedBuffer,
    /// `aos` or `structs`.
    pub layout: &'a Layout,
    /// The index of the first that is transferred.
    pub first: usize,
}

impl RawArray {
    /// Queues a transfer of these elements.
    ///
    /// # Safety
    ///
    /// The buffer is this device's, and its structs are of the array's type. Until the buffer has been waited for, the
    /// host does not write it, and after a download does not read it either.
    pub(crate) unsafe fn start_transfer(
        &self,
        queue: QueueId,
        range: Range<usize>,
        direction: Direction,
        host: PinnedStructs,
    ) -> Result<()> {
        let state = self.lock();
        let structs = Arc::new(Mapping::new(&self.schema, self.extents.len(), host.layout)?);
        let route = Route { structs, queue, ..Route::records(self, &state.buffer)? };
        let mut transfer = Transfer::new(route, &range, direction)?.overlapping(range.len());
        let size = transfer.struct_bytes();
        let step = if transfer.converts() { transfer.step } else { range.len().max(1) };
        for chunk in chunks(range.clone(), step) {
            let offset = (host.first + chunk.start - range.start) * size;
            let bytes = chunk.len() * size;
            // SAFETY: the caller's. The chunk is a part of the range, and the place has room for it.
            unsafe {
                transfer.chunk(chunk, |place| {
                    let access =
                        if direction == Direction::Up { place.uses.writing() } else { place.uses.reading() };
                    host.buffer.start_copy(place.queue, offset, access, place.address, bytes)
                })
            }?;
        }
        self.trace_transfer(direction, range.len());
        Ok(())
    }
}
