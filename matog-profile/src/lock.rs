//! File locks, which some cluster file systems lack: Lustre without its `flock` option, or NFS with no lock
//! service.

use std::fs::{File, TryLockError};
use std::io;
use std::path::Path;
use std::time::Duration;

use anyhow::Result;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Access {
    Read,
    Write,
}

/// The errors of a file system that has no locks.
#[cfg(unix)]
const NO_LOCKS: &[i32] = &[libc::ENOSYS, libc::ENOLCK, libc::EOPNOTSUPP, libc::ENOTSUP];
#[cfg(windows)]
const NO_LOCKS: &[i32] = {
    use windows_sys::Win32::Foundation::{ERROR_INVALID_FUNCTION, ERROR_NOT_SUPPORTED};
    &[ERROR_INVALID_FUNCTION as i32, ERROR_NOT_SUPPORTED as i32]
};

fn means_no_locks(error: &io::Error) -> bool {
    error.raw_os_error().is_some_and(|code| NO_LOCKS.contains(&code))
}

/// Opens a file so that it can be locked, and makes it if it is new. Windows locks none that is open only to append.
pub(crate) fn open(path: &Path) -> io::Result<File> {
    File::options().read(true).append(true).create(true).open(path)
}

/// Locks the file that stands for a directory, and waits for any `matog` that is in the way. Readers share it.
pub(crate) fn acquire(file: &File, access: Access, directory: &Path) -> Result<()> {
    let mut is_announced = false;
    loop {
        let attempt = if access == Access::Read { file.try_lock_shared() } else { file.try_lock() };
        match attempt {
            Ok(()) => return Ok(()),
            Err(TryLockError::WouldBlock) => {}
            Err(TryLockError::Error(error)) if means_no_locks(&error) => {
                if access == Access::Write {
                    eprintln!(
                        "warning: the file system of {} has no locks, so make sure that no other matog \
                         captures, tunes or merges there meanwhile",
                        directory.display()
                    );
                }
                return Ok(());
            }
            Err(TryLockError::Error(error)) => return Err(error.into()),
        }
        if !is_announced {
            eprintln!("waiting for another matog that is using {}", directory.display());
            is_announced = true;
        }
        crate::interrupt::check()?;
        std::thread::sleep(Duration::from_millis(100));
    }
}

/// Whether a file, which is made if it is new, can take the byte-range locks that SQLite uses.
pub(crate) fn has_range_locks(path: &Path) -> io::Result<bool> {
    let outcome = lock_range(&open(path)?);
    Ok(!outcome.is_err_and(|error| means_no_locks(&error)))
}

/// Takes a shared lock on a range of bytes, which lasts until the file is closed.
#[cfg(unix)]
fn lock_range(file: &File) -> io::Result<()> {
    use std::os::fd::AsRawFd;

    // SAFETY: the struct consists of integers.
    let mut first_byte: libc::flock = unsafe { std::mem::zeroed() };
    first_byte.l_type = libc::F_RDLCK as _;
    first_byte.l_len = 1;
    // SAFETY: the file is open, and the struct outlives the call.
    let status = unsafe { libc::fcntl(file.as_raw_fd(), libc::F_SETLK, &raw const first_byte) };
    if status == 0 { Ok(()) } else { Err(io::Error::last_os_error()) }
}

/// Takes and releases a lock, which on Windows is always on a range of bytes.
#[cfg(windows)]
fn lock_range(file: &File) -> io::Result<()> {
    file.try_lock_shared()?;
    file.unlock()
}
