//! `matog capture`: runs the application once, and records it.

use std::ffi::OsString;
use std::process::Stdio;

use anyhow::{Context, Result, ensure};
use matog_runtime::__private::{CAPTURE_BYTES_VARIABLE, CAPTURE_VARIABLE, Capture, DEFAULT_CAPTURE_BYTES};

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

pub(super) fn capture(directory: &Directory, options: &CaptureOptions) -> Result<()> {
    let incoming = directory.incoming()?;
    let mut command = application(&options.command);
    command.env(CAPTURE_VARIABLE, incoming.path()).env(CAPTURE_BYTES_VARIABLE, options.max_bytes.to_string());
    run(command.env("MATOG_ADAPT", "off").stdin(Stdio::inherit())).context("nothing was captured")?;

    let (mut launches, mut kernels) = (0, 0);
    for path in entries(incoming.path())? {
        let capture =
            Capture::load(&path).context("the capture was not finished; see whether the disk is full")?;
        capture.notes.iter().for_each(|note| eprintln!("warning: {note}"));
        launches += capture.sites.iter().map(|site| site.launches).sum::<u64>();
        kernels += capture.kernels.len();
    }
    ensure!(
        launches > 0,
        "`{}` launched no kernel through matog, so nothing was captured",
        options.command[0].display()
    );
    directory.keep(incoming, &options.command)?;
    eprintln!("captured {launches} launch(es) of {kernels} kernel(s) in {}", directory.path.display());
    Ok(())
}
