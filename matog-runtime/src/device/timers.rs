//! Times some of a device's work, and reads the times later without waiting for any.

use std::collections::VecDeque;

use parking_lot::{Mutex, RwLock};

use crate::Result;
use crate::adapt::TimingRequest;
use crate::backend::{Driver, Mark};

#[derive(Default)]
struct Ring {
    /// In the queue's order. One with no marks was not timed after all.
    pending: VecDeque<(TimingRequest, Option<[Mark; 2]>)>,
    spare: Vec<[Mark; 2]>,
}

#[derive(Default)]
pub(super) struct Timers {
    /// Held for writing by timed work and for reading by any other, which must not come between its marks.
    queue: RwLock<()>,
    ring: Mutex<Ring>,
}

impl Timers {
    /// Queues work that is not timed.
    pub fn pass<T>(&self, work: impl FnOnce() -> T) -> T {
        let _shared = self.queue.read();
        work()
    }

    /// Queues work between two marks. Its time is lost if it fails, or if the device is not `calm` before
    /// and after it.
    pub fn time<T>(
        &self,
        driver: &dyn Driver,
        ticket: TimingRequest,
        calm: impl Fn() -> bool,
        work: impl FnOnce() -> Result<T>,
    ) -> Result<T> {
        // Another thread may be waiting for a GPU's whole queue. A CPU's work would have to wait anyway.
        let alone = if driver.properties().gpu { self.queue.try_write() } else { Some(self.queue.write()) };
        let Some(_alone) = alone.filter(|_| calm()) else {
            self.lose(ticket);
            return self.pass(work);
        };
        let spare = self.ring.lock().spare.pop();
        let mut marks = spare.or_else(|| Some([driver.mark().ok()?, driver.mark().ok()?]));
        marks.take_if(|[start, _]| driver.mark_again(start).is_err());
        let outcome = work();
        let is_timed = marks.as_mut().is_some_and(|[_, end]| driver.mark_again(end).is_ok());
        let spoilt = marks.take_if(|_| !is_timed || outcome.is_err() || !calm());
        let mut ring = self.ring.lock();
        ring.spare.extend(spoilt);
        ring.pending.push_back((ticket, marks));
        outcome
    }

    pub fn lose(&self, ticket: TimingRequest) {
        self.ring.lock().pending.push_back((ticket, None));
    }

    /// The oldest ticket with its seconds, if the device has got that far.
    pub fn next(&self, driver: &dyn Driver) -> Option<(TimingRequest, Option<f64>)> {
        let mut ring = self.ring.lock();
        // After a fault no mark is ever passed.
        let is_over = |(_, marks): &mut (_, Option<[Mark; 2]>)| {
            marks.as_ref().is_none_or(|[_, end]| driver.has_passed(end).unwrap_or(true))
        };
        let (ticket, marks) = ring.pending.pop_front_if(is_over)?;
        let seconds = marks.as_ref().and_then(|[start, end]| driver.seconds(start, end).ok());
        ring.spare.extend(marks);
        Some((ticket, seconds))
    }
}
