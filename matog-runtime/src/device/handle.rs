//! The device that users hold. The modules above this one add the methods that make arrays, kernels and regions.

use std::fmt;
use std::path::Path;
use std::sync::Arc;

use super::properties::DeviceProperties;
use super::symbols::Symbols;
use crate::Result;
use crate::backend::Driver;
use crate::plan::Plan;
use crate::properties::Backend;
use crate::services::{Context, Stats};

/// A GPU or the CPU, with an in-order queue, to which you can add [more](Device::queue). Clones are handles to the same device.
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
    pub(super) ordinal: usize,
}

impl Device {
    /// The backend.
    pub fn backend(&self) -> Backend {
        self.context.properties().backend
    }

    /// The model's name, by which a plan's part for it is found.
    pub fn name(&self) -> &str {
        &self.context.properties().name
    }

    /// Its place in the backend's [list](crate::DeviceBuilder::list).
    pub fn ordinal(&self) -> usize {
        self.ordinal
    }

    /// Its size and limits.
    pub fn properties(&self) -> DeviceProperties {
        DeviceProperties(self.context.properties().clone())
    }

    /// Waits until the work of all its queues is done. Reading an array needs no such wait.
    ///
    /// # Errors
    ///
    /// A kernel faulted.
    pub fn synchronize(&self) -> Result<()> {
        self.context.synchronize()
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
        self.context.tuning.tuner.lock().observe(name, value.into());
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
        self.context.collect_timings();
        let section = self.context.tuning.tuner.lock().policy.section(self.context.properties());
        // With nothing to say, as under `Adapt::Off`, it must not wipe out what the file has.
        if !section.kernels.is_empty() {
            plan.insert(section);
        }
        plan.save(path.as_ref())
    }

    /// What the device has done so far.
    pub fn stats(&self) -> Stats {
        self.context.tuning.stats()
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
        f.debug_struct("Device")
            .field("backend", &self.backend())
            .field("ordinal", &self.ordinal)
            .field("name", &self.name())
            .finish()
    }
}
