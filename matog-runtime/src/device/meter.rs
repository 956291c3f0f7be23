//! Adds up a device's time for `matog compare`.

use std::collections::VecDeque;
use std::path::{Path, PathBuf};

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use crate::backend::{Driver, Mark};
use crate::file::Format;
use crate::{Result, Stats};

/// Names the directory in which each device leaves its [`Reading`].
pub const METER_VARIABLE: &str = "MATOG_METER";

const READING: Format = Format { name: "meter reading", magic: *b"MATOGMTR", version: 1 };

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

pub(crate) struct Meter {
    path: PathBuf,
    state: Mutex<(f64, VecDeque<[Mark; 2]>)>,
}

impl Meter {
    pub fn new(path: PathBuf) -> Self {
        Self { path, state: Mutex::default() }
    }

    /// Holds the lock throughout, or threads would count each other's work.
    pub fn timed<T>(&self, driver: &dyn Driver, work: impl FnOnce() -> Result<T>) -> Result<T> {
        let (seconds, pending) = &mut *self.state.lock();
        let start = driver.mark()?;
        let outcome = work()?;
        pending.push_back([start, driver.mark()?]);
        if let Some([start, end]) = (pending.len() > PENDING).then(|| pending.pop_front()).flatten() {
            *seconds += driver.seconds(&start, &end)?;
        }
        Ok(outcome)
    }

    pub fn save(&self, driver: &dyn Driver, stats: Stats) -> Result<()> {
        let (seconds, pending) = &mut *self.state.lock();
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
