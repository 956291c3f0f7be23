//! How long a profile takes, how good its plan and its prediction are, and how near live tuning comes with no profile.

#[path = "../../tests/support/corpus.rs"]
mod corpus;
#[path = "../support/ported.rs"]
mod ported;
#[path = "../../tests/support/public/mod.rs"]
mod public;
mod subject;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use matog::Device;
use matog_runtime::__testing::Plan;

use self::subject::{Subject, matog};
use matog_testing::report::{Report, median};

/// Two versions take turns for about this long, and within these counts.
const SECONDS: f64 = 12.0;
const ROUNDS: std::ops::RangeInclusive<usize> = 3..=15;

/// A kernel counts for the prediction if it has this share of its program's time.
const LEAST_SHARE: f64 = 0.02;

/// The suite's programs, with the flags that make each run for 10 s or more on two cores. A sort cannot be made longer at
/// one size.
const LONG_RUNS: [(&str, &str); 6] = [
    ("particles", "--steps 160"),
    ("lattice", "--steps 1700"),
    ("thermal", "--steps 3000"),
    ("kmeans", "--rounds 1500"),
    ("rays", "--frames 140"),
    ("convolution", "--filters 8000"),
];

fn worst(ratios: &[f64]) -> f64 {
    ratios.iter().copied().fold(f64::INFINITY, f64::min)
}

/// The median over the rounds of the first's speed against the second's.
fn race(first: impl Fn() -> Result<f64>, second: impl Fn() -> Result<f64>) -> Result<f64> {
    let start = std::time::Instant::now();
    let mut ratios = Vec::new();
    while ratios.len() < *ROUNDS.start()
        || ratios.len() < *ROUNDS.end() && start.elapsed().as_secs_f64() < SECONDS
    {
        ratios.push(if ratios.len() % 2 == 0 { second()? / first()? } else { 1.0 / first()? * second()? });
    }
    Ok(median(ratios))
}

/// The plan of a long search, or of the command that `MATOG_TEST_EARLIER_COMMAND` names. One that is there is kept.
fn reference_plan(subject: &Subject, own: &Path) -> Result<PathBuf> {
    let path = subject.directory.with_extension("reference");
    if !path.exists() {
        let earlier = std::env::var_os("MATOG_TEST_EARLIER_COMMAND");
        let options = if earlier.is_some() { &[][..] } else { &["--budget", "150"] };
        std::fs::copy(
            subject.profile(&earlier.map_or_else(matog, PathBuf::from), "reference", options)?.plan,
            &path,
        )?;
    }
    // An earlier plan does not say which constants it has verified, and would run with fewer than it was tuned for.
    let own = Plan::load(own)?;
    let mut plan = Plan::load(&path)?;
    for kernel in plan.sections.iter_mut().flat_map(|section| &mut section.kernels) {
        if let Some(same) = own.sections[0].kernel(kernel.signature) {
            kernel.verified_constants.clone_from(&same.verified_constants);
        }
    }
    plan.save(&path)?;
    Ok(path)
}

fn profiles(subjects: &[Subject], report: &mut Report) -> Result<()> {
    let mut longest = 0.0_f64;
    let mut ratios = Vec::new();
    for subject in subjects {
        let profile = subject.profile(&matog(), "default", &[])?;
        let reference = reference_plan(subject, &profile.plan)?;
        let ratio = race(|| subject.planned(&profile.plan, None), || subject.planned(&reference, None))?;
        eprintln!(
            "{}: profiled in {:.1} s; the plan has {ratio:.3} of the reference's speed",
            subject.name, profile.seconds
        );
        longest = longest.max(profile.seconds);
        ratios.push(ratio);
    }
    report.figure("minute_vs_profile_worst", 60.0 / longest, Some(1.0));
    report.figure("plan_vs_reference_median", median(ratios.iter().copied()), Some(0.98));
    report.figure("plan_vs_reference_worst", worst(&ratios), Some(0.98));
    Ok(())
}

/// Times every proposed layout of each kernel, beside the predicted ones.
fn predictions(subjects: &[Subject], report: &mut Report) -> Result<()> {
    let mut ratios = Vec::new();
    for subject in subjects {
        for kernel in subject.kernels_in_all_layouts()? {
            if let Some(predicted) = kernel["predicted_ms"].as_f64()
                && kernel["share"].as_f64() >= Some(LEAST_SHARE)
                && kernel["choice"].as_object().is_some_and(|knobs| !knobs.is_empty())
            {
                ratios.push(kernel["fastest_ms"].as_f64().context("no time")? / predicted);
                eprintln!(
                    "{} {} {}: {:.3}",
                    subject.name,
                    kernel["name"],
                    kernel["threads"],
                    ratios[ratios.len() - 1]
                );
            }
        }
    }
    let near = ratios.iter().filter(|&&ratio| ratio >= 1.0 / 1.1).count();
    eprintln!("{near} of {} predictions are within 10%", ratios.len());
    report.figure("predictions_within_a_tenth", near as f64 / ratios.len() as f64, Some(0.8));
    Ok(())
}

fn demo(work: &Path, report: &mut Report) -> Result<()> {
    let subject = Subject::of_suite("particles", "", work);
    let plan = subject.plan()?;
    let mut first_runs = Vec::new();
    let mut second_runs = Vec::new();
    for _ in 0..5 {
        let fixed = ["aos", "soa", "aosoa32"].map(|layout| subject.planned(&plan, Some(layout)));
        let fixed = worst(&fixed.into_iter().collect::<Result<Vec<_>>>()?);
        let cache = tempfile::tempdir()?;
        let first = subject.live(cache.path(), true)?;
        let second = subject.live(cache.path(), true)?;
        eprintln!(
            "the best fixed layout takes {fixed:.3} s; the first run {first:?}, and the second {second:?}"
        );
        first_runs.push(fixed / first.device_seconds);
        second_runs.push(subject.planned(&plan, None)? / second.device_seconds);
    }
    report.figure("demo_first_run_vs_best_fixed", median(first_runs), Some(1.2));
    report.figure("demo_second_run_vs_plan", median(second_runs), Some(0.95));
    Ok(())
}

fn long_runs(work: &Path, report: &mut Report) -> Result<()> {
    let mut ratios = Vec::new();
    for (name, flags) in LONG_RUNS {
        let plan = Subject::of_suite(name, "", work).plan()?;
        let subject = Subject::of_suite(name, flags, work);
        let planned = subject.planned(&plan, None)?;
        let live = subject.live(tempfile::tempdir()?.path(), false)?.device_seconds;
        eprintln!("{name} {flags}: {planned:.1} s under its plan, and {live:.1} s with none");
        ratios.push(planned / live);
    }
    report.figure("long_runs_vs_plan_median", median(ratios.iter().copied()), Some(0.85));
    report.figure("long_runs_vs_plan_worst", worst(&ratios), Some(0.85));
    Ok(())
}

/// Gives the demo under half the time that its profile takes.
fn time_limit(work: &Path, report: &mut Report) -> Result<()> {
    const LIMIT: u32 = 15;
    let subject = Subject::of_suite("particles", "", work);
    let whole = subject.plan()?;
    let (limited, seconds) = subject.tune_within(LIMIT)?;
    report.figure("limit_vs_time_to_tune", f64::from(LIMIT) / seconds, Some(0.91));
    let ratio = race(|| subject.planned(&limited, None), || subject.planned(&whole, None))?;
    report.figure("limited_plan_vs_whole", ratio, None);
    Ok(())
}

/// The growth of the data over that of a profile's time and memory.
fn scaling(work: &Path, report: &mut Report) -> Result<()> {
    let profile = |side: u32| {
        Subject::of_suite("particles", &format!("--side {side}"), work).profile(
            &matog(),
            &side.to_string(),
            &[],
        )
    };
    let [small, large] = [profile(32)?, profile(69)?];
    eprintln!("{small:?}\n{large:?}");
    let growth = (69.0_f64 / 32.0).powi(3);
    report.figure("data_vs_time_growth", growth * small.seconds / large.seconds, Some(1.0));
    report.figure("data_vs_memory_growth", growth * small.peak_bytes / large.peak_bytes, Some(1.0));
    Ok(())
}

fn main() -> Result<()> {
    if subject::run_if_asked()? {
        return Ok(());
    }
    let mut report = Report::from_args();
    let temporary = tempfile::tempdir()?;
    let work = &std::env::var_os("MATOG_SUITE_DIRECTORY").map_or(temporary.path().to_owned(), PathBuf::from);
    eprintln!("on {}", Device::open()?.name());
    let mut subjects = Subject::all(work);
    if subjects.iter().any(|subject| report.names(&subject.name)) {
        subjects.retain(|subject| report.names(&subject.name));
    }
    if report.wants("profiles") {
        profiles(&subjects, &mut report)?;
    }
    if report.wants("predictions") {
        predictions(&subjects, &mut report)?;
    }
    if report.wants("demo") {
        demo(work, &mut report)?;
    }
    if report.wants("long") {
        long_runs(work, &mut report)?;
    }
    if report.wants("limit") {
        time_limit(work, &mut report)?;
    }
    if report.wants("scaling") {
        scaling(work, &mut report)?;
    }
    report.finish();
    Ok(())
}
