//! What a device's handles, arrays and kernels share.

use std::sync::{Arc, Once, Weak};

use parking_lot::Mutex;

use super::convert::Converter;
use super::loader::Loader;
use super::memory::Memory;
use super::meter::Meter;
use super::pinned::PinnedPool;
use super::queues::Queues;
use super::recording::{Recording, RecordingPaths};
use super::scope::Scope;
use super::tuning::Tuning;
use crate::Result;
use crate::backend::Driver;
use crate::properties::Properties;

/// Enough to fill a GPU's link, or few enough to stay in a CPU's cache.
const fn usual_chunk_bytes(gpu: bool) -> usize {
    if gpu { 4 << 20 } else { 1 << 20 }
}

/// What a device's builder has limited.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Limits {
    pub memory: Option<usize>,
    pub chunk_bytes: Option<usize>,
    /// Arrays of all layouts are transferred with one kernel.
    pub saves_compiles: bool,
}

pub(crate) struct Context {
    pub driver: Arc<dyn Driver>,
    pub loader: Arc<Loader>,
    pub queues: Arc<Queues>,
    pub memory: Arc<Memory>,
    pub pinned: PinnedPool,
    /// The most bytes that a transfer moves at a time.
    pub chunk_bytes: usize,
    pub converter: Converter,
    pub tuning: Tuning,
    pub recording: Recording,
}

/// The devices that have a file to write before the process ends.
static RECORDING: Mutex<Vec<Weak<Context>>> = Mutex::new(Vec::new());

extern "C" fn save_all() {
    for context in RECORDING.lock().iter().filter_map(Weak::upgrade) {
        context.save();
    }
}

impl Context {
    pub fn new(
        driver: Arc<dyn Driver>,
        loader: Loader,
        limits: Limits,
        tuning: Tuning,
        paths: RecordingPaths,
    ) -> Arc<Self> {
        let loader = Arc::new(loader);
        let meter = paths.meter.clone().map(|path| Meter::new(path, driver.clone()));
        let queues = Arc::new(Queues::new(driver.clone(), loader.clone(), meter));
        let context = Arc::new(Self {
            memory: Memory::new(driver.clone(), queues.clone(), limits.memory),
            pinned: PinnedPool::new(queues.clone()),
            chunk_bytes: limits.chunk_bytes.unwrap_or(usual_chunk_bytes(driver.properties().gpu)),
            converter: Converter::new(driver.clone(), loader.clone(), limits.saves_compiles),
            recording: Recording::new(&paths, &driver.properties().name, &queues, &loader),
            queues,
            driver,
            loader,
            tuning,
        });
        if !paths.is_empty() || context.tuning.learned.is_some() {
            context.save_at_exit();
        }
        context
    }

    pub fn properties(&self) -> &Properties {
        self.driver.properties()
    }

    /// Waits until all queued work is done.
    pub fn synchronize(&self) -> Result<()> {
        self.queues.synchronize_all()?;
        self.pinned.free_retired();
        Ok(())
    }

    /// Tells the policy the times that have come in.
    pub fn collect_timings(&self) {
        while let Some((request, seconds)) = self.queues.next_timing() {
            self.tuning.tuner.lock().report(request, seconds);
        }
    }

    /// Starts a region whose input has this size.
    pub fn open_scope(&self, name: &str, size: usize) -> Scope {
        let mut scope = Scope::new(name, size, self.tuning.observed(), self.tuning.plan.as_deref());
        if let Some(journal) = &self.recording.journal {
            journal.open(&mut scope);
        }
        scope
    }

    /// A device in a static, or one that `process::exit` passes by, is never dropped.
    fn save_at_exit(self: &Arc<Self>) {
        static REGISTERED: Once = Once::new();
        // SAFETY: the function lives as long as the program, and a panic in it aborts.
        REGISTERED.call_once(|| unsafe { _ = libc::atexit(save_all) });
        let mut recording = RECORDING.lock();
        recording.retain(|context| context.strong_count() > 0);
        recording.push(Arc::downgrade(self));
    }

    fn save(&self) {
        // Only the `matog` command turns these files on, and its user has no other way to hear of a failure.
        let report = |outcome: Result<()>| {
            if let Err(error) = outcome {
                eprintln!("matog: {error}");
            }
        };
        // The whole program's time ends here, before the other files are written.
        if let Some(journal) = &self.recording.journal {
            report(journal.save(self.tuning.program_scope.lock().take()));
        }
        if let Some(recorder) = &self.recording.recorder {
            report(recorder.save());
        }
        if let Some(meter) = &self.queues.meter {
            report(meter.save(self.tuning.stats()));
        }
        if let Some(learned) = &self.tuning.learned {
            let section = self.tuning.tuner.lock().policy.section(self.properties());
            if !section.kernels.is_empty()
                && let Err(error) = learned.save(section)
            {
                tracing::warn!(%error, "what was learned is not kept");
            }
        }
    }
}

impl Drop for Context {
    fn drop(&mut self) {
        self.save();
    }
}
