//! Processes that end together, and with the program, on Unix.

use std::io;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command, Stdio};

/// Leads the process group of a background compile, which Ctrl-C therefore does not reach. Its input closes
/// if the program dies, however that happens. It then ends the group, and removes the directory in `$1`.
const WATCHDOG: &str = r#"trap '' TERM; read -r _; kill -TERM 0; rm -rf -- "$1""#;

pub(super) struct ProcessGroup {
    watchdog: Child,
}

impl ProcessGroup {
    /// If the program dies, the directory is removed.
    pub fn new(directory: &Path) -> io::Result<Self> {
        let mut watchdog = Command::new("/bin/sh");
        watchdog.args(["-c", WATCHDOG, "matog-watchdog"]).arg(directory).process_group(0);
        watchdog.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
        Ok(Self { watchdog: watchdog.spawn()? })
    }

    fn id(&self) -> libc::pid_t {
        self.watchdog.id() as libc::pid_t
    }

    pub fn spawn(&self, command: &mut Command) -> io::Result<Child> {
        command.process_group(self.id()).spawn()
    }

    pub fn kill(&self) {
        // SAFETY: this has no preconditions. The leader has not been waited for, so the number is still its own.
        unsafe { libc::killpg(self.id(), libc::SIGKILL) };
    }

    /// Lets the remaining processes outlive the program.
    pub fn release(mut self) {
        let _ = self.watchdog.kill();
        let _ = self.watchdog.wait();
    }
}
