//! What was chosen on a device, and why, as data.

use matog_runtime::__profiler::Mapping;
use serde::Serialize;

use crate::search::Configuration;

/// The fields that are serialised are the keys of `matog report --json`.
#[derive(Default, Serialize)]
pub(crate) struct Report {
    pub device: String,
    /// The costliest first.
    pub kernels: Vec<Kernel>,
    pub regions: Vec<Region>,
    #[serde(skip)]
    pub histories: Vec<ArrayHistory>,
    /// Each layout that an array is planned to have, with the names of those arrays.
    #[serde(skip)]
    pub layouts: Vec<(String, Mapping)>,
}

/// One kind of launch.
#[derive(Serialize)]
pub(crate) struct Kernel {
    pub name: String,
    pub threads: Vec<usize>,
    pub launches: u64,
    /// Its share of all kernels' time under the plan.
    pub share: f64,
    pub default_ms: f64,
    pub plan_ms: f64,
    /// The speed against the default, and its standard error as a fraction of it.
    pub gain: f64,
    pub noise: f64,
    /// The default settings in the layouts that were predicted to be best, and the fastest of all variants.
    pub predicted_ms: Option<f64>,
    pub fastest_ms: f64,
    /// `None` if the kernel could not be traced.
    pub memory: Option<Memory>,
    pub choice: Configuration,
    pub failed: Vec<Failed>,
    pub front: Vec<Point>,
    /// How the choice differs from the default.
    #[serde(skip)]
    pub changes: String,
    /// Every variant that ran, with its milliseconds.
    #[serde(skip)]
    pub measured: Vec<(Configuration, f64)>,
    /// A variant's milliseconds, and what the model predicts for it from the others.
    #[serde(skip)]
    pub predicted: Vec<[f64; 2]>,
    /// Milliseconds and millijoules of each variant whose energy is known.
    #[serde(skip)]
    pub energies: Vec<[f64; 2]>,
    #[serde(skip)]
    pub accesses: Vec<FieldAccess>,
}

/// What one launch loads from its arrays and stores to them, as a few traced blocks suggest.
#[derive(Serialize)]
pub(crate) struct Memory {
    pub useful_bytes: f64,
    /// The bytes of the sectors or cache lines that hold those, in the default layouts and in the plan's.
    pub default_bytes: f64,
    pub plan_bytes: f64,
    /// The plan's bytes in a second, over those of a copy.
    pub bandwidth_share: Option<f64>,
    /// For each array, how the elements of neighbouring threads relate.
    pub patterns: std::collections::BTreeMap<String, &'static str>,
}

#[derive(Serialize)]
pub(crate) struct Failed {
    pub configuration: Configuration,
    #[serde(skip)]
    pub changes: String,
    pub reason: String,
}

/// A variant that no other beats in every objective.
#[derive(Serialize)]
pub(crate) struct Point {
    pub id: String,
    pub ms: f64,
    pub joules: f64,
    pub watts: f64,
    pub chosen: bool,
    pub configuration: Configuration,
    #[serde(skip)]
    pub changes: String,
}

/// A region on one input.
#[derive(Serialize)]
pub(crate) struct Region {
    pub name: String,
    pub size: usize,
    /// The fastest first, and any that failed last.
    pub tried: Vec<Attempt>,
}

#[derive(Serialize)]
pub(crate) struct Attempt {
    pub choices: std::collections::BTreeMap<String, String>,
    pub ms: Option<f64>,
    pub chosen: bool,
    pub failure: Option<String>,
}

/// What a kernel does with the fields of one argument.
pub(crate) struct FieldAccess {
    pub argument: String,
    pub element: String,
    /// Each field, with `"reads"`, `"writes"` or nothing.
    pub fields: Vec<(String, &'static str)>,
}

/// The layouts over time of an array of the latest run.
pub(crate) struct ArrayHistory {
    pub name: String,
    pub spans: Vec<Span>,
}

/// The launches and transfers during which an array has one layout.
pub(crate) struct Span {
    pub layout: String,
    pub start: usize,
    pub end: usize,
}
