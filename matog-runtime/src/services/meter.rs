//! Adds up a device's time for `matog compare`.

use std::collections::VecDeque;
use std::path::{Path, PathBuf};

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use super::stats::Stats;
use crate::Result;
use crate::backend::{Driver, Mark};
use crate::file::Format;

/// Names the directory in which each device leaves its [`Reading`].
pub const METER_VARIABLE: &str = "MATOG_METER";

const READING: Format = Format::encoded("meter reading", b"MATOGMTR", 1);

/// Timers are read this many operations late, so that reading them seldom waits.
const PENDING: usize = 1024;

/// What one device did in one run.
#[derive(Default, Serialize, Deserialize)]
pub struct Reading {
    /// The device's time in kernels, conversions and transfers.
    pub seconds: f64,
    /// The number of launches.
    pub launches: u64,
    /// How many of those a plan covered.
    pub planned: u64,
    /// The number of conversions.
    pub conversions: u64,
}

impl Reading {
    /// Reads the file that a device left.
    pub fn load(path: &Path) -> Result<Self> {
        READING.load(path)
    }
}

#[derive(Default)]
struct Total {
    seconds: f64,
    /// The marks around each operation that is not yet counted.
    pending: VecDeque<[Mark; 2]>,
}

pub(crate) struct Meter {
    path: PathBuf,
    total: Mutex<Total>,
}

impl Meter {
    pub fn new(path: PathBuf) -> Self {
        Self { path, total: Mutex::default() }
    }

    /// Holds the lock throughout, or threads would count each other's work.
    pub fn timed<T>(&self, driver: &dyn Driver, work: impl FnOnce() -> Result<T>) -> Result<T> {
        let Total { seconds, pending } = &mut *self.total.lock();
        let start = driver.mark()?;
        let outcome = work()?;
        pending.push_back([start, driver.mark()?]);
        if pending.len() > PENDING
            && let Some([start, end]) = pending.pop_front()
        {
            *seconds += driver.seconds(&start, &end)?;
        }
        Ok(outcome)
    }

    pub fn save(&self, driver: &dyn Driver, stats: Stats) -> Result<()> {
        let Total { seconds, pending } = &mut *self.total.lock();
        for [start, end] in pending.drain(..) {
            *seconds += driver.seconds(&start, &end)?;
        }
        let reading = Reading {
            seconds: *seconds,
            launches: stats.launches(),
            planned: stats.planned_launches(),
            conversions: stats.conversions(),
        };
        READING.save(&self.path, &reading)
    }
}
