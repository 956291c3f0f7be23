//! Reads a source's files from the disk, each once.

use std::collections::HashMap;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use parking_lot::Mutex;

use crate::{Error, Result};

const MAX_FILE_BYTES: u64 = 64 << 20;

/// The files as one source and its clones see them. All its kernels get the same text, even if a file changes or
/// the program changes its directory.
#[derive(Debug)]
pub(super) struct Disk {
    /// What relative paths start from.
    directory: PathBuf,
    files: Mutex<HashMap<PathBuf, Option<Arc<str>>>>,
}

/// Editors on Windows may start a file with a byte order mark, which is no C++ in mid-file.
pub(super) fn without_mark(text: &str) -> Arc<str> {
    text.trim_start_matches('\u{feff}').into()
}

impl Disk {
    pub fn new() -> Self {
        Self { directory: std::env::current_dir().unwrap_or_default(), files: Mutex::default() }
    }

    pub fn has_directory(&self, path: &Path) -> bool {
        self.directory.join(path).is_dir()
    }

    /// `None` if there is no regular file at that path.
    pub fn read(&self, path: &Path) -> Result<Option<Arc<str>>> {
        let mut files = self.files.lock();
        if let Some(known) = files.get(path) {
            return Ok(known.clone());
        }
        let whole_path = self.directory.join(path);
        let text = match whole_path.is_file() {
            true => Some(read_text(&whole_path).map_err(|error| Error::file(path, error))?),
            false => None,
        };
        files.insert(path.to_owned(), text.clone());
        Ok(text)
    }
}

fn read_text(path: &Path) -> std::io::Result<Arc<str>> {
    let file = std::fs::File::open(path)?;
    if file.metadata()?.len() > MAX_FILE_BYTES {
        return Err(std::io::Error::other(format!(
            "it has more than {} MiB, which is the limit",
            MAX_FILE_BYTES >> 20
        )));
    }
    let mut bytes = Vec::new();
    file.take(MAX_FILE_BYTES).read_to_end(&mut bytes)?;
    // Older files have comments in other encodings.
    Ok(without_mark(&String::from_utf8_lossy(&bytes)))
}
