//! Turns measurements into the solver's tables of costs.

use std::collections::HashMap;

use matog_runtime::__profiler::Variant;
use matog_runtime::Layout;

use super::layout_sets::LayoutSets;
use super::task::Task;
use super::ties;
use crate::measurement::{RESOLUTION, base_seconds};
use crate::solve::Table;

/// A transfer that converts needs no second copy of the array, so it must win a tie with a separate conversion.
const TRANSFER_DISCOUNT: f64 = 0.95;

/// A layout that has not been measured is hoped to lose only this share of what is predicted.
const HOPE: f64 = 0.5;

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

/// Gives a table a low estimate for each layout that an array has never had. `bandwidth` is that of a copy.
pub(super) fn add_hopes(table: &mut Table, task: &Task, sets: &LayoutSets, bandwidth: Option<f64>) {
    let cheapest = table.known.iter().min_by(|a, b| a.1.total_cmp(b.1).then(a.0.cmp(b.0)));
    let Some(fastest) = cheapest.map(|(indices, _)| sets.layouts(task, indices)) else { return };
    let least = task.prediction.traffic(&fastest).cost;
    // A launch that is faster than a copy of its bytes finds them in a cache.
    let seconds_per_byte = bandwidth.map_or(0.0, |bandwidth| (1.0 / bandwidth).min(table.base / least));
    for (array, set) in sets.of_arrays(task).into_iter().enumerate() {
        for (index, layout) in sets.by_type[set].layouts.iter().enumerate() {
            if table.known.keys().any(|indices| usize::from(indices[array]) == index) {
                continue;
            }
            let other =
                task.with_layout(&Variant { layouts: fastest.clone(), ..task.base.clone() }, layout, |own| {
                    own == array
                });
            if other.layouts != fastest {
                let more_bytes = (task.prediction.traffic(&other.layouts).cost - least).max(0.0);
                table.effects[array][index] = RESOLUTION * table.base + HOPE * more_bytes * seconds_per_byte;
            }
        }
    }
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

/// A copy of an array has that array's layout, of this many.
pub(super) fn clone_table(layouts: usize) -> Table {
    let known = (0..layouts as u8).map(|layout| (vec![layout; 2], 0.0)).collect();
    Table { base: f64::INFINITY, effects: vec![vec![0.0; layouts]; 2], known, converts: false }
}

/// An array is converted to the layout that it is lent in. `None` if that is not listed.
pub(super) fn loan_table(sets: &LayoutSets, set: usize, layout: &Layout) -> Option<Table> {
    let layouts = &sets.by_type[set].layouts;
    let effects = layouts.iter().map(|other| if other == layout { 0.0 } else { f64::INFINITY }).collect();
    layouts.contains(layout).then(|| Table { effects: vec![effects], converts: true, ..Table::default() })
}
