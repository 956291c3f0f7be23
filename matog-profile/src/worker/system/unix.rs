//! A worker leads a process group, and its standard input is a socket.

use std::io::{self, BufRead, BufReader, Write};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::{Command, ExitStatus};
use std::time::Duration;

/// How much lower than a timing thread's the priority of a compiling thread is, where workers share the CPU.
const COMPILING_NICENESS: i32 = 5;

/// Dropping it kills the worker and its compilers.
pub struct Child {
    process: std::process::Child,
    stream: BufReader<UnixStream>,
}

impl Child {
    /// A read times out after `timeout`.
    pub fn spawn(mut command: Command, timeout: Duration) -> io::Result<Self> {
        let (ours, theirs) = UnixStream::pair()?;
        ours.set_read_timeout(Some(timeout))?;
        command.stdin(OwnedFd::from(theirs)).process_group(0);
        Ok(Self { process: command.spawn()?, stream: BufReader::new(ours) })
    }

    pub fn requests(&self) -> impl Write {
        self.stream.get_ref()
    }

    /// Appends what comes, up to the end of a line or of the stream.
    pub fn read_line(&mut self, line: &mut Vec<u8>) -> io::Result<()> {
        self.stream.read_until(b'\n', line).map(drop)
    }

    pub fn wait(&mut self) -> io::Result<ExitStatus> {
        self.process.wait()
    }

    #[cfg(not(target_os = "macos"))]
    pub fn cpu_time(&self) -> Option<Duration> {
        let stat = std::fs::read_to_string(format!("/proc/{}/stat", self.process.id())).ok()?;
        // The times in user and system mode are the 12th and 13th fields after the program's name.
        let (_, fields) = stat.rsplit_once(')')?;
        let times = fields.split_whitespace().skip(11).take(2);
        let ticks = times.map(|time| time.parse::<u64>().ok()).sum::<Option<u64>>()?;
        // SAFETY: `sysconf` has no preconditions.
        let ticks_per_second = unsafe { libc::sysconf(libc::_SC_CLK_TCK) };
        Duration::try_from_secs_f64(ticks as f64 / ticks_per_second as f64).ok()
    }

    #[cfg(target_os = "macos")]
    #[expect(deprecated, reason = "libc would have a whole crate added for the length of a tick")]
    pub fn cpu_time(&self) -> Option<Duration> {
        // SAFETY: the struct consists of integers.
        let mut task: libc::proc_taskinfo = unsafe { std::mem::zeroed() };
        let bytes = size_of_val(&task) as i32;
        let id = self.process.id() as i32;
        // SAFETY: the struct is the one for that kind of information, and has that size.
        let written =
            unsafe { libc::proc_pidinfo(id, libc::PROC_PIDTASKINFO, 0, (&raw mut task).cast(), bytes) };
        if written != bytes {
            return None;
        }
        let mut tick = libc::mach_timebase_info { numer: 0, denom: 0 };
        // SAFETY: the struct is live.
        unsafe { libc::mach_timebase_info(&mut tick) };
        let ticks = task.pti_total_user + task.pti_total_system;
        ticks.checked_mul(tick.numer.into())?.checked_div(tick.denom.into()).map(Duration::from_nanos)
    }
}

impl Drop for Child {
    fn drop(&mut self) {
        if matches!(self.process.try_wait(), Ok(None)) {
            // SAFETY: `kill` has no preconditions. The child has not been reaped, so the group is its own.
            unsafe { libc::kill(-(self.process.id() as i32), libc::SIGKILL) };
            let _ = self.process.wait();
        }
    }
}

/// The streams of requests and of replies, or `None` if no tuner has started this process.
pub fn connect_to_tuner() -> Option<(UnixStream, UnixStream)> {
    let stream = UnixStream::from(io::stdin().as_fd().try_clone_to_owned().ok()?);
    stream.peer_addr().ok()?;
    Some((stream.try_clone().ok()?, stream))
}

pub fn end_with_compilers() {
    // SAFETY: `kill` has no preconditions. The tuner made this process the leader of a group.
    unsafe { libc::kill(-(std::process::id() as i32), libc::SIGKILL) };
}

pub fn disable_crash_reports() {
    // SAFETY: the pointer is to a live value.
    unsafe { libc::setrlimit(libc::RLIMIT_CORE, &libc::rlimit { rlim_cur: 0, rlim_max: 0 }) };
}

pub fn lower_thread_priority() {
    // Elsewhere `nice` changes all threads, those that time included.
    if cfg!(target_os = "linux") {
        // SAFETY: `nice` has no preconditions.
        unsafe { libc::nice(COMPILING_NICENESS) };
    }
}
