//! The cost of converting arrays between the listed layouts. It is estimated from a copy, and timed once a schedule has it.

use std::collections::BTreeSet;

use anyhow::Result;
use matog_runtime::__profiler::{ArrayShape, Family, Mapping};
use matog_runtime::Layout;

use super::layout_sets::LayoutSets;
use super::measurer::Measurer;
use super::task::Task;
use super::ties;
use super::workload::{ArrayType, Sample};
use crate::worker::Request;

/// A conversion is a launch, and so takes at least this many seconds, or as long as a copy of this many bytes.
const LEAST_OVERHEAD: f64 = 5e-6;
const TINY_BYTES: usize = 256;

/// The index of a set of layouts, and those of two of its layouts.
pub(super) type Conversion = (usize, usize, usize);

/// One of a sample's distinct arrays.
#[derive(Clone, Copy)]
struct SampledArray<'a> {
    sample: &'a Sample,
    index: usize,
}

impl SampledArray<'_> {
    fn shape(&self) -> &ArrayShape {
        &self.sample.call.arrays[self.index]
    }

    /// What the store keeps a conversion's seconds under. It is part of the store's format.
    fn key(&self, set: &Family, from: usize, to: usize) -> impl serde::Serialize + use<> {
        let pair = [from, to].map(|layout| set.layouts[layout].clone());
        ("price", self.shape().schema.id, self.shape().allocated(), false, pair)
    }
}

/// Conversions are timed on this array of a set's type.
fn largest_array<'a>(tasks: &[Task<'a>], set: &Family) -> Option<SampledArray<'a>> {
    let mut arrays = Vec::new();
    for task in tasks {
        for (index, array_type) in task.array_types().into_iter().enumerate() {
            if array_type == (ArrayType { schema: set.schema, rank: set.rank }) {
                arrays.push(SampledArray { sample: task.sample, index });
            }
        }
    }
    arrays.into_iter().max_by_key(|array| array.shape().elements())
}

/// Fills in the cost of each conversion.
pub(super) fn update_costs(measurer: &mut Measurer, tasks: &[Task], sets: &mut LayoutSets) -> Result<()> {
    sets.conversion_overhead = measurer.copy_seconds(TINY_BYTES)?.unwrap_or(0.0).max(LEAST_OVERHEAD);
    for (index, set) in sets.by_type.iter_mut().enumerate().filter(|(_, set)| set.layouts.len() > 1) {
        let Some(array) = largest_array(tasks, set) else { continue };
        let elements = (array.shape().elements() + array.shape().spare).max(1);
        let count = set.layouts.len();
        let pairs = Vec::from_iter(
            (0..count * count).map(|pair| (pair / count, pair % count)).filter(|(from, to)| from != to),
        );
        let mut timed = Vec::new();
        for &(from, to) in &pairs {
            timed.push(measurer.fact::<f64>(&array.key(set, from, to))?);
        }
        // An estimate below what was timed would only send the schedule from one untimed pair to the next.
        let copy =
            measurer.copy_seconds(elements * Mapping::records(&array.shape().schema).element_bytes())?;
        let estimate =
            copy.map_or(f64::INFINITY, |copy| timed.iter().flatten().copied().fold(copy, f64::max));
        let mut seconds = Vec::new();
        for (&(from, to), timed) in pairs.iter().zip(timed) {
            let has_failed = sets.failed_conversions.contains(&(index, from, to));
            seconds.push(timed.unwrap_or(if has_failed { f64::INFINITY } else { estimate }));
        }
        // Where kernels are as fast in two layouts, the cost of uploading picks the array's first layout.
        ties::equalise_costs(&mut seconds);
        for ((from, to), seconds) in pairs.into_iter().zip(seconds) {
            set.conversion_costs[from][to] = (seconds - sets.conversion_overhead).max(0.0) / elements as f64;
        }
    }
    Ok(())
}

/// Times those of these conversions that have not been, each in both directions. Returns whether there were any.
pub(super) fn time(
    measurer: &mut Measurer,
    tasks: &[Task],
    sets: &mut LayoutSets,
    wanted: &BTreeSet<Conversion>,
) -> Result<bool> {
    let mut has_news = false;
    for (index, set) in sets.by_type.iter().enumerate() {
        let Some(array) = largest_array(tasks, set) else { continue };
        let mut missing = BTreeSet::new();
        for &(_, from, to) in wanted.iter().filter(|conversion| conversion.0 == index) {
            if measurer.fact::<f64>(&array.key(set, from, to))?.is_none() {
                missing.extend([(from, to), (to, from)]);
            }
        }
        missing.retain(|&(from, to)| !sets.failed_conversions.contains(&(index, from, to)));
        if missing.is_empty() {
            continue;
        }
        measurer.show(format_args!("conversions of {}", array.shape().schema.ty));
        let named = |&(from, to): &(usize, usize)| -> [Layout; 2] {
            [from, to].map(|layout| set.layouts[layout].clone())
        };
        let pairs = missing.iter().map(named).collect();
        let request = Request::TimeConversions { sample: array.sample.id.clone(), array: array.index, pairs };
        let Some(answer) = measurer.ask::<Vec<Option<f64>>>(&request)? else { continue };
        let mut timings = answer.unwrap_or_default().into_iter();
        for (from, to) in missing {
            match timings.next().flatten() {
                Some(seconds) => measurer.set_fact(&array.key(set, from, to), &seconds)?,
                None => _ = sets.failed_conversions.insert((index, from, to)),
            }
        }
        has_news = true;
    }
    if has_news {
        update_costs(measurer, tasks, sets)?;
    }
    Ok(has_news)
}
