//! The stages of tuning, from captures to a plan's section.

use std::collections::HashMap;

use anyhow::Result;
use matog_runtime::__profiler::{Section, Variant};

use super::explore::{search_all, tune_settings};
use super::inputs::{InputModel, Usage, exchange_winners};
use super::layout_sets::LayoutSets;
use super::measurer::Measurer;
use super::options::Limits;
use super::replay::start_tasks;
use super::section::section;
use super::shard::Shard;
use super::summary::Summary;
use super::task::Task;
use super::timeline::Timeline;
use super::verify::{verify, verify_for_merge};
use super::workload::Workload;
use super::{conversions, findings};
use crate::regions;
use crate::report::Report;
use crate::search::Strategy;
use crate::solve::Schedule;

/// A site with less than this share of its run's time gets only the fixed layouts, and no search for its settings.
const NEGLIGIBLE_SHARE: f64 = 0.005;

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
    timeline: Timeline<'a>,
    schedule: Schedule,
    usage: Usage,
}

pub(super) fn run(
    measurer: &mut Measurer,
    workload: &Workload,
    limits: Limits,
    is_detailed: bool,
) -> Result<Tuned> {
    let mut summary = Summary::default();
    let mut tasks = start_tasks(measurer, workload, limits.shard.unwrap_or(Shard::WHOLE), &mut summary)?;
    if limits.budget.is_none() && limits.seconds.is_none() && limits.strategy == Strategy::Guided {
        mark_negligible(&mut tasks);
    }
    search_all(measurer, &mut tasks, limits)?;
    let mut sets = LayoutSets::load_or_new(measurer, &tasks)?;
    compare_listed_layouts(measurer, &mut tasks, &sets, limits.strategy)?;
    conversions::measure_costs(measurer, &tasks, &mut sets)?;
    let Solution { timeline, schedule, usage } =
        solve(measurer, workload, &mut tasks, &sets, limits.strategy)?;
    if limits.shard.is_some() {
        verify_for_merge(measurer, &mut tasks, &sets)?;
    }

    let models = InputModel::all(&tasks, &sets, &usage);
    summary.conclude(&tasks, &sets, &usage, &models);
    let is_fixed = !measurer.goal.is_speed();
    let records = measurer.regions()?;
    if !is_fixed && !tasks.is_empty() {
        summary.forecast(&timeline.problem, &schedule);
    }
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
        ..findings::report(&tasks, &sets, &usage, &timeline, &schedule, is_detailed)?
    };
    Ok(Tuned { section, report, summary })
}

fn mark_negligible(tasks: &mut [Task]) {
    let mut seconds_by_capture = HashMap::<_, f64>::new();
    for task in &*tasks {
        *seconds_by_capture.entry(&task.sample.id.capture).or_default() += task.total_seconds();
    }
    for task in tasks {
        task.is_negligible =
            task.total_seconds() < NEGLIGIBLE_SHARE * seconds_by_capture[&task.sample.id.capture];
    }
}

/// Runs each kernel in the layouts that the others favour, and tunes its settings for the fixed layouts.
fn compare_listed_layouts(
    measurer: &mut Measurer,
    tasks: &mut [Task],
    sets: &LayoutSets,
    strategy: Strategy,
) -> Result<()> {
    measurer.begin_stage("comparing", tasks.len());
    for task in tasks {
        let variants = untried_layouts(task, sets);
        measurer.measure(task, &variants)?;
        for layouts in task.fixed_combinations() {
            tune_settings(measurer, task, &layouts, strategy)?;
        }
        measurer.progress.inc(1);
    }
    Ok(())
}

/// The fastest variant, changed to each listed layout: for one array at a time, and for all arrays of one type.
/// Combinations that have been measured are left out.
fn untried_layouts(task: &Task, sets: &LayoutSets) -> Vec<Variant> {
    let mut ranking = task.ranking().into_iter().map(|ranked| ranked.variant);
    let fastest =
        ranking.find(|variant| sets.indices(task, &variant.layouts).is_some()).unwrap_or(&task.base);
    let array_sets = sets.of_arrays(task);
    let mut variants = Vec::new();
    for (array, &set) in array_sets.iter().enumerate() {
        for layout in &sets.by_type[set].layouts {
            variants.push(task.with_layout(fastest, layout, |other| other == array));
            variants.push(task.with_layout(fastest, layout, |other| array_sets[other] == set));
        }
    }
    variants.retain(|variant| task.measured.iter().all(|known| known.variant.layouts != variant.layouts));
    variants
}

/// Solves for a schedule and measures its variants further, in turns, until it is stable and verified.
fn solve<'a>(
    measurer: &mut Measurer,
    workload: &'a Workload,
    tasks: &mut [Task],
    sets: &LayoutSets,
    strategy: Strategy,
) -> Result<Solution<'a>> {
    measurer.begin_stage("confirming", REVISIONS);
    let mut revision = 0;
    // This ends, since each revision past the limit rules out a variant.
    loop {
        revision += 1;
        let timeline = Timeline::new(workload, tasks, sets);
        let schedule = timeline.problem.solve();
        let usage = timeline.usage(&schedule);
        let mut has_news = false;
        for task in &mut *tasks {
            for indices in &usage[task.index] {
                let layouts = sets.layouts(task, indices);
                has_news |= tune_settings(measurer, task, &layouts, strategy)?;
            }
        }
        has_news |= exchange_winners(measurer, tasks, sets, &usage)?;
        measurer.progress.inc(1);
        if has_news && revision < REVISIONS {
            continue;
        }
        let has_ruled_out = verify(measurer, tasks, sets, &usage)?;
        if !has_ruled_out {
            return Ok(Solution { timeline, schedule, usage });
        }
    }
}
