//! `matog compare`: times the application under each fixed layout and under the plan.

use std::ffi::OsString;
use std::path::Path;
use std::process::Stdio;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use matog_runtime::__profiler::{METER_VARIABLE, Plan, Reading};
use serde::Serialize;

use crate::application;
use crate::files::entries;
use crate::measurement::median;
use crate::output::{print, table};
use crate::tune::FIXED_LAYOUTS;

pub(super) const RUNS: u16 = 5;

const MODES: [&str; 5] = ["aos", "soa", "aosoa32", "plan", "live"];

/// The medians of one mode's runs.
#[derive(Serialize)]
struct Outcome {
    mode: &'static str,
    seconds: f64,
    /// The least and the most of `seconds`.
    range: [f64; 2],
    /// The part of `seconds` in kernels and conversions, with its least and its most, and the part in transfers.
    kernel_seconds: f64,
    kernel_range: [f64; 2],
    transfer_seconds: f64,
    wall_seconds: f64,
    conversions: u64,
}

/// What one run took.
struct Run {
    /// On the device.
    seconds: f64,
    transfer_seconds: f64,
    wall_seconds: f64,
    conversions: f64,
}

fn range(seconds: impl Iterator<Item = f64>) -> [f64; 2] {
    seconds.fold([f64::INFINITY, 0.0], |[least, most], next| [least.min(next), most.max(next)])
}

impl Outcome {
    fn of(mode: &'static str, runs: &[Run]) -> Self {
        let seconds = || runs.iter().map(|run| run.seconds);
        let kernel_seconds = || runs.iter().map(|run| run.seconds - run.transfer_seconds);
        Self {
            mode,
            seconds: median(seconds()),
            range: range(seconds()),
            kernel_seconds: median(kernel_seconds()),
            kernel_range: range(kernel_seconds()),
            transfer_seconds: median(runs.iter().map(|run| run.transfer_seconds)),
            wall_seconds: median(runs.iter().map(|run| run.wall_seconds)),
            conversions: median(runs.iter().map(|run| run.conversions)) as u64,
        }
    }
}

fn time(words: &[OsString], mode: &str, plan: &Path) -> Result<Run> {
    let readings = tempfile::tempdir()?;
    let mut command = application::command(words);
    command.env(METER_VARIABLE, readings.path()).env("MATOG_PLAN", plan);
    command.env("MATOG_ADAPT", if mode == "live" { "live" } else { "plan" });
    if FIXED_LAYOUTS.contains(&mode) {
        command.env("MATOG_LAYOUT", mode);
    }
    command.stdin(Stdio::null()).stdout(Stdio::null());
    let start = Instant::now();
    application::run(&mut command).with_context(|| format!("under `{mode}`"))?;
    let wall_seconds = start.elapsed().as_secs_f64();
    let readings: Vec<_> =
        entries(readings.path())?.iter().map(|path| Reading::load(path)).collect::<Result<_, _>>()?;
    ensure!(
        readings.iter().any(|reading| reading.launches > 0),
        "`{}` launched no kernel through matog",
        words[0].display()
    );
    if mode == "plan" && readings.iter().all(|reading| reading.planned == 0) {
        anyhow::bail!(
            "{} covers none of these launches on this device; run `matog profile` again",
            plan.display()
        );
    }
    Ok(Run {
        seconds: readings.iter().map(|reading| reading.seconds).sum(),
        transfer_seconds: readings.iter().map(|reading| reading.transfer_seconds).sum(),
        wall_seconds,
        conversions: readings.iter().map(|reading| reading.conversions as f64).sum(),
    })
}

pub(super) fn compare(words: &[OsString], plan: &Path, runs: u16, json: bool) -> Result<()> {
    Plan::load(plan).context("run `matog profile` first, or name a plan with --plan")?;
    // An empty plan overrides one that the application embeds.
    let plan = std::path::absolute(plan)?;
    let no_plan = tempfile::NamedTempFile::new()?;
    Plan::default().save(no_plan.path())?;

    let style = ProgressStyle::with_template("{elapsed:>4} timing     {bar:24} {pos}/{len} {msg}")?;
    let progress = ProgressBar::new(u64::from(runs) * MODES.len() as u64)
        .with_style(style)
        .with_finish(ProgressFinish::AndClear);
    let mut runs_by_mode = MODES.map(|_| Vec::new());
    // The modes take turns, so that a machine whose speed drifts favours none.
    for round in 0..usize::from(runs) {
        for turn in 0..MODES.len() {
            let index = (round + turn) % MODES.len();
            let mode = MODES[index];
            progress.set_message(mode);
            let plan = if mode == "live" { no_plan.path() } else { &plan };
            runs_by_mode[index].push(time(words, mode, plan)?);
            progress.inc(1);
        }
    }
    drop(progress);

    let outcomes =
        Vec::from_iter(MODES.into_iter().zip(&runs_by_mode).map(|(mode, runs)| Outcome::of(mode, runs)));
    if json { print(serde_json::json!({ "runs": outcomes })) } else { print(describe(&outcomes, runs)) }
}

fn describe(outcomes: &[Outcome], runs: u16) -> String {
    let [aos, soa, aosoa, plan, _] = outcomes else { unreachable!("there is an outcome for each mode") };
    let mut best = aos;
    for fixed in [soa, aosoa] {
        if fixed.kernel_seconds < best.kernel_seconds {
            best = fixed;
        }
    }
    let row = |outcome: &Outcome| {
        vec![
            if outcome.mode == "live" { "live (no plan)" } else { outcome.mode }.to_owned(),
            format!("{:.4}", outcome.kernel_seconds),
            format!("{:.4} to {:.4}", outcome.kernel_range[0], outcome.kernel_range[1]),
            format!("{:.4}", outcome.transfer_seconds),
            format!("{:.2}", outcome.wall_seconds),
            outcome.conversions.to_string(),
            format!("{:.2}", best.kernel_seconds / outcome.kernel_seconds),
        ]
    };
    let header = ["mode", "kernels s", "range", "transfers s", "wall s", "conversions", "speed"];
    let overlap =
        plan.kernel_range[1] >= best.kernel_range[0] && best.kernel_range[1] >= plan.kernel_range[0];
    format!(
        "{}\nThe plan runs at {:.2} times the speed of the best fixed layout, {}{}.",
        table(&header, &Vec::from_iter(outcomes.iter().map(row)), 1..7),
        best.kernel_seconds / plan.kernel_seconds,
        best.mode,
        match (runs, overlap) {
            (1, _) => "; with one run of each, that may be chance",
            (_, true) => "; their ranges overlap, so that is too close to call",
            _ => "",
        }
    )
}
