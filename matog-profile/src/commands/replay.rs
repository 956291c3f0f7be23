//! `matog replay`: runs the search on a recorded space.

use std::path::PathBuf;

use anyhow::{Context, Result};

use crate::output::print;
use crate::recorded::{Objective, Ranking, Recording};
use crate::search::Strategy;

#[derive(clap::Args)]
pub(crate) struct ReplayOptions {
    /// A Kernel Tuner cache, a T4 file or KTT's JSON, plain or `.gz`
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
    /// Look for the lowest value of this measurement, such as `time` [default: the file's own objective]
    #[arg(long, value_name = "NAME")]
    minimize: Option<String>,
    /// Look for the highest value of this measurement
    #[arg(long, value_name = "NAME", conflicts_with = "minimize")]
    maximize: Option<String>,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub(super) fn replay(options: &ReplayOptions) -> Result<()> {
    let ranking = match options.maximize.as_ref().or(options.minimize.as_ref()) {
        Some(name) => Ranking::By(Objective { name: name.clone(), is_maximized: options.maximize.is_some() }),
        None => Ranking::Declared,
    };
    let recording = Recording::load_ranked(&options.space, &ranking)?;
    let ranking = recording.objective().cloned().map_or(Ranking::Time, Ranking::By);
    let prior = |path: &PathBuf| {
        let prior = Recording::load_ranked(path, &ranking)?;
        prior.prior_for(&recording.space).with_context(|| path.display().to_string())
    };
    let priors: Vec<_> = options.prior.iter().map(prior).collect::<Result<_>>()?;
    let search = recording.search(options.strategy, options.budget as usize, options.seed, &priors);
    let replay = recording.replay(&search);
    if options.json {
        return print(serde_json::to_string(&replay)?);
    }
    let optimum = replay.optimum;
    let best = match (replay.best, recording.objective()) {
        (None, _) => "all failed".to_owned(),
        (Some(best), None) => {
            format!("the best takes {best:.4} ms, which is {:.3} of the optimum's speed", optimum / best)
        }
        (Some(best), Some(Objective { name, is_maximized })) => {
            format!("the {} `{name}` is {best}", if *is_maximized { "highest" } else { "lowest" })
        }
    };
    let optimum = match recording.objective() {
        Some(_) => format!("has {optimum}"),
        None => format!("takes {optimum:.4} ms"),
    };
    print(format_args!(
        "Measured {} of {} configurations: {best}. The optimum {optimum}.",
        replay.evaluations,
        recording.space.size()
    ))
}
