//! Turns units into loaded modules: from memory, from the plan, from the cache on disk, or by compiling.

use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::background::{Background, guard_main_thread};
use crate::backend::{Compiler, Driver, Module};
use crate::codegen::Unit;
use crate::file::Format;
use crate::plan::Bundle;
use crate::{Error, ErrorKind, Result, cancel};

const ENTRY: Format = Format { name: "compiled kernel", magic: *b"MATOGBIN", version: 1 };

/// A unit, and its module once there is one.
pub(crate) struct Code {
    unit: Unit,
    module: OnceLock<Box<dyn Module>>,
    /// Held while compiling. It keeps a failure that another attempt would only repeat.
    failure: Mutex<Option<Error>>,
    started: AtomicBool,
    settled: AtomicBool,
    launched: AtomicBool,
    /// Held while the module's constant buffers are filled and used.
    pub constants: Mutex<()>,
}

impl Code {
    pub fn new(unit: Unit) -> Arc<Self> {
        let (started, settled, launched) = Default::default();
        Arc::new(Self {
            unit,
            module: OnceLock::new(),
            failure: Mutex::default(),
            started,
            settled,
            launched,
            constants: Mutex::default(),
        })
    }

    /// Notes a launch, and says whether it is the first, whose time includes loading the code.
    pub fn is_first_launch(&self) -> bool {
        !self.launched.load(Ordering::Relaxed) && !self.launched.swap(true, Ordering::Relaxed)
    }
}

#[derive(Clone)]
struct Compiling {
    driver: Arc<dyn Driver>,
    cache: Option<PathBuf>,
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
    pub is_all: bool,
}

impl Compiling {
    fn image(&self, unit: &Unit) -> Option<&[u8]> {
        self.embedded
            .bundle
            .as_ref()
            .and_then(|bundle| Some(&**bundle.images.get(&bundle.backend.key(unit))?))
    }

    fn compiler(&self) -> Result<&dyn Compiler> {
        let Embedded { bundle, architectures, is_all } = &*self.embedded;
        let lack = match bundle {
            Some(_) => {
                "the plan lacks this code, so capture a run that needs it and embed the code again".to_owned()
            }
            None => format!("the plan's code is for {}, and does not run here", architectures.join(", ")),
        };
        match is_all {
            true => Err(Error::new(ErrorKind::Unavailable, format!("in strict mode, {lack}"))),
            false if architectures.is_empty() => self.driver.compiler(),
            false => self.driver.compiler().map_err(|error| error.context(format_args!("{lack}; or else"))),
        }
    }

    fn path(&self, unit: &Unit) -> Option<PathBuf> {
        let identity = self.compiler().ok()?.identity();
        Some(self.cache.as_ref()?.join(unit.key(identity).to_string()))
    }

    /// A damaged or missing entry is a miss.
    fn cached(&self, unit: &Unit) -> Option<Box<dyn Module>> {
        let image = ENTRY.read(&self.path(unit)?).ok()?;
        // SAFETY: the file's name is a hash of the unit and the compiler, and its checksum is right.
        unsafe { self.driver.load(unit, &image) }.ok()
    }

    fn compiled(&self, unit: &Unit) -> Result<Box<dyn Module>> {
        let image = self.compiler()?.compile(unit)?;
        if let Some((directory, path)) = self.cache.as_ref().zip(self.path(unit)) {
            let created = std::fs::create_dir_all(directory).map_err(|error| Error::file(directory, error));
            if let Err(error) = created.and_then(|()| ENTRY.write(&path, &image)) {
                tracing::warn!(%error, "a compiled kernel is not cached");
            }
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
        if self.embedded.is_all {
            return Err(refusal.context("in strict mode"));
        }
        if let Err(missing) = self.driver.compiler() {
            return Err(Error::new(refusal.kind(), format_args!("{refusal}; or else: {missing}")));
        }
        tracing::warn!(error = %refusal, "the code is compiled again");
        self.cached(unit).map_or_else(|| self.compiled(unit), Ok)
    }

    fn load<'a>(&self, code: &'a Code) -> Result<&'a dyn Module> {
        let mut failure = code.failure.lock();
        if let Some(module) = code.module.get() {
            return Ok(&**module);
        }
        failure.clone().map_or(Ok(()), Err)?;
        let outcome = match self.image(&code.unit) {
            Some(image) => self.embedded_or_compiled(&code.unit, image),
            None => self.cached(&code.unit).map_or_else(|| self.compiled(&code.unit), Ok),
        };
        let module = outcome.map(|module| &**code.module.get_or_init(|| module));
        let lasts = |error: &&Error| {
            matches!(error.kind(), ErrorKind::Compile | ErrorKind::Unsupported)
                || self.image(&code.unit).is_none() && self.compiler().is_err()
        };
        // A compiler that is stopped may report that as the kernel's fault.
        *failure = module.as_ref().err().filter(lasts).filter(|_| !cancel::is_cancelled()).cloned();
        code.settled.store(true, Ordering::Release);
        module
    }
}

pub(crate) struct Loader {
    compiling: Compiling,
    background: Background,
    spent: Mutex<Duration>,
}

impl Loader {
    pub fn new(driver: Arc<dyn Driver>, cache: Option<PathBuf>, embedded: Embedded) -> Self {
        guard_main_thread();
        Self {
            compiling: Compiling { driver, cache, embedded: Arc::new(embedded) },
            background: Background::default(),
            spent: Mutex::default(),
        }
    }

    /// The code's module, compiled now if need be.
    pub fn load<'a>(&self, code: &'a Code) -> Result<&'a dyn Module> {
        if let Some(module) = code.module.get() {
            return Ok(&**module);
        }
        let start = Instant::now();
        let module = self.compiling.load(code);
        *self.spent.lock() += start.elapsed();
        module
    }

    /// How long the program has waited for code.
    pub fn spent(&self) -> Duration {
        *self.spent.lock()
    }

    /// Whether the plan has code for this device.
    pub fn has_bundle(&self) -> bool {
        self.compiling.embedded.bundle.is_some()
    }

    /// Fails unless there is a compiler that may be used.
    pub fn check_compiler(&self) -> Result<()> {
        self.compiling.compiler().map(drop)
    }

    /// Whether anything is compiling in the background.
    pub fn is_busy(&self) -> bool {
        self.background.is_busy()
    }

    /// Whether [`Self::load`] would answer without waiting for a compiler. If not, the code is
    /// compiled in the background.
    pub fn is_ready_or_start(&self, code: &Arc<Code>) -> bool {
        if code.settled.load(Ordering::Acquire) || code.started.swap(true, Ordering::Relaxed) {
            return code.settled.load(Ordering::Acquire);
        }
        let compiling = &self.compiling;
        let is_cached = || compiling.path(&code.unit).is_some_and(|path| path.exists());
        if compiling.image(&code.unit).is_some() || compiling.compiler().is_err() || is_cached() {
            code.settled.store(true, Ordering::Release);
            return true;
        }
        let compiling = compiling.clone();
        let code = Arc::downgrade(code);
        let job = move || {
            if let Some(code) = code.upgrade() {
                // Whoever needs the code next is told of a failure.
                let _ = compiling.load(&code);
            }
        };
        !self.background.start(job)
    }
}
