//! Turns units into loaded modules: from memory, from the plan, from the cache on disk, or by compiling.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::background::{Background, guard_main_thread};
use super::disk_cache::DiskCache;
use super::uses::Uses;
use crate::backend::{Compiler, Driver, Module};
use crate::codegen::Unit;
use crate::file::{Digest, Format};
use crate::plan::Bundle;
use crate::source::Files;
use crate::{Error, ErrorKind, Result, cancel};

const ENTRY: Format = Format::plain("compiled kernel", b"MATOGBIN");

/// A unit, and its module once there is one.
pub(crate) struct Code {
    unit: Unit,
    module: OnceLock<Arc<dyn Module>>,
    /// Held while compiling. It keeps a failure that another attempt would only repeat.
    failure: Mutex<Option<Error>>,
    /// It has been asked for in the background.
    started: AtomicBool,
    /// Loading it will not wait for a compiler.
    ready: AtomicBool,
    launched: AtomicBool,
    /// Held while the module's variables and constant buffers are filled and used.
    pub globals_in_use: Mutex<()>,
    /// Those of its variables and constant buffers.
    pub uses: Uses,
}

impl Code {
    pub fn new(unit: Unit) -> Arc<Self> {
        Arc::new(Self {
            unit,
            module: OnceLock::new(),
            failure: Mutex::default(),
            started: false.into(),
            ready: false.into(),
            launched: false.into(),
            globals_in_use: Mutex::default(),
            uses: Uses::default(),
        })
    }

    /// Notes a launch, and says whether it is the first, whose time includes loading the code.
    pub fn is_first_launch(&self) -> bool {
        !self.launched.load(Ordering::Relaxed) && !self.launched.swap(true, Ordering::Relaxed)
    }
}

/// The places that compiled code comes from.
#[derive(Clone)]
struct ImageSources {
    driver: Arc<dyn Driver>,
    cache: Option<Arc<DiskCache>>,
    embedded: Arc<Embedded>,
}

/// The code in a plan.
#[derive(Default)]
pub(crate) struct Embedded {
    /// What runs on this device.
    pub bundle: Option<Bundle>,
    /// The architectures of all its code.
    pub architectures: Vec<String>,
    /// No other code may be used.
    pub is_exclusive: bool,
    /// The headers that its code was made from.
    pub headers: Arc<Files>,
}

impl ImageSources {
    fn image(&self, unit: &Unit) -> Option<&[u8]> {
        let bundle = self.embedded.bundle.as_ref()?;
        bundle.images.get(&bundle.backend.key(unit)).map(Vec::as_slice)
    }

    fn compiler(&self) -> Result<&dyn Compiler> {
        let Embedded { bundle, architectures, is_exclusive, .. } = &*self.embedded;
        let lack = match bundle {
            Some(_) => {
                "the plan lacks this code, so capture a run that needs it and embed the code again".to_owned()
            }
            None => format!("the plan's code is for {}, and does not run here", architectures.join(", ")),
        };
        if *is_exclusive {
            return Err(Error::new(ErrorKind::Unavailable, format!("in strict mode, {lack}")));
        }
        if architectures.is_empty() {
            return self.driver.compiler();
        }
        self.driver.compiler().map_err(|error| error.context(format_args!("{lack}; or else")))
    }

    /// The cache, and the unit's key in it.
    fn entry(&self, unit: &Unit) -> Option<(&DiskCache, Digest)> {
        Some((self.cache.as_ref()?, unit.key(self.compiler().ok()?.identity())))
    }

    /// Whether loading the unit would wait for no compiler.
    fn is_at_hand(&self, unit: &Unit) -> bool {
        self.image(unit).is_some()
            || self.compiler().is_err()
            || self.entry(unit).is_some_and(|(cache, key)| cache.contains(key))
    }

    fn cached(&self, unit: &Unit) -> Option<Box<dyn Module>> {
        let (cache, key) = self.entry(unit)?;
        let image = cache.read(key, |path| ENTRY.read(path))?.payload;
        // SAFETY: the file's name is a hash of the unit and the compiler, and its checksum is right.
        unsafe { self.driver.load(unit, &image) }.ok()
    }

    fn compiled(&self, unit: &Unit) -> Result<Box<dyn Module>> {
        let image = self.compiler()?.compile(unit)?;
        if let Some((cache, key)) = self.entry(unit)
            && let Err(error) = cache.write(key, |path| ENTRY.write(path, &image))
        {
            tracing::warn!(%error, "a compiled kernel is not cached");
        }
        if cancel::is_cancelled() {
            return Err(Error::new(ErrorKind::Unavailable, "the compile was cancelled"));
        }
        // SAFETY: this driver's compiler has just made the image of the unit.
        unsafe { self.driver.load(unit, &image) }
    }

    /// A driver may refuse the plan's code, say because a newer toolkit made it. Then it is compiled here.
    fn embedded_or_compiled(&self, unit: &Unit, image: &[u8]) -> Result<Box<dyn Module>> {
        // SAFETY: the key is a hash of the unit, the plan's checksum is right, and the device has all that the
        // image needs. Whoever names a plan trusts its code.
        let refusal = match unsafe { self.driver.load(unit, image) } {
            Ok(module) => return Ok(module),
            Err(error) => error.context("the plan's code does not load"),
        };
        if self.embedded.is_exclusive {
            return Err(refusal.context("in strict mode"));
        }
        if let Err(missing) = self.driver.compiler() {
            return Err(Error::new(refusal.kind(), format_args!("{refusal}; or else: {missing}")));
        }
        tracing::warn!(error = %refusal, "the code is compiled again");
        self.cached_or_compiled(unit)
    }

    fn cached_or_compiled(&self, unit: &Unit) -> Result<Box<dyn Module>> {
        self.cached(unit).map_or_else(|| self.compiled(unit), Ok)
    }

    /// Whether another attempt to load the unit would fail in the same way.
    fn is_permanent(&self, unit: &Unit, error: &Error) -> bool {
        let has_no_source = || self.image(unit).is_none() && self.compiler().is_err();
        matches!(error.kind(), ErrorKind::Compile | ErrorKind::Unsupported) || has_no_source()
    }

    fn load<'a>(&self, code: &'a Code) -> Result<&'a Arc<dyn Module>> {
        let mut failure = code.failure.lock();
        if let Some(module) = code.module.get() {
            return Ok(module);
        }
        if let Some(error) = &*failure {
            return Err(error.clone());
        }
        let outcome = match self.image(&code.unit) {
            Some(image) => self.embedded_or_compiled(&code.unit, image),
            None => self.cached_or_compiled(&code.unit),
        };
        let module = outcome.map(|module| code.module.get_or_init(|| module.into()));
        // A compiler that is stopped may report that as the kernel's fault.
        if let Err(error) = &module
            && self.is_permanent(&code.unit, error)
            && !cancel::is_cancelled()
        {
            *failure = Some(error.clone());
        }
        code.ready.store(true, Ordering::Release);
        module
    }
}

pub(crate) struct Loader {
    sources: ImageSources,
    background: Background,
    spent: Mutex<Duration>,
}

impl Loader {
    pub fn new(driver: Arc<dyn Driver>, cache: Option<Arc<DiskCache>>, embedded: Embedded) -> Self {
        guard_main_thread();
        Self {
            sources: ImageSources { driver, cache, embedded: Arc::new(embedded) },
            background: Background::default(),
            spent: Mutex::default(),
        }
    }

    /// The code's module, compiled now if need be.
    pub fn load<'a>(&self, code: &'a Code) -> Result<&'a Arc<dyn Module>> {
        if let Some(module) = code.module.get() {
            return Ok(module);
        }
        let start = Instant::now();
        let module = self.sources.load(code);
        *self.spent.lock() += start.elapsed();
        module
    }

    /// How long the program has waited for code.
    pub fn spent(&self) -> Duration {
        *self.spent.lock()
    }

    /// Whether the plan has code for this device.
    pub fn has_bundle(&self) -> bool {
        self.sources.embedded.bundle.is_some()
    }

    /// The headers that the plan's code was made from.
    pub fn embedded_headers(&self) -> &Arc<Files> {
        &self.sources.embedded.headers
    }

    /// Fails unless there is a compiler that may be used.
    pub fn check_compiler(&self) -> Result<()> {
        self.sources.compiler().map(drop)
    }

    /// Whether anything is compiling in the background.
    pub fn is_busy(&self) -> bool {
        self.background.is_busy()
    }

    /// Whether [`Self::load`] would answer without waiting for a compiler.
    pub fn is_ready(&self, code: &Code) -> bool {
        code.ready.load(Ordering::Acquire) || self.sources.is_at_hand(&code.unit)
    }

    /// Whether the code has yet to be given to a compiler.
    pub fn needs_compile(&self, code: &Code) -> bool {
        !code.started.load(Ordering::Relaxed) && !self.is_ready(code)
    }

    /// Loads all this code, with the background thread's help.
    pub fn load_all(&self, needed: &[Arc<Code>]) -> Result<()> {
        // The two threads work from opposite ends.
        for code in needed.iter().skip(1).rev() {
            self.is_ready_or_start(code);
        }
        needed.iter().try_for_each(|code| self.load(code).map(drop))
    }

    /// Whether [`Self::load`] would answer without waiting for a compiler. If not, the code is
    /// compiled in the background.
    pub fn is_ready_or_start(&self, code: &Arc<Code>) -> bool {
        if code.ready.load(Ordering::Acquire) || code.started.swap(true, Ordering::Relaxed) {
            return code.ready.load(Ordering::Acquire);
        }
        let sources = &self.sources;
        if sources.is_at_hand(&code.unit) {
            code.ready.store(true, Ordering::Release);
            return true;
        }
        let sources = sources.clone();
        let code = Arc::downgrade(code);
        let job = move || {
            if let Some(code) = code.upgrade() {
                // Whoever needs the code next is told of a failure.
                let _ = sources.load(&code);
            }
        };
        !self.background.start(job)
    }
}
