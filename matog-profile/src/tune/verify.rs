//! Checks the variants that a plan would name on all samples. The search runs on one sample only.

use std::collections::{BTreeSet, HashMap};

use anyhow::Result;
use matog_runtime::__profiler::Variant;

use super::gpus;
use super::inputs::{Usage, by_kernel, winners};
use super::layout_sets::LayoutSets;
use super::measurer::Measurer;
use super::task::Task;
use super::workload::Sample;
use crate::measurement::{Failure, FailureKind};

/// A shard checks its choice for this many combinations of layouts, beside those that it would use itself.
const MERGE_CANDIDATES: usize = 16;

/// Returns whether any variant was ruled out, so that the choices must be made again.
pub(super) fn verify(
    measurer: &mut Measurer,
    tasks: &mut [Task],
    sets: &LayoutSets,
    usage: &Usage,
) -> Result<bool> {
    let mut has_ruled_out = false;
    let mut planned_by_site = HashMap::new();
    for inputs in by_kernel(tasks) {
        has_ruled_out |= share_wrong_variants(measurer, tasks, &inputs)?;
        let winners = winners(&inputs, tasks, sets, usage);
        for input in inputs {
            let task = &tasks[input];
            planned_by_site.insert(task.index, planned_variants(task, sets, usage, &winners));
        }
    }
    has_ruled_out |= gpus::any_task(measurer, tasks, |measurer, task| {
        check_on_all_samples(measurer, task, &planned_by_site[&task.index])
    })?;
    Ok(has_ruled_out)
}

/// Checks what a merge may choose from this shard. Other shards' kernels may favour other layouts, and a merge
/// can check nothing.
pub(super) fn verify_for_merge(measurer: &mut Measurer, tasks: &mut [Task], sets: &LayoutSets) -> Result<()> {
    gpus::for_each_task(measurer, tasks, |measurer, task| {
        // When a variant is ruled out, another takes its place and must be checked too.
        while check_on_all_samples(measurer, task, &merge_candidates(task, sets))? {}
        Ok(())
    })
}

/// The task's choice for each of its fastest combinations of listed layouts.
fn merge_candidates(task: &Task, sets: &LayoutSets) -> Vec<Variant> {
    let mut seen = BTreeSet::new();
    let mut candidates = Vec::new();
    for ranked in task.ranking() {
        if seen.len() == MERGE_CANDIDATES {
            break;
        }
        let layouts = &ranked.variant.layouts;
        let Some(indices) = sets.indices(task, layouts) else { continue };
        let is_new = seen.insert(indices);
        if is_new && let Some(choice) = task.choice(layouts) {
            candidates.push(choice.variant.clone());
        }
    }
    candidates
}

/// The variants that a plan may run on the task's input: its choices for the scheduled layouts, the points of its front,
/// and the winners of the kernel's other inputs. A choice for a fixed layout is among them if its settings are its own.
fn planned_variants(task: &Task, sets: &LayoutSets, usage: &Usage, winners: &[Variant]) -> Vec<Variant> {
    let scheduled = usage[task.index].iter().map(|indices| sets.layouts(task, indices));
    let choice = |layouts: Vec<_>| Some(task.choice(&layouts)?.variant);
    let mut variants = Vec::from_iter(scheduled.filter_map(choice));
    for fixed in task.fixed_combinations().into_iter().filter_map(choice) {
        if variants.iter().chain([&&task.base]).all(|listed| listed.settings != fixed.settings) {
            variants.push(fixed);
        }
    }
    variants.extend(task.front().into_iter().map(|(variant, _)| variant).chain(winners));
    variants.into_iter().cloned().collect()
}

/// Returns whether any variant was ruled out. Loading a sample costs more than a check, so each is loaded once.
fn check_on_all_samples(measurer: &mut Measurer, task: &mut Task, variants: &[Variant]) -> Result<bool> {
    for sample in &task.site.samples {
        if !check_on_sample(measurer, task, sample, variants)? {
            continue;
        }
        // The next fastest variants are likely to go the same way, and would otherwise be chosen one by one.
        let any_is_wrong = !measurer.is_offline() && variants.iter().any(|variant| task.is_wrong(variant));
        let mut suspects = Vec::new();
        for measurement in &task.measured {
            let variant = &measurement.variant;
            if any_is_wrong || task.unverified.iter().any(|other| other.layouts == variant.layouts) {
                suspects.push(variant.clone());
            }
        }
        check_on_sample(measurer, task, sample, &suspects)?;
        return Ok(true);
    }
    Ok(false)
}

/// Returns whether any variant was ruled out.
fn check_on_sample(
    measurer: &mut Measurer,
    task: &mut Task,
    sample: &Sample,
    variants: &[Variant],
) -> Result<bool> {
    let mut has_ruled_out = false;
    for variant in variants {
        // Where a restriction refuses the settings, the runtime takes the defaults.
        let is_permitted = task.site.program.shape(&sample.call, &variant.settings, &measurer.device).is_ok();
        if !is_permitted || !task.has_passed(variant) || task.unverified.contains(variant) {
            continue;
        }
        measurer.show(format_args!("{}: checking {}", task.name(), task.describe(variant)));
        match measurer.check(task, sample, variant)? {
            Some(Ok(())) => continue,
            Some(Err(failure)) => measurer.record(task, variant, Err(failure))?,
            // The program runs the base without any plan.
            None if *variant == task.base => continue,
            None => task.unverified.push(variant.clone()),
        }
        has_ruled_out = true;
    }
    Ok(has_ruled_out)
}

/// What is wrong on one input cannot be trusted on those that were never seen, so it is ruled out for all inputs
/// of the kernel. Returns whether that changed anything.
fn share_wrong_variants(measurer: &mut Measurer, tasks: &mut [Task], inputs: &[usize]) -> Result<bool> {
    let mut wrong = Vec::new();
    for measurement in inputs.iter().flat_map(|&input| &tasks[input].measured) {
        if let Err(Failure { kind: FailureKind::Wrong, message }) = &measurement.outcome {
            wrong.push((measurement.variant.clone(), format!("on another input: {message}")));
        }
    }
    let mut has_ruled_out = false;
    for (variant, message) in wrong {
        for &input in inputs {
            let task = &mut tasks[input];
            if variant != task.base && task.has_passed(&variant) {
                measurer.record(task, &variant, Err(Failure::new(FailureKind::Wrong, &message)))?;
                has_ruled_out = true;
            }
        }
    }
    Ok(has_ruled_out)
}
