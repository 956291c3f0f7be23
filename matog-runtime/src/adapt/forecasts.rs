//! Finds the conversions that a plan recommends. Unlike regret, a forecast acts before any time is lost.

use super::arms::Arms;
use super::combination::Combination;
use super::conversions::Conversions;
use super::history::{History, may_convert};
use super::layout_set::{LayoutSet, PerLayout};
use super::phase::Lesson;
use super::reason::Reason;
use crate::plan::{Forecast, SitePlan, Use};

/// What a plan expects of the arrays of one site. The default, for a site with no plan, recommends nothing.
#[derive(Default)]
pub(super) struct Forecasts {
    by_slot: Vec<Vec<FutureCosts>>,
}

/// The cost of this launch and all later ones, for an array whose last use was `previous_use`.
struct FutureCosts {
    previous_use: Option<Use>,
    /// The seconds for each element, less those of the best layout.
    by_layout: PerLayout,
    /// A run has learned it, and no profile.
    is_learned: bool,
}

impl FutureCosts {
    fn new(forecast: &Forecast, is_learned: bool) -> Self {
        let mut by_layout: PerLayout = [f32::INFINITY; _];
        for (entry, &cost) in by_layout.iter_mut().zip(&forecast.costs) {
            *entry = cost as f32;
        }
        Self { previous_use: forecast.previous, by_layout, is_learned }
    }
}

/// The forecast that applies to one array at this launch.
struct ArrayForecast<'a> {
    array: &'a History,
    layout_set: &'a LayoutSet,
    future_costs: &'a PerLayout,
    /// What each layout would save on this launch. It is `None` while launches take the profiled time.
    observed_savings: Option<&'a PerLayout>,
}

impl ArrayForecast<'_> {
    fn saving(&self, layout: usize) -> f32 {
        (self.future_costs[self.array.layout] - self.future_costs[layout]) * self.array.elements
    }

    /// The saving less the cost of the conversion, if the conversion should be made.
    fn gain(&self, layout: usize) -> Option<f32> {
        let Self { array, layout_set, observed_savings, .. } = self;
        let planned_cost = layout_set.planned_conversion_cost(array.layout, layout, array.elements);
        let gain = self.saving(layout) - planned_cost;
        let pays = gain > 0.0
            && gain.is_finite()
            && array.should_follow_plan(array.conversion_cost(layout_set, layout))
            && observed_savings.is_none_or(|savings| savings[layout] >= 0.0);
        if pays { Some(gain) } else { None }
    }

    fn add_conversion(&self, conversions: &mut Conversions, slot: usize, layout: usize) {
        let cost = self.array.conversion_cost(self.layout_set, layout);
        conversions.add(slot, layout, self.saving(layout), cost);
    }
}

/// The option that gains most. A tie goes to the first, as in the plan's schedule, whose code is ready
/// soonest.
fn highest_gain<T>(gains: impl Iterator<Item = (T, f32)>) -> Option<T> {
    // Of equal items, `min_by` returns the first and `max_by` the last.
    let (best, _) = gains.min_by(|(_, a), (_, b)| b.total_cmp(a))?;
    Some(best)
}

impl Forecasts {
    /// `slots` says which of the kernel's distinct arrays is in each slot.
    pub fn new(plan: &SitePlan, slots: &[usize]) -> Self {
        let mut by_slot = Vec::new();
        for &array in slots {
            let forecasts = plan.forecasts.get(array).into_iter().flatten();
            by_slot.push(forecasts.map(|forecast| FutureCosts::new(forecast, !plan.profiled)).collect());
        }
        Self { by_slot }
    }

    /// Has arrays convert at once at such a start of a phase. The lesson is that of `array`.
    pub fn learn(&mut self, lesson: &Lesson, array: &History, layout_set: &LayoutSet) {
        let Lesson { start, from, to, saving, payback } = *lesson;
        // A forecast is weighed against the cost that was expected before any conversion was timed.
        let expected_saving = payback * layout_set.planned_conversion_cost(from, to, array.elements);
        let mut by_layout: PerLayout = [f32::INFINITY; _];
        by_layout[from] = saving.max(expected_saving) / array.elements;
        by_layout[to] = 0.0;
        self.by_slot.resize_with(self.by_slot.len().max(start.slot + 1), Vec::new);
        let previous_use = Some(start.previous_use);
        self.by_slot[start.slot].retain(|other| other.previous_use != previous_use);
        self.by_slot[start.slot].push(FutureCosts { previous_use, by_layout, is_learned: true });
    }

    /// What runs have learned for the array in a slot, as a plan stores it.
    pub fn learned(&self, slot: usize) -> Vec<Forecast> {
        let learned = self.by_slot.get(slot).into_iter().flatten().filter(|costs| costs.is_learned);
        let stored = |costs: &FutureCosts| Forecast {
            previous: costs.previous_use,
            costs: costs.by_layout.map(f64::from).to_vec(),
        };
        learned.map(stored).collect()
    }

    /// The forecast for the array in a slot, unless there is none or the array is in its best layout.
    #[inline]
    fn for_array<'a>(
        &'a self,
        arms: &'a Arms,
        arm: usize,
        slot: usize,
        array: &'a History,
        layout_sets: &'a [LayoutSet],
    ) -> Option<ArrayForecast<'a>> {
        let costs = self.by_slot.get(slot)?.iter().find(|costs| costs.previous_use == array.previous_use)?;
        let can_gain = costs.by_layout[array.layout] > 0.0;
        if !can_gain {
            return None;
        }
        let is_profiled = arms.estimates.regime().profiled;
        Some(ArrayForecast {
            array,
            layout_set: &layout_sets[array.layout_set],
            future_costs: &costs.by_layout,
            observed_savings: if is_profiled { None } else { Some(&arms.list[arm].savings[slot].by_layout) },
        })
    }

    /// Converts each array to the layout that is best for it, or to the next best layouts if the kernel
    /// cannot run in those. The savings of `arm` must be up to date.
    #[inline]
    pub fn best_conversions(
        &self,
        arms: &Arms,
        arm: usize,
        arrays: &[&mut History],
        layout_sets: &[LayoutSet],
    ) -> Option<Conversions> {
        let from = arms.list[arm].layouts;
        let mut conversions = Conversions::none(from, Reason::Plan);
        for (slot, array) in arrays.iter().enumerate() {
            let Some(forecast) = self.for_array(arms, arm, slot, array, layout_sets) else { continue };
            let gains = array.allowed.iter().filter_map(|layout| Some((layout, forecast.gain(layout)?)));
            if let Some(layout) = highest_gain(gains) {
                forecast.add_conversion(&mut conversions, slot, layout);
            }
        }
        if conversions.layouts == from {
            None
        } else if arms.has_failed_in(conversions.layouts) {
            self.next_best_conversions(arms, arm, arrays, layout_sets)
        } else {
            Some(conversions)
        }
    }

    /// The best conversions to an arm that has not failed. Each of them must pay by itself.
    #[cold]
    pub fn next_best_conversions(
        &self,
        arms: &Arms,
        arm: usize,
        arrays: &[&mut History],
        layout_sets: &[LayoutSet],
    ) -> Option<Conversions> {
        let from = arms.list[arm].layouts;
        let conversions_and_gain = |to: Combination| {
            let mut conversions = Conversions::none(from, Reason::Plan);
            let mut gain = 0.0;
            for slot in from.differences(to) {
                let forecast = self.for_array(arms, arm, slot, arrays[slot], layout_sets)?;
                gain += forecast.gain(to.get(slot))?;
                forecast.add_conversion(&mut conversions, slot, to.get(slot));
            }
            Some((conversions, gain))
        };
        let working = arms.list.iter().filter(|other| !other.failed).map(|other| other.layouts);
        let reachable = working.filter(|&to| to != from && may_convert(arrays, from, to));
        highest_gain(reachable.filter_map(conversions_and_gain))
    }
}
