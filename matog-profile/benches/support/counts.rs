//! Compares the simulated GPU's counts of instructions and sectors, which are no speeds.

use std::path::Path;
use std::process::Command;

use anyhow::{Result, ensure};

use crate::race::SUBJECT;
use matog_testing::report::Report;

/// The instructions and the sectors of all kernels and conversions in a run.
pub type Counts = [f64; 2];

/// Runs this executable with these arguments, under a plan or with no tuning and C's layout.
pub fn count(arguments: &[&str], plan: Option<&Path>, work: &Path) -> Result<Counts> {
    let log = tempfile::NamedTempFile::new()?;
    let mut command = Command::new(std::env::current_exe()?);
    command.arg(SUBJECT).args(arguments).env("MATOG_CACHE", work.join("kernels"));
    command
        .env("MATOG_SIM_COUNTS", log.path())
        .env("MATOG_ADAPT", if plan.is_some() { "plan" } else { "off" });
    match plan {
        Some(plan) => command.env("MATOG_PLAN", plan),
        None => command.env("MATOG_LAYOUT", "structs"),
    };
    ensure!(command.status()?.success(), "{command:?} failed");
    let mut counts = [0.0; 2];
    for (index, number) in std::fs::read_to_string(log.path())?.split_whitespace().enumerate() {
        counts[index % 2] += number.parse::<f64>()?;
    }
    Ok(counts)
}

/// Adds the baseline's counts over the tuned program's. At least one of the two must reach 1.
pub fn compare(report: &mut Report, name: &str, tuned: Counts, baseline: Counts) {
    eprintln!("{name}: instructions and sectors {tuned:?}, and {baseline:?} in the baseline");
    let [instructions, sectors] = [0, 1].map(|count| baseline[count] / tuned[count]);
    report.figure(&format!("{name}_fewer_instructions"), instructions, None);
    report.figure(&format!("{name}_fewer_sectors"), sectors, None);
    report.figure(&format!("{name}_fewer_of_either"), instructions.max(sectors), Some(1.0));
}
