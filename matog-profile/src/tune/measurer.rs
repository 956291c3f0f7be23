//! Makes measurements through a worker, unless the store has them.

use std::sync::Arc;
use std::time::Instant;

use anyhow::{Context, Result};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use matog_runtime::__profiler::{Digest, Properties, Variant};
use parking_lot::{Mutex, ReentrantMutex, ReentrantMutexGuard};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::goal::Goal;
use super::tally::Tally;
use super::task::Task;
use super::workload::{Sample, Workload};
use crate::measurement::{Failure, Measurement, Timing};
use crate::regions::Record;
use crate::store::Store;
use crate::worker::{Conditions, Machine, Pool, Request, Worker};

/// The most variants that are timed together. Each holds its arrays meanwhile.
pub(super) const BATCH: usize = 4;

/// How often a variant that was screened is timed whole.
const WHOLE_ROUNDS: usize = 2;

/// The device's bandwidth is that of a copy of this many times its cache, up to this many bytes.
const CACHES_IN_COPY: usize = 4;
const MOST_COPIED_BYTES: usize = 256 << 20;

pub(super) struct Measurer {
    store: Arc<ReentrantMutex<Store>>,
    /// Its first worker gets the requests. It has none where only the store is consulted.
    pool: Pool,
    machine: Machine,
    pub device: Properties,
    /// Names the device and its compiler. Measurements are kept under it.
    pub device_key: String,
    pub goal: Goal,
    /// Only the timings that the store has are used. That is so with no worker, and after Ctrl-C.
    pub is_stopped: bool,
    pub tally: Arc<Mutex<Tally>>,
    stage: &'static str,
    pub progress: ProgressBar,
}

/// How a batch of variants is timed.
#[derive(Clone, Copy)]
struct TimingOptions {
    rounds: usize,
    /// The best ratio so far. If it is given, variants that are far slower are dropped early.
    best_ratio: Option<f64>,
    may_use_stand_in: bool,
    conditions: Conditions,
}

impl Measurer {
    pub fn new(store: Store, machine: Machine, goal: Goal, pool: Pool) -> Result<Self> {
        let style = ProgressStyle::with_template("{elapsed:>4} {prefix:10} {bar:24} {pos}/{len} {wide_msg}")?;
        let progress = if pool.workers.is_empty() { ProgressBar::hidden() } else { ProgressBar::new(0) };
        Ok(Self {
            device_key: machine.key(),
            device: machine.properties.clone(),
            is_stopped: pool.workers.is_empty(),
            tally: Arc::default(),
            stage: "",
            progress: progress.with_style(style).with_finish(ProgressFinish::AndClear),
            store: Arc::new(ReentrantMutex::new(store)),
            pool,
            machine,
            goal,
        })
    }

    /// Lends each worker to a measurer of its own. Those share the store, the tally and the progress bar.
    pub fn split<T>(&mut self, work: impl FnOnce(&mut [Self]) -> T) -> T {
        let mut parts = Vec::new();
        for worker in self.pool.workers.drain(..) {
            parts.push(Self {
                store: self.store.clone(),
                pool: Pool { workers: vec![worker] },
                machine: self.machine.clone(),
                device: self.device.clone(),
                device_key: self.device_key.clone(),
                goal: self.goal.clone(),
                is_stopped: self.is_stopped,
                tally: self.tally.clone(),
                stage: self.stage,
                progress: self.progress.clone(),
            });
        }
        let outcome = work(&mut parts);
        self.pool.workers.extend(parts.into_iter().flat_map(|part| part.pool.workers));
        outcome
    }

    /// Those of the workers' devices.
    pub fn ordinals(&self) -> Vec<usize> {
        self.pool.ordinals()
    }

    /// Gives up the GPUs that have failed, if others are left. Returns whether it has given up any.
    pub fn remove_failed_gpus(&mut self) -> bool {
        self.progress.suspend(|| self.pool.remove_failed())
    }

    pub fn store(&self) -> ReentrantMutexGuard<'_, Store> {
        self.store.lock()
    }

    /// The number of variants that this run has measured, on all GPUs.
    pub fn new_variants(&self) -> usize {
        self.tally.lock().total()
    }

    pub fn is_offline(&self) -> bool {
        self.pool.workers.is_empty()
    }

    /// Notes what is being tuned, where and for what, so that the store can be read without the device.
    pub fn store_setup(&self, workload: &Workload) -> Result<()> {
        self.store().set_fact(&self.device_key, Store::MACHINE, &self.machine)?;
        self.store().set_fact(&self.device_key, Store::CAPTURES, &workload.digest())?;
        self.store().set_fact(&self.device_key, Store::GOAL, &self.goal)
    }

    pub fn regions(&self) -> Result<Vec<Record>> {
        Ok(self.store().fact(&self.device_key, Store::REGIONS)?.unwrap_or_default())
    }

    fn worker(&mut self) -> &mut Worker {
        self.pool.workers.first_mut().expect("nothing is measured offline")
    }

    pub fn cache_bytes(&self) -> usize {
        self.machine.cache_bytes
    }

    /// Has every request fail from this moment on.
    pub fn set_deadline(&mut self, deadline: Option<Instant>) {
        for worker in &mut self.pool.workers {
            worker.deadline = deadline;
        }
    }

    /// Takes the workers out of use, so that only the store is consulted, and brings them back afterwards.
    pub fn offline<T>(&mut self, work: impl FnOnce(&mut Self) -> T) -> T {
        let pool = std::mem::take(&mut self.pool);
        let was_stopped = std::mem::replace(&mut self.is_stopped, true);
        let outcome = work(self);
        self.pool = pool;
        self.is_stopped = was_stopped;
        outcome
    }

    /// Says what is being done now.
    pub fn show(&self, work: impl std::fmt::Display) {
        self.progress.set_message(format!("{} variants; {work}", self.new_variants()));
    }

    pub fn begin_stage(&mut self, stage: &'static str, steps: usize) {
        self.stage = stage;
        self.progress.set_prefix(stage);
        self.progress.set_position(0);
        self.progress.set_length(steps as u64);
    }

    pub fn say(&self, line: impl std::fmt::Display) {
        self.progress.suspend(|| eprintln!("{line}"));
    }

    /// The worker's answer, or `None` once timing has stopped.
    pub fn ask<T: DeserializeOwned>(&mut self, request: &Request) -> Result<Option<Result<T, Failure>>> {
        if self.is_stopped {
            return Ok(None);
        }
        self.worker().ask(request).map(Some)
    }

    /// Ends all timing after Ctrl-C. A run that writes a plan still checks the variants that the plan names.
    pub fn stop(&mut self, still_checks: bool) {
        self.is_stopped = true;
        if still_checks {
            self.pool.workers.iter_mut().for_each(Worker::ignore_interrupt);
        } else {
            self.pool.workers.clear();
        }
    }

    /// Whether a variant's output is right on a sample. `None` if that is not known, and there is no worker.
    pub fn check(
        &mut self,
        task: &Task,
        sample: &Sample,
        variant: &Variant,
    ) -> Result<Option<Result<(), Failure>>> {
        let key = ("checked", task.site.key, sample.digest, variant.identity());
        if self.fact::<()>(&key)?.is_some() {
            return Ok(Some(Ok(())));
        }
        let Some(worker) = self.pool.workers.first_mut() else { return Ok(None) };
        let outcome = worker.ask(&Request::Check(sample.id.clone(), variant.clone().into()))?;
        if outcome.is_ok() {
            self.set_fact(&key, &())?;
        }
        Ok(Some(outcome))
    }

    /// Reads what was stored under the key's hash. A key's strings and order must therefore never change.
    pub fn fact<T: DeserializeOwned>(&self, key: &impl Serialize) -> Result<Option<T>> {
        self.store()
            .fact(&self.device_key, &Digest::of(key).to_string())
            .context("the profile store is damaged")
    }

    pub fn set_fact(&self, key: &impl Serialize, value: &impl Serialize) -> Result<()> {
        self.store().set_fact(&self.device_key, &Digest::of(key).to_string(), value)
    }

    /// The stored answer to a request, or else the worker's, which is stored if it is no failure.
    pub fn ask_once<T: Serialize + DeserializeOwned>(
        &mut self,
        key: &impl Serialize,
        request: &Request,
    ) -> Result<Option<Result<T, Failure>>> {
        if let Some(known) = self.fact(key)? {
            return Ok(Some(Ok(known)));
        }
        let answer = self.ask(request)?;
        if let Some(Ok(value)) = &answer {
            self.set_fact(key, value)?;
        }
        Ok(answer)
    }

    /// The seconds to copy this many bytes within the device, if that can be found out.
    pub fn copy_seconds(&mut self, bytes: usize) -> Result<Option<f64>> {
        Ok(self.ask_once(&("copy", bytes), &Request::TimeCopy(bytes))?.and_then(Result::ok))
    }

    /// The bytes that a large copy reads and writes in a second.
    pub fn bandwidth(&mut self) -> Result<Option<f64>> {
        let bytes = (CACHES_IN_COPY * self.cache_bytes()).min(MOST_COPIED_BYTES);
        Ok(self.copy_seconds(bytes)?.map(|seconds| 2.0 * bytes as f64 / seconds))
    }

    /// Replaces a variant's outcome, and keeps any energy that is known of it.
    pub fn record(
        &mut self,
        task: &mut Task,
        variant: &Variant,
        outcome: Result<Timing, Failure>,
    ) -> Result<()> {
        let joules = task.find(variant).and_then(|known| known.joules);
        let configuration = task.knobs.configuration(variant);
        self.save(
            task,
            Measurement { variant: variant.clone(), configuration, outcome, joules, scored: None },
        )
    }

    fn save(&mut self, task: &mut Task, measurement: Measurement) -> Result<()> {
        let is_stored = measurement.is_final() && !self.is_offline();
        if is_stored {
            self.store().record(task.store_id, &measurement)?;
        }
        match task.measured.iter_mut().find(|known| known.variant == measurement.variant) {
            Some(known) => *known = measurement,
            None => {
                task.measured.push(measurement);
                if is_stored {
                    self.tally.lock().add(self.stage, task.gpu);
                }
            }
        }
        task.score();
        Ok(())
    }

    /// Lists the base under all of the task's knobs, which were not known when it was first timed.
    pub fn relabel_base(&mut self, task: &mut Task) -> Result<()> {
        if !self.is_stopped
            && let Some(base) = task.find(&task.base).cloned()
        {
            self.record(task, &base.variant, base.outcome)?;
        }
        Ok(())
    }

    /// Finds out what the goal needs to know of those variants that are permitted.
    pub fn measure(&mut self, task: &mut Task, variants: &[Variant]) -> Result<()> {
        self.measure_times(task, variants)?;
        for variant in variants {
            let Some(known) = task.find(variant).filter(|known| task.lacks_energy(known)).cloned() else {
                continue;
            };
            match self.ask(&Request::Energy(task.sample.id.clone(), variant.clone().into()))? {
                Some(Ok(joules)) => self.save(task, Measurement { joules: Some(joules), ..known })?,
                Some(Err(failure)) => self.record(task, variant, Err(failure))?,
                None => {}
            }
        }
        Ok(())
    }

    /// Compiles, checks and times those of the variants that are permitted and new. If they are screened, a check would take
    /// far longer than the timing, so only one that takes the lead is checked.
    fn measure_times(&mut self, task: &mut Task, variants: &[Variant]) -> Result<()> {
        if self.is_stopped {
            return Ok(());
        }
        let mut new = Vec::new();
        for variant in variants {
            if task.site.permits(&task.sample.call, variant, &self.device)
                && task.find(variant).is_none()
                && !new.contains(variant)
            {
                new.push(variant.clone());
            }
        }
        if new.is_empty() {
            return Ok(());
        }
        let sample = &task.sample.id;
        let conditions = task.conditions();
        self.show(format_args!("{}: compiling", task.name()));
        // If a compiler takes the worker down, the checks find out which variant did it.
        let compiled =
            self.worker().ask::<Vec<Option<Failure>>>(&Request::Compile(sample.clone(), new.clone()))?;
        let mut compile_failures = compiled.unwrap_or_default().into_iter();
        for batch in new.chunks(BATCH) {
            let mut correct = Vec::new();
            for variant in batch {
                let changes = task.knobs.changes(variant).join(" ");
                self.show(format_args!("{}: {changes}", task.name()));
                let checked = match compile_failures.next().flatten() {
                    Some(failure) if failure.is_final() => Err(failure),
                    _ if conditions.share.is_some() => Ok(()),
                    _ => self.worker().ask::<()>(&Request::Check(sample.clone(), variant.clone().into()))?,
                };
                match checked {
                    Ok(()) => correct.push(variant.clone()),
                    Err(failure) => self.record(task, variant, Err(failure))?,
                }
            }
            // A slow variant may still take the least energy, so none is dropped where that counts.
            let best_ratio = if task.goal.needs_energy() {
                None
            } else {
                Some(task.ranking().first().map_or(1.0, |best| best.timing.ratio()))
            };
            let options = TimingOptions {
                rounds: task.rounds().initial,
                best_ratio,
                may_use_stand_in: true,
                conditions,
            };
            self.add_rounds(task, &correct, options)?;
        }
        while let Some(leader) = task.simplest(|_| true).map(|leader| leader.variant.clone())
            && self.fails_first_check(task, &leader)?
        {}
        Ok(())
    }

    /// Checks a variant that has only been screened. Returns whether that has ruled it out.
    fn fails_first_check(&mut self, task: &mut Task, variant: &Variant) -> Result<bool> {
        if !task.timing(variant).is_some_and(|timing| timing.is_partial) {
            return Ok(false);
        }
        let Some(Err(failure)) = self.check(task, task.sample, variant)? else { return Ok(false) };
        self.record(task, variant, Err(failure))?;
        Ok(true)
    }

    /// Times the variants together, and adds the rounds to their timings.
    fn add_rounds(&mut self, task: &mut Task, variants: &[Variant], options: TimingOptions) -> Result<()> {
        if variants.is_empty() {
            return Ok(());
        }
        let stand_in = if options.may_use_stand_in { task.stand_in() } else { None };
        let has_stand_in = stand_in.is_some();
        let request = Request::Time {
            sample: task.sample.id.clone(),
            variants: variants.to_vec(),
            rounds: options.rounds,
            best_ratio: options.best_ratio,
            stand_in: stand_in.map(Box::new),
            conditions: options.conditions,
        };
        let conditions = Conditions { unrestored: 0, ..options.conditions };
        let against_base = TimingOptions { may_use_stand_in: false, conditions, ..options };
        match self.worker().ask::<Vec<Vec<[f64; 2]>>>(&request)? {
            Ok(timings) => {
                for (variant, rounds) in variants.iter().zip(timings) {
                    let mut timing = task.timing(variant).cloned().unwrap_or_default();
                    timing.is_partial |= options.conditions.share.is_some();
                    let is_confirmation = timing.is_partial && options.conditions.share.is_none();
                    let known = if is_confirmation { &mut timing.whole_rounds } else { &mut timing.rounds };
                    // The base's ratio to itself is exactly 1.
                    known.extend(
                        rounds
                            .into_iter()
                            .map(|[own, base]| [if *variant == task.base { base } else { own }, base]),
                    );
                    self.record(task, variant, Ok(timing))?;
                }
            }
            // The fault may be the stand-in's, or that of an array that was not restored.
            Err(_) if has_stand_in || options.conditions.unrestored != 0 => {
                self.add_rounds(task, variants, against_base)?
            }
            Err(failure) if variants.len() == 1 => self.record(task, &variants[0], Err(failure))?,
            // One of them fails only now and then, or they do not fit in memory together.
            Err(_) => {
                for single in variants.chunks(1) {
                    self.add_rounds(task, single, against_base)?;
                }
            }
        }
        Ok(())
    }

    /// Times measured variants for longer, since the fastest of many brief timings is partly luck. Returns
    /// whether that told anything new.
    pub fn confirm(&mut self, task: &mut Task, variants: &[Variant]) -> Result<bool> {
        if self.is_stopped {
            return Ok(false);
        }
        let mut unconfirmed = Vec::new();
        for variant in variants {
            if task.is_unconfirmed(variant) && !unconfirmed.contains(variant) {
                unconfirmed.push(variant.clone());
            }
        }
        let options = TimingOptions {
            rounds: task.rounds().confirmed,
            best_ratio: None,
            may_use_stand_in: true,
            conditions: task.conditions(),
        };
        for batch in unconfirmed.chunks(BATCH) {
            self.show(format_args!("{}: confirming", task.name()));
            self.add_rounds(task, batch, options)?;
        }
        Ok(!unconfirmed.is_empty())
    }

    /// Checks a variant that has only been screened, and times it whole. Returns whether there was such a thing to do.
    pub fn confirm_whole(&mut self, task: &mut Task, variant: &Variant) -> Result<bool> {
        let is_screened =
            task.timing(variant).is_some_and(|timing| timing.is_partial && timing.whole_rounds.is_empty());
        if self.is_stopped || !is_screened {
            return Ok(false);
        }
        if !self.fails_first_check(task, variant)? {
            self.show(format_args!("{}: confirming whole", task.name()));
            let conditions = task.whole_conditions();
            let options =
                TimingOptions { rounds: WHOLE_ROUNDS, best_ratio: None, may_use_stand_in: false, conditions };
            self.add_rounds(task, std::slice::from_ref(variant), options)?;
        }
        Ok(true)
    }
}
