//! One worker process, and what its silence or its death means.

use std::io::{BufRead, BufReader, ErrorKind};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::time::Duration;

use anyhow::Result;
use matog_runtime::__profiler::Language;

use super::devices::uses_opencl;
use super::protocol::{Reply, Request, SCRATCH, WorkerOptions, send};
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
    stream: BufReader<UnixStream>,
    /// The part of a reply that has come so far.
    line: Vec<u8>,
    /// The worker's `TMPDIR`, which a killed compiler would leave files in.
    _scratch: tempfile::TempDir,
}

impl Process {
    pub fn start(language: Option<Language>, options: WorkerOptions) -> Result<Self> {
        let (ours, theirs) = UnixStream::pair()?;
        ours.set_read_timeout(Some(POLL))?;
        let scratch = tempfile::Builder::new().prefix(SCRATCH).tempdir()?;
        let mut command = Command::new(std::env::current_exe()?);
        command.arg("worker").env("TMPDIR", scratch.path());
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
        // In a group of its own it is out of Ctrl-C's reach, and can be killed with its compilers.
        command.stdin(OwnedFd::from(theirs)).stdout(Stdio::null()).process_group(0);
        Ok(Self {
            child: command.spawn()?,
            stream: BufReader::new(ours),
            line: Vec::new(),
            _scratch: scratch,
        })
    }

    pub fn send(&self, request: &Request) {
        // A worker that has died shows that when its reply is read.
        let _ = send(self.stream.get_ref(), request);
    }

    pub fn listen(&mut self) -> Result<Received> {
        match self.stream.read_until(b'\n', &mut self.line) {
            Ok(_) if self.line.ends_with(b"\n") => {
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
        let stat = std::fs::read_to_string(format!("/proc/{}/stat", self.child.id())).ok()?;
        // The times in user and system mode are the 12th and 13th fields after the program's name.
        let (_, fields) = stat.rsplit_once(')')?;
        let times = fields.split_whitespace().skip(11).take(2);
        let ticks = times.map(|time| time.parse::<u64>().ok()).sum::<Option<u64>>()?;
        // SAFETY: `sysconf` has no preconditions.
        let ticks_per_second = unsafe { libc::sysconf(libc::_SC_CLK_TCK) };
        Duration::try_from_secs_f64(ticks as f64 / ticks_per_second as f64).ok()
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        if matches!(self.child.try_wait(), Ok(None)) {
            // SAFETY: `kill` has no preconditions. The child has not been reaped, so the group is its own.
            unsafe { libc::kill(-(self.child.id() as i32), libc::SIGKILL) };
            let _ = self.child.wait();
        }
    }
}
