//! What a device's handles, arrays and kernels share.

use std::sync::{Arc, Once, Weak};

use parking_lot::Mutex;

use super::convert::Converter;
use super::loader::Loader;
use super::memory::Memory;
use super::meter::Meter;
use super::queue::Queue;
use super::recording::{Recording, RecordingPaths};
use super::scope::Scope;
use super::tuning::Tuning;
use crate::Result;
use crate::backend::Driver;
use crate::properties::Properties;

pub(crate) struct Context {
    pub driver: Arc<dyn Driver>,
    pub loader: Arc<Loader>,
    pub queue: Queue,
    pub memory: Arc<Memory>,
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
        memory_limit: Option<usize>,
        tuning: Tuning,
        paths: RecordingPaths,
        saves_compiles: bool,
    ) -> Arc<Self> {
        let loader = Arc::new(loader);
        let meter = paths.meter.clone().map(|path| Meter::new(path, driver.clone()));
        let context = Arc::new(Self {
            queue: Queue::new(driver.clone(), loader.clone(), meter),
            memory: Memory::new(driver.clone(), memory_limit),
            converter: Converter::new(driver.clone(), loader.clone(), saves_compiles),
            recording: Recording::new(&paths, &driver, &loader),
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

    /// Tells the policy the times that have come in.
    pub fn collect_timings(&self) {
        while let Some((request, seconds)) = self.queue.next_timing() {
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
        if let Some(meter) = &self.queue.meter {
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
