//! Writes a schedule, and the costs behind it, as a plan's section.

use std::collections::{BTreeMap, BTreeSet};

use matog_runtime::__profiler::{
    Choice, Forecast, InitialLayout, KernelPlan, Properties, Section, Settings, SitePlan, Tree, Variant,
};

use super::inputs::InputModel;
use super::layout_sets::LayoutSets;
use super::task::Task;
use super::timeline::{FirstLayout, ForecastKey, Forecasts, Timeline};
use crate::learn::{Examples, array_features, observed_features};
use crate::solve::{Schedule, Table};

/// The most combinations of layouts for a site, but for those that are scheduled or fixed.
const MAX_CHOICES: usize = 32;

/// The most declarations of one name that the first layout of its arrays is learned from.
const MAX_DECLARATIONS: usize = 64;

pub(super) fn section(
    timeline: &Timeline,
    schedule: &Schedule,
    models: &[InputModel],
    sets: &LayoutSets,
    device: &Properties,
) -> Section {
    let usage = timeline.usage(schedule);
    let forecasts = timeline.forecasts(schedule);
    let site_plan = |task: &Task| {
        let arrays = 0..task.sample.call.arrays.len();
        SitePlan {
            size: task.sample.call.measure(),
            choices: choices(task, &timeline.problem.tables[task.index], &usage[task.index], sets),
            forecasts: arrays.map(|array| forecasts_of(task, array, &forecasts)).collect(),
            profiled: true,
        }
    };
    let mut untuned = BTreeSet::from_iter(timeline.workload.sites.iter().map(|site| site.signature));
    let mut kernels = Vec::new();
    for model in models {
        let latest = model.inputs[0].task;
        untuned.remove(&latest.site.signature);
        let samples = model.inputs.iter().flat_map(|input| &input.task.site.samples);
        let constants = BTreeSet::from_iter(samples.flat_map(|sample| sample.call.constants_ids()));
        kernels.push(KernelPlan {
            verified_constants: constants.into_iter().collect(),
            name: latest.name().to_owned(),
            signature: latest.site.signature,
            families: latest.sample.call.families(),
            sites: model.inputs.iter().map(|input| site_plan(input.task)).collect(),
            tree: model.tree.clone(),
            repeating: model
                .inputs
                .iter()
                .fold(u64::MAX, |all, input| all & input.task.sample.call.repeating),
        });
    }
    Section {
        untuned: untuned.into_iter().collect(),
        device: device.clone(),
        overhead: sets.conversion_overhead,
        families: sets.by_type.clone(),
        initial_layouts: initial_layouts(timeline, schedule),
        kernels,
        ..Section::default()
    }
}

/// A combination of layouts whose settings have been tuned and confirmed.
struct Confirmed<'a> {
    indices: Vec<u8>,
    settings: &'a Settings,
}

/// The combinations that the plan lists, cheapest first: the best ones, those that failed, and the confirmed ones.
fn listed_combinations<'a>(table: &'a Table, confirmed: &'a [Confirmed]) -> Vec<&'a Vec<u8>> {
    let by_cost = |a: &&Vec<u8>, b: &&Vec<u8>| table.cost(a).total_cmp(&table.cost(b)).then(a.cmp(b));
    let mut listed = Vec::from_iter(table.known.keys());
    listed.sort_by(by_cost);
    let failed = listed.split_off(listed.partition_point(|indices| table.cost(indices).is_finite()));
    listed.truncate(MAX_CHOICES);
    listed.extend(failed);
    listed.extend(confirmed.iter().map(|confirmed| &confirmed.indices));
    listed.sort_by(by_cost);
    listed.dedup();
    listed
}

/// The scheduled and the fixed layouts have settings that were confirmed. Any others borrow the nearest
/// that have not failed in them.
fn choices(task: &Task, table: &Table, scheduled: &[Vec<u8>], sets: &LayoutSets) -> Vec<Choice> {
    let fixed = task.fixed_combinations().into_iter().filter_map(|layouts| sets.indices(task, &layouts));
    let mut confirmed = Vec::new();
    for indices in scheduled.iter().cloned().chain(fixed) {
        if let Some(choice) = task.choice(&sets.layouts(task, &indices)) {
            confirmed.push(Confirmed { indices, settings: &choice.variant.settings });
        }
    }
    let mut choices = Vec::new();
    for indices in listed_combinations(table, &confirmed) {
        let has_failed = |settings: &Settings| {
            let variant = Variant { layouts: sets.layouts(task, indices), settings: settings.clone() };
            task.failure(&variant).is_some()
        };
        let differences = |other: &[u8]| other.iter().zip(indices).filter(|(a, b)| a != b).count();
        let usable = confirmed.iter().filter(|other| !has_failed(other.settings));
        let nearest = usable.min_by_key(|other| differences(&other.indices));
        let can_run = nearest.is_some() || !has_failed(&task.base.settings);
        choices.push(Choice {
            layouts: indices.clone(),
            settings: nearest.map(|nearest| nearest.settings.clone()),
            seconds: if can_run { table.cost(indices) } else { f64::INFINITY },
            scheduled: scheduled.contains(indices),
        });
    }
    choices
}

/// The forecasts for one of a task's arrays, in seconds for each element.
fn forecasts_of(task: &Task, array: usize, forecasts: &Forecasts) -> Vec<Forecast> {
    let elements = task.sample.call.arrays[array].elements().max(1) as f64;
    let first_key = |array| ForecastKey { site: task.index, array, previous: None };
    let mut own = Vec::new();
    for (key, costs) in forecasts.range(first_key(array)..first_key(array + 1)) {
        let costs = costs.iter().map(|cost| cost / elements).collect();
        own.push(Forecast { previous: key.previous, costs });
    }
    own
}

/// For each name and type of array, a tree that gives the layout that the schedule starts such arrays in.
fn initial_layouts(timeline: &Timeline, schedule: &Schedule) -> Vec<InitialLayout> {
    let mut by_name = BTreeMap::<_, Vec<_>>::new();
    for first in timeline.first_layouts(schedule) {
        let examples = by_name.entry((&first.declaration.name, first.set)).or_default();
        if examples.len() < MAX_DECLARATIONS {
            examples.push(first);
        }
    }
    let mut layouts = Vec::new();
    for ((name, set), examples) in by_name {
        layouts.push(InitialLayout {
            name: name.clone(),
            family: set,
            layouts: learn_first_layout(&examples),
        });
    }
    layouts
}

fn learn_first_layout(examples: &[FirstLayout]) -> Tree<u8> {
    let mut features = observed_features(examples.iter().map(|example| &example.declaration.observed));
    features.extend(array_features(0, examples[0].declaration.extents.len()));
    let mut values = Vec::new();
    let mut costs = Vec::new();
    for FirstLayout { declaration, layout, .. } in examples {
        let row =
            features.iter().map(|feature| feature.of_array(&declaration.extents, &declaration.observed));
        values.push(row.collect());
        // The solver has weighed the costs already, so one wrong layout is as bad as another.
        costs.push(examples.iter().map(|other| if other.layout == *layout { 1.0 } else { 2.0 }).collect());
    }
    let tree = Examples { features, values, costs, unit_times: vec![1.0; examples.len()] }.fit();
    tree.map(|leaf| examples[leaf.general[0]].layout)
}
