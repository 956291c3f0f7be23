//! The samples that a worker has in memory. Loading one takes a run of the base, so those that are timed stay if they fit.

use anyhow::Result;
use matog_runtime::__profiler::{Call, Mapping};

use super::library::Library;
use super::protocol::{Reply, SampleId};
use super::replay::Replay;

/// A loaded sample takes about this many times the bytes of its arrays.
const COPIES: usize = 4;

/// All loaded samples together take at most this part of the device's memory and this many bytes, unless there is just one.
const MEMORY_PART: usize = 8;
const MOST_BYTES: usize = 1 << 30;

struct Entry<'a> {
    replay: Replay<'a>,
    /// It is likely to be asked for again.
    is_kept: bool,
}

pub(super) struct Loaded<'a> {
    library: &'a Library,
    report: &'a dyn Fn(Reply),
    /// The latest last.
    entries: Vec<Entry<'a>>,
}

fn bytes(call: &Call) -> usize {
    let arrays = call.arrays.iter();
    COPIES
        * arrays
            .map(|array| (array.elements() + array.spare) * Mapping::records(&array.schema).element_bytes())
            .sum::<usize>()
}

impl<'a> Loaded<'a> {
    pub fn new(library: &'a Library, report: &'a dyn Fn(Reply)) -> Self {
        Self { library, report, entries: Vec::new() }
    }

    /// Loads a sample if need be. Unless it `is_kept`, now or earlier, the next other one takes its place.
    pub fn get(&mut self, id: SampleId, is_kept: bool) -> Result<&mut Replay<'a>> {
        let known =
            self.entries.iter().position(|entry| entry.replay.id == id).map(|at| self.entries.remove(at));
        self.entries.retain(|entry| entry.is_kept);
        if let Some(previous) = self.entries.last_mut() {
            previous.replay.keep_only(&[]);
        }
        let mut entry = match known {
            Some(entry) => entry,
            None => Entry { replay: self.load(id)?, is_kept },
        };
        entry.is_kept |= is_kept;
        self.entries.push(entry);
        Ok(&mut self.entries.last_mut().expect("one was just added").replay)
    }

    /// Other samples are freed before this one takes their memory.
    fn load(&mut self, id: SampleId) -> Result<Replay<'a>> {
        let device = &self.library.device;
        let launch = self.library.launch(&id)?;
        let most = MOST_BYTES.min(device.driver().properties().memory / MEMORY_PART);
        let total =
            |entries: &[Entry]| entries.iter().map(|entry| bytes(&entry.replay.launch.call)).sum::<usize>();
        while !self.entries.is_empty() && total(&self.entries) + bytes(&launch.call) > most {
            // The stages take the sites in one order, so the latest is the one that is needed last.
            self.entries.pop();
        }
        Replay::load(id, launch, device, self.report)
    }
}
