//! Opens a device, as the program and the environment say.

use std::path::PathBuf;
use std::str::FromStr;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};

use cudarc::driver::CudaStream;
use parking_lot::Mutex;

use super::meter::{METER_VARIABLE, Meter};
use super::tuner::Tuner;
use super::{Context, Device, Embedded, Loader, Memory};
use crate::backend::cuda::Cuda;
use crate::backend::{self, Driver, Properties};
use crate::capture::{CAPTURE_BYTES_VARIABLE, CAPTURE_VARIABLE, DEFAULT_CAPTURE_BYTES, Recorder};
use crate::convert::Converter;
use crate::error::ensure;
use crate::plan::{Plan, Section};
use crate::region::{Journal, VISITS_VARIABLE};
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
    strict: bool,
    stream: Option<Arc<CudaStream>>,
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

    /// Chooses the `cuda` backend, and queues all work on a stream that the program already has. See
    /// [`cuda`](crate::cuda).
    pub fn cuda_stream(mut self, stream: Arc<CudaStream>) -> Self {
        self.stream = Some(stream);
        self.backend(Backend::Cuda)
    }

    /// Makes it an error if the plan does not match (`MATOG_STRICT`, `true` or `false`): if there is none for
    /// this model of device, if it does not know a kernel that is launched, or if it holds code and lacks
    /// some that is needed.
    pub fn strict(mut self, strict: bool) -> Self {
        self.strict = strict;
        self
    }

    /// Follows the plan in a file (`MATOG_PLAN`). A plan may hold code, so trust it as you would a program.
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
            strict: variable("MATOG_STRICT")?.unwrap_or(self.strict),
            ..self
        };
        // A capture is of the kernels as the program states them, and would spoil any timing.
        let is_held_back = builder.adapt == Adapt::Live && path_variable(CAPTURE_VARIABLE).is_some();
        let builder = Self { adapt: if is_held_back { Adapt::Plan } else { builder.adapt }, ..builder };
        let driver = match (builder.backend, &builder.stream) {
            (Some(Backend::Cuda), Some(stream)) => Arc::new(Cuda::open(Some(stream.clone()))?),
            (backend, _) => backend::open(backend)?,
        };
        let mut context = builder.context(driver)?;
        // The CPU can at least hold arrays without a compiler, and looking for one takes a while there.
        if context.properties().backend != Backend::Host && !context.loader.has_bundle() {
            context.loader.check_compiler()?;
        }

        static OPENED: AtomicUsize = AtomicUsize::new(0);
        let name = format!("{}-{}", std::process::id(), OPENED.fetch_add(1, Ordering::Relaxed));
        let most = variable(CAPTURE_BYTES_VARIABLE)?.unwrap_or(DEFAULT_CAPTURE_BYTES);
        context.recorder =
            path_variable(CAPTURE_VARIABLE).map(|directory| Recorder::new(directory.join(&name), most));
        context.meter = path_variable(METER_VARIABLE).map(|directory| Meter::new(directory.join(&name)));
        context.journal = path_variable(VISITS_VARIABLE).map(|directory| Journal::new(directory.join(&name)));
        let context = Arc::new(context);
        context.save_at_exit();
        Ok(Device { context, symbols: Arc::default() })
    }

    /// Opens a given driver, and lets no variable override the builder.
    #[doc(hidden)]
    pub fn open_driver(self, driver: Arc<dyn Driver>) -> Result<Device> {
        Ok(Device { context: Arc::new(self.context(driver)?), symbols: Arc::default() })
    }

    /// The parts of the plan that are for this device.
    fn planned(&self, device: &Properties) -> Result<(Option<Section>, Embedded)> {
        let Plan { mut sections, code } = match &self.plan {
            Some(PlanSource::File(path)) => Plan::load(path)?,
            Some(PlanSource::Bytes(bytes)) => {
                Plan::from_bytes(bytes).map_err(|error| error.context("the embedded plan"))?
            }
            None => {
                ensure!(!self.strict, "strict mode needs a plan, and none is named");
                return Ok((None, Embedded::default()));
            }
        };
        let devices =
            Vec::from_iter(sections.iter().map(|section| format!("`{}`", section.device.name))).join(", ");
        let own = sections.iter().position(|section| section.device.name == device.name);
        ensure!(
            own.is_some() || !self.strict,
            "in strict mode, the plan must be for `{}`, but it is for {devices}",
            device.name
        );
        let section = match own {
            Some(own) => Some(sections.swap_remove(own)),
            None => Section::borrowed(sections, device),
        };
        if section.is_none() {
            tracing::warn!(
                device = device.name,
                "the plan was made for other kinds of device, and is not used"
            );
        }
        let architectures = Vec::from_iter(code.iter().map(|bundle| bundle.architecture.clone()));
        let runnable = code.into_iter().filter(|bundle| bundle.runs_on(device));
        let bundle = runnable.max_by_key(|bundle| bundle.features.len());
        let is_all = self.strict && !architectures.is_empty();
        ensure!(
            !is_all || bundle.is_some(),
            "in strict mode, the plan's code must run on `{}`, but it is for {}; run `matog tune --embed-code` here",
            device.name,
            architectures.join(", ")
        );
        Ok((section, Embedded { bundle, architectures, is_all }))
    }

    fn context(&self, driver: Arc<dyn Driver>) -> Result<Context> {
        if let Some(layout) = &self.layout {
            ensure!(
                layout.is_general(),
                "the layout `{layout}` names fields or dimensions, so it cannot be every array's"
            );
        }
        let (section, embedded) = self.planned(driver.properties())?;
        let known = section.as_ref().filter(|_| self.strict).map(Section::signatures);
        let plan = section.filter(|_| self.adapt != Adapt::Off).map(Arc::new);
        let is_held = self.adapt == Adapt::Live && plan.as_ref().is_some_and(|plan| plan.is_fixed);
        let adapt = if is_held { Adapt::Plan } else { self.adapt };
        let launches = Arc::new(AtomicU64::new(0));
        let cache = self.cache.clone().or_else(|| path_variable("MATOG_CACHE"));
        Ok(Context {
            loader: Loader::new(
                driver.clone(),
                cache.or_else(|| Some(dirs::cache_dir()?.join("matog"))),
                embedded,
            ),
            memory: Memory::new(driver.clone(), self.memory_limit),
            converter: Converter::new(driver.properties().backend.language()),
            driver,
            adapt,
            layout: self.layout.clone(),
            tuner: Mutex::new(Tuner::new(adapt == Adapt::Live, plan.clone(), launches.clone())),
            timers: Default::default(),
            plan,
            known,
            recorder: None,
            meter: None,
            journal: None,
            whole: Mutex::default(),
            launches,
            planned: 0.into(),
            conversions: 0.into(),
        })
    }
}
