//! The directory of a profile: numbered runs under `runs/`, and the store.

use std::ffi::OsString;
use std::fs::{self, File};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use matog_runtime::__profiler::Capture;

use crate::files::{entries, name_starts_with};
use crate::lock::{self, Access};
use crate::store::Store;

/// Where a run is captured. It gets its number only once it is whole.
const INCOMING: &str = "incoming";

/// The file in a run that holds its command's words, separated by NUL.
const COMMAND: &str = "command";

/// The command of a T1 file's run is this word and the file's path.
pub(crate) const T1_COMMAND: &str = "--t1";

const LOCK: &str = "lock";

/// A directory that no other `matog` is changing, unless it is [shared](Self::shared).
pub(crate) struct Directory {
    pub path: PathBuf,
    access: Access,
    _lock: Option<File>,
}

/// Where one device's capture of a run is.
pub(crate) struct CaptureFile {
    /// The [words](command_bytes) of the command that was run.
    pub command: Vec<u8>,
    pub path: PathBuf,
}

impl CaptureFile {
    /// The directory of its run, which has a capture for each device.
    pub fn run(&self) -> &Path {
        self.path.parent().unwrap_or(&self.path)
    }

    /// The path of the T1 file that was run, or `None` if a program was.
    pub fn t1_file(&self) -> Option<String> {
        let path = self.command.strip_prefix(T1_COMMAND.as_bytes())?.strip_prefix(b"\0")?;
        Some(String::from_utf8_lossy(path).into_owned())
    }
}

/// The bytes that tell one run from another, or `None` if they cannot be read.
fn run_contents(run: &Path) -> Option<Vec<Vec<u8>>> {
    let mut contents = Vec::new();
    for path in entries(run).ok()? {
        let file = if path.is_dir() { path.join(Capture::FILE) } else { path };
        contents.push(fs::read(file).ok()?);
    }
    Some(contents)
}

pub(crate) fn command_bytes(words: &[OsString]) -> Vec<u8> {
    words.join("\0".as_ref()).into_encoded_bytes()
}

impl Directory {
    /// Opens a directory that has been captured into.
    pub fn open(path: &Path) -> Result<Self> {
        Self::shared(path)?;
        Self::create(path)
    }

    /// As [`Self::open`], with no lock: shards only read the captures, and may be on a network file system.
    pub fn shared(path: &Path) -> Result<Self> {
        ensure!(
            path.join("runs").is_dir(),
            "{} holds no capture; run `matog profile -- COMMAND` or `matog capture -- COMMAND` first",
            path.display()
        );
        Ok(Self { path: std::path::absolute(path)?, access: Access::Read, _lock: None })
    }

    /// As [`Self::open`], but changes nothing in the directory, and needs no right to.
    pub fn read_only(path: &Path) -> Result<Self> {
        let directory = Self::shared(path)?;
        // A copy of a profile may lack the file, and then nothing has written there.
        let Ok(file) = File::open(path.join(LOCK)) else { return Ok(directory) };
        lock::acquire(&file, Access::Read, path).with_context(|| path.display().to_string())?;
        Ok(Self { _lock: Some(file), ..directory })
    }

    /// Its store, or where the directory is only read, a private copy of that.
    pub fn store(&self) -> Result<Store> {
        match self.access {
            Access::Read => Store::copy_of(&self.path.join(Store::FILE)),
            Access::Write => Store::open(&self.path),
        }
    }

    /// Where shards keep their stores.
    pub fn shards(&self) -> PathBuf {
        self.path.join("shards")
    }

    /// Waits for any other user of the directory, whose work would also disturb the timings.
    pub fn create(path: &Path) -> Result<Self> {
        let create = || {
            let is_new = !path.exists();
            fs::create_dir_all(path.join("runs"))?;
            // It holds the user's data.
            if is_new {
                fs::write(path.join(".gitignore"), "*\n")?;
            }
            let file = lock::open(&path.join(LOCK))?;
            lock::acquire(&file, Access::Write, path)?;
            // The application may change its working directory.
            anyhow::Ok(Self { path: std::path::absolute(path)?, access: Access::Write, _lock: Some(file) })
        };
        create().with_context(|| path.display().to_string())
    }

    /// The runs, oldest first.
    fn runs(&self) -> Result<Vec<(u64, PathBuf)>> {
        let numbered = |path: PathBuf| Some((path.file_name()?.to_str()?.parse().ok()?, path));
        let mut runs: Vec<_> = entries(&self.path.join("runs"))?.into_iter().filter_map(numbered).collect();
        runs.sort();
        Ok(runs)
    }

    /// Each capture of each run, oldest first.
    pub fn captures(&self) -> Result<Vec<CaptureFile>> {
        let mut captures = Vec::new();
        for (_, run) in self.runs()? {
            let command_file = run.join(COMMAND);
            let command = fs::read(&command_file).with_context(|| command_file.display().to_string())?;
            for path in entries(&run)? {
                if path.is_dir() {
                    captures.push(CaptureFile { command: command.clone(), path });
                }
            }
        }
        Ok(captures)
    }

    /// An empty directory to capture into, which is deleted unless it is [kept](Self::keep).
    pub fn incoming(&self) -> Result<tempfile::TempDir> {
        let runs = self.path.join("runs");
        for stale in entries(&runs)?.iter().filter(|path| name_starts_with(path, INCOMING)) {
            fs::remove_dir_all(stale).with_context(|| stale.display().to_string())?;
        }
        tempfile::Builder::new()
            .prefix(INCOMING)
            .tempdir_in(&runs)
            .with_context(|| runs.display().to_string())
    }

    /// Makes the incoming run the latest, in place of any that is the same.
    pub fn keep(&self, incoming: tempfile::TempDir, command: &[OsString]) -> Result<()> {
        fs::write(incoming.path().join(COMMAND), command_bytes(command))
            .context("cannot save the capture")?;
        let runs = self.runs()?;
        let contents = run_contents(incoming.path());
        let number = runs.last().map_or(1, |(latest, _)| latest + 1);
        let path = self.path.join("runs").join(number.to_string());
        fs::rename(incoming.path(), &path).with_context(|| path.display().to_string())?;
        for (_, same) in runs.iter().filter(|(_, run)| run_contents(run) == contents) {
            // It gets the incoming name first, so that a kill leaves no half of a run.
            fs::rename(same, incoming.path())?;
            fs::remove_dir_all(incoming.path())?;
        }
        Ok(())
    }
}
