//! Stops the compiles of a background thread. A compiler asks here, and on any other thread is never stopped.

use std::cell::OnceCell;
use std::io;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command, Output, Stdio};
use std::sync::Arc;

use parking_lot::{Condvar, Mutex};
use tempfile::TempDir;

/// Leads the process group of a background compile, which Ctrl-C therefore does not reach. Its input closes
/// if the program dies, however that happens. It then ends the group, and removes the directory in `$1`.
const WATCHDOG: &str = r#"trap '' TERM; read -r _; kill -TERM 0; rm -rf -- "$1""#;

thread_local! {
    static CURRENT: OnceCell<Arc<Cancellation>> = const { OnceCell::new() };
}

#[derive(Default)]
struct State {
    is_cancelled: bool,
    /// The watchdog of the thread's [`Scratch`], while it has one.
    watchdog: Option<Child>,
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
        if let Some(watchdog) = &state.watchdog {
            kill_group(watchdog);
        }
        self.scratch_removed.wait_while(&mut state, |state| state.watchdog.is_some());
    }
}

/// Whether the calling thread's compile is no longer wanted.
pub(crate) fn is_cancelled() -> bool {
    Cancellation::current().is_some_and(|cancellation| cancellation.is_cancelled())
}

fn kill_group(leader: &Child) {
    // SAFETY: this has no preconditions. The leader has not been waited for, so the number is still its own.
    unsafe { libc::killpg(leader.id() as libc::pid_t, libc::SIGKILL) };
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
        let mut watchdog = Command::new("/bin/sh");
        watchdog.args(["-c", WATCHDOG, "matog-watchdog"]).arg(directory.path()).process_group(0);
        watchdog.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
        state.watchdog = Some(watchdog.spawn()?);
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
        if let Some(mut watchdog) = cancellation.state.lock().watchdog.take() {
            // Only it is killed, since a compiler may have started a server that is meant to stay.
            let _ = watchdog.kill();
            let _ = watchdog.wait();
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
    if let Some(watchdog) = &state.watchdog {
        command.process_group(watchdog.id() as libc::pid_t);
    }
    let child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()?;
    drop(state);
    child.wait_with_output()
}
