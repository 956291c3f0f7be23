//! Checks the variants that a plan would name on all samples. The search runs on one sample only.

use std::collections::BTreeSet;

use anyhow::Result;
use matog_runtime::__profiler::Variant;

use super::costs::Market;
use super::inputs::{Usage, groups, winners};
use super::job::Job;
use super::lab::Lab;
use super::workload::Sample;
use crate::measurement::{Failure, FailureKind};

/// A shard checks its choice for this many combinations of layouts, beside those that it would use itself.
const SHARD_RIVALS: usize = 16;

/// Returns whether any variant was ruled out, so that the choices must be made again.
pub(super) fn verify(lab: &mut Lab, jobs: &mut [Job], market: &Market, usage: &Usage) -> Result<bool> {
    let mut has_ruled_out = false;
    for group in groups(jobs) {
        has_ruled_out |= share_wrong_variants(lab, jobs, &group)?;
        let winners = winners(&group, jobs, market, usage);
        for &job in &group {
            let job = &mut jobs[job];
            let variants = named(job, market, usage, &winners);
            has_ruled_out |= check_on_all_samples(lab, job, &variants)?;
        }
    }
    Ok(has_ruled_out)
}

/// Checks what a merge may choose from this shard. Other shards' kernels may favour other layouts, and a merge
/// can check nothing.
pub(super) fn verify_rivals(lab: &mut Lab, jobs: &mut [Job], market: &Market) -> Result<()> {
    for job in jobs {
        while check_on_all_samples(lab, job, &rivals(job, market))? {}
    }
    Ok(())
}

/// The job's choice for each of its fastest combinations of listed layouts.
fn rivals(job: &Job, market: &Market) -> Vec<Variant> {
    let mut seen = BTreeSet::new();
    let ranked = job.ranking().into_iter().map(|(variant, _)| &variant.layouts);
    let distinct =
        ranked.filter(|layouts| market.indices(job, layouts).is_some_and(|indices| seen.insert(indices)));
    distinct.take(SHARD_RIVALS).filter_map(|layouts| Some(job.choice(layouts)?.0.clone())).collect()
}

/// The variants that a plan may run on the job's input: its choices for the scheduled and the fixed layouts,
/// the points of its front, and the winners of the kernel's other inputs.
fn named(job: &Job, market: &Market, usage: &Usage, winners: &[Variant]) -> Vec<Variant> {
    let scheduled = usage[job.index].iter().map(|indices| market.layouts(job, indices));
    let choices = scheduled.chain(job.fixed_layouts()).filter_map(|layouts| Some(job.choice(&layouts)?.0));
    let front = job.front().into_iter().map(|(variant, _)| variant);
    choices.chain(front).chain(winners).cloned().collect()
}

/// Returns whether any variant was ruled out. Loading a sample costs more than a check, so each is loaded once.
fn check_on_all_samples(lab: &mut Lab, job: &mut Job, variants: &[Variant]) -> Result<bool> {
    for sample in &job.site.samples {
        if !check_on_sample(lab, job, sample, variants)? {
            continue;
        }
        // The next fastest variants are likely to go the same way, and would otherwise be chosen one by one.
        let any_is_wrong = !lab.is_offline() && variants.iter().any(|variant| job.is_wrong(variant));
        let is_suspect = |variant: &&Variant| {
            any_is_wrong || job.withheld.iter().any(|withheld| withheld.layouts == variant.layouts)
        };
        let measured = job.measured.iter().map(|measurement| &measurement.variant);
        let suspects = Vec::from_iter(measured.filter(is_suspect).cloned());
        check_on_sample(lab, job, sample, &suspects)?;
        return Ok(true);
    }
    Ok(false)
}

/// Returns whether any variant was ruled out.
fn check_on_sample(lab: &mut Lab, job: &mut Job, sample: &Sample, variants: &[Variant]) -> Result<bool> {
    let mut has_ruled_out = false;
    for variant in variants {
        // Where a restriction refuses the settings, the runtime takes the defaults.
        let is_permitted = job.site.program.shape(&sample.call, &variant.settings, &lab.device).is_ok();
        if !is_permitted || !job.has_passed(variant) || job.withheld.contains(variant) {
            continue;
        }
        lab.progress.set_message(format!("{}: checking {}", job.name(), job.describe(variant)));
        match lab.check(job, sample, variant)? {
            Some(Ok(())) => continue,
            Some(Err(failure)) => lab.record(job, variant, Err(failure))?,
            // The program runs the base without any plan.
            None if *variant == job.base => continue,
            None => job.withheld.push(variant.clone()),
        }
        has_ruled_out = true;
    }
    Ok(has_ruled_out)
}

/// What is wrong on one input cannot be trusted on those that were never seen, so it is ruled out for the whole
/// group. Returns whether that changed anything.
fn share_wrong_variants(lab: &mut Lab, jobs: &mut [Job], group: &[usize]) -> Result<bool> {
    let mut wrong = Vec::new();
    for measurement in group.iter().flat_map(|&job| &jobs[job].measured) {
        if let Err(Failure { kind: FailureKind::Wrong, message }) = &measurement.outcome {
            wrong.push((measurement.variant.clone(), format!("on another input: {message}")));
        }
    }
    let mut has_ruled_out = false;
    for (variant, message) in wrong {
        for &job in group {
            let job = &mut jobs[job];
            if variant != job.base && job.has_passed(&variant) {
                lab.record(job, &variant, Err(Failure::new(FailureKind::Wrong, &message)))?;
                has_ruled_out = true;
            }
        }
    }
    Ok(has_ruled_out)
}
