//! Gathers a report from the tasks and the schedule.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use matog_runtime::__profiler::{Mapping, Pattern, Variant};

use super::inputs::{Usage, winner};
use super::layout_sets::LayoutSets;
use super::task::Task;
use super::timeline::{History, Timeline};
use crate::measurement::base_seconds;
use crate::report::{ArrayHistory, Failed, FieldAccess, Kernel, Memory, Point, Report, Span};
use crate::search::{Search, Space, Strategy};
use crate::solve::Schedule;

/// Each variant is predicted by a model of those outside its fold.
const FOLDS: usize = 5;

/// The most variants that take part in that.
const MAX_PREDICTED: usize = 300;

/// Pairs of a variant's ratio to the base, and the prediction of it.
fn predicted(task: &Task) -> Vec<[f64; 2]> {
    let mut timed = Vec::new();
    for measurement in &task.measured {
        if timed.len() < MAX_PREDICTED
            && let Some(point) = task.knobs.point(&measurement.variant)
            && let Some(timing) = measurement.timing()
        {
            timed.push((point, timing.ratio()));
        }
    }
    if timed.len() < 2 * FOLDS {
        return Vec::new();
    }
    let points = timed.iter().map(|(point, _)| point.clone()).collect();
    let space = Space::listed(task.knobs.space(|_| true).knobs, points);
    let mut pairs = Vec::new();
    for fold in 0..FOLDS {
        let mut search = Search::new(&space, Strategy::Guided, 0, &[]);
        for (index, (point, ratio)) in timed.iter().enumerate() {
            if index % FOLDS != fold {
                search.tell(point.clone(), Some(*ratio));
            }
        }
        let predictions = BTreeMap::from_iter(search.predictions());
        for (point, ratio) in timed.iter().skip(fold).step_by(FOLDS) {
            if let Some(prediction) = predictions.get(point) {
                pairs.push([*ratio, *prediction]);
            }
        }
    }
    pairs
}

/// What the kernel does with the fields of each array of structs.
fn field_accesses(task: &Task) -> Vec<FieldAccess> {
    let call = &task.sample.call;
    let mut accesses = Vec::new();
    for (array, (touched, only_read)) in
        task.baseline.touched.iter().zip(&task.baseline.only_read).enumerate()
    {
        let schema = &call.arrays[array].schema;
        if schema.leaves.len() <= 1 {
            continue;
        }
        let mut fields = Vec::new();
        for (name, mut leaves) in schema.fields() {
            leaves.retain(|leaf| touched.contains(leaf));
            let verb = if leaves.is_empty() {
                ""
            } else if leaves.iter().all(|leaf| only_read.contains(leaf)) {
                "reads"
            } else {
                "writes"
            };
            fields.push((name, verb));
        }
        let argument = task.site.program.array_name(call, array);
        accesses.push(FieldAccess { argument, element: schema.ty.to_string(), fields });
    }
    accesses
}

fn pattern_name(pattern: Pattern) -> &'static str {
    match pattern {
        Pattern::Same => "same",
        Pattern::Own => "own",
        Pattern::Stencil => "stencil",
        Pattern::Stride => "stride",
        Pattern::Scattered => "scattered",
    }
}

/// What a trace says of the launch's bytes, if the choice takes this many seconds.
fn memory(task: &Task, choice: &Variant, seconds: f64, bandwidth: Option<f64>) -> Option<Memory> {
    if !task.prediction.is_traced {
        return None;
    }
    let [default, planned] = [&task.base, choice].map(|variant| task.prediction.traffic(&variant.layouts));
    let named =
        |(array, pattern)| (task.site.program.array_name(&task.sample.call, array), pattern_name(pattern));
    Some(Memory {
        useful_bytes: planned.useful.round(),
        default_bytes: default.moved.round(),
        plan_bytes: planned.moved.round(),
        bandwidth_share: bandwidth.map(|bandwidth| planned.moved / seconds / bandwidth),
        patterns: task.prediction.patterns().into_iter().map(named).collect(),
    })
}

fn front(task: &Task, choice: &Variant) -> Vec<Point> {
    let mut points = Vec::new();
    for (variant, figures) in task.front() {
        points.push(Point {
            id: task.point_id(variant),
            ms: 1e3 * figures.seconds,
            joules: figures.joules,
            watts: figures.joules / figures.seconds,
            chosen: variant == choice,
            configuration: task.knobs.configuration(variant),
            changes: task.describe(variant),
        });
    }
    points
}

/// Its `share` is left at 0, since that depends on the other kernels.
fn kernel(task: &Task, choice: &Variant, bandwidth: Option<f64>, is_detailed: bool) -> Option<Kernel> {
    let timing = task.timing(choice)?;
    let timing = task.cost_of(choice).filter(|_| timing.is_partial).unwrap_or(timing);
    let default_ms = 1e3 * base_seconds(&task.measured);
    let mut measured = Vec::new();
    let mut failed = Vec::new();
    for measurement in &task.measured {
        let configuration = task.knobs.configuration(&measurement.variant);
        match &measurement.outcome {
            Ok(timing) => measured.push((configuration, timing.ratio() * default_ms)),
            Err(failure) => {
                let changes = task.describe(&measurement.variant);
                failed.push(Failed { configuration, changes, reason: failure.summary() });
            }
        }
    }
    let predicted = if is_detailed { predicted(task) } else { Vec::new() };
    Some(Kernel {
        name: task.name().to_owned(),
        threads: task.sample.call.size.to_vec(),
        launches: task.site.launches,
        share: 0.0,
        default_ms,
        plan_ms: default_ms * timing.ratio(),
        gain: 1.0 / timing.ratio(),
        noise: timing.noise(),
        predicted_ms: task
            .predicted
            .as_ref()
            .and_then(|predicted| task.timing(predicted))
            .map(|own| default_ms * own.ratio()),
        fastest_ms: measured.iter().map(|(_, ms)| *ms).fold(f64::INFINITY, f64::min),
        memory: memory(task, choice, 1e-3 * default_ms * timing.ratio(), bandwidth),
        choice: task.knobs.configuration(choice),
        failed,
        front: front(task, choice),
        changes: task.describe(choice),
        measured,
        predicted: predicted.into_iter().map(|pair| pair.map(|ratio| ratio * default_ms)).collect(),
        energies: task
            .energies()
            .iter()
            .map(|(_, figures)| [1e3 * figures.seconds, 1e3 * figures.joules])
            .collect(),
        accesses: field_accesses(task),
    })
}

fn named_history(history: &History, sets: &LayoutSets) -> ArrayHistory {
    let layouts = &sets.by_type[history.set].layouts;
    let mut spans = Vec::new();
    for span in &history.spans {
        spans.push(Span {
            layout: layouts[usize::from(span.layout)].to_string(),
            start: span.start,
            end: span.end,
        });
    }
    ArrayHistory { name: history.declaration.name.clone(), spans }
}

/// Each layout that an array of structs is planned to have, with the names of those arrays.
fn planned_layouts(histories: &[History], sets: &LayoutSets) -> Result<Vec<(String, Mapping)>> {
    let mut users = BTreeMap::<_, Vec<_>>::new();
    for history in histories.iter().filter(|history| history.declaration.schema.leaves.len() > 1) {
        for span in &history.spans {
            let layout = &sets.by_type[history.set].layouts[usize::from(span.layout)];
            users.entry((history.set, layout)).or_default().push(history.declaration);
        }
    }
    let mut layouts = Vec::new();
    for ((_, layout), declarations) in users {
        let names = BTreeSet::from_iter(declarations.iter().map(|declaration| &*declaration.name));
        let mapping = Mapping::new(&declarations[0].schema, declarations[0].extents.len(), layout)?;
        layouts.push((Vec::from_iter(names).join(", "), mapping));
    }
    Ok(layouts)
}

/// Predictions take a while, and only the page shows them, so they are made only if `is_detailed`.
pub(super) fn report(
    tasks: &[Task],
    sets: &LayoutSets,
    usage: &Usage,
    timeline: &Timeline,
    schedule: &Schedule,
    bandwidth: Option<f64>,
    is_detailed: bool,
) -> Result<Report> {
    let mut kernels = Vec::new();
    for task in tasks {
        if let Some(winner) = winner(task, sets, usage)
            && let Some(kernel) = kernel(task, winner.variant, bandwidth, is_detailed)
        {
            kernels.push(kernel);
        }
    }
    let total_ms: f64 = kernels.iter().map(|kernel| kernel.plan_ms * kernel.launches as f64).sum();
    for kernel in &mut kernels {
        kernel.share = kernel.plan_ms * kernel.launches as f64 / total_ms;
    }
    kernels.sort_by(|a, b| b.share.total_cmp(&a.share));

    let histories = timeline.histories(schedule);
    Ok(Report {
        kernels,
        histories: histories.iter().map(|history| named_history(history, sets)).collect(),
        layouts: planned_layouts(&histories, sets)?,
        ..Report::default()
    })
}
