//! An array that a kernel reads through a texture object.

use std::fmt;

use super::handle::Array;
use crate::schema::GpuArray;
use crate::variant::{AddressMode, Filter, Sampling};

/// An [`Array`] for a parameter or a field of type `cudaTextureObject_t`. Made by [`Array::texture`].
///
/// Depending on the array's dimensions, a kernel reads it with `tex1Dfetch`, `tex1D`, `tex2D`, `tex3D` or
/// `tex2DLayered`. The coordinate `x` runs along the array's last dimension. The value only describes the texture, so
/// it costs nothing to make one for each launch.
///
/// ```
/// use matog::{AddressMode, Filter};
///
/// # let device = matog::Device::open()?;
/// let source = matog::Source::new("sample.cu", r#"
///     __global__ void sample(float* out, cudaTextureObject_t image) {
///         out[0] = tex2D<float>(image, 1.0f, 0.5f);   // between the two elements of the first row
///         out[1] = tex2D<float>(image, 2.0f, 1.5f);   // between the last element and the border
///     }
/// "#);
/// let sample = device.kernel(&source, "sample").block(1).build()?;
/// let image = device.array_nd("image", &[2, 2], &[1.0_f32, 2.0, 3.0, 4.0])?;
/// let mut out = device.zeroed::<f32>("out", 2)?;
///
/// let texture = image.texture().filter(Filter::Linear).address(AddressMode::Border);
/// unsafe { sample.launch(1, (&mut out, texture)) }?;
/// assert_eq!(out.to_vec()?, [1.5, 2.0]);
/// # Ok::<(), matog::Error>(())
/// ```
///
/// # Errors
///
/// A launch fails, and runs nothing, in these cases:
///
/// - The array is empty, has more than three dimensions, or is larger than the GPU's textures can be.
/// - Its elements are not 1, 2 or 4 numbers of one type, which is `f32`, `f16` or an integer of up to 32 bits.
/// - An option does not suit the elements or the other options, as each method says.
/// - The backend is HIP or OpenCL.
#[must_use = "a texture does nothing until it is passed to a kernel"]
pub struct Texture<'a, T> {
    pub(crate) array: &'a Array<T>,
    pub(crate) sampling: Sampling,
}

impl<T: GpuArray> Array<T> {
    /// The array as a [`Texture`], with [`Filter::Point`], [`AddressMode::Clamp`] and coordinates that count elements.
    pub fn texture(&self) -> Texture<'_, T> {
        Texture { array: self, sampling: Sampling::default() }
    }
}

impl<T> Texture<'_, T> {
    /// Sets the filter. [`Filter::Linear`] needs floats, or [normalised values](Self::normalized_values).
    pub fn filter(mut self, filter: Filter) -> Self {
        self.sampling.filter = filter;
        self
    }

    /// Sets the address mode of every axis.
    pub fn address(mut self, mode: AddressMode) -> Self {
        self.sampling.address = [mode; 3];
        self
    }

    /// Sets the address mode along x, which is the array's last dimension.
    pub fn address_x(mut self, mode: AddressMode) -> Self {
        self.sampling.address[0] = mode;
        self
    }

    /// Sets the address mode along y, if the array has two or three dimensions.
    pub fn address_y(mut self, mode: AddressMode) -> Self {
        self.sampling.address[1] = mode;
        self
    }

    /// Sets the address mode along z, if the array has three dimensions.
    pub fn address_z(mut self, mode: AddressMode) -> Self {
        self.sampling.address[2] = mode;
        self
    }

    /// Makes the coordinates from 0 to 1 span the array, whatever its size.
    pub fn normalized_coordinates(mut self) -> Self {
        self.sampling.normalized_coordinates = true;
        self
    }

    /// Makes the kernel read floats, from 0 to 1 for an unsigned type and from -1 to 1 for a signed one. The elements
    /// must be integers of 8 or 16 bits. This is CUDA's `cudaReadModeNormalizedFloat`.
    pub fn normalized_values(mut self) -> Self {
        self.sampling.normalized_values = true;
        self
    }
}

impl<T> Clone for Texture<'_, T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Texture<'_, T> {}

impl<T: GpuArray> fmt::Debug for Texture<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_struct("Texture")
            .field("array", &self.array.name())
            .field("sampling", &self.sampling)
            .finish()
    }
}
