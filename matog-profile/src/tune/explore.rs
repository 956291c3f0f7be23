//! Runs the search on one site.

use std::time::Instant;

use anyhow::Result;
use matog_runtime::__profiler::{Digest, Variant};
use matog_runtime::Layout;

use super::job::Job;
use super::lab::{BATCH, Lab};
use crate::knobs::Knobs;
use crate::measurement::Measurement;
use crate::search::nsga::Nsga;
use crate::search::{Observation, Search, Space, Strategy};

/// The most other sites that a search learns from.
const PRIORS: usize = 6;

/// The measurements for the settings of one combination of layouts.
const POLISH_BUDGET: usize = 8;

/// A gain that keeps a search with [`Effort::patience`] going.
const PROGRESS: f64 = 0.97;

/// How a search goes, and when it ends.
#[derive(Clone, Copy)]
pub(super) struct Effort {
    pub strategy: Strategy,
    /// The most measurements, counting earlier ones.
    pub budget: usize,
    /// It ends after this many measurements without a gain.
    pub patience: usize,
    pub deadline: Option<Instant>,
    /// It is for the settings of given layouts, under the first objective alone.
    pub is_polish: bool,
}

fn time(measurement: &Measurement) -> Option<f64> {
    Some(measurement.outcome.as_ref().ok()?.ratio())
}

/// The measurements since the last that was a gain.
fn stagnation(told: &[Observation]) -> usize {
    let mut best = f64::INFINITY;
    let mut since = 0;
    for (_, time) in told {
        since += 1;
        if let Some(time) = time.filter(|&time| time < PROGRESS * best) {
            best = time;
            since = 0;
        }
    }
    since
}

/// What the store knows of kernels of this name on other inputs and devices, and before edits.
fn priors(lab: &Lab, job: &Job, space: &Space) -> Result<Vec<Vec<Observation>>> {
    let mut priors = Vec::new();
    for site in
        lab.store.sites()?.iter().rev().filter(|site| site.kernel == job.name() && site.id != job.stored)
    {
        let measurements = lab.store.measurements(site.id)?;
        let observations: Vec<_> =
            measurements.iter().filter_map(|m| Some((space.point(&m.configuration)?, time(m)))).collect();
        if observations.len() > 1 && priors.len() < PRIORS {
            priors.push(observations);
        }
    }
    Ok(priors)
}

/// Searches the knobs, after measuring the `seeds`.
pub(super) fn explore(
    lab: &mut Lab,
    job: &mut Job,
    knobs: &Knobs,
    seeds: Vec<Variant>,
    effort: Effort,
) -> Result<()> {
    let site = job.site;
    let sample = job.sample;
    let device = lab.device.clone();
    let share = job.share;
    let base = job.base.clone();
    // Every shard has the base, against which it times its own, and the start of each search.
    let is_own = |variant: &Variant| share.owns(variant) || *variant == base || *variant == knobs.base;
    let space = knobs.space(|variant| is_own(variant) && site.permits(&sample.call, variant, &device));
    let labels = Vec::from_iter(space.knobs.iter().map(|knob| &knob.name));
    let done = (
        "searched",
        site.key,
        labels,
        knobs.variant(&space.base).identity(),
        effort.strategy as u8,
        effort.budget,
        effort.patience,
        (share, &job.goal.objectives, job.goal.within),
    );
    let done = Digest::of(&done);
    if lab.stopped || lab.fact::<()>(&done)?.is_some() {
        return Ok(());
    }
    if job.goal.objectives.len() > 1 && !effort.is_polish {
        lab.measure(job, seeds.into_iter().filter(is_own).take(effort.budget))?;
        return if find_front(lab, job, knobs, &space, effort)? { finish(lab, job, &done) } else { Ok(()) };
    }
    let mut search = Search::new(&space, effort.strategy, 0, &priors(lab, job, &space)?);
    let mut batch: Vec<_> =
        seeds.iter().filter_map(|seed| knobs.point(seed)).filter(|point| space.permits(point)).collect();
    let mut news = Vec::from_iter(job.measured.iter().map(|known| known.variant.clone()));
    loop {
        let settled = |variant: &Variant| job.find(variant).filter(|known| !job.lacks_energy(known));
        for (point, known) in news.iter().filter_map(|variant| knobs.point(variant).zip(settled(variant))) {
            search.tell(point, job.cost(known).map(|cost| cost.ratio()));
        }
        let left = effort.budget.saturating_sub(search.told().len());
        batch.retain(|point| settled(&knobs.variant(point)).is_none());
        batch.truncate(left);
        if batch.is_empty() && stagnation(search.told()) < effort.patience {
            batch.extend(std::iter::from_fn(|| search.ask()).take(left.min(BATCH)));
        }
        if batch.is_empty() {
            return finish(lab, job, &done);
        }
        if effort.deadline.is_some_and(|deadline| Instant::now() > deadline) {
            return Ok(());
        }
        news = batch.drain(..batch.len().min(BATCH)).map(|point| knobs.variant(&point)).collect();
        lab.measure(job, news.clone())?;
    }
}

/// Notes that a search is done, unless the next run should try a variant again.
fn finish(lab: &Lab, job: &Job, done: &Digest) -> Result<()> {
    if job.measured.iter().all(Measurement::is_final) {
        lab.set_fact(done, &())?;
    }
    Ok(())
}

/// Searches for several objectives, and confirms the front. Returns whether the budget was spent in time.
fn find_front(lab: &mut Lab, job: &mut Job, knobs: &Knobs, space: &Space, effort: Effort) -> Result<bool> {
    let mut search = Nsga::new(space, effort.budget, 0);
    let mut left = effort.budget;
    let mut news = Vec::from_iter(
        job.measured.iter().filter(|known| !job.lacks_energy(known)).map(|known| known.variant.clone()),
    );
    let is_in_time = loop {
        for (variant, point) in news.iter().filter_map(|variant| Some((variant, knobs.point(variant)?))) {
            search.tell(
                point,
                job.energies().find(|(own, _)| *own == variant).map(|(_, figures)| job.objectives(figures)),
            );
        }
        left = left.saturating_sub(news.len());
        news = std::iter::from_fn(|| search.ask())
            .take(left.min(BATCH))
            .map(|point| knobs.variant(&point))
            .collect();
        if news.is_empty() || effort.deadline.is_some_and(|deadline| Instant::now() > deadline) {
            break news.is_empty();
        }
        lab.measure(job, news.clone())?;
    };
    while lab.confirm(job, &Vec::from_iter(job.front().into_iter().map(|(variant, _)| variant.clone())))? {}
    Ok(is_in_time)
}

/// Finds and confirms the best settings for these layouts. Returns whether that told anything new.
pub(super) fn polish(lab: &mut Lab, job: &mut Job, layouts: &[Layout], strategy: Strategy) -> Result<bool> {
    let count = job.measured.len();
    let plain = Variant { layouts: layouts.to_vec(), ..job.base.clone() };
    let borrowed =
        job.ranking().first().map(|(best, _)| Variant { settings: best.settings.clone(), ..plain.clone() });
    let knobs = job.knobs.settings_around(plain.clone());
    let budget = if job.is_slight { 1 } else { POLISH_BUDGET };
    let effort = Effort { strategy, budget, patience: usize::MAX, deadline: None, is_polish: true };
    explore(lab, job, &knobs, [plain.clone()].into_iter().chain(borrowed).collect(), effort)?;
    let mut news = job.measured.len() > count;
    loop {
        let fastest = job
            .ranking()
            .into_iter()
            .map(|(variant, _)| variant)
            .filter(|variant| variant.layouts == layouts)
            .take(1);
        let mut contenders: Vec<_> =
            fastest.chain(job.choice(layouts).map(|(variant, _)| variant)).cloned().collect();
        contenders.dedup();
        if !contenders.contains(&plain) {
            contenders.push(plain.clone());
        }
        if !lab.confirm(job, &contenders)? {
            return Ok(news);
        }
        news = true;
    }
}
