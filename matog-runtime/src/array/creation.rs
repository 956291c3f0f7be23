//! Makes arrays on a device.

use std::marker::PhantomData;
use std::sync::Arc;

use super::handle::Array;
use crate::Result;
use crate::device::Device;
use crate::error::ensure;
use crate::host_type::HostType;
use crate::layout::Layout;
use crate::raw_array::RawArray;
use crate::schema::{GpuArray, Schema};

impl Device {
    /// An array that holds a copy of `values`.
    ///
    /// The name selects the array's first layout: a plan's, or the one that earlier arrays of that name did
    /// best in. Several arrays may share one.
    ///
    /// # Errors
    ///
    /// The device has too little memory, the compiler is missing, or `T` has more than 512 leaves.
    pub fn array<T: GpuArray>(&self, name: &str, values: &[T]) -> Result<Array<T>> {
        self.array_nd(name, &[values.len()], values)
    }

    /// An array of `len` elements whose every field is zero.
    ///
    /// If an enum in `T` has no variant of that value, an element must be written before it can be downloaded.
    ///
    /// # Errors
    ///
    /// The device has too little memory, or `T` has more than 512 leaves.
    pub fn zeroed<T: GpuArray>(&self, name: &str, len: usize) -> Result<Array<T>> {
        self.zeroed_nd(name, &[len])
    }

    /// An array of one to four dimensions, from values in row-major order.
    ///
    /// ```
    /// # let device = matog::Device::open()?;
    /// let image = device.array_nd("image", &[2, 3], &[0_u8, 1, 2, 10, 11, 12])?;
    /// assert_eq!(image.read(3..)?, [10, 11, 12]);
    /// # Ok::<(), matog::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// The number of values is not the product of the extents, or as for [`Self::array`].
    pub fn array_nd<T: GpuArray>(&self, name: &str, extents: &[usize], values: &[T]) -> Result<Array<T>> {
        self.new_array(name, extents, Some(values))
    }

    /// An array of one to four dimensions whose every field is zero.
    ///
    /// # Errors
    ///
    /// The product of the extents overflows, or as for [`Self::zeroed`].
    pub fn zeroed_nd<T: GpuArray>(&self, name: &str, extents: &[usize]) -> Result<Array<T>> {
        self.new_array(name, extents, None)
    }

    /// An array of `values`, or of zeros.
    fn new_array<T: GpuArray>(
        &self,
        name: &str,
        extents: &[usize],
        values: Option<&[T]>,
    ) -> Result<Array<T>> {
        // Extents that are missing or too large get their own errors below.
        if let Some(given) = values.map(<[T]>::len)
            && !extents.is_empty()
            && let Some(needed) = extents.iter().copied().try_fold(1, usize::checked_mul)
        {
            ensure!(
                given == needed,
                "array `{name}`: the extents {extents:?} need {needed} values, not {given}"
            );
        }
        let raw = RawArray::new(self, name, &HostType::of::<T>()?.schema, extents, None)?;
        let filled = match values {
            Some(values) => raw.write(None, 0, values),
            None => raw.zero(),
        };
        filled.map_err(|error| raw.named(error))?;
        Ok(Array { raw, element: PhantomData })
    }
}

impl RawArray {
    /// An array with arbitrary contents. Without a layout, it gets the one that is known to be best.
    pub fn new(
        device: &Device,
        name: &str,
        schema: &Arc<Schema>,
        extents: &[usize],
        layout: Option<&Layout>,
    ) -> Result<Self> {
        Self::in_context(&device.context, name, schema, extents, layout)
    }
}
