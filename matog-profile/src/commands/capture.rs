//! `matog capture`: runs the application once, and records it.

use std::path::Path;
use std::process::Stdio;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use matog_runtime::__profiler::{Capture, VISITS_VARIABLE};

use crate::application::{self, CaptureOptions};
use crate::directory::Directory;
use crate::files::entries;
use crate::region_search::FirstRun;

/// Captures a run. If it follows a plan that makes its `choices`, it runs quietly.
pub(super) fn capture(
    directory: &Directory,
    options: &CaptureOptions,
    choices: Option<&Path>,
) -> Result<FirstRun> {
    let incoming = directory.incoming()?;
    let journal = tempfile::tempdir()?;
    let start = Instant::now();
    let mut command = application::command(&options.command);
    command.env(VISITS_VARIABLE, journal.path());
    options.record_into(&mut command, incoming.path());
    if let Some(plan) = choices {
        command.env("MATOG_PLAN", plan).env("MATOG_ADAPT", "plan");
        command.stdin(Stdio::null()).stdout(Stdio::null());
    } else {
        command.env("MATOG_ADAPT", "off").stdin(Stdio::inherit());
    }
    application::run(&mut command).context("nothing was captured")?;
    let elapsed = start.elapsed();

    let mut launches = 0;
    let mut kernels = 0;
    for path in entries(incoming.path())? {
        let capture =
            Capture::load(&path).context("the capture was not finished; see whether the disk is full")?;
        for note in &capture.notes {
            eprintln!("warning: {note}");
        }
        launches += capture.sites.iter().map(|site| site.launches).sum::<u64>();
        kernels += capture.kernels.len();
    }
    let visits = application::visits(journal.path())?;
    ensure!(
        launches > 0 || visits.iter().any(|visit| !visit.choices.is_empty()),
        "`{}` launched no kernel through matog, so nothing was captured",
        options.command[0].display()
    );
    directory.keep(incoming, &options.command)?;
    eprintln!("captured {launches} launch(es) of {kernels} kernel(s) in {}", directory.path.display());
    Ok(FirstRun { visits, elapsed })
}
