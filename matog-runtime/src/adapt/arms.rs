//! The ways in which a site can run, and what its arrays would save by changing from one to another.
//!
//! An *arm* is one combination of layouts with the settings that it runs with. The word comes from the
//! multi-armed bandit problem, in which the only way to learn what an option costs is to take it.

use std::sync::Arc;

use super::combination::Combination;
use super::conversions::Conversions;
use super::estimates::{Estimate, Estimates};
use super::history::{History, current_layouts, may_convert};
use super::layout_set::{LayoutMask, LayoutSet, PerLayout, ZEROS};
use super::prediction::Prediction;
use super::reason::Reason;
use crate::variant::Settings;

/// A further arm replaces the slowest one.
const MAX_ARMS: usize = 48;

#[derive(Clone)]
pub(super) struct Arm {
    pub layouts: Combination,
    /// `None` for the kernel's defaults.
    pub settings: Option<Arc<Settings>>,
    /// Changes with the layouts and the settings, so that a late timing of earlier ones is not taken for
    /// theirs.
    pub id: u32,
    /// Whether the kernel cannot run in these layouts. No array is converted to a failed arm.
    pub failed: bool,
    pub search: SettingsSearch,
    /// One for each slot, as [`Arms::update_savings`] last computed them.
    pub savings: Vec<SlotSavings>,
    /// Whether `savings` were computed from the present costs.
    has_current_savings: bool,
    /// Whether the layouts that the prediction prefers to these have been given an arm.
    has_rival: bool,
}

/// How far an arm has come in trying the neighbours of its settings. It tries them all in rounds, until a
/// whole round has found nothing better.
#[derive(Clone, Default)]
pub(super) struct SettingsSearch {
    pub next_neighbour: usize,
    /// Whether this round has adopted a neighbour, which has new neighbours of its own.
    pub has_improved: bool,
    /// Whether the neighbour is tried a second time, since it won narrowly and that may have been noise.
    pub is_confirming: bool,
    pub is_finished: bool,
}

/// What the array in one slot would save in each other layout.
#[derive(Clone)]
pub(super) struct SlotSavings {
    /// The seconds for each unit of work. They are negative for a slower layout.
    pub by_layout: PerLayout,
    /// The layouts for which the saving is known.
    pub known: LayoutMask,
    /// The layouts that the array was allowed when this was computed.
    allowed: LayoutMask,
}

/// An arm that the arrays could convert to.
struct Alternative {
    layouts: Combination,
    /// The seconds that it saves for each unit of work.
    saving: f64,
}

/// The arms of one site, with their costs.
pub(super) struct Arms {
    pub list: Vec<Arm>,
    /// Each regime has an estimate for each arm, in the order of `list`.
    pub estimates: Estimates,
    pub prediction: Prediction,
    /// The arm of the latest launch.
    running: usize,
    last_id: u32,
}

impl Arms {
    /// The caller must [push](Self::push) an arm for each of the estimates.
    pub fn new(estimates: Estimates) -> Self {
        Self { list: Vec::new(), estimates, prediction: Prediction::default(), running: 0, last_id: 0 }
    }

    /// The arms that a site of a nearby size starts with.
    pub fn inherit(other: &Self) -> Self {
        let estimates = Estimates::inherit(&other.estimates);
        let mut arms = Self {
            list: other.list.clone(),
            estimates,
            prediction: other.prediction.clone(),
            running: 0,
            last_id: other.last_id,
        };
        arms.invalidate_savings();
        arms
    }

    /// Adds an arm whose estimate exists already.
    pub fn push(&mut self, layouts: Combination, settings: Option<Arc<Settings>>, failed: bool) {
        let arm = self.new_arm(layouts, settings);
        self.list.push(Arm { failed, ..arm });
    }

    pub fn next_id(&mut self) -> u32 {
        self.last_id = self.last_id.wrapping_add(1);
        self.last_id
    }

    fn new_arm(&mut self, layouts: Combination, settings: Option<Arc<Settings>>) -> Arm {
        Arm {
            layouts,
            settings,
            id: self.next_id(),
            failed: false,
            search: SettingsSearch::default(),
            savings: Vec::new(),
            has_current_savings: false,
            has_rival: false,
        }
    }

    #[inline]
    pub fn find(&self, layouts: Combination) -> Option<usize> {
        if self.list.get(self.running).is_some_and(|arm| arm.layouts == layouts) {
            return Some(self.running);
        }
        self.list.iter().position(|arm| arm.layouts == layouts)
    }

    pub fn find_by_id(&self, id: u32) -> Option<usize> {
        self.list.iter().position(|arm| arm.id == id)
    }

    /// Whether the kernel is known not to run in these layouts.
    pub fn has_failed_in(&self, layouts: Combination) -> bool {
        self.find(layouts).is_some_and(|arm| self.list[arm].failed)
    }

    #[inline]
    pub fn find_or_add(&mut self, layouts: Combination, slot_count: usize) -> usize {
        self.find(layouts).unwrap_or_else(|| self.add(layouts, slot_count))
    }

    /// Returns the arm that these arrays are in, and notes that it is the one that runs.
    #[inline]
    pub fn select(&mut self, arrays: &[&mut History]) -> usize {
        self.running = self.find_or_add(current_layouts(arrays), arrays.len());
        self.running
    }

    #[cold]
    fn add(&mut self, layouts: Combination, slot_count: usize) -> usize {
        let arm = self.new_arm(layouts, self.settings_for(layouts));
        let index = self.index_for_new_arm();
        for regime in &mut self.estimates.regimes {
            let guess = guess_cost(&self.list, &regime.estimates, layouts, slot_count);
            replace_or_push(&mut regime.estimates, index, Estimate::guess(guess));
        }
        replace_or_push(&mut self.list, index, arm);
        self.update_guesses();
        index
    }

    /// Adds an arm for the layouts that the prediction prefers to those of this one, so that regret can lead there.
    #[inline]
    pub fn add_rival(&mut self, arm: usize, arrays: &[&mut History]) {
        if !self.list[arm].has_rival && self.list.len() < MAX_ARMS {
            self.list[arm].has_rival = true;
            self.find_or_add(self.prediction.improved(self.list[arm].layouts, arrays), arrays.len());
        }
    }

    /// What the prediction makes of these layouts' cost, beside the running arm's or else any other that was measured.
    pub fn predicted_cost(&self, layouts: Combination) -> Option<f64> {
        let mut arms = std::iter::once(self.running).chain(0..self.list.len());
        let measured =
            arms.find_map(|arm| Some((self.list.get(arm)?, self.estimates.of(arm).measured_cost()?)));
        match measured {
            Some((arm, cost)) => self.prediction.cost_beside(arm.layouts, cost, layouts),
            None => self.prediction.cost(layouts),
        }
    }

    /// Notes that the costs, the arms or the prediction have changed, and guesses anew at each arm that never ran.
    pub fn update_guesses(&mut self) {
        self.replace_guesses(false);
    }

    /// As [`Self::update_guesses`], after a timing of this arm that may refute the prediction.
    pub fn update_guesses_from(&mut self, arm: usize) {
        let layouts = self.list[arm].layouts;
        let measured = self.estimates.of(arm).measured_cost();
        let is_refuted = measured.is_some_and(|cost| self.prediction.forget_if_refuted(layouts, cost));
        self.replace_guesses(is_refuted);
    }

    /// An arm of which nothing is predicted keeps its guess, unless that may come from a refuted prediction.
    fn replace_guesses(&mut self, is_refuted: bool) {
        for arm in 0..self.list.len() {
            let has_run =
                self.estimates.regimes.iter().any(|regime| regime.estimates[arm].measured_cost().is_some());
            let guess = self.predicted_cost(self.list[arm].layouts);
            if !has_run && (guess.is_some() || is_refuted) {
                self.estimates.regime_mut().estimates[arm].cost = guess;
            }
        }
        self.invalidate_savings();
    }

    /// The end of the list while there is room, and after that the place of the slowest arm.
    fn index_for_new_arm(&self) -> usize {
        let end = self.list.len();
        if end < MAX_ARMS {
            return end;
        }
        // A failed arm is kept, so that it is not tried again.
        let cost = |arm: usize| if self.list[arm].failed { 0.0 } else { self.cost_or_infinity(arm) };
        (0..end).max_by(|&a, &b| cost(a).total_cmp(&cost(b))).unwrap_or(end)
    }

    /// The arm's seconds for each unit of work in the current regime, whether measured or guessed.
    pub fn cost(&self, arm: usize) -> Option<f64> {
        self.estimates.of(arm).cost
    }

    fn cost_or_infinity(&self, arm: usize) -> f64 {
        self.cost(arm).unwrap_or(f64::INFINITY)
    }

    /// How long a launch of this much work is expected to take at present.
    pub fn expected_seconds(&self, arm: usize, work: f64) -> Option<f64> {
        Some(self.cost(arm)? * self.estimates.slowdown * work)
    }

    /// The settings that these layouts have, or would get: those of the fastest among the most similar arms.
    pub fn settings_for(&self, layouts: Combination) -> Option<Arc<Settings>> {
        let nearest = (0..self.list.len()).min_by_key(|&arm| {
            // Costs are positive, so their bits sort as they do.
            (self.list[arm].layouts.distance(layouts), self.cost_or_infinity(arm).to_bits())
        })?;
        self.list[nearest].settings.clone()
    }

    /// Notes that the costs or the arms have changed.
    pub fn invalidate_savings(&mut self) {
        for arm in &mut self.list {
            arm.has_current_savings = false;
        }
    }

    /// The arms of known cost that the arrays could convert to from `arm`.
    fn alternatives<'a>(
        &'a self,
        arm: usize,
        arrays: &'a [&mut History],
    ) -> impl Iterator<Item = Alternative> + 'a {
        let are_costs_reliable = self.estimates.regime().profiled || !self.estimates.is_erratic();
        let from = self.list[arm].layouts;
        self.list.iter().enumerate().filter_map(move |(index, other)| {
            if !are_costs_reliable
                || index == arm
                || other.failed
                || !may_convert(arrays, from, other.layouts)
            {
                return None;
            }
            Some(Alternative { layouts: other.layouts, saving: self.cost(arm)? - self.cost(index)? })
        })
    }

    /// Brings [`Arm::savings`] up to date for these arrays.
    #[inline]
    pub fn update_savings(&mut self, arm: usize, arrays: &[&mut History], layout_sets: &[LayoutSet]) {
        let allowed_before = self.list[arm].savings.iter().map(|slot| slot.allowed);
        let allowed_now = arrays.iter().map(|array| array.allowed);
        if !self.list[arm].has_current_savings || !allowed_before.eq(allowed_now) {
            self.compute_savings(arm, arrays, layout_sets);
        }
    }

    /// Shares each alternative's saving among the arrays that must convert for it. The shares are in
    /// proportion to the costs of converting them, so that their conversions fall due together.
    #[cold]
    fn compute_savings(&mut self, arm: usize, arrays: &[&mut History], layout_sets: &[LayoutSet]) {
        // The vector is reused, so that a launch does not allocate.
        let mut savings = std::mem::take(&mut self.list[arm].savings);
        savings.clear();
        savings.extend(arrays.iter().map(|array| SlotSavings {
            by_layout: ZEROS,
            known: LayoutMask::only(array.layout),
            allowed: array.allowed,
        }));
        let weight = |slot: usize| arrays[slot].elements * layout_sets[arrays[slot].layout_set].guessed_cost;
        for alternative in self.alternatives(arm, arrays) {
            let converted_slots = self.list[arm].layouts.differences(alternative.layouts);
            let total_weight: f32 = converted_slots.clone().map(weight).sum();
            for slot in converted_slots {
                let share = alternative.saving as f32 * (weight(slot) / total_weight);
                let layout = alternative.layouts.get(slot);
                let SlotSavings { by_layout, known, .. } = &mut savings[slot];
                by_layout[layout] = if known.contains(layout) { by_layout[layout].max(share) } else { share };
                known.insert(layout);
            }
        }
        self.list[arm].savings = savings;
        self.list[arm].has_current_savings = true;
    }

    /// The conversions to the fastest alternative for which the arrays' regrets add up to the cost.
    #[cold]
    pub fn conversions_due_to_regret(
        &self,
        arm: usize,
        arrays: &[&mut History],
        layout_sets: &[LayoutSet],
    ) -> Option<Conversions> {
        let from = self.list[arm].layouts;
        let conversions_to = |to: Combination| {
            let regret = from.differences(to).map(|slot| arrays[slot].regret[to.get(slot)]).sum();
            Conversions {
                saving: regret,
                ..Conversions::between(from, to, Reason::Loss, arrays, layout_sets)
            }
        };
        let faster = self.alternatives(arm, arrays).filter(|alternative| alternative.saving > 0.0);
        let due = faster.filter(|alternative| {
            let conversions = conversions_to(alternative.layouts);
            conversions.saving >= conversions.cost
        });
        // A tie goes to the layouts that are listed first.
        let fastest = due.min_by(|a, b| b.saving.total_cmp(&a.saving).then(a.layouts.cmp(&b.layouts)))?;
        Some(conversions_to(fastest.layouts))
    }
}

fn replace_or_push<T>(list: &mut Vec<T>, index: usize, value: T) {
    if index < list.len() {
        list[index] = value;
    } else {
        list.push(value);
    }
}

/// The mean cost of the arms that are most like these layouts. There is no guess unless each of the layouts
/// has been seen in its slot.
fn guess_cost(arms: &[Arm], estimates: &[Estimate], layouts: Combination, slot_count: usize) -> Option<f64> {
    let known =
        || arms.iter().zip(estimates).filter_map(|(arm, estimate)| Some((arm.layouts, estimate.cost?)));
    let least_distance = known().map(|(other, _)| other.distance(layouts)).min()?;
    for slot in 0..slot_count {
        if !known().any(|(other, _)| other.get(slot) == layouts.get(slot)) {
            return None;
        }
    }
    let mut total = 0.0;
    let mut count = 0.0;
    for (other, cost) in known() {
        if other.distance(layouts) == least_distance {
            total += cost;
            count += 1.0;
        }
    }
    Some(total / count)
}
