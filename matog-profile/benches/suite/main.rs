//! The examples, tuned, beside kernels written by hand.

#[path = "../support/clock.rs"]
mod clock;
#[path = "../support/counts.rs"]
mod counts;
mod cudarc;
mod experts;
#[path = "../support/race.rs"]
mod race;
mod streaming;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result};
use matog::{Adapt, Backend, Device, Source};
use matog_runtime::__testing::{Driver, Properties, open_driver};

use self::clock::{Clock, is_kernel};
use self::experts::experts;
use self::race::{SUBJECT, Times, geometric_mean, speed, take_turns, work_directory};
use matog_examples::suite::{HANDS, PROGRAMS, Program, Scale};
use matog_testing::report::{Report, median};

/// The number of the version with generated accessors. Those before it are written by hand.
const TUNED: usize = HANDS.len();

fn scale(program: &Program, device: &Properties) -> Scale {
    match device.gpu {
        _ if matog_testing::report::is_simulated(device) => program.tiny,
        true => program.gpu,
        false => program.cpu,
    }
}

fn source(program: &Program, version: usize, scale: Scale) -> Source {
    if version == TUNED { program.generated() } else { program.hand(version, scale) }
}

fn subject(name: &str, version: usize) -> Result<()> {
    let program = PROGRAMS.iter().find(|program| program.name == name).context("no such program")?;
    let layout = (version != TUNED).then(|| program.layout(version));
    let device =
        layout.into_iter().fold(Device::builder(), |builder, layout| builder.layout(layout)).open()?;
    let scale = scale(program, device.driver().properties());
    Ok((program.prepare)(scale.0)(&device, source(program, version, scale), false)?)
}

/// Returns the plan, and the seconds that profiling took.
fn profile(program: &Program, version: usize, work: &Path) -> Result<(PathBuf, f64)> {
    race::profile(&[program.name, &version.to_string()], version != TUNED, work)
}

struct Outcome {
    accessor_vs_hand: f64,
    tuned_vs_hand: f64,
    tuned_vs_aos: f64,
    profile_seconds: f64,
}

/// The times of the tuned version, of three versions for each layout, and of each expert's.
fn time_versions(
    program: &'static Program,
    plan: PathBuf,
    driver: &Arc<dyn Driver>,
    work: &Path,
) -> Result<Vec<Times>> {
    let scale = scale(program, driver.properties());
    let builder = || Device::builder().cache(work.join("kernels")).adapt(Adapt::Off);
    let mut builders = vec![(TUNED, builder().plan(plan).adapt(Adapt::Plan))];
    for hand in 0..HANDS.len() {
        let plan = profile(program, hand, work)?.0;
        let fixed = || builder().layout(program.layout(hand));
        // The accessors are compared with the same block size and parameters on both sides.
        builders.extend([(hand, fixed().plan(plan).adapt(Adapt::Plan)), (hand, fixed()), (TUNED, fixed())]);
    }
    let clock = Clock::new(driver.clone());
    let mut versions = Vec::new();
    for (version, builder) in builders {
        versions.push((builder.open_driver(Arc::new(clock.clone()))?, source(program, version, scale)));
    }
    let example = (program.prepare)(scale.0);
    let experts = experts(program, scale);
    let untuned = builder().open_driver(Arc::new(clock.clone()))?;
    let run = |index: usize, checks: bool| match versions.get(index) {
        Some((device, source)) => example(device, source.clone(), checks),
        None => experts[index - versions.len()].1(&untuned, &clock, checks),
    };
    let count = versions.len() + experts.len();
    for index in 0..count {
        // The tests check the others, and the reference takes longer than all the rounds.
        run(index, index < 2 || index >= versions.len())?;
    }
    take_turns(&clock, count, |index| Ok(run(index, false)?))
}

fn race(program: &'static Program, driver: &Arc<dyn Driver>, work: &Path) -> Result<Outcome> {
    let (plan, profile_seconds) = profile(program, TUNED, work)?;
    let times = time_versions(program, plan, driver, work)?;
    let own = &times[0];
    let (hands, by_experts) = times[1..].split_at(3 * HANDS.len());
    eprintln!("{}: {} rounds; profiled in {profile_seconds:.0} s", program.name, own.0.len());
    let mut accessor_vs_hand = f64::INFINITY;
    let mut rivals = Vec::new();
    for (hand, [with_plan, plain, generated]) in hands.as_chunks::<3>().0.iter().enumerate() {
        let layout = program.layout(hand).to_string();
        let [own, baseline] = [generated, plain].map(|times| times.of(is_kernel));
        accessor_vs_hand = accessor_vs_hand.min(speed(&format!("accessors in {layout}"), &own, &baseline));
        generated.print_parts(plain);
        let is_plan_faster = median(with_plan.on_device()) < median(plain.on_device());
        rivals.push((layout, if is_plan_faster { with_plan } else { plain }));
    }
    let names = experts(program, program.tiny).into_iter().map(|(name, _)| name.to_owned());
    rivals.extend(names.zip(by_experts));
    let against = |(name, rival): &(String, &Times)| {
        speed(&format!("tuned against hand-written {name}"), &own.on_device(), &rival.on_device())
    };
    let speeds = Vec::from_iter(rivals.iter().map(against));
    let best = (0..speeds.len()).min_by(|&a, &b| speeds[a].total_cmp(&speeds[b])).unwrap_or(0);
    eprintln!("  the best is {}, against which:", rivals[best].0);
    own.print_parts(rivals[best].1);
    Ok(Outcome { accessor_vs_hand, tuned_vs_hand: speeds[best], tuned_vs_aos: speeds[0], profile_seconds })
}

/// Compares the tuned version's counts with those of the hand-written one that has the fewest sectors.
fn compare_counts(program: &Program, work: &Path, report: &mut Report) -> Result<()> {
    let count = |version: usize| {
        let plan = profile(program, version, work)?.0;
        counts::count(&[program.name, &version.to_string()], Some(&plan), work)
    };
    let mut by_hand = (0..HANDS.len()).map(count).collect::<Result<Vec<_>>>()?;
    by_hand.sort_by(|a, b| a[1].total_cmp(&b[1]).then(a[0].total_cmp(&b[0])));
    counts::compare(report, program.name, count(TUNED)?, by_hand[0]);
    Ok(())
}

fn main() -> Result<()> {
    if let [_, command, name, version] = &Vec::from_iter(std::env::args())[..]
        && command == SUBJECT
    {
        return subject(name, version.parse()?);
    }
    let mut report = Report::from_args();
    let temporary = tempfile::tempdir()?;
    let work = work_directory(temporary.path());
    let driver = open_driver(Some(Device::open()?.backend()))?;
    eprintln!("on {} (`{}`)", driver.properties().name, driver.properties().backend);
    if driver.properties().backend == Backend::Cuda {
        cudarc::compare(&mut report)?;
    }
    let mut outcomes = Vec::new();
    let programs = Vec::from_iter(PROGRAMS.iter().filter(|program| report.wants(program.name)));
    if matog_testing::report::is_simulated(driver.properties()) {
        programs.iter().try_for_each(|program| compare_counts(program, &work, &mut report))?;
        report.finish();
        return Ok(());
    }
    for program in programs {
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
        let mean = |figure| geometric_mean(&Vec::from_iter(all(figure)));
        report.figure("accessor_vs_hand_worst", worst(|outcome| outcome.accessor_vs_hand), Some(0.97));
        report.figure("tuned_vs_hand_worst", worst(|outcome| outcome.tuned_vs_hand), Some(0.97));
        report.figure(
            "tuned_vs_hand_best",
            all(|outcome| outcome.tuned_vs_hand).fold(0.0, f64::max),
            Some(1.2),
        );
        report.figure("tuned_vs_hand_median", median(all(|outcome| outcome.tuned_vs_hand)), Some(1.1));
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
    report.finish();
    Ok(())
}
