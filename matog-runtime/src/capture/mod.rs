//! What a run leaves for the profiler: its trace, and the arguments of some launches.
//!
//! Each device that the run opens gets a directory. It holds the file `capture`, and an `.array` file for
//! each distinct array that was sampled, named by its digest.

mod files;
mod recorder;
mod selection;
mod trace;
mod values;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

pub(crate) use self::recorder::Recorder;
pub use self::trace::{Event, Trace};
use crate::file::{Digest, Format};
use crate::kernel::{Call, KernelSpec};
use crate::layout::Layout;
use crate::plan::Observed;
use crate::schema::Schema;
use crate::{Error, Result};

/// Names the directory to capture into.
pub const CAPTURE_VARIABLE: &str = "MATOG_CAPTURE";
/// Bounds the bytes of sampled arrays.
pub const CAPTURE_BYTES_VARIABLE: &str = "MATOG_CAPTURE_BYTES";
/// The bound where none is given.
pub const DEFAULT_CAPTURE_BYTES: u64 = 4 << 30;

const CAPTURE: Format = Format { name: "capture", magic: *b"MATOGCAP", version: 1 };
const RECORDS: Format = Format { name: "captured array", magic: *b"MATOGARR", version: 1 };

/// One device's part of a run.
#[derive(Default, Serialize, Deserialize)]
pub struct Capture {
    /// The kernels that were launched.
    pub kernels: Vec<KernelSpec>,
    /// The kinds of array that were made.
    pub declarations: Vec<Declaration>,
    /// The kinds of launch.
    pub sites: Vec<CapturedSite>,
    /// What happened.
    pub trace: Trace,
    /// What was left out, and why.
    pub notes: Vec<String>,
}

/// Arrays of one name, type and rank, and about one size.
#[derive(Serialize, Deserialize)]
pub struct Declaration {
    /// Their name.
    pub name: String,
    /// Their element type.
    pub schema: Arc<Schema>,
    /// The extents of the first.
    pub extents: Vec<usize>,
    /// The most elements that any had room for.
    pub elements: usize,
    /// The layouts that the program gave any of them.
    pub layouts: Vec<Layout>,
    /// The values that were declared when it was made.
    pub observed: Observed,
}

/// Launches of one kernel and signature, whose sizes and declared values are within a factor of two.
#[derive(Serialize, Deserialize)]
pub struct CapturedSite {
    /// An index into [`Capture::kernels`].
    pub kernel: usize,
    /// The first of them.
    pub call: Call,
    /// The values that were declared then.
    pub observed: Observed,
    /// The layouts that each distinct array was limited to, if any.
    pub limits: Vec<Vec<Layout>>,
    /// How many there were.
    pub launches: u64,
    /// The last is a late and typical launch. There is none if the arguments did not fit.
    pub samples: Vec<Sample>,
}

/// A launch with its arrays as they were before it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Sample {
    /// The launch.
    pub call: Call,
    /// The values that were declared then.
    pub observed: Observed,
    /// The digest of each distinct array's records.
    pub contents: Vec<Digest>,
}

impl Sample {
    /// Its identity in profile stores.
    pub fn id(&self) -> Digest {
        Digest::of(self)
    }
}

/// What inputs of one kind share: their sizes and declared values, each to a power of two.
pub fn kind(sizes: impl IntoIterator<Item = usize>, observed: &Observed) -> Digest {
    let sizes = Vec::from_iter(sizes.into_iter().map(|size| size.max(1).ilog2()));
    // A float's sign and exponent.
    let values = Vec::from_iter(observed.iter().map(|(name, value)| (name, value.to_bits() >> 52)));
    Digest::of(&(sizes, values))
}

fn records_path(directory: &Path, contents: Digest) -> PathBuf {
    directory.join(format!("{contents}.array"))
}

/// Reads the records of a sampled array.
pub fn load_records(directory: &Path, contents: Digest) -> Result<Vec<u8>> {
    RECORDS.read(&records_path(directory, contents))
}

impl Capture {
    /// The name of the file in a capture's directory.
    pub const FILE: &str = "capture";

    /// Reads the capture in a directory.
    pub fn load(directory: &Path) -> Result<Self> {
        let path = &directory.join(Self::FILE);
        let capture: Self = CAPTURE.load(path)?;
        capture.is_sound().then_some(capture).ok_or_else(|| Error::file(path, "the capture is malformed"))
    }

    /// Whether every index is in bounds.
    fn is_sound(&self) -> bool {
        let site = |site: &CapturedSite| {
            let sample = |sample: &Sample| {
                sample.call.is_sound()
                    && sample.call.has_types_of(&site.call)
                    && sample.contents.len() == site.call.arrays.len()
            };
            site.kernel < self.kernels.len()
                && site.call.is_sound()
                && site.limits.len() == site.call.arrays.len()
                && site.samples.iter().all(sample)
        };
        let event = |event: &Event| match event {
            Event::Creation { declaration, .. } => (*declaration as usize) < self.declarations.len(),
            Event::Transfer { .. } => true,
            Event::Launch { site, arrays } => {
                self.sites.get(*site as usize).is_some_and(|site| site.limits.len() == arrays.len())
            }
        };
        self.sites.iter().all(site) && self.trace.is_sound() && self.trace.distinct().all(event)
    }
}
