//! The log of calls and of work, which tests read. `docs/development.md` gives its format.

use std::fmt::Arguments;
use std::fs::File;
use std::io::Write;
use std::ops::Range;
use std::path::Path;
use std::sync::LazyLock;

use parking_lot::Mutex;

use crate::clock::Operation;

static FILE: LazyLock<Mutex<Option<File>>> =
    LazyLock::new(|| Mutex::new(std::env::var_os("MATOG_SIM_LOG").map(|path| open(path.as_ref()))));

/// A test must not pass on a log that lacks lines.
fn exit(cause: Arguments) -> ! {
    eprintln!("matog-sim: the log cannot be written: {cause}");
    std::process::exit(2)
}

fn open(path: &Path) -> File {
    let file = File::options().create(true).append(true).open(path);
    file.unwrap_or_else(|error| exit(format_args!("{}: {error}", path.display())))
}

/// Logs to this file from now on, or stops.
pub fn redirect(path: Option<&Path>) {
    *FILE.lock() = path.map(open);
}

/// A line is one write, so that several processes can share a file.
fn append(line: Arguments) {
    if let Some(file) = &mut *FILE.lock()
        && let Err(error) = file.write_all(format!("{line}\n").as_bytes())
    {
        exit(format_args!("{error}"));
    }
}

pub fn call(name: &str) {
    append(format_args!("call {name}"));
}

pub fn work(kind: &str, operation: &Operation, time: Range<u64>, bytes: usize) {
    let Operation { gpu, stream, .. } = operation;
    append(format_args!("work {kind} {gpu} {stream} {} {} {bytes}", time.start, time.end));
}
