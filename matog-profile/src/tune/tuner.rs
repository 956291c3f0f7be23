//! Tunes for the device that is here, and writes the plan.

use std::ffi::OsString;
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use matog_runtime::__profiler::{Digest, Plan, RegionPlan, Section, Toolchain};

use super::embed::embed;
use super::measurer::Measurer;
use super::offline::replan;
use super::options::{Limits, TuneOptions, existing_plan};
use super::shard::Shard;
use super::stages::{self, Tuned};
use super::workload::Workload;
use crate::directory::{CaptureFile, Directory, command_bytes};
use crate::files::entries;
use crate::interrupt::Interrupted;
use crate::output::print;
use crate::regions::Record;
use crate::store::Store;
use crate::worker::{Machine, Model, OutOfTime, Pool, visible_models};

pub(crate) struct Tuner {
    measurer: Measurer,
    /// How many devices of the model the machine has.
    device_count: usize,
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

/// The devices that are like device 0.
fn ordinals_to_tune_on(models: &[Model]) -> Vec<usize> {
    let Some((first, others)) = models.split_first() else { return vec![0] };
    for other in others {
        eprintln!(
            "warning: `{}` is not tuned for, since GPU 0 is another model; if the program uses it, hide the others \
             with CUDA_VISIBLE_DEVICES and run `matog tune` again",
            other.name
        );
    }
    first.ordinals.clone()
}

impl Tuner {
    pub fn new(directory: &Directory, options: &TuneOptions, shard: Option<Shard>) -> Result<Self> {
        let start = Instant::now();
        let language =
            Workload::load(directory, None)?.sites.first().map(|site| site.program.spec.language());
        let ordinals = ordinals_to_tune_on(&visible_models(language));
        let (pool, machine) = Pool::open(&ordinals, Duration::from_secs(options.timeout.into()), language)?;
        let store = match shard {
            Some(shard) => shard_store(directory, &machine, shard)?,
            None => Store::open(&directory.path)?,
        };
        let measurer = Measurer::new(store, machine, options.goal.clone(), pool)?;
        measurer.say(format_args!("tuning for {}", measurer.device_key));
        let limits = Limits { shard, ..options.limits };
        Ok(Self {
            measurer,
            device_count: ordinals.len(),
            limits,
            spent: start.elapsed(),
            has_run_out_of_time: false,
        })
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

    fn time_limit(&self) -> Option<Duration> {
        self.limits.seconds.map(|seconds| Duration::from_secs(seconds.into()))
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

    /// Measures what the directory has captured, and unless this is a shard, writes the plan.
    pub fn finish(mut self, directory: &Directory, options: &TuneOptions) -> Result<()> {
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

        let measured = self.measurer.tally.lock().describe(self.device_count);
        let was_interrupted = self.measurer.is_stopped;
        if self.limits.shard.is_some() {
            print(format_args!("{measured}. Run `matog merge` when all shards are done."))?;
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
        print(format_args!("{tuned}\n{measured}, and wrote {}", options.plan.display()))?;
        if was_interrupted {
            return Err(Interrupted).context("this is the best plan so far; run `matog tune` to go on");
        }
        add_code(plan, directory, options, std::slice::from_ref(&self.measurer.device.architecture))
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
