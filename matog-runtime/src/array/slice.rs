//! Parts of an array, and other ways to pass one to a kernel.

use std::marker::PhantomData;
use std::ops::RangeBounds;

use super::handle::Array;
use crate::Result;
use crate::error::ensure;
use crate::raw_array::{RawArray, positions};
use crate::schema::GpuArray;
use crate::variant::{Access, Window};

/// An array, or a range of one.
#[derive(Clone, Copy)]
pub(crate) struct Part<'a> {
    pub raw: &'a RawArray,
    range: Option<[usize; 2]>,
}

impl<'a> Part<'a> {
    pub fn whole(raw: &'a RawArray) -> Self {
        Self { raw, range: None }
    }

    pub fn window(self, access: Access) -> Window {
        Window { range: self.range, access }
    }

    fn len(self) -> usize {
        self.range.map_or(self.raw.len(), |[start, end]| end - start)
    }

    fn narrowed(self, range: impl RangeBounds<usize>) -> Result<Self> {
        let name = &self.raw.name;
        let rank = self.raw.extents.len();
        ensure!(rank == 1, "array `{name}`: it has {rank} dimensions, and only one of 1 has slices");
        let range = positions(range, self.len()).map_err(|error| self.raw.named(error))?;
        let first = self.range.map_or(0, |[start, _]| start);
        Ok(Self { range: Some([first + range.start, first + range.end]), ..self })
    }
}

/// Elements of an [`Array`] that a kernel reads. The kernel counts them from 0.
///
/// ```
/// # let device = matog::Device::open()?;
/// let source = matog::Source::new("copy.cu", r#"
///     __global__ void copy(matog::Array<int> auto to, const int* from) {
///         auto i = matog::index();
///         if (i < to.size()) to[i] = from[i];
///     }
/// "#);
/// let copy = device.kernel(&source, "copy").build()?;
/// let mut numbers = device.array("numbers", &[1, 2, 3, 0, 0])?;
/// let (front, back) = numbers.split_at_mut(3)?;
/// unsafe { copy.launch(back.len(), (back, front.slice(1..)?)) }?;
/// assert_eq!(numbers.to_vec()?, [1, 2, 3, 2, 3]);
/// # Ok::<(), matog::Error>(())
/// ```
pub struct Slice<'a, T>(pub(crate) Part<'a>, PhantomData<fn(T) -> T>);

/// Elements of an [`Array`] that a kernel may write. Pass it by value, or as `&mut` to use it again.
pub struct SliceMut<'a, T>(pub(crate) Part<'a>, PhantomData<fn(T) -> T>);

/// Passes an `&Array` or a [`Slice`] to a pointer that lacks `const`. The kernel must not write through it.
///
/// ```
/// # let device = matog::Device::open()?;
/// let source = matog::Source::new("k.cu", "__global__ void first(int* out, int* in) { *out = *in; }");
/// let first = device.kernel(&source, "first").block(1).build()?;
/// let (mut out, input) = (device.zeroed::<i32>("out", 1)?, device.array("in", &[7])?);
/// unsafe { first.launch(1, (&mut out, matog::NonConst(&input))) }?;
/// assert_eq!(out.to_vec()?, [7]);
/// # Ok::<(), matog::Error>(())
/// ```
#[derive(Clone, Copy, Debug)]
pub struct NonConst<A>(pub A);

impl<T: GpuArray> Array<T> {
    /// A range of the elements, for a kernel to read.
    ///
    /// # Errors
    ///
    /// The range is outside the array, or the array has more than one dimension.
    pub fn slice(&self, range: impl RangeBounds<usize>) -> Result<Slice<'_, T>> {
        Ok(Slice(Part::whole(&self.raw).narrowed(range)?, PhantomData))
    }

    /// A range of the elements, for a kernel to write.
    ///
    /// # Errors
    ///
    /// As for [`Self::slice`].
    pub fn slice_mut(&mut self, range: impl RangeBounds<usize>) -> Result<SliceMut<'_, T>> {
        self.alias().1.slice_mut(range)
    }

    /// The elements before `middle`, and the rest.
    ///
    /// # Errors
    ///
    /// As for [`Self::slice`].
    pub fn split_at_mut(&mut self, middle: usize) -> Result<(SliceMut<'_, T>, SliceMut<'_, T>)> {
        self.alias().1.split_at_mut(middle)
    }

    /// The whole array twice: as a kernel's input, and as its output. Neither may be `__restrict__` there.
    pub fn alias(&mut self) -> (Slice<'_, T>, SliceMut<'_, T>) {
        let whole = Part::whole(&self.raw);
        (Slice(whole, PhantomData), SliceMut(whole, PhantomData))
    }
}

impl<'a, T> Slice<'a, T> {
    /// A range within this one.
    ///
    /// # Errors
    ///
    /// As for [`Array::slice`].
    pub fn slice(&self, range: impl RangeBounds<usize>) -> Result<Slice<'a, T>> {
        Ok(Slice(self.0.narrowed(range)?, PhantomData))
    }
}

impl<T> SliceMut<'_, T> {
    /// A range within this one, for a kernel to read.
    ///
    /// # Errors
    ///
    /// As for [`Array::slice`].
    pub fn slice(&self, range: impl RangeBounds<usize>) -> Result<Slice<'_, T>> {
        Ok(Slice(self.0.narrowed(range)?, PhantomData))
    }

    /// A range within this one.
    ///
    /// # Errors
    ///
    /// As for [`Array::slice`].
    pub fn slice_mut(self, range: impl RangeBounds<usize>) -> Result<Self> {
        Ok(Self(self.0.narrowed(range)?, PhantomData))
    }

    /// The elements before `middle`, and the rest.
    ///
    /// # Errors
    ///
    /// As for [`Array::slice`].
    pub fn split_at_mut(self, middle: usize) -> Result<(Self, Self)> {
        Ok((Self(self.0.narrowed(..middle)?, PhantomData), self.slice_mut(middle..)?))
    }
}

impl<T> Copy for Slice<'_, T> {}
impl<T> Clone for Slice<'_, T> {
    fn clone(&self) -> Self {
        *self
    }
}

macro_rules! both {
    ($($name:ident),*) => {$(
        impl<T> $name<'_, T> {
            /// The number of elements.
            pub fn len(&self) -> usize {
                self.0.len()
            }

            /// Whether it has no elements.
            pub fn is_empty(&self) -> bool {
                self.len() == 0
            }
        }

        impl<T> std::fmt::Debug for $name<'_, T> {
            fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
                let [start, end] = self.0.range.unwrap_or([0, self.len()]);
                f.debug_tuple(stringify!($name)).field(&self.0.raw.name).field(&(start..end)).finish()
            }
        }
    )*};
}
both!(Slice, SliceMut);
