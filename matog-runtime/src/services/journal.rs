//! Times regions and keeps their outputs, for `matog profile`.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::loader::Loader;
use super::queues::Queues;
use super::scope::Scope;
use crate::Result;
use crate::capture::{Output, Visit};
use crate::error::ensure;
use crate::file::Digest;

const MAX_KINDS: usize = 4096;
const MAX_OUTPUT_BYTES: usize = 512 << 20;

#[derive(Default)]
struct Entries {
    /// The first visit of each kind.
    visits: Vec<(Digest, Visit)>,
    /// The time spent on reading outputs, which counts for no region.
    reading: Duration,
    output_bytes: usize,
}

pub(crate) struct Journal {
    path: PathBuf,
    queues: Arc<Queues>,
    loader: Arc<Loader>,
    start: Instant,
    entries: Mutex<Entries>,
}

impl Journal {
    pub(super) fn new(path: PathBuf, queues: Arc<Queues>, loader: Arc<Loader>) -> Self {
        Self { path, queues, loader, start: Instant::now(), entries: Mutex::default() }
    }

    /// The seconds that count so far, once the queues are empty.
    fn now(&self) -> f64 {
        // The program hears of a fault from its own next call.
        let _ = self.queues.synchronize_all();
        let elapsed = self.start.elapsed();
        let excluded = self.entries.lock().reading + self.loader.spent();
        elapsed.as_secs_f64() - excluded.as_secs_f64()
    }

    /// Starts a region's clock.
    pub(super) fn open(&self, scope: &mut Scope) {
        scope.visit.seconds = -self.now();
    }

    /// Adds an output to a region, if this is its first visit on this kind of input.
    pub fn output(&self, scope: &Mutex<Scope>, read: impl FnOnce() -> Result<Output>) -> Result<()> {
        let before = self.now();
        let kind = scope.lock().visit.kind();
        if self.entries.lock().visits.iter().any(|(known, _)| *known == kind) {
            return Ok(());
        }
        let output = read()?;
        let after = self.now();
        let mut entries = self.entries.lock();
        entries.output_bytes += output.records.len();
        ensure!(
            entries.output_bytes <= MAX_OUTPUT_BYTES,
            "regions may declare 512 MiB of outputs; declare a checksum instead"
        );
        entries.reading += Duration::from_secs_f64((after - before).max(0.0));
        scope.lock().visit.outputs.push(output);
        Ok(())
    }

    pub fn close(&self, scope: &mut Scope) {
        let mut visit = std::mem::take(&mut scope.visit);
        visit.seconds += self.now();
        let kind = visit.kind();
        let visits = &mut self.entries.lock().visits;
        if let Some((_, first)) = visits.iter_mut().find(|(known, _)| *known == kind) {
            first.seconds += visit.seconds;
        } else if visits.len() < MAX_KINDS {
            visits.push((kind, visit));
        }
    }

    /// Closes the region of the whole program, if there is one, and writes the file.
    pub(super) fn save(&self, program_scope: Option<Scope>) -> Result<()> {
        if let Some(mut scope) = program_scope {
            self.close(&mut scope);
        }
        let entries = self.entries.lock();
        Visit::save(&self.path, &Vec::from_iter(entries.visits.iter().map(|(_, visit)| visit)))
    }
}
