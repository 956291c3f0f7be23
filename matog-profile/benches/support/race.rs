//! Profiles this executable, and times versions of a program in turns.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Instant;

use anyhow::{Result, ensure};

use crate::clock::{Clock, Seconds, TRANSFERS};
use matog_testing::report::median;

/// The first argument with which this executable is the application.
pub const SUBJECT: &str = "subject";

/// The versions take turns for about this long, and within these counts.
const SECONDS: f64 = 20.0;
const ROUNDS: std::ops::RangeInclusive<usize> = 7..=41;

/// The directory for profiles, plans and compiled code. `MATOG_SUITE_DIRECTORY` names one that is kept.
pub fn work_directory(temporary: &Path) -> PathBuf {
    std::env::var_os("MATOG_SUITE_DIRECTORY").map_or(temporary.to_owned(), PathBuf::from)
}

/// Profiles this executable with these arguments. Returns the plan, and the seconds that it took. Of a baseline, only
/// the block size and the parameters are tuned, and no report is shown.
pub fn profile(arguments: &[&str], is_baseline: bool, work: &Path) -> Result<(PathBuf, f64)> {
    let directory = work.join(arguments.join("-"));
    let plan = directory.with_extension("plan");
    let start = Instant::now();
    let mut command =
        Command::new(std::env::var_os("MATOG_TEST_COMMAND").unwrap_or(env!("CARGO_BIN_EXE_matog").into()));
    command.args(["profile", "--dir"]).arg(&directory).arg("--plan").arg(&plan);
    command.args(is_baseline.then_some("--without-entry-knobs")).env("MATOG_CACHE", work.join("kernels"));
    command.arg("--").arg(std::env::current_exe()?).arg(SUBJECT).args(arguments);
    let shown = || if is_baseline { Stdio::null() } else { Stdio::from(std::io::stderr()) };
    ensure!(command.stdout(shown()).stderr(shown()).status()?.success(), "{command:?} failed");
    Ok((plan, start.elapsed().as_secs_f64()))
}

/// One version's seconds in each round.
#[derive(Default)]
pub struct Times(pub Vec<Seconds>);

impl Times {
    /// The seconds of each round, under the names that count.
    pub fn of(&self, counts: impl Fn(&str) -> bool) -> Vec<f64> {
        let seconds =
            |round: &Seconds| round.iter().filter(|(name, _)| counts(name)).map(|(_, seconds)| seconds).sum();
        self.0.iter().map(seconds).collect()
    }

    /// Those of its kernels and conversions.
    pub fn on_device(&self) -> Vec<f64> {
        self.of(|name| name != TRANSFERS)
    }

    /// Prints its speed against a baseline under each name, transfers among them.
    pub fn print_parts(&self, baseline: &Self) {
        for part in self.0[0].keys() {
            let [own, baseline] = [self, baseline].map(|times| times.of(|name| name == &**part));
            speed(&format!("  {part}"), &own, &baseline);
        }
    }
}

/// Runs each of this many versions once in every round, in a random order.
pub fn take_turns(clock: &Clock, versions: usize, run: impl Fn(usize) -> Result<()>) -> Result<Vec<Times>> {
    clock.take()?;
    let start = Instant::now();
    let mut rng = fastrand::Rng::with_seed(1);
    let mut order = Vec::from_iter(0..versions);
    let mut times = Vec::from_iter(order.iter().map(|_| Times::default()));
    for round in 0..*ROUNDS.end() {
        if round >= *ROUNDS.start() && start.elapsed().as_secs_f64() > SECONDS {
            break;
        }
        rng.shuffle(&mut order);
        for &version in &order {
            run(version)?;
            times[version].0.push(clock.take()?);
        }
    }
    Ok(times)
}

/// The median over the rounds of the speed against a baseline. It is printed with the quartiles.
pub fn speed(label: &str, own: &[f64], baseline: &[f64]) -> f64 {
    let mut ratios = Vec::from_iter(own.iter().zip(baseline).map(|(own, baseline)| baseline / own));
    ratios.sort_by(f64::total_cmp);
    let [low, high] = [1, 3].map(|quarter| ratios[quarter * ratios.len() / 4]);
    let speed = median(ratios);
    let [own, baseline] = [own, baseline].map(|rounds| 1e3 * median(rounds.iter().copied()));
    eprintln!("  {label:44} {speed:6.3} ({low:.2} to {high:.2})  {own:8.2} ms against {baseline:8.2}");
    speed
}

pub fn geometric_mean(values: &[f64]) -> f64 {
    (values.iter().map(|value| value.ln()).sum::<f64>() / values.len() as f64).exp()
}
