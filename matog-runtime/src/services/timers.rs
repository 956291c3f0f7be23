//! Times some of a device's work, and reads the times later without waiting for any.

use std::collections::VecDeque;

use parking_lot::{Mutex, RwLock};

use crate::Result;
use crate::adapt::TimingRequest;
use crate::backend::{Driver, Mark};

/// The marks before and after some work.
type Interval = [Mark; 2];

#[derive(Default)]
struct Intervals {
    /// In the queue's order. A request with no interval was not timed after all.
    pending: VecDeque<(TimingRequest, Option<Interval>)>,
    /// Kept for reuse, so that timing allocates nothing.
    spare: Vec<Interval>,
}

#[derive(Default)]
pub(super) struct Timers {
    /// Held for writing by timed work and for reading by any other, which must not come between its marks.
    queue: RwLock<()>,
    intervals: Mutex<Intervals>,
}

impl Timers {
    pub fn run_untimed<T>(&self, work: impl FnOnce() -> T) -> T {
        let _shared = self.queue.read();
        work()
    }

    /// Queues work between two marks. Its time is lost if it fails, or if the device is disturbed before or after it.
    pub fn time<T>(
        &self,
        driver: &dyn Driver,
        request: TimingRequest,
        is_undisturbed: impl Fn() -> bool,
        work: impl FnOnce() -> Result<T>,
    ) -> Result<T> {
        // Another thread may be waiting for a GPU's whole queue. A CPU's work would have to wait anyway.
        let exclusive =
            if driver.properties().gpu { self.queue.try_write() } else { Some(self.queue.write()) };
        if exclusive.is_none() || !is_undisturbed() {
            drop(exclusive);
            self.cancel(request);
            return self.run_untimed(work);
        }
        let mut interval = self.start(driver);
        let outcome = work();
        let has_ended = interval.as_mut().is_some_and(|[_, end]| driver.mark_again(end).is_ok());
        let is_valid = has_ended && outcome.is_ok() && is_undisturbed();
        let mut intervals = self.intervals.lock();
        if !is_valid && let Some(unused) = interval.take() {
            intervals.spare.push(unused);
        }
        intervals.pending.push_back((request, interval));
        outcome
    }

    /// An interval whose first mark is queued, unless the driver fails.
    fn start(&self, driver: &dyn Driver) -> Option<Interval> {
        let spare = self.intervals.lock().spare.pop();
        let mut interval = match spare {
            Some(interval) => interval,
            None => [driver.mark().ok()?, driver.mark().ok()?],
        };
        driver.mark_again(&mut interval[0]).ok()?;
        Some(interval)
    }

    pub fn cancel(&self, request: TimingRequest) {
        self.intervals.lock().pending.push_back((request, None));
    }

    /// The oldest request with its seconds, if the device has got that far.
    pub fn next(&self, driver: &dyn Driver) -> Option<(TimingRequest, Option<f64>)> {
        let mut intervals = self.intervals.lock();
        // After a fault no mark is ever passed.
        let is_over = |(_, interval): &mut (_, Option<Interval>)| {
            interval.as_ref().is_none_or(|[_, end]| driver.has_passed(end).unwrap_or(true))
        };
        let (request, interval) = intervals.pending.pop_front_if(is_over)?;
        let Some(interval) = interval else { return Some((request, None)) };
        let seconds = driver.seconds(&interval[0], &interval[1]).ok();
        intervals.spare.push(interval);
        Some((request, seconds))
    }
}
