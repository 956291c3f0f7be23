//! Finds the corpus of public CUDA programs, which is not part of this repository.

use std::path::{Path, PathBuf};

/// `MATOG_CORPUS`, or `../shared/corpus` beside the checkout, if that exists.
pub fn directory() -> Option<PathBuf> {
    let beside = || Path::new(env!("CARGO_MANIFEST_DIR")).join("../../shared/corpus");
    std::env::var_os("MATOG_CORPUS").map_or_else(beside, PathBuf::from).canonicalize().ok()
}
