//! Opens a device, as the program and the environment say.

use std::path::PathBuf;
use std::str::FromStr;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

use super::meter::{METER_VARIABLE, Meter};
use super::tuner::Tuner;
use super::{Context, Device, Loader, Memory};
use crate::backend::{self, Driver};
use crate::capture::{CAPTURE_BYTES_VARIABLE, CAPTURE_VARIABLE, DEFAULT_CAPTURE_BYTES, Recorder};
use crate::error::ensure;
use crate::plan::Plan;
use crate::{Backend, Error, Layout, Result};

/// How far the runtime may change layouts and launch settings.
///
/// ```
/// assert_eq!("plan".parse::<matog::Adapt>()?, matog::Adapt::Plan);
/// # Ok::<(), matog::Error>(())
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Adapt {
    /// Ignore any plan, and convert only when told to.
    Off,
    /// Follow the plan, and wait for the compiler, so that every run makes the same choices.
    Plan,
    /// Also time launches, and explore where there is no plan or the times leave it. Code compiles in the
    /// background.
    #[default]
    Live,
}

impl FromStr for Adapt {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        match text {
            "off" => Ok(Self::Off),
            "plan" => Ok(Self::Plan),
            "live" => Ok(Self::Live),
            _ => Err(Error::invalid(format_args!("`{text}` is no mode; use `off`, `plan` or `live`"))),
        }
    }
}

#[derive(Clone, Debug)]
enum PlanSource {
    File(PathBuf),
    Bytes(Vec<u8>),
}

/// Settings for opening a [`Device`]. An environment variable overrides its method, unless it is empty.
///
/// ```
/// use matog::{Adapt, Backend, Device};
///
/// let device = Device::builder().backend(Backend::Host).adapt(Adapt::Plan).open()?;
/// # Ok::<(), matog::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct DeviceBuilder {
    backend: Option<Backend>,
    plan: Option<PlanSource>,
    layout: Option<Layout>,
    adapt: Adapt,
    cache: Option<PathBuf>,
    memory_limit: Option<usize>,
}

fn path_variable(name: &str) -> Option<PathBuf> {
    std::env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from)
}

fn variable<T: FromStr<Err: std::fmt::Display>>(name: &str) -> Result<Option<T>> {
    let value = path_variable(name).map(|value| value.to_string_lossy().parse());
    value.transpose().map_err(|error| Error::invalid(error).context(name))
}

impl DeviceBuilder {
    /// Chooses the backend (`MATOG_BACKEND`). The default is a GPU if there is one, and else the CPU.
    pub fn backend(mut self, backend: Backend) -> Self {
        self.backend = Some(backend);
        self
    }

    /// Follows the plan in a file (`MATOG_PLAN`).
    pub fn plan(mut self, path: impl Into<PathBuf>) -> Self {
        self.plan = Some(PlanSource::File(path.into()));
        self
    }

    /// Follows a plan that is in memory, such as `include_bytes!("../matog.plan")`.
    pub fn plan_bytes(mut self, bytes: &[u8]) -> Self {
        self.plan = Some(PlanSource::Bytes(bytes.to_vec()));
        self
    }

    /// Gives every array this layout for life (`MATOG_LAYOUT`), whatever the plan or the array's own
    /// methods say. It cannot name fields or dimensions.
    pub fn layout(mut self, layout: Layout) -> Self {
        self.layout = Some(layout);
        self
    }

    /// Says how far the runtime may adapt (`MATOG_ADAPT`).
    pub fn adapt(mut self, adapt: Adapt) -> Self {
        self.adapt = adapt;
        self
    }

    /// Keeps compiled kernels in this directory (`MATOG_CACHE`), and not under `matog` in the user's
    /// cache directory. They are loaded as code, so only trusted users may write there.
    pub fn cache(mut self, directory: impl Into<PathBuf>) -> Self {
        self.cache = Some(directory.into());
        self
    }

    /// Uses at most this many bytes of the device's memory, conversions and transfers included.
    pub fn memory_limit(mut self, bytes: usize) -> Self {
        self.memory_limit = Some(bytes);
        self
    }

    /// Opens the device.
    ///
    /// # Errors
    ///
    /// A variable has a wrong value, the plan cannot be read, or the backend is unusable. A GPU that is
    /// present but lacks its driver or NVRTC is an error, and no reason to use the CPU.
    pub fn open(self) -> Result<Device> {
        let builder = Self {
            backend: variable("MATOG_BACKEND")?.or(self.backend),
            plan: path_variable("MATOG_PLAN").map(PlanSource::File).or(self.plan),
            layout: variable("MATOG_LAYOUT")?.or(self.layout),
            adapt: variable("MATOG_ADAPT")?.unwrap_or(self.adapt),
            cache: path_variable("MATOG_CACHE").or(self.cache),
            ..self
        };
        // A capture is of the kernels as the program states them, and would spoil any timing.
        let is_held_back = builder.adapt == Adapt::Live && path_variable(CAPTURE_VARIABLE).is_some();
        let builder = Self { adapt: if is_held_back { Adapt::Plan } else { builder.adapt }, ..builder };
        let mut context = builder.context(backend::open(builder.backend)?)?;

        static OPENED: AtomicUsize = AtomicUsize::new(0);
        let name = format!("{}-{}", std::process::id(), OPENED.fetch_add(1, Ordering::Relaxed));
        let most = variable(CAPTURE_BYTES_VARIABLE)?.unwrap_or(DEFAULT_CAPTURE_BYTES);
        context.recorder =
            path_variable(CAPTURE_VARIABLE).map(|directory| Recorder::new(directory.join(&name), most));
        context.meter = path_variable(METER_VARIABLE).map(|directory| Meter::new(directory.join(&name)));
        let context = Arc::new(context);
        context.save_at_exit();
        Ok(Device { context })
    }

    /// Opens a given driver, and lets no variable override the builder.
    #[doc(hidden)]
    pub fn open_driver(self, driver: Arc<dyn Driver>) -> Result<Device> {
        Ok(Device { context: Arc::new(self.context(driver)?) })
    }

    fn context(&self, driver: Arc<dyn Driver>) -> Result<Context> {
        if let Some(layout) = &self.layout {
            ensure!(
                layout.is_general(),
                "the layout `{layout}` names fields or dimensions, so it cannot be every array's"
            );
        }
        let plan = self.plan.as_ref().map(|source| match source {
            PlanSource::File(path) => Plan::load(path),
            PlanSource::Bytes(bytes) => {
                Plan::from_bytes(bytes).map_err(|error| error.context("the embedded plan"))
            }
        });
        let device = &driver.properties().name;
        let plan = plan.transpose()?.filter(|_| self.adapt != Adapt::Off).and_then(|plan| {
            let section = plan.sections.into_iter().find(|section| section.device == *device);
            if section.is_none() {
                tracing::warn!(device, "the plan was made for other devices, and is not used");
            }
            section.map(Arc::new)
        });
        let launches = Arc::new(AtomicU64::new(0));
        let cache = self.cache.clone().or_else(|| path_variable("MATOG_CACHE"));
        Ok(Context {
            loader: Loader::new(driver.clone(), cache.or_else(|| Some(dirs::cache_dir()?.join("matog")))),
            memory: Memory::new(driver.clone(), self.memory_limit),
            driver,
            converter: Default::default(),
            adapt: self.adapt,
            layout: self.layout.clone(),
            tuner: Mutex::new(Tuner::new(self.adapt == Adapt::Live, plan.clone(), launches.clone())),
            timers: Default::default(),
            plan,
            recorder: None,
            meter: None,
            launches,
            planned: 0.into(),
            conversions: 0.into(),
        })
    }
}
