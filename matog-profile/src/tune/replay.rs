//! The first stage: runs each site's base variant, to see whether the site can be tuned.

use anyhow::Result;
use matog_runtime::__profiler::{Accesses, Digest};

use super::cache_state::cold_sites;
use super::measurer::Measurer;
use super::prediction::Prediction;
use super::shard::Shard;
use super::summary::Summary;
use super::task::{Importance, Task};
use super::workload::{ProfiledSite, Sample, Workload};
use crate::knobs::{Knobs, base_variant};
use crate::measurement::{LONG_SECONDS, Timing};
use crate::worker::{Baseline, Request};

/// The code for this many sites is compiled together.
const PREPARED: usize = 16;

/// Only this many of the costliest sites are traced, since the store keeps each trace.
const MOST_TRACED: usize = 64;

/// A task for each of the shard's sites that can be tuned, the costliest first. The others get a warning.
pub(super) fn start_tasks<'a>(
    measurer: &mut Measurer,
    workload: &'a Workload,
    shard: Shard,
    summary: &mut Summary,
) -> Result<Vec<Task<'a>>> {
    measurer.begin_stage("replaying", workload.sites.len());
    let sites = workload.sites.iter().enumerate();
    let own = Vec::from_iter(
        sites.filter_map(|(index, site)| Some((index, site, shard.of_site(index, workload.sites.len())?))),
    );
    let are_cold = cold_sites(workload, measurer.cache_bytes());
    let mut tasks = Vec::new();
    for chunk in own.chunks(PREPARED) {
        prepare(measurer, chunk.iter().map(|&(_, site, _)| site))?;
        for &(index, site, part) in chunk {
            if let Some(mut task) = start_task(measurer, index, site, part, summary)? {
                task.is_cold = are_cold[index];
                time_base(measurer, &mut task)?;
                tasks.push(task);
            }
            measurer.progress.inc(1);
        }
    }
    tasks.sort_by(|a, b| b.total_seconds().total_cmp(&a.total_seconds()));
    for (rank, task) in tasks.iter_mut().enumerate() {
        let traced = if rank < MOST_TRACED { trace(measurer, task)? } else { Vec::new() };
        task.prediction = Prediction::new(traced, &task.site.program, &task.sample.call, &measurer.device);
    }
    Ok(tasks)
}

fn baseline_key(site: &ProfiledSite, sample: &Sample) -> impl serde::Serialize + use<> {
    ("baseline", site.key, sample.digest)
}

/// Compiles for those of these sites that are new.
fn prepare<'a>(measurer: &mut Measurer, sites: impl Iterator<Item = &'a ProfiledSite>) -> Result<()> {
    let mut new = Vec::new();
    for site in sites {
        if let Some(sample) = site.samples.first()
            && measurer.fact::<Baseline>(&baseline_key(site, sample))?.is_none()
        {
            new.push(sample.id.clone());
        }
    }
    if !new.is_empty() {
        measurer.show("compiling");
        // A failure shows again, for the site that has caused it.
        measurer.ask::<()>(&Request::Prepare(new))?;
    }
    Ok(())
}

/// A long launch has just been checked and timed well enough, by the two runs that showed it to be steady.
fn time_base(measurer: &mut Measurer, task: &mut Task) -> Result<()> {
    let base = task.base.clone();
    if task.find(&base).is_none()
        && !measurer.is_stopped
        && let Some(seconds) = task.baseline.seconds.filter(|&seconds| seconds > 2.0 * LONG_SECONDS)
    {
        measurer.record(task, &base, Ok(Timing::of(vec![[seconds; 2]])))?;
    }
    measurer.measure(task, &[base])
}

/// The accesses to each of the task's arrays, or nothing if the kernel cannot be traced.
fn trace(measurer: &mut Measurer, task: &Task) -> Result<Vec<Option<Accesses>>> {
    measurer.show(format_args!("{}: tracing", task.name()));
    let key = ("trace", task.site.lineage, task.sample.digest);
    Ok(match measurer.ask_once(&key, &Request::Trace(task.sample.id.clone()))? {
        Some(Ok(traced)) => traced,
        Some(Err(failure)) if failure.is_final() => {
            measurer.set_fact(&key, &[(); 0])?;
            Vec::new()
        }
        _ => Vec::new(),
    })
}

/// Gives a site what was measured when its parameters had other lists of values, for the values that they still have.
fn inherit(measurer: &Measurer, site: &ProfiledSite, store_id: i64) -> Result<()> {
    let key = ("lineage", site.lineage);
    let earlier = measurer.fact::<Digest>(&key)?;
    if measurer.is_stopped || earlier == Some(site.key) {
        return Ok(());
    }
    let store = &measurer.store;
    if let Some(earlier) = earlier {
        let earlier = store.site(&measurer.device_key, &earlier.to_string(), &site.program.spec.name)?;
        let own = store.measurements(store_id)?;
        for measurement in store.measurements(earlier)? {
            let mut values =
                site.program.spec.parameters.iter().zip(&measurement.variant.settings.parameters);
            let is_new = own.iter().all(|known| known.variant != measurement.variant);
            if is_new && values.all(|((_, listed), value)| listed.contains(value)) {
                store.record(store_id, &measurement)?;
            }
        }
    }
    measurer.set_fact(&key, &site.key)
}

/// The sample to time, and how the base behaves on it. The inner error says why the site is not tuned.
fn choose_sample<'a>(
    measurer: &mut Measurer,
    site: &'a ProfiledSite,
) -> Result<Result<(&'a Sample, Baseline), String>> {
    let mut chosen = None;
    for sample in &site.samples {
        match measurer
            .ask_once::<Baseline>(&baseline_key(site, sample), &Request::Baseline(sample.id.clone()))?
        {
            // Where a launch changes nothing, a variant that writes nothing would pass. So this is a last resort.
            Some(Ok(baseline)) if baseline.writes_nothing => {
                chosen.get_or_insert((sample, baseline));
            }
            Some(Ok(baseline)) => {
                chosen = Some((sample, baseline));
                break;
            }
            Some(Err(failure)) => {
                let what = failure.phrase();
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

/// Loads what the store knows of a site.
fn start_task<'a>(
    measurer: &mut Measurer,
    index: usize,
    site: &'a ProfiledSite,
    shard: Shard,
    summary: &mut Summary,
) -> Result<Option<Task<'a>>> {
    let name = &site.program.spec.name;
    measurer.show(name);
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
    inherit(measurer, site, store_id)?;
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
        knobs,
        measured,
        goal: measurer.goal.clone(),
        shard,
        importance: Importance::Major,
        prediction: Prediction::default(),
        predicted: None,
        seeds: vec![base.clone()],
        is_cold: false,
        cache_bytes: measurer.cache_bytes(),
        scheduled: None,
        unverified: Vec::new(),
        retries,
        base,
    };
    task.score();
    Ok(Some(task))
}
