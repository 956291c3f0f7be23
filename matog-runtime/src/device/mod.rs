//! A device: the handle that users hold, and the services behind it.

mod background;
mod builder;
mod context;
mod loader;
mod memory;
mod meter;
mod properties;
mod stats;
mod symbols;
mod timers;
mod tuner;

use std::fmt;
use std::path::Path;
use std::sync::Arc;

pub use self::builder::{Adapt, DeviceBuilder};
pub(crate) use self::context::Context;
pub(crate) use self::loader::{Code, Embedded, Loader};
pub(crate) use self::memory::{Buffer, Memory};
pub use self::meter::{METER_VARIABLE, Reading};
pub use self::properties::DeviceProperties;
pub use self::stats::{Decision, Stats};
use self::symbols::Symbols;
pub(crate) use self::symbols::{Value, Variable};
use crate::backend::Driver;
use crate::plan::Plan;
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
    pub(crate) symbols: Arc<Symbols>,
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

    /// The model's name, by which a plan's part for it is found.
    pub fn name(&self) -> &str {
        &self.context.properties().name
    }

    /// Its size and limits.
    pub fn properties(&self) -> DeviceProperties {
        DeviceProperties(self.context.properties().clone())
    }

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

    /// Declares a property of the input that its sizes do not show, for launches and arrays from now on. A
    /// plan that was tuned on several inputs may choose by it.
    ///
    /// A value that is not a number counts as none. There may be 256 names, and further ones are ignored.
    ///
    /// ```
    /// # let device = matog::Device::open()?;
    /// device.observe("density", 0.02);
    /// # Ok::<(), matog::Error>(())
    /// ```
    pub fn observe(&self, name: &str, value: impl Into<f64>) {
        self.context.tuner.lock().observe(name, value.into());
    }

    /// Writes what this device has learned from its own launches as a plan, on top of the plan that it
    /// follows, if any. The file's parts for other devices are kept.
    ///
    /// ```
    /// # let device = matog::Device::open()?;
    /// # let directory = tempfile::tempdir().unwrap();
    /// # let path = directory.path().join("learned.plan");
    /// device.save_plan(&path)?;
    /// let next_run = matog::Device::builder().plan(&path).open()?;
    /// # Ok::<(), matog::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// The file cannot be written, or holds something other than a plan. It is unchanged then.
    pub fn save_plan(&self, path: impl AsRef<Path>) -> Result<()> {
        let mut plan = Plan::load_or_empty(path.as_ref())?;
        self.context.listen();
        let section = self.context.tuner.lock().policy.section(self.context.properties());
        // With nothing to say, as under `Adapt::Off`, it must not wipe out what the file has.
        if !section.kernels.is_empty() {
            plan.insert(section);
        }
        plan.save(path.as_ref())
    }

    /// What the device has done so far.
    pub fn stats(&self) -> Stats {
        self.context.stats()
    }

    /// Whether code is compiling in the background. Tests wait for that, so that its speed decides nothing.
    #[doc(hidden)]
    pub fn is_compiling(&self) -> bool {
        self.context.loader.is_busy()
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
