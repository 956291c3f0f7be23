//! What NVIDIA's libraries are called on this system, and where they are looked for.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

/// The driver's own name.
pub(super) const DRIVER: &str = if cfg!(windows) { "nvcuda.dll" } else { "libcuda.so.1" };

/// The name by which cudarc finds the driver. On Linux, a toolkit's stub has it too.
pub(super) const LINKED_DRIVER: &str = if cfg!(windows) { "nvcuda.dll" } else { "libcuda.so" };

/// The major versions of NVRTC that matog takes, from the newest.
pub(super) const NVRTC_MAJORS: [i32; 2] = [13, 12];

/// A toolkit's link to its NVRTC. Windows has none.
pub(super) const LINKED_NVRTC: Option<&str> = if cfg!(windows) { None } else { Some("libnvrtc.so") };

/// The variable that lists the directories which the system's loader searches.
pub(super) const LIBRARY_PATH: &str = if cfg!(windows) { "PATH" } else { "LD_LIBRARY_PATH" };

/// The directory of a pip package that has its libraries, as words of a sentence.
pub(super) const PACKAGE_LIBRARIES: &str =
    if cfg!(windows) { "directory of DLLs" } else { "`lib` directory" };

/// The name that all versions of NVRTC with this major version have.
pub(super) fn nvrtc_name(major: i32) -> String {
    if cfg!(windows) { format!("nvrtc64_{major}0_0.dll") } else { format!("libnvrtc.so.{major}") }
}

/// What to load for that NVRTC, in order.
pub(super) fn nvrtc_candidates(major: i32) -> Vec<PathBuf> {
    let name = nvrtc_name(major);
    let mut candidates = vec![PathBuf::from(&name)];
    if cfg!(windows) {
        for toolkit in named_toolkits() {
            // CUDA 13 has its DLLs in the first, and CUDA 12 in the second.
            candidates.push(toolkit.join("bin").join("x64").join(&name));
            candidates.push(toolkit.join("bin").join(&name));
        }
    }
    candidates
}

/// The library that NVRTC loads by name when it first compiles, if the loader would not look for it beside NVRTC.
pub(super) fn builtins_beside(nvrtc: &Path, major: i32, minor: i32) -> Option<PathBuf> {
    cfg!(windows).then(|| nvrtc.with_file_name(format!("nvrtc-builtins64_{major}{minor}.dll")))
}

/// The toolkits that variables name. On Windows, each version's installer sets one such as `CUDA_PATH_V12_9`.
pub(super) fn named_toolkits() -> Vec<PathBuf> {
    let mut names = Vec::from(["CUDA_HOME", "CUDA_PATH"].map(OsString::from));
    if cfg!(windows) {
        let all = std::env::vars_os().map(|(name, _)| name);
        names.extend(all.filter(|name| name.as_encoded_bytes().starts_with(b"CUDA_PATH_V")));
    }
    names.iter().filter_map(std::env::var_os).filter(|path| !path.is_empty()).map(PathBuf::from).collect()
}

/// The prefix under which a library is installed, or `None` if there is no such file.
pub(super) fn prefix_of(library: &Path) -> Option<PathBuf> {
    // On Windows a canonical path starts with `\\?\`, after which the `/` of an `#include` separates nothing.
    let file = if cfg!(windows) { std::path::absolute(library) } else { library.canonicalize() };
    let file = file.ok().filter(|file| file.is_file())?;
    let directory = file.parent()?;
    let is_nested = directory.ends_with("bin/x64") || directory.ends_with("bin/x86_64");
    directory.ancestors().nth(if is_nested { 2 } else { 1 }).map(Path::to_owned)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_prefix_is_above_each_systems_directory_of_libraries() {
        for directory in ["lib", "lib64", "bin", "bin/x64", "bin/x86_64"] {
            let root = tempfile::tempdir().unwrap();
            let name = format!("{directory}/{}", nvrtc_name(13));
            assert_eq!(prefix_of(&root.path().join(&name)), None);
            crate::file::write_below(root.path(), &name, "").unwrap();
            let prefix = prefix_of(&root.path().join(&name)).unwrap();
            assert_eq!(prefix.file_name(), root.path().file_name(), "{directory}");
        }
    }
}
