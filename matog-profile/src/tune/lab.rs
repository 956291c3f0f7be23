//! Makes measurements through the worker, unless the store has them.

use anyhow::{Context, Result};
use indicatif::{ProgressBar, ProgressStyle};
use matog_runtime::__profiler::{Digest, Properties, Variant};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::job::Job;
use super::workload::Sample;
use super::{Goal, Workload};
use crate::measurement::{Failure, Measurement, Timing};
use crate::regions::Record;
use crate::store::Store;
use crate::worker::{Machine, Request, Worker};

/// The most variants in one race. Each holds its arrays meanwhile.
pub(super) const BATCH: usize = 4;

pub(super) struct Lab {
    pub store: Store,
    /// `None` where only the store is consulted.
    worker: Option<Worker>,
    machine: Machine,
    pub device: Properties,
    /// The device and its compiler, under which measurements are kept.
    pub key: String,
    pub goal: Goal,
    /// With no worker, or after Ctrl-C: only the timings that the store has are used.
    pub stopped: bool,
    /// The number of variants measured in this run.
    pub count: usize,
    pub progress: ProgressBar,
}

impl Lab {
    pub fn new(store: Store, machine: Machine, goal: Goal, worker: Option<Worker>) -> Result<Self> {
        let style = ProgressStyle::with_template("{elapsed:>4} {prefix:10} {bar:24} {pos}/{len} {wide_msg}")?;
        let progress = if worker.is_some() { ProgressBar::new(0) } else { ProgressBar::hidden() };
        Ok(Self {
            key: machine.key(),
            device: machine.properties.clone(),
            stopped: worker.is_none(),
            count: 0,
            progress: progress.with_style(style).with_finish(indicatif::ProgressFinish::AndClear),
            store,
            worker,
            machine,
            goal,
        })
    }

    pub fn is_offline(&self) -> bool {
        self.worker.is_none()
    }

    /// Notes what is being tuned, where and for what, so that the store can be read without the device.
    pub fn sign(&self, workload: &Workload) -> Result<()> {
        self.store.set_fact(&self.key, Store::MACHINE, &self.machine)?;
        self.store.set_fact(&self.key, Store::CAPTURES, &workload.digest())?;
        self.store.set_fact(&self.key, Store::GOAL, &self.goal)
    }

    pub fn regions(&self) -> Result<Vec<Record>> {
        Ok(self.store.fact(&self.key, Store::REGIONS)?.unwrap_or_default())
    }

    fn worker(&mut self) -> &mut Worker {
        self.worker.as_mut().expect("a lab with no worker is stopped")
    }

    pub fn begin(&self, stage: &'static str, steps: usize) {
        self.progress.set_prefix(stage);
        self.progress.set_position(0);
        self.progress.set_length(steps as u64);
    }

    pub fn say(&self, line: impl std::fmt::Display) {
        self.progress.suspend(|| eprintln!("{line}"));
    }

    /// `None` once stopped.
    pub fn ask<T: DeserializeOwned>(&mut self, request: &Request) -> Result<Option<Result<T, Failure>>> {
        (!self.stopped).then(|| self.worker().ask(request)).transpose()
    }

    /// Ends all timing after Ctrl-C. A whole run still checks the variants that its plan names.
    pub fn stop(&mut self, still_checks: bool) {
        self.stopped = true;
        if still_checks {
            self.worker().ignore_interrupt();
        } else {
            self.worker = None;
        }
    }

    /// Whether a variant's output is right on a sample. `None` if that is not known, and there is no worker.
    pub fn check(
        &mut self,
        job: &Job,
        sample: &Sample,
        variant: &Variant,
    ) -> Result<Option<Result<(), Failure>>> {
        let key = ("checked", job.site.key, sample.digest, variant.identity());
        if self.fact::<()>(&key)?.is_some() {
            return Ok(Some(Ok(())));
        }
        let Some(worker) = &mut self.worker else { return Ok(None) };
        let outcome = worker.ask(&Request::Check(sample.id.clone(), variant.clone().into()))?;
        if outcome.is_ok() {
            self.set_fact(&key, &())?;
        }
        Ok(Some(outcome))
    }

    pub fn fact<T: DeserializeOwned>(&self, key: &impl Serialize) -> Result<Option<T>> {
        self.store.fact(&self.key, &Digest::of(key).to_string()).context("the profile store is damaged")
    }

    pub fn set_fact(&self, key: &impl Serialize, value: &impl Serialize) -> Result<()> {
        self.store.set_fact(&self.key, &Digest::of(key).to_string(), value)
    }

    /// The answer to a request, which is kept if it is no failure.
    pub fn remembered<T: Serialize + DeserializeOwned>(
        &mut self,
        key: &impl Serialize,
        request: &Request,
    ) -> Result<Option<Result<T, Failure>>> {
        if let Some(known) = self.fact(key)? {
            return Ok(Some(Ok(known)));
        }
        let answer = self.ask(request)?;
        answer.iter().flatten().try_for_each(|value| self.set_fact(key, value))?;
        Ok(answer)
    }

    pub fn record(
        &mut self,
        job: &mut Job,
        variant: &Variant,
        outcome: Result<Timing, Failure>,
    ) -> Result<()> {
        let joules = job.find(variant).and_then(|known| known.joules);
        let configuration = job.knobs.configuration(variant);
        self.keep(job, Measurement { variant: variant.clone(), configuration, outcome, joules, scored: None })
    }

    fn keep(&mut self, job: &mut Job, measurement: Measurement) -> Result<()> {
        let is_stored = measurement.is_final() && !self.is_offline();
        if is_stored {
            self.store.record(job.stored, &measurement)?;
        }
        match job.measured.iter_mut().find(|known| known.variant == measurement.variant) {
            Some(known) => *known = measurement,
            None => {
                job.measured.push(measurement);
                self.count += usize::from(is_stored);
            }
        }
        job.score();
        Ok(())
    }

    /// Lists the base under all of the job's knobs, which were not known when it was first timed.
    pub fn describe(&mut self, job: &mut Job) -> Result<()> {
        let base = job.find(&job.base).cloned().filter(|_| !self.stopped);
        base.map_or(Ok(()), |base| self.record(job, &base.variant, base.outcome))
    }

    /// Finds out what the goal needs to know of those variants that are permitted.
    pub fn measure(&mut self, job: &mut Job, variants: impl IntoIterator<Item = Variant>) -> Result<()> {
        let variants = Vec::from_iter(variants);
        self.time(job, variants.clone())?;
        for variant in variants {
            let Some(known) = job.find(&variant).filter(|known| job.lacks_energy(known)).cloned() else {
                continue;
            };
            match self.ask(&Request::Energy(job.sample.id.clone(), variant.clone().into()))? {
                Some(Ok(joules)) => self.keep(job, Measurement { joules: Some(joules), ..known })?,
                Some(Err(failure)) => self.record(job, &variant, Err(failure))?,
                None => {}
            }
        }
        Ok(())
    }

    /// Compiles, checks and times those of the variants that are permitted and new.
    fn time(&mut self, job: &mut Job, variants: Vec<Variant>) -> Result<()> {
        let mut new = Vec::new();
        for variant in variants.into_iter().filter(|_| !self.stopped) {
            if job.site.permits(&job.sample.call, &variant, &self.device)
                && job.find(&variant).is_none()
                && !new.contains(&variant)
            {
                new.push(variant);
            }
        }
        if new.is_empty() {
            return Ok(());
        }
        let sample = &job.sample.id;
        // If a compiler takes the worker down, the checks find out which variant did it.
        let compiled = self.worker().ask(&Request::Compile(sample.clone(), new.clone()))?;
        let mut failures = compiled.unwrap_or_else(|_| Vec::<Option<Failure>>::new()).into_iter();
        for batch in new.chunks(BATCH) {
            let mut right = Vec::new();
            for variant in batch {
                self.progress.set_message(format!(
                    "{}: {}",
                    job.name(),
                    job.knobs.changes(variant).join(" ")
                ));
                let checked = match failures.next().flatten().filter(Failure::is_final) {
                    Some(failure) => Err(failure),
                    None => {
                        self.worker().ask::<()>(&Request::Check(sample.clone(), variant.clone().into()))?
                    }
                };
                match checked {
                    Ok(()) => right.push(variant.clone()),
                    Err(failure) => self.record(job, variant, Err(failure))?,
                }
            }
            let leader = job.ranking().first().map_or(1.0, |(_, timing)| timing.ratio());
            self.race(
                job,
                &right,
                job.rounds().survey,
                Some(leader).filter(|_| !job.goal.needs_energy()),
                true,
            )?;
        }
        Ok(())
    }

    /// Adds rounds to the variants' timings.
    fn race(
        &mut self,
        job: &mut Job,
        variants: &[Variant],
        rounds: usize,
        leader: Option<f64>,
        may_pace: bool,
    ) -> Result<()> {
        if variants.is_empty() {
            return Ok(());
        }
        let sample = job.sample.id.clone();
        let pacer = job.pacer().filter(|_| may_pace).map(Box::new);
        let is_paced = pacer.is_some();
        let request = Request::Race { sample, variants: variants.to_vec(), rounds, leader, pacer };
        match (self.worker().ask::<Vec<Vec<[f64; 2]>>>(&request)?, variants) {
            (Ok(timings), _) => variants.iter().zip(timings).try_for_each(|(variant, mut rounds)| {
                if *variant == job.base {
                    rounds.iter_mut().for_each(|round| round[0] = round[1]);
                }
                let mut timing =
                    job.find(variant).and_then(|known| known.outcome.clone().ok()).unwrap_or_default();
                timing.rounds.extend(rounds);
                self.record(job, variant, Ok(timing))
            }),
            // The fault may be the pacer's.
            (Err(_), _) if is_paced => self.race(job, variants, rounds, leader, false),
            (Err(failure), [variant]) => self.record(job, variant, Err(failure)),
            // One of them fails only now and then, or they do not fit in memory together.
            (Err(_), _) => {
                variants.chunks(1).try_for_each(|variant| self.race(job, variant, rounds, leader, false))
            }
        }
    }

    /// Times measured variants for longer, since the fastest of many brief timings is partly luck. Returns
    /// whether that told anything new.
    pub fn confirm(&mut self, job: &mut Job, variants: &[Variant]) -> Result<bool> {
        let rounds =
            |job: &Job, variant: &Variant| Some(job.find(variant)?.outcome.as_ref().ok()?.rounds.len());
        let enough = job.rounds().confirmed;
        let brief =
            |variant: &&Variant| !self.stopped && rounds(job, variant).is_some_and(|rounds| rounds < enough);
        let brief: Vec<_> = variants.iter().filter(brief).cloned().collect();
        for batch in brief.chunks(BATCH) {
            self.progress.set_message(format!("{}: confirming", job.name()));
            self.race(job, batch, enough, None, true)?;
        }
        Ok(!brief.is_empty())
    }
}
