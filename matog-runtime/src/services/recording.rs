//! What a run records for the `matog` command.

use std::path::PathBuf;
use std::sync::Arc;

use super::journal::Journal;
use super::loader::Loader;
use super::queues::Queues;
use super::recorder::Recorder;

/// Where a device leaves each of its files, if the command has asked for it.
#[derive(Default)]
pub(crate) struct RecordingPaths {
    /// The capture's directory, and the most bytes of its sampled arrays.
    pub capture: Option<(PathBuf, u64)>,
    pub visits: Option<PathBuf>,
    pub meter: Option<PathBuf>,
}

impl RecordingPaths {
    pub(super) fn is_empty(&self) -> bool {
        self.capture.is_none() && self.visits.is_none() && self.meter.is_none()
    }
}

pub(crate) struct Recording {
    /// Captures arrays and launches.
    pub recorder: Option<Recorder>,
    /// Times regions.
    pub journal: Option<Journal>,
}

impl Recording {
    pub(super) fn new(
        paths: &RecordingPaths,
        device: &str,
        queues: &Arc<Queues>,
        loader: &Arc<Loader>,
    ) -> Self {
        Self {
            recorder: paths
                .capture
                .clone()
                .map(|(directory, most_bytes)| Recorder::new(directory, most_bytes, device)),
            journal: paths.visits.clone().map(|path| Journal::new(path, queues.clone(), loader.clone())),
        }
    }
}
