//! Measures what it costs to convert arrays between the listed layouts.

use anyhow::Result;
use matog_runtime::__profiler::Family;
use matog_runtime::Layout;

use super::layout_sets::LayoutSets;
use super::measurer::Measurer;
use super::task::Task;
use super::ties;
use super::workload::{ArrayType, Sample};
use crate::worker::Request;

/// One of a sample's distinct arrays.
#[derive(Clone, Copy)]
struct SampledArray<'a> {
    sample: &'a Sample,
    index: usize,
}

/// Fills in the cost of each conversion, which is timed on the largest sampled array of its type.
pub(super) fn measure_costs(measurer: &mut Measurer, tasks: &[Task], sets: &mut LayoutSets) -> Result<()> {
    measurer.begin_stage("converting", sets.by_type.len());
    for set in &mut sets.by_type {
        measurer.progress.inc(1);
        if let Some(array) = largest_array(tasks, ArrayType { schema: set.schema, rank: set.rank }) {
            let overhead = measure_set(measurer, array, set)?;
            sets.conversion_overhead = sets.conversion_overhead.max(overhead);
        }
    }
    Ok(())
}

fn largest_array<'a>(tasks: &[Task<'a>], wanted: ArrayType) -> Option<SampledArray<'a>> {
    let mut arrays = Vec::new();
    for task in tasks {
        for (index, array_type) in task.array_types().into_iter().enumerate() {
            if array_type == wanted {
                arrays.push(SampledArray { sample: task.sample, index });
            }
        }
    }
    arrays.into_iter().max_by_key(|array| array.sample.call.arrays[array.index].elements())
}

/// Fills in one set's costs for each element. Returns the seconds that a conversion of one element takes.
fn measure_set(measurer: &mut Measurer, array: SampledArray, set: &mut Family) -> Result<f64> {
    let shape = &array.sample.call.arrays[array.index];
    measurer.progress.set_message(format!("conversions of {}", shape.schema.ty));
    let mut indices = Vec::new();
    let mut pairs = Vec::new();
    for (from, source) in set.layouts.iter().enumerate() {
        for (to, target) in set.layouts.iter().enumerate() {
            if from != to {
                indices.push((from, to));
                pairs.push([source.clone(), target.clone()]);
            }
        }
    }
    let first_pair = &pairs[..pairs.len().min(1)];
    let overhead: f64 = conversion_seconds(measurer, array, first_pair, true)?.into_iter().flatten().sum();

    let measured = conversion_seconds(measurer, array, &pairs, false)?;
    let mut seconds = Vec::from_iter(measured.into_iter().map(|seconds| seconds.unwrap_or(f64::INFINITY)));
    // Where kernels are as fast in two layouts, the cost of uploading picks the array's first layout.
    ties::equalise_costs(&mut seconds);
    let elements = (shape.elements() + shape.spare).max(1) as f64;
    for ((from, to), seconds) in indices.into_iter().zip(seconds) {
        set.conversion_costs[from][to] = (seconds - overhead).max(0.0) / elements;
    }
    Ok(overhead)
}

/// The seconds of each conversion, from the store or else from the worker. `None` where it cannot be timed. If
/// `tiny`, they are for an array of one element.
fn conversion_seconds(
    measurer: &mut Measurer,
    array: SampledArray,
    pairs: &[[Layout; 2]],
    tiny: bool,
) -> Result<Vec<Option<f64>>> {
    let shape = &array.sample.call.arrays[array.index];
    // The string is part of the store's format.
    let key = |pair: &[Layout; 2]| ("price", shape.schema.id, shape.allocated(), tiny, pair.clone());
    let mut missing = Vec::new();
    for pair in pairs {
        if measurer.fact::<f64>(&key(pair))?.is_none() {
            missing.push(pair.clone());
        }
    }
    if !missing.is_empty() {
        let sample = array.sample.id.clone();
        let request = Request::TimeConversions { sample, array: array.index, pairs: missing.clone(), tiny };
        if let Some(Ok(timings)) = measurer.ask::<Vec<Option<f64>>>(&request)? {
            for (pair, seconds) in missing.iter().zip(timings) {
                if let Some(seconds) = seconds {
                    measurer.set_fact(&key(pair), &seconds)?;
                }
            }
        }
    }
    pairs.iter().map(|pair| measurer.fact(&key(pair))).collect()
}
