//! The examples, tuned, beside kernels written by hand.

mod clock;
mod launch;
mod programs;
mod streaming;
#[path = "../../../benches/support/mod.rs"]
mod support;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::Arc;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use matog::{Adapt, Backend, Device, Source};
use matog_runtime::__testing::{Driver, open_driver};

use self::clock::{Clock, MOVING};
use self::programs::{HANDS, PROGRAMS, Program, Scale};
use self::support::{Report, median};

/// The argument with which this executable is the application.
const SUBJECT: &str = "subject";

/// Each program's versions take turns for about this long, and within these counts.
const SECONDS: f64 = 20.0;
const ROUNDS: std::ops::RangeInclusive<usize> = 7..=41;

fn scale(program: &Program, backend: Backend) -> Scale {
    if backend == Backend::Host { program.cpu } else { program.gpu }
}

/// The kernels of the hand-written version of this number, or past those the generated ones.
fn source(program: &Program, version: usize, backend: Backend) -> Source {
    if version < HANDS.len() { program.hand(version, scale(program, backend)) } else { program.generated() }
}

fn subject(name: &str, version: usize) -> Result<()> {
    let program = PROGRAMS.iter().find(|program| program.name == name).context("no such program")?;
    let layout = (version < HANDS.len()).then(|| program.layout(version));
    let device =
        layout.into_iter().fold(Device::builder(), |builder, layout| builder.layout(layout)).open()?;
    let run = (program.prepare)(scale(program, device.backend()).0);
    Ok(run(&device, source(program, version, device.backend()), false)?)
}

/// Returns the plan, and the seconds that profiling took.
fn profile(program: &Program, version: usize, work: &Path) -> Result<(PathBuf, f64)> {
    let directory = work.join(format!("{}-{version}", program.name));
    let start = Instant::now();
    let plan = directory.with_extension("plan");
    let mut command =
        Command::new(std::env::var_os("MATOG_TEST_COMMAND").unwrap_or(env!("CARGO_BIN_EXE_matog").into()));
    command
        .args(["profile", "--dir"])
        .arg(&directory)
        .arg("--plan")
        .arg(&plan)
        .env("MATOG_CACHE", work.join("kernels"));
    command.arg("--").arg(std::env::current_exe()?).args([SUBJECT, program.name, &version.to_string()]);
    let shown = || if version < HANDS.len() { Stdio::null() } else { Stdio::from(std::io::stderr()) };
    ensure!(command.stdout(shown()).stderr(shown()).status()?.success(), "{command:?} failed");
    Ok((plan, start.elapsed().as_secs_f64()))
}

/// One version's seconds in each round, by kernel and launch.
#[derive(Default)]
struct Times(Vec<BTreeMap<Arc<str>, Vec<f64>>>);

impl Times {
    /// The seconds of each round, in the kernels whose names count.
    fn of(&self, counts: impl Fn(&str) -> bool) -> Vec<f64> {
        let seconds = |round: &BTreeMap<Arc<str>, Vec<f64>>| {
            let counted = round.iter().filter(|(name, _)| counts(name));
            counted.flat_map(|(_, launches)| launches).sum()
        };
        self.0.iter().map(seconds).collect()
    }

    fn whole(&self) -> Vec<f64> {
        self.of(|_| true)
    }
}

/// The median over the rounds of the speed against a baseline. It is printed with the quartiles.
fn speed(label: &str, own: &[f64], baseline: &[f64]) -> f64 {
    let mut ratios = Vec::from_iter(own.iter().zip(baseline).map(|(own, baseline)| baseline / own));
    ratios.sort_by(f64::total_cmp);
    let [low, high] = [1, 3].map(|quarter| ratios[quarter * ratios.len() / 4]);
    let speed = median(ratios);
    let [own, baseline] = [own, baseline].map(|rounds| 1e3 * median(rounds.iter().copied()));
    eprintln!("  {label:36} {speed:6.3} ({low:.2} to {high:.2})  {own:8.2} ms against {baseline:8.2}");
    speed
}

struct Outcome {
    accessor_vs_hand: f64,
    tuned_vs_hand: f64,
    tuned_vs_aos: f64,
    profile_seconds: f64,
}

fn race(program: &Program, driver: &Arc<dyn Driver>, work: &Path) -> Result<Outcome> {
    let backend = driver.properties().backend;
    let tuned = HANDS.len();
    let (plan, profile_seconds) = profile(program, tuned, work)?;
    let mut versions = vec![(tuned, Some((plan, Adapt::Plan)), None)];
    for hand in 0..HANDS.len() {
        let plan = profile(program, hand, work)?.0;
        let layout = Some(program.layout(hand));
        // The accessors are compared with the same block size and parameters on both sides.
        versions.extend([
            (hand, Some((plan, Adapt::Plan)), layout.clone()),
            (hand, None, layout.clone()),
            (tuned, None, layout),
        ]);
    }
    let run = (program.prepare)(scale(program, backend).0);
    let clock = Clock::new(driver.clone());
    let mut runners = Vec::new();
    for (version, plan, layout) in versions {
        let builder = Device::builder().cache(work.join("kernels")).adapt(Adapt::Off);
        let builder =
            plan.into_iter().fold(builder, |builder, (plan, adapt)| builder.plan(plan).adapt(adapt));
        let device = layout
            .into_iter()
            .fold(builder, |b, layout| b.layout(layout))
            .open_driver(Arc::new(clock.clone()))?;
        // The tests check the others, and the reference takes longer than all the rounds.
        run(&device, source(program, version, backend), runners.len() < 2)?;
        runners.push((device, source(program, version, backend), Times::default()));
    }
    clock.take()?;
    let start = Instant::now();
    let mut rng = fastrand::Rng::with_seed(1);
    let mut order = Vec::from_iter(0..runners.len());
    for _ in (0..*ROUNDS.end())
        .take_while(|round| round < ROUNDS.start() || start.elapsed().as_secs_f64() < SECONDS)
    {
        rng.shuffle(&mut order);
        for &index in &order {
            let (device, source, times) = &mut runners[index];
            run(device, source.clone(), false)?;
            times.0.push(clock.take()?);
        }
    }

    let times = Vec::from_iter(runners.into_iter().map(|(.., times)| times));
    let own = &times[0];
    let hands = times[1..].as_chunks::<3>().0;
    eprintln!("{}: {} rounds; profiled in {profile_seconds:.0} s", program.name, own.0.len());
    let mut accessor_vs_hand = f64::INFINITY;
    for (hand, [_, by_hand, generated]) in hands.iter().enumerate() {
        let [label, kernels] = [format!("accessors in {}", program.layout(hand)), MOVING.to_owned()];
        let [own, baseline] = [generated, by_hand].map(|times| times.of(|name| name != kernels));
        accessor_vs_hand = accessor_vs_hand.min(speed(&label, &own, &baseline));
        for kernel in generated.0[0].keys().filter(|name| &***name != MOVING && generated.0[0].len() > 2) {
            let [own, baseline] = [generated, by_hand].map(|times| times.of(|name| name == &**kernel));
            speed(&format!("  {kernel}"), &own, &baseline);
        }
    }
    let against = |hand: usize| {
        let [with_plan, plain, _] = &hands[hand];
        let [first, second] = [with_plan, plain].map(Times::whole);
        let faster = if median(first.clone()) < median(second.clone()) { first } else { second };
        speed(&format!("tuned against hand-written {}", program.layout(hand)), &own.whole(), &faster)
    };
    let speeds = [0, 1, 2].map(against);
    Ok(Outcome {
        accessor_vs_hand,
        tuned_vs_hand: speeds.into_iter().fold(f64::INFINITY, f64::min),
        tuned_vs_aos: speeds[0],
        profile_seconds,
    })
}

fn main() -> Result<()> {
    if let [_, command, name, version] = &Vec::from_iter(std::env::args())[..]
        && command == SUBJECT
    {
        return subject(name, version.parse()?);
    }
    let mut report = Report::from_args();
    let temporary = tempfile::tempdir()?;
    let work = std::env::var_os("MATOG_SUITE_DIRECTORY").map_or(temporary.path().to_owned(), PathBuf::from);
    let driver = open_driver(Some(Device::open()?.backend()))?;
    eprintln!("on {} (`{}`)", driver.properties().name, driver.properties().backend);
    let mut outcomes = Vec::new();
    for program in PROGRAMS.iter().filter(|program| report.wants(program.name)) {
        outcomes.push((program, race(program, &driver, &work)?));
    }
    for (Program { name, is_mixed, .. }, outcome) in &outcomes {
        report.figure(
            &format!("{name}_tuned_vs_hand"),
            outcome.tuned_vs_hand,
            Some(if *is_mixed { 1.2 } else { 0.97 }),
        );
    }
    if !outcomes.is_empty() {
        let all = |figure: fn(&Outcome) -> f64| outcomes.iter().map(move |(_, outcome)| figure(outcome));
        let worst = |figure| all(figure).fold(f64::INFINITY, f64::min);
        let mean = |figure| (all(figure).map(f64::ln).sum::<f64>() / outcomes.len() as f64).exp();
        report.figure("accessor_vs_hand_worst", worst(|outcome| outcome.accessor_vs_hand), Some(0.97));
        report.figure("tuned_vs_hand_worst", worst(|outcome| outcome.tuned_vs_hand), Some(0.97));
        report.figure(
            "tuned_vs_hand_best",
            all(|outcome| outcome.tuned_vs_hand).fold(0.0, f64::max),
            Some(1.2),
        );
        report.figure("tuned_vs_hand_median", median(all(|outcome| outcome.tuned_vs_hand)), None);
        report.figure("tuned_vs_hand_geomean", mean(|outcome| outcome.tuned_vs_hand), None);
        report.figure("tuned_vs_aos_geomean", mean(|outcome| outcome.tuned_vs_aos), None);
        report.figure(
            "two_minutes_vs_profile_worst",
            worst(|outcome| 120.0 / outcome.profile_seconds),
            Some(1.0),
        );
    }
    if report.wants("streaming") {
        streaming::compare(&driver, &mut report)?;
    }
    if report.wants("launch") && driver.properties().backend == Backend::Cuda {
        report.figure("launch_vs_cudarc", launch::compare()?, None);
    }
    report.finish();
    Ok(())
}
