//! Writes a schedule, and the costs behind it, as a plan's section.

use std::collections::{BTreeMap, BTreeSet};

use matog_runtime::__profiler::{
    Choice, Declaration, Forecast, InitialLayout, KernelPlan, Properties, Section, Settings, SitePlan, Use,
    Variant,
};

use super::costs::Market;
use super::inputs::Model;
use super::job::Job;
use super::timeline::Timeline;
use crate::learn::{Examples, array_features, observed_features};
use crate::solve::{Schedule, Table};

/// The most combinations of layouts for a site, but for those that are scheduled or fixed.
const MAX_CHOICES: usize = 32;

/// The most kinds of array of one name that its first layout is learned from.
const MAX_BIRTHS: usize = 64;

type Forecasts = BTreeMap<(usize, usize, Option<Use>), Vec<f64>>;

pub(super) fn section(
    timeline: &Timeline,
    schedule: &Schedule,
    models: &[Model],
    market: &Market,
    device: &Properties,
) -> Section {
    let usage = timeline.usage(schedule);
    let forecasts = timeline.forecasts(schedule);
    let site = |job: &&Job| SitePlan {
        size: job.sample.call.measure(),
        choices: choices(job, &timeline.problem.tables[job.index], &usage[job.index], market),
        forecasts: (0..job.sample.call.arrays.len())
            .map(|array| forecasts_of(job, array, &forecasts))
            .collect(),
        profiled: true,
    };
    let kernel = |Model { inputs, tree, .. }: &Model| KernelPlan {
        name: inputs[0].name().to_owned(),
        signature: inputs[0].site.signature,
        families: inputs[0].sample.call.families(),
        sites: inputs.iter().map(site).collect(),
        tree: tree.clone(),
    };
    let is_untuned = |signature: &_| models.iter().all(|model| model.inputs[0].site.signature != *signature);
    let untuned =
        BTreeSet::from_iter(timeline.workload.sites.iter().map(|site| site.signature).filter(is_untuned));
    Section {
        untuned: untuned.into_iter().collect(),
        device: device.clone(),
        overhead: market.overhead,
        families: market.families.clone(),
        initial_layouts: births(timeline, schedule),
        kernels: models.iter().map(kernel).collect(),
        ..Section::default()
    }
}

/// The scheduled and the fixed layouts have settings that were confirmed. Any others borrow the nearest
/// that have not failed in them.
fn choices(job: &Job, table: &Table, scheduled: &[Vec<u8>], market: &Market) -> Vec<Choice> {
    let fixed = job.fixed_layouts().into_iter().filter_map(|layouts| market.indices(job, &layouts));
    let confirmed = |layouts: Vec<u8>| Some((job.choice(&market.layouts(job, &layouts))?.0, layouts));
    let confirmed = Vec::from_iter(scheduled.iter().cloned().chain(fixed).filter_map(confirmed));
    let by_cost = |a: &&Vec<u8>, b: &&Vec<u8>| table.cost(a).total_cmp(&table.cost(b)).then(a.cmp(b));
    let mut listed = Vec::from_iter(table.known.keys());
    listed.sort_by(by_cost);
    let failed = listed.split_off(listed.partition_point(|layouts| table.cost(layouts).is_finite()));
    listed.truncate(MAX_CHOICES);
    listed.extend(failed.into_iter().chain(confirmed.iter().map(|(_, layouts)| layouts)));
    listed.sort_by(by_cost);
    listed.dedup();
    let choice = |layouts: &Vec<u8>| {
        let differences = |other: &[u8]| other.iter().zip(layouts).filter(|(a, b)| a != b).count();
        let has_failed = |settings: &Settings| {
            job.failure(&Variant { layouts: market.layouts(job, layouts), settings: settings.clone() })
                .is_some()
        };
        let sound = confirmed.iter().filter(|(variant, _)| !has_failed(&variant.settings));
        let nearest = sound.min_by_key(|(_, other)| differences(other));
        let can_run = nearest.is_some() || !has_failed(&job.base.settings);
        Choice {
            layouts: layouts.clone(),
            settings: nearest.map(|(variant, _)| variant.settings.clone()),
            seconds: if can_run { table.cost(layouts) } else { f64::INFINITY },
            scheduled: scheduled.contains(layouts),
        }
    };
    listed.into_iter().map(choice).collect()
}

fn forecasts_of(job: &Job, array: usize, forecasts: &Forecasts) -> Vec<Forecast> {
    let elements = job.sample.call.arrays[array].elements().max(1) as f64;
    let forecast = |((.., previous), costs): (&(_, _, Option<Use>), &Vec<f64>)| Forecast {
        previous: *previous,
        costs: costs.iter().map(|cost| cost / elements).collect(),
    };
    forecasts.range((job.index, array, None)..(job.index, array + 1, None)).map(forecast).collect()
}

/// For each name and family, a tree that gives the layout that the schedule starts such arrays in.
fn births(timeline: &Timeline, schedule: &Schedule) -> Vec<InitialLayout> {
    let mut names = BTreeMap::<_, Vec<_>>::new();
    for ((run, declaration), (family, votes)) in timeline.births(schedule) {
        let declared = &timeline.workload.runs[run].capture.declarations[declaration];
        let kinds = names.entry((&declared.name, family)).or_default();
        let layout =
            votes.into_iter().rev().max_by_key(|(_, votes)| *votes).filter(|_| kinds.len() < MAX_BIRTHS);
        kinds.extend(layout.map(|(layout, _)| (declared, layout)));
    }
    let birth = |((name, family), kinds): ((&String, usize), Vec<(&Declaration, u8)>)| {
        let declared = observed_features(kinds.iter().map(|(kind, _)| &kind.observed));
        let features = Vec::from_iter(declared.chain(array_features(0, kinds[0].0.extents.len())));
        let values = kinds
            .iter()
            .map(|(kind, _)| features.iter().map(|f| f.of_array(&kind.extents, &kind.observed)).collect());
        // The solver has weighed the costs already, so one wrong layout is as bad as another.
        let costs = kinds
            .iter()
            .map(|(_, own)| kinds.iter().map(|(_, other)| if own == other { 1.0 } else { 2.0 }).collect());
        let tree = Examples {
            values: values.collect(),
            costs: costs.collect(),
            paces: vec![1.0; kinds.len()],
            features,
        }
        .fit();
        InitialLayout { name: name.clone(), family, layouts: tree.map(|leaf| kinds[leaf.general[0]].1) }
    };
    names.into_iter().map(birth).collect()
}
