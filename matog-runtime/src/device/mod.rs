//! A device: the handle that users hold, and the services behind it.

mod builder;
mod context;
mod loader;
mod memory;
mod meter;

use std::fmt;
use std::sync::Arc;

pub use self::builder::{Adapt, DeviceBuilder};
pub(crate) use self::context::Context;
pub(crate) use self::loader::{Code, Loader};
pub(crate) use self::memory::{Buffer, Memory};
pub use self::meter::{METER_VARIABLE, Reading};
use crate::backend::Driver;
use crate::{Array, Backend, GpuArray, KernelBuilder, Result, Source};

/// A GPU or the CPU, with one in-order queue. Clones are handles to the same device.
///
/// ```
/// let device = matog::Device::open()?;
/// let squares = device.array("squares", &[1_u32, 4, 9])?;
/// assert_eq!(squares.to_vec()?, [1, 4, 9]);
/// # Ok::<(), matog::Error>(())
/// ```
#[derive(Clone)]
pub struct Device {
    pub(crate) context: Arc<Context>,
}

/// What a device has done since it was opened.
#[derive(Clone, Debug)]
pub struct Stats {
    launches: u64,
    planned: u64,
    conversions: u64,
}

impl Stats {
    /// The number of launches.
    pub fn launches(&self) -> u64 {
        self.launches
    }

    /// The number of times that an array changed its layout.
    pub fn conversions(&self) -> u64 {
        self.conversions
    }
}

impl Device {
    /// Opens a GPU if there is one, and else the CPU.
    ///
    /// # Errors
    ///
    /// As for [`DeviceBuilder::open`].
    pub fn open() -> Result<Self> {
        Self::builder().open()
    }

    /// Starts describing a device.
    pub fn builder() -> DeviceBuilder {
        DeviceBuilder::default()
    }

    /// The backend.
    pub fn backend(&self) -> Backend {
        self.context.properties().backend
    }

    /// The model's name. A plan applies to devices of the name that it was tuned on.
    pub fn name(&self) -> &str {
        &self.context.properties().name
    }

    /// An array that holds a copy of `values`.
    ///
    /// A plan picks the array's first layout by its name. Several arrays may share one.
    ///
    /// # Errors
    ///
    /// The device has too little memory, the compiler is missing, or `T` has more than 512 leaves.
    pub fn array<T: GpuArray>(&self, name: &str, values: &[T]) -> Result<Array<T>> {
        self.array_nd(name, &[values.len()], values)
    }

    /// An array of `len` elements whose every field is zero.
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
        Array::new(self, name, extents, Some(values))
    }

    /// An array of one to four dimensions whose every field is zero.
    ///
    /// # Errors
    ///
    /// The product of the extents overflows, or as for [`Self::zeroed`].
    pub fn zeroed_nd<T: GpuArray>(&self, name: &str, extents: &[usize]) -> Result<Array<T>> {
        Array::new(self, name, extents, None)
    }

    /// Starts describing the kernel `name` in a source. A template is named with its arguments.
    pub fn kernel(&self, source: &Source, name: &str) -> KernelBuilder {
        KernelBuilder::new(self, source, name)
    }

    /// Waits until all queued work is done.
    ///
    /// # Errors
    ///
    /// A kernel faulted.
    pub fn synchronize(&self) -> Result<()> {
        self.context.driver.synchronize()
    }

    /// What the device has done so far.
    pub fn stats(&self) -> Stats {
        self.context.stats()
    }

    #[doc(hidden)]
    pub fn driver(&self) -> &dyn Driver {
        &*self.context.driver
    }
}

impl fmt::Debug for Device {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_struct("Device").field("backend", &self.backend()).field("name", &self.name()).finish()
    }
}
