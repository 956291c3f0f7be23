//! The part of a plan for one model of device.
//!
//! A *family* is all arrays of one element type and rank.

use super::kernel::{Choice, KernelPlan};
use super::tree::{Node, Observed, Tree};
use crate::choice::Assignment;
use crate::file::{Digest, named_entries};
use crate::layout::{Layout, has_choice};
use crate::properties::Properties;
use crate::variant::{ArrayShape, Call};

/// The most layouts in a family. An index of this value stands for any layout that is not listed.
pub const MAX_LAYOUTS: usize = 15;

/// The plan for one model of device.
#[derive(Clone, Debug, Default)]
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
named_entries!(
    Section,
    required: [device],
    defaulted: [is_fixed, regions, overhead, families, initial_layouts, kernels, untuned],
);

/// The choices in the regions of one name.
#[derive(Clone, Debug)]
pub struct RegionPlan {
    /// Empty for the whole program.
    pub name: String,
    /// By the declared values, and by the region's size as an array's length.
    pub choices: Tree<Assignment>,
}
named_entries!(RegionPlan, required: [name, choices], defaulted: []);

/// The layouts that the arrays of one element type and rank move between.
#[derive(Clone, Debug)]
pub struct Family {
    /// The element type's identity.
    pub schema: Digest,
    /// The number of dimensions.
    pub rank: usize,
    /// The rest of the plan names these by their indices.
    pub layouts: Vec<Layout>,
    /// `conversion_costs[from][to]` is a conversion's seconds for each element.
    pub conversion_costs: Vec<Vec<f64>>,
}
named_entries!(Family, required: [schema, rank], defaulted: [layouts, conversion_costs]);

/// The first layout of the arrays that have one name and family.
#[derive(Clone, Debug)]
pub struct InitialLayout {
    /// The name.
    pub name: String,
    /// An index into [`Section::families`].
    pub family: usize,
    /// The layout, by the array's extents and the declared values.
    pub layouts: Tree<u8>,
}
named_entries!(InitialLayout, required: [name, family, layouts], defaulted: []);

impl Section {
    /// Whether following it indexes nothing out of bounds, and meets no negative cost.
    pub(super) fn is_sound(&self) -> bool {
        let family = |Family { layouts, conversion_costs, .. }: &Family| {
            let row = |row: &Vec<f64>| row.len() == layouts.len() && row.iter().all(|cost| *cost >= 0.0);
            layouts.len() <= MAX_LAYOUTS
                && conversion_costs.len() == layouts.len()
                && conversion_costs.iter().all(row)
        };
        let initial = |initial: &InitialLayout| {
            let count = self.families.get(initial.family).map_or(0, |family| family.layouts.len());
            initial.layouts.is_sound(|&layout| usize::from(layout) < count)
        };
        let kernel = |KernelPlan { sites, tree, .. }: &KernelPlan| {
            let mut layouts = sites.iter().flat_map(|site| &site.choices).flat_map(|choice| &choice.layouts);
            tree.is_sound(|leaf| leaf.general.iter().chain(&leaf.particular).all(|&site| site < sites.len()))
                && layouts.all(|&layout| usize::from(layout) <= MAX_LAYOUTS)
        };
        self.overhead >= 0.0
            && self.families.iter().all(family)
            && self.initial_layouts.iter().all(initial)
            && self.regions.iter().all(|region| region.choices.is_sound(|_| true))
            && self.kernels.iter().all(kernel)
    }

    /// The index of a family.
    pub fn family(&self, schema: Digest, rank: usize) -> Option<usize> {
        self.families.iter().position(|family| (family.schema, family.rank) == (schema, rank))
    }

    /// The layouts of a choice for this call, unless one is not listed.
    pub fn layouts(&self, call: &Call, choice: &Choice) -> Option<Vec<Layout>> {
        let layout = |(index, array): (usize, &ArrayShape)| {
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
    pub(super) fn listed_layouts(&self, kernel: &KernelPlan, choice: &Choice) -> Vec<Option<&Layout>> {
        let layout = |(&(schema, rank), &index): (_, &u8)| {
            self.families[self.family(schema, rank)?].layouts.get(usize::from(index))
        };
        kernel.families.iter().zip(&choice.layouts).map(layout).collect()
    }

    /// Those of all kernels that it has heard of.
    pub(crate) fn signatures(&self) -> Vec<Digest> {
        self.kernels.iter().map(|kernel| kernel.signature).chain(self.untuned.iter().copied()).collect()
    }

    /// Every layout that arrays of one family may start in.
    pub fn first_layouts(&self, schema: Digest, rank: usize) -> impl Iterator<Item = &Layout> {
        let family = self.family(schema, rank);
        let named = self.initial_layouts.iter().filter(move |initial| Some(initial.family) == family);
        named.flat_map(|initial| {
            initial.layouts.nodes.iter().filter_map(|node| match node {
                Node::Leaf(layout) => Some(&self.families[initial.family].layouts[usize::from(*layout)]),
                Node::Split { .. } => None,
            })
        })
    }

    /// The plan for a kernel with the types of its arguments.
    pub fn kernel(&self, signature: Digest) -> Option<&KernelPlan> {
        self.kernels.iter().find(|kernel| kernel.signature == signature)
    }

    /// The layout that a new array starts in, if the plan knows its name.
    pub(crate) fn initial_layout(
        &self,
        name: &str,
        schema: Digest,
        extents: &[usize],
        observed: &Observed,
    ) -> Option<&Layout> {
        let family = self.family(schema, extents.len())?;
        let initial =
            self.initial_layouts.iter().find(|initial| initial.name == name && initial.family == family)?;
        let (_, &layout) = initial.layouts.find(|feature| feature.of_array(extents, observed));
        Some(&self.families[family].layouts[usize::from(layout)])
    }
}
