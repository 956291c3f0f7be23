//! Transfers of one field.

use std::ops::RangeBounds;

use super::handle::Array;
use crate::Result;
use crate::schema::GpuArray;

impl<T: GpuArray> Array<T> {
    /// Copies one field of a range of elements to the host, and moves no other.
    ///
    /// The path is as Rust writes it, such as `mass`, `pos[1]` or `spin.0`, and `F` is the type that it has there.
    /// For an enum, `F` may also be the integer of its `repr`. For a field with `#[gpu_array(via = "..")]`, it is the type
    /// that the attribute names.
    ///
    /// ```
    /// #[derive(matog::GpuArray, Clone, Copy)]
    /// struct Body { pos: [f32; 3], mass: f32 }
    ///
    /// # let device = matog::Device::open()?;
    /// let mut bodies = device.zeroed::<Body>("bodies", 2)?;
    /// bodies.write_field("pos[1]", 0, &[5.0_f32, 6.0])?;
    /// assert_eq!(bodies.read_field::<[f32; 3]>("pos", ..)?, [[0.0, 5.0, 0.0], [0.0, 6.0, 0.0]]);
    /// # Ok::<(), matog::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// There is no such field, it is not an `F`, or as for [`Self::read`].
    pub fn read_field<F: GpuArray>(&self, path: &str, range: impl RangeBounds<usize>) -> Result<Vec<F>> {
        self.read_vec(Some(path), range)
    }

    /// Overwrites one field of the elements from position `start` on, and moves no other.
    ///
    /// # Errors
    ///
    /// There is no such field, it is not an `F`, or as for [`Self::write`].
    pub fn write_field<F: GpuArray>(&mut self, path: &str, start: usize, values: &[F]) -> Result<()> {
        self.named(self.check(start, values.len()).and_then(|()| self.raw.write(Some(path), start, values)))
    }
}
