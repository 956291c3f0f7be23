//! The captures of a directory, with launches of one kind merged across runs.

use std::collections::HashMap;
use std::path::Path;

use anyhow::{Context, Result};
use matog_runtime::__profiler::{
    ArrayShape, Call, Capture, Digest, Language, Mapping, Observed, Program, Properties, Schema, Variant,
    kind,
};
use matog_runtime::Layout;

use crate::directory::{CaptureFile, Directory};
use crate::worker::SampleId;

/// A site takes all samples of one run after another, the latest first, until it has this many.
const ENOUGH_SAMPLES: usize = 32;

/// So many samples of each site identify a workload. Stored digests depend on this number.
const IDENTIFYING_SAMPLES: usize = 6;

/// A layout's padding may not take an array past this many times its size.
const MAX_GROWTH: usize = 2;

/// An element type and a rank. Arrays of one type can have the same layouts.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct ArrayType {
    pub schema: Digest,
    pub rank: usize,
}

impl ArrayType {
    pub fn of(schema: &Schema, extents: &[usize]) -> Self {
        Self { schema: schema.id, rank: extents.len() }
    }
}

#[derive(Clone)]
pub(crate) struct Sample {
    pub id: SampleId,
    pub call: Call,
    pub observed: Observed,
    /// The hash of the call and of the arrays' contents.
    pub digest: Digest,
}

/// Launches of one kernel, signature and size, by one command.
pub(crate) struct ProfiledSite {
    /// Leaves out the arrays' contents, so that an edit to one kernel keeps the others' timings.
    pub key: Digest,
    /// The same, whatever values beside their defaults the kernel's parameters have.
    pub lineage: Digest,
    /// It is the launch of a T1 file, and not of a program.
    pub is_from_t1: bool,
    pub program: Program,
    pub signature: Digest,
    pub call: Call,
    pub limits: Vec<Vec<Layout>>,
    /// Their number in the latest run that has them, on all its devices.
    pub launches: u64,
    /// The latest first.
    pub samples: Vec<Sample>,
}

/// Whether a layout's padding keeps an array within [`MAX_GROWTH`] times its size.
fn has_modest_padding(shape: &ArrayShape, layout: &Layout) -> bool {
    let bytes = |layout: &Layout| {
        let mapping = Mapping::new(&shape.schema, shape.extents.len(), layout).ok()?;
        Some(mapping.geometry(&shape.extents).ok()?.bytes)
    };
    match (bytes(layout), bytes(&Layout::soa())) {
        (Some(padded), Some(packed)) => padded <= MAX_GROWTH * packed,
        _ => false,
    }
}

impl ProfiledSite {
    /// Whether the kernel's restrictions and the arrays' limits allow a variant of one of its calls.
    pub fn permits(&self, call: &Call, variant: &Variant, device: &Properties) -> bool {
        let permits_layout = |array: usize| {
            let limit = &self.limits[array];
            let layout = &variant.layouts[array];
            if limit.is_empty() {
                *layout == Layout::soa() || has_modest_padding(&call.arrays[array], layout)
            } else {
                limit.contains(layout)
            }
        };
        self.program.shape(call, &variant.settings, device).is_ok()
            && (0..call.arrays.len()).all(permits_layout)
    }
}

pub(crate) struct Run {
    pub capture: Capture,
    /// The index in [`Workload::sites`] of each of the capture's sites.
    pub sites: Vec<usize>,
}

#[derive(Default)]
pub(crate) struct Workload {
    /// The latest first.
    pub runs: Vec<Run>,
    pub sites: Vec<ProfiledSite>,
}

impl Workload {
    pub fn load(directory: &Directory, language: Option<Language>) -> Result<Self> {
        Self::of(directory.captures()?, language)
    }

    /// Identifies the launches and their samples.
    pub fn digest(&self) -> Digest {
        let samples = |site: &ProfiledSite| {
            Vec::from_iter(site.samples.iter().take(IDENTIFYING_SAMPLES).map(|sample| sample.digest))
        };
        Digest::of(&Vec::from_iter(self.sites.iter().map(|site| (site.key, samples(site)))))
    }

    /// Merges captures, which come oldest first. One is left out if its kernels are in another language, or if its
    /// command has been captured again since an edit to one of them.
    pub fn of(files: Vec<CaptureFile>, language: Option<Language>) -> Result<Self> {
        let mut builder = Builder::default();
        for file in files.iter().rev() {
            let mut capture = Capture::load(&file.path)?;
            if let Some(language) = language
                && capture.kernels.iter().any(|kernel| kernel.language() != language)
            {
                continue;
            }
            if builder.note_versions(file, &mut capture)? {
                builder.add(file, capture)?;
            }
        }
        Ok(builder.workload)
    }
}

/// The latest run that has a kernel of some name, and that kernel's versions there.
struct LatestVersions<'a> {
    run: &'a Path,
    versions: Vec<Digest>,
}

/// Builds a workload from captures that come latest first.
#[derive(Default)]
struct Builder<'a> {
    workload: Workload,
    /// The index of each of the workload's sites, by its key.
    indices: HashMap<Digest, usize>,
    /// For each of the workload's sites, the latest run that has it.
    latest_runs: Vec<&'a Path>,
    /// By the command and the kernel's name.
    latest_versions: HashMap<(&'a [u8], String), LatestVersions<'a>>,
    /// A later capture identifies kernels by what they reach. Older ones then do too, so that their launches join its.
    knows_kernels_by_reach: bool,
}

impl<'a> Builder<'a> {
    /// Returns whether all of the capture's kernels are as the latest run of its command has them.
    fn note_versions(&mut self, file: &'a CaptureFile, capture: &mut Capture) -> Result<bool> {
        let mut is_current = true;
        for kernel in &mut capture.kernels {
            self.knows_kernels_by_reach |= kernel.is_known_by_reach;
            kernel.is_known_by_reach = self.knows_kernels_by_reach;
            let version =
                Program::new(kernel.clone()).with_context(|| file.path.display().to_string())?.version();
            let entry = self.latest_versions.entry((&file.command, kernel.name.clone()));
            let latest = entry.or_insert(LatestVersions { run: file.run(), versions: Vec::new() });
            if latest.run == file.run() {
                latest.versions.push(version);
            }
            is_current &= latest.versions.contains(&version);
        }
        Ok(is_current)
    }

    fn add(&mut self, file: &'a CaptureFile, capture: Capture) -> Result<()> {
        let mut sites = Vec::new();
        for index in 0..capture.sites.len() {
            let merged = self.merge_site(file, &capture, index)?;
            self.add_samples(file, &capture, index, merged);
            sites.push(merged);
        }
        self.workload.runs.push(Run { capture, sites });
        Ok(())
    }

    /// The index in the workload of one of the capture's sites, which is added if it is new.
    fn merge_site(&mut self, file: &'a CaptureFile, capture: &Capture, index: usize) -> Result<usize> {
        let site = &capture.sites[index];
        let spec = capture.kernels[site.kernel].clone();
        let program = Program::new(spec).with_context(|| file.path.display().to_string())?;
        let signature = site.call.signature(program.id);
        // Stores keep their measurements under this key, so what it hashes must not change.
        let key_for = |signature: Digest| {
            let arrays = Vec::from_iter(site.call.arrays.iter().map(ArrayShape::identity));
            Digest::of(&(
                &file.command,
                signature,
                &site.limits,
                &site.call.size,
                arrays,
                kind([], &site.observed),
            ))
        };
        let key = key_for(signature);
        if let Some(&known) = self.indices.get(&key) {
            if self.latest_runs[known] == file.run() {
                let launches = &mut self.workload.sites[known].launches;
                *launches = launches.saturating_add(site.launches);
            }
            return Ok(known);
        }
        let new = self.workload.sites.len();
        self.indices.insert(key, new);
        self.latest_runs.push(file.run());
        self.workload.sites.push(ProfiledSite {
            key,
            lineage: key_for(site.call.signature(program.lineage())),
            is_from_t1: file.t1_file().is_some(),
            program,
            signature,
            call: site.call.clone(),
            limits: site.limits.clone(),
            launches: site.launches,
            samples: Vec::new(),
        });
        Ok(new)
    }

    /// Gives the workload's site `merged` the samples of the capture's site `index` that it lacks.
    fn add_samples(&mut self, file: &CaptureFile, capture: &Capture, index: usize, merged: usize) {
        let samples = &mut self.workload.sites[merged].samples;
        if samples.len() >= ENOUGH_SAMPLES && self.latest_runs[merged] != file.run() {
            return;
        }
        for (number, sample) in capture.sites[index].samples.iter().enumerate().rev() {
            let digest = sample.id();
            if samples.iter().all(|known| known.digest != digest) {
                samples.push(Sample {
                    id: SampleId { capture: file.path.clone(), site: index, sample: number },
                    call: sample.call.clone(),
                    observed: sample.observed.clone(),
                    digest,
                });
            }
        }
    }
}
