//! The part of a plan for one kernel.
//!
//! A *site* is a kernel on one kind of input, at about one size.

use serde::{Deserialize, Serialize};

use super::tree::{Node, Tree};
use crate::file::{Digest, named_entries};
use crate::variant::{Settings, Size};

/// How to run one kernel on arguments of one signature.
#[derive(Clone, Debug)]
pub struct KernelPlan {
    /// The kernel's name.
    pub name: String,
    /// See [`Call::signature`](crate::variant::Call::signature).
    pub signature: Digest,
    /// The element type and rank of each distinct array.
    pub families: Vec<(Digest, usize)>,
    /// One for each input that was measured.
    pub sites: Vec<SitePlan>,
    /// Which of those a launch is like.
    pub tree: Tree<Leaf>,
    /// See [`Call::repeating`](crate::variant::Call::repeating).
    pub repeating: u64,
    /// The [constants](crate::variant::Call::constants_ids) with which a profile has compared the output.
    pub verified_constants: Vec<Digest>,
}
named_entries!(
    KernelPlan,
    required: [name, signature, tree],
    defaulted: [families, sites, repeating, verified_constants],
);

/// The sites for one kind of input, as indices. Of two that are equally near a launch, the first is taken.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Leaf {
    /// Those whose choices suit every input of the kind.
    pub general: Vec<usize>,
    /// Those whose choices are only for launches of their own size.
    pub particular: Vec<usize>,
}

/// The costs of a kernel on one input.
#[derive(Clone, Debug)]
pub struct SitePlan {
    /// The size that was measured.
    pub size: Size,
    /// Each has other layouts. The fastest come first.
    pub choices: Vec<Choice>,
    /// For each distinct array, or for none.
    pub forecasts: Vec<Vec<Forecast>>,
    /// The profiler searched it. Otherwise a run learned it, and the next may go on exploring.
    pub profiled: bool,
}
named_entries!(SitePlan, required: [size], defaulted: [choices, forecasts, profiled]);

/// One way to run a launch.
#[derive(Clone, Debug)]
pub struct Choice {
    /// For each distinct array, an index into its family's layouts.
    pub layouts: Vec<u8>,
    /// Settings that were verified or allowed, or `None` for the kernel's defaults.
    pub settings: Option<Settings>,
    /// Its time. Infinite if the kernel failed in these layouts.
    pub seconds: f64,
    /// The measured runs would use it.
    pub scheduled: bool,
}
named_entries!(Choice, required: [layouts, seconds], defaulted: [settings, scheduled]);

/// An array's place in a kernel's arguments.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Use {
    /// The kernel and its arguments' types.
    pub signature: Digest,
    /// The index among the distinct arrays.
    pub array: usize,
}

/// What tends to follow for an array at a launch.
#[derive(Clone, Debug)]
pub struct Forecast {
    /// The use that came just before, or `None` for the array's first use.
    pub previous: Option<Use>,
    /// For each layout, the typical cost of this launch and all later ones if they are scheduled at their
    /// best: in seconds for each element, above the least.
    pub costs: Vec<f64>,
}
named_entries!(Forecast, required: [], defaulted: [previous, costs]);

impl KernelPlan {
    /// The site that a launch of this size takes, among those of a leaf.
    pub(crate) fn site(&self, leaf: usize, size: Size) -> Option<usize> {
        let Node::Leaf(leaf) = &self.tree.nodes[leaf] else { return None };
        leaf.nearest(size, |site| self.sites[site].size)
    }
}

impl Leaf {
    /// The site that is nearest in size, by ratio.
    pub fn nearest(&self, size: Size, size_of: impl Fn(usize) -> Size) -> Option<usize> {
        let own = self.particular.iter().filter(|&&site| size_of(site).bucket() == size.bucket());
        let distance = |site: &usize| {
            let other = size_of(*site);
            let apart = |a: u64, b: u64| (a.max(1) as f64 / b.max(1) as f64).ln().abs();
            apart(other.threads, size.threads) + apart(other.elements, size.elements)
        };
        self.general.iter().chain(own).copied().min_by(|a, b| distance(a).total_cmp(&distance(b)))
    }
}
