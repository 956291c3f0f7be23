//! The stages of tuning, from captures to a plan's section.

use std::time::Instant;

use anyhow::Result;
use matog_runtime::__profiler::Section;

use super::explore::{search_all, seed_all};
use super::inputs::{InputModel, Usage, exchange_winners};
use super::layout_sets::LayoutSets;
use super::measurer::Measurer;
use super::options::Limits;
use super::replay::start_tasks;
use super::section::section;
use super::settings::{confirm_settings, search_settings, with_best_settings};
use super::shard::Shard;
use super::summary::Summary;
use super::task::{FIXED_LAYOUTS, Task};
use super::timeline::Timeline;
use super::verify::{verify, verify_for_merge};
use super::workload::Workload;
use super::{conversions, findings, gpus};
use crate::regions;
use crate::report::Report;
use crate::search::Strategy;
use crate::solve::Schedule;

/// A fixed layout gets settings of its own if all kernels take at most this many times as long as in the best one.
const CONTENDING: f64 = 1.2;

/// How often a schedule is solved for with estimates, and the variants that it names are measured.
const HOPEFUL_REVISIONS: usize = 4;

/// Under a time limit, the search first gets this share of what is left, which shows how long the later stages take. It
/// then goes on, and leaves them this many times as long.
const FIRST_SEARCH_SHARE: f64 = 0.4;
const RESERVE_FACTOR: f64 = 1.3;

/// How often the schedule is solved again after its variants have been measured further. It is solved again
/// without limit while one of them turns out to be wrong.
const REVISIONS: usize = 6;

/// The outcome of tuning for one device.
pub(crate) struct Tuned {
    pub section: Section,
    pub report: Report,
    pub summary: Summary,
}

impl Tuned {
    pub fn is_empty(&self) -> bool {
        self.section.kernels.is_empty() && self.section.regions.is_empty()
    }
}

impl std::fmt::Display for Tuned {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "{}{}", self.report, self.summary)
    }
}

/// A schedule, with the problem that it solves.
struct Solution<'a> {
    sets: LayoutSets,
    timeline: Timeline<'a>,
    schedule: Schedule,
    usage: Usage,
}

/// Under a time limit, the stages aim to be done by the moment `end`.
pub(super) fn run(
    measurer: &mut Measurer,
    workload: &Workload,
    limits: Limits,
    end: Option<Instant>,
    is_detailed: bool,
) -> Result<Tuned> {
    let mut summary = Summary::default();
    let mut tasks = start_tasks(measurer, workload, limits.shard.unwrap_or(Shard::WHOLE), &mut summary)?;
    let bandwidth = if tasks.is_empty() { None } else { measurer.bandwidth()? };
    let outlooks = seed_all(measurer, &mut tasks, limits)?;
    if limits.strategy == Strategy::Guided && !measurer.is_stopped {
        note_scheduled_layouts(measurer, workload, &mut tasks)?;
    }
    check_best_so_far(measurer, workload, &mut tasks, end)?;
    let left = |end: Instant| end.saturating_duration_since(Instant::now());
    let first_end = end.map(|end| Instant::now() + left(end).mul_f64(FIRST_SEARCH_SHARE));
    let is_complete = search_all(measurer, &mut tasks, &outlooks, limits, first_end)?;
    let searched = Instant::now();
    check_best_so_far(measurer, workload, &mut tasks, end)?;
    let mut solution = conclude(measurer, workload, &mut tasks, limits, bandwidth)?;
    let reserve = searched.elapsed().mul_f64(RESERVE_FACTOR);
    if let Some(end) = end.filter(|&end| !is_complete && left(end) > reserve) {
        search_all(measurer, &mut tasks, &outlooks, limits, Some(end - reserve))?;
        check_best_so_far(measurer, workload, &mut tasks, Some(end))?;
        solution = conclude(measurer, workload, &mut tasks, limits, bandwidth)?;
    }
    let Solution { sets, timeline, schedule, usage } = solution;
    if limits.shard.is_some() {
        verify_for_merge(measurer, &mut tasks, &sets)?;
    }

    let models = InputModel::all(&tasks, &sets, &usage);
    summary.conclude(&tasks, &sets, &usage, &models);
    let is_fixed = !measurer.goal.is_speed();
    let records = measurer.regions()?;
    if !measurer.is_stopped && limits.shard.is_none() {
        sets.save(measurer, &tasks)?;
    }
    let section = Section {
        is_fixed,
        regions: regions::plans(&records),
        ..section(&timeline, &schedule, &models, &sets, &measurer.device)
    };
    let report = Report {
        device: measurer.device_key.clone(),
        regions: regions::describe(&records),
        ..findings::report(&tasks, &sets, &usage, &timeline, &schedule, bandwidth, is_detailed)?
    };
    if !is_fixed && !tasks.is_empty() {
        if tasks.iter().all(|task| task.site.is_from_t1) {
            summary.compare_with_defaults(&report);
        } else {
            summary.forecast(&timeline.problem, &schedule);
        }
    }
    Ok(Tuned { section, report, summary })
}

/// The layouts to choose from now, with the costs of converting between them.
fn layout_sets(measurer: &mut Measurer, workload: &Workload, tasks: &[Task]) -> Result<LayoutSets> {
    let mut sets = LayoutSets::load_or_new(measurer, workload, tasks)?;
    conversions::update_costs(measurer, tasks, &mut sets)?;
    Ok(sets)
}

/// The layouts that each site runs in, under the best schedule for what has been measured.
fn best_usage(workload: &Workload, tasks: &[Task], sets: &LayoutSets) -> Usage {
    let timeline = Timeline::new(workload, tasks, sets);
    timeline.usage(&timeline.problem.solve())
}

/// Solves for a schedule from what little has been measured, so that settings are tuned in the layouts that will run.
fn note_scheduled_layouts(measurer: &mut Measurer, workload: &Workload, tasks: &mut [Task]) -> Result<()> {
    let sets = layout_sets(measurer, workload, tasks)?;
    let usage = best_usage(workload, tasks, &sets);
    for task in tasks {
        task.scheduled = usage[task.index].first().map(|indices| sets.layouts(task, indices));
    }
    Ok(())
}

/// Under a time limit, checks the variants of the best schedule so far. If the time then runs out, the plan can use those.
fn check_best_so_far(
    measurer: &mut Measurer,
    workload: &Workload,
    tasks: &mut [Task],
    end: Option<Instant>,
) -> Result<()> {
    if end.is_none() {
        return Ok(());
    }
    let sets = layout_sets(measurer, workload, tasks)?;
    loop {
        let usage = best_usage(workload, tasks, &sets);
        if !verify(measurer, tasks, &sets, &usage)? {
            return Ok(());
        }
    }
}

/// The stages after the search.
fn conclude<'a>(
    measurer: &mut Measurer,
    workload: &'a Workload,
    tasks: &mut [Task],
    limits: Limits,
    bandwidth: Option<f64>,
) -> Result<Solution<'a>> {
    let mut sets = LayoutSets::load_or_new(measurer, workload, tasks)?;
    measurer.begin_stage("comparing", 2 * tasks.len() + HOPEFUL_REVISIONS);
    compare_fixed_layouts(measurer, tasks, limits)?;
    conversions::update_costs(measurer, tasks, &mut sets)?;
    compare_listed_layouts(measurer, workload, tasks, &mut sets, bandwidth)?;
    solve(measurer, workload, tasks, sets, limits)
}

/// Runs each kernel in the fixed layouts, and tunes its settings for those that may be the best of them, which is what
/// `matog compare` holds a plan against.
fn compare_fixed_layouts(measurer: &mut Measurer, tasks: &mut [Task], limits: Limits) -> Result<()> {
    gpus::for_each_task(measurer, tasks, |measurer, task| {
        measurer.measure(task, &task.fixed_variants())?;
        measurer.progress.inc(1);
        Ok(())
    })?;
    let mut totals = [0.0; FIXED_LAYOUTS.len()];
    for task in &*tasks {
        for (total, variant) in totals.iter_mut().zip(&task.fixed_variants()) {
            *total += task.total_seconds() * task.cost_of(variant).map_or(1.0, |timing| timing.ratio());
        }
    }
    let least = totals.into_iter().fold(f64::INFINITY, f64::min);
    let is_scheduled = |fixed: usize| {
        tasks.iter().all(|task| task.scheduled.as_ref() == Some(&task.fixed_combinations()[fixed]))
    };
    // One that the schedule keeps to has been searched already, and no other is likely to pass it.
    let scheduled = (0..totals.len()).find(|&fixed| is_scheduled(fixed));
    let best = scheduled.or_else(|| totals.iter().position(|&total| total == least));
    gpus::for_each_task(measurer, tasks, |measurer, task| {
        for (fixed, (layouts, total)) in task.fixed_combinations().into_iter().zip(totals).enumerate() {
            if Some(fixed) == best {
                search_settings(measurer, task, &layouts, limits)?;
            } else if total <= CONTENDING * least {
                measurer.measure(task, &[with_best_settings(task, &layouts)])?;
            }
        }
        measurer.progress.inc(1);
        Ok(())
    })
}

/// Runs each kernel in those of the others' layouts in which a schedule would have it, if they were as fast as they might be.
fn compare_listed_layouts(
    measurer: &mut Measurer,
    workload: &Workload,
    tasks: &mut [Task],
    sets: &mut LayoutSets,
    bandwidth: Option<f64>,
) -> Result<()> {
    for _ in 0..HOPEFUL_REVISIONS {
        if measurer.is_stopped {
            break;
        }
        let timeline = Timeline::hopeful(workload, tasks, sets, bandwidth);
        let schedule = timeline.problem.solve();
        let usage = timeline.usage(&schedule);
        let count_before = measurer.new_variants();
        gpus::for_each_task(measurer, tasks, |measurer, task| {
            let mut combinations =
                Vec::from_iter(usage[task.index].iter().map(|indices| sets.layouts(task, indices)));
            combinations
                .retain(|layouts| task.measured.iter().all(|known| known.variant.layouts != *layouts));
            let variants =
                Vec::from_iter(combinations.iter().map(|layouts| with_best_settings(task, layouts)));
            measurer.measure(task, &variants)
        })?;
        measurer.progress.inc(1);
        if measurer.new_variants() == count_before {
            break;
        }
    }
    Ok(())
}

/// Solves for a schedule and measures its variants and conversions further, in turns, until it is stable and verified.
fn solve<'a>(
    measurer: &mut Measurer,
    workload: &'a Workload,
    tasks: &mut [Task],
    mut sets: LayoutSets,
    limits: Limits,
) -> Result<Solution<'a>> {
    measurer.begin_stage("confirming", REVISIONS);
    let mut revision = 0;
    // This ends, since each revision past the limit rules out a variant.
    loop {
        revision += 1;
        let timeline = Timeline::new(workload, tasks, &sets);
        let schedule = timeline.problem.solve();
        let usage = timeline.usage(&schedule);
        let mut has_news = conversions::time(measurer, tasks, &mut sets, &timeline.conversions(&schedule))?;
        has_news |= gpus::any_task(measurer, tasks, |measurer, task| {
            let mut has_news = false;
            for indices in &usage[task.index] {
                let layouts = sets.layouts(task, indices);
                has_news |= search_settings(measurer, task, &layouts, limits)?;
                has_news |= confirm_settings(measurer, task, &layouts)?;
            }
            Ok(has_news)
        })?;
        has_news |= exchange_winners(measurer, tasks, &sets, &usage)?;
        measurer.progress.inc(1);
        if has_news && revision < REVISIONS {
            continue;
        }
        let has_ruled_out = verify(measurer, tasks, &sets, &usage)?;
        if !has_ruled_out {
            return Ok(Solution { sets, timeline, schedule, usage });
        }
    }
}
