//! Records a run. No failure here reaches the application: it becomes a note in the capture.

mod files;
mod selection;
mod values;

use std::collections::{BTreeSet, HashMap};
use std::path::PathBuf;
use std::sync::Arc;

use parking_lot::Mutex;

use self::files::ArrayFiles;
use self::selection::Selection;
use crate::capture::{Capture, CapturedSite, Declaration, Event, Sample, kind};
use crate::file::{Digest, Hashed};
use crate::layout::{Layout, Mapping};
use crate::plan::Observed;
use crate::schema::Schema;
use crate::variant::{Call, Constants, Folding, Program, Scalars};
use crate::{Error, Result};

/// The most sites, and the most declarations, in a capture.
const MAX_KINDS: usize = 4096;

pub(crate) struct Recorder {
    directory: PathBuf,
    most_bytes: u64,
    progress: Mutex<Progress>,
}

/// One of the distinct arrays of a launch that is recorded.
pub(crate) struct LaunchedArray<'a> {
    /// As [`Recorder::array_created`] gave it.
    pub number: u32,
    /// The layouts that it is limited to, if any.
    pub limit: &'a [Layout],
    pub read_records: Box<ReadRecords<'a>>,
}

/// Copies an array's elements to the start of a buffer on the host, which it lengthens if need be.
type ReadRecords<'a> = dyn Fn(&mut Vec<u8>) -> Result<&[u8]> + 'a;

/// A launch's signature, its [`kind`], and the layouts that its arrays are limited to.
type SiteKey = (Digest, Digest, Vec<Vec<Layout>>);

#[derive(Default)]
struct Progress {
    capture: Capture,
    kernels: HashMap<Digest, usize>,
    declarations: HashMap<(String, Digest, Digest), u32>,
    sites: HashMap<SiteKey, usize>,
    /// The samples of each site. They enter the capture when it is saved.
    selections: Vec<Selection<Sample>>,
    files: ArrayFiles,
    /// Where arrays are read to. Fresh memory for each would take longer than the copy.
    buffer: Vec<u8>,
    /// The declaration of each array that exists or has existed.
    arrays: Vec<u32>,
    /// The numbers of dropped arrays. Reusing the lowest lets a loop that allocates be folded.
    free: BTreeSet<u32>,
}

impl Progress {
    fn declaration(&mut self, array: u32) -> &mut Declaration {
        &mut self.capture.declarations[self.arrays[array as usize] as usize]
    }

    /// The site that gives up a sample to make room for one of this site's: the one with the most, or else this
    /// one itself. None gives up its last.
    fn selection_to_shrink(&mut self, site: usize) -> Option<&mut Selection<Sample>> {
        let selections = &mut self.selections;
        let fullest = (0..selections.len()).max_by_key(|&other| selections[other].len())?;
        if selections[fullest].len() > selections[site].len() + 1 {
            return Some(&mut selections[fullest]);
        }
        Some(&mut selections[site]).filter(|own| own.has_replaceable())
    }

    fn prune(&mut self, site: usize) {
        for sample in self.selections[site].prune() {
            self.files.release(sample.contents);
        }
    }

    fn note(&mut self, note: String) {
        if !self.capture.notes.contains(&note) && self.capture.notes.len() < MAX_KINDS {
            self.capture.notes.push(note);
        }
    }
}

/// Leaves each site only those repeating scalars that all sites of its kernel have, since a plan has one set of them.
fn agree_on_repeating(sites: &mut [CapturedSite]) {
    let mut by_kernel = HashMap::new();
    for site in &*sites {
        *by_kernel.entry(site.kernel).or_insert(Scalars::MAX) &= site.call.repeating;
    }
    for site in sites {
        site.call.repeating = by_kernel[&site.kernel];
    }
}

impl Recorder {
    /// Records a device of this name into a directory of its own.
    pub fn new(directory: PathBuf, most_bytes: u64, device: &str) -> Self {
        // A failure shows when the first file is written.
        let _ = std::fs::create_dir(&directory);
        let capture = Capture { device: device.to_owned(), ..Capture::default() };
        let progress = Progress { capture, files: ArrayFiles::new(directory.clone()), ..Progress::default() };
        Self { directory, most_bytes, progress: Mutex::new(progress) }
    }

    /// Returns the array's number.
    pub fn array_created(
        &self,
        name: &str,
        schema: &Arc<Schema>,
        extents: &[usize],
        observed: &Observed,
    ) -> u32 {
        let progress = &mut *self.progress.lock();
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
        progress.capture.trace.push(Event::Creation { array, declaration });
        array
    }

    pub fn array_grown(&self, array: u32, elements: usize) {
        let progress = &mut *self.progress.lock();
        let most = &mut progress.declaration(array).elements;
        *most = elements.max(*most);
    }

    pub fn array_converted(&self, array: u32, layout: &Layout) {
        let progress = &mut *self.progress.lock();
        let layouts = &mut progress.declaration(array).layouts;
        if !layouts.contains(layout) {
            layouts.push(layout.clone());
        }
    }

    pub fn array_cloned(&self, array: u32, source: u32) {
        self.progress.lock().capture.trace.push(Event::Clone { array, source });
    }

    pub fn array_lent(&self, array: u32, layout: &Layout) {
        self.progress.lock().capture.trace.push(Event::Loan { array, layout: layout.clone() });
    }

    pub fn array_dropped(&self, array: u32) {
        self.progress.lock().free.insert(array);
    }

    pub fn transfer(&self, array: u32, upload: bool, elements: usize) {
        // Three significant bits, so that transfers of similar sizes fold.
        let dropped = elements.max(1).ilog2().saturating_sub(2);
        let elements = (elements >> dropped << dropped) as u64;
        self.progress.lock().capture.trace.push(Event::Transfer { array, upload, elements });
    }

    /// Records a launch that is about to run on these locked arrays.
    pub fn launch(&self, program: &Program, call: &Call, observed: &Observed, arrays: &[LaunchedArray]) {
        let progress = &mut *self.progress.lock();
        let limits: Vec<_> = arrays.iter().map(|array| array.limit.to_vec()).collect();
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
            sites.push(CapturedSite {
                kernel,
                call: Call { repeating: Scalars::MAX, ..call.clone() },
                observed: observed.clone(),
                limits,
                launches: 0,
                samples: Vec::new(),
            });
            progress.selections.push(Selection::new());
            sites.len() - 1
        });
        let numbers = Vec::from_iter(arrays.iter().map(|array| array.number));
        let values = values::of_launch(call, &numbers[..call.passed()]);
        trace.push(Event::Launch { site: site as u32, arrays: numbers });
        sites[site].launches += 1;
        let first = &mut sites[site].call;
        first.repeating &= !Constants::new(first, first.repeating, Folding::All).changed_in(call);
        if !progress.selections[site].wants(&values) {
            return;
        }
        let mut contents = Vec::new();
        match self.write_arrays(progress, site, call, arrays, &mut contents) {
            Ok(()) => {
                let sample = Sample { call: call.clone(), observed: observed.clone(), contents };
                progress.selections[site].add(values, sample);
                progress.prune(site);
            }
            Err(error) => {
                progress.files.release(contents);
                progress.selections[site].miss();
                if progress.selections[site].len() == 0 {
                    progress.note(format!("kernel `{}` was not sampled: {error}", program.spec.name));
                }
            }
        }
    }

    /// Gives each of a site's arrays a file, and adds its digest to `contents`.
    fn write_arrays(
        &self,
        progress: &mut Progress,
        site: usize,
        call: &Call,
        arrays: &[LaunchedArray],
        contents: &mut Vec<Digest>,
    ) -> Result<()> {
        let mut needed = 0;
        for array in &call.arrays {
            needed +=
                ((array.elements() + array.spare) * Mapping::records(&array.schema).element_bytes()) as u64;
        }
        let too_large =
            || Error::invalid(format_args!("its {needed} bytes of arrays do not fit; raise --max-bytes"));
        if needed > self.most_bytes {
            return Err(too_large());
        }
        let mut buffer = std::mem::take(&mut progress.buffer);
        for array in arrays {
            let records = Hashed::new((array.read_records)(&mut buffer)?);
            while progress.files.bytes_with(&records) > self.most_bytes {
                let given_up =
                    progress.selection_to_shrink(site).and_then(Selection::shed).ok_or_else(too_large)?;
                progress.files.release(given_up.contents);
            }
            progress.files.acquire(&records)?;
            contents.push(records.digest());
        }
        progress.buffer = buffer;
        Ok(())
    }

    pub fn save(&self) -> Result<()> {
        let progress = &mut *self.progress.lock();
        if progress.capture.trace.is_full() {
            progress.note("the trace ends early, since the run's launches do not repeat".to_owned());
        }
        agree_on_repeating(&mut progress.capture.sites);
        for site in 0..progress.selections.len() {
            progress.prune(site);
            let selection = &progress.selections[site];
            let CapturedSite { call, samples, .. } = &mut progress.capture.sites[site];
            *samples = selection.samples().cloned().collect();
            for sample in samples {
                sample.call.repeating = call.repeating;
            }
            if selection.len() > 0 && !selection.is_complete() {
                let name = &progress.capture.kernels[progress.capture.sites[site].kernel].name;
                let cause = if selection.is_at_limit() {
                    "its arguments have more values than there may be samples"
                } else {
                    "there was no room; raise --max-bytes, or free the disk"
                };
                progress.note(format!(
                    "kernel `{name}` lacks samples, so a variant that is wrong on only some launches may go \
                     unnoticed: {cause}"
                ));
            }
        }
        progress.capture.save(&self.directory)
    }
}
