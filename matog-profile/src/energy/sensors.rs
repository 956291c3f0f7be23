//! The real counters. They are only read: no clock or power limit is ever changed.

use std::time::Instant;

use anyhow::{Context, Result, bail};
use matog_runtime::__profiler::Properties;
use matog_runtime::{Backend, Device};
use nvml_wrapper::Nvml;

use super::Sensor;
use super::nvml::GpuCounter;
use super::rapl::{self, Zone};

enum Counters {
    Nvml(GpuCounter),
    Rapl(Vec<Zone>),
}

struct Real(Counters, Instant);

impl Sensor for Real {
    fn read(&mut self) -> Result<Vec<[u64; 2]>> {
        match &self.0 {
            Counters::Nvml(counter) => Ok(vec![[counter.microjoules()?, u64::MAX]]),
            Counters::Rapl(zones) => zones.iter().map(|zone| Ok([zone.microjoules()?, zone.range])).collect(),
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

/// NVML numbers GPUs in another order than CUDA does.
fn nvml(device: &Device) -> Result<Counters> {
    let id = device.cuda_stream().context("the device is not CUDA's")?.context().uuid()?.bytes;
    let digits =
        |bytes: std::ops::Range<usize>| String::from_iter(id[bytes].iter().map(|byte| format!("{byte:02x}")));
    let uuid = format!("GPU-{}", [0..4, 4..6, 6..8, 8..10, 10..16].map(digits).join("-"));
    Ok(Counters::Nvml(GpuCounter::watch(Nvml::init()?, uuid)?))
}

/// The device's sensor, which has been read once.
pub(crate) fn open(device: &Device) -> Result<Box<dyn Sensor>> {
    let (counters, needs) = match device.driver().properties() {
        Properties { backend: Backend::Cuda, .. } => {
            (nvml(device), "NVML (libnvidia-ml.so), and a whole GPU of Volta or later")
        }
        Properties { gpu: false, .. } => (
            rapl::zones(&rapl::root()).map(Counters::Rapl),
            "Linux's RAPL counters, which only root may read by default",
        ),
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
