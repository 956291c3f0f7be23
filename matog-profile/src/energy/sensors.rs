//! The real counters. They are only read: no clock or power limit is ever changed.

use std::time::Instant;

use anyhow::{Context, Result, bail};
use matog_runtime::__profiler::Properties;
use matog_runtime::{Backend, Device};
use nvml_wrapper::Nvml;

use super::meter::{Reading, Sensor};
use super::nvml::GpuCounter;
use super::rapl::{self, Zone};

enum Counters {
    Nvml(GpuCounter),
    Rapl(Vec<Zone>),
}

struct DeviceSensor {
    counters: Counters,
    opened: Instant,
}

impl Sensor for DeviceSensor {
    fn read(&mut self) -> Result<Vec<Reading>> {
        match &self.counters {
            Counters::Nvml(counter) => {
                Ok(vec![Reading { microjoules: counter.microjoules()?, range: u64::MAX }])
            }
            Counters::Rapl(zones) => {
                let read = |zone: &Zone| Ok(Reading { microjoules: zone.microjoules()?, range: zone.range });
                zones.iter().map(read).collect()
            }
        }
    }

    fn window(&self) -> f64 {
        match self.counters {
            Counters::Nvml(..) => 1.0,
            Counters::Rapl(_) => 0.1,
        }
    }

    fn now(&self) -> f64 {
        self.opened.elapsed().as_secs_f64()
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
            (nvml(device), "NVML (libnvidia-ml.so or nvml.dll), and a whole GPU of Volta or later")
        }
        Properties { gpu: false, .. } => (
            rapl::zones(&rapl::root()).map(Counters::Rapl),
            "Linux's RAPL counters, which only root may read by default",
        ),
        Properties { name, .. } => {
            bail!("energy needs NVML on `cuda` or RAPL on a CPU, and `{name}` has neither")
        }
    };
    let advice = || format!("energy needs {needs}");
    let mut sensor = DeviceSensor { counters: counters.with_context(advice)?, opened: Instant::now() };
    sensor.read().with_context(advice)?;
    Ok(Box::new(sensor))
}
