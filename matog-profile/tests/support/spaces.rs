//! Finds the recorded tuning spaces, which are not part of this repository.

use std::path::{Path, PathBuf};

/// `MATOG_SPACES`, or `../shared/spaces` beside the checkout, if that exists.
pub fn directory() -> Option<PathBuf> {
    let beside = || Path::new(env!("CARGO_MANIFEST_DIR")).join("../../shared/spaces");
    Some(std::env::var_os("MATOG_SPACES").map_or_else(beside, PathBuf::from)).filter(|path| path.is_dir())
}
