//! Puts the application's work on the device, and times what the policy or `matog compare` asks for.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use super::loader::Loader;
use super::meter::{Activity, Meter};
use super::timers::Timers;
use crate::Result;
use crate::adapt::TimingRequest;
use crate::backend::Driver;

pub(crate) struct Queue {
    driver: Arc<dyn Driver>,
    loader: Arc<Loader>,
    timers: Timers,
    pub(super) meter: Option<Meter>,
    /// The latest launch ran its blocks from the last to the first.
    was_reversed: AtomicBool,
}

impl Queue {
    pub(super) fn new(driver: Arc<dyn Driver>, loader: Arc<Loader>, meter: Option<Meter>) -> Self {
        Self { driver, loader, timers: Timers::default(), meter, was_reversed: false.into() }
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

    /// Runs `work`, which queues something that counts as the application's time. It must not nest or compile.
    pub fn submit<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<T> {
        self.submit_timed(None, work)
    }

    /// As [`Self::submit`], for a transfer between the host and the device.
    pub fn transfer(&self, work: impl FnOnce() -> Result<()>) -> Result<()> {
        let work = || self.timers.run_untimed(work);
        match &self.meter {
            Some(meter) => meter.timed(Activity::Transfer, work),
            None => work(),
        }
    }

    /// As [`Self::submit`], and takes the work's time for the policy if there is a request.
    pub fn submit_timed<T>(
        &self,
        request: Option<TimingRequest>,
        work: impl FnOnce() -> Result<T>,
    ) -> Result<T> {
        // A compiler shares the CPU's cores with its kernels.
        let is_undisturbed = || self.driver.properties().gpu || !self.loader.is_busy();
        let work = || match request {
            Some(request) => self.timers.time(&*self.driver, request, is_undisturbed, work),
            None => self.timers.run_untimed(work),
        };
        match &self.meter {
            Some(meter) => meter.timed(Activity::Work, work),
            None => work(),
        }
    }

    /// Gives up any request whose work is not timed after all.
    pub fn cancel_timing(&self, request: Option<TimingRequest>) {
        if let Some(request) = request {
            self.timers.cancel(request);
        }
    }

    /// The oldest request, if the device has got that far, with its seconds unless it was given up.
    pub(super) fn next_timing(&self) -> Option<(TimingRequest, Option<f64>)> {
        self.timers.next(&*self.driver)
    }
}
