//! A *site* stands for the launches of one kernel at about one size. It decides what happens at each of them.

use std::sync::Arc;

use super::arms::{Arms, SettingsSearch};
use super::combination::Combination;
use super::conversions::Conversions;
use super::estimates::{Change, Estimate, Estimates};
use super::explorer::{Explorer, Trial, TrialStatus};
use super::forecasts::Forecasts;
use super::history::{History, current_layouts};
use super::initial_layouts::InitialLayouts;
use super::layout_set::{LayoutSet, UNLISTED};
use super::messages::{
    Finding, LaunchChoice, Neighbour, Proposal, SiteId, TimedWork, TimingCost, TimingRequest,
};
use super::reason::Reason;
use super::recent_timings::enough_timings;
use super::sampler::Sampler;
use crate::plan::{Choice, KernelPlan};
use crate::variant::Size;

/// The seconds that a launch counts as until one has been timed.
const UNKNOWN_SECONDS: f64 = 1e-5;

/// The most launches that a [`Cooldown`] lasts.
const MAX_COOLDOWN: u32 = 1 << 12;

/// A pause in a site's conversions after one has failed. It doubles with each failure in a row.
#[derive(Default)]
struct Cooldown {
    /// Both are numbers of launches.
    length: u32,
    remaining: u32,
}

impl Cooldown {
    fn start(&mut self) {
        self.length = (2 * self.length).clamp(1, MAX_COOLDOWN);
        self.remaining = self.length;
    }

    /// Counts a launch, and returns whether it falls within the pause.
    #[inline]
    fn count_launch(&mut self) -> bool {
        if self.remaining == 0 {
            return false;
        }
        self.remaining -= 1;
        true
    }
}

pub(super) struct LiveSite {
    /// The leaf of the plan's decision tree that its launches fall in.
    pub leaf: usize,
    /// The size of its first launch.
    pub size: Size,
    /// The index of the plan's site that it started from.
    pub origin: Option<usize>,
    pub arms: Arms,
    pub forecasts: Forecasts,
    pub explorer: Explorer,
    sampler: Sampler,
    cooldown: Cooldown,
}

impl LiveSite {
    /// A site of which nothing is known.
    pub fn new(leaf: usize, size: Size) -> Self {
        Self::with_arms(leaf, size, Arms::new(Estimates::new(Vec::new(), false)))
    }

    /// A site that starts from what is known about a site of another size.
    pub fn inherit(other: &Self, size: Size) -> Self {
        Self::with_arms(other.leaf, size, Arms::inherit(&other.arms))
    }

    /// A site that starts from the plan's site `origin`. `slots` says which distinct array is in each slot.
    pub fn planned(leaf: usize, size: Size, kernel: &KernelPlan, origin: usize, slots: &[usize]) -> Self {
        Self {
            origin: Some(origin),
            forecasts: Forecasts::new(&kernel.sites[origin], slots),
            explorer: Explorer::after_earlier_trials(),
            ..Self::with_arms(leaf, size, planned_arms(kernel, origin, slots))
        }
    }

    fn with_arms(leaf: usize, size: Size, arms: Arms) -> Self {
        Self {
            leaf,
            size,
            origin: None,
            arms,
            forecasts: Forecasts::default(),
            explorer: Explorer::default(),
            sampler: Sampler::default(),
            cooldown: Cooldown::default(),
        }
    }

    /// Counts what a launch would lose in its arrays' present layouts, and says what should be done first.
    #[inline]
    pub fn propose(
        &mut self,
        arrays: &mut [&mut History],
        work: f64,
        layout_sets: &[LayoutSet],
        initial_layouts: &mut InitialLayouts,
        may_explore: bool,
    ) -> Option<Proposal> {
        let arm = self.arms.select(arrays);
        self.arms.add_rival(arm, arrays);
        match self.explorer.layout_trial_status(&self.arms, arm, arrays, layout_sets) {
            TrialStatus::Running => return None,
            TrialStatus::Overdue(way_back) => return Some(Proposal::Convert(way_back)),
            TrialStatus::NotOnTrial => {}
        }
        let is_regret_due = self.add_regret(arm, arrays, work, layout_sets, initial_layouts);
        let is_cooling_down = self.cooldown.count_launch();
        if !is_cooling_down {
            if let Some(conversions) = self.forecasts.best_conversions(&self.arms, arm, arrays, layout_sets) {
                return Some(Proposal::Convert(conversions));
            }
            if is_regret_due
                && let Some(conversions) = self.arms.conversions_due_to_regret(arm, arrays, layout_sets)
            {
                return Some(Proposal::Convert(conversions));
            }
        }
        if may_explore {
            self.explorer.propose_trial(&mut self.arms, arm, arrays, work, layout_sets)
        } else {
            None
        }
    }

    /// Adds what a launch in `arm` loses to each array's regret. Returns whether any array's regret has
    /// reached the cost of a conversion.
    #[inline]
    fn add_regret(
        &mut self,
        arm: usize,
        arrays: &mut [&mut History],
        work: f64,
        layout_sets: &[LayoutSet],
        initial_layouts: &mut InitialLayouts,
    ) -> bool {
        self.arms.update_savings(arm, arrays, layout_sets);
        let scale = work * self.arms.estimates.slowdown;
        let seconds = (self.arms.cost(arm).unwrap_or(0.0) * scale) as f32;
        let scale = scale as f32;
        let is_profiled = self.arms.estimates.regime().profiled;
        let mut is_due = false;
        for (array, savings) in arrays.iter_mut().zip(&self.arms.list[arm].savings) {
            is_due |= array.count_launch(&savings.by_layout, scale, seconds, &layout_sets[array.layout_set]);
            // While the profile holds, so do the initial layouts that the plan has chosen.
            if !is_profiled && let Some(record) = array.name_record {
                initial_layouts.records[record].count_launch(&savings.by_layout, scale, savings.known);
            }
        }
        is_due
    }

    /// Notes how an attempt at `conversions` has ended. The arrays were in the layouts `from` before it.
    pub fn record_conversions(
        &mut self,
        from: Combination,
        conversions: &Conversions,
        arrays: &[&mut History],
    ) {
        if current_layouts(arrays) != conversions.layouts {
            self.cooldown.start();
            self.explorer.restart();
            return;
        }
        self.cooldown = Cooldown::default();
        if conversions.reason == Reason::Trial {
            self.explorer.record_trial_conversions(&mut self.arms, from, conversions.layouts, arrays.len());
        }
    }

    /// Notes that the kernel cannot run in the layouts of `conversions`, and returns those to make instead.
    pub fn mark_failed(
        &mut self,
        conversions: &Conversions,
        arrays: &[&mut History],
        layout_sets: &[LayoutSet],
    ) -> Option<Conversions> {
        let failed_arm = self.arms.find_or_add(conversions.layouts, arrays.len());
        self.arms.list[failed_arm].failed = true;
        self.arms.invalidate_savings();
        self.explorer.restart();
        // A failed trial needs no cooldown, since the next one must wait for its budget anyway.
        if conversions.reason == Reason::Trial {
            return None;
        }
        let arm = self.arms.find_or_add(current_layouts(arrays), arrays.len());
        self.arms.update_savings(arm, arrays, layout_sets);
        let planned = self.forecasts.next_best_conversions(&self.arms, arm, arrays, layout_sets);
        let substitute = planned.or_else(|| self.arms.conversions_due_to_regret(arm, arrays, layout_sets));
        if substitute.is_none() {
            self.cooldown.start();
        }
        substitute
    }

    pub fn try_settings(&mut self, arrays: &[&mut History], neighbour: Neighbour) {
        let arm = self.arms.select(arrays);
        self.explorer.try_settings(&mut self.arms, arm, neighbour);
    }

    /// Goes back to the kernel's defaults, or ends a trial, since the settings with this id cannot run.
    pub fn reject_settings(&mut self, id: u32) {
        if let Some(arm) = self.arms.find_by_id(id) {
            self.arms.list[arm].settings = None;
        }
        self.explorer.cancel_trial(id);
    }

    /// Says how to run a launch when nothing is timed or explored.
    #[inline]
    pub fn begin_untimed_launch(&mut self, site: SiteId, arrays: &[&mut History]) -> LaunchChoice {
        let arm = self.arms.select(arrays);
        let arm = &self.arms.list[arm];
        LaunchChoice {
            site,
            settings: arm.settings.clone(),
            id: arm.id,
            timing: None,
            collects_timings: false,
        }
    }

    /// Counts a launch, and says how to run it and whether to time it.
    #[inline]
    pub fn begin_live_launch(
        &mut self,
        site: SiteId,
        arrays: &[&mut History],
        work: f64,
        cost: TimingCost,
    ) -> LaunchChoice {
        let arm = self.arms.select(arrays);
        let seconds = self.arms.expected_seconds(arm, work).unwrap_or(UNKNOWN_SECONDS);
        self.arms.estimates.regime_mut().seconds += seconds;

        let mut id = self.arms.list[arm].id;
        let mut settings = self.arms.list[arm].settings.as_ref();
        let trial = self.explorer.count_launch(id, seconds);
        if let Some(Trial { candidate: Some(candidate), .. }) = trial {
            id = candidate.id;
            settings = Some(&candidate.settings);
        }

        let is_trial = trial.is_some();
        let is_urgent = is_trial || (self.sampler.is_receiving() && self.arms.estimates.needs_timings(arm));
        let is_timing_due = self.sampler.count_launch(seconds, is_urgent, cost);
        let request = if is_timing_due && self.sampler.try_request(is_trial) {
            Some(TimingRequest(TimedWork::Launch { site, id, work }))
        } else {
            None
        };
        LaunchChoice {
            site,
            settings: settings.cloned(),
            id,
            timing: request,
            collects_timings: is_timing_due,
        }
    }

    /// Takes the seconds of a launch of this much work, or `None` if its timing is lost.
    pub fn record_timing(&mut self, id: u32, seconds: Option<f64>, work: f64) -> Option<Finding> {
        self.sampler.record_answer(seconds.is_none());
        let seconds = seconds?;
        let timing = seconds / work;
        let Some(arm) = self.arms.find_by_id(id) else {
            return self.explorer.record_settings_timing(&mut self.arms, id, timing);
        };
        let change = self.arms.estimates.record_timing(arm, timing, enough_timings(seconds))?;
        self.arms.update_guesses_from(arm);
        match change {
            Change::Costs => {
                self.explorer.end_layout_trial(&mut self.arms, arm);
                None
            }
            Change::Drift { factor, novel } => {
                self.explorer.restart();
                if novel {
                    for arm in &mut self.arms.list {
                        arm.search = SettingsSearch::default();
                    }
                }
                Some(Finding::Drift { factor, novel })
            }
        }
    }
}

/// An arm for each choice of the plan's site `origin`. Layouts that the plan rejects at any site have failed.
fn planned_arms(kernel: &KernelPlan, origin: usize, slots: &[usize]) -> Arms {
    let plan = &kernel.sites[origin];
    let rejected = kernel.rejected();
    let is_rejected = |choice: &Choice| rejected.iter().any(|other| other.layouts == choice.layouts);
    let mut choices = Vec::from_iter(plan.choices.iter().filter(|choice| !is_rejected(choice)));
    choices.extend(rejected.iter().copied());

    let mut estimates = Vec::new();
    for choice in &choices {
        let cost = choice.seconds / plan.size.work();
        let is_valid = cost.is_normal() && cost > 0.0;
        estimates.push(Estimate::planned(if is_valid { Some(cost) } else { None }));
    }

    let mut arms = Arms::new(Estimates::new(estimates, plan.profiled));
    for choice in choices {
        let layout_of = |&array: &usize| choice.layouts.get(array).map_or(UNLISTED, |&layout| layout.into());
        let layouts = slots.iter().map(layout_of).collect();
        let settings = choice.settings.clone().filter(|settings| kernel.permits(settings));
        arms.push(layouts, settings.map(Arc::new), choice.seconds.is_infinite());
    }
    arms
}
