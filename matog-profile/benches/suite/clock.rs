//! A device that times all its work, by kernel.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use matog::Result;
use matog_runtime::__testing::*;

/// The name under which conversions, copies and transfers are counted.
pub const MOVING: &str = "(moving data)";

/// A kernel's name, and the marks around one launch.
type Interval = (Arc<str>, [Mark; 2]);

#[derive(Clone)]
pub struct Clock {
    driver: Arc<dyn Driver>,
    marks: Arc<Mutex<Vec<Interval>>>,
}

impl Clock {
    pub fn new(driver: Arc<dyn Driver>) -> Self {
        Self { driver, marks: Arc::default() }
    }

    fn timed(&self, name: Arc<str>, work: impl FnOnce() -> Result<()>) -> Result<()> {
        let start = self.driver.mark()?;
        work()?;
        let end = self.driver.mark()?;
        self.marks.lock().unwrap().push((name, [start, end]));
        Ok(())
    }

    /// The seconds of each launch of each kernel since the last call.
    pub fn take(&self) -> Result<BTreeMap<Arc<str>, Vec<f64>>> {
        let mut seconds = BTreeMap::<_, Vec<_>>::new();
        for (name, [start, end]) in self.marks.lock().unwrap().drain(..) {
            seconds.entry(name).or_default().push(self.driver.seconds(&start, &end)?);
        }
        Ok(seconds)
    }
}

struct Timed(Box<dyn Module>, Arc<str>, Clock);

impl Module for Timed {
    unsafe fn launch(&self, grid: &Grid, parameters: &Parameters) -> Result<()> {
        // SAFETY: the caller's.
        self.2.timed(self.1.clone(), || unsafe { self.0.launch(grid, parameters) })
    }

    fn symbol(&self, name: &str) -> Result<Option<Address>> {
        self.0.symbol(name)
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
        self.driver.allocate(bytes)
    }

    unsafe fn load(&self, unit: &Unit, image: &[u8]) -> Result<Box<dyn Module>> {
        let name = if unit.kernel.ends_with(".cu") { MOVING } else { &unit.kernel };
        // SAFETY: the caller's.
        Ok(Box::new(Timed(unsafe { self.driver.load(unit, image) }?, name.into(), self.clone())))
    }

    unsafe fn zero(&self, to: Address, bytes: usize) -> Result<()> {
        // SAFETY: the caller's.
        self.timed(MOVING.into(), || unsafe { self.driver.zero(to, bytes) })
    }

    unsafe fn copy(&self, to: Address, from: Address, bytes: usize) -> Result<()> {
        // SAFETY: the caller's.
        self.timed(MOVING.into(), || unsafe { self.driver.copy(to, from, bytes) })
    }

    unsafe fn upload(&self, to: Address, from: &[u8]) -> Result<()> {
        // SAFETY: the caller's.
        self.timed(MOVING.into(), || unsafe { self.driver.upload(to, from) })
    }

    unsafe fn download(&self, to: *mut u8, from: Address, bytes: usize) -> Result<()> {
        // SAFETY: the caller's.
        self.timed(MOVING.into(), || unsafe { self.driver.download(to, from, bytes) })
    }

    fn mark(&self) -> Result<Mark> {
        self.driver.mark()
    }

    fn mark_again(&self, mark: &mut Mark) -> Result<()> {
        self.driver.mark_again(mark)
    }

    fn has_passed(&self, mark: &Mark) -> Result<bool> {
        self.driver.has_passed(mark)
    }

    fn seconds(&self, start: &Mark, end: &Mark) -> Result<f64> {
        self.driver.seconds(start, end)
    }

    fn synchronize(&self) -> Result<()> {
        self.driver.synchronize()
    }
}
