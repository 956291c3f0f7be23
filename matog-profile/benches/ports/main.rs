//! Public programs, tuned, beside their authors' own kernels, layouts and block sizes.

#[path = "../support/clock.rs"]
mod clock;
#[path = "../../tests/support/corpus.rs"]
mod corpus;
#[path = "../support/counts.rs"]
mod counts;
#[path = "../support/ported.rs"]
mod ported;
#[path = "../../tests/support/public/mod.rs"]
mod public;
#[path = "../support/race.rs"]
mod race;

use std::path::Path;
use std::sync::Arc;

use anyhow::{Result, ensure};
use matog::{Adapt, Device};
use matog_runtime::__testing::{Driver, open_driver};

use self::clock::{CONVERSIONS, Clock, TRANSFERS};
use self::ported::{ORIGINAL, TUNED, version};
use self::public::{PROGRAMS, Program};
use self::race::{SUBJECT, geometric_mean, profile, speed, take_turns, work_directory};
use matog_testing::report::Report;

/// The tuned program's speed over the original's, in kernels and conversions.
fn race(program: &Program, driver: &Arc<dyn Driver>, work: &Path) -> Result<f64> {
    let (plan, profile_seconds) = profile(&[program.name, TUNED], false, work)?;
    let clock = Clock::new(driver.clone());
    let builder = || Device::builder().cache(work.join("kernels"));
    let mut versions = Vec::new();
    for (name, builder) in [
        (TUNED, builder().plan(plan).adapt(Adapt::Plan)),
        (ORIGINAL, builder().adapt(Adapt::Off).layout("structs".parse()?)),
    ] {
        let device = builder.open_driver(Arc::new(clock.clone()))?;
        versions.push((device, version(program, name, driver.properties())?));
    }
    let run = |index: usize| {
        let (device, (source, setup)) = &versions[index];
        (program.run)(device, source, *setup)
    };
    let expected = run(1)?;
    let run_and_check = |index: usize| {
        ensure!(run(index)? == expected, "{} has another result than the original's first", program.name);
        Ok(())
    };
    run_and_check(0)?;
    let times = take_turns(&clock, versions.len(), run_and_check)?;
    eprintln!("{}: {} rounds; profiled in {profile_seconds:.0} s", program.name, times[0].0.len());
    // The authors' own host code would have copied their structs as they are.
    let original = times[1].of(|name| name != TRANSFERS && name != CONVERSIONS);
    let ratio = speed("tuned against the original", &times[0].on_device(), &original);
    times[0].print_parts(&times[1]);
    Ok(ratio)
}

fn main() -> Result<()> {
    if let [_, command, name, version] = &Vec::from_iter(std::env::args())[..]
        && command == SUBJECT
    {
        return ported::run(&Device::open()?, name, version);
    }
    let mut report = Report::from_args();
    let temporary = tempfile::tempdir()?;
    let work = work_directory(temporary.path());
    let driver = open_driver(Some(Device::open()?.backend()))?;
    let device = driver.properties();
    eprintln!("on {} (`{}`)", device.name, device.backend);
    let mut ratios = Vec::new();
    for program @ Program { name, .. } in
        Vec::from_iter(PROGRAMS.iter().filter(|program| report.wants(program.name)))
    {
        if matog_testing::report::is_simulated(device) {
            let plan = profile(&[name, TUNED], false, &work)?.0;
            let tuned = counts::count(&[name, TUNED], Some(&plan), &work)?;
            counts::compare(&mut report, name, tuned, counts::count(&[name, ORIGINAL], None, &work)?);
        } else {
            ratios.push(race(program, &driver, &work)?);
            report.figure(&format!("{name}_tuned_vs_original"), ratios[ratios.len() - 1], Some(0.98));
        }
    }
    if let Some(worst) = ratios.iter().copied().reduce(f64::min) {
        report.figure(
            "tuned_vs_original_geomean",
            geometric_mean(&ratios),
            Some(if device.gpu { 1.25 } else { 1.5 }),
        );
        report.figure("tuned_vs_original_worst", worst, Some(0.98));
    }
    report.finish();
    Ok(())
}
