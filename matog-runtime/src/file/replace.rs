//! Replaces a file atomically, by renaming another over it.

use std::io;
use std::path::Path;
use std::time::Duration;

use tempfile::NamedTempFile;

/// On Windows, a virus scanner or an indexer that has just opened either file makes a rename fail.
const RETRIES: u32 = if cfg!(windows) { 10 } else { 0 };
const PAUSE: Duration = Duration::from_millis(20);

/// A new file with an ordinary file's permissions. A temporary one would be private.
pub(super) fn temporary_file_in(directory: &Path) -> io::Result<NamedTempFile> {
    let builder = &mut tempfile::Builder::new();
    // The umask narrows this.
    #[cfg(unix)]
    builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o666));
    builder.tempfile_in(directory)
}

/// Gives a temporary file this path, or else deletes it.
pub(super) fn replace(path: &Path, file: NamedTempFile) -> io::Result<()> {
    // On Windows, std's rename replaces a file that a reader has open, and tempfile's does not.
    let temporary = file.into_temp_path().keep()?;
    let mut outcome = std::fs::rename(&temporary, path);
    let mut retries = 0..RETRIES;
    while outcome.is_err() && retries.next().is_some() {
        std::thread::sleep(PAUSE);
        outcome = std::fs::rename(&temporary, path);
    }
    if outcome.is_err() {
        let _ = std::fs::remove_file(&temporary);
    }
    outcome
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_open_file_is_replaced_and_a_failure_leaves_nothing_behind() {
        let directory = tempfile::tempdir().unwrap();
        let new_file = || temporary_file_in(directory.path()).unwrap();
        let path = directory.path().join("plan");
        std::fs::write(&path, "old").unwrap();
        let reader = std::fs::File::open(&path).unwrap();
        replace(&path, new_file()).unwrap();
        assert_eq!(std::fs::read(&path).unwrap(), b"");
        assert_eq!(io::read_to_string(reader).unwrap(), "old");
        assert!(replace(&directory.path().join("missing/plan"), new_file()).is_err());
        assert_eq!(directory.path().read_dir().unwrap().count(), 1);
    }
}
