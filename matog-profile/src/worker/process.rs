//! One worker process, and what its silence or its death means.

use std::io::ErrorKind;
use std::process::{Command, ExitStatus, Stdio};
use std::time::Duration;

use anyhow::Result;
use matog_runtime::__profiler::Language;

use super::devices::uses_opencl;
use super::protocol::{Reply, Request, SCRATCH, WorkerOptions, send};
use super::system::Child;
use crate::application::RUNTIME_VARIABLES;

/// How long one read waits. A wait is the sum of these, so it leaves out any time that the job was suspended.
pub(super) const POLL: Duration = Duration::from_millis(100);

pub(super) enum Received {
    Reply(Reply),
    /// Nothing came within [`POLL`].
    Silence,
    Death(ExitStatus),
}

pub(super) struct Process {
    child: Child,
    /// The part of a reply that has come so far.
    line: Vec<u8>,
    /// The worker's temporary directory, which a killed compiler would leave files in. It is dropped after `child`.
    _scratch: tempfile::TempDir,
}

impl Process {
    pub fn start(language: Option<Language>, options: WorkerOptions) -> Result<Self> {
        let scratch = tempfile::Builder::new().prefix(SCRATCH).tempdir()?;
        let mut command = Command::new(std::env::current_exe()?);
        command.arg("worker").stdout(Stdio::null());
        for name in ["TMPDIR", "TMP", "TEMP"] {
            command.env(name, scratch.path());
        }
        if options.ordinal != 0 {
            command.arg(format!("--ordinal={}", options.ordinal));
        }
        if options.shares_cpu {
            command.arg("--shares-cpu");
        }
        for name in RUNTIME_VARIABLES {
            command.env_remove(name);
        }
        if uses_opencl(language) {
            command.env("MATOG_BACKEND", "opencl");
        }
        Ok(Self { child: Child::spawn(command, POLL)?, line: Vec::new(), _scratch: scratch })
    }

    pub fn send(&self, request: &Request) {
        // A worker that has died shows that when its reply is read.
        let _ = send(self.child.requests(), request);
    }

    pub fn listen(&mut self) -> Result<Received> {
        match self.child.read_line(&mut self.line) {
            Ok(()) if self.line.ends_with(b"\n") => {
                Ok(Received::Reply(serde_json::from_slice(&std::mem::take(&mut self.line))?))
            }
            Err(error) if matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::TimedOut) => {
                Ok(Received::Silence)
            }
            _ => Ok(Received::Death(self.child.wait()?)),
        }
    }

    /// The time that all its threads have run for, where the system tells.
    pub fn cpu_time(&self) -> Option<Duration> {
        self.child.cpu_time()
    }
}
