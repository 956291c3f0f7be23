//! Adds up a device's time for `matog compare`.
//!
//! On a GPU, a mark between two short launches takes about as long as they do. So launches that follow each other at
//! once are timed as one run. The times of several queues are added up, whether or not they overlap.

use std::collections::VecDeque;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use super::stats::Stats;
use crate::backend::{Driver, Mark, SharedStream};
use crate::file::{Format, decode};
use crate::{Error, Result};

/// Names the directory in which each device leaves its [`Reading`].
pub const METER_VARIABLE: &str = "MATOG_METER";

const READING: Format = Format::encoded("meter reading", b"MATOGMTR", 2);

/// Timers are read this many operations late, so that reading them seldom waits.
const PENDING: usize = 1024;

/// An operation follows another at once if the program queues it within this time.
const GAP: Duration = Duration::from_micros(100);

/// A run starts after this many operations have followed each other at once. Its end is marked up to two gaps late.
const BURST: u32 = 8;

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
    /// The part of `seconds` in transfers between the host and the device.
    pub transfer_seconds: f64,
}

impl Reading {
    /// Reads the file that a device left. One of version 1 does not tell transfers apart.
    pub fn load(path: &Path) -> Result<Self> {
        let file = READING.read(path)?;
        let first_version = |(seconds, launches, planned, conversions)| Self {
            seconds,
            launches,
            planned,
            conversions,
            transfer_seconds: 0.0,
        };
        let reading =
            if file.version == 1 { decode(&file.payload).map(first_version) } else { decode(&file.payload) };
        reading.map_err(|error| Error::file(path, error))
    }
}

/// What a device spends time on.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Activity {
    /// Kernels, conversions, and copies within the device.
    Work,
    Transfer,
}

struct Total {
    driver: Arc<dyn Driver>,
    reading: Reading,
    /// The marks around each operation or run that is not yet counted.
    pending: VecDeque<(Activity, [Mark; 2])>,
    /// The start of the run that is not yet over.
    run_start: Option<Mark>,
    /// That of the latest operation.
    stream: SharedStream,
    /// When the latest operation was queued, and how many before it followed each other at once.
    latest: Instant,
    streak: u32,
}

impl Total {
    fn close(&mut self, activity: Activity, start: Mark) -> Result<()> {
        self.pending.push_back((activity, [start, self.stream.mark()?]));
        self.count_all_but(PENDING)
    }

    fn end_run(&mut self) -> Result<()> {
        self.streak = 0;
        self.run_start.take().map_or(Ok(()), |start| self.close(Activity::Work, start))
    }

    fn count_all_but(&mut self, kept: usize) -> Result<()> {
        for (activity, [start, end]) in self.pending.drain(..self.pending.len().saturating_sub(kept)) {
            let seconds = self.driver.seconds(&start, &end)?;
            self.reading.seconds += seconds;
            if activity == Activity::Transfer {
                self.reading.transfer_seconds += seconds;
            }
        }
        Ok(())
    }
}

/// Ends each run that the program has stopped adding to, so that a device's idle time is not counted.
fn end_idle_runs(total: &Weak<Mutex<Total>>) {
    while let Some(total) = total.upgrade() {
        let mut locked = total.lock();
        if locked.latest.elapsed() > GAP {
            // The program hears of a fault from its own next call.
            let _ = locked.end_run();
        }
        drop(locked);
        drop(total);
        std::thread::sleep(GAP);
    }
}

pub(crate) struct Meter {
    path: PathBuf,
    total: Arc<Mutex<Total>>,
    has_runs: bool,
}

impl Meter {
    pub fn new(path: PathBuf, driver: Arc<dyn Driver>) -> Self {
        let is_gpu = driver.properties().gpu;
        let total = Arc::new(Mutex::new(Total {
            stream: SharedStream::First(driver.clone()),
            driver,
            reading: Reading::default(),
            pending: VecDeque::new(),
            run_start: None,
            latest: Instant::now(),
            streak: 0,
        }));
        let watched = Arc::downgrade(&total);
        let has_runs = is_gpu && std::thread::Builder::new().spawn(move || end_idle_runs(&watched)).is_ok();
        Self { path, total, has_runs }
    }

    /// Holds the lock throughout, or threads would count each other's work.
    pub(super) fn timed<T>(
        &self,
        stream: &SharedStream,
        activity: Activity,
        work: impl FnOnce() -> Result<T>,
    ) -> Result<T> {
        let total = &mut *self.total.lock();
        let has_moved = stream.handle() != total.stream.handle();
        if activity == Activity::Transfer || has_moved || total.latest.elapsed() > GAP {
            total.end_run()?;
        }
        total.stream = stream.clone();
        let start = total.run_start.take().map_or_else(|| stream.mark(), Ok)?;
        let outcome = work();
        total.streak = total.streak.saturating_add(1);
        if self.has_runs && total.streak > BURST {
            total.run_start = Some(start);
        } else {
            total.close(activity, start)?;
        }
        total.latest = Instant::now();
        outcome
    }

    pub fn save(&self, stats: Stats) -> Result<()> {
        let total = &mut *self.total.lock();
        total.end_run()?;
        total.count_all_but(0)?;
        let reading = Reading {
            launches: stats.launches(),
            planned: stats.planned_launches(),
            conversions: stats.conversions(),
            ..total.reading
        };
        READING.save(&self.path, &reading)
    }
}
