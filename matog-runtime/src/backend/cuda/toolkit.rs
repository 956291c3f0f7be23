//! Finds NVIDIA's headers that suit one NVRTC, in a CUDA toolkit or in pip's packages.

use std::path::{Path, PathBuf};

use super::locations::{LIBRARY_PATH, PACKAGE_LIBRARIES, named_toolkits, nvrtc_name, prefix_of};
use super::versions::Version;
use crate::file::Digest;

/// CUDA 12's packages each have a directory, beside NVRTC's. CUDA 13's share one.
const PACKAGES_OF_CUDA_12: [&str; 4] = ["cuda_runtime", "cuda_nvcc", "cuda_cccl", "curand"];

/// pip's packages of this version lack libcu++, so the advice is to take a later one.
const WITHOUT_LIBCUDACXX: Version = Version { major: 12, minor: 1 };
const LAST_OF_CUDA_12: Version = Version { major: 12, minor: 9 };

/// It defines `CUDART_VERSION`.
const VERSIONED_HEADER: &str = "cuda_runtime_api.h";

/// Some header of each package, with its version where it has one. They tell one installation from another.
const LANDMARKS: [&str; 7] = [
    "cuda_fp16.h",
    "cooperative_groups.h",
    "crt/mma.h",
    "cub/version.cuh",
    "cuda/std/version",
    "cuda/std/__cccl/version.h",
    "curand.h",
];

/// The headers for one NVRTC. There may be none.
pub(super) struct Toolkit {
    nvrtc: Version,
    directories: Vec<PathBuf>,
    identity: Digest,
}

/// The directories of the headers that are installed under a prefix.
fn directories_under(prefix: &Path) -> Vec<PathBuf> {
    let mut roots = vec![prefix.to_owned(), prefix.join(format!("targets/{}-linux", std::env::consts::ARCH))];
    roots.push(prefix.join("targets/sbsa-linux"));
    if prefix.ends_with("cuda_nvrtc") {
        roots.extend(PACKAGES_OF_CUDA_12.map(|package| prefix.with_file_name(package)));
    }
    let directories = roots.iter().flat_map(|root| [root.join("include"), root.join("include/cccl")]);
    directories.filter(|directory| LANDMARKS.iter().any(|name| directory.join(name).is_file())).collect()
}

fn read(directories: &[PathBuf], header: &str) -> Option<Vec<u8>> {
    directories.iter().find_map(|directory| std::fs::read(directory.join(header)).ok())
}

fn version_in(directories: &[PathBuf]) -> Option<Version> {
    let bytes = read(directories, VERSIONED_HEADER)?;
    let text = String::from_utf8_lossy(&bytes);
    let number: i32 = text.split_once("#define CUDART_VERSION")?.1.split_whitespace().next()?.parse().ok()?;
    Some(Version { major: number / 1000, minor: number % 1000 / 10 })
}

impl Toolkit {
    /// `library` is the file that NVRTC was loaded from.
    pub fn find(nvrtc: Version, library: &Path) -> Self {
        let mut prefixes = named_toolkits();
        // The library that was loaded may be a link to NVRTC, or a tool's wrapper around it.
        let mut libraries = vec![library.to_owned()];
        let library_path = std::env::var_os(LIBRARY_PATH).unwrap_or_default();
        let name = nvrtc_name(nvrtc.major);
        libraries.extend(std::env::split_paths(&library_path).map(|directory| directory.join(&name)));
        prefixes.extend(libraries.iter().filter_map(|library| prefix_of(library)));
        if cfg!(unix) {
            prefixes.push("/usr/local/cuda".into());
        }
        Self::under(&prefixes, nvrtc)
    }

    /// The first installation of NVRTC's own version, or else the first of its major version.
    fn under(prefixes: &[PathBuf], nvrtc: Version) -> Self {
        let mut candidates = Vec::new();
        for prefix in prefixes {
            let directories = directories_under(&std::path::absolute(prefix).unwrap_or_default());
            match version_in(&directories) {
                Some(version) if version == nvrtc => candidates.push((0, directories)),
                Some(version) if version.major == nvrtc.major => candidates.push((1, directories)),
                // CUB and libcu++ can be installed without the runtime's headers.
                None if !directories.is_empty() => candidates.push((2, directories)),
                _ => {}
            }
        }
        let best = candidates.into_iter().min_by_key(|(rank, _)| *rank);
        let directories = best.map(|(_, directories)| directories).unwrap_or_default();
        let landmarks = LANDMARKS.map(|name| read(&directories, name).map(|bytes| Digest::of_bytes(&bytes)));
        let version = version_in(&directories).map(|version| version.to_string());
        Self { nvrtc, identity: Digest::of(&(version, landmarks)), directories }
    }

    /// Changes with the headers that are installed, and not with their place.
    pub fn identity(&self) -> Digest {
        self.identity
    }

    pub fn has(&self, header: &str) -> bool {
        self.directories.iter().any(|directory| directory.join(header).is_file())
    }

    /// The options with which a unit includes these headers in place of the stand-ins.
    pub fn options(&self) -> Vec<String> {
        let mut options = vec!["-DMATOG_VENDOR".to_owned()];
        options.extend(self.directories.iter().map(|directory| format!("-I{}", directory.display())));
        options
    }

    /// How to get a header that is missing.
    pub fn installation_advice(&self, header: &str) -> String {
        let nvrtc = self.nvrtc;
        let version = if nvrtc == WITHOUT_LIBCUDACXX { LAST_OF_CUDA_12 } else { nvrtc };
        let (parts, suffix) = match version.major {
            12 => (["nvrtc", "runtime", "nvcc", "cccl"], "-cu12"),
            _ => (["nvrtc", "runtime", "crt", "cccl"], ""),
        };
        let mut packages = Vec::from(parts.map(|part| format!("'nvidia-cuda-{part}{suffix}=={version}.*'")));
        if header.starts_with("curand") {
            packages.push(format!("nvidia-curand{suffix}"));
        }
        format!(
            "NVIDIA's <{header}> was not found for NVRTC {nvrtc}: set CUDA_HOME to a CUDA {} toolkit, or \
             `pip install {}` and put NVRTC's {PACKAGE_LIBRARIES} in {LIBRARY_PATH}",
            version.major,
            packages.join(" ")
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const NVRTC_12_4: Version = Version { major: 12, minor: 4 };

    fn install(include: &Path, version: u32) {
        let write = |name, text: &str| crate::file::write_below(include, name, text).unwrap();
        write(VERSIONED_HEADER, &format!("#define CUDART_VERSION  {version}\n"));
        write("cuda_fp16.h", "");
    }

    #[test]
    fn the_headers_suit_the_version_of_nvrtc() {
        let root = tempfile::tempdir().unwrap();
        let prefixes = [13000, 12080, 12040].map(|version| {
            let prefix = root.path().join(version.to_string());
            install(&prefix.join("include"), version);
            prefix
        });
        let chosen = |count: usize| Toolkit::under(&prefixes[..count], NVRTC_12_4);
        assert_eq!(chosen(3).directories, [prefixes[2].join("include")]);
        assert_eq!(chosen(2).directories, [prefixes[1].join("include")]);
        assert!(!chosen(1).has("cuda_fp16.h"));
        assert_eq!(chosen(1).identity(), chosen(0).identity());
        assert_ne!(chosen(3).identity(), chosen(2).identity());
    }

    #[test]
    fn the_packages_of_cuda_12_are_found_beside_nvrtc() {
        let root = tempfile::tempdir().unwrap();
        let found = || Toolkit::under(&[root.path().join("cuda_nvrtc")], NVRTC_12_4);
        install(&root.path().join("cuda_runtime/include"), 12040);
        let without_curand = found();
        crate::file::write_below(root.path(), "curand/include/curand.h", "").unwrap();
        assert!(found().has("cuda_fp16.h") && found().has("curand.h"));
        assert_ne!(found().identity(), without_curand.identity());
        assert!(without_curand.installation_advice("curand_kernel.h").contains("nvidia-curand-cu12"));
    }
}
