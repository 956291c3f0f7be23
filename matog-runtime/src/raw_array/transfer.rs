//! Moves elements between the host and an array.
//!
//! They travel as *records*: the `aos` layout in row-major order. The device converts them, a bounded
//! chunk at a time.

use std::mem::MaybeUninit;
use std::ops::Range;
use std::sync::Arc;

use super::array::RawArray;
use super::ranges::{host_vec, positions};
use crate::Result;
use crate::backend::Address;
use crate::error::ensure;
use crate::host_type::HostType;
use crate::layout::{Layout, Mapping};
use crate::schema::GpuArray;
use crate::services::ArrayBuffer;

/// The most bytes in a chunk: enough to fill a GPU's link, or few enough to stay in a CPU's cache.
const fn chunk_bytes(gpu: bool) -> usize {
    if gpu { 16 << 20 } else { 1 << 20 }
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Direction {
    Up,
    Down,
}

impl RawArray {
    fn in_records(&self) -> Result<Arc<Mapping>> {
        self.mapping(&Layout::aos())
    }

    /// Calls `exchange` with each chunk of the range, and the address at which its records are to be
    /// put or found. They are in a row-major mapping of one group of width 1.
    pub(super) fn transfer(
        &self,
        buffer: &ArrayBuffer,
        records: Arc<Mapping>,
        range: Range<usize>,
        direction: Direction,
        mut exchange: impl FnMut(Range<usize>, Address) -> Result<()>,
    ) -> Result<()> {
        positions(range.clone(), self.capacity())?;
        if range.is_empty() {
            return Ok(());
        }
        let context = &*self.context;
        if direction == Direction::Up {
            buffer.mark_changed();
        }
        let size = records.element_bytes();
        let step = (chunk_bytes(context.properties().gpu) / size).min(range.len());
        let chunks = range.clone().step_by(step).map(|start| start..range.end.min(start + step));
        if buffer.mapping.layout == records.layout {
            for chunk in chunks {
                let address = buffer.address() + (chunk.start * size) as Address;
                exchange(chunk, address)?;
            }
            return Ok(());
        }
        let mut staging_extents = vec![1; self.extents.len()];
        staging_extents[0] = step;
        let staging = ArrayBuffer::new(&context.memory, records, &staging_extents)?;
        let ends = |start| match direction {
            Direction::Up => (buffer.side(start), staging.side(0)),
            Direction::Down => (staging.side(0), buffer.side(start)),
        };
        // Compiling must not count as the device's time.
        let (to, from) = ends(0);
        context.loader.load(&context.converter.range_code(to.mapping, from.mapping))?;
        let extents = self.allocated();
        for chunk in chunks {
            let (to, from) = ends(chunk.start);
            // SAFETY: the chunk lies in the array, and the row-major staging buffer holds as many.
            let convert = || unsafe { context.converter.copy_range(to, from, &extents, chunk.len()) };
            if direction == Direction::Up {
                exchange(chunk.clone(), staging.address())?;
                context.queue.submit(convert)?;
            } else {
                context.queue.submit(convert)?;
                exchange(chunk.clone(), staging.address())?;
            }
        }
        Ok(())
    }

    fn trace_transfer(&self, direction: Direction, elements: usize) {
        if let Some(recorder) = &self.context.recording.recorder {
            recorder.transfer(self.traced, direction == Direction::Up, elements);
        }
    }

    /// Overwrites the elements from `start` on.
    pub(crate) fn write<T: GpuArray>(&self, start: usize, values: &[T]) -> Result<()> {
        let context = &*self.context;
        let transcription = &HostType::of::<T>()?.to_record;
        let range = start..start.saturating_add(values.len());
        let mut packed = Vec::new();
        self.transfer(&self.lock().buffer, self.in_records()?, range, Direction::Up, |chunk, address| {
            let values = &values[chunk.start - start..chunk.end - start];
            let records = if transcription.is_identity() {
                // SAFETY: the type has no padding, so every byte of the values is initialised.
                unsafe { std::slice::from_raw_parts(values.as_ptr().cast(), size_of_val(values)) }
            } else {
                packed.resize(values.len() * transcription.device_size, 0);
                // SAFETY: there are as many values of the transcription's type as records.
                unsafe { transcription.pack(values.as_ptr().cast(), &mut packed) };
                &packed
            };
            // SAFETY: the address has room for the chunk's records.
            context.queue.transfer(|| unsafe { context.driver.upload(address, records) })
        })?;
        self.trace_transfer(Direction::Up, values.len());
        Ok(())
    }

    /// Copies the elements from `start` on. On success, all of `values` is initialised. Whatever is
    /// written to them is a valid `T`.
    pub(crate) fn read<T: GpuArray>(&self, start: usize, values: &mut [MaybeUninit<T>]) -> Result<()> {
        let context = &*self.context;
        let transcription = &HostType::of::<T>()?.to_record;
        let range = start..start.saturating_add(values.len());
        let mut packed = Vec::new();
        self.transfer(&self.lock().buffer, self.in_records()?, range, Direction::Down, |chunk, address| {
            let values: *mut u8 = values[chunk.start - start..chunk.end - start].as_mut_ptr().cast();
            let bytes = chunk.len() * transcription.device_size;
            if transcription.is_identity() {
                // SAFETY: the values are the records byte for byte, and any bytes make a valid one.
                return context.queue.transfer(|| unsafe { context.driver.download(values, address, bytes) });
            }
            packed.resize(bytes, 0);
            // SAFETY: the address holds the chunk's records, and `packed` has room for them.
            let download = || unsafe { context.driver.download(packed.as_mut_ptr(), address, bytes) };
            context.queue.transfer(download)?;
            // SAFETY: there is room for as many values of the transcription's type as records.
            unsafe { transcription.unpack(&mut packed, values) };
            Ok(())
        })?;
        self.trace_transfer(Direction::Down, values.len());
        Ok(())
    }

    /// Overwrites the whole array with records.
    pub fn write_records(&self, records: &[u8]) -> Result<()> {
        let size = Mapping::records(&self.schema).element_bytes();
        ensure!(
            records.len() == self.capacity() * size,
            "{} bytes are not its {} records",
            records.len(),
            self.capacity()
        );
        self.transfer(
            &self.lock().buffer,
            self.in_records()?,
            0..self.capacity(),
            Direction::Up,
            |chunk, address| {
                // SAFETY: the address has room for the chunk's records.
                unsafe { self.context.driver.upload(address, &records[chunk.start * size..chunk.end * size]) }
            },
        )
    }

    /// The whole array as records, with zeros for padding.
    pub fn records(&self) -> Result<Vec<u8>> {
        let mut records = Vec::new();
        self.records_in(&self.lock().buffer, &mut records)?;
        Ok(records)
    }

    /// Puts them at the start of `host`, which is replaced if it is too short.
    pub(crate) fn records_in<'a>(&self, buffer: &ArrayBuffer, host: &'a mut Vec<u8>) -> Result<&'a [u8]> {
        let size = Mapping::records(&self.schema).element_bytes();
        let bytes = self.capacity() * size;
        if host.len() < bytes {
            *host = host_vec(bytes)?;
            host.resize(bytes, 0);
        }
        let records = &mut host[..bytes];
        self.transfer(buffer, self.in_records()?, 0..self.capacity(), Direction::Down, |chunk, address| {
            let part = &mut records[chunk.start * size..chunk.end * size];
            // SAFETY: the address holds the chunk's records, and `part` has their size.
            unsafe { self.context.driver.download(part.as_mut_ptr(), address, part.len()) }
        })?;
        // A record's leaves are packed, and any padding follows them.
        let used: usize = self.schema.leaves.iter().map(|leaf| leaf.scalar.size()).sum();
        if used < size {
            for record in records.chunks_exact_mut(size) {
                record[used..].fill(0);
            }
        }
        Ok(records)
    }
}
