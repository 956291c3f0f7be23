//! The layouts that a search is offered, and those that it measures first.

use std::collections::HashMap;

use matog_runtime::__profiler::{Digest, Properties, Variant};
use matog_runtime::Layout;

use super::prediction::Outlook;
use super::task::{Task, fixed_layouts};
use super::workload::ArrayType;
use crate::grouping::{Proposals, propose};
use crate::knobs::Kind;

const FEW_COMBINATIONS: usize = 12;

pub(super) type AllProposals = HashMap<ArrayType, Proposals>;

/// The layouts to try for each type of array, from the leaves that the kernels use together.
pub(super) fn propose_layouts(tasks: &[Task]) -> AllProposals {
    let mut uses = HashMap::<Digest, Vec<&[usize]>>::new();
    for task in tasks {
        let arrays = &task.sample.call.arrays;
        for (index, array) in arrays.iter().enumerate() {
            uses.entry(array.schema.id).or_default().extend(task.prediction.gathered(index));
        }
        for leaves_by_array in [&task.baseline.only_read, &task.baseline.touched] {
            for (array, leaves) in arrays.iter().zip(leaves_by_array) {
                uses.entry(array.schema.id).or_default().push(leaves);
            }
        }
    }
    let mut proposals = HashMap::new();
    for array in tasks.iter().flat_map(|task| &task.sample.call.arrays) {
        let array_type = ArrayType::of(&array.schema, &array.extents);
        proposals.entry(array_type).or_insert_with(|| propose(&array.schema, &uses[&array.schema.id]));
    }
    proposals
}

/// The base with each of some layouts, and then with the reverse order of dimensions, in all arrays of one type.
pub(super) fn by_type(task: &Task, layouts_for: impl Fn(&ArrayType) -> Vec<Layout>) -> Vec<Variant> {
    let array_types = task.array_types();
    let mut variants = Vec::new();
    for array_type in &array_types {
        let mut layouts = layouts_for(array_type);
        let reversed = Vec::from_iter((0..array_type.rank).rev().map(|dimension| dimension.to_string()));
        layouts.extend(format!("soa order({})", reversed.join(",")).parse());
        for layout in &layouts {
            variants.push(task.with_layout(&task.base, layout, |array| array_types[array] == *array_type));
        }
    }
    variants
}

/// What the guided search starts from: the predicted layouts and the fixed ones. With no trace to go by, it also has those
/// that tell most.
pub(super) fn guided(
    task: &Task,
    outlook: &Outlook,
    proposals: &AllProposals,
    device: &Properties,
) -> Vec<Variant> {
    let mut seeds = Vec::from_iter(outlook.best.clone());
    seeds.extend(task.fixed_variants());
    if !task.prediction.is_traced {
        seeds.extend(by_type(task, |array_type| {
            let general = fixed_layouts().into_iter().chain(Layout::aosoa(device.wavefront));
            general.chain(proposals[array_type].groupings.iter().cloned()).collect()
        }));
    }
    seeds
}

/// Every combination of a fixed layout and the parameters' values, if there are few. A value may gain in one layout only.
pub(super) fn few_combinations(task: &Task) -> Vec<Variant> {
    let mut variants = task.fixed_variants().to_vec();
    for knob in task.knobs.of_kind(Kind::Parameter) {
        let values = 0..task.knobs.value_count(knob);
        if variants.len() * values.len() > FEW_COMBINATIONS {
            return Vec::new();
        }
        let with_value =
            |value| variants.iter().map(move |variant| task.knobs.with_value(variant.clone(), knob, value));
        variants = values.flat_map(with_value).collect();
    }
    variants
}
