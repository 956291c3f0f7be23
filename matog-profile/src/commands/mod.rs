//! The command line.

mod analyze;
mod capture;
mod compare;
mod doctor;
mod merge;
mod replay;
mod report;

use std::ffi::OsString;
use std::fmt::Display;
use std::io::Write;
use std::path::PathBuf;
use std::process::{Command, ExitCode};

use anyhow::{Context, Result, ensure};
use clap::Parser;
use matog_runtime::__profiler::{CAPTURE_VARIABLE, METER_VARIABLE, VISITS_VARIABLE};

use self::analyze::{AnalyzeOptions, analyze};
use self::capture::capture;
pub(crate) use self::capture::{CaptureOptions, visits};
use self::compare::{RUNS, compare};
use self::merge::{MergeOptions, merge};
use self::replay::{ReplayOptions, replay};
use self::report::{ReportOptions, report};
use crate::directory::Directory;
use crate::interrupt::{self, Interrupted};
use crate::tune::{Shard, TuneOptions, Tuning, tune};

/// The variables that a process started from here must not inherit.
pub(crate) const STEERING: [&str; 7] = [
    "MATOG_PLAN",
    "MATOG_LAYOUT",
    "MATOG_ADAPT",
    "MATOG_STRICT",
    CAPTURE_VARIABLE,
    METER_VARIABLE,
    VISITS_VARIABLE,
];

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
    Worker,
}

impl Action {
    fn perform(self) -> Result<()> {
        if matches!(self, Self::Profile { .. } | Self::Capture { .. } | Self::Tune { .. }) {
            interrupt::listen()?;
        }
        match self {
            Self::Profile { place, tune: options, trials, compare: compares, capture: capturing } => {
                ensure!(
                    options.goal.points.is_empty(),
                    "--point is for `matog tune`, after a profile with several objectives"
                );
                let directory = Directory::create(&place.dir)?;
                options.check()?;
                let first = capture(&directory, &capturing, None)?;
                let mut tuning = Tuning::new(&directory, &options, None)?;
                if let Some(choices) =
                    crate::regions::explore(&mut tuning, &directory, &capturing, first, trials)?
                {
                    capture(&directory, &capturing, Some(choices.path()))?;
                }
                tuning.finish(&directory, &options)?;
                if compares { compare(&capturing.command, &options.plan, RUNS, false) } else { Ok(()) }
            }
            Self::Capture { place, options } => {
                let (visits, _) = capture(&Directory::create(&place.dir)?, &options, None)?;
                if visits.iter().any(|visit| !visit.choices.is_empty()) {
                    eprintln!("warning: only `matog profile` can tune the program's own choices");
                }
                Ok(())
            }
            Self::Tune { place, options, shard } => {
                let directory = if shard.is_some() {
                    Directory::shared(&place.dir)
                } else {
                    Directory::open(&place.dir)
                }?;
                options.check().and_then(|()| tune(&directory, &options, shard))
            }
            Self::Report { place, options } => report(&Directory::read_only(&place.dir)?, &options),
            Self::Merge { place, options } => {
                let advice = "a merge needs the parts' captures, so name one part's directory or a copy of it with --dir";
                merge(&Directory::open(&place.dir).context(advice)?, &options)
            }
            Self::Analyze(options) => analyze(&options),
            Self::Compare { plan, runs, json, command } => compare(&command, &plan, runs, json),
            Self::Replay(options) => replay(&options),
            Self::Export { place, kernel } => {
                let directory = Directory::read_only(&place.dir)?;
                print(crate::recorded::export(&directory.store()?, kernel.as_deref())?)
            }
            Self::Doctor => doctor::doctor(),
            Self::Examine { backend } => doctor::examine(backend),
            Self::Worker => crate::worker::serve(),
        }
    }
}

/// Runs the `matog` command with this process's arguments. Workers are this same executable.
pub fn main() -> ExitCode {
    let Err(error) = Action::parse().perform() else { return ExitCode::SUCCESS };
    eprintln!("error: {error:#}");
    ExitCode::from(if error.is::<Interrupted>() { 130 } else { 1 })
}

/// Writes a line of results. Unlike `println!`, it does not panic when the reader has gone.
pub(crate) fn print(line: impl Display) -> Result<()> {
    writeln!(std::io::stdout(), "{line}").context("cannot write the results")
}

/// A table whose `numeric` columns are aligned to the right.
pub(crate) fn table(header: &[&str], rows: &[Vec<String>], numeric: std::ops::Range<usize>) -> String {
    let mut table = comfy_table::Table::new();
    table.load_style(comfy_table::presets::NOTHING).set_header(header).add_rows(rows);
    let columns = table.column_iter_mut().take(numeric.end).skip(numeric.start);
    columns.for_each(|column| column.set_cell_alignment(comfy_table::CellAlignment::Right));
    table.trim_fmt()
}

/// The user's command. No shell reads its words.
pub(crate) fn application(words: &[OsString]) -> Command {
    let mut command = Command::new(&words[0]);
    command.args(&words[1..]);
    STEERING.iter().for_each(|name| _ = command.env_remove(name));
    // A program that is strict by itself could otherwise never be profiled again after an edit.
    command.env("MATOG_STRICT", "false");
    command
}

fn run(command: &mut Command) -> Result<()> {
    let program = command.get_program().display().to_string();
    let status = command.status().with_context(|| format!("cannot run `{program}`"))?;
    interrupt::check()?;
    ensure!(status.success(), "`{program}` failed ({status})");
    Ok(())
}
