//! The directory that keeps compiled code, and what runs have learned, within a limit on its size.
//!
//! Any number of processes may share it. A file is written under another name and then renamed, and a reader that loses
//! its file to another's trimming has merely missed.

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::SystemTime;

use crate::file::Digest;
use crate::{Error, Result};

/// The limit where none is given.
pub(crate) const DEFAULT_CACHE_BYTES: u64 = 1 << 30;

/// Trimming leaves this part of the limit free, and happens again once this process has filled that.
const HEADROOM: u64 = 16;

pub(crate) struct DiskCache {
    directory: PathBuf,
    limit: u64,
    /// The bytes that may be written before the next trimming.
    room: AtomicU64,
}

fn set_modified(path: &Path, time: SystemTime) -> std::io::Result<()> {
    // Windows changes no time through a handle that is only for reading.
    std::fs::File::options().read(true).write(cfg!(windows)).open(path)?.set_modified(time)
}

impl DiskCache {
    pub fn new(directory: PathBuf, limit: u64) -> Self {
        Self { directory, limit, room: 0.into() }
    }

    fn path(&self, key: Digest) -> PathBuf {
        self.directory.join(key.to_string())
    }

    pub fn contains(&self, key: Digest) -> bool {
        self.path(key).exists()
    }

    /// Reads an entry, and notes that it has been used. A damaged or missing one is a miss.
    pub fn read<T>(&self, key: Digest, read: impl FnOnce(&Path) -> Result<T>) -> Option<T> {
        let path = self.path(key);
        let value = read(&path).ok()?;
        // A cache that cannot be written is still of use.
        let _ = set_modified(&path, SystemTime::now());
        Some(value)
    }

    /// Adds or replaces an entry, which `write` must do atomically.
    pub fn write(&self, key: Digest, write: impl FnOnce(&Path) -> Result<()>) -> Result<()> {
        let in_directory = |error| Error::file(&self.directory, error);
        std::fs::create_dir_all(&self.directory).map_err(in_directory)?;
        let path = self.path(key);
        write(&path)?;
        let bytes = path.metadata().map_or(0, |file| file.len());
        if self
            .room
            .fetch_update(Ordering::Relaxed, Ordering::Relaxed, |room| room.checked_sub(bytes))
            .is_err()
        {
            self.room.store(self.limit / HEADROOM, Ordering::Relaxed);
            self.trim().map_err(in_directory)?;
        }
        Ok(())
    }

    /// Removes the entries that have gone unused for longest. A file whose name is no key is not the cache's.
    fn trim(&self) -> std::io::Result<()> {
        let mut entries = Vec::new();
        for entry in std::fs::read_dir(&self.directory)? {
            let entry = entry?;
            let name = entry.file_name();
            let is_key = name.len() == 32 && name.as_encoded_bytes().iter().all(u8::is_ascii_hexdigit);
            if is_key && let Ok(file) = entry.metadata() {
                entries.push((file.modified()?, file.len(), entry.path()));
            }
        }
        entries.sort_unstable();
        let mut kept = 0;
        for (_, bytes, path) in entries.into_iter().rev() {
            kept += bytes;
            if kept > self.limit - self.limit / HEADROOM {
                // Another process may have been first.
                let _ = std::fs::remove_file(path);
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    #[test]
    fn the_least_recently_used_entries_go_and_no_other_file_does() {
        let directory = tempfile::tempdir().unwrap();
        let notes = directory.path().join("notes.txt");
        std::fs::write(&notes, [0; 5000]).unwrap();
        let cache = DiskCache::new(directory.path().to_owned(), 1000);
        let key = |number: u64| Digest::of(&number);
        for number in 0..30 {
            let write = |path: &Path| {
                std::fs::write(path, [0; 100]).unwrap();
                let long_ago = SystemTime::UNIX_EPOCH + Duration::from_secs(number);
                set_modified(path, long_ago).unwrap();
                Ok(())
            };
            cache.write(key(number), write).unwrap();
            assert_eq!(cache.read(key(0), |path| Ok(path.exists())), Some(true));
        }
        let kept = Vec::from_iter((0..30).filter(|&number| cache.contains(key(number))));
        assert_eq!(kept, [0, 22, 23, 24, 25, 26, 27, 28, 29]);
        assert!(notes.exists());
    }
}
