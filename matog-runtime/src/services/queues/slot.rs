//! The state of one queue.

use super::commands::Commands;
use super::step::Step;
use crate::Result;
use crate::backend::{Event, SharedStream};
use crate::services::uses::QueueId;

/// A queue keeps this many of its latest events. A wait for an older one takes the oldest that is left, which is safe.
const EVENTS: u64 = 256;

/// It outlives its queue, since memory may still name its points. A later queue may take it over.
#[derive(Default)]
pub(super) struct Slot {
    /// `None` once the queue is closed.
    pub stream: Option<SharedStream>,
    /// The step that is running on it.
    pub step: Option<Box<Step>>,
    /// The queue on which its long transfers cross the link.
    pub link: Option<QueueId>,
    /// For each other queue, the latest event that this one has waited for.
    awaited: Vec<u64>,
    events: Vec<Box<dyn Event>>,
    /// The number of its latest event.
    recorded: u64,
    /// It has work that no event stands for yet.
    has_unrecorded_work: bool,
}

impl Slot {
    pub fn new(stream: SharedStream) -> Self {
        Self { stream: Some(stream), ..Self::default() }
    }

    #[inline]
    pub fn commands(&mut self) -> Commands<'_> {
        Commands {
            stream: self.stream.as_deref().expect("the queue is open"),
            step: self.step.as_deref_mut(),
        }
    }

    /// The number of the event that stands for all its work so far, or will do.
    pub fn end(&self) -> u64 {
        self.recorded + u64::from(self.has_unrecorded_work)
    }

    /// Notes that it has been given work, and returns the number of the event that stands for that.
    ///
    /// The event follows at once, so that a wait for it is no wait for later work. But it must not divide a step.
    pub fn note_work(&mut self) -> u64 {
        self.has_unrecorded_work = true;
        if self.step.as_ref().is_none_or(|step| step.is_empty()) {
            // Whoever needs the event tries again, and hears of the failure.
            let _ = self.record();
        }
        self.end()
    }

    /// Records an event for any work that lacks one.
    pub fn record(&mut self) -> Result<()> {
        if !self.has_unrecorded_work {
            return Ok(());
        }
        let Some(stream) = self.stream.as_deref() else { return Ok(()) };
        let stream = Commands { stream, step: self.step.as_deref_mut() }.concurrent_stream()?;
        let index = (self.recorded % EVENTS) as usize;
        if index == self.events.len() {
            self.events.push(stream.new_event()?);
        }
        stream.record(&*self.events[index])?;
        self.recorded += 1;
        self.has_unrecorded_work = false;
        Ok(())
    }

    /// Records the event of this number, unless that has been done.
    pub fn record_up_to(&mut self, number: u64) -> Result<()> {
        if number > self.recorded { self.record() } else { Ok(()) }
    }

    /// The oldest event that it has from this number on, with its number. `None` if there is none yet.
    pub fn event(&self, number: u64) -> Option<(&dyn Event, u64)> {
        let number = number.max(self.recorded.saturating_sub(EVENTS) + 1);
        (number <= self.recorded).then(|| (&*self.events[((number - 1) % EVENTS) as usize], number))
    }

    /// Whether the device has got to its event of this number.
    pub fn has_reached(&self, number: u64) -> bool {
        number == 0 || self.event(number).is_some_and(|(event, _)| event.is_complete().unwrap_or(true))
    }

    pub fn awaited(&self, other: QueueId) -> u64 {
        self.awaited.get(other.0).copied().unwrap_or(0)
    }

    /// Makes its later work wait for another queue's event. The commands that a step holds back then wait for it too.
    pub fn wait(&mut self, other: QueueId, event: &dyn Event, number: u64) -> Result<()> {
        let stream = self.stream.as_deref().and_then(|stream| stream.concurrent());
        stream.expect("the queue is open, and one of several").wait(event)?;
        if self.awaited.len() <= other.0 {
            self.awaited.resize(other.0 + 1, 0);
        }
        self.awaited[other.0] = number;
        Ok(())
    }

    /// Gives a closed slot to a new queue, whose work comes after that of the old one.
    pub fn reopen(&mut self, stream: SharedStream) -> Result<()> {
        if let Some((last, _)) = self.event(self.recorded) {
            stream.concurrent().expect("the queue is one of several").wait(last)?;
        }
        self.stream = Some(stream);
        self.awaited.clear();
        Ok(())
    }
}
