//! Chooses the layouts that a site tries next, and how long it must run before it can afford that.

use super::arms::Arms;
use super::combination::Combination;
use super::conversions::Conversions;
use super::estimates::{MAX_WAIT_FACTOR, MIN_WAIT_FACTOR, PLANNED_WAIT_FACTOR, Regime};
use super::history::{History, may_convert};
use super::layout_set::LayoutSet;
use super::reason::Reason;

/// No trial is taken to cost fewer seconds, since its code must be compiled. So brief programs explore
/// nothing.
pub(super) const MIN_TRIAL_COST: f64 = 0.01;

/// Layouts that have never been measured are assumed to be slower by this factor.
const ASSUMED_COST_RATIO: f64 = 1.5;

/// A trial checks for another regime only if that regime's best arm saves more than this share of the time.
const MIN_PROBE_GAIN: f64 = 0.2;

pub(super) struct NextTrial {
    /// Their cost is that of the whole trial.
    pub conversions: Conversions,
    /// The seconds that the site must run first.
    pub wait: f64,
}

/// A launch that a trial could start from.
pub(super) struct TrialStart<'a, 'b> {
    pub arms: &'a Arms,
    pub arm: usize,
    pub arrays: &'a [&'b mut History],
    pub layout_sets: &'a [LayoutSet],
    /// How long the launch takes in `arm`.
    pub seconds: f64,
}

impl TrialStart<'_, '_> {
    /// The trial that falls due first.
    #[cold]
    pub fn next_trial(&self) -> Option<NextTrial> {
        let regimes = self.arms.estimates.indistinguishable_regimes(self.arm);
        let probes = regimes.filter_map(|regime| self.probe(regime));
        self.routine_trial().into_iter().chain(probes).min_by(|a, b| a.wait.total_cmp(&b.wait))
    }

    fn layouts(&self) -> Combination {
        self.arms.list[self.arm].layouts
    }

    /// A trial of the layouts that have gone longest without a measurement.
    fn routine_trial(&self) -> Option<NextTrial> {
        let regime = self.arms.estimates.regime();
        if regime.profiled {
            return None;
        }
        let to = self.least_recently_measured()?;
        let prediction = &self.arms.prediction;
        let wait_factor = match self.predicted_ratio(to) {
            _ if self.cost_ratio(to).is_some() => MAX_WAIT_FACTOR,
            Some(ratio) if ratio > 1.0 && prediction.is_sure_of(self.layouts(), to) => MAX_WAIT_FACTOR,
            Some(ratio) if ratio > 1.0 => regime.wait_factor.max(PLANNED_WAIT_FACTOR),
            _ => regime.wait_factor,
        };
        let conversions = self.conversions(to);
        Some(NextTrial { conversions, wait: trial_cost(&conversions) * wait_factor })
    }

    /// A trial of the best arm of another regime, which the site may have entered without its timings
    /// showing it.
    fn probe(&self, other: &Regime) -> Option<NextTrial> {
        let costs = self.arms.list.iter().zip(&other.estimates).filter_map(|(arm, estimate)| {
            if arm.failed || !may_convert(self.arrays, self.layouts(), arm.layouts) {
                return None;
            }
            Some((arm.layouts, estimate.measured_cost()?))
        });
        let (to, best_cost) = costs.min_by(|(_, a), (_, b)| a.total_cmp(b))?;
        let gain = 1.0 - best_cost / other.estimates[self.arm].cost?;
        let is_worthwhile = gain > MIN_PROBE_GAIN;
        if !is_worthwhile {
            return None;
        }
        let conversions = self.conversions(to);
        let cost = trial_cost(&conversions);
        // Frequent probes cost time, and rare ones notice the change late. This interval makes the sum of the
        // two least, given how long the site tends to stay in the current regime.
        let seconds_here = self.arms.estimates.regime().seconds;
        let interval = (2.0 * cost * seconds_here / f64::from(other.visits) / gain).sqrt();
        Some(NextTrial { conversions, wait: interval.clamp(MIN_WAIT_FACTOR * cost, MAX_WAIT_FACTOR * cost) })
    }

    /// The cost of these layouts divided by that of the running arm, if they have been measured.
    fn cost_ratio(&self, to: Combination) -> Option<f64> {
        let cost = self.arms.estimates.of(self.arms.find(to)?).measured_cost()?;
        Some(cost / self.arms.cost(self.arm)?)
    }

    /// The same as the kernel's accesses predict it.
    fn predicted_ratio(&self, to: Combination) -> Option<f64> {
        let cost = self.arms.cost(self.arm)?;
        Some(self.arms.prediction.cost_beside(self.layouts(), cost, to)? / cost)
    }

    /// The conversions that start a trial of these layouts, with the cost of the whole trial.
    fn conversions(&self, to: Combination) -> Conversions {
        let one_way = Conversions::between(self.layouts(), to, Reason::Trial, self.arrays, self.layout_sets);
        // The arrays convert there and back, and lose the time of one more conversion before they turn back.
        let converting = 3.0 * one_way.cost;
        // It takes two slow launches to see that the layouts are worse.
        let assumed = || self.predicted_ratio(to).unwrap_or(0.0).max(ASSUMED_COST_RATIO);
        let ratio = self.cost_ratio(to).unwrap_or_else(assumed);
        let slow_launches = 2.0 * self.seconds * (ratio - 1.0).max(0.0);
        Conversions { cost: converting + slow_launches as f32, ..one_way }
    }

    /// Among layouts that were never measured, those come first that are predicted to be fastest, and then those
    /// in which all arrays of one type change together.
    fn least_recently_measured(&self) -> Option<Combination> {
        let from = self.layouts();
        let together = self.single_changes().map(|(slot, layout)| self.change_together(slot, layout));
        let alone = self.single_changes().map(|(slot, layout)| from.with(slot, layout));
        let candidates = together.chain(alone).filter(|&to| to != from && !self.arms.has_failed_in(to));
        // `None` sorts before any measurement.
        let measured_at = |to| self.arms.estimates.of(self.arms.find(to)?).measured_at;
        // Costs are positive, so their bits sort as they do.
        candidates.min_by_key(|&to| (measured_at(to), self.arms.prediction.cost(to).map(f64::to_bits)))
    }

    /// Each slot, paired with each layout that its array is allowed.
    fn single_changes(&self) -> impl Iterator<Item = (usize, usize)> {
        let slots = self.arrays.iter().enumerate();
        slots.flat_map(|(slot, array)| array.allowed.iter().map(move |layout| (slot, layout)))
    }

    /// Gives a layout to the array in a slot, and to every other array of its type that is allowed that
    /// layout.
    fn change_together(&self, slot: usize, layout: usize) -> Combination {
        let mut layouts = self.layouts();
        for (other_slot, other) in self.arrays.iter().enumerate() {
            if other.layout_set == self.arrays[slot].layout_set && other.allowed.contains(layout) {
                layouts = layouts.with(other_slot, layout);
            }
        }
        layouts
    }
}

fn trial_cost(conversions: &Conversions) -> f64 {
    MIN_TRIAL_COST.max(conversions.cost.into())
}
