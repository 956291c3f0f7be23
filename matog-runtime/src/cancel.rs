//! Stops the compiles of a background thread. A compiler asks here, and on any other thread is never stopped.

#[cfg(windows)]
mod job;
#[cfg(unix)]
mod process_group;

use std::cell::OnceCell;
use std::io;
use std::path::Path;
use std::process::{Command, Output, Stdio};
use std::sync::Arc;

use parking_lot::{Condvar, Mutex};
use tempfile::TempDir;

#[cfg(windows)]
pub use self::job::ProcessGroup;
#[cfg(unix)]
use self::process_group::ProcessGroup;

thread_local! {
    static CURRENT: OnceCell<Arc<Cancellation>> = const { OnceCell::new() };
}

#[derive(Default)]
struct State {
    is_cancelled: bool,
    /// The processes that work in the thread's [`Scratch`], while it has one.
    group: Option<ProcessGroup>,
}

/// The means to stop one thread's compiles.
#[derive(Default)]
pub(crate) struct Cancellation {
    state: Mutex<State>,
    scratch_removed: Condvar,
}

impl Cancellation {
    /// Makes this govern the calling thread.
    pub fn install(self: &Arc<Self>) {
        CURRENT.with(|current| _ = current.set(self.clone()));
    }

    /// The one that governs the calling thread.
    pub fn current() -> Option<Arc<Self>> {
        CURRENT.try_with(|current| current.get().cloned()).ok().flatten()
    }

    pub fn is_cancelled(&self) -> bool {
        self.state.lock().is_cancelled
    }

    /// Kills a compiler's processes, and returns once its files are gone. A compiler in this process only
    /// gets to see the request, and is not waited for.
    pub fn cancel(&self) {
        let mut state = self.state.lock();
        state.is_cancelled = true;
        if let Some(group) = &state.group {
            group.kill();
        }
        self.scratch_removed.wait_while(&mut state, |state| state.group.is_some());
    }
}

/// Whether the calling thread's compile is no longer wanted.
pub(crate) fn is_cancelled() -> bool {
    Cancellation::current().is_some_and(|cancellation| cancellation.is_cancelled())
}

fn cancelled() -> io::Error {
    io::Error::new(io::ErrorKind::Interrupted, "the compile was cancelled")
}

/// A temporary directory for one compile. A thread has one at a time.
pub(crate) struct Scratch {
    directory: TempDir,
    cancellation: Option<Arc<Cancellation>>,
}

impl Scratch {
    pub fn new() -> io::Result<Self> {
        let Some(cancellation) = Cancellation::current() else {
            return Ok(Self { directory: tempfile::tempdir()?, cancellation: None });
        };
        let mut state = cancellation.state.lock();
        if state.is_cancelled {
            return Err(cancelled());
        }
        let directory = tempfile::tempdir()?;
        #[cfg(unix)]
        let group = ProcessGroup::new(directory.path())?;
        #[cfg(windows)]
        let group = ProcessGroup::new()?;
        state.group = Some(group);
        drop(state);
        Ok(Self { directory, cancellation: Some(cancellation) })
    }

    pub fn path(&self) -> &Path {
        self.directory.path()
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        let Some(cancellation) = &self.cancellation else { return };
        let _ = std::fs::remove_dir_all(self.directory.path());
        self.directory.disable_cleanup(true);
        if let Some(group) = cancellation.state.lock().group.take() {
            // A compiler may have started a server that is meant to stay.
            group.release();
        }
        cancellation.scratch_removed.notify_all();
    }
}

/// As [`Command::output`], but while the thread has a [`Scratch`], cancelling kills the command.
pub(crate) fn output(command: &mut Command) -> io::Result<Output> {
    let Some(cancellation) = Cancellation::current() else { return command.output() };
    let state = cancellation.state.lock();
    if state.is_cancelled {
        return Err(cancelled());
    }
    command.stdout(Stdio::piped()).stderr(Stdio::piped());
    let child = match &state.group {
        Some(group) => group.spawn(command)?,
        None => command.spawn()?,
    };
    drop(state);
    child.wait_with_output()
}
