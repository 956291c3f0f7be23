//! Which launches are timed, and what follows from their times.

use super::beliefs::News;
use super::explore::Round;
use super::site::LiveSite;
use super::{Finding, LaunchChoice, SiteId, Subject, TimingRequest};

/// A settled site is timed once in about this many seconds of its own.
const INTERVAL: f64 = 1e-3;

/// What a launch counts as until one has been timed.
const UNKNOWN_SECONDS: f64 = 1e-5;

/// The most timings that a site awaits: of settled launches, and of any.
const ROUTINE_BACKLOG: u32 = 4;
const BACKLOG: u32 = 16;

/// After this many timings in a row are lost, a site asks no more often than a settled one.
const LOSSES: u32 = 4;

#[derive(Default)]
pub(super) struct Sampler {
    /// The seconds until the next timing.
    countdown: f64,
    /// Varies the interval, which must not fall into step with the application's loops.
    phase: f64,
    awaited: u32,
    lost: u32,
}

impl LiveSite {
    /// Counts a launch of the running arm, and says how to run it.
    #[inline]
    pub(super) fn run(&mut self, site: SiteId, work: f64) -> LaunchChoice {
        let arm = &self.arms[self.running];
        let seconds =
            self.cost(self.running).map_or(UNKNOWN_SECONDS, |cost| cost * self.beliefs.tempo * work);
        self.beliefs.now_mut().seconds += seconds;
        self.explorer.earn(seconds);
        let trial = self.explorer.enlist(arm.id);
        let (settings, id) = match trial.flatten() {
            Some(challenger) => (Some(challenger.settings.clone()), challenger.id),
            None => (arm.settings.clone(), arm.id),
        };
        let sampler = &mut self.sampler;
        let is_urgent = trial.is_some() || sampler.lost < LOSSES && self.beliefs.is_curious(self.running);
        sampler.countdown -= seconds;
        let collects_timings = is_urgent || sampler.countdown <= 0.0;
        if collects_timings {
            sampler.phase = (sampler.phase + std::f64::consts::FRAC_1_SQRT_2).fract();
            sampler.countdown = INTERVAL * (0.5 + sampler.phase);
        }
        let is_timed =
            collects_timings && sampler.awaited < if trial.is_some() { BACKLOG } else { ROUTINE_BACKLOG };
        sampler.awaited += u32::from(is_timed);
        let ticket = is_timed.then_some(TimingRequest(Subject::Launch { site, id, work }));
        LaunchChoice { site, settings, id, ticket, collects_timings }
    }

    /// Takes a launch's seconds for each unit of work, or hears that they are lost.
    pub(super) fn report(&mut self, id: u32, timing: Option<f64>) -> Option<Finding> {
        self.sampler.awaited -= 1;
        self.sampler.lost = if timing.is_some() { 0 } else { self.sampler.lost.saturating_add(1) };
        let Some(arm) = self.arms.iter().position(|arm| arm.id == id) else {
            return self.judge_settings(id, timing?);
        };
        let news = self.beliefs.record(arm, timing?)?;
        self.reconsider();
        match news {
            News::Verdict => {
                self.end_trial(arm);
                None
            }
            News::Drift { factor, novel } => {
                self.explorer.restart();
                self.arms.iter_mut().filter(|_| novel).for_each(|arm| arm.round = Round::default());
                Some(Finding::Drift { factor, novel })
            }
        }
    }
}
