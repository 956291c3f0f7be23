//! The array that users hold.

use std::fmt;
use std::marker::PhantomData;
use std::mem::MaybeUninit;
use std::ops::{Range, RangeBounds};

use crate::Result;
use crate::error::ensure;
use crate::host_type::{host_vec, to_records};
use crate::layout::Layout;
use crate::raw_array::{RawArray, positions};
use crate::schema::GpuArray;

/// Elements on a device, in whatever layout suits the kernels that use them now. Made by
/// [`Device::array`](crate::Device::array) and the methods beside it.
///
/// The host always sees the elements in row-major order, and counts positions in that order.
///
/// ```
/// use matog::{Device, GpuArray, Layout};
///
/// #[derive(GpuArray, Clone, Copy, Debug, PartialEq)]
/// struct Cell { heat: f32, wall: bool }
///
/// let mut cells = Device::open()?.zeroed::<Cell>("cells", 100)?;
/// cells.write(7, &[Cell { heat: 2.5, wall: true }])?;
/// cells.convert(&Layout::aosoa(8)?)?;
/// assert_eq!(cells.read(7..8)?, [Cell { heat: 2.5, wall: true }]);
/// # Ok::<(), matog::Error>(())
/// ```
pub struct Array<T> {
    pub(super) raw: RawArray,
    pub(super) element: PhantomData<fn(T) -> T>,
}

impl<T: GpuArray> Array<T> {
    pub(crate) fn raw_mut(&mut self) -> &mut RawArray {
        &mut self.raw
    }

    #[doc(hidden)]
    pub fn raw(&self) -> &RawArray {
        &self.raw
    }

    pub(crate) fn named<V>(&self, outcome: Result<V>) -> Result<V> {
        outcome.map_err(|error| self.raw.named(error))
    }

    /// The name that it was made with.
    pub fn name(&self) -> &str {
        &self.raw.name
    }

    /// The number of elements.
    pub fn len(&self) -> usize {
        self.raw.len()
    }

    /// Whether it has no elements.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The length of each dimension, from the outermost inwards.
    pub fn extents(&self) -> &[usize] {
        &self.raw.extents
    }

    /// Copies all elements to the host, after the work on them so far.
    ///
    /// # Errors
    ///
    /// As for [`Self::read`].
    pub fn to_vec(&self) -> Result<Vec<T>> {
        self.read(..)
    }

    /// Copies a range of elements to the host, after the work on them so far.
    ///
    /// # Errors
    ///
    /// The range is outside the array, there is too little memory, or a kernel faulted. Or an element is no valid
    /// `T`, because an enum in it holds no variant, or a field does not convert from the type that it is stored as.
    pub fn read(&self, range: impl RangeBounds<usize>) -> Result<Vec<T>> {
        self.read_vec(None, range)
    }

    /// Whole elements, or with a path one field of each.
    pub(super) fn read_vec<F: GpuArray>(
        &self,
        path: Option<&str>,
        range: impl RangeBounds<usize>,
    ) -> Result<Vec<F>> {
        self.named(positions(range, self.len()).and_then(|Range { start, end }| {
            let mut values = host_vec(end - start)?;
            self.raw.read(path, start, &mut values.spare_capacity_mut()[..end - start])?;
            // SAFETY: the read succeeded, so it initialised that many values.
            unsafe { values.set_len(end - start) };
            Ok(values)
        }))
    }

    /// Fills `values` with the elements from position `start` on.
    ///
    /// # Errors
    ///
    /// As for [`Self::read`]. Some of `values` may have been overwritten then, and all are valid.
    pub fn read_into(&self, start: usize, values: &mut [T]) -> Result<()> {
        self.named(self.check(start, values.len()).and_then(|()| self.read_slice(start, values)))
    }

    pub(super) fn read_slice(&self, start: usize, values: &mut [T]) -> Result<()> {
        // SAFETY: `MaybeUninit<T>` is laid out as `T` is, and a read writes only valid values.
        let values = unsafe { &mut *(std::ptr::from_mut(values) as *mut [MaybeUninit<T>]) };
        self.raw.read(None, start, values)
    }

    /// Overwrites the elements from position `start` on.
    ///
    /// # Errors
    ///
    /// The values reach past the end, or there is too little memory. Nothing is written then.
    pub fn write(&mut self, start: usize, values: &[T]) -> Result<()> {
        self.named(self.check(start, values.len()).and_then(|()| self.raw.write(None, start, values)))
    }

    pub(super) fn check(&self, start: usize, len: usize) -> Result<()> {
        positions(start..start.saturating_add(len), self.len()).map(drop)
    }

    /// Sets every element to `value`, on the device. The spare room stays as it is.
    ///
    /// ```
    /// # let device = matog::Device::open()?;
    /// let mut distances = device.zeroed::<f32>("distances", 3)?;
    /// distances.fill(f32::INFINITY)?;
    /// assert_eq!(distances.to_vec()?, [f32::INFINITY; 3]);
    /// # Ok::<(), matog::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// The device has too little memory. Nothing is written then.
    pub fn fill(&mut self, value: T) -> Result<()> {
        self.named(to_records(&[value]).and_then(|record| self.raw.fill(&record)))
    }

    /// Overwrites the elements from position `start` on with a range of another array's, as [`Self::copy_from`] does. The
    /// two may have any extents.
    ///
    /// ```
    /// # let device = matog::Device::open()?;
    /// let source = device.array("source", &[1, 2, 3])?;
    /// let mut numbers = device.zeroed::<i32>("numbers", 4)?;
    /// numbers.copy_range_from(2, &source, ..2)?;
    /// assert_eq!(numbers.to_vec()?, [0, 0, 1, 2]);
    /// # Ok::<(), matog::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// A range is outside its array, or there is too little memory. Nothing is written then.
    pub fn copy_range_from(
        &mut self,
        start: usize,
        source: &Self,
        range: impl RangeBounds<usize>,
    ) -> Result<()> {
        let range = source.named(positions(range, source.len()))?;
        let outcome =
            self.check(start, range.len()).and_then(|()| self.raw.copy_range_from(start, &source.raw, range));
        self.named(outcome)
    }

    /// Overwrites all elements with those of `source`. Each array keeps its layout and its spare room.
    ///
    /// The source may belong to another device. Between NVIDIA GPUs the program does not wait for the copy, which goes
    /// straight from one to the other if the machine allows that.
    ///
    /// # Errors
    ///
    /// The extents differ, or there is too little memory. Nothing is written then.
    pub fn copy_from(&mut self, source: &Self) -> Result<()> {
        let outcome = self.raw.copy_from(&source.raw);
        self.named(outcome)
    }

    /// A copy on the device, with the same name, layout and capacity, and no limit on its layout.
    ///
    /// # Errors
    ///
    /// The device has too little memory.
    pub fn try_clone(&self) -> Result<Self> {
        Ok(Self { raw: self.raw.try_clone()?, element: PhantomData })
    }

    /// The layout now, under its simplest name. An array of scalars is always `soa`.
    pub fn layout(&self) -> Layout {
        self.raw.lock().layout().clone()
    }

    /// Converts the array now. A later launch may convert it again.
    ///
    /// # Errors
    ///
    /// The layout names a field or dimension that the array lacks, the array is limited to others, or
    /// there is no memory for a second copy. The array is unchanged then.
    pub fn convert(&self, layout: &Layout) -> Result<()> {
        self.named(self.raw.convert(layout))
    }

    /// Converts the array now, and keeps it in this layout.
    ///
    /// # Errors
    ///
    /// As for [`Self::limit`].
    pub fn pin(&self, layout: &Layout) -> Result<()> {
        self.limit(std::slice::from_ref(layout))
    }

    /// Keeps the array to these layouts, in place of any earlier limit. If it is in none of them, it
    /// is converted to the first.
    ///
    /// # Errors
    ///
    /// The list is empty, a layout does not suit the array, or there is no memory for a second copy.
    pub fn limit(&self, layouts: &[Layout]) -> Result<()> {
        ensure!(!layouts.is_empty(), "array `{}`: a limit needs at least one layout", self.name());
        self.named(self.raw.limit(layouts))
    }

    /// Undoes [`Self::pin`] or [`Self::limit`].
    pub fn unpin(&self) {
        self.raw.limit(&[]).expect("lifting a limit converts nothing");
    }
}

impl<T: GpuArray> fmt::Debug for Array<T> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let mut out = f.debug_struct("Array");
        out.field("name", &self.name())
            .field("extents", &self.extents())
            .field("layout", &self.layout())
            .finish()
    }
}
