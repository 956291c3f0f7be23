//! What a device's handles, arrays and kernels share.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Once, Weak};

use parking_lot::Mutex;

use super::meter::Meter;
use super::timers::Timers;
use super::tuner::Tuner;
use super::{Loader, Memory};
use crate::adapt::TimingRequest;
use crate::backend::{Driver, Properties};
use crate::capture::Recorder;
use crate::convert::Converter;
use crate::file::Digest;
use crate::plan::Section;
use crate::region::{Journal, Scope};
use crate::{Adapt, Layout, Result, Stats};

pub(crate) struct Context {
    pub driver: Arc<dyn Driver>,
    pub loader: Loader,
    pub memory: Arc<Memory>,
    pub converter: Converter,
    pub adapt: Adapt,
    /// The layout of every array, if that is fixed.
    pub layout: Option<Layout>,
    /// The plan's part for this device, unless adapting is off.
    pub plan: Option<Arc<Section>>,
    /// In strict mode, the only signatures that may be launched.
    pub known: Option<Vec<Digest>>,
    /// It is locked after any arrays, and never while the device or a compiler is waited for.
    pub tuner: Mutex<Tuner>,
    pub(super) timers: Timers,
    pub recorder: Option<Recorder>,
    pub journal: Option<Journal>,
    /// The choices that were made outside any region.
    pub whole: Mutex<Option<Scope>>,
    pub(super) meter: Option<Meter>,
    pub(super) launches: Arc<AtomicU64>,
    pub(super) planned: AtomicU64,
    pub(super) conversions: AtomicU64,
}

/// The devices that have a file to write before the process ends.
static RECORDING: Mutex<Vec<Weak<Context>>> = Mutex::new(Vec::new());

impl Context {
    pub fn properties(&self) -> &Properties {
        self.driver.properties()
    }

    /// Whether the policy has anything to decide.
    pub fn adapts(&self) -> bool {
        self.adapt == Adapt::Live || self.plan.is_some()
    }

    /// Runs work on the device that counts as the application's time. It must not nest or compile.
    pub fn timed<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<T> {
        self.sampled(None, work)
    }

    /// As [`Self::timed`], and takes the work's time for the policy if there is a ticket.
    pub fn sampled<T>(&self, ticket: Option<TimingRequest>, work: impl FnOnce() -> Result<T>) -> Result<T> {
        // A compiler shares the CPU's cores with its kernels.
        let calm = || self.properties().gpu || !self.loader.is_busy();
        let work = || match ticket {
            Some(ticket) => self.timers.time(&*self.driver, ticket, calm, work),
            None => self.timers.pass(work),
        };
        match &self.meter {
            Some(meter) => meter.timed(&*self.driver, work),
            None => work(),
        }
    }

    /// Gives up a ticket whose work is not timed after all.
    pub fn lose(&self, ticket: Option<TimingRequest>) {
        ticket.into_iter().for_each(|ticket| self.timers.lose(ticket));
    }

    /// Tells the policy the times that have come in.
    pub fn listen(&self) {
        while let Some((ticket, seconds)) = self.timers.next(&*self.driver) {
            let mut tuner = self.tuner.lock();
            if let Some((kernel, finding)) = tuner.policy.report(ticket, seconds) {
                tuner.note(&kernel, finding);
            }
        }
    }

    pub fn count_launch(&self, planned: bool) {
        if planned {
            self.planned.fetch_add(1, Ordering::Relaxed);
        }
        self.launches.fetch_add(1, Ordering::Relaxed);
    }

    pub fn count_conversion(&self) {
        self.conversions.fetch_add(1, Ordering::Relaxed);
    }

    pub(super) fn stats(&self) -> Stats {
        let [launches, planned, conversions] =
            [&*self.launches, &self.planned, &self.conversions].map(|count| count.load(Ordering::Relaxed));
        Stats {
            launches,
            planned,
            conversions,
            decisions: self.tuner.lock().decisions.iter().cloned().collect(),
        }
    }

    /// A device in a static, or one that `process::exit` passes by, is never dropped.
    pub(super) fn save_at_exit(self: &Arc<Self>) {
        extern "C" fn save_all() {
            RECORDING.lock().iter().filter_map(Weak::upgrade).for_each(|context| context.save());
        }
        if self.recorder.is_some() || self.meter.is_some() || self.journal.is_some() {
            static REGISTERED: Once = Once::new();
            // SAFETY: the function lives as long as the program, and a panic in it aborts.
            REGISTERED.call_once(|| unsafe { _ = libc::atexit(save_all) });
            RECORDING.lock().push(Arc::downgrade(self));
        }
    }

    fn save(&self) {
        // The whole program's time ends here, before the other files are written.
        let visited = self.journal.iter().map(|journal| journal.save(self));
        let captured = self.recorder.iter().map(Recorder::save);
        let metered = self.meter.iter().map(|meter| meter.save(&*self.driver, self.stats()));
        for error in visited.chain(captured).chain(metered).filter_map(Result::err) {
            // Only the `matog` command turns these on, and its user has no other way to hear of it.
            eprintln!("matog: {error}");
        }
    }
}

impl Drop for Context {
    fn drop(&mut self) {
        self.save();
    }
}
