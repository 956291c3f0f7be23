//! The captures of a directory, with launches of one kind merged across runs.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result};
use matog_runtime::__profiler::{
    ArrayShape, Call, Capture, Digest, Language, Mapping, Observed, Program, Properties, Schema, Variant,
    kind,
};
use matog_runtime::Layout;

use crate::directory::Directory;
use crate::worker::SampleId;

/// A site takes all samples of one run after another, the latest first, until it has this many.
const ENOUGH_SAMPLES: usize = 32;

/// So many samples of each site identify a workload. Stored digests depend on this number.
const IDENTIFYING_SAMPLES: usize = 6;

/// A layout's padding may not take an array past this many times its size.
const MAX_GROWTH: usize = 2;

/// An element type and a rank.
pub(super) type FamilyId = (Digest, usize);

pub(super) fn family_id(schema: &Arc<Schema>, extents: &[usize]) -> FamilyId {
    (schema.id, extents.len())
}

#[derive(Clone)]
pub(crate) struct Sample {
    pub id: SampleId,
    pub call: Call,
    pub observed: Observed,
    /// Of the call and the arrays' contents.
    pub digest: Digest,
}

/// Launches of one kernel, signature and size, by one command.
pub(crate) struct ProfiledSite {
    /// Leaves out the arrays' contents, so that an edit to one kernel keeps the others' timings.
    pub key: Digest,
    pub program: Program,
    pub signature: Digest,
    pub call: Call,
    pub limits: Vec<Vec<Layout>>,
    /// In the latest run that has them.
    pub launches: u64,
    /// The latest first.
    pub samples: Vec<Sample>,
}

impl ProfiledSite {
    /// Whether the kernel's restrictions and the arrays' limits allow a variant of one of its calls.
    pub fn permits(&self, call: &Call, variant: &Variant, device: &Properties) -> bool {
        let suits = |array: usize| {
            let shape = &call.arrays[array];
            let limit = &self.limits[array];
            let layout = &variant.layouts[array];
            let bytes = |layout: &Layout| {
                Mapping::new(&shape.schema, shape.extents.len(), layout)
                    .and_then(|m| m.geometry(&shape.extents))
            };
            let modest = || {
                bytes(layout)
                    .ok()
                    .zip(bytes(&Layout::soa()).ok())
                    .is_some_and(|(a, b)| a.bytes <= MAX_GROWTH * b.bytes)
            };
            if limit.is_empty() { *layout == Layout::soa() || modest() } else { limit.contains(layout) }
        };
        self.program.shape(call, &variant.settings, device).is_ok() && (0..call.arrays.len()).all(suits)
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

    /// From each capture's command and directory, oldest first. One is left out if its kernels are in another
    /// language, or if its command has been captured again since an edit to one of them.
    pub fn of(captures: Vec<(Vec<u8>, PathBuf)>, language: Option<Language>) -> Result<Self> {
        let mut workload = Self::default();
        let mut known = HashMap::new();
        // For each command and kernel's name: the latest run that has it, and its versions there.
        let mut versions = HashMap::<_, (PathBuf, Vec<Digest>)>::new();
        // For each site, the latest run that has it. A run has a capture for each of its devices.
        let mut latest_runs = Vec::new();
        for (command, path) in captures.into_iter().rev() {
            let run = path.parent().unwrap_or(&path);
            let capture = Capture::load(&path)?;
            let mut sites = Vec::new();
            let mut is_outdated = false;
            if capture
                .kernels
                .iter()
                .any(|kernel| language.is_some_and(|language| kernel.language() != language))
            {
                continue;
            }
            for kernel in &capture.kernels {
                let version = kernel.version();
                let (latest, current) = versions
                    .entry((command.clone(), kernel.name.clone()))
                    .or_insert((run.to_owned(), Vec::new()));
                current.extend((latest == run).then_some(version));
                is_outdated |= !current.contains(&version);
            }
            if is_outdated {
                continue;
            }
            for (index, site) in capture.sites.iter().enumerate() {
                let program = Program::new(capture.kernels[site.kernel].clone())
                    .with_context(|| path.display().to_string())?;
                let call = site.call.clone();
                let signature = site.call.signature(program.id);
                let key = Digest::of(&(
                    &command,
                    signature,
                    &site.limits,
                    &call.size,
                    Vec::from_iter(call.arrays.iter().map(ArrayShape::identity)),
                    kind([], &site.observed),
                ));
                let merged = *known.entry(key).or_insert_with(|| {
                    let limits = site.limits.clone();
                    let launches = site.launches;
                    workload.sites.push(ProfiledSite {
                        key,
                        program,
                        signature,
                        call,
                        limits,
                        launches,
                        samples: Vec::new(),
                    });
                    latest_runs.push(run.to_owned());
                    workload.sites.len() - 1
                });
                let samples = &mut workload.sites[merged].samples;
                let is_wanted = samples.len() < ENOUGH_SAMPLES || latest_runs[merged] == run;
                for (number, sample) in site.samples.iter().enumerate().rev() {
                    let id = SampleId { capture: path.clone(), site: index, sample: number };
                    let digest = sample.id();
                    if is_wanted && samples.iter().all(|known| known.digest != digest) {
                        samples.push(Sample {
                            id,
                            call: sample.call.clone(),
                            observed: sample.observed.clone(),
                            digest,
                        });
                    }
                }
                sites.push(merged);
            }
            workload.runs.push(Run { capture, sites });
        }
        Ok(workload)
    }
}
