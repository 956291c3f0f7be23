//! A worker is in a job object, and has two pipes, whose handles it reads from its standard input.
//!
//! The requests do not come through standard input itself. A thread is always waiting for one, and that would block each
//! DLL whose C library looks at standard input as it is loaded.

use std::io::{self, BufRead, BufReader, IsTerminal, PipeReader, PipeWriter, Write};
use std::os::windows::io::{AsRawHandle, FromRawHandle, OwnedHandle};
use std::os::windows::process::CommandExt;
use std::process::{Command, ExitStatus, Stdio};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::time::Duration;

use matog_runtime::__profiler::ProcessGroup;
use windows_sys::Win32::Foundation::{DUPLICATE_SAME_ACCESS, DuplicateHandle, FILETIME};
use windows_sys::Win32::Storage::FileSystem::{FILE_TYPE_PIPE, GetFileType};
use windows_sys::Win32::System::Diagnostics::Debug::{
    SEM_FAILCRITICALERRORS, SEM_NOGPFAULTERRORBOX, SetErrorMode,
};
use windows_sys::Win32::System::Threading::{
    CREATE_NEW_PROCESS_GROUP, GetCurrentProcess, GetCurrentThread, GetProcessTimes, SetThreadPriority,
    THREAD_PRIORITY_BELOW_NORMAL, TerminateProcess,
};

/// What comes before the numbers of the handles.
const GREETING: &str = "matog-pipes ";

/// Dropping it kills the worker and its compilers, and so does the tuner's death.
pub struct Child {
    process: std::process::Child,
    group: ProcessGroup,
    requests: PipeWriter,
    /// The lines that a thread has read, since a read from a pipe has no time limit.
    replies: Receiver<Vec<u8>>,
    timeout: Duration,
}

/// Gives a handle to a process, and returns its number there. That process's children do not inherit it.
fn give(handle: OwnedHandle, process: &std::process::Child) -> io::Result<usize> {
    let mut copy = std::ptr::null_mut();
    let receiver = process.as_raw_handle();
    // SAFETY: the handles are open, and `copy` is live.
    let status = unsafe {
        DuplicateHandle(
            GetCurrentProcess(),
            handle.as_raw_handle(),
            receiver,
            &mut copy,
            0,
            0,
            DUPLICATE_SAME_ACCESS,
        )
    };
    if status == 0 { Err(io::Error::last_os_error()) } else { Ok(copy.addr()) }
}

/// The whole lines of a pipe, as a thread reads them.
fn lines_of(pipe: PipeReader) -> io::Result<Receiver<Vec<u8>>> {
    let (sender, lines) = mpsc::channel();
    std::thread::Builder::new().name("matog-replies".to_owned()).spawn(move || {
        let mut pipe = BufReader::new(pipe);
        let mut line = Vec::new();
        while pipe.read_until(b'\n', &mut line).is_ok() && line.ends_with(b"\n") {
            let _ = sender.send(std::mem::take(&mut line));
        }
    })?;
    Ok(lines)
}

impl Child {
    /// A read times out after `timeout`.
    pub fn spawn(mut command: Command, timeout: Duration) -> io::Result<Self> {
        let group = ProcessGroup::new()?;
        let mut process =
            group.spawn(command.stdin(Stdio::piped()).creation_flags(CREATE_NEW_PROCESS_GROUP))?;
        let (their_requests, requests) = io::pipe()?;
        let (replies, their_replies) = io::pipe()?;
        let input = give(their_requests.into(), &process)?;
        let output = give(their_replies.into(), &process)?;
        writeln!(process.stdin.take().expect("it is piped"), "{GREETING}{input} {output}")?;
        Ok(Self { process, group, requests, replies: lines_of(replies)?, timeout })
    }

    pub fn requests(&self) -> impl Write {
        &self.requests
    }

    /// Appends a line, or nothing at the end of the stream.
    pub fn read_line(&mut self, line: &mut Vec<u8>) -> io::Result<()> {
        match self.replies.recv_timeout(self.timeout) {
            Ok(reply) => line.extend(reply),
            Err(RecvTimeoutError::Timeout) => return Err(io::ErrorKind::TimedOut.into()),
            Err(RecvTimeoutError::Disconnected) => {}
        }
        Ok(())
    }

    pub fn wait(&mut self) -> io::Result<ExitStatus> {
        self.process.wait()
    }

    pub fn cpu_time(&self) -> Option<Duration> {
        let [mut start, mut end, mut system, mut user] = [FILETIME::default(); 4];
        // SAFETY: the handle is open, and the times are live.
        let status = unsafe {
            GetProcessTimes(self.process.as_raw_handle(), &mut start, &mut end, &mut system, &mut user)
        };
        let ticks = |time: FILETIME| u64::from(time.dwHighDateTime) << 32 | u64::from(time.dwLowDateTime);
        (status != 0).then(|| Duration::from_nanos(100 * (ticks(system) + ticks(user))))
    }
}

impl Drop for Child {
    fn drop(&mut self) {
        self.group.kill();
        let _ = self.process.wait();
    }
}

/// The pipe that the tuner has given this process under a number.
fn take_pipe(number: &str) -> Option<OwnedHandle> {
    let handle = std::ptr::without_provenance_mut(number.parse().ok()?);
    // SAFETY: the system checks the handle.
    if unsafe { GetFileType(handle) } != FILE_TYPE_PIPE {
        return None;
    }
    // SAFETY: it is open, and only the tuner's greeting names it.
    Some(unsafe { OwnedHandle::from_raw_handle(handle) })
}

/// The streams of requests and of replies, or `None` if no tuner has started this process.
pub fn connect_to_tuner() -> Option<(PipeReader, PipeWriter)> {
    if io::stdin().is_terminal() {
        return None;
    }
    let greeting = io::stdin().lines().next()?.ok()?;
    let (input, output) = greeting.strip_prefix(GREETING)?.split_once(' ')?;
    Some((take_pipe(input)?.into(), take_pipe(output)?.into()))
}

/// The tuner's job object ends the compilers.
pub fn end_with_compilers() {
    // SAFETY: this has no preconditions. Unlike `exit`, it does not wait for a driver whose kernel hangs.
    unsafe { TerminateProcess(GetCurrentProcess(), 1) };
}

pub fn disable_crash_reports() {
    // SAFETY: this has no preconditions.
    unsafe { SetErrorMode(SEM_FAILCRITICALERRORS | SEM_NOGPFAULTERRORBOX) };
}

pub fn lower_thread_priority() {
    // SAFETY: this has no preconditions.
    unsafe { SetThreadPriority(GetCurrentThread(), THREAD_PRIORITY_BELOW_NORMAL) };
}
