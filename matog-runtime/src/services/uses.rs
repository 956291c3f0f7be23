//! Which queued work uses a piece of memory.

use parking_lot::Mutex;
use smallvec::SmallVec;

/// Names one of a device's queues.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct QueueId(pub(super) usize);

impl QueueId {
    /// The queue that every device has.
    pub const FIRST: Self = Self(0);
}

/// A point in a queue: its event of this number. The first has the number 1.
#[derive(Clone, Copy, Default)]
pub(super) struct Point {
    pub queue: QueueId,
    pub event: u64,
}

#[derive(Default)]
struct Points {
    write: Option<Point>,
    /// The latest read on each queue since that write.
    reads: SmallVec<[Point; 2]>,
    latest_queue: QueueId,
}

/// The ends of the work that has used some memory. It is kept up only while a device has several queues.
#[derive(Default)]
pub(crate) struct Uses(Mutex<Points>);

impl Uses {
    pub fn reading(&self) -> Access<'_> {
        Access { uses: self, writes: false }
    }

    pub fn writing(&self) -> Access<'_> {
        Access { uses: self, writes: true }
    }

    pub(super) fn latest_queue(&self) -> QueueId {
        self.0.lock().latest_queue
    }

    /// The memory has a new owner, whose work starts on this queue.
    pub fn hand_to(&self, queue: QueueId) {
        self.0.lock().latest_queue = queue;
    }
}

/// What some work does to a piece of memory.
#[derive(Clone, Copy)]
pub(crate) struct Access<'a> {
    pub uses: &'a Uses,
    pub writes: bool,
}

impl Access<'_> {
    /// The points that it must come after.
    pub(super) fn conflicts(self) -> SmallVec<[Point; 8]> {
        let points = self.uses.0.lock();
        // Each read has come after the write.
        if self.writes && !points.reads.is_empty() {
            return SmallVec::from_slice(&points.reads);
        }
        points.write.into_iter().collect()
    }

    /// Notes that it is done at this point.
    pub(super) fn note(self, end: Point) {
        let points = &mut *self.uses.0.lock();
        points.latest_queue = end.queue;
        if self.writes {
            points.write = Some(end);
            points.reads.clear();
        } else if let Some(read) = points.reads.iter_mut().find(|read| read.queue == end.queue) {
            *read = end;
        } else {
            points.reads.push(end);
        }
    }
}
