//! Turns measurements into the solver's tables of costs.

use std::collections::HashMap;

use matog_runtime::Layout;

use super::layout_sets::LayoutSets;
use super::task::Task;
use super::ties;
use crate::measurement::base_seconds;
use crate::solve::Table;

/// A transfer that converts needs no second copy of the array, so it must win a tie with a separate conversion.
const TRANSFER_DISCOUNT: f64 = 0.95;

/// The seconds of one of the task's launches. A combination of layouts that was not measured is predicted from the
/// effect of each layout on the fastest combination. `None` if the kernel ran in no listed layouts.
pub(super) fn launch_table(task: &Task, sets: &LayoutSets) -> Option<Table> {
    // Each combination is represented by its fastest variant.
    let mut combinations = Vec::new();
    let mut timings = Vec::new();
    let mut default = None;
    for ranked in task.ranking() {
        if let Some(indices) = sets.indices(task, &ranked.variant.layouts)
            && !combinations.contains(&indices)
        {
            combinations.push(indices);
            timings.push(ranked.timing);
            if ranked.variant.layouts == task.base.layouts {
                default = Some(ranked.timing);
            }
        }
    }
    let fastest = combinations.first()?.clone();

    // A gain within the noise is no gain. It must neither choose a layout nor pay for a conversion.
    let seconds = base_seconds(&task.measured);
    let mut known = HashMap::new();
    for (indices, ratio) in combinations.into_iter().zip(ties::equalised_ratios(&timings, default)) {
        known.insert(indices, seconds * ratio);
    }
    // In any other combination that was tried, every variant has failed.
    for measurement in &task.measured {
        if let Some(indices) = sets.indices(task, &measurement.variant.layouts) {
            known.entry(indices).or_insert(f64::INFINITY);
        }
    }

    let base = known[&fastest];
    let mut effects = Vec::new();
    for (array, set) in sets.of_arrays(task).into_iter().enumerate() {
        let layouts = 0..sets.by_type[set].layouts.len() as u8;
        let effect = |layout| (cost_with_change(&known, &fastest, array, layout) - base).max(0.0);
        effects.push(layouts.map(effect).collect());
    }
    Some(Table { base, effects, known, converts: true })
}

/// The cost of a combination with one array's layout changed. If that has not run, this is the least cost of any
/// combination in which the array has that layout.
fn cost_with_change(known: &HashMap<Vec<u8>, f64>, combination: &[u8], array: usize, layout: u8) -> f64 {
    let mut changed = combination.to_vec();
    changed[array] = layout;
    match known.get(&changed) {
        Some(&cost) if cost.is_finite() => cost,
        _ => {
            let with_layout = known.iter().filter(|(indices, _)| indices[array] == layout);
            with_layout.map(|(_, cost)| *cost).fold(f64::INFINITY, f64::min)
        }
    }
}

/// What a transfer costs in each layout of a set, above what it costs in `records`, which is the host's layout.
pub(super) fn transfer_table(
    sets: &LayoutSets,
    set: usize,
    records: &Layout,
    is_upload: bool,
    elements: f64,
) -> Table {
    let set = &sets.by_type[set];
    let records = set.layouts.iter().position(|layout| layout == records).unwrap_or_default();
    let cost = |layout: usize| {
        let per_element = if is_upload {
            set.conversion_costs[records][layout]
        } else {
            set.conversion_costs[layout][records]
        };
        if layout == records || per_element.is_infinite() {
            0.0
        } else {
            TRANSFER_DISCOUNT * (sets.conversion_overhead + per_element * elements)
        }
    };
    Table { effects: vec![(0..set.layouts.len()).map(cost).collect()], ..Table::default() }
}
