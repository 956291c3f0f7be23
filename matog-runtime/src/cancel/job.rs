//! Processes that end together, and with the program, on Windows.

use std::io;
use std::os::windows::io::{AsRawHandle, HandleOrNull, OwnedHandle, RawHandle};
use std::process::{Child, Command};

use windows_sys::Win32::System::JobObjects::{
    AssignProcessToJobObject, CreateJobObjectW, JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE,
    JOBOBJECT_EXTENDED_LIMIT_INFORMATION, JobObjectExtendedLimitInformation, SetInformationJobObject,
    TerminateJobObject,
};

/// A job object. Its processes and their children are killed when it is dropped, or when the program dies.
pub struct ProcessGroup {
    job: OwnedHandle,
}

impl ProcessGroup {
    /// One with no processes.
    pub fn new() -> io::Result<Self> {
        // SAFETY: both arguments may be null. The result is null, or a handle that nothing else owns.
        let job =
            unsafe { HandleOrNull::from_raw_handle(CreateJobObjectW(std::ptr::null(), std::ptr::null())) };
        let group = Self { job: job.try_into().map_err(|_| io::Error::last_os_error())? };
        group.set_limits(JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE)?;
        Ok(group)
    }

    fn set_limits(&self, flags: u32) -> io::Result<()> {
        let mut limits = JOBOBJECT_EXTENDED_LIMIT_INFORMATION::default();
        limits.BasicLimitInformation.LimitFlags = flags;
        let job = self.job.as_raw_handle();
        let bytes = size_of_val(&limits) as u32;
        // SAFETY: the job is open, and the struct is the one for that class.
        let status = unsafe {
            SetInformationJobObject(job, JobObjectExtendedLimitInformation, (&raw const limits).cast(), bytes)
        };
        if status == 0 { Err(io::Error::last_os_error()) } else { Ok(()) }
    }

    fn add(&self, process: RawHandle) -> io::Result<()> {
        // SAFETY: the job is open, and the system checks the other handle.
        let status = unsafe { AssignProcessToJobObject(self.job.as_raw_handle(), process) };
        if status == 0 { Err(io::Error::last_os_error()) } else { Ok(()) }
    }

    /// Starts a process, and adds it at once. A child that it has started by then stays outside.
    pub fn spawn(&self, command: &mut Command) -> io::Result<Child> {
        let mut child = command.spawn()?;
        match self.add(child.as_raw_handle()) {
            // A process that has ended cannot be added.
            Err(error) if child.try_wait()?.is_none() => {
                let _ = child.kill();
                Err(error)
            }
            _ => Ok(child),
        }
    }

    /// Kills its processes.
    pub fn kill(&self) {
        // SAFETY: the job is open.
        unsafe { TerminateJobObject(self.job.as_raw_handle(), 1) };
    }

    /// Lets the remaining processes outlive the program.
    pub fn release(self) {
        let _ = self.set_limits(0);
    }
}
