//! Copies and fills slots within one layout, which takes no kernel.

use std::ops::Range;

use super::array::RawArray;
use super::pageable::upload_bytes;
use super::place::{Place, Span, copy_spans};
use crate::Result;
use crate::backend::Address;
use crate::layout::Mapping;
use crate::services::{ArrayBuffer, Commands};

/// A fill uploads about this many bytes of its pattern, and the device multiplies them.
const PATTERN_BYTES: usize = 64 << 10;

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

/// A tile of one group in which every element is this record.
fn tile_of(mapping: &Mapping, group: usize, record: &[u8]) -> Vec<u8> {
    let records = Mapping::records(&mapping.schema);
    let group = &mapping.groups[group];
    let mut tile = vec![0; group.width * group.stride];
    for &leaf in &group.leaves {
        let value = &record[records.places[leaf].offset..][..mapping.schema.leaves[leaf].scalar.size()];
        let lanes = &mut tile[mapping.places[leaf].offset * group.width..];
        lanes[..value.len() * group.width].copy_from_slice(&value.repeat(group.width));
    }
    tile
}

/// Some whole tiles of one group, among the patterns that a fill uploads.
struct Pattern {
    offset: usize,
    bytes: usize,
    tile_bytes: usize,
}

impl Pattern {
    /// Fills a span of the group at `group`. Each copy after the first doubles what is filled.
    ///
    /// # Safety
    ///
    /// The patterns are at `patterns`. The span lies in the group, and either consists of whole tiles or lies within one.
    unsafe fn fill(
        &self,
        commands: &mut Commands,
        patterns: Address,
        group: Address,
        span: Range<usize>,
    ) -> Result<()> {
        let start = group + span.start as Address;
        let from = patterns + (self.offset + span.start % self.tile_bytes) as Address;
        let mut filled = span.len().min(self.bytes);
        // SAFETY: the caller's.
        unsafe { commands.copy(start, from, filled) }?;
        while filled < span.len() {
            let bytes = filled.min(span.len() - filled);
            // SAFETY: both ranges lie in the span, and one ends where the other starts, or before that.
            unsafe { commands.copy(start + filled as Address, start, bytes) }?;
            filled += bytes;
        }
        Ok(())
    }
}

impl ArrayBuffer {
    pub(super) fn group_start(&self, group: usize) -> usize {
        self.mapping.group_start(&self.geometry, group)
    }
}

impl RawArray {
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
        let mut all = Vec::new();
        for group in groups {
            all.extend(spans(&to.mapping, group, &slots).into_iter().map(|span| Span {
                to: to.group_start(group) + span.start,
                from: from.group_start(group) + span.start,
                bytes: span.len(),
            }));
        }
        let [to, from] = [to, from].map(|buffer| Place::start_of(&self.context, buffer, self.queue_of(from)));
        // SAFETY: each span lies within its group in both buffers, which are distinct.
        unsafe { copy_spans(to, from, &all) }
    }

    /// Sets every byte of a buffer to zero.
    pub(super) fn zero_buffer(&self, buffer: &ArrayBuffer) -> Result<()> {
        self.context.queues.submit(self.queue_of(buffer), &[buffer.uses().writing()], |commands| {
            // SAFETY: the range is the whole buffer.
            unsafe { commands.zero(buffer.address(), buffer.geometry.bytes) }
        })
    }

    /// Sets each of these slots to one record.
    pub(crate) fn fill_slots(&self, slots: Range<usize>, record: &[u8]) -> Result<()> {
        self.fill_buffer(&self.lock().buffer, slots, record)
    }

    /// Sets every element to one record. The spare room stays as it is.
    pub(crate) fn fill(&self, record: &[u8]) -> Result<()> {
        let buffer = &self.lock().buffer;
        if self.spare == 0 && record.iter().all(|&byte| byte == 0) {
            return self.zero_buffer(buffer);
        }
        // Rows may be padded or in any order, so all their slots are filled.
        let slots = if self.extents.len() == 1 { self.len() } else { buffer.geometry.capacity };
        self.fill_buffer(buffer, 0..slots, record)
    }

    fn fill_buffer(&self, buffer: &ArrayBuffer, slots: Range<usize>, record: &[u8]) -> Result<()> {
        assert!(slots.start <= slots.end && slots.end <= buffer.geometry.capacity);
        if slots.is_empty() {
            return Ok(());
        }
        let context = &*self.context;
        let queue = self.queue_of(buffer);
        let mapping = &buffer.mapping;
        let mut bytes = Vec::new();
        // A group of zeros needs none.
        let mut patterns = Vec::new();
        for (index, group) in mapping.groups.iter().enumerate() {
            let tile = tile_of(mapping, index, record);
            let tiles =
                (slots.len() * group.stride).min(PATTERN_BYTES / mapping.groups.len()) / tile.len() + 1;
            let pattern = Pattern { offset: bytes.len(), bytes: tiles * tile.len(), tile_bytes: tile.len() };
            let is_zero = tile.iter().all(|&byte| byte == 0);
            if !is_zero {
                bytes.extend(tile.repeat(tiles));
            }
            patterns.push((!is_zero).then_some(pattern));
        }
        let uploaded = context
            .memory
            .allocate(bytes.len(), queue)
            .map_err(|error| error.context("the pattern of a fill"))?;
        if !bytes.is_empty() {
            let place = Place { context, queue, uses: uploaded.uses(), address: uploaded.address() };
            // SAFETY: the buffer was made for these bytes.
            unsafe { upload_bytes(place, &bytes) }?;
        }
        context.queues.submit(queue, &[buffer.uses().writing(), uploaded.uses().reading()], |commands| {
            for (index, pattern) in patterns.iter().enumerate() {
                let group = buffer.address() + buffer.group_start(index) as Address;
                for span in spans(mapping, index, &slots) {
                    // SAFETY: the span lies within its group, and is some whole tiles or a part of one.
                    unsafe {
                        match pattern {
                            Some(pattern) => pattern.fill(commands, uploaded.address(), group, span),
                            None => commands.zero(group + span.start as Address, span.len()),
                        }
                    }?;
                }
            }
            Ok(())
        })
    }
}
