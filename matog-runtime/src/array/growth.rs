//! Arrays that grow. Bytes move within one layout, so no kernel is needed.

use std::ops::Range;

use super::raw::{RawArray, Storage};
use crate::backend::Address;
use crate::error::ensure;
use crate::layout::Mapping;
use crate::schema::to_records;
use crate::{Array, Error, GpuArray, Result};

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

impl Storage {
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
    fn copy_slots(&self, to: &Storage, from: &Storage, count: usize) -> Result<()> {
        assert!(
            count <= to.geometry.capacity.min(from.geometry.capacity)
                && to.mapping.layout == from.mapping.layout
        );
        let spans = |group| spans(&to.mapping, group, &(0..count)).into_iter().map(move |span| (group, span));
        // SAFETY: each span lies within its group in both buffers, and no two storages share a buffer.
        let copy = |(group, span): (usize, Range<usize>)| unsafe {
            self.context.driver.copy(to.at(group, span.start), from.at(group, span.start), span.len())
        };
        self.context.timed(|| (0..to.mapping.groups.len()).flat_map(spans).try_for_each(copy))
    }

    /// Copies the first elements from a buffer that was made for this `capacity`, in any layout.
    pub(super) fn copy_elements(
        &self,
        to: &Storage,
        from: &Storage,
        count: usize,
        capacity: usize,
    ) -> Result<()> {
        if to.mapping.layout == from.mapping.layout {
            return self.copy_slots(to, from, count);
        }
        let converted = Storage::new(&self.context, to.mapping.clone(), &[capacity])?;
        // SAFETY: the new buffer was made for the same schema and capacity.
        unsafe { self.copy_storage(&converted, from, &[capacity]) }?;
        self.copy_slots(to, &converted, count)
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
        let from = &state.storage;
        let mapping = &state.storage.mapping;
        let room = |capacity| Ok((Storage::new(&context, mapping.clone(), &[capacity])?, capacity));
        let (to, capacity) = room(needed.max(2 * old)).or_else(|_: Error| room(needed))?;
        // SAFETY: the range is the whole buffer.
        context.timed(|| unsafe { context.driver.zero(to.address(), to.geometry.bytes) })?;
        self.copy_slots(&to, from, old)?;
        state.storage = to;
        state.history.iter_mut().for_each(|history| history.grow(capacity));
        drop(state);
        context.recorder.iter().for_each(|recorder| recorder.growth(self.traced, capacity));
        self.spare = capacity - len;
        Ok(())
    }

    fn set_len(&mut self, len: usize) -> Result<()> {
        let capacity = self.capacity();
        self.check_growable()?;
        ensure!(len <= capacity, "a length of {len} is beyond its capacity of {capacity}");
        self.vacated_end = self.vacated_end.max(self.len());
        self.extents[0] = len;
        self.spare = capacity - len;
        Ok(())
    }

    /// Zeroes the elements that shortening has left behind. What a kernel wrote beyond them is kept.
    fn clear_vacated(&mut self) -> Result<()> {
        let slots = self.len()..self.vacated_end;
        if !slots.is_empty() {
            let storage = &self.lock().storage;
            for group in 0..storage.mapping.groups.len() {
                for span in spans(&storage.mapping, group, &slots) {
                    // SAFETY: the slots are below the capacity, so the span lies within its group.
                    let zero =
                        || unsafe { self.context.driver.zero(storage.at(group, span.start), span.len()) };
                    self.context.timed(zero)?;
                }
            }
        }
        self.vacated_end = 0;
        Ok(())
    }

    /// Sets each of these slots to one record.
    fn fill(&self, slots: Range<usize>, record: &[u8]) -> Result<()> {
        let storage = &self.lock().storage;
        let records = Mapping::records(&self.schema);
        for (index, group) in storage.mapping.groups.iter().enumerate() {
            let mut tile = vec![0; group.width * group.stride];
            for &leaf in &group.leaves {
                let value = &record[records.places[leaf].offset..][..self.schema.leaves[leaf].scalar.size()];
                let lanes = &mut tile[storage.mapping.places[leaf].offset * group.width..];
                lanes[..value.len() * group.width].copy_from_slice(&value.repeat(group.width));
            }
            let tiles = tile.repeat((slots.len() * group.stride).min(FILL_BYTES) / tile.len() + 1);
            for span in spans(&storage.mapping, index, &slots) {
                for start in span.clone().step_by(tiles.len()) {
                    let bytes = &tiles[start % tile.len()..][..tiles.len().min(span.end - start)];
                    // SAFETY: the span lies within its group.
                    let upload = || unsafe { self.context.driver.upload(storage.at(index, start), bytes) };
                    self.context.timed(upload)?;
                }
            }
        }
        Ok(())
    }
}

/// Only an array of one dimension can change its length.
impl<T: GpuArray> Array<T> {
    /// The number of elements that there is room for.
    pub fn capacity(&self) -> usize {
        self.raw.capacity()
    }

    /// Makes room for at least `additional` more elements, which start as zeros. The layout stays, and
    /// nothing is compiled.
    ///
    /// A kernel may write all elements below its `a.capacity()`, and they are kept as the others are.
    /// But this sets the elements that [`Self::set_len`] has cut off to zero, so call it before such a kernel.
    ///
    /// ```
    /// # let device = matog::Device::open()?;
    /// let source = matog::Source::new("append.cu", r#"
    ///     __global__ void append(matog::Array<int> auto a) {
    ///         if (a.size() < a.capacity()) a[a.size()] = 9;
    ///     }
    /// "#);
    /// let append = device.kernel(&source, "append").block(1).build()?;
    /// let mut numbers = device.array("numbers", &[1, 2])?;
    /// numbers.reserve(1)?;
    /// unsafe { append.launch(1, &mut numbers) }?;
    /// numbers.set_len(3)?;
    /// assert_eq!(numbers.to_vec()?, [1, 2, 9]);
    /// # Ok::<(), matog::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// The array has more than one dimension, or there is too little memory. It is unchanged then.
    pub fn reserve(&mut self, additional: usize) -> Result<()> {
        let outcome = self.raw.grow(additional).and_then(|()| self.raw.clear_vacated());
        self.named(outcome)
    }

    /// Changes the length within the capacity, and no element. Those that it cuts off keep their values until
    /// the next [`Self::reserve`].
    ///
    /// # Errors
    ///
    /// The array has more than one dimension, or the length is beyond the capacity.
    pub fn set_len(&mut self, len: usize) -> Result<()> {
        let outcome = self.raw.set_len(len);
        self.named(outcome)
    }

    /// Shortens the array, or fills it up with `value`. The room that shortening frees holds zeros.
    ///
    /// # Errors
    ///
    /// As for [`Self::reserve`].
    pub fn resize(&mut self, len: usize, value: T) -> Result<()> {
        if len > self.len() {
            let record = to_records(&[value])?;
            return self.append(len - self.len(), |raw, slots| raw.fill(slots, &record));
        }
        let is_shorter = len < self.len();
        self.set_len(len)?;
        if is_shorter { self.reserve(0) } else { Ok(()) }
    }

    /// Appends elements from the host.
    ///
    /// # Errors
    ///
    /// As for [`Self::reserve`].
    pub fn extend_from_slice(&mut self, values: &[T]) -> Result<()> {
        self.append(values.len(), |raw, slots| raw.write(slots.start, values))
    }

    /// Lengthens the array by `count` slots, which `write` fills.
    fn append(
        &mut self,
        count: usize,
        write: impl FnOnce(&RawArray, Range<usize>) -> Result<()>,
    ) -> Result<()> {
        let grown = self.raw.grow(count);
        self.named(grown)?;
        let slots = self.len()..self.len() + count;
        // A write that fails halfway leaves elements behind too.
        self.raw.vacated_end = self.raw.vacated_end.max(slots.end);
        self.named(write(&self.raw, slots.clone()))?;
        self.set_len(slots.end)
    }
}
