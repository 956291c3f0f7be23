//! A device that times all its work.
//!
//! It holds launches back until the program needs their results, and then queues them at once. So it can time a run of
//! them between two marks, with none of the host's own time in it.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use matog::Result;
use matog_runtime::__testing::*;

/// The name under which changes of layout are counted, also those on the way to and from the host.
pub const CONVERSIONS: &str = "(conversions)";

/// The name under which copies within the device, and clearing, are counted.
const COPIES: &str = "(copies)";

/// The name under which transfers between the host and the device are counted.
pub const TRANSFERS: &str = "(transfers)";

/// On a GPU, a mark between two short launches would distort their time, so all kernels count under this name.
const KERNELS: &str = "(kernels)";

/// Whether a name is that of the program's own kernels.
#[allow(dead_code, reason = "only the suite compares kernels alone")]
pub fn is_kernel(name: &str) -> bool {
    ![CONVERSIONS, COPIES, TRANSFERS].contains(&name)
}

/// The seconds under each name.
pub type Seconds = BTreeMap<Arc<str>, f64>;

type Work = Box<dyn FnOnce() -> Result<()> + Send>;

#[derive(Default)]
struct Log {
    held_back: Vec<(Arc<str>, Work)>,
    /// The marks around each run.
    runs: Vec<(Arc<str>, [Mark; 2])>,
}

#[derive(Clone)]
pub struct Clock {
    driver: Arc<dyn Driver>,
    log: Arc<Mutex<Log>>,
}

impl Clock {
    pub fn new(driver: Arc<dyn Driver>) -> Self {
        Self { driver, log: Arc::default() }
    }

    fn hold_back(&self, name: Arc<str>, work: impl FnOnce() -> Result<()> + Send + 'static) -> Result<()> {
        self.log.lock().unwrap().held_back.push((name, Box::new(work)));
        Ok(())
    }

    /// Queues all that was held back, with marks around each run of one name.
    fn flush(&self) -> Result<()> {
        let Log { held_back, runs } = &mut *self.log.lock().unwrap();
        let mut queue = held_back.drain(..).peekable();
        while let Some((name, work)) = queue.next() {
            let start = self.driver.stream().mark()?;
            work()?;
            while let Some((_, work)) = queue.next_if(|(next, _)| *next == name) {
                work()?;
            }
            runs.push((name, [start, self.driver.stream().mark()?]));
        }
        Ok(())
    }

    fn transfer(&self, work: impl FnOnce() -> Result<()>) -> Result<()> {
        self.flush()?;
        let start = self.driver.stream().mark()?;
        work()?;
        let end = self.driver.stream().mark()?;
        self.log.lock().unwrap().runs.push((TRANSFERS.into(), [start, end]));
        Ok(())
    }

    /// The device's time since the last call.
    pub fn take(&self) -> Result<Seconds> {
        self.flush()?;
        let mut seconds = Seconds::new();
        for (name, [start, end]) in self.log.lock().unwrap().runs.drain(..) {
            *seconds.entry(name).or_default() += self.driver.seconds(&start, &end)?;
        }
        Ok(seconds)
    }
}

struct TimedModule {
    module: Arc<dyn Module>,
    name: Arc<str>,
    clock: Clock,
}

impl Module for TimedModule {
    unsafe fn launch(&self, _: &dyn Stream, grid: &Grid, parameters: &Parameters) -> Result<()> {
        let module = self.module.clone();
        let driver = self.clock.driver.clone();
        let grid = *grid;
        let parameters = parameters.clone();
        // SAFETY: the caller's. The launch keeps its place in the queue, and no memory is freed before it is queued.
        self.clock.hold_back(self.name.clone(), move || unsafe {
            module.launch(driver.stream(), &grid, &parameters)
        })
    }

    fn symbol(&self, name: &str) -> Result<Option<Address>> {
        self.module.symbol(name)
    }
}

/// Work that is held back may name a module's variables.
impl Drop for TimedModule {
    fn drop(&mut self) {
        self.clock.flush().expect("the work that was held back runs");
    }
}

struct TimedAllocation(Box<dyn Allocation>, Clock);

impl Allocation for TimedAllocation {
    fn address(&self) -> Address {
        self.0.address()
    }
}

impl Drop for TimedAllocation {
    fn drop(&mut self) {
        self.1.flush().expect("the work that was held back runs");
    }
}

impl Driver for Clock {
    fn properties(&self) -> &Properties {
        self.driver.properties()
    }

    fn compiler(&self) -> Result<&dyn Compiler> {
        self.driver.compiler()
    }

    fn allocate(&self, bytes: usize) -> Result<Box<dyn Allocation>> {
        Ok(Box::new(TimedAllocation(self.driver.allocate(bytes)?, self.clone())))
    }

    unsafe fn load(&self, unit: &Unit, image: &[u8]) -> Result<Box<dyn Module>> {
        let name = match &*unit.kernel {
            file if file.ends_with(".cu") => CONVERSIONS,
            _ if self.properties().gpu => KERNELS,
            kernel => kernel,
        };
        // SAFETY: the caller's.
        let module = unsafe { self.driver.load(unit, image) }?.into();
        Ok(Box::new(TimedModule { module, name: name.into(), clock: self.clone() }))
    }

    fn has_passed(&self, mark: &Mark) -> Result<bool> {
        self.driver.has_passed(mark)
    }

    fn seconds(&self, start: &Mark, end: &Mark) -> Result<f64> {
        self.driver.seconds(start, end)
    }

    fn stream(&self) -> &dyn Stream {
        self
    }
}

impl Stream for Clock {
    unsafe fn zero(&self, to: Address, bytes: usize) -> Result<()> {
        let driver = self.driver.clone();
        // SAFETY: as for a launch.
        self.hold_back(COPIES.into(), move || unsafe { driver.stream().zero(to, bytes) })
    }

    unsafe fn copy(&self, to: Address, from: Address, bytes: usize) -> Result<()> {
        let driver = self.driver.clone();
        // SAFETY: as for a launch.
        self.hold_back(COPIES.into(), move || unsafe { driver.stream().copy(to, from, bytes) })
    }

    unsafe fn upload(&self, to: Address, from: &[u8]) -> Result<()> {
        // SAFETY: the caller's.
        self.transfer(|| unsafe { self.driver.stream().upload(to, from) })
    }

    unsafe fn download(&self, to: *mut u8, from: Address, bytes: usize) -> Result<()> {
        // SAFETY: the caller's.
        self.transfer(|| unsafe { self.driver.stream().download(to, from, bytes) })
    }

    fn mark(&self) -> Result<Mark> {
        self.flush()?;
        self.driver.stream().mark()
    }

    fn mark_again(&self, mark: &mut Mark) -> Result<()> {
        self.flush()?;
        self.driver.stream().mark_again(mark)
    }

    fn synchronize(&self) -> Result<()> {
        self.flush()?;
        self.driver.stream().synchronize()
    }
}
