//! `matog tune`: measures the captured launches, and writes a plan.

mod costs;
mod embed;
mod explore;
mod findings;
mod goal;
mod inputs;
mod job;
mod lab;
mod options;
mod section;
mod shard;
mod stages;
mod summary;
mod timeline;
mod verify;
mod workload;

use std::ffi::OsString;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use matog_runtime::__profiler::{Digest, Plan, RegionPlan, Section, Toolchain};

pub(crate) use self::costs::FIXED;
use self::goal::Goal;
use self::lab::Lab;
pub(crate) use self::options::TuneOptions;
use self::options::{Limits, existing_plan};
pub(crate) use self::shard::Shard;
use self::stages::Tuned;
pub(crate) use self::workload::Workload;
use crate::commands::print;
use crate::directory::{Directory, command_bytes, entries};
use crate::interrupt::Interrupted;
use crate::regions::Record;
use crate::store::Store;
use crate::worker::Worker;

/// Tuning on the device that is here.
pub(crate) struct Tuning {
    lab: Lab,
    limits: Limits,
}

impl Tuning {
    /// A shard has a store of its own.
    pub fn new(directory: &Directory, options: &TuneOptions, shard: Option<Shard>) -> Result<Self> {
        let latest = Workload::load(directory, None)?.sites.first().map(|site| site.program.spec.language());
        let mut worker = Worker::new(Duration::from_secs(options.timeout.into()), latest);
        let machine = worker.describe()?;
        let store = match shard {
            Some(Shard { index, count }) => {
                let name =
                    format!("{:.8}-{}-of-{count}.sqlite", Digest::of(&machine.key()).to_string(), index + 1);
                std::fs::create_dir_all(directory.shards())
                    .context("cannot make a directory for the shards")?;
                Store::open_file(&directory.shards().join(name))?
            }
            None => Store::open(&directory.path)?,
        };
        let lab = Lab::new(store, machine, options.goal.clone(), Some(worker))?;
        lab.say(format_args!("tuning for {}", lab.key));
        Ok(Self { lab, limits: Limits { shard, ..options.limits } })
    }

    /// A section that has only the program's choices.
    pub fn bare(&self, regions: Vec<RegionPlan>) -> Section {
        Section { device: self.lab.device.clone(), regions, ..Section::default() }
    }

    pub fn regions(&self) -> Result<Vec<Record>> {
        self.lab.regions()
    }

    pub fn set_regions(&self, records: &[Record]) -> Result<()> {
        self.lab.store.set_fact(&self.lab.key, Store::REGIONS, &records)
    }

    /// Tunes one run's kernels, if it has any, in one of `share` parts of the time allowed.
    pub fn one_run(&mut self, command: &[OsString], run: &Path, share: u32) -> Result<Option<Section>> {
        let captures = entries(run)?.into_iter().map(|path| (command_bytes(command), path));
        let workload = Workload::of(captures.collect(), Some(self.lab.device.backend.language()))?;
        let limits =
            Limits { seconds: self.limits.seconds.map(|seconds| seconds.div_ceil(share)), ..self.limits };
        let tuned =
            (!workload.sites.is_empty()).then(|| stages::run(&mut self.lab, &workload, limits, false));
        Ok(tuned.transpose()?.map(|tuned| tuned.section))
    }

    /// Measures what the directory has captured, and unless this is a shard, writes the plan.
    pub fn finish(self, directory: &Directory, options: &TuneOptions) -> Result<()> {
        let Self { mut lab, limits } = self;
        let workload = Workload::load(directory, Some(lab.device.backend.language()))?;
        ensure!(
            !workload.sites.is_empty() || !lab.regions()?.is_empty(),
            "{} holds no capture that `{}` can run; run `matog capture -- COMMAND` first",
            directory.path.display(),
            lab.device.backend
        );
        lab.sign(&workload)?;
        let tuned = match stages::run(&mut lab, &workload, limits, false) {
            Err(error) if error.is::<Interrupted>() => {
                let writes_plan = limits.shard.is_none();
                if writes_plan {
                    lab.say("checking the best variants so far; another Ctrl-C ends that too");
                }
                lab.stop(writes_plan);
                stages::run(&mut lab, &workload, limits, false)?
            }
            outcome => outcome?,
        };
        lab.progress.finish_and_clear();
        tuned.summary.warnings.iter().for_each(|warning| eprintln!("warning: {warning}"));
        if limits.shard.is_some() {
            print(format_args!(
                "Measured {} new variants. Run `matog merge` when all shards are done.",
                lab.count
            ))?;
            return if lab.stopped { Err(Interrupted.into()) } else { Ok(()) };
        }
        if tuned.is_empty() {
            return Err(if lab.stopped {
                Interrupted.into()
            } else {
                anyhow::anyhow!("no kernel could be tuned")
            });
        }
        let mut plan = existing_plan(&options.plan)?;
        plan.insert(tuned.section.clone());
        plan.save(&options.plan)?;
        print(format_args!(
            "{tuned}\nMeasured {} new variants, and wrote {}",
            lab.count,
            options.plan.display()
        ))?;
        if lab.stopped {
            return Err(Interrupted).context("this is the best plan so far; run `matog tune` to go on");
        }
        add_code(plan, directory, options, &[lab.device.architecture])
    }
}

/// Embeds code if that is asked for, by default for these architectures.
fn add_code(mut plan: Plan, directory: &Directory, options: &TuneOptions, usual: &[String]) -> Result<()> {
    if !options.embed_code {
        plan.code
            .first()
            .inspect(|_| eprintln!("warning: the plan keeps older code; renew it with --embed-code"));
        return Ok(());
    }
    for architecture in if options.arch.is_empty() { usual } else { &options.arch } {
        let toolchain = Toolchain::new(architecture)?;
        let workload = Workload::load(directory, Some(toolchain.device.backend.language()))?;
        ensure!(
            !workload.runs.is_empty(),
            "no captured kernel is in the language that `{architecture}` needs"
        );
        embed::embed(&mut plan, &workload, &toolchain)?;
    }
    Ok(plan.save(&options.plan)?)
}

/// What the store's measurements say for each of its devices. Nothing is measured. `points` take the place
/// of any that were chosen before.
pub(crate) fn conclusions(
    directory: &Directory,
    points: Option<&[String]>,
    is_detailed: bool,
) -> Result<Vec<Tuned>> {
    let store = directory.store()?;
    let mut all = Vec::new();
    let mut goals = Vec::new();
    for (key, machine) in store.machines()? {
        let mut goal: Goal = store.fact(&key, Store::GOAL)?.unwrap_or_default();
        goal.points = points.map_or(goal.points, <[_]>::to_vec);
        let workload = Workload::load(directory, Some(machine.properties.backend.language()))?;
        let mut lab = Lab::new(directory.store()?, machine, goal.clone(), None)?;
        let tuned = stages::run(&mut lab, &workload, Limits::default(), is_detailed)?;
        let ids = || tuned.report.kernels.iter().flat_map(|kernel| &kernel.front).map(|point| &point.id);
        goal.points.retain(|id| ids().any(|own| own == id));
        goals.push((key, goal));
        all.extend((!tuned.is_empty()).then_some(tuned));
    }
    for id in points.unwrap_or_default() {
        ensure!(
            goals.iter().any(|(_, goal)| goal.points.contains(id)),
            "no front has a point `{id}`; `matog report` lists those of a profile with `--objective time,energy`"
        );
    }
    ensure!(!all.is_empty(), "nothing that is captured has been measured; run `matog tune` first");
    goals
        .iter()
        .filter(|_| points.is_some())
        .try_for_each(|(key, goal)| store.set_fact(key, Store::GOAL, goal))?;
    Ok(all)
}

/// Writes the plan for the [`conclusions`], and returns it.
pub(crate) fn replan(directory: &Directory, path: &Path, points: Option<&[String]>) -> Result<Plan> {
    let mut plan = existing_plan(path)?;
    for tuned in conclusions(directory, points, false)? {
        tuned.summary.warnings.iter().for_each(|warning| eprintln!("warning: {warning}"));
        print(format_args!("On {}:\n{tuned}", tuned.report.device))?;
        plan.insert(tuned.section);
    }
    plan.save(path)?;
    print(format_args!("Wrote {}", path.display())).map(|()| plan)
}

pub(crate) fn tune(directory: &Directory, options: &TuneOptions, shard: Option<Shard>) -> Result<()> {
    if options.goal.points.is_empty() {
        return Tuning::new(directory, options, shard)?.finish(directory, options);
    }
    let plan = replan(directory, &options.plan, Some(&options.goal.points))?;
    let architectures =
        Vec::from_iter(plan.sections.iter().map(|section| section.device.architecture.clone()));
    add_code(plan, directory, options, &architectures)
}
