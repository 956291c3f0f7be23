//! Measures every variant of a kernel on this device, and judges the default search against them.
//!
//! The fastest of thousands of brief timings is partly luck. So the table's fastest and the tuner's choices
//! are timed together for longer, and the optimum is the fastest of those.

mod subject;

use std::process::{Command, Stdio};

use anyhow::{Result, ensure};
use matog_profile::recorded::Recording;
use matog_profile::search::{Search, Strategy};
use matog_runtime::__testing::Plan;

use self::subject::{Candidate, Subject};
use matog_testing::report::{Report, median};

/// The argument with which this executable is the application.
const SUBJECT: &str = "subject";
const SEEDS: u64 = 20;
const TUNINGS: usize = 5;
const FINALISTS: usize = 16;

/// The share of the variants that a search may measure.
const SHARE: f64 = 0.05;

/// Profiles the subject afresh, and returns what was measured and what was chosen.
fn profile(options: &[&str]) -> Result<(Recording, Candidate)> {
    let work = tempfile::tempdir()?;
    let matog = || {
        let path = std::env::var_os("MATOG_TEST_COMMAND").unwrap_or(env!("CARGO_BIN_EXE_matog").into());
        let mut command = Command::new(path);
        command.current_dir(&work).stdout(Stdio::from(std::io::stderr()));
        command
    };
    let subject = std::env::current_exe()?;
    let file = work.path().join("t4.json");
    ensure!(
        matog()
            .args(["profile", "--without-entry-knobs"])
            .args(options)
            .arg("--")
            .arg(subject)
            .arg(SUBJECT)
            .status()?
            .success()
    );
    ensure!(matog().arg("export").stdout(std::fs::File::create(&file)?).status()?.success());
    Ok((Recording::load(&file)?, Candidate::chosen_by(&Plan::load(&work.path().join("matog.plan"))?)?))
}

fn finalists(table: &Recording) -> Result<Vec<Candidate>> {
    let points = table.space.points();
    let mut timed = Vec::from_iter(points.filter_map(|point| Some((table.time(&point)?, point))));
    timed.sort_by(|a, b| a.0.total_cmp(&b.0));
    timed.iter().take(FINALISTS).map(|(_, point)| Candidate::of(&table.space.configuration(point))).collect()
}

fn mean(values: &[f64]) -> f64 {
    values.iter().sum::<f64>() / values.len() as f64
}

/// The median relative error of the predicted times: of all that were not measured, and of those among the
/// fastest tenth.
fn errors(search: &mut Search, table: &Recording) -> [f64; 2] {
    let mut pairs = search.predictions();
    pairs.retain(|(point, _)| search.told().iter().all(|(told, _)| told != point));
    let mut pairs: Vec<_> =
        pairs.iter().filter_map(|(point, guess)| Some((table.time(point)?, guess))).collect();
    pairs.sort_by(|a, b| a.0.total_cmp(&b.0));
    [pairs.len(), pairs.len() / 10]
        .map(|count| median(pairs[..count].iter().map(|(time, guess)| (*guess / time - 1.0).abs())))
}

fn main() -> Result<()> {
    if std::env::args().nth(1).is_some_and(|word| word == SUBJECT) {
        return Subject::new()?.run();
    }
    let mut report = Report::from_args();
    let (table, _) = profile(&["--strategy", "exhaustive"])?;
    let size = table.space.size();
    let budget = (SHARE * size as f64) as usize;
    ensure!(size >= 1000, "the space has only {size} variants");
    eprintln!("{size} variants, of which {budget} may be measured");

    // The whole tuner, with fresh timings and no budget given.
    let tunings: Vec<_> = (0..TUNINGS).map(|_| profile(&[])).collect::<Result<_>>()?;
    let chosen = tunings.iter().map(|(_, chosen)| chosen.clone());
    let times = Subject::new()?.time_interleaved(&Vec::from_iter(chosen.chain(finalists(&table)?)))?;
    let optimum = times.iter().copied().fold(f64::INFINITY, f64::min);
    let fractions = Vec::from_iter(times[..TUNINGS].iter().map(|time| optimum / time));
    let most = tunings.iter().map(|(tuned, _)| tuned.space.size()).max().unwrap_or(size);
    eprintln!("the tuner reached {fractions:.3?}, with at most {most} variants");
    report.figure("tuned_vs_optimum", mean(&fractions), Some(0.97));
    report.figure("variants_per_measurement", size as f64 / most as f64, Some(1.0 / SHARE));

    // The search alone, on the table.
    let searches =
        |strategy| Vec::from_iter((0..SEEDS).map(|seed| table.search(strategy, budget, seed, &[])));
    for (name, strategy, target) in [
        ("guided_vs_optimum", Strategy::Guided, Some(0.97)),
        ("additive_vs_optimum", Strategy::Additive, None),
        ("random_vs_optimum", Strategy::Random, None),
    ] {
        let fraction = |search| table.replay(search).best_ms.map_or(0.0, |best| table.optimum() / best);
        report.figure(name, mean(&Vec::from_iter(searches(strategy).iter().map(fraction))), target);
    }
    let errors: Vec<_> = searches(Strategy::Guided).iter_mut().map(|search| errors(search, &table)).collect();
    for (i, name) in ["prediction_accuracy", "prediction_accuracy_fastest_tenth"].into_iter().enumerate() {
        report.figure(name, 1.0 - median(errors.iter().map(|errors| errors[i])), None);
    }
    report.finish();
    Ok(())
}
