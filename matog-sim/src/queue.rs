//! Streams. Their work runs only when something waits, and then in a random order that respects its dependencies.

use std::collections::{BTreeMap, VecDeque};
use std::sync::{Arc, OnceLock};

use fastrand::Rng;

use crate::error::{Code, Result};
use crate::memory::Memory;

/// The handle of the legacy default stream.
pub const LEGACY: usize = 1;

/// With more work than this in a stream, queueing waits, as it does on a GPU.
const DEPTH: usize = 1024;

/// Runs, and returns its cost.
pub type Work = Box<dyn FnOnce(&mut Memory) -> Result<u64> + Send>;

/// The time at which some work ended, once it has run. Work starts when all that it depends on has ended, so
/// the times do not depend on the order in which it really runs.
pub type End = Arc<OnceLock<u64>>;

struct Task {
    work: Work,
    after: Vec<End>,
    end: End,
}

#[derive(Default)]
struct Stream {
    tasks: VecDeque<Task>,
    /// The end of the latest task.
    last: Option<End>,
    /// Its work and the legacy stream's wait for each other.
    is_blocking: bool,
    /// It stays until its work has run.
    is_destroyed: bool,
}

pub struct Streams {
    streams: BTreeMap<usize, Stream>,
    rng: Rng,
}

impl Streams {
    pub fn new(seed: u64) -> Self {
        Self { streams: BTreeMap::from([(LEGACY, Stream::default())]), rng: Rng::with_seed(seed) }
    }

    pub fn create(&mut self, handle: usize, is_blocking: bool) {
        self.streams.retain(|_, stream| !stream.is_destroyed || !stream.tasks.is_empty());
        self.streams.insert(handle, Stream { is_blocking, ..Stream::default() });
    }

    pub fn destroy(&mut self, handle: usize) -> Result<()> {
        self.stream(handle)?.is_destroyed = true;
        Ok(())
    }

    fn stream(&mut self, handle: usize) -> Result<&mut Stream> {
        let stream = self.streams.get_mut(&handle.max(LEGACY)).filter(|stream| !stream.is_destroyed);
        stream.ok_or_else(|| Code::INVALID_HANDLE.because(format_args!("{handle:#x} is no live stream")))
    }

    /// Queues work behind that of its stream, and behind `after`.
    pub fn push(&mut self, handle: usize, work: Work, after: Option<End>) -> Result<End> {
        let handle = handle.max(LEGACY);
        let is_blocking = self.stream(handle)?.is_blocking;
        let precedes = |other: usize, stream: &Stream| {
            other == handle || other == LEGACY && is_blocking || handle == LEGACY && stream.is_blocking
        };
        let earlier = self.streams.iter().filter(|&(&other, stream)| precedes(other, stream));
        let after = earlier.filter_map(|(_, stream)| stream.last.clone()).chain(after).collect();
        let end = End::default();
        let stream = self.stream(handle)?;
        stream.tasks.push_back(Task { work, after, end: end.clone() });
        stream.last = Some(end.clone());
        Ok(end)
    }

    /// What has to end before more work can be queued.
    pub fn overflow(&self) -> Option<End> {
        let full = self.streams.values().find(|stream| stream.tasks.len() > DEPTH)?;
        Some(full.tasks[0].end.clone())
    }

    /// The end of each stream's latest work.
    pub fn ends(&self) -> Vec<End> {
        self.streams.values().filter_map(|stream| stream.last.clone()).collect()
    }

    /// Runs work until `end` has come.
    pub fn run_until(&mut self, end: &End, memory: &mut Memory) -> Result<()> {
        while end.get().is_none() {
            let can_start = |task: &Task| task.after.iter().all(|earlier| earlier.get().is_some());
            let ready =
                self.streams.values_mut().filter(|stream| stream.tasks.front().is_some_and(can_start));
            let task = self.rng.choice(Vec::from_iter(ready)).and_then(|stream| stream.tasks.pop_front());
            let task = task.expect("the oldest task waits for no other");
            let start = task.after.iter().filter_map(|earlier| earlier.get()).max().unwrap_or(&0);
            let cost = (task.work)(memory)?;
            task.end.get_or_init(|| start + cost);
        }
        Ok(())
    }
}
