//! Turns units into loaded modules: from memory, from the plan, from the cache on disk, or by compiling.

use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, OnceLock, Weak, mpsc};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use crate::backend::{Compiler, Driver, Module};
use crate::codegen::Unit;
use crate::file::Format;
use crate::plan::Bundle;
use crate::sync::lock;
use crate::{Error, ErrorKind, Result};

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
        let mut failure = lock(&code.failure);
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
        *failure = module.as_ref().err().filter(lasts).cloned();
        code.settled.store(true, Ordering::Release);
        module
    }
}

type Queue = mpsc::Sender<Weak<Code>>;

pub(crate) struct Loader {
    compiling: Compiling,
    /// The thread that compiles in the background, once one is needed.
    background: OnceLock<Option<(Queue, JoinHandle<()>)>>,
    closing: Arc<AtomicBool>,
    /// The jobs that it has been given and not finished.
    backlog: Arc<AtomicUsize>,
    spent: Mutex<Duration>,
}

impl Loader {
    pub fn new(driver: Arc<dyn Driver>, cache: Option<PathBuf>, embedded: Embedded) -> Self {
        Self {
            compiling: Compiling { driver, cache, embedded: Arc::new(embedded) },
            background: OnceLock::new(),
            closing: Arc::default(),
            backlog: Arc::default(),
            spent: Mutex::default(),
        }
    }

    /// The code's module, compiled now if need be.
    pub fn load<'a>(&self, code: &'a Code) -> Result<&'a dyn Module> {
        if let Some(module) = code.module.get() {
            return Ok(&**module);
        }
        let (start, module) = (Instant::now(), self.compiling.load(code));
        *lock(&self.spent) += start.elapsed();
        module
    }

    /// How long the program has waited for code.
    pub fn spent(&self) -> Duration {
        *lock(&self.spent)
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
        self.backlog.load(Ordering::Relaxed) > 0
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
        let background = self.background.get_or_init(|| {
            let (sender, jobs) = mpsc::channel::<Weak<Code>>();
            let (compiling, closing, backlog) =
                (self.compiling.clone(), self.closing.clone(), self.backlog.clone());
            let work = move || {
                for code in jobs.iter().take_while(|_| !closing.load(Ordering::Relaxed)) {
                    // Whoever needs the code next is told of a failure.
                    code.upgrade().inspect(|code| drop(compiling.load(code)));
                    backlog.fetch_sub(1, Ordering::Relaxed);
                }
            };
            Some((sender, std::thread::Builder::new().name("matog-compile".to_owned()).spawn(work).ok()?))
        });
        self.backlog.fetch_add(1, Ordering::Relaxed);
        let is_sent =
            background.as_ref().is_some_and(|(sender, _)| sender.send(Arc::downgrade(code)).is_ok());
        self.backlog.fetch_sub(usize::from(!is_sent), Ordering::Relaxed);
        !is_sent
    }
}

impl Drop for Loader {
    fn drop(&mut self) {
        self.closing.store(true, Ordering::Relaxed);
        if let Some((sender, thread)) = self.background.take().flatten() {
            drop(sender);
            let _ = thread.join();
        }
    }
}
