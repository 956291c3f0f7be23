//! Arrays that change their length and their capacity. The layout stays, so no kernel is needed.

use std::ops::Range;

use super::array::RawArray;
use crate::error::ensure;
use crate::layout::Mapping;
use crate::services::ArrayBuffer;
use crate::{Error, Result};

impl RawArray {
    fn check_growable(&self) -> Result<()> {
        let rank = self.extents.len();
        ensure!(rank == 1, "it has {rank} dimensions, and only an array of 1 can change its length");
        Ok(())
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
        let queue = self.queue_of(from);
        let room = |capacity| {
            Ok((ArrayBuffer::new(&context.memory, mapping.clone(), &[capacity], queue)?, capacity))
        };
        let (to, capacity) = room(needed.max(2 * old)).or_else(|_: Error| room(needed))?;
        self.zero_buffer(&to)?;
        self.copy_slots(&to, from, old)?;
        state.buffer = to;
        if let Some(history) = &mut state.history {
            history.set_elements(capacity);
        }
        drop(state);
        if let Some(recorder) = &context.recording.recorder {
            recorder.array_grown(self.traced, capacity);
        }
        self.spare = capacity - len;
        Ok(())
    }

    /// Gives up the spare room, and gives its memory back to the driver.
    pub(crate) fn shrink_to_fit(&mut self) -> Result<()> {
        if self.spare == 0 {
            return Ok(());
        }
        let len = self.len();
        let mut state = self.lock();
        let from = &state.buffer;
        if from.mapping.geometry(&[len])? != from.geometry {
            let to =
                ArrayBuffer::new(&self.context.memory, from.mapping.clone(), &[len], self.queue_of(from))?;
            self.copy_slots(&to, from, len)?;
            std::mem::replace(&mut state.buffer, to).release();
        }
        if let Some(history) = &mut state.history {
            history.set_elements(len);
        }
        drop(state);
        self.spare = 0;
        self.vacated_end = 0;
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
            self.fill_slots(slots, &vec![0; Mapping::records(&self.schema).element_bytes()])?;
        }
        self.vacated_end = 0;
        Ok(())
    }
}
