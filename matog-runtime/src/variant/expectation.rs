//! The accesses that a kernel's text suggests for a launch, without running it.

use std::collections::BTreeSet;

use super::call::{ArrayShape, Call};
use super::program::Program;
use crate::layout::{Accesses, ElementUse, Layout, LeafSet, Mapping, WARP};
use crate::source::records::is_same_name;
use crate::source::subscripts::{Step, Subscript};

/// The threads that stand for the launch.
const THREADS: u32 = 2 * WARP;

/// A scattered subscript within a loop counts as this many elements.
const LOOP_COUNT: usize = 4;

/// What a kernel's text suggests for one array.
pub struct Expectation {
    /// Every access counts as a load.
    pub accesses: Accesses,
    /// No index depends on data.
    pub(crate) is_regular: bool,
    /// Records of just the leaves that are gathered, if those are not all.
    pub(crate) grouping: Option<Layout>,
}

fn leaves(array: &ArrayShape, subscript: &Subscript) -> Vec<usize> {
    let fields = array.schema.fields();
    let leaves_of =
        |name: &String| fields.iter().find(|(own, _)| is_same_name(own, name)).map(|(_, leaves)| leaves);
    // A name that is no field's may be a method's.
    let named =
        subscript.fields.as_ref().and_then(|names| names.iter().map(leaves_of).collect::<Option<Vec<_>>>());
    match named {
        Some(named) => BTreeSet::from_iter(named.into_iter().flatten().copied()).into_iter().collect(),
        None => (0..array.schema.leaves.len()).collect(),
    }
}

/// The row-major position of the element that a thread takes, in one pass of any loop.
fn position(array: &ArrayShape, subscript: &Subscript, thread: usize, pass: usize) -> usize {
    let flat = [array.elements()];
    let extents = if subscript.steps.len() == array.extents.len() { &array.extents[..] } else { &flat };
    let mut position = 0;
    for (&step, &extent) in subscript.steps.iter().zip(extents) {
        let index = match step {
            Step::None => 0,
            Step::By(elements) => thread * elements + subscript.element % elements.max(1),
            Step::Scattered => {
                (thread + THREADS as usize * (pass + LOOP_COUNT * subscript.element)).pow(2) * 131
            }
        };
        position = position * extent + index % extent.max(1);
    }
    position
}

fn grouping(array: &ArrayShape, mut gathered: Vec<usize>) -> Option<Layout> {
    gathered.sort_unstable();
    gathered.dedup();
    if !(2..array.schema.leaves.len()).contains(&gathered.len()) {
        return None;
    }
    let layout = format!("aos({})+soa", array.schema.paths(&gathered).join(",")).parse().ok()?;
    Some(Mapping::new(&array.schema, array.extents.len(), &layout).ok()?.layout)
}

impl Program {
    /// `None` if the text does not show how the kernel uses this distinct array.
    pub fn expectation(&self, call: &Call, index: usize) -> Option<Expectation> {
        let array = &call.arrays[index];
        let names = Vec::from_iter(call.positions(index).map(|position| self.argument_name(position)));
        let mut accesses = Accesses::default();
        let mut gathered = Vec::new();
        let mut turn = 0;
        for subscript in
            self.analysis.subscripts.iter().filter(|subscript| names.contains(&subscript.parameter))
        {
            let loaded = leaves(array, subscript);
            let is_scattered = subscript.steps.contains(&Step::Scattered);
            if is_scattered {
                gathered.extend(&loaded);
            }
            for pass in 0..if is_scattered && subscript.is_in_loop { LOOP_COUNT } else { 1 } {
                for thread in 0..THREADS {
                    let position = position(array, subscript, thread as usize, pass);
                    accesses.uses.push(ElementUse {
                        thread,
                        turn,
                        position,
                        leaves: accesses.leaf_sets.len(),
                    });
                }
                turn += 1;
            }
            accesses.leaf_sets.push(LeafSet { loaded, stored: Vec::new() });
        }
        if accesses.uses.is_empty() {
            return None;
        }
        accesses.uses.sort_by_key(|used| (used.request(), used.thread));
        accesses.scale = call.measure().threads as f64 / f64::from(THREADS);
        Some(Expectation { accesses, is_regular: gathered.is_empty(), grouping: grouping(array, gathered) })
    }
}
