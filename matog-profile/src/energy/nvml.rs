//! A GPU's energy counter, read on a thread of its own.
//!
//! A call to NVML may take as long as a batch of launches. Made between batches, it would leave the GPU idle,
//! and the idle energy would be charged to the kernel.

use std::sync::Arc;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread::JoinHandle;
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use nvml_wrapper::Nvml;
use parking_lot::Mutex;

/// The time between reads. The counter moves every 100 ms, so each step is seen soon after it happens.
const PAUSE: Duration = Duration::from_millis(2);

/// The latest millijoules, or why there are none.
type Latest = Mutex<Result<u64, String>>;

pub(super) struct GpuCounter {
    latest: Arc<Latest>,
    stop: mpsc::Sender<()>,
    /// `None` once it has been joined.
    thread: Option<JoinHandle<()>>,
}

impl GpuCounter {
    /// Starts to read the counter of the GPU with this UUID, and waits for the first value.
    pub fn watch(nvml: Nvml, uuid: String) -> Result<Self> {
        let latest = Arc::new(Mutex::new(Ok(0)));
        let (stop, stopped) = mpsc::channel();
        let (ready, first_read) = mpsc::channel();
        let shared = latest.clone();
        let thread = std::thread::Builder::new().name("matog-nvml".to_owned()).spawn(move || {
            let device = nvml.device_by_uuid(uuid).map_err(|error| error.to_string());
            let read = || {
                let millijoules = device.as_ref()?.total_energy_consumption();
                millijoules.map_err(|error| error.to_string())
            };
            let publish = |value| *shared.lock() = value;
            publish(read());
            let _ = ready.send(());
            while stopped.recv_timeout(PAUSE) == Err(RecvTimeoutError::Timeout) {
                publish(read());
            }
        })?;
        first_read.recv().context("NVML gave no first value")?;
        Ok(Self { latest, stop, thread: Some(thread) })
    }

    /// The latest value. This does not wait for NVML.
    pub fn microjoules(&self) -> Result<u64> {
        let latest = self.latest.lock().clone();
        latest.map(|millijoules| 1000 * millijoules).map_err(|error| anyhow!(error))
    }
}

impl Drop for GpuCounter {
    fn drop(&mut self) {
        let _ = self.stop.send(());
        if let Some(thread) = self.thread.take() {
            let _ = thread.join();
        }
    }
}

#[cfg(test)]
mod tests {
    use std::process::Command;

    use super::*;

    /// One GPU, which can be looked up once. Its counter rises with each read, but not on the thread that
    /// opened the library.
    const LIBRARY: &str = r#"
        #include <cstring>
        static thread_local bool is_opener;
        static int lookups, reads;
        extern "C" {
        int nvmlInit_v2() { is_opener = true; lookups = 0; return 0; }
        int nvmlShutdown() { return 0; }
        int nvmlDeviceGetHandleByUUID(const char* uuid, void**) { return strcmp(uuid, "GPU-1") || lookups++ ? 6 : 0; }
        int nvmlDeviceGetTotalEnergyConsumption(void*, unsigned long long* millijoules) {
            *millijoules = ++reads < 5 ? reads : 5;
            return is_opener ? 999 : 0;
        }
        }"#;

    #[test]
    fn the_gpu_is_looked_up_once_and_read_beside_the_work() {
        let directory = tempfile::tempdir().unwrap();
        std::fs::write(directory.path().join("nvml.cpp"), LIBRARY).unwrap();
        let arguments = ["-shared", "-fPIC", "nvml.cpp", "-o", "nvml.so"];
        assert!(Command::new("c++").args(arguments).current_dir(&directory).status().unwrap().success());
        let library = directory.path().join("nvml.so");
        let watch = |uuid: &str| {
            let nvml = Nvml::builder().lib_path(library.as_os_str()).init().unwrap();
            GpuCounter::watch(nvml, uuid.to_owned()).unwrap()
        };

        assert!(watch("GPU-2").microjoules().is_err());
        let counter = watch("GPU-1");
        let reaches_its_end = (0..60_000).any(|_| {
            std::thread::sleep(PAUSE);
            counter.microjoules().unwrap() == 5000
        });
        assert!(reaches_its_end);
    }
}
