//! Makes each queue wait for the work on other queues that uses the same memory.

use super::slot::Slot;
use crate::Result;
use crate::backend::SharedStream;
use crate::services::uses::{Access, Point, QueueId, Uses};

/// Beyond this many slots, a new queue takes over a closed one even if that has work left.
const MOST_SLOTS: usize = 64;

pub(super) struct Order {
    pub slots: Vec<Slot>,
    /// The program has opened a queue.
    has_program_queues: bool,
    /// The transfers that are using a link now.
    transfers: usize,
    /// All further work comes after this point: the end of the work whose uses were not noted, or of a timed launch.
    barrier: Point,
}

impl Order {
    pub fn new(first: SharedStream) -> Self {
        Self {
            slots: vec![Slot::new(first)],
            has_program_queues: false,
            transfers: 0,
            barrier: Point::default(),
        }
    }

    /// Whether uses are noted. Otherwise only the first queue has work, and nothing needs ordering.
    #[inline]
    pub fn is_tracking(&self) -> bool {
        self.has_program_queues || self.transfers > 0
    }

    /// This queue, or the first in place of one that another thread has just closed.
    #[inline]
    pub fn open_or_first(&self, queue: QueueId) -> QueueId {
        if self.slots[queue.0].stream.is_some() { queue } else { QueueId::FIRST }
    }

    /// Comes before uses are noted.
    fn start_tracking(&mut self) {
        if !self.is_tracking() {
            self.barrier = Point { queue: QueueId::FIRST, event: self.slots[0].note_work() };
        }
    }

    fn add(&mut self, stream: SharedStream) -> Result<QueueId> {
        let is_crowded = self.slots.len() >= MOST_SLOTS;
        let is_free = |slot: &Slot| slot.stream.is_none() && (is_crowded || slot.has_reached(slot.end()));
        if let Some(index) = self.slots.iter().position(is_free) {
            self.slots[index].reopen(stream)?;
            return Ok(QueueId(index));
        }
        self.slots.push(Slot::new(stream));
        Ok(QueueId(self.slots.len() - 1))
    }

    /// Adds a queue of the program's.
    pub fn open(&mut self, stream: SharedStream) -> Result<QueueId> {
        let queue = self.add(stream)?;
        self.start_tracking();
        self.has_program_queues = true;
        Ok(queue)
    }

    /// Lets go of a queue's stream, and of its link's. Their work goes on.
    pub fn close(&mut self, queue: QueueId) {
        let slot = &mut self.slots[queue.0];
        // Without an event for its last work, it stays open for those who must wait for that.
        if slot.record().is_ok() {
            slot.stream = None;
        }
        if let Some(link) = slot.link.take() {
            self.close(link);
        }
    }

    /// The link of a queue, for one transfer.
    pub fn begin_transfer(&mut self, queue: QueueId) -> Result<QueueId> {
        let link = match self.slots[queue.0].link {
            Some(link) => link,
            None => {
                let stream = self.slots[queue.0].commands().concurrent_stream()?.sibling()?;
                self.add(stream.into())?
            }
        };
        self.slots[queue.0].link = Some(link);
        self.start_tracking();
        self.transfers += 1;
        Ok(link)
    }

    /// Makes the transfer a part of its queue's work. If that fails, uses go on being noted.
    pub fn end_transfer(&mut self, queue: QueueId, link: QueueId) {
        if self.wait_for(queue, self.end_of(link)).is_ok() {
            self.transfers -= 1;
        }
    }

    fn end_of(&self, queue: QueueId) -> Point {
        Point { queue, event: self.slots[queue.0].end() }
    }

    fn comes_after(&self, queue: QueueId, point: Point) -> bool {
        point.queue == queue || self.slots[queue.0].awaited(point.queue) >= point.event
    }

    fn wait_for(&mut self, queue: QueueId, point: Point) -> Result<()> {
        if self.comes_after(queue, point) {
            return Ok(());
        }
        let [own, other] = self.slots.get_disjoint_mut([queue.0, point.queue.0]).expect("the queues differ");
        other.record_up_to(point.event)?;
        let (event, number) = other.event(point.event).expect("it has been recorded");
        own.wait(point.queue, event, number)
    }

    /// Makes the first queue wait for those that no longer have a stream to wait for.
    pub fn wait_for_closed_queues(&mut self) -> Result<()> {
        for other in (0..self.slots.len()).map(QueueId) {
            if self.slots[other.0].stream.is_none() {
                self.wait_for(QueueId::FIRST, self.end_of(other))?;
            }
        }
        Ok(())
    }

    /// Comes before work with these accesses. Work that must run alone waits for everything.
    pub fn before_work<'a>(
        &mut self,
        queue: QueueId,
        accesses: impl Iterator<Item = Access<'a>>,
        runs_alone: bool,
    ) -> Result<()> {
        if runs_alone {
            for other in (0..self.slots.len()).map(QueueId) {
                self.wait_for(queue, self.end_of(other))?;
            }
        }
        self.wait_for(queue, self.barrier)?;
        accesses.flat_map(Access::conflicts).try_for_each(|point| self.wait_for(queue, point))
    }

    /// Comes after the work, even if that has failed halfway.
    pub fn after_work<'a>(
        &mut self,
        queue: QueueId,
        accesses: impl Iterator<Item = Access<'a>>,
        ran_alone: bool,
    ) {
        let end = Point { queue, event: self.slots[queue.0].note_work() };
        for access in accesses {
            access.note(end);
        }
        if ran_alone {
            self.barrier = end;
        }
    }

    /// Whether this queue could overwrite some memory without a new wait for work that is not done.
    pub fn is_free_for(&self, queue: QueueId, uses: &Uses) -> bool {
        let is_past = |point: &Point| {
            self.comes_after(queue, *point) || self.slots[point.queue.0].has_reached(point.event)
        };
        uses.writing().conflicts().iter().all(is_past)
    }
}
