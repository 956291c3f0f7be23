//! An array that a kernel reads and writes through a surface object.

use std::fmt;

use super::handle::Array;
use crate::schema::GpuArray;

/// An [`Array`] for a parameter or a field of type `cudaSurfaceObject_t`. Made by [`Array::surface`].
///
/// A kernel uses it with `surf1Dread`, `surf2Dwrite` and the like, whose `x` counts the bytes of a row. Pass it by
/// value, or as `&mut` to use it again.
///
/// ```
/// # let device = matog::Device::open()?;
/// let source = matog::Source::new("mark.cu", r#"
///     __global__ void mark(cudaSurfaceObject_t image) { surf2Dwrite(7.0f, image, 1 * sizeof(float), 0); }
/// "#);
/// let mark = device.kernel(&source, "mark").block(1).build()?;
/// let mut image = device.zeroed_nd::<f32>("image", &[2, 2])?;
/// unsafe { mark.launch(1, image.surface()) }?;
/// assert_eq!(image.to_vec()?, [0.0, 7.0, 0.0, 0.0]);
/// # Ok::<(), matog::Error>(())
/// ```
///
/// # Errors
///
/// A launch fails, and runs nothing, if the array is empty or has more than three dimensions, or if the backend is HIP
/// or OpenCL.
#[must_use = "a surface does nothing until it is passed to a kernel"]
pub struct Surface<'a, T> {
    pub(crate) array: &'a mut Array<T>,
}

impl<T: GpuArray> Array<T> {
    /// The array as a [`Surface`].
    pub fn surface(&mut self) -> Surface<'_, T> {
        Surface { array: self }
    }
}

impl<T: GpuArray> fmt::Debug for Surface<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_struct("Surface").field("array", &self.array.name()).finish()
    }
}
