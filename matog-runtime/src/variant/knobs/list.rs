//! Lists all knobs of a launch.

use std::sync::Arc;

use super::knob::{Knob, Safety, Subject};
use super::layouts::{self, LayoutChoices};
use super::named;
use crate::Result;
use crate::properties::Properties;
use crate::variant::{Call, KnobValue, Program, Variant};

/// A block size, as its index and the value that reports show.
#[derive(Clone)]
struct BlockSize {
    index: usize,
    label: KnobValue,
}

impl From<BlockSize> for KnobValue {
    fn from(size: BlockSize) -> Self {
        size.label
    }
}

/// A value of a parameter, as settings hold it and as reports show it.
#[derive(Clone)]
struct ParameterValue {
    number: i64,
    label: KnobValue,
}

impl From<ParameterValue> for KnobValue {
    fn from(value: ParameterValue) -> Self {
        value.label
    }
}

/// The logarithms of a block's width, its height and its threads. A side that is an expression counts as 1.
fn block_traits(sides: &[String]) -> Vec<f64> {
    let log_side = |axis: usize| sides.get(axis).and_then(|side| side.parse().ok()).map_or(0.0, f64::log2);
    vec![log_side(0), log_side(1), (0..3).map(log_side).sum()]
}

fn block_knob(blocks: &[Vec<String>]) -> Knob {
    let mut sizes = Vec::new();
    for (index, sides) in blocks.iter().enumerate() {
        let text = sides.join(" x ");
        let label = match text.parse::<u32>() {
            Ok(threads) => KnobValue::Number(threads.into()),
            Err(_) => text.as_str().into(),
        };
        sizes.push(BlockSize { index, label });
    }
    let known: Arc<[BlockSize]> = sizes.clone().into();
    let get = move |variant: &Variant| known[variant.settings.block].clone();
    let set = |variant: &mut Variant, size: &BlockSize| variant.settings.block = size.index;
    let mut knob = Knob::new("block.size", sizes, get, set);
    knob.traits = blocks.iter().map(|sides| block_traits(sides)).collect();
    knob.counts_threads = true;
    knob.safety = Safety::CheckedAtLaunch;
    knob
}

fn parameter_knobs(program: &Program, blocks: &[Vec<String>]) -> Vec<Knob> {
    let mut knobs = Vec::new();
    for (index, (name, values)) in program.spec.parameters.iter().enumerate() {
        let labelled = |&number: &i64| ParameterValue { number, label: program.spec.label(name, number) };
        let values = Vec::from_iter(values.iter().map(labelled));
        let known = values.clone();
        let get = move |variant: &Variant| {
            let number = variant.settings.parameters[index];
            let listed = known.iter().find(|value| value.number == number);
            listed.cloned().unwrap_or(ParameterValue { number, label: number.into() })
        };
        let set = move |variant: &mut Variant, value: &ParameterValue| {
            variant.settings.parameters[index] = value.number
        };
        let mut knob = Knob::new(name, values, get, set);
        knob.counts_threads = blocks.len() == 1 && blocks[0].contains(name);
        if program.spec.explored.contains(name) {
            knob.safety = Safety::Always;
        }
        knobs.push(knob);
    }
    knobs
}

fn has_choice(knob: &Knob) -> bool {
    knob.values.len() > 1
}

impl Program {
    /// The knobs that have an effect on this launch and device, and more than one value. An array argument that has
    /// no entry in `layouts` gets no knobs for its layout.
    pub fn knobs(&self, call: &Call, layouts: &[LayoutChoices], device: &Properties) -> Result<Vec<Knob>> {
        if self.spec.tunes_only_parameters {
            // Those with one value stay, since other tuners' results have them too.
            return Ok(parameter_knobs(self, &self.block_texts(call)));
        }
        let subject = Subject { program: self, call, device };
        let mut knobs = Vec::new();
        for (index, array) in call.arrays[..call.passed()].iter().enumerate() {
            if let Some(&choices) = layouts.get(index) {
                knobs.extend(layouts::of_array(&self.array_name(call, index), index, array, choices)?);
            }
            knobs.extend(named::knobs(&subject, Some(index)));
        }
        for (index, array) in self.shared().iter().enumerate() {
            let prefix = format!("{}.", array.name);
            let is_taken = knobs.iter().any(|knob| has_choice(knob) && knob.name.starts_with(&prefix));
            let name = if is_taken { format!("{}#{index}", array.name) } else { array.name.clone() };
            knobs.extend(layouts::of_shared_array(&name, index, array)?);
        }
        let blocks = self.block_texts(call);
        knobs.push(block_knob(&blocks));
        knobs.extend(parameter_knobs(self, &blocks));
        knobs.extend(named::knobs(&subject, None));
        knobs.retain(has_choice);
        Ok(knobs)
    }
}
