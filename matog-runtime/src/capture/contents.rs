//! What a capture holds.

use std::sync::Arc;

use super::trace::{Event, Trace};
use crate::file::{Digest, named_entries};
use crate::layout::Layout;
use crate::plan::Observed;
use crate::schema::Schema;
use crate::variant::{Call, KernelSpec};

/// One device's part of a run.
#[derive(Default)]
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
    /// The name of the device's model. It is empty in a capture of an older matog.
    pub device: String,
}
named_entries!(Capture, required: [], defaulted: [kernels, declarations, sites, trace, notes, device]);

/// Arrays of one name, type and rank, and about one size.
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
named_entries!(Declaration, required: [name, schema, extents], defaulted: [elements, layouts, observed]);

/// Launches of one kernel and signature, whose sizes and declared values are within a factor of two.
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
named_entries!(CapturedSite, required: [kernel, call], defaulted: [observed, limits, launches, samples]);

/// A launch with its arrays as they were before it.
#[derive(Clone, Debug)]
pub struct Sample {
    /// The launch.
    pub call: Call,
    /// The values that were declared then.
    pub observed: Observed,
    /// The digest of each distinct array's records.
    pub contents: Vec<Digest>,
}
named_entries!(Sample, required: [call], defaulted: [observed, contents]);

impl Sample {
    /// Its identity in profile stores.
    pub fn id(&self) -> Digest {
        Digest::of(&(self.call.identity(), &self.observed, &self.contents))
    }
}

/// What inputs of one kind share: their sizes and declared values, each to a power of two.
pub fn kind(sizes: impl IntoIterator<Item = usize>, observed: &Observed) -> Digest {
    let sizes = Vec::from_iter(sizes.into_iter().map(|size| size.max(1).ilog2()));
    // A float's sign and exponent.
    let values = Vec::from_iter(observed.iter().map(|(name, value)| (name, value.to_bits() >> 52)));
    Digest::of(&(sizes, values))
}

impl Capture {
    /// Whether every index is in bounds.
    pub(super) fn is_sound(&self) -> bool {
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
            Event::Transfer { .. } | Event::Clone { .. } | Event::Loan { .. } => true,
            Event::Launch { site, arrays } => {
                self.sites.get(*site as usize).is_some_and(|site| site.limits.len() == arrays.len())
            }
        };
        self.sites.iter().all(site) && self.trace.is_sound() && self.trace.distinct().all(event)
    }
}
