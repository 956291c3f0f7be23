//! What the profiler, or an earlier run, tells the runtime: costs, and the variants that may run.

mod borrow;
mod tree;
mod verdicts;

use std::collections::BTreeMap;
use std::path::Path;

use serde::{Deserialize, Serialize};

pub use self::tree::{Feature, Node, Observed, Tree};
use crate::backend::Properties;
use crate::file::{Digest, Format, decode};
use crate::kernel::{Call, Settings};
use crate::layout::{Layout, has_choice};
use crate::region::Assignment;
use crate::{Backend, Error, ErrorKind, Result};

const PLAN: Format = Format { name: "plan", magic: *b"MATOGPLN", version: 1 };

/// The most layouts in a family. An index of this value stands for any layout that is not listed.
pub const MAX_LAYOUTS: usize = 15;

/// The contents of a plan file.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Plan {
    /// One for each device that it was tuned on.
    pub sections: Vec<Section>,
    /// One for each architecture that code was embedded for.
    pub code: Vec<Bundle>,
}

/// Compiled code for one architecture.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Bundle {
    /// What loads it.
    pub backend: Backend,
    /// As the user named it.
    pub architecture: String,
    /// A device must have all of these.
    pub features: Vec<String>,
    /// By the keys of their units.
    pub images: BTreeMap<Digest, Vec<u8>>,
}

impl Bundle {
    pub(crate) fn runs_on(&self, device: &Properties) -> bool {
        self.backend == device.backend
            && self.features.iter().all(|feature| device.features.contains(feature))
    }
}

/// The plan for one model of device.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Section {
    /// What it was tuned on. It is found by the name.
    pub device: Properties,
    /// Its costs are not times, so the runtime must not look for anything faster.
    pub is_fixed: bool,
    /// The program's own choices.
    pub regions: Vec<RegionPlan>,
    /// The seconds that a conversion takes however small the array is.
    pub overhead: f64,
    /// One for each element type and rank.
    pub families: Vec<Family>,
    /// The first layouts of arrays.
    pub initial_layouts: Vec<InitialLayout>,
    /// One for each kernel and signature that was measured.
    pub kernels: Vec<KernelPlan>,
    /// The signatures of those that were captured, but could not be tuned.
    pub untuned: Vec<Digest>,
}

/// The choices in the regions of one name.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RegionPlan {
    /// Empty for the whole program.
    pub name: String,
    /// By the declared values, and by the region's size as an array's length.
    pub choices: Tree<Assignment>,
}

/// The layouts that the arrays of one element type and rank move between.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Family {
    /// The element type's identity.
    pub schema: Digest,
    /// The number of dimensions.
    pub rank: usize,
    /// The rest of the plan names these by their indices.
    pub layouts: Vec<Layout>,
    /// `prices[from][to]` is a conversion's seconds for each element.
    pub prices: Vec<Vec<f64>>,
}

/// The first layout of the arrays that have one name and family.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct InitialLayout {
    /// The name.
    pub name: String,
    /// An index into [`Section::families`].
    pub family: usize,
    /// The layout, by the array's extents and the declared values.
    pub layouts: Tree<u8>,
}

/// How to run one kernel on arguments of one signature.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct KernelPlan {
    /// The kernel's name.
    pub name: String,
    /// See [`Call::signature`].
    pub signature: Digest,
    /// The element type and rank of each distinct array.
    pub families: Vec<(Digest, usize)>,
    /// One for each input that was measured.
    pub sites: Vec<SitePlan>,
    /// Which of those a launch is like.
    pub tree: Tree<Leaf>,
}

/// The sites for one kind of input, as indices. Of two that are equally near a launch, the first is taken.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Leaf {
    /// Those whose choices suit every input of the kind.
    pub general: Vec<usize>,
    /// Those whose choices are only for launches of their own size.
    pub particular: Vec<usize>,
}

/// How large a launch is.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Size {
    /// The threads asked for.
    pub threads: u64,
    /// The elements of all its arrays.
    pub elements: u64,
}

/// The costs of a kernel on one input.
#[derive(Clone, Debug, Serialize, Deserialize)]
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

/// One way to run a launch.
#[derive(Clone, Debug, Serialize, Deserialize)]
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

/// An array's place in a kernel's arguments.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Use {
    /// The kernel and its arguments' types.
    pub signature: Digest,
    /// The index among the distinct arrays.
    pub array: usize,
}

/// What tends to follow for an array at a launch.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Forecast {
    /// The use that came just before, or `None` for the array's birth.
    pub previous: Option<Use>,
    /// For each layout, the typical cost of this launch and all later ones if they are scheduled at their
    /// best: in seconds for each element, above the least.
    pub costs: Vec<f64>,
}

impl Plan {
    /// Reads a plan file.
    pub fn load(path: &Path) -> Result<Self> {
        PLAN.load::<Self>(path)?.checked().map_err(|error| Error::file(path, error))
    }

    /// Reads the plan that is about to be replaced. Fails if the file holds anything else.
    pub fn load_or_empty(path: &Path) -> Result<Self> {
        let is_blank = path.metadata().map_or(true, |file| file.is_file() && file.len() == 0);
        if is_blank { Ok(Self::default()) } else { Self::load(path) }
    }

    /// Reads a plan file's contents.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        decode::<Self>(PLAN.open(bytes)?)?.checked()
    }

    /// Adds a section in place of any for the same device.
    pub fn insert(&mut self, section: Section) {
        self.sections.retain(|other| other.device.name != section.device.name);
        self.sections.push(section);
    }

    /// Writes a plan file atomically.
    pub fn save(&self, path: &Path) -> Result<()> {
        PLAN.save(path, self)
    }

    fn checked(self) -> Result<Self> {
        let malformed = || Error::new(ErrorKind::File, "the plan is malformed; run `matog tune` again");
        self.sections.iter().all(Section::is_sound).then_some(self).ok_or_else(malformed)
    }
}

impl Section {
    /// Whether following it indexes nothing out of bounds, and meets no negative price.
    fn is_sound(&self) -> bool {
        let family = |Family { layouts, prices, .. }: &Family| {
            let row = |row: &Vec<f64>| row.len() == layouts.len() && row.iter().all(|price| *price >= 0.0);
            layouts.len() <= MAX_LAYOUTS && prices.len() == layouts.len() && prices.iter().all(row)
        };
        let birth = |birth: &InitialLayout| {
            let count = self.families.get(birth.family).map_or(0, |family| family.layouts.len());
            birth.layouts.is_sound(|&layout| usize::from(layout) < count)
        };
        let kernel = |KernelPlan { sites, tree, .. }: &KernelPlan| {
            let mut layouts = sites.iter().flat_map(|site| &site.choices).flat_map(|choice| &choice.layouts);
            tree.is_sound(|leaf| leaf.general.iter().chain(&leaf.particular).all(|&site| site < sites.len()))
                && layouts.all(|&layout| usize::from(layout) <= MAX_LAYOUTS)
        };
        self.overhead >= 0.0
            && self.families.iter().all(family)
            && self.initial_layouts.iter().all(birth)
            && self.regions.iter().all(|region| region.choices.is_sound(|_| true))
            && self.kernels.iter().all(kernel)
    }

    /// The index of a family.
    pub fn family(&self, schema: Digest, rank: usize) -> Option<usize> {
        self.families.iter().position(|family| (family.schema, family.rank) == (schema, rank))
    }

    /// The layouts of a choice for this call, unless one is not listed.
    pub fn layouts(&self, call: &Call, choice: &Choice) -> Option<Vec<Layout>> {
        let layout = |(index, array): (usize, &crate::kernel::ArrayShape)| {
            let rank = array.extents.len();
            if !has_choice(&array.schema, rank) {
                return Some(Layout::soa());
            }
            let family = &self.families[self.family(array.schema.id, rank)?];
            family.layouts.get(usize::from(*choice.layouts.get(index)?)).cloned()
        };
        call.arrays.iter().enumerate().map(layout).collect()
    }

    /// The layouts of a kernel's choice, where they are listed.
    fn named(&self, kernel: &KernelPlan, choice: &Choice) -> Vec<Option<&Layout>> {
        let layout = |(&(schema, rank), &index): (_, &u8)| {
            self.families[self.family(schema, rank)?].layouts.get(usize::from(index))
        };
        kernel.families.iter().zip(&choice.layouts).map(layout).collect()
    }

    /// Those of all kernels that it has heard of.
    pub(crate) fn signatures(&self) -> Vec<Digest> {
        self.kernels.iter().map(|kernel| kernel.signature).chain(self.untuned.iter().copied()).collect()
    }

    /// Every layout that arrays of one family may be born in.
    pub fn first_layouts(&self, schema: Digest, rank: usize) -> impl Iterator<Item = &Layout> {
        let family = self.family(schema, rank);
        let births = self.initial_layouts.iter().filter(move |birth| Some(birth.family) == family);
        births.flat_map(|birth| {
            birth.layouts.nodes.iter().filter_map(|node| match node {
                Node::Leaf(layout) => Some(&self.families[birth.family].layouts[usize::from(*layout)]),
                Node::Split { .. } => None,
            })
        })
    }

    /// The plan for a kernel with the types of its arguments.
    pub fn kernel(&self, signature: Digest) -> Option<&KernelPlan> {
        self.kernels.iter().find(|kernel| kernel.signature == signature)
    }

    pub(crate) fn birth(
        &self,
        name: &str,
        schema: Digest,
        extents: &[usize],
        observed: &Observed,
    ) -> Option<&Layout> {
        let family = self.family(schema, extents.len())?;
        let birth = self.initial_layouts.iter().find(|birth| birth.name == name && birth.family == family)?;
        let (_, &layout) = birth.layouts.find(|feature| feature.of_array(extents, observed));
        Some(&self.families[family].layouts[usize::from(layout)])
    }
}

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

impl Size {
    /// The two sizes, to a power of two.
    pub(crate) fn bucket(self) -> [u8; 2] {
        [self.threads, self.elements].map(|size| size.max(1).ilog2() as u8)
    }

    /// What a launch's time is taken to be proportional to. Some kernels follow one size, and some the other.
    pub fn work(self) -> f64 {
        (self.threads.max(1) as f64 * self.elements.max(1) as f64).sqrt()
    }
}
