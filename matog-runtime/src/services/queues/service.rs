//! Puts the application's work on the device, and times what the policy or `matog compare` asks for.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use parking_lot::Mutex;

use super::commands::Commands;
use super::order::Order;
use super::slot::Slot;
use super::step::Step;
use crate::Result;
use crate::adapt::{TimingCost, TimingRequest};
use crate::backend::{ConcurrentStream, Driver, SharedStream, Stream};
use crate::services::loader::Loader;
use crate::services::meter::{Activity, Meter};
use crate::services::timers::Timers;
use crate::services::uses::{Access, QueueId, Uses};

pub(crate) struct Queues {
    driver: Arc<dyn Driver>,
    loader: Arc<Loader>,
    /// Held while work is queued. It is locked after arrays and after the memory.
    order: Mutex<Order>,
    timers: Timers,
    pub(in crate::services) meter: Option<Meter>,
    /// The latest launch ran its blocks from the last to the first.
    was_reversed: AtomicBool,
    /// The program has opened a queue.
    are_several: AtomicBool,
    running_steps: AtomicUsize,
}

/// A second queue for the length of one transfer, so that the copies overlap the conversions.
pub(crate) struct Link<'a> {
    queues: &'a Queues,
    owner: QueueId,
    pub queue: QueueId,
}

impl Drop for Link<'_> {
    fn drop(&mut self) {
        let order = &mut *self.queues.order.lock();
        order.end_transfer(order.open_or_first(self.owner), self.queue);
    }
}

impl Queues {
    pub(in crate::services) fn new(
        driver: Arc<dyn Driver>,
        loader: Arc<Loader>,
        meter: Option<Meter>,
    ) -> Self {
        Self {
            order: Mutex::new(Order::new(SharedStream::First(driver.clone()))),
            driver,
            loader,
            timers: Timers::default(),
            meter,
            was_reversed: false.into(),
            are_several: false.into(),
            running_steps: 0.into(),
        }
    }

    /// The first stream, if the device can run several at once.
    pub fn concurrent(&self) -> Option<&dyn ConcurrentStream> {
        self.driver.stream().concurrent()
    }

    /// Adds a queue on another stream of the device.
    pub fn open(&self, stream: Arc<dyn Stream>) -> Result<QueueId> {
        let queue = self.order.lock().open(stream.into())?;
        self.are_several.store(true, Ordering::Relaxed);
        Ok(queue)
    }

    /// Ends a queue that was opened. Its work goes on.
    pub fn close(&self, queue: QueueId) {
        self.order.lock().close(queue);
    }

    /// The queue for work that names none: the one that used this memory last.
    pub fn latest(&self, uses: &Uses) -> QueueId {
        if self.are_several.load(Ordering::Relaxed) { uses.latest_queue() } else { QueueId::FIRST }
    }

    /// Whether this queue could overwrite some memory without waiting for another.
    pub fn is_free_for(&self, queue: QueueId, uses: &Uses) -> bool {
        !self.are_several.load(Ordering::Relaxed) || self.order.lock().is_free_for(queue, uses)
    }

    /// The device must be [concurrent](Self::concurrent).
    pub fn link(&self, owner: QueueId) -> Result<Link<'_>> {
        let order = &mut *self.order.lock();
        let queue = order.begin_transfer(order.open_or_first(owner))?;
        Ok(Link { queues: self, owner, queue })
    }

    /// Has a step hold back the commands that this thread gives a queue. Returns the step if it cannot run there.
    pub fn begin_step(&self, queue: QueueId, mut step: Box<Step>) -> Option<Box<Step>> {
        // The meter puts marks between the commands.
        if self.concurrent().is_none() || self.meter.is_some() {
            return Some(step);
        }
        let slot = &mut self.order.lock().slots[queue.0];
        if slot.step.is_some() {
            return Some(step);
        }
        step.begin();
        slot.step = Some(step);
        self.running_steps.fetch_add(1, Ordering::Relaxed);
        None
    }

    /// Queues what the step that has begun still holds back, and returns it with the first failure of its commands.
    pub fn end_step(&self, queue: QueueId) -> (Box<Step>, Result<()>) {
        let mut order = self.order.lock();
        let slot = &mut order.slots[queue.0];
        let flushed = slot.commands().stream().map(drop).and_then(|()| slot.record());
        let mut step = slot.step.take().expect("a step has begun");
        drop(order);
        self.running_steps.fetch_sub(1, Ordering::Relaxed);
        let outcome = step.end().and(flushed);
        (step, outcome)
    }

    /// What it would cost to time a launch now.
    #[inline]
    pub fn timing_cost(&self) -> TimingCost {
        if self.are_several.load(Ordering::Relaxed) {
            TimingCost::StopsOtherQueues
        } else if self.running_steps.load(Ordering::Relaxed) > 0 {
            TimingCost::DividesGraph
        } else {
            TimingCost::Small
        }
    }

    /// Notes a launch, and says whether it runs its blocks in reverse. One that alternates starts where the last stopped.
    #[inline]
    pub fn next_direction(&self, alternates: bool) -> bool {
        let is_reversed = alternates && !self.was_reversed.load(Ordering::Relaxed);
        self.set_direction(is_reversed);
        is_reversed
    }

    pub fn set_direction(&self, was_reversed: bool) {
        self.was_reversed.store(was_reversed, Ordering::Relaxed);
    }

    /// Runs `work`, which queues something with these accesses that counts as the application's time.
    ///
    /// The work must not nest, compile, or make or drop a buffer.
    pub fn submit<T>(
        &self,
        queue: QueueId,
        accesses: &[Access],
        work: impl FnOnce(&mut Commands) -> Result<T>,
    ) -> Result<T> {
        self.run(queue, accesses.iter().copied(), Some(Activity::Work), None, work)
    }

    /// As [`Self::submit`], for allocating, freeing or waiting, which count as no time. The device must be
    /// [concurrent](Self::concurrent).
    pub fn manage<T>(
        &self,
        queue: QueueId,
        accesses: &[Access],
        work: impl FnOnce(&dyn ConcurrentStream) -> Result<T>,
    ) -> Result<T> {
        self.run(queue, accesses.iter().copied(), None, None, |commands| work(commands.concurrent_stream()?))
    }

    /// As [`Self::submit`], for a transfer between the host and the device.
    pub fn transfer(
        &self,
        queue: QueueId,
        accesses: &[Access],
        work: impl FnOnce(&mut Commands) -> Result<()>,
    ) -> Result<()> {
        self.run(queue, accesses.iter().copied(), Some(Activity::Transfer), None, work)
    }

    /// As [`Self::submit`], and takes the work's time for the policy if there is a request. Such work runs alone on the
    /// device, since its time would otherwise depend on what overlaps it.
    #[inline]
    pub fn submit_timed<'a, T>(
        &self,
        queue: QueueId,
        accesses: impl Iterator<Item = Access<'a>> + Clone,
        request: Option<TimingRequest>,
        work: impl FnOnce(&mut Commands) -> Result<T>,
    ) -> Result<T> {
        self.run(queue, accesses, Some(Activity::Work), request, work)
    }

    #[inline]
    fn run<'a, T>(
        &self,
        queue: QueueId,
        accesses: impl Iterator<Item = Access<'a>> + Clone,
        activity: Option<Activity>,
        request: Option<TimingRequest>,
        work: impl FnOnce(&mut Commands) -> Result<T>,
    ) -> Result<T> {
        let order = &mut *self.order.lock();
        let queue = order.open_or_first(queue);
        let is_tracking = order.is_tracking();
        let is_timed = request.is_some();
        if is_tracking && let Err(error) = order.before_work(queue, accesses.clone(), is_timed) {
            self.cancel_timing(request);
            return Err(error);
        }
        let slot = &mut order.slots[queue.0];
        let outcome = match self.meter.as_ref().zip(activity) {
            Some((meter, activity)) => {
                let stream = slot.stream.clone().expect("the queue is open");
                meter.timed(&stream, activity, || self.time(slot, request, work))
            }
            None => self.time(slot, request, work),
        };
        if is_tracking {
            order.after_work(queue, accesses, is_timed);
        }
        outcome
    }

    #[inline]
    fn time<T>(
        &self,
        slot: &mut Slot,
        request: Option<TimingRequest>,
        work: impl FnOnce(&mut Commands) -> Result<T>,
    ) -> Result<T> {
        let mut commands = slot.commands();
        let Some(request) = request else { return work(&mut commands) };
        let stream = match commands.stream() {
            Ok(stream) => stream,
            Err(error) => {
                self.timers.cancel(request);
                return Err(error);
            }
        };
        // A compiler shares the CPU's cores with its kernels.
        let is_undisturbed = || self.driver.properties().gpu || !self.loader.is_busy();
        self.timers.time(stream, request, is_undisturbed, || work(&mut Commands { stream, step: None }))
    }

    /// Gives up any request whose work is not timed after all.
    pub fn cancel_timing(&self, request: Option<TimingRequest>) {
        if let Some(request) = request {
            self.timers.cancel(request);
        }
    }

    /// The oldest request, if the device has got that far, with its seconds unless it was given up.
    pub(in crate::services) fn next_timing(&self) -> Option<(TimingRequest, Option<f64>)> {
        self.timers.next(&*self.driver)
    }

    /// Waits for the work of one queue.
    pub fn synchronize(&self, queue: QueueId) -> Result<()> {
        let mut order = self.order.lock();
        let slot = &mut order.slots[queue.0];
        let Some(stream) = slot.stream.clone() else { return Ok(()) };
        slot.commands().stream()?;
        drop(order);
        stream.synchronize()
    }

    /// Waits for the work of every queue, also of those that are closed.
    pub fn synchronize_all(&self) -> Result<()> {
        let mut order = self.order.lock();
        let count = order.slots.len();
        order.wait_for_closed_queues()?;
        drop(order);
        // The first comes last, since it is there that the driver frees what the others have used.
        (0..count).rev().try_for_each(|index| self.synchronize(QueueId(index)))
    }
}
