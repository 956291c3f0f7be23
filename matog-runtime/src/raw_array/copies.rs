//! Filling an array on the device: with zeros, or with another array's elements.

use std::ops::Range;

use super::array::RawArray;
use super::place::{Place, Span, copy_spans};
use super::transfer::{Direction, Route, Transfer, chunks};
use crate::Result;
use crate::error::ensure;
use crate::services::ArrayBuffer;

/// A copy through records takes at most this many operations for each chunk.
const OPERATIONS_THROUGH_RECORDS: usize = 3;

/// To move this many bytes takes about as long as to start an operation.
const BYTES_OF_AN_OPERATION: usize = 256 << 10;

impl RawArray {
    pub(crate) fn zero(&self) -> Result<()> {
        self.zero_buffer(&self.lock().buffer)
    }

    /// A copy with the same name, layout and capacity, and no limit on its layout.
    pub(crate) fn try_clone(&self) -> Result<Self> {
        let layout = self.lock().layout().clone();
        let mut copy =
            Self::in_context(&self.context, &self.name, &self.schema, &self.allocated(), Some(&layout))?;
        if let Some(recorder) = &self.context.recording.recorder {
            recorder.array_cloned(copy.traced, self.traced);
        }
        copy.extents.clone_from(&self.extents);
        copy.spare = self.spare;
        copy.vacated_end = self.vacated_end;
        copy.copy_first(self, self.capacity()).map_err(|error| self.named(error))?;
        Ok(copy)
    }

    /// Overwrites the array with another's elements, converting them on the way. Its spare room stays as it is.
    pub fn copy_from(&mut self, source: &Self) -> Result<()> {
        self.copy_first(source, self.len())
    }

    /// Copies `count` slots, which both arrays have room for.
    fn copy_first(&mut self, source: &Self, count: usize) -> Result<()> {
        ensure!(
            self.schema == source.schema && self.extents == source.extents,
            "its extents are {:?}, but those of `{}` are {:?}",
            self.extents,
            source.name,
            source.extents
        );
        if !source.belongs_to(&self.context) {
            return self.copy_range_from(0, source, 0..count);
        }
        let states = Self::lock_all(&[self, source]);
        let to = &states[0].buffer;
        let from = &states[1].buffer;
        to.mark_changed();
        if count == self.capacity().max(source.capacity()) {
            // SAFETY: the arrays are distinct, and of one schema, length and capacity.
            return unsafe { self.copy_buffer(to, from, &self.allocated()) };
        }
        if to.mapping.layout == from.mapping.layout {
            return self.copy_slots(to, from, count);
        }
        let converted = ArrayBuffer::new(
            &self.context.memory,
            to.mapping.clone(),
            &[source.capacity()],
            self.queue_of(from),
        )?;
        // SAFETY: the new buffer was made for the source's schema and capacity.
        unsafe { self.copy_buffer(&converted, from, &[source.capacity()]) }?;
        self.copy_slots(to, &converted, count)
    }

    /// # Safety
    ///
    /// The two are distinct, and were made for this schema and these extents.
    unsafe fn copy_buffer(&self, to: &ArrayBuffer, from: &ArrayBuffer, extents: &[usize]) -> Result<()> {
        self.compile_copy(&to.mapping, &from.mapping)?;
        let accesses = [to.uses().writing(), from.uses().reading()];
        self.context.queues.submit(self.queue_of(from), &accesses, |commands| {
            // SAFETY: the caller's.
            unsafe { self.context.converter.copy(commands, to.side(0), from.side(0), extents) }
        })
    }

    /// Overwrites the elements from `start` on with a range of another array's, which may be on any device. Both arrays
    /// have room for them.
    pub(crate) fn copy_range_from(&mut self, start: usize, source: &Self, range: Range<usize>) -> Result<()> {
        assert!(
            self.schema == source.schema
                && range.end <= source.capacity()
                && start + range.len() <= self.capacity()
        );
        if range.is_empty() {
            return Ok(());
        }
        let states = Self::lock_all(&[self, source]);
        let to = &states[0].buffer;
        let from = &states[1].buffer;
        let source_queue = source.queue_of(from);
        let queue = if source.belongs_to(&self.context) { source_queue } else { self.queue_of(to) };
        let is_whole = self.allocated() == source.allocated() && range.len() == self.capacity();
        if let Some(spans) = plain_spans((to, start), (from, &range), is_whole) {
            let to = Place::start_of(&self.context, to, queue);
            // SAFETY: the spans hold elements that both arrays have, and the arrays are distinct.
            return unsafe { copy_spans(to, Place::start_of(&source.context, from, source_queue), &spans) };
        }

        // To the tuner, the conversions on the way are those of a transfer.
        source.trace_transfer(Direction::Down, range.len());
        self.trace_transfer(Direction::Up, range.len());
        let moved = |chunk: &Range<usize>| chunk.start - range.start + start..chunk.end - range.start + start;
        let mut outward = Transfer::new(Route::records(source, from)?, &range, Direction::Down)?;
        let mut inward =
            Transfer::new(Route { queue, ..Route::records(self, to)? }, &moved(&range), Direction::Up)?;
        for chunk in chunks(range.clone(), outward.step.min(inward.step)) {
            let span = Span::first(chunk.len() * outward.struct_bytes());
            let into = moved(&chunk);
            // SAFETY: the chunks are parts of the two ranges, and both places have room for their records.
            unsafe { outward.chunk(chunk, |from| inward.chunk(into, |to| copy_spans(to, from, &[span]))) }?;
        }
        Ok(())
    }
}

/// The bytes to copy, if the elements need no conversion on the way. A short range of many columns has none, since it
/// takes fewer operations as records.
fn plain_spans(
    (to, start): (&ArrayBuffer, usize),
    (from, range): (&ArrayBuffer, &Range<usize>),
    is_whole: bool,
) -> Option<Vec<Span>> {
    let mapping = &to.mapping;
    if mapping.layout != from.mapping.layout {
        return None;
    }
    if is_whole {
        return Some(vec![Span::first(to.geometry.bytes)]);
    }
    if !mapping.is_row_major() || mapping.groups.iter().any(|group| group.width > 1) {
        return None;
    }
    let operations = mapping.groups.len();
    if operations > OPERATIONS_THROUGH_RECORDS
        && range.len() * mapping.element_bytes() < operations * BYTES_OF_AN_OPERATION
    {
        return None;
    }
    let spans = mapping.groups.iter().enumerate().map(|(index, group)| Span {
        to: to.group_start(index) + start * group.stride,
        from: from.group_start(index) + range.start * group.stride,
        bytes: range.len() * group.stride,
    });
    Some(spans.collect())
}
