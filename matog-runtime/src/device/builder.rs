//! Opens a device, as the program and the environment say.

use std::path::PathBuf;
use std::str::FromStr;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use cudarc::driver::CudaStream;

use super::handle::Device;
use super::planned::{PlanSource, code_for, section_for};
use super::properties::DeviceProperties;
use crate::backend::cuda::Cuda;
use crate::backend::{self, Driver};
use crate::capture::{CAPTURE_BYTES_VARIABLE, CAPTURE_VARIABLE, DEFAULT_CAPTURE_BYTES, VISITS_VARIABLE};
use crate::error::ensure;
use crate::layout::Layout;
use crate::properties::Backend;
use crate::services::{
    Adapt, Context, DEFAULT_CACHE_BYTES, DiskCache, Embedded, Learned, Limits, Loader, METER_VARIABLE,
    RecordingPaths, Tuning,
};
use crate::{Error, Result};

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
    cache_limit: Option<u64>,
    remembers: bool,
    limits: Limits,
    ordinal: usize,
    strict: bool,
    stream: Option<Arc<CudaStream>>,
}

fn path_variable(name: &str) -> Option<PathBuf> {
    std::env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from)
}

fn variable<T: FromStr<Err: std::fmt::Display>>(name: &str) -> Result<Option<T>> {
    let Some(text) = path_variable(name) else { return Ok(None) };
    let text = text.to_string_lossy();
    let value = text.parse().map_err(|error| Error::invalid(error).context(format_args!("{name}={text}")))?;
    Ok(Some(value))
}

/// Where the `matog` command wants the files of the next device that is opened.
fn recording_paths() -> Result<RecordingPaths> {
    static OPENED: AtomicUsize = AtomicUsize::new(0);
    let name = format!("{}-{}", std::process::id(), OPENED.fetch_add(1, Ordering::Relaxed));
    let path = |variable| path_variable(variable).map(|directory| directory.join(&name));
    let most_bytes = variable(CAPTURE_BYTES_VARIABLE)?.unwrap_or(DEFAULT_CAPTURE_BYTES);
    Ok(RecordingPaths {
        capture: path(CAPTURE_VARIABLE).map(|directory| (directory, most_bytes)),
        visits: path(VISITS_VARIABLE),
        meter: path(METER_VARIABLE),
    })
}

impl DeviceBuilder {
    /// Chooses the backend (`MATOG_BACKEND`). The default is a GPU if there is one, and else the CPU.
    pub fn backend(mut self, backend: Backend) -> Self {
        self.backend = Some(backend);
        self
    }

    /// Chooses the device that has this place in the backend's [list](Self::list). The default is 0.
    ///
    /// A [stream](Self::cuda_stream) decides the GPU instead, if one is given.
    pub fn ordinal(mut self, ordinal: usize) -> Self {
        self.ordinal = ordinal;
        self
    }

    /// Describes the devices that this builder can choose from, and opens none.
    ///
    /// ```
    /// use matog::Device;
    ///
    /// for (ordinal, properties) in Device::builder().list()?.iter().enumerate() {
    ///     let device = Device::builder().ordinal(ordinal).open()?;
    ///     assert_eq!(device.name(), properties.name());
    /// }
    /// # Ok::<(), matog::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// A variable has a wrong value, or the backend is unusable.
    pub fn list(self) -> Result<Vec<DeviceProperties>> {
        Ok(backend::list(self.with_variables()?.backend)?.into_iter().map(DeviceProperties).collect())
    }

    /// Chooses the `cuda` backend, and makes a stream that the program already has the default queue. See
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

    /// Keeps the cache to about this many bytes (`MATOG_CACHE_BYTES`), by removing what has gone unused for longest.
    /// The default is 1 GiB.
    pub fn cache_limit(mut self, bytes: u64) -> Self {
        self.cache_limit = Some(bytes);
        self
    }

    /// Keeps what live tuning learns in the cache, and starts from what this executable last learned there
    /// (`MATOG_REMEMBER`, `true` or `false`). Several processes may do so at once.
    pub fn remember(mut self, remember: bool) -> Self {
        self.remembers = remember;
        self
    }

    /// Transfers arrays of all layouts with one kernel, which is slower but saves compiles.
    #[doc(hidden)]
    pub fn saving_compiles(mut self) -> Self {
        self.limits.saves_compiles = true;
        self
    }

    /// Moves at most this many bytes at a time in a transfer, so that a test's small arrays have several chunks.
    #[doc(hidden)]
    pub fn chunk_bytes(mut self, bytes: usize) -> Self {
        self.limits.chunk_bytes = Some(bytes.max(1));
        self
    }

    /// Uses at most this many bytes of the device's memory, conversions and transfers included.
    pub fn memory_limit(mut self, bytes: usize) -> Self {
        self.limits.memory = Some(bytes);
        self
    }

    /// Opens the device.
    ///
    /// # Errors
    ///
    /// A variable has a wrong value, the plan cannot be read, or there is no such device. A GPU that is
    /// present but lacks its driver or NVRTC is an error, and no reason to use the CPU.
    pub fn open(self) -> Result<Device> {
        let builder = self.with_variables()?;
        let driver = match (builder.backend, &builder.stream) {
            (Some(Backend::Cuda), Some(stream)) => Arc::new(Cuda::on_stream(stream.clone())?),
            (backend, _) => backend::open_at(backend, builder.ordinal)?,
        };
        let (tuning, loader) = builder.read_plan(&driver)?;
        // The CPU can at least hold arrays without a compiler, and looking for one takes a while there.
        if driver.properties().backend != Backend::Host && !loader.has_bundle() {
            loader.check_compiler()?;
        }
        let context = Context::new(driver, loader, builder.limits, tuning, recording_paths()?);
        let ordinal = builder.stream.as_ref().map_or(builder.ordinal, |stream| stream.context().ordinal());
        Ok(Device { context, symbols: Arc::default(), ordinal })
    }

    /// Opens a given driver, and lets no variable override the builder.
    #[doc(hidden)]
    pub fn open_driver(self, driver: Arc<dyn Driver>) -> Result<Device> {
        let (tuning, loader) = self.read_plan(&driver)?;
        let context = Context::new(driver, loader, self.limits, tuning, RecordingPaths::default());
        Ok(Device { context, symbols: Arc::default(), ordinal: self.ordinal })
    }

    fn with_variables(self) -> Result<Self> {
        let mut builder = Self {
            backend: variable("MATOG_BACKEND")?.or(self.backend),
            plan: path_variable("MATOG_PLAN").map(PlanSource::File).or(self.plan),
            layout: variable("MATOG_LAYOUT")?.or(self.layout),
            adapt: variable("MATOG_ADAPT")?.unwrap_or(self.adapt),
            cache: path_variable("MATOG_CACHE").or(self.cache),
            cache_limit: variable("MATOG_CACHE_BYTES")?.or(self.cache_limit),
            remembers: variable("MATOG_REMEMBER")?.unwrap_or(self.remembers),
            strict: variable("MATOG_STRICT")?.unwrap_or(self.strict),
            ..self
        };
        // A capture is of the kernels as the program states them, and would spoil any timing.
        if builder.adapt == Adapt::Live && path_variable(CAPTURE_VARIABLE).is_some() {
            builder.adapt = Adapt::Plan;
        }
        Ok(builder)
    }

    /// Makes the two services that depend on the plan.
    fn read_plan(&self, driver: &Arc<dyn Driver>) -> Result<(Tuning, Loader)> {
        if let Some(layout) = &self.layout {
            ensure!(
                layout.is_general(),
                "the layout `{layout}` names fields or dimensions, so it cannot be every array's; give it to one with `Array::pin`"
            );
        }
        ensure!(self.plan.is_some() || !self.strict, "strict mode needs a plan, and none is named");
        let mut section = None;
        let mut embedded = Embedded::default();
        if let Some(source) = &self.plan {
            let plan = source.load()?;
            section = section_for(driver.properties(), plan.sections, self.strict)?;
            embedded = code_for(driver.properties(), plan.code, self.strict)?;
            embedded.headers = Arc::new(plan.headers);
        }
        let default_cache = || Some(dirs::cache_dir()?.join("matog"));
        let directory = self.cache.clone().or_else(|| path_variable("MATOG_CACHE")).or_else(default_cache);
        let limit = self.cache_limit.unwrap_or(DEFAULT_CACHE_BYTES);
        let cache = directory.map(|directory| Arc::new(DiskCache::new(directory, limit)));
        let remembering = cache.clone().filter(|_| self.remembers);
        let learned = remembering.map(|cache| Learned::new(cache, driver.properties(), section.as_ref()));
        let tuning = Tuning::new(self.adapt, self.layout.clone(), section, self.strict, learned);
        Ok((tuning, Loader::new(driver.clone(), cache, embedded)))
    }
}
