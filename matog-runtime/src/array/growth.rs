//! Arrays that change their length.

use super::handle::Array;
use crate::Result;
use crate::host_type::to_records;
use crate::schema::GpuArray;

/// Only an array of one dimension can change its length.
impl<T: GpuArray> Array<T> {
    /// The number of elements that there is room for.
    pub fn capacity(&self) -> usize {
        self.raw.capacity()
    }

    /// Makes room for at least `additional` more elements, which start as zeros. The layout stays, and
    /// nothing is compiled.
    ///
    /// A kernel may write all elements below its `a.capacity()`, and they are kept as the others are.
    /// But this sets the elements that [`Self::set_len`] has cut off to zero, so call it before such a kernel.
    ///
    /// ```
    /// # let device = matog::Device::open()?;
    /// let source = matog::Source::new("append.cu", r#"
    ///     __global__ void append(matog::Array<int> auto a) {
    ///         if (a.size() < a.capacity()) a[a.size()] = 9;
    ///     }
    /// "#);
    /// let append = device.kernel(&source, "append").block(1).build()?;
    /// let mut numbers = device.array("numbers", &[1, 2])?;
    /// numbers.reserve(1)?;
    /// unsafe { append.launch(1, &mut numbers) }?;
    /// numbers.set_len(3)?;
    /// assert_eq!(numbers.to_vec()?, [1, 2, 9]);
    /// # Ok::<(), matog::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// The array has more than one dimension, or there is too little memory. It is unchanged then.
    pub fn reserve(&mut self, additional: usize) -> Result<()> {
        let outcome = self.raw.reserve(additional);
        self.named(outcome)
    }

    /// Gives up the room beyond its length, and gives that memory back to the driver.
    ///
    /// # Errors
    ///
    /// There is no memory for a second copy of the elements. The array is unchanged then.
    pub fn shrink_to_fit(&mut self) -> Result<()> {
        let outcome = self.raw.shrink_to_fit();
        self.named(outcome)
    }

    /// Changes the length within the capacity, and no element. Those that it cuts off keep their values until
    /// the next [`Self::reserve`].
    ///
    /// # Errors
    ///
    /// The array has more than one dimension, or the length is beyond the capacity.
    pub fn set_len(&mut self, len: usize) -> Result<()> {
        let outcome = self.raw.set_len(len);
        self.named(outcome)
    }

    /// Shortens the array, or fills it up with `value`. The room that shortening frees holds zeros.
    ///
    /// # Errors
    ///
    /// As for [`Self::reserve`].
    pub fn resize(&mut self, len: usize, value: T) -> Result<()> {
        if len > self.len() {
            let record = to_records(&[value])?;
            let outcome = self.raw.append(len - self.len(), |raw, slots| raw.fill_slots(slots, &record));
            return self.named(outcome);
        }
        let is_shorter = len < self.len();
        self.set_len(len)?;
        if is_shorter { self.reserve(0) } else { Ok(()) }
    }

    /// Appends elements from the host.
    ///
    /// # Errors
    ///
    /// As for [`Self::reserve`].
    pub fn extend_from_slice(&mut self, values: &[T]) -> Result<()> {
        let outcome = self.raw.append(values.len(), |raw, slots| raw.write(None, slots.start, values));
        self.named(outcome)
    }
}
