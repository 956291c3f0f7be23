//! Filling an array on the device: with zeros, or with another array's elements.

use super::array::RawArray;
use crate::Result;
use crate::error::ensure;
use crate::services::ArrayBuffer;

impl RawArray {
    pub(crate) fn zero(&self) -> Result<()> {
        let buffer = &self.lock().buffer;
        if buffer.geometry.bytes == 0 {
            return Ok(());
        }
        // SAFETY: the range is the array's whole buffer.
        self.context
            .queue
            .submit(|| unsafe { self.context.driver.zero(buffer.address(), buffer.geometry.bytes) })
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
        ensure!(source.belongs_to(&self.context), "`{}` belongs to another device", source.name);
        ensure!(
            self.schema == source.schema && self.extents == source.extents,
            "its extents are {:?}, but those of `{}` are {:?}",
            self.extents,
            source.name,
            source.extents
        );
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
        let converted = ArrayBuffer::new(&self.context.memory, to.mapping.clone(), &[source.capacity()])?;
        // SAFETY: the new buffer was made for the source's schema and capacity.
        unsafe { self.copy_buffer(&converted, from, &[source.capacity()]) }?;
        self.copy_slots(to, &converted, count)
    }

    /// # Safety
    ///
    /// The two are distinct, and were made for this schema and these extents.
    unsafe fn copy_buffer(&self, to: &ArrayBuffer, from: &ArrayBuffer, extents: &[usize]) -> Result<()> {
        self.compile_copy(&to.mapping, &from.mapping)?;
        // SAFETY: the caller's.
        self.context
            .queue
            .submit(|| unsafe { self.context.converter.copy(to.side(0), from.side(0), extents) })
    }
}
