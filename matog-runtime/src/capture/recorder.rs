//! Records a run. No failure here reaches the application: it becomes a note in the capture.

use std::collections::hash_map::Entry;
use std::collections::{BTreeSet, HashMap};
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard};

use super::{CAPTURE, Capture, Declaration, Event, RECORDS, Sample, Site, kind, records_path};
use crate::array::{RawArray, State};
use crate::file::Digest;
use crate::kernel::{Call, Program};
use crate::layout::{Layout, Mapping};
use crate::plan::Observed;
use crate::schema::Schema;
use crate::sync::lock;
use crate::{Error, Result};

/// A site keeps its first sample and its latest ones.
const SAMPLES: usize = 3;

/// The most sites, and the most declarations, in a capture.
const MAX_KINDS: usize = 4096;

pub(crate) struct Recorder {
    directory: PathBuf,
    most_bytes: u64,
    progress: Mutex<Progress>,
}

/// A launch's signature, its [`kind`], and the layouts that its arrays are limited to.
type SiteKey = (Digest, Digest, Vec<Vec<Layout>>);

#[derive(Default)]
struct Progress {
    capture: Capture,
    kernels: HashMap<Digest, usize>,
    declarations: HashMap<(String, Digest, Digest), u32>,
    sites: HashMap<SiteKey, usize>,
    /// The size of each array's file.
    files: HashMap<Digest, u64>,
    /// The declaration of each array that is or was alive.
    arrays: Vec<u32>,
    /// The numbers of dead arrays. Reusing the lowest lets a loop that allocates be folded.
    free: BTreeSet<u32>,
}

impl Progress {
    fn declaration(&mut self, array: u32) -> &mut Declaration {
        &mut self.capture.declarations[self.arrays[array as usize] as usize]
    }

    fn note(&mut self, note: String) {
        if !self.capture.notes.contains(&note) && self.capture.notes.len() < MAX_KINDS {
            self.capture.notes.push(note);
        }
    }
}

impl Recorder {
    /// Records into a directory of its own.
    pub fn new(directory: PathBuf, most_bytes: u64) -> Self {
        // A failure shows when the first file is written.
        let _ = std::fs::create_dir(&directory);
        Self { directory, most_bytes, progress: Mutex::default() }
    }

    /// Returns the array's number.
    pub fn birth(&self, name: &str, schema: &Arc<Schema>, extents: &[usize], observed: &Observed) -> u32 {
        let progress = &mut *lock(&self.progress);
        let array = progress.free.pop_first().unwrap_or_else(|| {
            progress.arrays.push(0);
            progress.arrays.len() as u32 - 1
        });
        let declarations = &mut progress.capture.declarations;
        // Past the limit, new names and values share one declaration.
        let (name, observed) =
            if declarations.len() < MAX_KINDS { (name, observed) } else { ("", &Vec::new()) };
        let key = (name.to_owned(), schema.id, kind(extents.iter().copied(), observed));
        let declaration = *progress.declarations.entry(key).or_insert_with(|| {
            declarations.push(Declaration {
                name: name.to_owned(),
                schema: schema.clone(),
                extents: extents.to_vec(),
                elements: extents.iter().product(),
                layouts: Vec::new(),
                observed: observed.clone(),
            });
            declarations.len() as u32 - 1
        });
        progress.arrays[array as usize] = declaration;
        progress.capture.trace.push(Event::Birth { array, declaration });
        array
    }

    pub fn growth(&self, array: u32, elements: usize) {
        let progress = &mut *lock(&self.progress);
        let most = &mut progress.declaration(array).elements;
        *most = elements.max(*most);
    }

    pub fn layout(&self, array: u32, layout: &Layout) {
        let progress = &mut *lock(&self.progress);
        let layouts = &mut progress.declaration(array).layouts;
        layouts.extend((!layouts.contains(layout)).then(|| layout.clone()));
    }

    pub fn death(&self, array: u32) {
        lock(&self.progress).free.insert(array);
    }

    pub fn transfer(&self, array: u32, upload: bool, elements: usize) {
        // Three significant bits, so that transfers of similar sizes fold.
        let dropped = elements.max(1).ilog2().saturating_sub(2);
        let elements = (elements >> dropped << dropped) as u64;
        lock(&self.progress).capture.trace.push(Event::Transfer { array, upload, elements });
    }

    /// Records a launch that is about to run on these locked arrays.
    pub fn launch(
        &self,
        program: &Program,
        call: &Call,
        observed: &Observed,
        arrays: &[&RawArray],
        states: &[MutexGuard<State>],
    ) {
        let progress = &mut *lock(&self.progress);
        let limits: Vec<_> = states.iter().map(|state| state.allowed.clone()).collect();
        let sizes = call.size.iter().chain(call.arrays.iter().flat_map(|array| &array.extents));
        let key = (call.signature(program.id), kind(sizes.copied(), observed), limits.clone());
        let Capture { kernels, sites, trace, .. } = &mut progress.capture;
        if sites.len() == MAX_KINDS && !progress.sites.contains_key(&key) {
            return progress.note(format!("only the first {MAX_KINDS} kinds of launch were recorded"));
        }
        let site = *progress.sites.entry(key).or_insert_with(|| {
            let kernel = *progress.kernels.entry(program.id).or_insert_with(|| {
                kernels.push(program.spec.clone());
                kernels.len() - 1
            });
            sites.push(Site {
                kernel,
                call: call.clone(),
                observed: observed.clone(),
                limits,
                launches: 0,
                samples: Vec::new(),
            });
            sites.len() - 1
        });
        trace.push(Event::Launch {
            site: site as u32,
            arrays: arrays.iter().map(|array| array.traced).collect(),
        });
        sites[site].launches += 1;
        // Launches 1, 4, 16 and so on: spread over a run of any length, at a cost that grows slowly.
        let launches = sites[site].launches;
        if launches.is_power_of_two() && launches.ilog2() % 2 == 0 {
            if let Err(error) = self.sample(progress, site, call, observed, arrays, states)
                && progress.capture.sites[site].samples.is_empty()
            {
                progress.note(format!("kernel `{}` was not sampled: {error}", program.spec.name));
            }
            self.sweep(progress);
        }
    }

    fn sample(
        &self,
        progress: &mut Progress,
        site: usize,
        call: &Call,
        observed: &Observed,
        arrays: &[&RawArray],
        states: &[MutexGuard<State>],
    ) -> Result<()> {
        let sizes = arrays
            .iter()
            .map(|array| (array.capacity() * Mapping::records(&array.schema).element_bytes()) as u64);
        let needed: u64 = sizes.sum();
        // Later samples give way to a site's first.
        let is_first = progress.capture.sites[site].samples.is_empty();
        while needed + progress.files.values().sum::<u64>() > self.most_bytes {
            let richest = progress.capture.sites.iter_mut().max_by_key(|site| site.samples.len());
            let Some(richest) =
                richest.filter(|site| is_first && site.samples.len() > 1 && needed <= self.most_bytes)
            else {
                return Err(Error::invalid(format_args!(
                    "its {needed} bytes of arrays do not fit; raise --max-bytes"
                )));
            };
            richest.samples.remove(0);
            self.sweep(progress);
        }
        let mut contents = Vec::new();
        for (array, state) in arrays.iter().zip(states) {
            let records = array.records_in(&state.storage)?;
            let digest = Digest::of_bytes(&records);
            if let Entry::Vacant(file) = progress.files.entry(digest) {
                RECORDS.write(&records_path(&self.directory, digest), &records)?;
                file.insert(records.len() as u64);
            }
            contents.push(digest);
        }
        let samples = &mut progress.capture.sites[site].samples;
        if samples.len() == SAMPLES {
            samples.remove(1);
        }
        samples.push(Sample { call: call.clone(), observed: observed.clone(), contents });
        Ok(())
    }

    /// Deletes the files that no sample needs.
    fn sweep(&self, progress: &mut Progress) {
        let samples = progress.capture.sites.iter().flat_map(|site| &site.samples);
        let needed: BTreeSet<_> = samples.flat_map(|sample| &sample.contents).collect();
        for (digest, _) in progress.files.extract_if(|digest, _| !needed.contains(digest)) {
            let _ = std::fs::remove_file(records_path(&self.directory, digest));
        }
    }

    pub fn save(&self) -> Result<()> {
        let progress = &mut *lock(&self.progress);
        if progress.capture.trace.is_full() {
            progress.note("the trace ends early, since the run's launches do not repeat".to_owned());
        }
        CAPTURE.save(&self.directory.join(Capture::FILE), &progress.capture)
    }
}
