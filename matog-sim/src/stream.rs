//! The streams of a context, and the events that capture their work.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use crate::clock::{Clock, Operation};
use crate::error::{Code, Result};

/// The handle of the legacy default stream, which zero also names.
pub const LEGACY: usize = 1;

/// With more work than this in a stream, queueing waits, as it does on a GPU.
const DEPTH: usize = 1024;

pub struct Event {
    pub gpu: usize,
    /// `None` until it is recorded.
    pub mark: Option<Arc<Operation>>,
    pub is_timed: bool,
    /// How often it has been asked about since it was recorded.
    pub queries: u32,
}

#[derive(Default)]
pub struct Stream {
    /// Its latest operations, which include the last one and all that have not run.
    operations: VecDeque<Arc<Operation>>,
    /// How often it has been asked about since it was last found idle.
    pub queries: u32,
    /// Its work and the legacy stream's wait for each other.
    is_blocking: bool,
    /// It stays until the host has waited for its work.
    is_destroyed: bool,
}

impl Stream {
    pub fn last(&self) -> Option<Arc<Operation>> {
        self.operations.back().cloned()
    }

    pub fn push(&mut self, operation: Arc<Operation>) {
        while self.operations.pop_front_if(|oldest| oldest.has_run()).is_some() {}
        self.operations.push_back(operation);
    }

    /// What has to run before more work can be queued.
    pub fn overflow(&self) -> Option<Arc<Operation>> {
        let position = self.operations.len().checked_sub(DEPTH + 1)?;
        Some(self.operations[position].clone())
    }
}

pub struct Streams {
    streams: BTreeMap<usize, Stream>,
}

impl Streams {
    pub fn new() -> Self {
        Self { streams: BTreeMap::from([(LEGACY, Stream::default())]) }
    }

    /// `host` is what the host has waited for.
    pub fn create(&mut self, handle: usize, is_blocking: bool, host: &Clock) {
        let is_awaited = |stream: &Stream| stream.last().is_none_or(|last| host.includes(&last));
        self.streams.retain(|_, stream| !stream.is_destroyed || !is_awaited(stream));
        self.streams.insert(handle, Stream { is_blocking, ..Stream::default() });
    }

    pub fn destroy(&mut self, handle: usize) -> Result<()> {
        self.get(handle)?.is_destroyed = true;
        Ok(())
    }

    pub fn get(&mut self, handle: usize) -> Result<&mut Stream> {
        let stream = self.streams.get_mut(&handle.max(LEGACY)).filter(|stream| !stream.is_destroyed);
        let stale = || format!("{handle:#x} is no live stream of the current context");
        stream.ok_or_else(|| Code::INVALID_HANDLE.because(stale()))
    }

    /// What the next operation of a stream has to wait for.
    pub fn predecessors(&mut self, handle: usize) -> Result<Vec<Arc<Operation>>> {
        let handle = handle.max(LEGACY);
        let is_blocking = self.get(handle)?.is_blocking;
        let precedes = |other: usize, stream: &Stream| {
            other == handle || other == LEGACY && is_blocking || handle == LEGACY && stream.is_blocking
        };
        let earlier = self.streams.iter().filter(|&(&other, stream)| precedes(other, stream));
        Ok(earlier.filter_map(|(_, stream)| stream.last()).collect())
    }

    /// The last operation of each stream.
    pub fn last_operations(&self) -> Vec<Arc<Operation>> {
        self.streams.values().filter_map(Stream::last).collect()
    }
}
