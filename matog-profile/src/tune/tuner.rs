//! Tunes for the devices that are here, and writes the plan.

use std::ffi::OsString;
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use matog_runtime::__profiler::{Digest, Language, Plan, RegionPlan, Section, Toolchain};

use super::embed::embed;
use super::measurer::Measurer;
use super::models::models_to_tune;
use super::offline::replan;
use super::options::{Limits, TuneOptions, existing_plan};
use super::shard::Shard;
use super::stages::{self, Tuned};
use super::workload::Workload;
use crate::directory::{CaptureFile, Directory, command_bytes};
use crate::files::entries;
use crate::interrupt::Interrupted;
use crate::output::print_if_open;
use crate::regions::Record;
use crate::store::Store;
use crate::worker::{Machine, OutOfTime, Pool, visible_models};

/// What the tuners for all models have in common.
struct Setup {
    /// That of the latest capture's kernels.
    language: Option<Language>,
    /// The ordinals of each model's devices.
    models: Vec<Vec<usize>>,
    shard: Option<Shard>,
}

/// Tunes for one model of device at a time.
pub(crate) struct Tuner {
    measurer: Measurer,
    setup: Setup,
    /// An index into the setup's models.
    model: usize,
    limits: Limits,
    /// How much of any time limit has been used.
    spent: Duration,
    has_run_out_of_time: bool,
}

/// The share of a time limit after which nothing more is measured. The rest is for writing the plan.
const MEASURING_SHARE: f64 = 0.97;

/// Opens the store that a shard has to itself.
fn shard_store(directory: &Directory, machine: &Machine, shard: Shard) -> Result<Store> {
    let device = Digest::of(&machine.key()).to_string();
    let name = format!("{device:.8}-{}-of-{}.sqlite", shard.index + 1, shard.count);
    std::fs::create_dir_all(directory.shards()).context("cannot make a directory for the shards")?;
    Store::open_file(&directory.shards().join(name))
}

impl Tuner {
    /// Starts with the first of the models to tune for.
    pub fn new(directory: &Directory, options: &TuneOptions, shard: Option<Shard>) -> Result<Self> {
        let start = Instant::now();
        let workload = Workload::load(directory, None)?;
        let language = workload.sites.first().map(|site| site.program.spec.language());
        let models = models_to_tune(&workload, &visible_models(language));
        let setup = Setup { language, models, shard };
        Self::for_model(directory, options, setup, 0, start)
    }

    /// Its time counts from the moment `start`.
    fn for_model(
        directory: &Directory,
        options: &TuneOptions,
        setup: Setup,
        model: usize,
        start: Instant,
    ) -> Result<Self> {
        let timeout = Duration::from_secs(options.timeout.into());
        let (pool, machine) = Pool::open(&setup.models[model], timeout, setup.language)?;
        let store = match setup.shard {
            Some(shard) => shard_store(directory, &machine, shard)?,
            None => Store::open(&directory.path)?,
        };
        let measurer = Measurer::new(store, machine, options.goal.clone(), pool)?;
        measurer.say(format_args!("tuning for {}", measurer.device_key));
        let limits = Limits { shard: setup.shard, ..options.limits };
        Ok(Self { measurer, setup, model, limits, spent: start.elapsed(), has_run_out_of_time: false })
    }

    /// The tuner for the next model. The program makes each of its own choices once for all devices, so those carry over.
    fn into_next(self, directory: &Directory, options: &TuneOptions) -> Result<Self> {
        let regions = self.regions()?;
        drop(self.measurer);
        let next = Self::for_model(directory, options, self.setup, self.model + 1, Instant::now())?;
        let mut records = next.regions()?;
        records.retain(|own| regions.iter().all(|record| record.command != own.command));
        records.extend(regions);
        next.set_regions(&records)?;
        Ok(next)
    }

    /// A section of a plan that has the program's own choices, and no kernels.
    pub fn regions_only(&self, regions: Vec<RegionPlan>) -> Section {
        Section { device: self.measurer.device.clone(), regions, ..Section::default() }
    }

    pub fn regions(&self) -> Result<Vec<Record>> {
        self.measurer.regions()
    }

    pub fn set_regions(&self, records: &[Record]) -> Result<()> {
        self.measurer.store().set_fact(&self.measurer.device_key, Store::REGIONS, &records)
    }

    /// Tunes the kernels of one run, if it has any. The time allowed is divided among `run_count` such runs and the final plan.
    pub fn tune_run(&mut self, command: &[OsString], run: &Path, run_count: u32) -> Result<Option<Section>> {
        let captures =
            entries(run)?.into_iter().map(|path| CaptureFile { command: command_bytes(command), path });
        let workload = Workload::of(captures.collect(), Some(self.measurer.device.backend.language()))?;
        if workload.sites.is_empty() {
            return Ok(None);
        }
        let time = self.time_limit().map(|limit| limit / (run_count + 1));
        Ok(Some(self.run_within(&workload, time)?.section))
    }

    /// The models get equal parts of the time.
    fn time_limit(&self) -> Option<Duration> {
        self.limits
            .seconds
            .map(|seconds| Duration::from_secs(seconds.into()) / self.setup.models.len() as u32)
    }

    /// Runs the stages. If a GPU fails, it runs them again on the others, which go on from what has been stored. If the time
    /// runs out, it runs them again on the store alone, which takes only variants that have been checked.
    fn run_within(&mut self, workload: &Workload, time: Option<Duration>) -> Result<Tuned> {
        let start = Instant::now();
        let end = time.map(|time| start + time.mul_f64(MEASURING_SHARE));
        self.measurer.set_deadline(end);
        let mut outcome = stages::run(&mut self.measurer, workload, self.limits, end, false);
        while outcome.is_err() && self.measurer.remove_failed_gpus() {
            outcome = stages::run(&mut self.measurer, workload, self.limits, end, false);
        }
        self.has_run_out_of_time = outcome.as_ref().is_err_and(|error| error.is::<OutOfTime>());
        if self.has_run_out_of_time {
            outcome =
                self.measurer.offline(|measurer| stages::run(measurer, workload, self.limits, None, false));
        }
        self.spent += start.elapsed();
        outcome
    }

    /// Runs the stages. After Ctrl-C it runs them again, on the timings that have been stored so far.
    fn run_stages(&mut self, workload: &Workload) -> Result<Tuned> {
        let time_left = |tuner: &Self| tuner.time_limit().map(|limit| limit.saturating_sub(tuner.spent));
        match self.run_within(workload, time_left(self)) {
            Err(error) if error.is::<Interrupted>() => {
                let writes_plan = self.limits.shard.is_none();
                if writes_plan {
                    self.measurer.say("checking the best variants so far; another Ctrl-C ends that too");
                }
                self.measurer.stop(writes_plan);
                self.run_within(workload, time_left(self))
            }
            outcome => outcome,
        }
    }

    /// Measures what the directory has captured on each model, and unless this is a shard, writes the plan.
    pub fn finish(mut self, directory: &Directory, options: &TuneOptions) -> Result<()> {
        let mut architectures = Vec::new();
        loop {
            self.finish_model(directory, options)?;
            if !architectures.contains(&self.measurer.device.architecture) {
                architectures.push(self.measurer.device.architecture.clone());
            }
            if self.model + 1 == self.setup.models.len() {
                break;
            }
            self = self.into_next(directory, options)?;
        }
        if self.limits.shard.is_some() {
            return Ok(());
        }
        add_code(existing_plan(&options.plan)?, directory, options, &architectures)
    }

    fn finish_model(&mut self, directory: &Directory, options: &TuneOptions) -> Result<()> {
        let backend = self.measurer.device.backend;
        let workload = Workload::load(directory, Some(backend.language()))?;
        ensure!(
            !workload.sites.is_empty() || !self.regions()?.is_empty(),
            "{} holds no capture that `{backend}` can run; run `matog capture -- COMMAND` first",
            directory.path.display()
        );
        self.measurer.store_setup(&workload)?;
        let tuned = self.run_stages(&workload)?;
        self.measurer.progress.finish_and_clear();
        tuned.summary.print_warnings();

        if self.has_run_out_of_time {
            eprintln!(
                "warning: the time ran out before all was measured and checked; run `matog tune` again to go on"
            );
        }

        let measured = self.measurer.tally.lock().describe(self.setup.models[self.model].len());
        let was_interrupted = self.measurer.is_stopped;
        if self.limits.shard.is_some() {
            print_if_open(format_args!("{measured}. Run `matog merge` when all shards are done."))?;
            return if was_interrupted { Err(Interrupted.into()) } else { Ok(()) };
        }
        if tuned.is_empty() && !self.has_run_out_of_time {
            if was_interrupted {
                return Err(Interrupted.into());
            }
            bail!("no kernel could be tuned");
        }
        let mut plan = existing_plan(&options.plan)?;
        // A run that had no time to measure must not wipe out what the plan has.
        if !tuned.is_empty() {
            plan.insert(tuned.section.clone());
        }
        plan.save(&options.plan)?;
        print_if_open(format_args!("{tuned}\n{measured}, and wrote {}", options.plan.display()))?;
        if was_interrupted {
            return Err(Interrupted).context("this is the best plan so far; run `matog tune` to go on");
        }
        Ok(())
    }
}

/// Embeds code if that is asked for. It is for the `tuned_for` architectures unless the user names others.
fn add_code(
    mut plan: Plan,
    directory: &Directory,
    options: &TuneOptions,
    tuned_for: &[String],
) -> Result<()> {
    if !options.embed_code {
        if !plan.code.is_empty() {
            eprintln!("warning: the plan keeps older code; renew it with --embed-code");
        }
        return Ok(());
    }
    let architectures = if options.arch.is_empty() { tuned_for } else { &options.arch };
    for architecture in architectures {
        let toolchain = Toolchain::new(architecture)?;
        let workload = Workload::load(directory, Some(toolchain.device.backend.language()))?;
        ensure!(
            !workload.runs.is_empty(),
            "no captured kernel is in the language that `{architecture}` needs"
        );
        embed(&mut plan, &workload, &toolchain)?;
    }
    Ok(plan.save(&options.plan)?)
}

/// Does the work of `matog tune`. With `--point`, that needs no device.
pub(crate) fn tune(directory: &Directory, options: &TuneOptions, shard: Option<Shard>) -> Result<()> {
    if options.goal.points.is_empty() {
        return Tuner::new(directory, options, shard)?.finish(directory, options);
    }
    let plan = replan(directory, &options.plan, Some(&options.goal.points))?;
    let architectures =
        Vec::from_iter(plan.sections.iter().map(|section| section.device.architecture.clone()));
    add_code(plan, directory, options, &architectures)
}
