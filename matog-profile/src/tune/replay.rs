//! The first stage: runs each site's base variant, to see whether the site can be tuned.

use anyhow::Result;

use super::measurer::Measurer;
use super::shard::Shard;
use super::summary::Summary;
use super::task::Task;
use super::workload::{ProfiledSite, Sample, Workload};
use crate::knobs::{Knobs, base_variant};
use crate::worker::{Baseline, Request};

/// A task for each of the shard's sites that can be tuned, the costliest first. The others get a warning.
pub(super) fn start_tasks<'a>(
    measurer: &mut Measurer,
    workload: &'a Workload,
    shard: Shard,
    summary: &mut Summary,
) -> Result<Vec<Task<'a>>> {
    measurer.begin_stage("replaying", workload.sites.len());
    let mut tasks = Vec::new();
    for (index, site) in workload.sites.iter().enumerate() {
        if let Some(part) = shard.of_site(index, workload.sites.len())
            && let Some(task) = start_task(measurer, index, site, part, summary)?
        {
            tasks.push(task);
        }
        measurer.progress.inc(1);
    }
    tasks.sort_by(|a, b| b.total_seconds().total_cmp(&a.total_seconds()));
    Ok(tasks)
}

/// The sample to time, and how the base behaves on it. The inner error says why the site is not tuned.
fn choose_sample<'a>(
    measurer: &mut Measurer,
    site: &'a ProfiledSite,
) -> Result<Result<(&'a Sample, Baseline), String>> {
    let mut chosen = None;
    for sample in &site.samples {
        let key = ("baseline", site.key, sample.digest);
        match measurer.ask_once::<Baseline>(&key, &Request::Baseline(sample.id.clone()))? {
            // Where a launch changes nothing, a variant that writes nothing would pass. So this is a last resort.
            Some(Ok(baseline)) if baseline.writes_nothing => {
                chosen.get_or_insert((sample, baseline));
            }
            Some(Ok(baseline)) => {
                chosen = Some((sample, baseline));
                break;
            }
            Some(Err(failure)) => {
                let what = failure.kind.phrase();
                return Ok(Err(format!(
                    "is not tuned, since as the program runs it, it {what}: {}",
                    failure.message
                )));
            }
            None => {}
        }
    }
    let Some((sample, baseline)) = chosen else {
        let reason = if site.samples.is_empty() {
            "is not tuned, since its arrays did not fit in the capture"
        } else {
            "is not tuned yet"
        };
        return Ok(Err(reason.to_owned()));
    };
    if let Some(difference) = &baseline.unsteady {
        return Ok(Err(format!(
            "is not tuned, since two runs of it differ ({difference}); say what to compare with \
             `.tolerance(..)` or `.unchecked(..)`"
        )));
    }
    Ok(Ok((sample, baseline)))
}

/// Loads what the store knows of a site, and times its base variant.
fn start_task<'a>(
    measurer: &mut Measurer,
    index: usize,
    site: &'a ProfiledSite,
    shard: Shard,
    summary: &mut Summary,
) -> Result<Option<Task<'a>>> {
    let name = &site.program.spec.name;
    measurer.progress.set_message(name.clone());
    let (sample, baseline) = match choose_sample(measurer, site)? {
        Ok(chosen) => chosen,
        Err(reason) => {
            summary.warn(name, reason);
            return Ok(None);
        }
    };
    if baseline.writes_nothing {
        summary.warn(name, "changes no compared array in any sample, so a wrong variant would go unnoticed");
    } else if baseline.writes_only_nan {
        summary.warn(name, "writes only NaN, so a wrong variant may go unnoticed");
    }
    let store_id = measurer.store.site(&measurer.device_key, &site.key.to_string(), name)?;
    let base = base_variant(&site.program, &sample.call, &site.limits, &measurer.device)?;
    // Layouts are proposed only once every site's use of its arrays is known.
    let no_layouts = vec![Vec::new(); site.limits.len()];
    let knobs = Knobs::new(&site.program, &sample.call, &site.limits, &no_layouts, &measurer.device)?;
    let mut measured = measurer.store.measurements(store_id)?;
    if measurer.is_offline() {
        // Ties are then settled alike, in whatever order the measurements were made or merged.
        measured.sort_by_cached_key(|measurement| measurement.variant.id());
    }
    let doubtful = measured.extract_if(.., |measurement| !measurer.is_stopped && !measurement.is_final());
    let retries = doubtful.map(|measurement| measurement.variant).collect();
    let mut task = Task {
        site,
        index,
        store_id,
        sample,
        baseline,
        base: base.clone(),
        knobs,
        measured,
        goal: measurer.goal.clone(),
        shard,
        is_negligible: false,
        unverified: Vec::new(),
        retries,
    };
    task.score();
    measurer.measure(&mut task, &[base])?;
    Ok(Some(task))
}
