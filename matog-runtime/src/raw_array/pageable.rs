//! Transfers between an array and ordinary host memory.
//!
//! A device that has pinned memory gets the chunks through a few buffers of it. So the host packs one chunk while
//! another crosses the link.

use std::collections::VecDeque;
use std::mem::MaybeUninit;
use std::ops::Range;

use super::array::RawArray;
use super::place::Place;
use super::transfer::{Direction, Route, Transfer, chunks};
use crate::Result;
use crate::error::ensure;
use crate::host_type::{HostType, Transcription, host_vec};
use crate::layout::Mapping;
use crate::schema::{GpuArray, Type};
use crate::services::{ArrayBuffer, Context, Staging};

/// The pinned buffers of one transfer.
const MOST_STAGING: usize = 3;

/// The pinned buffers for `count` elements. There are none if the device has no such memory, or the host has run out.
fn staging<'a>(context: &'a Context, transfer: &Transfer, count: usize) -> Vec<Staging<'a>> {
    if context.queues.concurrent().is_none() {
        return Vec::new();
    }
    let wanted = count.div_ceil(transfer.step).min(MOST_STAGING);
    (0..wanted).map_while(|_| context.pinned.staging(transfer.step * transfer.struct_bytes()).ok()).collect()
}

/// Copies bytes to the device, which may not have them yet when this returns.
///
/// # Safety
///
/// The place has room for them, and there is at least one.
pub(super) unsafe fn upload_bytes(to: Place, bytes: &[u8]) -> Result<()> {
    let context = to.context;
    let staging = context.queues.concurrent().and_then(|_| context.pinned.staging(bytes.len()).ok());
    // SAFETY: the caller's, and bytes are their own records.
    unsafe {
        upload_chunk(
            to,
            staging.as_ref(),
            &Transcription::bytewise(1),
            bytes.as_ptr(),
            bytes.len(),
            &mut Vec::new(),
        )
    }
}

/// `packed` is room for records, which the next call can use again.
///
/// # Safety
///
/// There are `count` values of the transcription's type, and the place and any staging buffer have room for their records.
unsafe fn upload_chunk(
    to: Place,
    staging: Option<&Staging>,
    transcription: &Transcription,
    values: *const u8,
    count: usize,
    packed: &mut Vec<u8>,
) -> Result<()> {
    let bytes = count * transcription.device_size;
    if let Some(staging) = staging {
        staging.wait()?;
        // SAFETY: the caller's. The buffer is idle, and this transfer has it to itself.
        return unsafe {
            transcription.pack(values, std::slice::from_raw_parts_mut(staging.start(), bytes));
            staging.start_copy(to.queue, 0, to.uses.writing(), to.address, bytes)
        };
    }
    let records = if transcription.is_identity() {
        // SAFETY: the type has no padding, so every byte of the values is initialised.
        unsafe { std::slice::from_raw_parts(values, bytes) }
    } else {
        packed.resize(bytes, 0);
        // SAFETY: there are as many values of the transcription's type as records.
        unsafe { transcription.pack(values, packed) };
        packed
    };
    to.context.queues.transfer(to.queue, &[to.uses.writing()], |commands| {
        // SAFETY: the place has room for the records.
        unsafe { commands.stream()?.upload(to.address, records) }
    })
}

/// # Safety
///
/// There is a value of the transcription's type for each position, and its records are the route's structs.
unsafe fn upload(
    route: Route,
    range: Range<usize>,
    transcription: &Transcription,
    values: *const u8,
) -> Result<()> {
    let context = &*route.array.context;
    let mut transfer = Transfer::new(route, &range, Direction::Up)?.overlapping(range.len());
    let staging = staging(context, &transfer, range.len());
    let mut in_turn = staging.iter().cycle();
    let mut packed = Vec::new();
    for chunk in chunks(range.clone(), transfer.step) {
        let count = chunk.len();
        // SAFETY: the chunk is a part of the range, and no longer than a step, for which all buffers have room.
        unsafe {
            let values = values.add((chunk.start - range.start) * transcription.rust_size);
            transfer.chunk(chunk, |to| {
                upload_chunk(to, in_turn.next(), transcription, values, count, &mut packed)
            })
        }?;
    }
    Ok(())
}

/// As [`upload_chunk`] with no staging buffer, but the other way.
///
/// # Safety
///
/// The place holds the records at these positions, and there is room for as many values of the transcription's type.
unsafe fn download_chunk(
    from: Place,
    transcription: &Transcription,
    values: *mut u8,
    positions: Range<usize>,
    packed: &mut Vec<u8>,
) -> Result<()> {
    let bytes = positions.len() * transcription.device_size;
    let download_to = |to: *mut u8| {
        from.context.queues.transfer(from.queue, &[from.uses.reading()], |commands| {
            // SAFETY: the caller's, and `to` has room for the records.
            unsafe { commands.stream()?.download(to, from.address, bytes) }
        })
    };
    if transcription.is_identity() {
        // The values are the records byte for byte, and any bytes make a valid one.
        return download_to(values);
    }
    packed.resize(bytes, 0);
    download_to(packed.as_mut_ptr())?;
    // SAFETY: the caller's.
    unsafe { transcription.unpack(packed, values, positions.start) }
}

/// # Safety
///
/// As for [`upload`], but the values need only have room.
unsafe fn download(
    route: Route,
    range: Range<usize>,
    transcription: &Transcription,
    values: *mut u8,
) -> Result<()> {
    let context = &*route.array.context;
    let mut transfer = Transfer::new(route, &range, Direction::Down)?.overlapping(range.len());
    let staging = staging(context, &transfer, range.len());
    let values_of =
        |chunk: &Range<usize>| values.wrapping_add((chunk.start - range.start) * transcription.rust_size);
    if staging.is_empty() {
        let mut packed = Vec::new();
        return chunks(range.clone(), transfer.step).try_for_each(|chunk| {
            let values = values_of(&chunk);
            // SAFETY: the chunk is a part of the range, and no longer than a step.
            unsafe {
                transfer.chunk(chunk.clone(), |from| {
                    download_chunk(from, transcription, values, chunk.clone(), &mut packed)
                })
            }
        });
    }

    let unpack = |(chunk, buffer): (Range<usize>, &Staging)| {
        buffer.wait()?;
        // SAFETY: the buffer is idle and holds the chunk's records, and the chunk is a part of the range.
        unsafe {
            let records =
                std::slice::from_raw_parts_mut(buffer.start(), chunk.len() * transcription.device_size);
            transcription.unpack(records, values_of(&chunk), chunk.start)
        }
    };
    let mut under_way = VecDeque::new();
    for (chunk, buffer) in chunks(range.clone(), transfer.step).zip(staging.iter().cycle()) {
        if under_way.len() == staging.len() {
            under_way.pop_front().map_or(Ok(()), unpack)?;
        }
        let bytes = chunk.len() * transcription.device_size;
        // SAFETY: the chunk is a part of the range, and no longer than a step. The buffer's last chunk has been unpacked.
        unsafe {
            transfer.chunk(chunk.clone(), |from| {
                buffer.start_copy(from.queue, 0, from.uses.reading(), from.address, bytes)
            })
        }?;
        under_way.push_back((chunk, buffer));
    }
    under_way.into_iter().try_for_each(unpack)
}

impl RawArray {
    pub(super) fn trace_transfer(&self, direction: Direction, elements: usize) {
        if let Some(recorder) = &self.context.recording.recorder {
            recorder.transfer(self.traced, direction == Direction::Up, elements);
        }
    }

    /// The route of the whole elements, or of the field that `path` names. Either must be a `T`, or for a field that
    /// is an enum, `T` may be its integer.
    fn route_of<'a, T: GpuArray>(&'a self, buffer: &'a ArrayBuffer, path: Option<&str>) -> Result<Route<'a>> {
        let given = &HostType::of::<T>()?.schema;
        let route = Route::records(self, buffer)?;
        let Some(path) = path else {
            assert!(*given == self.schema);
            return Ok(route);
        };
        let (ty, first) = self.schema.field(path)?;
        let is_its_integer = ty.scalar().is_some_and(|scalar| given.ty == Type::Scalar(scalar));
        ensure!(*ty == given.ty || is_its_integer, "its field `{path}` is `{ty}`, and not `{}`", given.ty);
        route.of_field(given, first)
    }

    /// Overwrites the elements from `start` on, or with a path one field of each.
    pub(crate) fn write<T: GpuArray>(&self, path: Option<&str>, start: usize, values: &[T]) -> Result<()> {
        let range = start..start.saturating_add(values.len());
        let state = self.lock();
        let route = self.route_of::<T>(&state.buffer, path)?;
        // SAFETY: the route is that of `T`, of which there is one for each position.
        unsafe { upload(route, range, &HostType::of::<T>()?.to_record, values.as_ptr().cast()) }?;
        self.trace_transfer(Direction::Up, values.len());
        Ok(())
    }

    /// Copies the elements from `start` on, or with a path one field of each. On success, all of `values` is
    /// initialised. Whatever is written to them is a valid `T`.
    pub(crate) fn read<T: GpuArray>(
        &self,
        path: Option<&str>,
        start: usize,
        values: &mut [MaybeUninit<T>],
    ) -> Result<()> {
        let range = start..start.saturating_add(values.len());
        let state = self.lock();
        let route = self.route_of::<T>(&state.buffer, path)?;
        // SAFETY: the route is that of `T`, for which there is room at each position.
        unsafe { download(route, range, &HostType::of::<T>()?.to_record, values.as_mut_ptr().cast()) }?;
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
        let state = self.lock();
        let route = Route::records(self, &state.buffer)?;
        // SAFETY: there is a record for each position.
        unsafe { upload(route, 0..self.capacity(), &Transcription::bytewise(size), records.as_ptr()) }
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
        let route = Route::records(self, buffer)?;
        // SAFETY: there is room for a record at each position.
        unsafe { download(route, 0..self.capacity(), &Transcription::bytewise(size), records.as_mut_ptr()) }?;
        // A record's leaves are packed, and any padding follows them.
        let used = self.schema.leaf_bytes();
        if used < size {
            for record in records.chunks_exact_mut(size) {
                record[used..].fill(0);
            }
        }
        Ok(records)
    }
}
