//! Linux's RAPL counters, for a CPU and its memory.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use crate::files::{entries, name_starts_with};

/// Names a directory to read in place of Linux's, as the tests do.
const POWERCAP_VARIABLE: &str = "MATOG_POWERCAP";

/// The counter of one package, or of its memory.
pub(super) struct Zone {
    counter: PathBuf,
    /// The value at which it starts again from 0.
    pub range: u64,
}

impl Zone {
    pub fn microjoules(&self) -> Result<u64> {
        number(&self.counter)
    }
}

fn number(path: &Path) -> Result<u64> {
    let read = || anyhow::Ok(std::fs::read_to_string(path)?.trim().parse()?);
    read().with_context(|| format!("cannot read {}", path.display()))
}

/// The directory that lists every zone, subzones included.
pub(super) fn root() -> PathBuf {
    std::env::var_os(POWERCAP_VARIABLE).unwrap_or("/sys/class/powercap".into()).into()
}

/// The zones that count each joule once. `core` and `uncore` are parts of a package, and `psys` holds it. `dram`
/// is listed under its package, but is not counted in it.
pub(super) fn zones(root: &Path) -> Result<Vec<Zone>> {
    let mut zones = Vec::new();
    let mut has_package = false;
    for directory in entries(root).unwrap_or_default() {
        // `intel-rapl-mmio` shows the same counters again.
        if !name_starts_with(&directory, "intel-rapl:") {
            continue;
        }
        let name = std::fs::read_to_string(directory.join("name")).unwrap_or_default();
        let is_package = name.starts_with("package");
        has_package |= is_package;
        if is_package || name.trim() == "dram" {
            let range = number(&directory.join("max_energy_range_uj"))?;
            zones.push(Zone { counter: directory.join("energy_uj"), range });
        }
    }
    ensure!(has_package, "{} has no package; virtual machines seldom do", root.display());
    Ok(zones)
}

#[cfg(test)]
mod tests {
    #[test]
    fn packages_and_their_memory_count_once() {
        let root = tempfile::tempdir().unwrap();
        for (zone, name, microjoules) in [
            ("intel-rapl:0", "package-0", 1),
            ("intel-rapl:0:0", "core", 20),
            ("intel-rapl:0:1", "dram", 300),
            ("intel-rapl:1", "package-1", 4000),
            ("intel-rapl:1:0", "dram", 50_000),
            ("intel-rapl:2", "psys", 600_000),
            ("intel-rapl-mmio:0", "package-0", 7_000_000),
            ("intel-rapl-mmio:0:0", "dram", 80_000_000),
        ] {
            let directory = root.path().join(zone);
            std::fs::create_dir(&directory).unwrap();
            std::fs::write(directory.join("name"), format!("{name}\n")).unwrap();
            std::fs::write(directory.join("energy_uj"), format!("{microjoules}\n")).unwrap();
            std::fs::write(directory.join("max_energy_range_uj"), "262143328850\n").unwrap();
        }
        let zones = super::zones(root.path()).unwrap();
        assert_eq!(zones.iter().map(|zone| zone.microjoules().unwrap()).sum::<u64>(), 54_301);
    }
}
