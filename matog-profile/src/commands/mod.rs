//! The command line.

mod analyze;
mod capture;
mod check;
mod compare;
mod doctor;
mod merge;
mod replay;
mod report;
mod t1;

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use clap::Parser;

use self::analyze::{AnalyzeOptions, analyze};
use self::capture::capture;
use self::check::{CheckOptions, check};
use self::compare::{RUNS, compare};
use self::merge::{MergeOptions, merge};
use self::replay::{ReplayOptions, replay};
use self::report::{ReportOptions, report};
use self::t1::{LaunchOptions, tune_t1};
use crate::application::CaptureOptions;
use crate::directory::Directory;
use crate::interrupt::{self, Interrupted};
use crate::output::{ClosedPipe, print};
use crate::region_search::tune_regions;
use crate::tune::{Shard, TuneOptions, Tuner, current_sites, tune};
use crate::worker::{WorkerOptions, serve};

#[derive(clap::Args)]
struct Place {
    /// The directory of captures and measurements
    #[arg(long, value_name = "D", default_value = ".matog")]
    dir: PathBuf,
}

/// Tunes the data layout of a program's GPU arrays
#[derive(Parser)]
#[command(name = "matog", version)]
enum Action {
    /// Compile the kernels of a CUDA file as they are, and say what can be tuned
    Check(CheckOptions),
    /// Capture a run, and then tune
    Profile {
        #[command(flatten)]
        place: Place,
        #[command(flatten)]
        tune: TuneOptions,
        /// Try at most this many combinations of the program's own choices
        #[arg(long, value_name = "N", default_value_t = 16, value_parser = clap::value_parser!(u32).range(1..))]
        trials: u32,
        /// Then compare the plan with fixed layouts
        #[arg(long)]
        compare: bool,
        #[command(flatten)]
        capture: CaptureOptions,
    },
    /// Record one run; runs with other inputs add to the directory
    Capture {
        #[command(flatten)]
        place: Place,
        #[command(flatten)]
        options: CaptureOptions,
    },
    /// Measure the captured launches, and write a plan
    Tune {
        #[command(flatten)]
        place: Place,
        #[command(flatten)]
        options: TuneOptions,
        /// Do only part I of N, from 1, into a file of its own; `matog merge` joins them
        #[arg(long, value_name = "I/N", conflicts_with_all = ["embed_code", "points", "plan"])]
        shard: Option<Shard>,
        /// Tune the kernel that this T1 input file describes, with no program
        #[arg(long, value_name = "FILE", conflicts_with_all = ["shard", "points"])]
        t1: Option<PathBuf>,
    },
    /// Say what was chosen, and why
    Report {
        #[command(flatten)]
        place: Place,
        #[command(flatten)]
        options: ReportOptions,
    },
    /// Join the measurements of shards and devices, and write a plan for them all
    Merge {
        #[command(flatten)]
        place: Place,
        #[command(flatten)]
        options: MergeOptions,
    },
    /// Give the tuning impact, difficulty and portability of spaces
    Analyze(AnalyzeOptions),
    /// Time a program under each fixed layout, under the plan, and with no plan
    Compare {
        /// The plan, which also gives the fixed layouts their best block sizes
        #[arg(long, value_name = "F", default_value = "matog.plan")]
        plan: PathBuf,
        /// How often to run each mode
        #[arg(long, value_name = "N", default_value_t = RUNS, value_parser = clap::value_parser!(u16).range(1..))]
        runs: u16,
        /// Print JSON
        #[arg(long)]
        json: bool,
        /// The application and its arguments
        #[arg(last = true, required = true, value_name = "CMD")]
        command: Vec<OsString>,
    },
    /// Run the search on a recorded space
    Replay(ReplayOptions),
    /// Print the measurements as T4
    Export {
        #[command(flatten)]
        place: Place,
        /// Only those of this kernel
        #[arg(long, value_name = "NAME")]
        kernel: Option<String>,
    },
    /// Say which backends work here, and what is missing
    Doctor,
    #[command(hide = true)]
    Examine { backend: matog_runtime::Backend },
    #[command(hide = true)]
    Worker(WorkerOptions),
    #[command(hide = true)]
    LaunchT1(LaunchOptions),
    #[command(hide = true)]
    TryArch { architecture: String },
}

impl Action {
    fn perform(self) -> Result<()> {
        if matches!(self, Self::Profile { .. } | Self::Capture { .. } | Self::Tune { .. }) {
            interrupt::listen()?;
        }
        match self {
            Self::Profile { place, tune, trials, compare: then_compare, capture } => {
                // The directory stays locked until the comparison is done.
                let _directory = profile(&place.dir, &tune, &capture, trials)?;
                if then_compare {
                    compare(&capture.command, &tune.plan, RUNS, false)?;
                }
                Ok(())
            }
            Self::Capture { place, options } => {
                let run = capture(&Directory::create(&place.dir)?, &options, None)?;
                if run.visits.iter().any(|visit| !visit.choices.is_empty()) {
                    eprintln!("warning: only `matog profile` can tune the program's own choices");
                }
                Ok(())
            }
            Self::Tune { place, options, t1: Some(file), .. } => tune_t1(&file, &place.dir, options),
            Self::Tune { place, options, shard, t1: None } => {
                let directory = if shard.is_some() {
                    Directory::shared(&place.dir)
                } else {
                    Directory::open(&place.dir)
                }?;
                options.check()?;
                tune(&directory, &options, shard)
            }
            Self::Report { place, options } => report(&Directory::read_only(&place.dir)?, &options),
            Self::Merge { place, options } => {
                let advice = "a merge needs the parts' captures, so name one part's directory or a copy of it with --dir";
                merge(&Directory::open(&place.dir).context(advice)?, &options)
            }
            Self::Check(options) => check(&options),
            Self::Analyze(options) => analyze(&options),
            Self::Compare { plan, runs, json, command } => compare(&command, &plan, runs, json),
            Self::Replay(options) => replay(&options),
            Self::Export { place, kernel } => {
                let directory = Directory::read_only(&place.dir)?;
                let store = directory.store()?;
                let sites = current_sites(&directory, &store)?;
                print(crate::recorded::export(&store, sites, kernel.as_deref())?)
            }
            Self::Doctor => doctor::doctor(),
            Self::Examine { backend } => doctor::examine(backend),
            Self::Worker(options) => serve(options),
            Self::LaunchT1(options) => t1::launch(&options),
            Self::TryArch { architecture } => crate::architecture::try_compiling(&architecture),
        }
    }
}

/// Runs the `matog` command with this process's arguments. Workers are this same executable.
pub fn main() -> ExitCode {
    let Err(error) = Action::parse().perform() else { return ExitCode::SUCCESS };
    if error.is::<ClosedPipe>() {
        return ExitCode::SUCCESS;
    }
    eprintln!("error: {error:#}");
    ExitCode::from(if error.is::<Interrupted>() { 130 } else { 1 })
}

/// Captures a run, tunes the program's own choices, and then tunes its kernels under the best of those.
fn profile(
    path: &Path,
    options: &TuneOptions,
    capture_options: &CaptureOptions,
    trials: u32,
) -> Result<Directory> {
    ensure!(
        options.goal.points.is_empty(),
        "--point is for `matog tune`, after a profile with several objectives"
    );
    let directory = Directory::create(path)?;
    options.check()?;
    let first_run = capture(&directory, capture_options, None)?;
    let mut tuner = Tuner::new(&directory, options, None)?;
    if let Some(choices) = tune_regions(&mut tuner, &directory, capture_options, first_run, trials)? {
        capture(&directory, capture_options, Some(choices.path()))?;
    }
    tuner.finish(&directory, options)?;
    Ok(directory)
}
