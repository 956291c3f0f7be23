//! `matog capture`: runs the application once, and records it.

use std::ffi::OsString;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use matog_runtime::__profiler::{
    CAPTURE_BYTES_VARIABLE, CAPTURE_VARIABLE, Capture, DEFAULT_CAPTURE_BYTES, VISITS_VARIABLE, Visit,
};

use super::{application, run};
use crate::directory::{Directory, entries};

#[derive(clap::Args)]
pub(crate) struct CaptureOptions {
    /// The most bytes of arrays to record from each device in the run
    #[arg(long, value_name = "N", default_value_t = DEFAULT_CAPTURE_BYTES)]
    max_bytes: u64,
    /// The application and its arguments
    #[arg(last = true, required = true, value_name = "CMD")]
    pub command: Vec<OsString>,
}

impl CaptureOptions {
    /// Has the application record itself into a directory.
    pub fn arm(&self, command: &mut Command, directory: &Path) {
        command.env(CAPTURE_VARIABLE, directory).env(CAPTURE_BYTES_VARIABLE, self.max_bytes.to_string());
    }
}

/// The regions of all devices that left their files in a directory.
pub(crate) fn visits(directory: &Path) -> Result<Vec<Visit>> {
    Ok(entries(directory)?.iter().map(|path| Visit::load(path)).collect::<Result<Vec<_>, _>>()?.concat())
}

/// Captures a run, quietly if it follows a plan that makes its `choices`. Returns its regions and its time.
pub(super) fn capture(
    directory: &Directory,
    options: &CaptureOptions,
    choices: Option<&Path>,
) -> Result<(Vec<Visit>, Duration)> {
    let incoming = directory.incoming()?;
    let journal = tempfile::tempdir()?;
    let start = Instant::now();
    let mut command = application(&options.command);
    options.arm(command.env(VISITS_VARIABLE, journal.path()), incoming.path());
    run(match choices {
        Some(plan) => command
            .env("MATOG_PLAN", plan)
            .env("MATOG_ADAPT", "plan")
            .stdin(Stdio::null())
            .stdout(Stdio::null()),
        None => command.env("MATOG_ADAPT", "off").stdin(Stdio::inherit()),
    })
    .context("nothing was captured")?;
    let elapsed = start.elapsed();

    let mut launches = 0;
    let mut kernels = 0;
    for path in entries(incoming.path())? {
        let capture =
            Capture::load(&path).context("the capture was not finished; see whether the disk is full")?;
        capture.notes.iter().for_each(|note| eprintln!("warning: {note}"));
        launches += capture.sites.iter().map(|site| site.launches).sum::<u64>();
        kernels += capture.kernels.len();
    }
    let visits = visits(journal.path())?;
    ensure!(
        launches > 0 || visits.iter().any(|visit| !visit.choices.is_empty()),
        "`{}` launched no kernel through matog, so nothing was captured",
        options.command[0].display()
    );
    directory.keep(incoming, &options.command)?;
    eprintln!("captured {launches} launch(es) of {kernels} kernel(s) in {}", directory.path.display());
    Ok((visits, elapsed))
}
