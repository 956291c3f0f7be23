//! A device whose clock and whose failures follow a script, so that no test of tuning depends on a timing.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use matog_runtime::__testing::*;
use matog_runtime::{Device, Error, ErrorKind, Result};

/// Waits until nothing compiles in the background. After each launch, that makes compiling take no time by the
/// script's clock.
pub fn wait_for_compiler(device: &Device) {
    while device.is_compiling() {
        std::thread::sleep(Duration::from_millis(1));
    }
}

/// What a script is told of a launch of the application's.
pub struct Launch<'a> {
    pub kernel: &'a str,
    /// `soa`, `aos` or `aosoa32`, for a kernel whose one array of structs has 4-byte leaves.
    pub layout: &'static str,
    pub grid: &'a Grid,
    pub has_constants: bool,
}

#[derive(Clone)]
pub struct Script {
    /// A launch's seconds. Nothing else takes any.
    pub seconds: Arc<dyn Fn(&Launch) -> f64 + Send + Sync>,
    /// Whether the next allocation fails.
    pub refuses: Arc<dyn Fn() -> bool + Send + Sync>,
    /// Called before each module is loaded, on the thread that has compiled it.
    pub before_load: Arc<dyn Fn() + Send + Sync>,
    /// Kernels run. Otherwise only the time passes.
    pub runs: bool,
}

impl Script {
    pub fn new(seconds: impl Fn(&Launch) -> f64 + Send + Sync + 'static) -> Self {
        Self {
            seconds: Arc::new(seconds),
            refuses: Arc::new(|| false),
            before_load: Arc::new(|| ()),
            runs: true,
        }
    }

    pub fn on(self, driver: Arc<dyn Driver>) -> Arc<dyn Driver> {
        Arc::new(Scripted { driver, script: self, clock: Arc::default() })
    }
}

struct Scripted {
    driver: Arc<dyn Driver>,
    script: Script,
    clock: Arc<Mutex<f64>>,
}

struct Timed {
    module: Box<dyn Module>,
    kernel: String,
    layout: &'static str,
    has_constants: bool,
    script: Script,
    clock: Arc<Mutex<f64>>,
}

impl Module for Timed {
    unsafe fn launch(&self, stream: &dyn Stream, grid: &Grid, parameters: &Parameters) -> Result<()> {
        *self.clock.lock().unwrap() += (self.script.seconds)(&Launch {
            kernel: &self.kernel,
            layout: self.layout,
            grid,
            has_constants: self.has_constants,
        });
        // SAFETY: the caller's.
        if self.script.runs { unsafe { self.module.launch(stream, grid, parameters) } } else { Ok(()) }
    }

    fn symbol(&self, name: &str) -> Result<Option<Address>> {
        self.module.symbol(name)
    }
}

impl Driver for Scripted {
    fn properties(&self) -> &Properties {
        self.driver.properties()
    }

    fn compiler(&self) -> Result<&dyn Compiler> {
        self.driver.compiler()
    }

    fn allocate(&self, bytes: usize) -> Result<Box<dyn Allocation>> {
        if (self.script.refuses)() {
            Err(Error::new(ErrorKind::OutOfMemory, "as scripted"))
        } else {
            self.driver.allocate(bytes)
        }
    }

    unsafe fn load(&self, unit: &Unit, image: &[u8]) -> Result<Box<dyn Module>> {
        (self.script.before_load)();
        // SAFETY: the caller's.
        let module = unsafe { self.driver.load(unit, image) }?;
        // Only an application's kernel has arguments in CUDA's language, or views in OpenCL's.
        if !["matog/arguments.h", "matog_view_"].iter().any(|mark| unit.prelude.contains(mark)) {
            return Ok(module);
        }
        let layout = match (
            ["locate<32>", "locate(32,"].iter().any(|call| unit.prelude.contains(call)),
            unit.prelude.contains("char* s1;"),
        ) {
            (true, _) => "aosoa32",
            (_, true) => "soa",
            _ => "aos",
        };
        let kernel = unit.kernel.clone();
        let has_constants = unit.text().contains("MATOG_FOLDED(");
        let script = self.script.clone();
        let clock = self.clock.clone();
        Ok(Box::new(Timed { module, kernel, layout, has_constants, script, clock }))
    }

    fn has_passed(&self, _: &Mark) -> Result<bool> {
        Ok(true)
    }

    fn seconds(&self, start: &Mark, end: &Mark) -> Result<f64> {
        Ok(end.downcast_ref::<f64>().unwrap() - start.downcast_ref::<f64>().unwrap())
    }

    fn stream(&self) -> &dyn Stream {
        self
    }
}

impl Stream for Scripted {
    unsafe fn zero(&self, to: Address, bytes: usize) -> Result<()> {
        // SAFETY: the caller's.
        unsafe { self.driver.stream().zero(to, bytes) }
    }

    unsafe fn copy(&self, to: Address, from: Address, bytes: usize) -> Result<()> {
        // SAFETY: the caller's.
        unsafe { self.driver.stream().copy(to, from, bytes) }
    }

    unsafe fn upload(&self, to: Address, from: &[u8]) -> Result<()> {
        // SAFETY: the caller's.
        unsafe { self.driver.stream().upload(to, from) }
    }

    unsafe fn download(&self, to: *mut u8, from: Address, bytes: usize) -> Result<()> {
        // SAFETY: the caller's.
        unsafe { self.driver.stream().download(to, from, bytes) }
    }

    fn mark(&self) -> Result<Mark> {
        Ok(Box::new(*self.clock.lock().unwrap()))
    }

    fn mark_again(&self, mark: &mut Mark) -> Result<()> {
        *mark.downcast_mut().unwrap() = *self.clock.lock().unwrap();
        Ok(())
    }

    fn synchronize(&self) -> Result<()> {
        self.driver.stream().synchronize()
    }

    fn handle(&self) -> usize {
        self.driver.stream().handle()
    }
}
