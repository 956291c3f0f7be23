//! The tuner's end: starts a worker when one is needed, and kills it when it overruns.

use std::io::{BufRead, BufReader, ErrorKind};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use matog_runtime::__private::Language;
use serde::de::DeserializeOwned;

use super::protocol::{Machine, Reply, Request, SCRATCH, send};
use crate::interrupt;
use crate::measurement::{Failure, FailureKind};

/// The limit on compiling a batch, or on loading and comparing arrays.
const WORK_DEADLINE: Duration = Duration::from_secs(600);

/// A variant may take this many times as long as the base, plus the grace.
const SLOWDOWN: f64 = 100.0;
const GRACE: f64 = 3.0;

struct Process {
    child: Child,
    stream: BufReader<UnixStream>,
    /// The worker's `TMPDIR`, which a killed compiler would leave files in.
    _scratch: tempfile::TempDir,
}

impl Process {
    fn start(language: Option<Language>) -> Result<Self> {
        let (ours, theirs) = UnixStream::pair()?;
        ours.set_read_timeout(Some(Duration::from_millis(100)))?;
        let scratch = tempfile::Builder::new().prefix(SCRATCH).tempdir()?;
        let mut command = Command::new(std::env::current_exe()?);
        command.arg("worker").env("TMPDIR", scratch.path());
        for name in crate::commands::STEERING {
            command.env_remove(name);
        }
        // No backend that is found by itself runs OpenCL C.
        if language == Some(Language::OpenCl)
            && std::env::var_os("MATOG_BACKEND").is_none_or(|name| name.is_empty())
        {
            command.env("MATOG_BACKEND", "opencl");
        }
        // In a group of its own it is out of Ctrl-C's reach, and can be killed with its compilers.
        command.stdin(OwnedFd::from(theirs)).stdout(Stdio::null()).process_group(0);
        Ok(Self { child: command.spawn()?, stream: BufReader::new(ours), _scratch: scratch })
    }

    /// The next reply, or why there is none.
    fn receive(&mut self, limit: Duration, is_interruptible: bool) -> Result<Result<Reply, Failure>> {
        let (start, mut line) = (Instant::now(), Vec::new());
        loop {
            if is_interruptible {
                interrupt::check()?;
            }
            match self.stream.read_until(b'\n', &mut line) {
                Ok(_) if line.ends_with(b"\n") => return Ok(Ok(serde_json::from_slice(&line)?)),
                Err(error) if matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::TimedOut) => {
                    if start.elapsed() > limit {
                        return Ok(Err(Failure::new(
                            FailureKind::Hang,
                            format_args!("stopped after {limit:.1?}"),
                        )));
                    }
                }
                _ => {
                    return Ok(Err(Failure::new(
                        FailureKind::Fault,
                        format_args!("the worker died ({})", self.child.wait()?),
                    )));
                }
            }
        }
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

/// A worker process, replaced whenever it may have been harmed.
pub(crate) struct Worker {
    process: Option<Process>,
    /// The limit on any one launch.
    timeout: Duration,
    /// That of the latest capture.
    language: Option<Language>,
    /// Ctrl-C ends a request.
    is_interruptible: bool,
}

impl Worker {
    pub fn new(timeout: Duration, language: Option<Language>) -> Self {
        Self { process: None, timeout, language, is_interruptible: true }
    }

    /// Lets the last requests of a run that has been interrupted finish.
    pub fn ignore_interrupt(&mut self) {
        self.is_interruptible = false;
    }

    pub fn describe(&mut self) -> Result<Machine> {
        self.ask(&Request::Describe)?.map_err(|failure| anyhow::anyhow!(failure.message))
    }

    /// The outer error is the tuner's own, such as Ctrl-C. The inner one is the request's.
    pub fn ask<T: DeserializeOwned>(&mut self, request: &Request) -> Result<Result<T, Failure>> {
        if self.is_interruptible {
            interrupt::check()?;
        }
        let mut process = self
            .process
            .take()
            .map_or_else(|| Process::start(self.language), Ok)
            .context("cannot start a worker")?;
        // A worker that has died shows that when its reply is read.
        let _ = send(process.stream.get_ref(), request);
        let mut limit = WORK_DEADLINE;
        loop {
            limit = match process.receive(limit, self.is_interruptible)? {
                Ok(Reply::Running(None)) => self.timeout,
                Ok(Reply::Running(Some(base))) => {
                    self.timeout.min(Duration::from_secs_f64(GRACE + SLOWDOWN * base))
                }
                Ok(Reply::Working) => WORK_DEADLINE,
                Ok(Reply::Done(Ok(value))) => {
                    self.process = Some(process);
                    return Ok(Ok(serde_json::from_value(value)?));
                }
                Ok(Reply::Done(Err(Failure { kind: FailureKind::Environment, message }))) => {
                    anyhow::bail!(message)
                }
                // Even a variant that was merely wrong may have written anywhere.
                Ok(Reply::Done(Err(failure))) | Err(failure) => return Ok(Err(failure)),
            };
        }
    }
}
