//! Starts and ends a site's trials. A *trial* runs a few of the application's own launches in other layouts
//! or with other settings, to learn what those cost.
//!
//! A trial starts only once the site has run for several times as long as the trial is expected to cost. That
//! bounds the share of the run that trials can waste.

use std::sync::Arc;

use super::arms::{Arms, SettingsSearch};
use super::combination::Combination;
use super::conversions::Conversions;
use super::estimates::{MAX_WAIT_FACTOR, MIN_WAIT_FACTOR};
use super::history::{History, may_convert};
use super::layout_set::LayoutSet;
use super::layout_trials::{MIN_TRIAL_COST, TrialStart};
use super::messages::{Finding, Neighbour, Proposal, TrialKind};
use super::reason::Reason;
use super::recent_timings::{KEPT_TIMINGS, RecentTimings};
use crate::variant::Settings;

/// A trial is called off after this many launches without a result. A GPU's timings may lag far behind.
const MAX_TRIAL_LAUNCHES: u32 = 8;

/// Layouts that take less than this share of the time before their trial are a reason to explore sooner.
const CLEAR_LAYOUT_GAIN: f64 = 0.9;

/// Settings that take at most this share of the time before their trial are adopted without a second trial.
const CLEAR_SETTINGS_GAIN: f64 = 0.85;

/// A plan counts as this many trials of settings.
const PLANNED_TRIALS: i32 = 4;

pub(super) struct Trial {
    /// The [id](super::arms::Arm::id) of the arm that the trial runs in.
    arm_id: u32,
    /// The layouts to go back to.
    from: Combination,
    /// `None` in a trial of layouts.
    pub candidate: Option<CandidateSettings>,
    launches: u32,
}

impl Trial {
    fn is_overdue(&self) -> bool {
        self.launches >= MAX_TRIAL_LAUNCHES
    }

    fn is_running_in(&self, arm_id: u32) -> bool {
        self.arm_id == arm_id && !self.is_overdue()
    }

    fn is_of_layouts(&self) -> bool {
        self.candidate.is_none()
    }

    /// The id that the trial's launches run under.
    fn id(&self) -> u32 {
        self.candidate.as_ref().map_or(self.arm_id, |candidate| candidate.id)
    }
}

/// Settings that are on trial.
pub(super) struct CandidateSettings {
    pub settings: Arc<Settings>,
    pub id: u32,
    label: String,
    timings: RecentTimings,
}

/// Whether the layouts that a launch finds its arrays in are on trial.
pub(super) enum TrialStatus {
    NotOnTrial,
    Running,
    /// The timings are late, so the arrays should go back by these conversions.
    Overdue(Conversions),
}

/// The run time that counts towards the next trial of one kind.
#[derive(Default)]
struct Budget {
    seconds: f64,
    /// What the next trial needed when that was last worked out. There is no need to look again before then.
    required: f64,
}

impl Budget {
    fn may_suffice(&self) -> bool {
        self.seconds >= self.required.max(MIN_WAIT_FACTOR * MIN_TRIAL_COST)
    }

    /// Notes the run time that the next trial needs, and returns whether the site has run that long.
    fn require(&mut self, seconds: f64) -> bool {
        self.required = seconds;
        self.seconds >= seconds
    }
}

#[derive(Default)]
pub(super) struct Explorer {
    trial: Option<Trial>,
    layout_budget: Budget,
    settings_budget: Budget,
    /// The number of trials of settings so far. Each success halves it.
    settings_trials: i32,
}

impl Explorer {
    /// One for a site that starts from a plan, and so has less to gain from trials of settings.
    pub fn after_earlier_trials() -> Self {
        Self { settings_trials: PLANNED_TRIALS, ..Self::default() }
    }

    /// Counts a launch of this arm, and returns the trial that the launch is part of, if any.
    pub fn count_launch(&mut self, arm_id: u32, seconds: f64) -> Option<&Trial> {
        self.layout_budget.seconds += seconds;
        self.settings_budget.seconds += seconds;
        let trial = self.trial.as_mut().filter(|trial| trial.is_running_in(arm_id))?;
        trial.launches += 1;
        Some(trial)
    }

    /// Ends the trial of the layouts or the settings with this id, if there is one.
    pub fn cancel_trial(&mut self, id: u32) {
        self.trial.take_if(|trial| trial.id() == id);
    }

    /// Proposes no trial of this kind until the site has run for this many more seconds.
    pub fn postpone(&mut self, kind: TrialKind, seconds: f64) {
        let budget = match kind {
            TrialKind::Layouts => &mut self.layout_budget,
            TrialKind::Settings => &mut self.settings_budget,
        };
        budget.required = budget.seconds + seconds;
    }

    /// Ends any trial and empties the budgets. A regime that passes quickly is then never explored.
    pub fn restart(&mut self) {
        self.trial = None;
        self.layout_budget = Budget::default();
        self.settings_budget = Budget::default();
    }

    #[inline]
    pub fn layout_trial_status(
        &self,
        arms: &Arms,
        arm: usize,
        arrays: &[&mut History],
        layout_sets: &[LayoutSet],
    ) -> TrialStatus {
        let Some(trial) = &self.trial else { return TrialStatus::NotOnTrial };
        let arm = &arms.list[arm];
        if trial.arm_id != arm.id || !trial.is_of_layouts() {
            TrialStatus::NotOnTrial
        } else if !trial.is_overdue() {
            TrialStatus::Running
        } else if may_convert(arrays, arm.layouts, trial.from) {
            TrialStatus::Overdue(Conversions::between(
                arm.layouts,
                trial.from,
                Reason::Trial,
                arrays,
                layout_sets,
            ))
        } else {
            TrialStatus::NotOnTrial
        }
    }

    /// The trial that the site can afford now, if any.
    #[inline]
    pub fn propose_trial(
        &mut self,
        arms: &mut Arms,
        arm: usize,
        arrays: &[&mut History],
        work: f64,
        layout_sets: &[LayoutSet],
    ) -> Option<Proposal> {
        let may_try_layouts = self.layout_budget.may_suffice();
        if !may_try_layouts && !self.may_try_settings(&arms.list[arm].search) {
            return None;
        }
        let is_on_trial = self.trial.as_ref().is_some_and(|trial| trial.is_running_in(arms.list[arm].id));
        if is_on_trial || arms.estimates.needs_timings(arm) || arms.estimates.is_erratic() {
            return None;
        }
        let seconds = arms.expected_seconds(arm, work)?;
        if may_try_layouts {
            let start = TrialStart { arms, arm, arrays, layout_sets, seconds };
            if let Some(trial) = start.next_trial() {
                if self.layout_budget.require(trial.wait) {
                    return Some(Proposal::Convert(trial.conversions));
                }
            } else {
                // There is nothing to try. Emptying the budget keeps the next launches from looking again.
                self.layout_budget = Budget::default();
            }
        }
        self.propose_settings(arms, arm, seconds)
    }

    fn may_try_settings(&self, search: &SettingsSearch) -> bool {
        !search.is_finished && self.settings_budget.may_suffice()
    }

    /// The trial of settings that the site can afford now, if a launch takes `seconds`.
    #[inline]
    fn propose_settings(&mut self, arms: &mut Arms, arm: usize, seconds: f64) -> Option<Proposal> {
        if arms.estimates.regime().profiled {
            arms.list[arm].search.is_finished = true;
        }
        if !self.may_try_settings(&arms.list[arm].search) || !arms.estimates.is_settled_in(arm) {
            return None;
        }
        // The trial is expected to take two launches, each of which is half as slow again.
        let cost = seconds;
        let wait_factor = MAX_WAIT_FACTOR.min(MIN_WAIT_FACTOR * 1.5_f64.powi(self.settings_trials));
        if !self.settings_budget.require(wait_factor * cost.max(MIN_TRIAL_COST)) {
            return None;
        }
        let arm = &arms.list[arm];
        Some(Proposal::TrySettings { settings: arm.settings.clone(), turn: arm.search.next_neighbour, cost })
    }

    /// Notes that the arrays have been converted for a trial, or back from one that is overdue.
    pub fn record_trial_conversions(
        &mut self,
        arms: &mut Arms,
        from: Combination,
        to: Combination,
        slot_count: usize,
    ) {
        let is_way_back = |trial: &Trial| trial.from == to && trial.is_of_layouts() && trial.is_overdue();
        if self.trial.as_ref().is_some_and(is_way_back) {
            self.trial = None;
            return;
        }
        let arm = arms.find_or_add(to, slot_count);
        let regime = arms.estimates.regime_mut();
        let estimate = &mut regime.estimates[arm];
        // Short-lived arrays need several trials for one measurement, so a repeat adds less to the wait.
        let is_first_trial = estimate.measured_cost().is_none() && !estimate.is_partly_measured();
        let growth = if is_first_trial { 2.0 } else { 1.1 };
        estimate.remeasure();
        regime.wait_factor = MAX_WAIT_FACTOR.min(regime.wait_factor * growth);
        self.layout_budget = Budget::default();
        self.trial = Some(Trial { arm_id: arms.list[arm].id, from, candidate: None, launches: 0 });
    }

    /// Ends the trial of an arm's layouts, if there is one, now that the arm has been measured.
    pub fn end_layout_trial(&mut self, arms: &mut Arms, arm: usize) {
        let arm_id = arms.list[arm].id;
        let Some(trial) = self.trial.take_if(|trial| trial.arm_id == arm_id && trial.is_of_layouts()) else {
            return;
        };
        if let Some(earlier_arm) = arms.find(trial.from)
            && let Some(earlier_cost) = arms.cost(earlier_arm)
            && let Some(cost) = arms.cost(arm)
            && cost < CLEAR_LAYOUT_GAIN * earlier_cost
        {
            arms.estimates.shorten_waits();
        }
    }

    /// Starts a trial of the arm's next neighbour, skips that neighbour, or ends the round.
    pub fn try_settings(&mut self, arms: &mut Arms, arm: usize, neighbour: Neighbour) {
        let id = arms.next_id();
        let arm = &mut arms.list[arm];
        arm.search.next_neighbour += 1;
        match neighbour {
            Neighbour::Ready { settings, label } => {
                let candidate =
                    Some(CandidateSettings { settings, id, label, timings: RecentTimings::default() });
                self.trial = Some(Trial { arm_id: arm.id, from: arm.layouts, candidate, launches: 0 });
                self.settings_budget = Budget::default();
                self.settings_trials = self.settings_trials.saturating_add(1);
            }
            Neighbour::Unfit => {}
            Neighbour::None => {
                let is_finished = !arm.search.has_improved;
                arm.search = SettingsSearch { is_finished, ..SettingsSearch::default() };
            }
        }
    }

    /// Takes a timing of the settings with this id, if they are on trial, and adopts them if they are faster.
    pub fn record_settings_timing(&mut self, arms: &mut Arms, id: u32, timing: f64) -> Option<Finding> {
        let trial = self.trial.as_mut()?;
        let arm = arms.find_by_id(trial.arm_id)?;
        let candidate = trial.candidate.as_mut().filter(|candidate| candidate.id == id)?;
        let cost = arms.cost(arm)?;
        let baseline = cost * arms.estimates.trial_slowdown();
        candidate.timings.push(timing);
        let measured = candidate.timings.conclusive_median(Some(baseline), KEPT_TIMINGS)?;

        let candidate = self.trial.take()?.candidate?;
        let search = &mut arms.list[arm].search;
        let was_confirming = std::mem::take(&mut search.is_confirming);
        if measured >= baseline {
            return None;
        }
        if !was_confirming && measured > CLEAR_SETTINGS_GAIN * baseline {
            search.next_neighbour = search.next_neighbour.saturating_sub(1);
            search.is_confirming = true;
            return None;
        }
        let factor = measured / (cost * arms.estimates.slowdown);
        Some(self.adopt(arms, arm, candidate, factor))
    }

    /// Gives an arm the settings with which it takes `factor` times as long.
    fn adopt(&mut self, arms: &mut Arms, arm: usize, candidate: CandidateSettings, factor: f64) -> Finding {
        arms.estimates.scale_arm(arm, factor);
        arms.invalidate_savings();
        let arm = &mut arms.list[arm];
        arm.settings = Some(candidate.settings);
        arm.id = candidate.id;
        arm.search.has_improved = true;
        self.settings_trials /= 2;
        Finding::Faster { label: candidate.label, saving: (1.0 - factor) * arms.estimates.regime().seconds }
    }
}
