//! Starts the user's program, and reads what it leaves behind.

use std::ffi::OsString;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use matog_runtime::__profiler::{
    CAPTURE_BYTES_VARIABLE, CAPTURE_VARIABLE, DEFAULT_CAPTURE_BYTES, METER_VARIABLE, VISITS_VARIABLE, Visit,
};

use crate::files::entries;
use crate::interrupt;

/// The variables that direct the runtime. A process that is started from here must not inherit them.
pub(crate) const RUNTIME_VARIABLES: [&str; 8] = [
    "MATOG_PLAN",
    "MATOG_LAYOUT",
    "MATOG_ADAPT",
    "MATOG_STRICT",
    "MATOG_REMEMBER",
    CAPTURE_VARIABLE,
    METER_VARIABLE,
    VISITS_VARIABLE,
];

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
    pub fn record_into(&self, command: &mut Command, directory: &Path) {
        command.env(CAPTURE_VARIABLE, directory).env(CAPTURE_BYTES_VARIABLE, self.max_bytes.to_string());
    }
}

/// The user's command. No shell reads its words.
pub(crate) fn command(words: &[OsString]) -> Command {
    let mut command = Command::new(&words[0]);
    command.args(&words[1..]);
    for name in RUNTIME_VARIABLES {
        command.env_remove(name);
    }
    // A program that is strict by itself could otherwise never be profiled again after an edit.
    command.env("MATOG_STRICT", "false");
    // One run must not change the next.
    command.env("MATOG_REMEMBER", "false");
    command
}

/// Runs the command to its end, which must be a success.
pub(crate) fn run(command: &mut Command) -> Result<()> {
    let program = command.get_program().display().to_string();
    let status = command.status().with_context(|| format!("cannot run `{program}`"))?;
    interrupt::check()?;
    ensure!(status.success(), "`{program}` failed ({status})");
    Ok(())
}

/// The visits to regions, of all devices that left their files in a directory.
pub(crate) fn visits(directory: &Path) -> Result<Vec<Visit>> {
    let mut visits = Vec::new();
    for path in entries(directory)? {
        visits.extend(Visit::load(&path)?);
    }
    Ok(visits)
}
