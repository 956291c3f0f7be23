//! The tuner's end: starts a worker when one is needed, kills it when it overruns, and asks again where the
//! machine caused a failure.

use std::process::ExitStatus;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use matog_runtime::__profiler::Language;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::process::{POLL, Process, Received};
use super::protocol::{Machine, Reply, Request, WorkerOptions};
use crate::diagnosis::Ending;
use crate::interrupt;
use crate::measurement::{ATTEMPTS, Failure, FailureKind};

/// The limit on compiling a batch, or on loading and comparing arrays.
const WORK_DEADLINE: Duration = Duration::from_secs(600);

/// A variant may take this many times as long as the base, plus the grace.
const SLOWDOWN: f64 = 100.0;
const GRACE: f64 = 3.0;

/// On a CPU, a kernel's deadline is in CPU time. The tuner waits up to this many times as long for it to pass.
const PATIENCE: u32 = 20;

/// A GPU shows that it works by copying this many bytes.
const PROBE_BYTES: usize = 256;

/// The error of a request that the worker's deadline has ended.
#[derive(Debug)]
pub(crate) struct OutOfTime;

impl std::fmt::Display for OutOfTime {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str("the time is up")
    }
}

/// How one attempt at a request has ended.
enum Attempt {
    Done(Result<Value, Failure>),
    /// A kernel has passed this deadline by the clock, which other work on the device may have caused.
    Overdue(Duration),
    /// The worker has been too slow for another attempt to be worth the wait.
    Stalled(Duration),
}

/// What the worker has been doing since its last reply.
#[derive(Default)]
struct Wait {
    /// `None` while no kernel of the user's runs.
    kernel_deadline: Option<Duration>,
    elapsed: Duration,
    /// The worker's CPU time when it was first found silent.
    first_cpu_time: Option<Duration>,
}

impl Wait {
    /// Counts one silent poll. `cpu_time` is the worker's, if its kernels run on the CPU. Returns how the attempt
    /// ends, if it does.
    fn pass(&mut self, cpu_time: Option<Duration>) -> Option<Attempt> {
        self.elapsed += POLL;
        let Some(deadline) = self.kernel_deadline else {
            return (self.elapsed > WORK_DEADLINE).then_some(Attempt::Stalled(self.elapsed));
        };
        let used = cpu_time.map(|now| now.saturating_sub(*self.first_cpu_time.get_or_insert(now)));
        if self.elapsed <= deadline {
            return None;
        }
        match used {
            None => Some(Attempt::Overdue(deadline)),
            Some(used) if used >= deadline => Some(Attempt::Done(Err(Failure::hang(deadline)))),
            Some(_) if self.elapsed > PATIENCE * deadline => Some(Attempt::Stalled(self.elapsed)),
            Some(_) => None,
        }
    }

    fn failure_of_death(&self, status: ExitStatus) -> Failure {
        match Ending::of(status) {
            Ending::Crashed => {
                Failure::new(FailureKind::Fault, format_args!("the worker process died ({status})"))
            }
            Ending::Quit if self.kernel_deadline.is_some() => {
                Failure::new(FailureKind::Fault, format_args!("it ended the worker process ({status})"))
            }
            // Outside a kernel, the worker aborts when it runs out of memory.
            Ending::Quit | Ending::Killed => {
                Failure::new(FailureKind::Machine, format_args!("the worker process died ({status})"))
            }
        }
    }
}

/// A worker's place among those for one model of device. It decides when a failure counts as the GPU's.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Role {
    /// The machine has no other device of the model.
    Only,
    /// Its GPU has failed if it can no longer do the simplest work.
    First,
    /// Its GPU has also failed if it lacks something that the first may have, such as free memory or a sensor.
    Further,
}

/// A worker process, replaced whenever it may have been harmed.
pub(crate) struct Worker {
    process: Option<Process>,
    /// That of its device.
    pub ordinal: usize,
    pub(super) role: Role,
    /// Why its GPU is of no more use.
    pub(super) gpu_failure: Option<Failure>,
    /// The limit on any one launch.
    timeout: Duration,
    /// The language of the latest capture's kernels.
    language: Option<Language>,
    /// Kernels run on the worker's own threads.
    is_on_cpu: bool,
    /// Ctrl-C ends a request.
    is_interruptible: bool,
    /// So does this moment.
    pub deadline: Option<Instant>,
}

impl Worker {
    pub(super) fn new(timeout: Duration, language: Option<Language>, ordinal: usize, role: Role) -> Self {
        Self {
            process: None,
            ordinal,
            role,
            gpu_failure: None,
            timeout,
            language,
            is_on_cpu: false,
            is_interruptible: true,
            deadline: None,
        }
    }

    /// Lets the last requests of a run that has been interrupted finish.
    pub fn ignore_interrupt(&mut self) {
        self.is_interruptible = false;
    }

    pub(super) fn describe(&mut self) -> Result<Machine> {
        let machine: Machine =
            self.ask(&Request::Describe)?.map_err(|failure| anyhow::anyhow!(failure.message))?;
        self.is_on_cpu = !machine.properties.gpu;
        Ok(machine)
    }

    /// The outer error is the tuner's own, such as Ctrl-C, or the GPU's. The inner one is the request's.
    pub fn ask<T: DeserializeOwned>(&mut self, request: &Request) -> Result<Result<T, Failure>> {
        let failure = match self.ask_with_retries(request)? {
            Ok(value) => return Ok(Ok(serde_json::from_value(value)?)),
            Err(failure) => failure,
        };
        self.gpu_failure = self.diagnose_gpu(request, &failure)?;
        if let Some(failure) = &self.gpu_failure {
            anyhow::bail!("GPU {} has failed: {}", self.ordinal, failure.message);
        }
        anyhow::ensure!(failure.kind != FailureKind::Environment, failure.message);
        Ok(Err(failure))
    }

    /// What is wrong with the GPU, if that may be why a request has failed. A variant must not be blamed for it.
    fn diagnose_gpu(&mut self, request: &Request, failure: &Failure) -> Result<Option<Failure>> {
        // Other requests may need more memory than any of the GPUs has, and the tuner can do without them.
        let is_needed = matches!(request, Request::Baseline(_) | Request::Check(..));
        let lacks_something = failure.kind == FailureKind::Environment || is_needed && !failure.is_final();
        match self.role {
            Role::Only => Ok(None),
            Role::Further if lacks_something => Ok(Some(failure.clone())),
            Role::First | Role::Further => Ok(self.ask_with_retries(&Request::TimeCopy(PROBE_BYTES))?.err()),
        }
    }

    fn ask_with_retries(&mut self, request: &Request) -> Result<Result<Value, Failure>> {
        let mut was_overdue = false;
        let mut attempts = 0;
        loop {
            attempts += 1;
            let failure = match self.attempt(request)? {
                Attempt::Done(Ok(value)) => return Ok(Ok(value)),
                Attempt::Done(Err(failure)) => failure,
                // A new worker times the base again, so its deadline allows for the present load.
                Attempt::Overdue(deadline) if was_overdue => Failure::hang(deadline),
                Attempt::Overdue(_) => {
                    was_overdue = true;
                    continue;
                }
                Attempt::Stalled(elapsed) => {
                    let message = format!("the worker process made no progress in {elapsed:.0?}");
                    return Ok(Err(Failure::new(FailureKind::Machine, message)));
                }
            };
            if failure.is_final() || attempts >= ATTEMPTS {
                return Ok(Err(failure));
            }
        }
    }

    fn check_interrupt(&self) -> Result<()> {
        if self.is_interruptible {
            interrupt::check()?;
        }
        anyhow::ensure!(self.deadline.is_none_or(|deadline| Instant::now() < deadline), OutOfTime);
        Ok(())
    }

    fn attempt(&mut self, request: &Request) -> Result<Attempt> {
        self.check_interrupt()?;
        let options = WorkerOptions { ordinal: self.ordinal, shares_cpu: self.role != Role::Only };
        let mut process = match self.process.take() {
            Some(process) => process,
            None => Process::start(self.language, options).context("cannot start a worker process")?,
        };
        process.send(request);
        let mut wait = Wait::default();
        loop {
            self.check_interrupt()?;
            match process.listen()? {
                Received::Reply(Reply::Running(base)) => {
                    let by_base = base.map(|base| Duration::from_secs_f64(GRACE + SLOWDOWN * base));
                    let deadline = by_base.map_or(self.timeout, |by_base| by_base.min(self.timeout));
                    wait = Wait { kernel_deadline: Some(deadline), ..Wait::default() };
                }
                Received::Reply(Reply::Working) => wait = Wait::default(),
                Received::Reply(Reply::Done(outcome)) => {
                    // Even a variant that was merely wrong may have written anywhere.
                    if outcome.is_ok() {
                        self.process = Some(process);
                    }
                    return Ok(Attempt::Done(outcome));
                }
                Received::Silence => {
                    let cpu_time = if self.is_on_cpu { process.cpu_time() } else { None };
                    if let Some(ended) = wait.pass(cpu_time) {
                        return Ok(ended);
                    }
                }
                Received::Death(status) => return Ok(Attempt::Done(Err(wait.failure_of_death(status)))),
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The seconds until the wait for a kernel with a deadline of 3 s ends, and how it ends, if the worker gets
    /// this share of a core.
    fn wait_for_kernel(share: Option<f64>) -> (u64, Attempt) {
        let mut wait = Wait { kernel_deadline: Some(Duration::from_secs(3)), ..Wait::default() };
        loop {
            let cpu_time = share.map(|share| Duration::from_secs(50) + wait.elapsed.mul_f64(share));
            if let Some(ended) = wait.pass(cpu_time) {
                return (wait.elapsed.as_secs(), ended);
            }
        }
    }

    #[test]
    fn a_kernel_on_a_cpu_hangs_only_once_it_has_used_its_time() {
        for (share, seconds) in [(8.0, 3), (1.0, 3), (0.25, 12)] {
            let (waited, Attempt::Done(Err(failure))) = wait_for_kernel(Some(share)) else {
                panic!("{share}")
            };
            assert!(waited == seconds && failure.kind == FailureKind::Hang && failure.is_final(), "{share}");
        }
        assert!(matches!(wait_for_kernel(Some(0.01)), (60, Attempt::Stalled(_))));
        assert!(matches!(wait_for_kernel(None), (3, Attempt::Overdue(_))));
    }
}
