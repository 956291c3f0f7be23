//! What the tuner and a worker say to each other: one line of JSON for each message.

use std::io::Write;
use std::path::PathBuf;

use matog_runtime::__profiler::{Properties, Variant};
use matog_runtime::{ErrorKind, Layout};
use serde::{Deserialize, Serialize};

use crate::measurement::{Failure, FailureKind};

/// How the name starts of the directory that is a worker's `TMPDIR`. Whichever end lives longer deletes it.
pub(super) const SCRATCH: &str = "matog-worker-";

/// The arguments of a worker process.
#[derive(Clone, Copy, clap::Args)]
pub(crate) struct WorkerOptions {
    /// The device to open
    #[arg(long, default_value_t = 0)]
    pub ordinal: usize,
    /// Other workers may be timing while this one compiles
    #[arg(long)]
    pub shares_cpu: bool,
}

/// A sampled launch in a capture.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct SampleId {
    pub capture: PathBuf,
    pub site: usize,
    pub sample: usize,
}

/// A fast variant that is timed in place of a slow base.
#[derive(Serialize, Deserialize)]
pub(crate) struct StandIn {
    pub variant: Variant,
    /// Its time over the base's.
    pub ratio: f64,
}

/// How a launch is timed.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Conditions {
    /// Only about this share of the grid runs, and its time is scaled to the whole.
    pub share: Option<f64>,
    pub cache: Cache,
    /// A bit for each array whose old contents the kernel does not read, so that it need not be restored.
    pub unrestored: u64,
}

/// What the cache holds when a launch is timed.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(crate) enum Cache {
    /// What the same launch has just left there.
    Warm,
    /// None of its arrays.
    Cold,
    /// It makes no difference.
    Any,
}

/// Each is answered with the type that it names.
#[derive(Serialize, Deserialize)]
pub(crate) enum Request {
    /// [`Machine`].
    Describe,
    /// `()`. Compiles what the next two requests need for these samples, on all cores.
    Prepare(Vec<SampleId>),
    /// [`Baseline`]. The worker finds this out before any other work on a sample.
    Baseline(SampleId),
    /// `Vec<Option<Accesses>>`, for each distinct array. It is empty if the CPU cannot run the kernel.
    Trace(SampleId),
    /// `Vec<Option<Failure>>`. Compiles on all cores.
    Compile(SampleId, Vec<Variant>),
    /// `()`. Runs the variant once, and compares its output.
    Check(SampleId, Box<Variant>),
    /// `Vec<Vec<[f64; 2]>>`: the rounds of each variant.
    Time {
        sample: SampleId,
        variants: Vec<Variant>,
        rounds: usize,
        /// If this is given, a variant that is far slower is dropped early.
        best_ratio: Option<f64>,
        stand_in: Option<Box<StandIn>>,
        conditions: Conditions,
    },
    /// `f64`: the joules of one launch.
    Energy(SampleId, Box<Variant>),
    /// `f64`: the seconds to copy this many bytes within the device.
    TimeCopy(usize),
    /// `Vec<Option<f64>>`: the seconds to convert one of the sample's arrays, for each pair from and to.
    TimeConversions { sample: SampleId, array: usize, pairs: Vec<[Layout; 2]> },
}

#[derive(Serialize, Deserialize)]
pub(crate) enum Reply {
    /// A kernel is about to run. If it is a variant, the base took this many seconds.
    Running(Option<f64>),
    /// No kernel of the user's is running.
    Working,
    Done(Result<serde_json::Value, Failure>),
}

/// The worker's device.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Machine {
    pub properties: Properties,
    pub compiler: String,
    /// The size of its last cache. An older store has none.
    #[serde(default)]
    pub cache_bytes: usize,
}

impl Machine {
    /// What its measurements are kept under.
    pub fn key(&self) -> String {
        format!("{} with {}", self.properties.name, self.compiler)
    }
}

/// How the base variant behaves on a sample.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Baseline {
    /// The leaves that the kernel uses, for each distinct array.
    pub touched: Vec<Vec<usize>>,
    /// Those of them that it left unchanged, which are the ones that it may gather.
    pub only_read: Vec<Vec<usize>>,
    /// It changes no array that is compared.
    pub writes_nothing: bool,
    /// Every float that it changes becomes NaN.
    pub writes_only_nan: bool,
    /// How its output differed between two runs.
    pub unsteady: Option<String>,
    /// The second of those runs, by the clock.
    #[serde(default)]
    pub seconds: Option<f64>,
}

/// An error in the worker, as the tuner is told of it.
pub(super) fn failure(error: &anyhow::Error) -> Failure {
    let kind = match error.downcast_ref().map(matog_runtime::Error::kind) {
        Some(ErrorKind::Compile | ErrorKind::Unsupported) => FailureKind::Compile,
        Some(ErrorKind::File | ErrorKind::Unavailable) => FailureKind::Environment,
        Some(ErrorKind::OutOfMemory) => FailureKind::Machine,
        _ => FailureKind::Fault,
    };
    Failure::diagnose(kind, error)
}

pub(super) fn send(mut stream: impl Write, message: &impl Serialize) -> std::io::Result<()> {
    let mut line = serde_json::to_vec(message)?;
    line.push(b'\n');
    stream.write_all(&line)
}
