//! `matog replay`: runs the search on a recorded space.

use std::path::PathBuf;

use anyhow::{Context, Result};

use super::print;
use crate::recorded::Recording;
use crate::search::Strategy;

#[derive(clap::Args)]
pub(crate) struct ReplayOptions {
    /// A Kernel Tuner cache or a T4 file, plain or `.gz`
    space: PathBuf,
    /// The number of configurations to measure
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    budget: u32,
    /// The same seed gives the same search
    #[arg(long, value_name = "S", default_value_t = 0)]
    seed: u64,
    /// How to search
    #[arg(long, value_name = "X", value_enum, default_value_t)]
    strategy: Strategy,
    /// A recording of the same kernel on another device or input, for the guided search to start from
    #[arg(long, value_name = "SPACE")]
    prior: Vec<PathBuf>,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub(super) fn replay(options: &ReplayOptions) -> Result<()> {
    let recording = Recording::load(&options.space)?;
    let prior = |path: &PathBuf| {
        Recording::load(path)?.prior_for(&recording.space).with_context(|| path.display().to_string())
    };
    let priors: Vec<_> = options.prior.iter().map(prior).collect::<Result<_>>()?;
    let replay =
        recording.replay(&recording.search(options.strategy, options.budget as usize, options.seed, &priors));
    if options.json {
        return print(serde_json::to_string(&replay)?);
    }
    let (count, size, optimum) = (replay.evaluations, recording.space.size(), replay.optimum_ms);
    let best = replay.best_ms.map_or("all failed".to_owned(), |best| {
        format!("the best takes {best:.4} ms, which is {:.3} of the optimum's speed", optimum / best)
    });
    print(format_args!(
        "Measured {count} of {size} configurations: {best}. The optimum takes {optimum:.4} ms."
    ))
}
