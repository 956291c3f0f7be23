//! Conversions of a launch's arrays that are to be made together.

use super::combination::Combination;
use super::history::History;
use super::layout_set::LayoutSet;
use super::reason::Reason;

/// Conversions to make together.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Conversions {
    /// The layout of every slot afterwards, including the slots that do not change.
    pub layouts: Combination,
    pub reason: Reason,
    /// The seconds that the conversions save.
    pub saving: f32,
    /// The seconds that they cost.
    pub cost: f32,
}

impl Conversions {
    /// Leaves every array in these layouts.
    pub(super) fn none(layouts: Combination, reason: Reason) -> Self {
        Self { layouts, reason, saving: 0.0, cost: 0.0 }
    }

    /// The conversions from one combination to another, with their cost but no saving.
    pub(super) fn between(
        from: Combination,
        to: Combination,
        reason: Reason,
        arrays: &[&mut History],
        layout_sets: &[LayoutSet],
    ) -> Self {
        let mut conversions = Self::none(from, reason);
        for slot in from.differences(to) {
            let array = &arrays[slot];
            let layout = to.get(slot);
            let cost = array.conversion_cost(&layout_sets[array.layout_set], layout);
            conversions.add(slot, layout, 0.0, cost);
        }
        conversions
    }

    pub(super) fn add(&mut self, slot: usize, layout: usize, saving: f32, cost: f32) {
        self.layouts = self.layouts.with(slot, layout);
        self.saving += saving;
        self.cost += cost;
    }
}
