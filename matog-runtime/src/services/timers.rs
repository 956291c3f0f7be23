//! Times some of a device's work, and reads the times later without waiting for any.

use std::collections::VecDeque;

use parking_lot::Mutex;

use crate::Result;
use crate::adapt::TimingRequest;
use crate::backend::{Driver, Mark, Stream};

/// The marks before and after some work.
type Interval = [Mark; 2];

#[derive(Default)]
struct Intervals {
    /// In the order in which they run. A request with no interval was not timed after all.
    pending: VecDeque<(TimingRequest, Option<Interval>)>,
    /// Kept for reuse, so that timing allocates nothing.
    spare: Vec<Interval>,
}

#[derive(Default)]
pub(super) struct Timers {
    intervals: Mutex<Intervals>,
}

impl Timers {
    /// Queues work between two marks. Its time is lost if it fails, or if the device is disturbed before or after it.
    /// The caller keeps other work from coming between them.
    pub fn time<T>(
        &self,
        stream: &dyn Stream,
        request: TimingRequest,
        is_undisturbed: impl Fn() -> bool,
        work: impl FnOnce() -> Result<T>,
    ) -> Result<T> {
        if !is_undisturbed() {
            self.cancel(request);
            return work();
        }
        let mut interval = self.start(stream);
        let outcome = work();
        let has_ended = interval.as_mut().is_some_and(|[_, end]| stream.mark_again(end).is_ok());
        let is_valid = has_ended && outcome.is_ok() && is_undisturbed();
        let mut intervals = self.intervals.lock();
        if !is_valid && let Some(unused) = interval.take() {
            intervals.spare.push(unused);
        }
        intervals.pending.push_back((request, interval));
        outcome
    }

    /// An interval whose first mark is queued, unless the driver fails.
    fn start(&self, stream: &dyn Stream) -> Option<Interval> {
        let spare = self.intervals.lock().spare.pop();
        let mut interval = match spare {
            Some(interval) => interval,
            None => [stream.mark().ok()?, stream.mark().ok()?],
        };
        stream.mark_again(&mut interval[0]).ok()?;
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
