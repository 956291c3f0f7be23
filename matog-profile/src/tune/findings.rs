//! Gathers a report from the jobs and the schedule.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use matog_runtime::__profiler::{Mapping, Variant};

use super::costs::Market;
use super::inputs::{Usage, winner};
use super::job::Job;
use super::timeline::Timeline;
use crate::measurement::base_seconds;
use crate::report::{Failed, Kernel, Point, Report, Touch};
use crate::search::{Search, Space, Strategy};
use crate::solve::Schedule;

/// Each variant is predicted by a model of those outside its fold, among at most so many.
const FOLDS: usize = 5;
const MAX_PREDICTED: usize = 300;

/// Pairs of a ratio to the base, and its prediction.
fn predicted(job: &Job) -> Vec<[f64; 2]> {
    let timed = job
        .measured
        .iter()
        .filter_map(|m| Some((job.knobs.point(&m.variant)?, m.outcome.as_ref().ok()?.ratio())));
    let timed = Vec::from_iter(timed.take(MAX_PREDICTED));
    if timed.len() < 2 * FOLDS {
        return Vec::new();
    }
    let space = Space::listed(
        job.knobs.space(|_| true).knobs,
        timed.iter().map(|(point, _)| point.clone()).collect(),
    );
    let fold = |fold: usize| {
        let (held, known): (Vec<_>, Vec<_>) = timed.iter().enumerate().partition(|(i, _)| i % FOLDS == fold);
        let mut search = Search::new(&space, Strategy::Guided, 0, &[]);
        known.into_iter().for_each(|(_, (point, ratio))| search.tell(point.clone(), Some(*ratio)));
        let predictions = BTreeMap::from_iter(search.predictions());
        Vec::from_iter(
            held.into_iter().filter_map(|(_, (point, ratio))| Some([*ratio, *predictions.get(point)?])),
        )
    };
    (0..FOLDS).flat_map(fold).collect()
}

fn touches(job: &Job) -> Vec<Touch> {
    let call = &job.sample.call;
    let baseline = &job.baseline;
    let touch = |(array, (touched, only_read)): (usize, (&Vec<usize>, &Vec<usize>))| {
        let verb =
            |leaves: &[usize]| match Vec::from_iter(leaves.iter().filter(|leaf| touched.contains(leaf))) {
                used if used.is_empty() => "",
                used if used.iter().all(|leaf| only_read.contains(leaf)) => "reads",
                _ => "writes",
            };
        let schema = &call.arrays[array].schema;
        (schema.leaves.len() > 1).then(|| Touch {
            argument: job.site.program.array_name(call, array),
            element: schema.ty.to_string(),
            fields: schema.fields().into_iter().map(|(name, leaves)| (name, verb(&leaves))).collect(),
        })
    };
    baseline.touched.iter().zip(&baseline.only_read).enumerate().filter_map(touch).collect()
}

fn kernel(job: &Job, choice: &Variant, is_detailed: bool) -> Option<Kernel> {
    let timing = job.find(choice)?.outcome.as_ref().ok()?;
    let default_ms = 1e3 * base_seconds(&job.measured);
    let failed = job.measured.iter().filter_map(|measurement| {
        let failure = measurement.outcome.as_ref().err()?;
        Some(Failed {
            configuration: job.knobs.configuration(&measurement.variant),
            changes: job.describe(&measurement.variant),
            reason: format!("{}: {}", failure.kind.phrase(), failure.headline()),
        })
    });
    let point = |(variant, [seconds, joules]): (&Variant, [f64; 2])| Point {
        id: job.point_id(variant),
        ms: 1e3 * seconds,
        joules,
        watts: joules / seconds,
        chosen: variant == choice,
        configuration: job.knobs.configuration(variant),
        changes: job.describe(variant),
    };
    let timed = job.measured.iter().filter_map(|m| {
        Some((job.knobs.configuration(&m.variant), m.outcome.as_ref().ok()?.ratio() * default_ms))
    });
    Some(Kernel {
        name: job.name().to_owned(),
        threads: job.sample.call.size.to_vec(),
        launches: job.site.launches,
        share: 0.0,
        default_ms,
        plan_ms: default_ms * timing.ratio(),
        gain: 1.0 / timing.ratio(),
        noise: timing.noise(),
        choice: job.knobs.configuration(choice),
        failed: failed.collect(),
        front: job.front().into_iter().map(point).collect(),
        changes: job.describe(choice),
        measured: timed.collect(),
        predicted: is_detailed
            .then(|| predicted(job))
            .into_iter()
            .flatten()
            .map(|pair| pair.map(|ratio| ratio * default_ms))
            .collect(),
        energies: job.energies().map(|(_, figures)| figures.map(|figure| 1e3 * figure)).collect(),
        touches: touches(job),
    })
}

/// Predictions take a while, and only the page shows them, so they are made only if `is_detailed`.
pub(super) fn report(
    jobs: &[Job],
    market: &Market,
    usage: &Usage,
    timeline: &Timeline,
    schedule: &Schedule,
    is_detailed: bool,
) -> Result<Report> {
    let mut kernels =
        Vec::from_iter(jobs.iter().filter_map(|job| kernel(job, winner(job, market, usage)?.0, is_detailed)));
    let total: f64 = kernels.iter().map(|kernel| kernel.plan_ms * kernel.launches as f64).sum();
    kernels.iter_mut().for_each(|kernel| kernel.share = kernel.plan_ms * kernel.launches as f64 / total);
    kernels.sort_by(|a, b| b.share.total_cmp(&a.share));

    let mut lives = Vec::new();
    let mut names = BTreeMap::<_, (_, BTreeSet<_>)>::new();
    for (declared, family, spans) in timeline.spans(schedule) {
        let layout = |index: u8| &market.families[family].layouts[usize::from(index)];
        for &(index, _) in &spans {
            names
                .entry((family, layout(index)))
                .or_insert((declared, BTreeSet::new()))
                .1
                .insert(&*declared.name);
        }
        let spans = spans.into_iter().map(|(index, span)| (layout(index).to_string(), span)).collect();
        lives.push(crate::report::Life { name: declared.name.clone(), spans });
    }
    let mut layouts = Vec::new();
    for ((_, layout), (declared, names)) in
        names.into_iter().filter(|(_, (declared, _))| declared.schema.leaves.len() > 1)
    {
        layouts.push((
            Vec::from_iter(names).join(", "),
            Mapping::new(&declared.schema, declared.extents.len(), layout)?,
        ));
    }
    Ok(Report { kernels, lives, layouts, ..Report::default() })
}
