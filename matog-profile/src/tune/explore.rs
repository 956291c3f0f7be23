//! Searches the variants of each site.

use std::collections::{HashMap, HashSet};
use std::time::Instant;

use anyhow::Result;
use matog_runtime::__profiler::{Digest, Variant};

use super::effort::{Effort, importance, store_importance};
use super::gpus;
use super::measurer::{BATCH, Measurer};
use super::options::Limits;
use super::prediction::Outlook;
use super::seeds::{self, AllProposals, propose_layouts};
use super::sweep::Sweep;
use super::task::{Importance, Task};
use crate::knobs::{Kind, Knobs};
use crate::measurement::{Measurement, Timing};
use crate::search::nsga::Nsga;
use crate::search::{Observation, Point, Search, Space, Strategy};

/// The most other sites that a search learns from.
const MAX_PRIORS: usize = 6;

/// A time counts as a gain if it is below this fraction of the best one.
const GAIN: f64 = 0.97;

/// Gives each task its knobs, and measures the layouts that its search starts from.
pub(super) fn seed_all(measurer: &mut Measurer, tasks: &mut [Task], limits: Limits) -> Result<Vec<Outlook>> {
    let proposals = propose_layouts(tasks);
    measurer.begin_stage("predicting", tasks.len());
    let mut seconds = Vec::from_iter(tasks.iter().map(Task::least_total_seconds));
    let mut outlooks = HashMap::new();
    if measurer.ordinals().len() > 1 {
        outlooks.extend(seed_side_by_side(measurer, tasks, &seconds, &proposals, limits)?);
    }
    // A task matters more, the more the costlier ones have gained.
    let mut in_order = Vec::new();
    for index in 0..tasks.len() {
        tasks[index].importance = importance(measurer, tasks, &seconds, index, limits)?;
        store_importance(measurer, tasks, index, limits)?;
        if !outlooks.contains_key(&index) {
            let task = &mut tasks[index];
            outlooks.extend(seed_on_gpus(measurer, [(index, task)], &proposals, limits)?);
        }
        in_order.extend(outlooks.remove(&index));
        seconds[index] = tasks[index].least_total_seconds();
    }
    Ok(in_order)
}

/// Seeds the tasks that are not negligible even before any other has gained. Their seeds need not wait for those gains.
fn seed_side_by_side(
    measurer: &mut Measurer,
    tasks: &mut [Task],
    seconds: &[f64],
    proposals: &AllProposals,
    limits: Limits,
) -> Result<Vec<(usize, Outlook)>> {
    for index in 0..tasks.len() {
        tasks[index].importance = importance(measurer, tasks, seconds, index, limits)?;
    }
    let wanted = tasks.iter_mut().enumerate().filter(|(_, task)| task.importance != Importance::Negligible);
    seed_on_gpus(measurer, wanted, proposals, limits)
}

/// Each task comes after its index, and so does each outlook.
fn seed_on_gpus<'a, 'b: 'a>(
    measurer: &mut Measurer,
    tasks: impl IntoIterator<Item = (usize, &'a mut Task<'b>)>,
    proposals: &AllProposals,
    limits: Limits,
) -> Result<Vec<(usize, Outlook)>> {
    let items = tasks.into_iter().map(|(index, task)| (task.gpu, (index, task)));
    gpus::on_each_gpu(measurer, items, |measurer, own| {
        let mut outlooks = Vec::new();
        for (index, task) in own {
            outlooks.push((index, seed(measurer, task, proposals, limits)?));
            measurer.progress.inc(1);
        }
        Ok(outlooks)
    })
}

fn seed(
    measurer: &mut Measurer,
    task: &mut Task,
    proposals: &AllProposals,
    limits: Limits,
) -> Result<Outlook> {
    let layouts = Vec::from_iter(task.array_types().iter().map(|array_type| proposals[array_type].all()));
    task.knobs =
        Knobs::new(&task.site.program, &task.sample.call, &task.site.limits, &layouts, &measurer.device)?;
    if limits.without_entry_knobs {
        task.knobs.remove_entry_knobs();
    }
    if limits.all_layouts {
        task.knobs.keep_only_layouts();
    }
    measurer.relabel_base(task)?;
    let retries = std::mem::take(&mut task.retries);
    measurer.measure(task, &retries)?;
    if limits.strategy != Strategy::Guided || task.importance == Importance::Negligible {
        return Ok(Outlook::default());
    }
    let permits = |variant: &Variant| task.site.permits(&task.sample.call, variant, &measurer.device);
    let outlook = task.prediction.outlook(&task.knobs, &permits);
    task.predicted = outlook.best.clone();
    let mut seeds = vec![task.base.clone()];
    seeds.extend(seeds::guided(task, &outlook, proposals, &measurer.device));
    if limits.all_layouts {
        seeds.extend(seeds::by_type(task, |array_type| proposals[array_type].all()));
    }
    let mut distinct = HashSet::new();
    seeds.retain(|seed| (*seed == task.base || task.shard.owns(seed)) && distinct.insert(seed.clone()));
    seeds.truncate(limits.budget.map_or(usize::MAX, |budget| budget as usize));
    measurer.measure(task, &seeds)?;
    task.seeds = seeds;
    Ok(outlook)
}

/// Searches each task's whole space, until the moment `end` if there is one. Returns whether no search was cut short.
pub(super) fn search_all(
    measurer: &mut Measurer,
    tasks: &mut [Task],
    outlooks: &[Outlook],
    limits: Limits,
    end: Option<Instant>,
) -> Result<bool> {
    measurer.begin_stage("searching", tasks.len());
    let items = tasks.iter_mut().zip(outlooks).map(|(task, outlook)| (task.gpu, (task, outlook)));
    let are_complete =
        gpus::on_each_gpu(measurer, items, |measurer, own| search_in_turn(measurer, own, limits, end))?;
    Ok(!are_complete.contains(&false))
}

/// Searches the tasks of one device. Returns for each whether its search ended before its deadline.
fn search_in_turn(
    measurer: &mut Measurer,
    mut tasks: Vec<(&mut Task, &Outlook)>,
    limits: Limits,
    end: Option<Instant>,
) -> Result<Vec<bool>> {
    let mut are_complete = Vec::new();
    for index in 0..tasks.len() {
        // Each site gets its share of the time that is left. The `max` turns a NaN into 0.
        let unsearched_seconds: f64 = tasks[index..].iter().map(|(task, _)| task.least_total_seconds()).sum();
        let (task, outlook) = &mut tasks[index];
        let share = (task.least_total_seconds() / unsearched_seconds).clamp(0.0, 1.0).max(0.0);
        let deadline =
            end.map(|end| Instant::now() + end.saturating_duration_since(Instant::now()).mul_f64(share));
        let effort = Effort::for_task(task, limits, deadline);
        let mut seeds = task.seeds.clone();
        if limits.strategy == Strategy::Guided {
            seeds.extend(seeds::few_combinations(task));
        }
        let knobs = task.knobs.clone();
        are_complete.push(explore(measurer, task, &knobs, seeds, outlook, effort)?);
        undo_layout_changes(measurer, task)?;
        if !measurer.is_stopped && task.importance != Importance::Negligible {
            measurer.say(format_args!("searched `{}`: {} variants", task.name(), task.measured.len()));
        }
        measurer.progress.inc(1);
    }
    Ok(are_complete)
}

/// Tries the leader without each of its changes to a layout, since one may have come along with another by chance.
fn undo_layout_changes(measurer: &mut Measurer, task: &mut Task) -> Result<()> {
    loop {
        let Some(leader) = task.simplest(|_| true).map(|leader| leader.variant.clone()) else {
            return Ok(());
        };
        let is_plain = task.fixed_combinations().contains(&leader.layouts)
            || task.predicted.as_ref().is_some_and(|predicted| predicted.layouts == leader.layouts);
        let count = task.measured.len();
        if !is_plain {
            measurer.measure(task, &task.knobs.simpler(&leader, |kind| kind == Kind::Layout))?;
        }
        if task.measured.len() == count {
            return Ok(());
        }
    }
}

/// How many of the strategy's own proposals have been measured since the last gain. The others are `prescribed`.
fn proposals_since_gain(told: &[Observation], prescribed: &HashSet<Point>) -> usize {
    let mut best = f64::INFINITY;
    let mut since = 0;
    for (point, time) in told {
        since += usize::from(!prescribed.contains(point));
        if let Some(time) = *time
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
    let store = measurer.store();
    for site in store.sites()?.iter().rev() {
        if site.kernel != task.name() || site.id == task.store_id {
            continue;
        }
        let mut observations = Vec::new();
        for measurement in store.measurements(site.id)? {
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

/// Searches the knobs, after measuring the `seeds`, unless an earlier run has done so. Returns whether the search ended
/// before its deadline.
pub(super) fn explore(
    measurer: &mut Measurer,
    task: &mut Task,
    knobs: &Knobs,
    mut seeds: Vec<Variant>,
    outlook: &Outlook,
    effort: Effort,
) -> Result<bool> {
    let site = task.site;
    let sample = task.sample;
    let shard = task.shard;
    let base = task.base.clone();
    let device = measurer.device.clone();
    // Every shard has the base, against which it times its own variants, and the start of each search.
    let is_own = |variant: &Variant| shard.owns(variant) || *variant == base || *variant == knobs.base;
    let permits = |variant: &Variant| is_own(variant) && site.permits(&sample.call, variant, &device);
    let space = knobs.space(|point| !outlook.is_hopeless(point) && permits(&knobs.variant(point)));
    let key = search_key(task, knobs, &space, effort);
    if measurer.is_stopped || measurer.fact::<()>(&key)?.is_some() {
        return Ok(true);
    }
    seeds.retain(permits);
    let is_complete = if effort.seeks_front {
        seeds.truncate(effort.budget);
        measurer.measure(task, &seeds)?;
        find_front(measurer, task, knobs, &space, effort)?
    } else {
        let mut priors = priors(measurer, task, &space)?;
        if !outlook.prior.is_empty() {
            priors.push(outlook.prior.clone());
        }
        let search = Search::new(&space, effort.strategy, 0, &priors);
        find_best(measurer, task, knobs, search, seeds, &permits, effort)?
    };
    // After a failure that may have been the machine's, the next run must search again.
    if is_complete && task.measured.iter().all(Measurement::is_final) {
        measurer.set_fact(&key, &())?;
    }
    Ok(is_complete)
}

/// Searches for one objective: the seeds, any sweep, and then what the strategy proposes. Returns whether the search ended
/// before its deadline.
fn find_best(
    measurer: &mut Measurer,
    task: &mut Task,
    knobs: &Knobs,
    mut search: Search,
    mut seeds: Vec<Variant>,
    permits: &dyn Fn(&Variant) -> bool,
    effort: Effort,
) -> Result<bool> {
    let mut sweep = (effort.strategy == Strategy::Guided).then(|| Sweep::new(knobs));
    let mut distinct = HashSet::new();
    seeds.retain(|seed| distinct.insert(seed.clone()));
    // A sweep that would spend the budget on its first few knobs tells less than the model's proposals do.
    if sweep.take_if(|sweep| effort.patience > 0 && seeds.len() + sweep.size() > effort.budget).is_some() {
        seeds.push(knobs.with_constants(knobs.base.clone()));
    }
    let points = |variants: Vec<Variant>| {
        Vec::from_iter(
            variants.iter().filter(|variant| permits(variant)).filter_map(|variant| knobs.point(variant)),
        )
    };
    let mut prescribed = HashSet::new();
    let mut pending = points(seeds);
    pending.retain(|point| prescribed.insert(point.clone()));
    let mut untold = Vec::from_iter(task.measured.iter().map(|known| known.variant.clone()));
    loop {
        let fully_measured = |variant: &Variant| task.find(variant).filter(|known| !task.lacks_energy(known));
        for variant in untold.drain(..) {
            if let Some(point) = knobs.point(&variant)
                && let Some(known) = fully_measured(&variant)
            {
                search.tell(point, task.cost(known).map(Timing::ratio));
            }
        }
        let budget_left = effort.budget.saturating_sub(search.told().len());
        pending.retain(|point| fully_measured(&knobs.variant(point)).is_none());
        pending.truncate(budget_left);
        if pending.is_empty()
            && let Some(variants) = sweep.as_mut().and_then(|sweep| sweep.next(task, permits))
        {
            pending = points(variants);
            pending.retain(|point| prescribed.insert(point.clone()));
            continue;
        }
        if pending.is_empty() && proposals_since_gain(search.told(), &prescribed) < effort.patience {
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
