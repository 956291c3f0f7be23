//! `matog compare`: times the application under each fixed layout and under the plan.

use std::ffi::OsString;
use std::path::Path;
use std::process::Stdio;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use matog_runtime::__profiler::{METER_VARIABLE, Plan, Reading};
use serde::Serialize;

use super::{application, print, run, table};
use crate::directory::entries;
use crate::measurement::median;
use crate::tune::FIXED;

pub(super) const RUNS: u16 = 5;

const MODES: [&str; 5] = ["aos", "soa", "aosoa32", "plan", "live"];

/// The medians of one mode's runs.
#[derive(Serialize)]
struct Outcome {
    mode: &'static str,
    seconds: f64,
    /// The least and the most of `seconds`.
    range: [f64; 2],
    wall_seconds: f64,
    conversions: u64,
}

/// One run's device seconds, wall seconds and conversions.
fn time(words: &[OsString], mode: &str, plan: &Path) -> Result<[f64; 3]> {
    let readings = tempfile::tempdir()?;
    let mut command = application(words);
    command
        .env(METER_VARIABLE, readings.path())
        .env("MATOG_PLAN", plan)
        .stdin(Stdio::null())
        .stdout(Stdio::null());
    command.env("MATOG_ADAPT", if mode == "live" { "live" } else { "plan" });
    command.envs(FIXED.contains(&mode).then_some(("MATOG_LAYOUT", mode)));
    let start = Instant::now();
    run(&mut command).with_context(|| format!("under `{mode}`"))?;
    let wall = start.elapsed().as_secs_f64();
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
    Ok([readings.iter().map(|r| r.seconds).sum(), wall, readings.iter().map(|r| r.conversions as f64).sum()])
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
    let mut samples = MODES.map(|_| Vec::new());
    // The modes take turns, so that a machine whose speed drifts favours none.
    for index in (0..usize::from(runs))
        .flat_map(|round| (0..MODES.len()).map(move |turn| (round + turn) % MODES.len()))
    {
        let mode = MODES[index];
        progress.set_message(mode);
        samples[index].push(time(words, mode, if mode == "live" { no_plan.path() } else { &plan })?);
        progress.inc(1);
    }
    drop(progress);

    let outcome = |(mode, samples): (&'static str, Vec<[f64; 3]>)| {
        let [seconds, wall_seconds, conversions] =
            [0, 1, 2].map(|i| median(samples.iter().map(|sample| sample[i])));
        let range = samples
            .iter()
            .fold([f64::INFINITY, 0.0], |[low, high], sample| [sample[0].min(low), sample[0].max(high)]);
        Outcome { mode, seconds, range, wall_seconds, conversions: conversions as u64 }
    };
    let outcomes: Vec<_> = MODES.into_iter().zip(samples).map(outcome).collect();
    if json { print(serde_json::json!({ "runs": outcomes })) } else { print(describe(&outcomes)) }
}

fn describe(outcomes: &[Outcome]) -> String {
    let [aos, soa, aosoa, plan, _] = outcomes else { unreachable!("there is an outcome for each mode") };
    let best = [soa, aosoa]
        .into_iter()
        .fold(aos, |best, other| if other.seconds < best.seconds { other } else { best });
    let row = |outcome: &Outcome| {
        vec![
            if outcome.mode == "live" { "live (no plan)" } else { outcome.mode }.to_owned(),
            format!("{:.4}", outcome.seconds),
            format!("{:.4} to {:.4}", outcome.range[0], outcome.range[1]),
            format!("{:.2}", outcome.wall_seconds),
            outcome.conversions.to_string(),
            format!("{:.2}", best.seconds / outcome.seconds),
        ]
    };
    let header = ["mode", "device s", "range", "wall s", "conversions", "speed"];
    let overlap = plan.range[1] >= best.range[0] && best.range[1] >= plan.range[0];
    format!(
        "{}\nThe plan runs at {:.2} times the speed of the best fixed layout, {}{}.",
        table(&header, &Vec::from_iter(outcomes.iter().map(row)), 1..6),
        best.seconds / plan.seconds,
        best.mode,
        if overlap { "; their ranges overlap, so that is too close to call" } else { "" }
    )
}
