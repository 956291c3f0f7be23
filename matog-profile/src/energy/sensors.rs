//! The real counters. They are only read: no clock or power limit is ever changed.

use std::path::{Path, PathBuf};
use std::time::Instant;

use anyhow::{Context, Result, bail, ensure};
use matog_runtime::__private::Properties;
use matog_runtime::{Backend, Device};
use nvml_wrapper::Nvml;

use super::Sensor;
use crate::directory::entries;

/// Names a directory to read in place of Linux's, as the tests do.
const POWERCAP_VARIABLE: &str = "MATOG_POWERCAP";

enum Counters {
    /// A GPU, by its UUID.
    Nvml(Box<Nvml>, String),
    /// The file of each CPU package, and its range.
    Rapl(Vec<(PathBuf, u64)>),
}

struct Real(Counters, Instant);

fn number(path: &Path) -> Result<u64> {
    let read = || anyhow::Ok(std::fs::read_to_string(path)?.trim().parse()?);
    read().with_context(|| format!("cannot read {}", path.display()))
}

impl Sensor for Real {
    fn read(&mut self) -> Result<Vec<[u64; 2]>> {
        match &self.0 {
            Counters::Nvml(nvml, uuid) => {
                Ok(vec![[1000 * nvml.device_by_uuid(&**uuid)?.total_energy_consumption()?, u64::MAX]])
            }
            Counters::Rapl(files) => files.iter().map(|(path, range)| Ok([number(path)?, *range])).collect(),
        }
    }

    fn window(&self) -> f64 {
        match self.0 {
            Counters::Nvml(..) => 1.0,
            Counters::Rapl(_) => 0.1,
        }
    }

    fn now(&self) -> f64 {
        self.1.elapsed().as_secs_f64()
    }
}

fn rapl() -> Result<Counters> {
    let root = PathBuf::from(std::env::var_os(POWERCAP_VARIABLE).unwrap_or("/sys/class/powercap".into()));
    // The other zones are parts of a package, or the same one through another interface.
    let is_package = |zone: &PathBuf| {
        zone.file_name().is_some_and(|name| name.to_string_lossy().starts_with("intel-rapl:"))
            && std::fs::read_to_string(zone.join("name")).is_ok_and(|name| name.starts_with("package"))
    };
    let zones = Vec::from_iter(entries(&root).unwrap_or_default().into_iter().filter(is_package));
    ensure!(!zones.is_empty(), "{} has no package; virtual machines seldom do", root.display());
    let counter = |zone: PathBuf| Ok((zone.join("energy_uj"), number(&zone.join("max_energy_range_uj"))?));
    zones.into_iter().map(counter).collect::<Result<_>>().map(Counters::Rapl)
}

/// NVML numbers GPUs in another order than CUDA does.
fn nvml(device: &Device) -> Result<Counters> {
    let id = device.cuda_stream().context("the device is not CUDA's")?.context().uuid()?.bytes;
    let digits =
        |bytes: std::ops::Range<usize>| String::from_iter(id[bytes].iter().map(|byte| format!("{byte:02x}")));
    let uuid = format!("GPU-{}", [0..4, 4..6, 6..8, 8..10, 10..16].map(digits).join("-"));
    Ok(Counters::Nvml(Box::new(Nvml::init()?), uuid))
}

/// The device's sensor, which has been read once.
pub(crate) fn open(device: &Device) -> Result<Box<dyn Sensor>> {
    let (counters, needs) = match device.driver().properties() {
        Properties { backend: Backend::Cuda, .. } => {
            (nvml(device), "NVML (libnvidia-ml.so), and a whole GPU of Volta or later")
        }
        Properties { gpu: false, .. } => {
            (rapl(), "Linux's RAPL counters, which only root may read by default")
        }
        Properties { name, .. } => {
            bail!("energy needs NVML on `cuda` or RAPL on a CPU, and `{name}` has neither")
        }
    };
    let tried = counters.and_then(|counters| {
        let mut sensor = Real(counters, Instant::now());
        sensor.read().map(|_| Box::new(sensor) as _)
    });
    tried.with_context(|| format!("energy needs {needs}"))
}
