//! Searches the variants of each site.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use anyhow::Result;
use matog_runtime::__profiler::{Digest, Variant};
use matog_runtime::Layout;

use super::measurer::{BATCH, Measurer};
use super::options::Limits;
use super::task::{Task, fixed_layouts};
use super::workload::ArrayType;
use crate::grouping::{Proposals, propose};
use crate::knobs::Knobs;
use crate::measurement::{Measurement, Timing};
use crate::search::nsga::Nsga;
use crate::search::{Observation, Search, Space, Strategy};

/// The most measurements for a site, where the user gives no budget.
const DEFAULT_BUDGET: usize = 150;

/// The same where there are several objectives. Each variant's energy takes a while to measure.
const FRONT_BUDGET: usize = 60;

/// A site with less than this share of the time gets this many measurements.
const MINOR_SHARE: f64 = 0.02;
const MINOR_BUDGET: usize = 12;

/// The measurements for the settings of one combination of layouts.
const SETTINGS_BUDGET: usize = 8;

/// The most other sites that a search learns from.
const MAX_PRIORS: usize = 6;

/// A time counts as a gain if it is below this fraction of the best one.
const GAIN: f64 = 0.97;

/// How a search goes, and when it ends.
#[derive(Clone, Copy)]
struct Effort {
    strategy: Strategy,
    /// The most measurements, counting earlier ones.
    budget: usize,
    /// It ends after this many measurements without a gain.
    patience: usize,
    deadline: Option<Instant>,
    /// It looks for a Pareto front, and not for the best variant under the first objective.
    seeks_front: bool,
}

impl Effort {
    /// The effort for a task's whole space, if all tasks together take `all_seconds`.
    fn for_task(task: &Task, limits: Limits, all_seconds: f64, deadline: Option<Instant>) -> Self {
        let seeks_front = task.goal.objectives.len() > 1;
        let mut patience = usize::MAX;
        let budget = if let Some(budget) = limits.budget {
            budget as usize
        } else if limits.seconds.is_some() || limits.strategy == Strategy::Exhaustive {
            usize::MAX
        } else if task.is_negligible {
            1
        } else if task.total_seconds() < MINOR_SHARE * all_seconds {
            MINOR_BUDGET
        } else if seeks_front {
            FRONT_BUDGET
        } else {
            if limits.strategy == Strategy::Guided {
                patience = task.rounds().patience * task.knobs.count().max(3);
            }
            DEFAULT_BUDGET
        };
        Self { strategy: limits.strategy, budget, patience, deadline, seeks_front }
    }

    fn is_overdue(&self) -> bool {
        self.deadline.is_some_and(|deadline| Instant::now() > deadline)
    }
}

/// The layouts to try for each type of array, from the leaves that the kernels use together.
fn propose_layouts(tasks: &[Task]) -> HashMap<ArrayType, Proposals> {
    let mut uses = HashMap::<Digest, Vec<&[usize]>>::new();
    for task in tasks {
        for leaves_by_array in [&task.baseline.only_read, &task.baseline.touched] {
            for (array, leaves) in task.sample.call.arrays.iter().zip(leaves_by_array) {
                uses.entry(array.schema.id).or_default().push(leaves);
            }
        }
    }
    let mut proposals = HashMap::new();
    for array in tasks.iter().flat_map(|task| &task.sample.call.arrays) {
        let uses = uses.entry(array.schema.id).or_default();
        let array_type = ArrayType::of(&array.schema, &array.extents);
        proposals.entry(array_type).or_insert_with(|| propose(&array.schema, uses));
    }
    proposals
}

/// What the guided search starts from: the layouts that tell most, each given to all arrays of one type, and
/// constants.
fn guided_seeds(measurer: &Measurer, task: &Task, proposals: &HashMap<ArrayType, Proposals>) -> Vec<Variant> {
    let array_types = task.array_types();
    let mut seeds = Vec::new();
    for array_type in &array_types {
        let mut layouts = fixed_layouts().to_vec();
        if let Ok(one_warp) = Layout::aosoa(measurer.device.wavefront) {
            layouts.push(one_warp);
        }
        layouts.extend_from_slice(&proposals[array_type].groupings);
        let reversed = Vec::from_iter((0..array_type.rank).rev().map(|dimension| dimension.to_string()));
        if let Ok(transposed) = format!("soa order({})", reversed.join(",")).parse() {
            layouts.push(transposed);
        }
        for layout in &layouts {
            seeds.push(task.with_layout(&task.base, layout, |array| array_types[array] == *array_type));
        }
    }
    seeds.push(task.knobs.with_constants(task.base.clone()));
    seeds
}

/// Searches each task's whole space.
pub(super) fn search_all(measurer: &mut Measurer, tasks: &mut [Task], limits: Limits) -> Result<()> {
    let proposals = propose_layouts(tasks);
    let all_seconds: f64 = tasks.iter().map(Task::total_seconds).sum();
    let end = limits.seconds.map(|seconds| Instant::now() + Duration::from_secs(seconds.into()));
    let mut unsearched_seconds = all_seconds;
    measurer.begin_stage("searching", tasks.len());
    for task in tasks {
        let layouts = Vec::from_iter(task.array_types().iter().map(|array_type| proposals[array_type].all()));
        let mut knobs =
            Knobs::new(&task.site.program, &task.sample.call, &task.site.limits, &layouts, &measurer.device)?;
        if limits.without_entry_knobs {
            knobs.remove_entry_knobs();
        }
        task.knobs = knobs.clone();

        let mut seeds = vec![task.base.clone()];
        if limits.strategy == Strategy::Guided {
            seeds.extend(guided_seeds(measurer, task, &proposals));
        }
        // Each site gets its share of the time that is left. The `max` turns a NaN into 0.
        let share = (task.total_seconds() / unsearched_seconds).clamp(0.0, 1.0).max(0.0);
        let deadline =
            end.map(|end| Instant::now() + end.saturating_duration_since(Instant::now()).mul_f64(share));
        unsearched_seconds -= task.total_seconds();
        let effort = Effort::for_task(task, limits, all_seconds, deadline);

        measurer.relabel_base(task)?;
        let retries = std::mem::take(&mut task.retries);
        measurer.measure(task, &retries)?;
        explore(measurer, task, &knobs, seeds, effort)?;
        if !measurer.is_stopped {
            measurer.say(format_args!("searched `{}`: {} variants", task.name(), task.measured.len()));
        }
        measurer.progress.inc(1);
    }
    Ok(())
}

fn measurements_since_gain(told: &[Observation]) -> usize {
    let mut best = f64::INFINITY;
    let mut since = 0;
    for &(_, time) in told {
        since += 1;
        if let Some(time) = time
            && time < GAIN * best
        {
            best = time;
            since = 0;
        }
    }
    since
}

/// What the store knows of kernels of this name on other inputs and devices, and before edits.
fn priors(measurer: &Measurer, task: &Task, space: &Space) -> Result<Vec<Vec<Observation>>> {
    let mut priors = Vec::new();
    for site in measurer.store.sites()?.iter().rev() {
        if site.kernel != task.name() || site.id == task.store_id {
            continue;
        }
        let mut observations = Vec::new();
        for measurement in measurer.store.measurements(site.id)? {
            if let Some(point) = space.point(&measurement.configuration) {
                observations.push((point, measurement.timing().map(Timing::ratio)));
            }
        }
        if observations.len() > 1 && priors.len() < MAX_PRIORS {
            priors.push(observations);
        }
    }
    Ok(priors)
}

/// The key under which the store notes that this search is done.
fn search_key(task: &Task, knobs: &Knobs, space: &Space, effort: Effort) -> Digest {
    let names = Vec::from_iter(space.knobs.iter().map(|knob| &knob.name));
    Digest::of(&(
        "searched",
        task.site.key,
        names,
        knobs.variant(&space.base).identity(),
        effort.strategy as u8,
        effort.budget,
        effort.patience,
        (task.shard, &task.goal.objectives, task.goal.within),
    ))
}

/// Searches the knobs, after measuring the `seeds`, unless an earlier run has done so.
fn explore(
    measurer: &mut Measurer,
    task: &mut Task,
    knobs: &Knobs,
    mut seeds: Vec<Variant>,
    effort: Effort,
) -> Result<()> {
    let site = task.site;
    let sample = task.sample;
    let shard = task.shard;
    let base = task.base.clone();
    let device = measurer.device.clone();
    // Every shard has the base, against which it times its own variants, and the start of each search.
    let is_own = |variant: &Variant| shard.owns(variant) || *variant == base || *variant == knobs.base;
    let space = knobs.space(|variant| is_own(variant) && site.permits(&sample.call, variant, &device));
    let key = search_key(task, knobs, &space, effort);
    if measurer.is_stopped || measurer.fact::<()>(&key)?.is_some() {
        return Ok(());
    }
    let is_complete = if effort.seeks_front {
        seeds.retain(is_own);
        seeds.truncate(effort.budget);
        measurer.measure(task, &seeds)?;
        find_front(measurer, task, knobs, &space, effort)?
    } else {
        find_best(measurer, task, knobs, &space, &seeds, effort)?
    };
    // After a failure that may have been the machine's, the next run must search again.
    if is_complete && task.measured.iter().all(Measurement::is_final) {
        measurer.set_fact(&key, &())?;
    }
    Ok(())
}

/// Searches for one objective. Returns whether the search ended before its deadline.
fn find_best(
    measurer: &mut Measurer,
    task: &mut Task,
    knobs: &Knobs,
    space: &Space,
    seeds: &[Variant],
    effort: Effort,
) -> Result<bool> {
    let mut search = Search::new(space, effort.strategy, 0, &priors(measurer, task, space)?);
    let mut pending = Vec::from_iter(seeds.iter().filter_map(|seed| knobs.point(seed)));
    pending.retain(|point| space.permits(point));
    let mut untold = Vec::from_iter(task.measured.iter().map(|known| known.variant.clone()));
    loop {
        let fully_measured = |variant: &Variant| task.find(variant).filter(|known| !task.lacks_energy(known));
        for variant in &untold {
            if let Some(point) = knobs.point(variant)
                && let Some(known) = fully_measured(variant)
            {
                search.tell(point, task.cost(known).map(Timing::ratio));
            }
        }
        let budget_left = effort.budget.saturating_sub(search.told().len());
        pending.retain(|point| fully_measured(&knobs.variant(point)).is_none());
        pending.truncate(budget_left);
        if pending.is_empty() && measurements_since_gain(search.told()) < effort.patience {
            pending.extend(std::iter::from_fn(|| search.ask()).take(budget_left.min(BATCH)));
        }
        if pending.is_empty() {
            return Ok(true);
        }
        if effort.is_overdue() {
            return Ok(false);
        }
        let batch = pending.drain(..pending.len().min(BATCH));
        untold = batch.map(|point| knobs.variant(&point)).collect();
        measurer.measure(task, &untold)?;
    }
}

/// Searches for several objectives, and confirms the front. Returns whether the search ended before its deadline.
fn find_front(
    measurer: &mut Measurer,
    task: &mut Task,
    knobs: &Knobs,
    space: &Space,
    effort: Effort,
) -> Result<bool> {
    let mut search = Nsga::new(space, effort.budget, 0);
    let mut budget_left = effort.budget;
    let fully_measured = task.measured.iter().filter(|known| !task.lacks_energy(known));
    let mut untold = Vec::from_iter(fully_measured.map(|known| known.variant.clone()));
    let is_complete = loop {
        let energies = task.energies();
        for variant in &untold {
            if let Some(point) = knobs.point(variant) {
                let known = energies.iter().find(|(other, _)| *other == variant);
                search.tell(point, known.map(|(_, figures)| task.objectives(*figures)));
            }
        }
        budget_left = budget_left.saturating_sub(untold.len());
        let batch = std::iter::from_fn(|| search.ask()).take(budget_left.min(BATCH));
        untold = batch.map(|point| knobs.variant(&point)).collect();
        if untold.is_empty() {
            break true;
        }
        if effort.is_overdue() {
            break false;
        }
        measurer.measure(task, &untold)?;
    };
    // Longer timings may bring other variants to the front.
    loop {
        let front = Vec::from_iter(task.front().into_iter().map(|(variant, _)| variant.clone()));
        if !measurer.confirm(task, &front)? {
            return Ok(is_complete);
        }
    }
}

/// Finds and confirms the best settings for these layouts. Returns whether that told anything new.
pub(super) fn tune_settings(
    measurer: &mut Measurer,
    task: &mut Task,
    layouts: &[Layout],
    strategy: Strategy,
) -> Result<bool> {
    let count_before = task.measured.len();
    let with_defaults = Variant { layouts: layouts.to_vec(), ..task.base.clone() };
    let mut seeds = vec![with_defaults.clone()];
    if let Some(best) = task.ranking().first() {
        seeds.push(Variant { layouts: layouts.to_vec(), settings: best.variant.settings.clone() });
    }
    seeds.push(task.knobs.with_constants(seeds[seeds.len() - 1].clone()));
    seeds.dedup();
    let knobs = task.knobs.settings_around(with_defaults.clone());
    let budget = if task.is_negligible { 1 } else { SETTINGS_BUDGET };
    let effort = Effort { strategy, budget, patience: usize::MAX, deadline: None, seeks_front: false };
    explore(measurer, task, &knobs, seeds, effort)?;

    let mut has_news = task.measured.len() > count_before;
    loop {
        let fastest = task.ranking().into_iter().find(|ranked| ranked.variant.layouts == layouts);
        let best = [fastest, task.choice(layouts)].into_iter().flatten();
        let mut candidates = Vec::from_iter(best.map(|ranked| ranked.variant.clone()));
        candidates.dedup();
        if !candidates.contains(&with_defaults) {
            candidates.push(with_defaults.clone());
        }
        if !measurer.confirm(task, &candidates)? {
            return Ok(has_news);
        }
        has_news = true;
    }
}
