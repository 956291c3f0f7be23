//! Arrays that grow. Bytes move within one layout, so no kernel is needed.

use std::ops::Range;

use super::array::RawArray;
use crate::backend::Address;
use crate::error::ensure;
use crate::layout::Mapping;
use crate::services::ArrayBuffer;
use crate::{Error, Result};

/// The most bytes of a repeated value that are uploaded at once.
const FILL_BYTES: usize = 1 << 20;

/// The bytes of one group that hold these slots, counted from the group's start.
fn spans(mapping: &Mapping, group: usize, slots: &Range<usize>) -> Vec<Range<usize>> {
    let width = mapping.groups[group].width;
    let stride = mapping.groups[group].stride;
    let first_whole = slots.start.next_multiple_of(width).min(slots.end);
    let last_whole = (slots.end / width * width).max(first_whole);
    let mut spans = Vec::from([first_whole * stride..last_whole * stride; 1]);
    for part in [slots.start..first_whole, last_whole..slots.end] {
        for &leaf in &mapping.groups[group].leaves {
            let size = mapping.schema.leaves[leaf].scalar.size();
            let lane = part.start % width;
            let start = (part.start - lane) * stride + mapping.places[leaf].offset * width + lane * size;
            spans.push(start..start + part.len() * size);
        }
    }
    spans.retain(|span| !span.is_empty());
    spans
}

impl ArrayBuffer {
    fn at(&self, group: usize, offset: usize) -> Address {
        self.address() + (self.mapping.group_start(&self.geometry, group) + offset) as Address
    }
}

impl RawArray {
    fn check_growable(&self) -> Result<()> {
        let rank = self.extents.len();
        ensure!(rank == 1, "it has {rank} dimensions, and only an array of 1 can change its length");
        Ok(())
    }

    /// Copies the first slots of one buffer to another in the same layout.
    pub(super) fn copy_slots(&self, to: &ArrayBuffer, from: &ArrayBuffer, count: usize) -> Result<()> {
        self.copy_groups(to, from, 0..to.mapping.groups.len(), 0..count)
    }

    /// Copies some slots of some groups, from one buffer to another in the same layout.
    pub(super) fn copy_groups(
        &self,
        to: &ArrayBuffer,
        from: &ArrayBuffer,
        groups: impl Iterator<Item = usize>,
        slots: Range<usize>,
    ) -> Result<()> {
        assert!(
            slots.start <= slots.end
                && slots.end <= to.geometry.capacity.min(from.geometry.capacity)
                && to.mapping.layout == from.mapping.layout
        );
        self.context.queue.submit(|| {
            for group in groups {
                for span in spans(&to.mapping, group, &slots) {
                    // SAFETY: the span lies within its group in both buffers, which are distinct.
                    unsafe {
                        self.context.driver.copy(
                            to.at(group, span.start),
                            from.at(group, span.start),
                            span.len(),
                        )
                    }?;
                }
            }
            Ok(())
        })
    }

    fn grow(&mut self, additional: usize) -> Result<()> {
        self.check_growable()?;
        if additional <= self.spare {
            return Ok(());
        }
        let context = self.context.clone();
        let len = self.len();
        let old = self.capacity();
        let needed = len.checked_add(additional).ok_or_else(|| Error::invalid("its capacity overflows"))?;
        let mut state = self.lock();
        let from = &state.buffer;
        let mapping = &state.buffer.mapping;
        let room =
            |capacity| Ok((ArrayBuffer::new(&context.memory, mapping.clone(), &[capacity])?, capacity));
        let (to, capacity) = room(needed.max(2 * old)).or_else(|_: Error| room(needed))?;
        // SAFETY: the range is the whole buffer.
        context.queue.submit(|| unsafe { context.driver.zero(to.address(), to.geometry.bytes) })?;
        self.copy_slots(&to, from, old)?;
        state.buffer = to;
        if let Some(history) = &mut state.history {
            history.grow(capacity);
        }
        drop(state);
        if let Some(recorder) = &context.recording.recorder {
            recorder.array_grown(self.traced, capacity);
        }
        self.spare = capacity - len;
        Ok(())
    }

    pub(crate) fn set_len(&mut self, len: usize) -> Result<()> {
        let capacity = self.capacity();
        self.check_growable()?;
        ensure!(len <= capacity, "a length of {len} is beyond its capacity of {capacity}");
        self.vacated_end = self.vacated_end.max(self.len());
        self.extents[0] = len;
        self.spare = capacity - len;
        Ok(())
    }

    /// Makes room for at least `additional` more elements, all of which are zero.
    pub(crate) fn reserve(&mut self, additional: usize) -> Result<()> {
        self.grow(additional)?;
        self.clear_vacated()
    }

    /// Lengthens the array by `count` slots, which `write` fills.
    pub(crate) fn append(
        &mut self,
        count: usize,
        write: impl FnOnce(&Self, Range<usize>) -> Result<()>,
    ) -> Result<()> {
        self.grow(count)?;
        let slots = self.len()..self.len() + count;
        // A write that fails halfway leaves elements behind too.
        self.vacated_end = self.vacated_end.max(slots.end);
        write(self, slots.clone())?;
        self.set_len(slots.end)
    }

    /// Zeroes the elements that shortening has left behind. What a kernel wrote beyond them is kept.
    fn clear_vacated(&mut self) -> Result<()> {
        let slots = self.len()..self.vacated_end;
        if !slots.is_empty() {
            let buffer = &self.lock().buffer;
            for group in 0..buffer.mapping.groups.len() {
                for span in spans(&buffer.mapping, group, &slots) {
                    // SAFETY: the slots are below the capacity, so the span lies within its group.
                    let zero =
                        || unsafe { self.context.driver.zero(buffer.at(group, span.start), span.len()) };
                    self.context.queue.submit(zero)?;
                }
            }
        }
        self.vacated_end = 0;
        Ok(())
    }

    /// Sets each of these slots to one record.
    pub(crate) fn fill(&self, slots: Range<usize>, record: &[u8]) -> Result<()> {
        let buffer = &self.lock().buffer;
        let records = Mapping::records(&self.schema);
        for (index, group) in buffer.mapping.groups.iter().enumerate() {
            let mut tile = vec![0; group.width * group.stride];
            for &leaf in &group.leaves {
                let value = &record[records.places[leaf].offset..][..self.schema.leaves[leaf].scalar.size()];
                let lanes = &mut tile[buffer.mapping.places[leaf].offset * group.width..];
                lanes[..value.len() * group.width].copy_from_slice(&value.repeat(group.width));
            }
            let tiles = tile.repeat((slots.len() * group.stride).min(FILL_BYTES) / tile.len() + 1);
            for span in spans(&buffer.mapping, index, &slots) {
                for start in span.clone().step_by(tiles.len()) {
                    let bytes = &tiles[start % tile.len()..][..tiles.len().min(span.end - start)];
                    // SAFETY: the span lies within its group.
                    let upload = || unsafe { self.context.driver.upload(buffer.at(index, start), bytes) };
                    self.context.queue.transfer(upload)?;
                }
            }
        }
        Ok(())
    }
}
