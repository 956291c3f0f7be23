//! What an array remembers: the time that it has lost by not being in each other layout.
//!
//! This is the work function algorithm for metrical task systems (Borodin, Linial and Saks). The *work
//! function* gives, for each layout, the least time in which the launches so far could have run if the array
//! had to end up in that layout. The *regret* for a layout is how much less that is than for the current
//! layout. The array converts when the regret reaches the cost of the conversion.

use super::combination::Combination;
use super::layout_set::{LayoutMask, LayoutSet, PerLayout, UNLISTED, ZEROS};
use super::phase::{Lesson, Phase, PhaseStart};
use super::reason::Reason;
use crate::plan::Use;

/// A plan's conversions are made until they have wasted the cost of this many conversions.
const MAX_WASTED_CONVERSIONS: f32 = 2.0;

/// Planned conversions may waste this share of the run time without that counting against the plan.
const TOLERATED_WASTE: f32 = 1.0 / 256.0;

/// The policy's state for one array that has a choice of layouts.
pub(crate) struct History {
    /// An index into the policy's layout sets.
    pub(super) layout_set: usize,
    pub(super) elements: f32,
    pub(super) layout: usize,
    /// The layouts that the array may be converted to.
    pub(super) allowed: LayoutMask,
    /// The application has said which those are.
    pub(super) is_limited: bool,
    /// The latest launch that used the array. A plan forecasts what follows from it.
    pub(super) previous_use: Option<Use>,
    /// The regret for each layout, in seconds.
    pub(super) regret: PerLayout,
    /// The [`NameRecord`](super::initial_layouts::NameRecord) that its launches count towards. Once the
    /// array converts for a new phase, its launches no longer say which layout is best to start in.
    pub(super) name_record: Option<usize>,
    last_conversion: Option<PastConversion>,
    /// The seconds that planned conversions have cost, less those that they have saved.
    waste: f32,
    /// What the latest launch adds to `waste`. It is added one launch late, since a conversion just before
    /// the launch changes it.
    pending_waste: f32,
    /// The seconds that each layout would have saved on the latest launch.
    latest_savings: PerLayout,
    phase: Option<Phase>,
}

#[derive(Clone, Copy)]
struct PastConversion {
    from: usize,
    reason: Reason,
}

impl History {
    pub fn set_elements(&mut self, elements: usize) {
        self.elements = elements as f32;
    }

    pub(super) fn new(layout_set: usize, elements: usize, name_record: Option<usize>) -> Self {
        Self {
            layout_set,
            elements: elements.max(1) as f32,
            layout: UNLISTED,
            allowed: LayoutMask::default(),
            is_limited: false,
            previous_use: None,
            regret: ZEROS,
            name_record,
            last_conversion: None,
            waste: 0.0,
            pending_waste: 0.0,
            latest_savings: ZEROS,
            phase: None,
        }
    }

    /// The seconds to convert the array to a layout.
    pub(super) fn conversion_cost(&self, layout_set: &LayoutSet, to: usize) -> f32 {
        layout_set.conversion_cost(self.layout, to, self.elements)
    }

    /// Counts a launch of `seconds`, which each layout would shorten by `savings` times `scale`. Returns
    /// whether the regret for one of the faster layouts has reached the cost of converting to it.
    #[inline]
    pub(super) fn count_launch(
        &mut self,
        savings: &PerLayout,
        scale: f32,
        seconds: f32,
        layout_set: &LayoutSet,
    ) -> bool {
        let savings = &savings[..layout_set.layouts.len().min(UNLISTED)];
        let mut highest_regret = 0.0;
        for (layout, saving) in savings.iter().enumerate() {
            self.latest_savings[layout] = saving * scale;
            self.regret[layout] += saving * scale;
            let capped = fast_min(self.regret[layout], self.conversion_cost(layout_set, layout));
            highest_regret = fast_max(highest_regret, capped);
        }
        let mut is_due = false;
        for (layout, &saving) in savings.iter().enumerate() {
            let cost = self.conversion_cost(layout_set, layout);
            // One conversion leads from the best layout to this one, so it is never further behind than that.
            let regret = fast_max(self.regret[layout], highest_regret - cost);
            // Regret beyond the cost can pay for converting another array of the launch. Without a cap it
            // would in the end outweigh whatever that array's other kernels need.
            self.regret[layout] = fast_min(regret, 2.0 * cost);
            is_due |= saving > 0.0 && self.regret[layout] >= cost;
        }
        self.waste = fast_max(self.waste + self.pending_waste - TOLERATED_WASTE * seconds, 0.0);
        self.pending_waste = match self.last_conversion {
            Some(PastConversion { from, reason: Reason::Plan }) => self.latest_savings[from],
            _ => 0.0,
        };
        is_due
    }

    /// Adds the launch that was just counted to the array's phase, or starts one if `start` allows that.
    #[inline]
    pub(super) fn follow_phase(&mut self, start: impl FnOnce(&Self) -> Option<PhaseStart>) -> Option<Lesson> {
        if self.phase.as_mut().is_some_and(|phase| phase.count_launch(&self.latest_savings)) {
            let lesson = self.phase.as_ref()?.lesson()?;
            self.phase = None;
            return Some(lesson);
        }
        self.phase = None;
        let mut phase = Phase::new(start(self)?, self.layout);
        if phase.count_launch(&self.latest_savings) {
            self.phase = Some(phase);
        }
        None
    }

    /// Whether planned conversions have paid well enough to risk another one of this cost.
    pub(super) fn should_follow_plan(&self, conversion_cost: f32) -> bool {
        self.waste <= MAX_WASTED_CONVERSIONS * conversion_cost
    }

    /// Notes that the array has been converted, and restates its regrets relative to the new layout.
    pub(super) fn record_conversion(&mut self, to: usize, reason: Reason, layout_set: &LayoutSet) {
        let cost = self.conversion_cost(layout_set, to);
        let spent_regret = self.regret[to].max(cost);
        for (layout, regret) in self.regret.iter_mut().enumerate() {
            let next_cost = layout_set.conversion_cost(to, layout, self.elements);
            *regret = match reason {
                Reason::Loss => (*regret - spent_regret).max(-next_cost).min(next_cost),
                _ => -next_cost,
            };
        }
        let follows_trial = self.last_conversion.is_some_and(|last| last.reason == Reason::Trial);
        if reason == Reason::Trial {
            // The array goes back once it has lost the cost of one conversion, and not that of two.
            self.regret[self.layout] = 0.0;
        } else if !follows_trial {
            self.name_record = None;
        }
        self.pending_waste = if reason == Reason::Plan { cost - self.latest_savings[to] } else { 0.0 };
        self.last_conversion = Some(PastConversion { from: self.layout, reason });
        self.layout = to;
        self.latest_savings = ZEROS;
        self.phase.take_if(|phase| !phase.record_conversion(to, reason, cost));
    }
}

/// The layouts that the arrays of a launch are in.
pub(super) fn current_layouts(arrays: &[&mut History]) -> Combination {
    arrays.iter().map(|array| array.layout).collect()
}

/// Whether the arrays of a launch are allowed to go from one combination of layouts to another.
pub(super) fn may_convert(arrays: &[&mut History], from: Combination, to: Combination) -> bool {
    from.differences(to).all(|slot| arrays[slot].allowed.contains(to.get(slot)))
}

// Unlike `f32::max` and `f32::min`, these compile to one instruction.
fn fast_max(a: f32, b: f32) -> f32 {
    if a > b { a } else { b }
}

fn fast_min(a: f32, b: f32) -> f32 {
    if a < b { a } else { b }
}
