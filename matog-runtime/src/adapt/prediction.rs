//! What a kernel's accesses say of its cost in each layout, before any launch is timed.

use super::combination::Combination;
use super::history::History;
use super::layout_set::PerLayout;

/// Layouts whose costs are within this factor of the least are taken to be alike.
const CLEAR_FACTOR: f32 = 1.5;

/// A launch that takes less than this share of what its scattered accesses would take has no such accesses.
const REFUTING_SHARE: f64 = 0.5;

/// The prediction for the array in one slot.
#[derive(Clone)]
pub(crate) struct SlotPrediction {
    /// The seconds for each unit of work. A layout that was listed later has NaN.
    costs: PerLayout,
    /// No index depends on data, so the costs do not either.
    is_regular: bool,
}

impl SlotPrediction {
    /// `costs` has one for each layout of the array's set.
    pub fn new(costs: &[f64], is_regular: bool) -> Self {
        let least = costs.iter().copied().fold(f64::INFINITY, f64::min) as f32;
        let mut levelled = [f32::NAN; _];
        for (entry, &cost) in levelled.iter_mut().zip(costs) {
            *entry = if (cost as f32) < CLEAR_FACTOR * least { least } else { cost as f32 };
        }
        Self { costs: levelled, is_regular }
    }
}

/// One for each slot of a site, or none at all. An array of which nothing is known has `None`.
#[derive(Clone, Default)]
pub(super) struct Prediction(pub Vec<Option<SlotPrediction>>);

impl Prediction {
    fn slots(&self) -> impl Iterator<Item = (usize, &SlotPrediction)> {
        self.0.iter().enumerate().filter_map(|(slot, own)| Some((slot, own.as_ref()?)))
    }

    /// The seconds for each unit of work that the accesses to the known arrays take.
    pub fn cost(&self, layouts: Combination) -> Option<f64> {
        let cost: f32 = self.slots().map(|(slot, own)| own.costs[layouts.get(slot)]).sum();
        (cost > 0.0).then_some(cost.into())
    }

    /// The cost of the layouts `to`, if those `from` were measured to have this one. A launch that is slower than its
    /// accesses explain has other work, which no layout changes. One that is faster finds its data in a cache.
    pub fn cost_beside(&self, from: Combination, measured: f64, to: Combination) -> Option<f64> {
        let predicted = self.cost(from)?;
        Some(measured + (self.cost(to)? - predicted) * (measured / predicted).min(1.0))
    }

    /// Forgets what it has assumed of indices that come from data, if a launch in these layouts is too fast for that to be
    /// true. They may be sorted, say. Returns whether it has.
    pub fn forget_if_refuted(&mut self, layouts: Combination, measured: f64) -> bool {
        let irregular = self.slots().filter(|(_, own)| !own.is_regular);
        let assumed: f32 = irregular.map(|(slot, own)| own.costs[layouts.get(slot)]).sum();
        let is_refuted = measured < REFUTING_SHARE * f64::from(assumed);
        if is_refuted {
            for own in &mut self.0 {
                own.take_if(|own| !own.is_regular);
            }
        }
        is_refuted
    }

    /// Whether no data could change how these two compare.
    pub fn is_sure_of(&self, from: Combination, to: Combination) -> bool {
        from.differences(to)
            .all(|slot| self.0.get(slot).is_some_and(|own| own.as_ref().is_some_and(|own| own.is_regular)))
    }

    /// These layouts, with each array that is clearly better off in another changed to the first of the best.
    pub fn improved(&self, mut layouts: Combination, arrays: &[&mut History]) -> Combination {
        for (slot, own) in self.slots() {
            for layout in arrays[slot].allowed.iter() {
                if own.costs[layout] < own.costs[layouts.get(slot)] {
                    layouts = layouts.with(slot, layout);
                }
            }
        }
        layouts
    }
}
