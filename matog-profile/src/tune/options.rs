//! What the user asks of tuning.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use matog_runtime::__profiler::{Plan, Toolchain};
use matog_runtime::Device;

use super::goal::Goal;
use super::shard::Shard;
use crate::search::Strategy;
use crate::worker::visible_models;

/// How far a search goes.
#[derive(Clone, Copy, Default, clap::Args)]
pub(crate) struct Limits {
    /// How to search for one objective
    #[arg(long, value_name = "X", value_enum, default_value_t)]
    pub strategy: Strategy,
    /// Search this many variants of each kind of launch [default: until gains dry up]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    pub budget: Option<u32>,
    /// Tune for at most this many seconds in all, and then write the best plan so far
    #[arg(long, value_name = "S")]
    pub seconds: Option<u32>,
    /// Leave the entry as it is, as for a benchmark's baseline
    #[arg(long, hide = true, env = "MATOG_TEST_WITHOUT_ENTRY_KNOBS")]
    pub without_entry_knobs: bool,
    /// Measure every proposed layout and nothing else, to judge the prediction by
    #[arg(long, hide = true)]
    pub all_layouts: bool,
    #[arg(skip)]
    pub shard: Option<Shard>,
}

#[derive(clap::Args)]
pub(crate) struct TuneOptions {
    /// The plan to write; its parts for other devices are kept
    #[arg(long, value_name = "F", default_value = "matog.plan")]
    pub plan: PathBuf,
    #[command(flatten)]
    pub limits: Limits,
    /// Give up on any launch after this many seconds
    #[arg(long, value_name = "S", default_value_t = 60, value_parser = clap::value_parser!(u32).range(1..))]
    pub timeout: u32,
    #[command(flatten)]
    pub goal: Goal,
    /// Put compiled code in the plan, so that the program needs no compiler
    #[arg(long)]
    pub embed_code: bool,
    /// What to compile it for, such as sm_90, gfx90a, native or x86-64-v3 [default: this device]
    #[arg(long, value_name = "A,..", value_delimiter = ',', requires = "embed_code", value_parser = crate::architecture::parse)]
    pub arch: Vec<String>,
}

impl TuneOptions {
    /// Fails before any work is done, where that work would be lost.
    pub fn check(&self) -> Result<()> {
        existing_plan(&self.plan)?;
        for architecture in &self.arch {
            Toolchain::new(architecture)?;
        }
        ensure!(
            self.goal.within.is_none() || !self.goal.is_speed(),
            "--within needs another first --objective than `time`"
        );
        if self.goal.needs_energy() {
            check_sensor()?;
        }
        Ok(())
    }
}

/// Fails unless some device has a sensor for energy. Each worker reads that of its own device.
fn check_sensor() -> Result<()> {
    let check = |ordinal| crate::energy::open(&Device::builder().ordinal(ordinal).open()?).map(drop);
    let Err(error) = check(0) else { return Ok(()) };
    let count = visible_models(None).iter().map(|model| model.ordinals.len()).sum();
    if (1..count).any(|ordinal| check(ordinal).is_ok()) { Ok(()) } else { Err(error) }
}

/// The plan that is there now. Fails early if the path cannot take a plan, or holds something else.
pub(super) fn existing_plan(path: &Path) -> Result<Plan> {
    let parent = path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."));
    tempfile::tempfile_in(parent).with_context(|| format!("cannot write {}", path.display()))?;
    Plan::load_or_empty(path)
        .map_err(|error| anyhow::anyhow!("{error}; remove it, or name another file with --plan"))
}
