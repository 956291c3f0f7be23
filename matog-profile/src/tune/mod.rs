//! `matog tune`: measures the captured launches, and writes a plan.

mod costs;
mod embed;
mod explore;
mod inputs;
mod job;
mod lab;
mod section;
mod stages;
mod summary;
mod timeline;
mod workload;

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use matog_runtime::__private::{Plan, Toolchain};

pub(crate) use self::costs::FIXED;
use self::lab::Lab;
use self::workload::Workload;
use crate::commands::print;
use crate::directory::Directory;
use crate::interrupt::Interrupted;
use crate::search::Strategy;
use crate::store::Store;
use crate::worker::Worker;

#[derive(clap::Args)]
pub(crate) struct TuneOptions {
    /// The plan to write; its parts for other devices are kept
    #[arg(long, value_name = "F", default_value = "matog.plan")]
    pub plan: PathBuf,
    /// How to search
    #[arg(long, value_name = "X", value_enum, default_value_t)]
    strategy: Strategy,
    /// Search this many variants of each kind of launch [default: until gains dry up]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    budget: Option<u32>,
    /// Search for this many seconds in all; confirming the winners takes longer
    #[arg(long, value_name = "S")]
    seconds: Option<u32>,
    /// Give up on any launch after this many seconds
    #[arg(long, value_name = "S", default_value_t = 60, value_parser = clap::value_parser!(u32).range(1..))]
    timeout: u32,
    /// Put compiled code in the plan, so that the program needs no compiler
    #[arg(long)]
    embed_code: bool,
    /// What to compile it for, such as sm_90, native or x86-64-v3 [default: this device]
    #[arg(long, value_name = "A,..", value_delimiter = ',', requires = "embed_code")]
    arch: Vec<String>,
}

impl TuneOptions {
    /// Fails before any work is done, where that work would be lost.
    pub fn check(&self) -> Result<Vec<Toolchain>> {
        existing_plan(&self.plan)?;
        Ok(self.arch.iter().map(|architecture| Toolchain::new(architecture)).collect::<Result<_, _>>()?)
    }
}

/// The plan that is there now. Fails early if the path cannot take a plan, or holds something else.
fn existing_plan(path: &Path) -> Result<Plan> {
    let parent = path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."));
    tempfile::tempfile_in(parent).with_context(|| format!("cannot write {}", path.display()))?;
    Plan::load_or_empty(path)
        .map_err(|error| anyhow::anyhow!("{error}; remove it, or name another file with --plan"))
}

pub(crate) fn tune(directory: &Directory, options: &TuneOptions) -> Result<()> {
    let mut toolchains = options.check()?;
    let workload = Workload::load(directory)?;
    ensure!(
        !workload.sites.is_empty(),
        "{} holds no capture; run `matog capture -- COMMAND` first",
        directory.path.display()
    );
    let mut lab =
        Lab::new(Store::open(&directory.path)?, Worker::new(Duration::from_secs(options.timeout.into())))?;
    lab.say(format_args!("tuning for {}", lab.key));
    let (section, summary) = match stages::run(&mut lab, &workload, options) {
        Err(error) if error.is::<Interrupted>() => {
            lab.stopped = true;
            stages::run(&mut lab, &workload, options)?
        }
        outcome => outcome?,
    };
    lab.progress.finish_and_clear();
    summary.warnings.iter().for_each(|warning| eprintln!("warning: {warning}"));
    if section.kernels.is_empty() {
        return Err(if lab.stopped {
            Interrupted.into()
        } else {
            anyhow::anyhow!("no kernel could be tuned")
        });
    }
    let mut plan = existing_plan(&options.plan)?;
    plan.insert(section);
    plan.save(&options.plan)?;
    if options.embed_code && !lab.stopped {
        if toolchains.is_empty() {
            toolchains.push(Toolchain::new(&lab.device.architecture)?);
        }
        toolchains.iter().try_for_each(|toolchain| embed::embed(&mut plan, &workload, toolchain))?;
        plan.save(&options.plan)?;
    } else if !plan.code.is_empty() {
        eprintln!("warning: the plan keeps code from an earlier tuning; renew it with --embed-code");
    }
    print(format_args!(
        "{summary}\nMeasured {} new variants, and wrote {}",
        lab.count,
        options.plan.display()
    ))?;
    if lab.stopped {
        return Err(Interrupted).context("this is the best plan so far; run `matog tune` to go on");
    }
    Ok(())
}
