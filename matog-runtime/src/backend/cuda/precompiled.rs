//! Keeps NVRTC's precompiled headers, so that a kernel's variants do not each parse CUB or libcu++ again.
//!
//! Such a file holds addresses, and is valid only in the process that made it. So it is kept open with no name:
//! no other process finds it, and it goes when this one ends, however that happens.

use std::collections::VecDeque;
use std::fs::File;
use std::sync::Arc;

use parking_lot::Mutex;

use super::versions::Version;
use crate::Result;
use crate::file::Digest;

const FIRST_VERSION: Version = Version { major: 12, minor: 8 };

/// Each file takes more than 100 MB.
const MAX_FILES: usize = 2;

const MAX_ENTRIES: usize = 32;

#[derive(Clone)]
enum State {
    /// The headers have been compiled once. Making the file takes longer than that, so it waits for the second time.
    Seen,
    /// Another thread is making the file, or it could not be made.
    Unavailable,
    Ready(Arc<File>),
}

pub(super) struct Precompiled {
    is_supported: bool,
    /// The latest first.
    entries: Mutex<VecDeque<(Digest, State)>>,
}

/// The path of an open file that has no name. Only Linux gives it one.
fn path_of(file: &File) -> Option<String> {
    cfg_select! {
        target_os = "linux" => Some(format!("/proc/self/fd/{}", std::os::fd::AsRawFd::as_raw_fd(file))),
        _ => {
            let _ = file;
            None
        }
    }
}

impl Precompiled {
    pub fn new(nvrtc: Version) -> Self {
        Self { is_supported: nvrtc >= FIRST_VERSION && cfg!(target_os = "linux"), entries: Mutex::default() }
    }

    /// Has `compile` compile a unit with the options that it is given. `key` covers the unit's headers, and all that
    /// comes before them. A failure is always that of a compile with no such file.
    pub fn compile<T>(&self, key: Digest, compile: impl Fn(&[String]) -> Result<T>) -> Result<T> {
        if !self.is_supported {
            return compile(&[]);
        }
        let before = self.update(key, |state| match state {
            None => State::Seen,
            Some(State::Seen) => State::Unavailable,
            Some(other) => other.clone(),
        });
        let compiled = match before {
            Some(State::Seen) => self.create(key, &compile),
            Some(State::Ready(file)) => {
                path_of(&file).and_then(|path| compile(&[format!("--use-pch={path}")]).ok())
            }
            Some(State::Unavailable) | None => None,
        };
        compiled.map_or_else(|| compile(&[]), Ok)
    }

    fn create<T>(&self, key: Digest, compile: impl Fn(&[String]) -> Result<T>) -> Option<T> {
        let directory = tempfile::tempdir().ok()?;
        let path = directory.path().join("matog.pch");
        let Ok(compiled) = compile(&[format!("--create-pch={}", path.display())]) else {
            // The fault may be this variant's alone.
            self.update(key, |_| State::Seen);
            return None;
        };
        // NVRTC writes nothing if the headers outgrow the memory that it has set aside.
        if let Ok(file) = File::open(&path) {
            self.update(key, |_| State::Ready(Arc::new(file)));
        }
        Some(compiled)
    }

    /// Returns the state before.
    fn update(&self, key: Digest, next: impl FnOnce(Option<&State>) -> State) -> Option<State> {
        let mut entries = self.entries.lock();
        let position = entries.iter().position(|(own, _)| *own == key);
        let before = position.and_then(|at| entries.remove(at)).map(|(_, state)| state);
        entries.push_front((key, next(before.as_ref())));
        entries.truncate(MAX_ENTRIES);
        let mut files = 0;
        entries.retain(|(_, state)| {
            let has_file = matches!(state, State::Ready(_));
            files += usize::from(has_file);
            !has_file || files <= MAX_FILES
        });
        before
    }
}

#[cfg(test)]
#[cfg(target_os = "linux")]
mod tests {
    use super::*;
    use crate::Error;

    /// What each attempt at one compile asks of a compiler that fails whenever it is asked for `failing`.
    fn attempts(precompiled: &Precompiled, key: u8, failing: &str) -> Vec<String> {
        let asked = Mutex::new(Vec::new());
        let compile = |options: &[String]| {
            let (name, path) =
                options.first().and_then(|option| option.split_once('=')).unwrap_or(("plain", ""));
            asked.lock().push(name.to_owned());
            if name == "--create-pch" {
                std::fs::write(path, "header").unwrap();
            }
            if name == failing { Err(Error::invalid("it fails")) } else { Ok(()) }
        };
        precompiled.compile(Digest::of(&key), compile).unwrap();
        asked.into_inner()
    }

    #[test]
    fn the_second_compile_makes_the_file_and_a_failure_falls_back() {
        let precompiled = Precompiled::new(FIRST_VERSION);
        assert_eq!(attempts(&precompiled, 0, ""), ["plain"]);
        assert_eq!(attempts(&precompiled, 0, "--create-pch"), ["--create-pch", "plain"]);
        assert_eq!(attempts(&precompiled, 0, ""), ["--create-pch"]);
        assert_eq!(attempts(&precompiled, 0, ""), ["--use-pch"]);
        assert_eq!(attempts(&precompiled, 0, "--use-pch"), ["--use-pch", "plain"]);
        for key in [1, 1, 2, 2] {
            attempts(&precompiled, key, "");
        }
        assert_eq!(attempts(&precompiled, 0, ""), ["plain"]);
    }

    #[test]
    fn an_old_nvrtc_is_never_asked() {
        let precompiled = Precompiled::new(Version { major: 12, minor: 1 });
        for _ in 0..3 {
            assert_eq!(attempts(&precompiled, 0, ""), ["plain"]);
        }
    }
}
