//! Lists directories in a fixed order.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

/// The entries of a directory, by name.
pub(crate) fn entries(directory: &Path) -> Result<Vec<PathBuf>> {
    let name = || directory.display().to_string();
    let mut paths = Vec::new();
    for entry in std::fs::read_dir(directory).with_context(name)? {
        paths.push(entry.with_context(name)?.path());
    }
    paths.sort();
    Ok(paths)
}

/// Whether the last part of a path starts with this text.
pub(crate) fn name_starts_with(path: &Path, prefix: &str) -> bool {
    path.file_name().is_some_and(|name| name.to_string_lossy().starts_with(prefix))
}
