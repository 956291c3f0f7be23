//! Arrays in the host's memory, which a GPU copies while the program goes on.

use std::fmt;
use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;

use super::handle::Array;
use crate::device::Device;
use crate::error::ensure;
use crate::host_type::{HostType, Transcription, host_vec};
use crate::layout::Layout;
use crate::raw_array::{Direction, PinnedStructs};
use crate::schema::GpuArray;
use crate::services::{Context, PinnedBuffer, QueueId};
use crate::{Error, ErrorKind, Result};

/// Elements in pinned host memory, for [`Queue::upload`](crate::Queue::upload) and
/// [`Queue::download`](crate::Queue::download). Made by [`Device::host_array`] and [`Device::host_zeroed`].
///
/// Those transfers return at once, and the array waits for them when you next look at its elements. So you can drop
/// or forget it at any time. On backends other than CUDA it is ordinary memory.
///
/// ```
/// # let device = matog::Device::open()?;
/// let queue = device.queue()?;
/// let input = device.host_array(&[1, 2, 3])?;
/// let mut output = device.host_zeroed::<i32>(2)?;
/// let mut numbers = device.zeroed::<i32>("numbers", 3)?;
/// queue.upload(&mut numbers, 0, &input, ..)?;
/// queue.download(&mut output, 0, &numbers, 1..)?;
/// assert_eq!(output.as_slice()?, [2, 3]);
/// # Ok::<(), matog::Error>(())
/// ```
pub struct HostArray<T> {
    context: Arc<Context>,
    len: usize,
    /// `None` if the device pins no memory, or there are no elements.
    pinned: Option<Pinned>,
    /// The elements, unless Rust can use those in pinned memory. A download empties it.
    values: OnceLock<Vec<T>>,
}

/// The elements as the device copies them.
struct Pinned {
    buffer: PinnedBuffer,
    layout: Layout,
    /// It turns values into the buffer's structs. `None` if they are valid values as they are.
    transcription: Option<&'static Transcription>,
    /// The values are newer than the buffer.
    is_stale: Mutex<bool>,
    /// A download has been queued since the buffer was last waited for.
    is_downloading: AtomicBool,
}

impl Pinned {
    fn new<T: GpuArray>(context: &Context, len: usize) -> Result<Self> {
        let host = HostType::of::<T>()?;
        let too_large =
            || Error::new(ErrorKind::OutOfMemory, format_args!("{len} elements are too many to pin"));
        let largest = size_of::<T>().max(host.to_record.device_size);
        let bytes = len.checked_mul(largest).filter(|&bytes| bytes <= isize::MAX as usize);
        let buffer = context.pinned.allocate(bytes.ok_or_else(too_large)?)?;
        // SAFETY: the buffer has these bytes, and no copy yet.
        unsafe { buffer.start().write_bytes(0, len * largest) };
        let is_aligned = buffer.start().cast::<T>().is_aligned();
        let (layout, transcription) = match () {
            _ if is_aligned && host.to_record.is_in_place() => (Layout::aos(), None),
            _ if is_aligned && host.to_struct.is_in_place() => (Layout::structs(), None),
            _ => (Layout::aos(), Some(&host.to_record)),
        };
        Ok(Self { buffer, layout, transcription, is_stale: false.into(), is_downloading: false.into() })
    }

    fn wait_for_download(&self) -> Result<()> {
        if self.is_downloading.load(Ordering::Acquire) {
            self.buffer.wait()?;
            self.is_downloading.store(false, Ordering::Release);
        }
        Ok(())
    }
}

impl Device {
    /// A host array that holds a copy of `values`.
    ///
    /// # Errors
    ///
    /// The host has too little memory, or `T` has more than 512 leaves.
    pub fn host_array<T: GpuArray + Copy>(&self, values: &[T]) -> Result<HostArray<T>> {
        let mut array = self.unfilled_host_array(values.len())?;
        if array.is_in_place() {
            array.as_mut_slice()?.copy_from_slice(values);
            return Ok(array);
        }
        let mut copy = host_vec(values.len())?;
        copy.extend_from_slice(values);
        array.values = copy.into();
        if let Some(pinned) = &mut array.pinned {
            *pinned.is_stale.get_mut() = true;
        }
        Ok(array)
    }

    /// A host array of `len` elements whose every field is zero. Pinning memory is slow, so keep the array and use it
    /// again.
    ///
    /// # Errors
    ///
    /// Zeros are no valid `T`, as when an enum in it has no variant of that value, or as for [`Self::host_array`].
    pub fn host_zeroed<T: GpuArray + Copy>(&self, len: usize) -> Result<HostArray<T>> {
        let transcription = &HostType::of::<T>()?.to_record;
        // SAFETY: the transcription is that of `T`, and there is one record.
        let zeros = unsafe { transcription.values::<T>(&vec![0; transcription.device_size]) };
        let zero =
            zeros.map_err(|error| error.context("this type cannot be zeroed, so use `host_array`"))?[0];
        let mut array = self.unfilled_host_array(len)?;
        if array.pinned.is_none() {
            let mut values = host_vec(len)?;
            values.resize(len, zero);
            array.values = values.into();
        }
        Ok(array)
    }

    /// One with zeros in its pinned memory. If it has none, the caller must give it its values.
    fn unfilled_host_array<T: GpuArray>(&self, len: usize) -> Result<HostArray<T>> {
        let context = self.context.clone();
        // A type with too many leaves is refused on every backend.
        HostType::of::<T>()?;
        let is_pinned = context.queues.concurrent().is_some() && len > 0;
        let pinned = if is_pinned { Some(Pinned::new::<T>(&context, len)?) } else { None };
        Ok(HostArray { context, len, pinned, values: OnceLock::new() })
    }
}

impl<T: GpuArray> HostArray<T> {
    /// The number of elements.
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether it has no elements.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// Whether all its transfers are done, so that looking at its elements would not wait.
    ///
    /// # Errors
    ///
    /// A kernel faulted.
    pub fn is_ready(&self) -> Result<bool> {
        self.pinned.as_ref().map_or(Ok(true), |pinned| pinned.buffer.is_idle())
    }

    /// The elements, once any download into them is done.
    ///
    /// # Errors
    ///
    /// A kernel faulted, the host has too little memory, or a download brought an element that is no valid `T`.
    pub fn as_slice(&self) -> Result<&[T]> {
        if let Some(values) = self.values.get() {
            return Ok(values);
        }
        let pinned = self.pinned.as_ref().expect("only a pinned array lacks its values");
        pinned.wait_for_download()?;
        let start = pinned.buffer.start();
        let Some(transcription) = pinned.transcription else {
            // SAFETY: the buffer holds this many aligned values, and only a borrow of `&mut self` can change them.
            return Ok(unsafe { std::slice::from_raw_parts(start.cast(), self.len) });
        };
        // SAFETY: as above, but it holds the records of `T`.
        let values = unsafe {
            transcription.values(std::slice::from_raw_parts(start, self.len * transcription.device_size))
        }?;
        Ok(self.values.get_or_init(|| values))
    }

    /// The elements, once all their transfers are done.
    ///
    /// # Errors
    ///
    /// As for [`Self::as_slice`].
    pub fn as_mut_slice(&mut self) -> Result<&mut [T]> {
        self.as_slice()?;
        if let Some(pinned) = &mut self.pinned {
            pinned.buffer.wait()?;
            if pinned.transcription.is_none() {
                // SAFETY: the buffer is idle and holds this many aligned values. No transfer starts during the borrow.
                return Ok(unsafe { std::slice::from_raw_parts_mut(pinned.buffer.start().cast(), self.len) });
            }
            *pinned.is_stale.get_mut() = true;
        }
        Ok(self.values.get_mut().expect("they have just been read"))
    }

    /// Whether Rust can use the elements in pinned memory.
    fn is_in_place(&self) -> bool {
        self.pinned.as_ref().is_some_and(|pinned| pinned.transcription.is_none())
    }

    /// Its pinned memory with the present elements, from index `first` on.
    fn structs(&self, first: usize) -> Option<PinnedStructs<'_>> {
        let pinned = self.pinned.as_ref()?;
        let mut is_stale = pinned.is_stale.lock();
        if let (true, Some(transcription), Some(values)) =
            (*is_stale, pinned.transcription, self.values.get())
        {
            let bytes = self.len * transcription.device_size;
            // SAFETY: the buffer was idle when the values changed, and every transfer since has to pass this lock.
            unsafe {
                transcription.pack(
                    values.as_ptr().cast(),
                    std::slice::from_raw_parts_mut(pinned.buffer.start(), bytes),
                )
            };
        }
        *is_stale = false;
        Some(PinnedStructs { buffer: &pinned.buffer, layout: &pinned.layout, first })
    }

    fn check_device(&self, array: &Array<T>) -> Result<()> {
        ensure!(array.raw.belongs_to(&self.context), "the host array was made by another device");
        Ok(())
    }

    /// Both ranges have been checked.
    pub(crate) fn upload(
        &self,
        queue: QueueId,
        range: Range<usize>,
        to: &mut Array<T>,
        start: usize,
    ) -> Result<()> {
        self.check_device(to)?;
        let Some(structs) = self.structs(range.start) else {
            return to.raw.write(None, start, &self.as_slice()?[range]);
        };
        // SAFETY: the buffer is this device's and holds `T`. `as_mut_slice` waits for it.
        unsafe { to.raw.start_transfer(queue, start..start + range.len(), Direction::Up, structs) }
    }

    /// Both ranges have been checked.
    pub(crate) fn download(
        &mut self,
        queue: QueueId,
        start: usize,
        from: &Array<T>,
        range: Range<usize>,
    ) -> Result<()> {
        self.check_device(from)?;
        let Some(structs) = self.structs(start) else {
            return from.read_slice(range.start, &mut self.as_mut_slice()?[start..][..range.len()]);
        };
        // SAFETY: the buffer is this device's and holds `T`. No slice of it is borrowed, and the next one waits.
        let outcome = unsafe { from.raw.start_transfer(queue, range, Direction::Down, structs) };
        self.values.take();
        if let Some(pinned) = &mut self.pinned {
            *pinned.is_downloading.get_mut() = true;
        }
        outcome
    }
}

impl<T> Drop for HostArray<T> {
    fn drop(&mut self) {
        if let Some(Pinned { buffer, .. }) = self.pinned.take()
            && !buffer.is_idle().unwrap_or(true)
        {
            self.context.pinned.retire(buffer);
        }
    }
}

impl<T> fmt::Debug for HostArray<T> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_struct("HostArray").field("len", &self.len).finish_non_exhaustive()
    }
}
