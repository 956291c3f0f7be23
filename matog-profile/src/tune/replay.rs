//! The first stage: runs each site's base variant, to see whether the site can be tuned.

use anyhow::Result;
use matog_runtime::__profiler::{Accesses, Digest};

use super::cache_state::cold_sites;
use super::gpus;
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

/// One of the shard's sites.
#[derive(Clone, Copy)]
struct OwnSite<'a> {
    site: &'a ProfiledSite,
    /// Its index in the workload.
    index: usize,
    /// The shard's part of its variants.
    part: Shard,
    /// The ordinal of the device that replays it.
    gpu: usize,
}

/// A task for each of the shard's sites that can be tuned, the costliest first. The others get a warning.
pub(super) fn start_tasks<'a>(
    measurer: &mut Measurer,
    workload: &'a Workload,
    shard: Shard,
    summary: &mut Summary,
) -> Result<Vec<Task<'a>>> {
    measurer.begin_stage("replaying", workload.sites.len());
    let are_cold = cold_sites(workload, measurer.cache_bytes());
    let sites = own_sites(measurer, workload, shard)?.into_iter().map(|own| (own.gpu, own));
    let mut replayed = gpus::on_each_gpu(measurer, sites, |measurer, own| replay(measurer, &own, &are_cold))?;
    replayed.sort_by_key(|(own, _)| own.index);
    let mut tasks = Vec::new();
    for (own, outcome) in replayed {
        match outcome {
            Ok(task) => {
                warn_of_weak_checks(&task, summary);
                tasks.push(task);
            }
            Err(reason) => summary.warn(&own.site.program.spec.name, reason),
        }
    }
    tasks.sort_by(|a, b| b.total_seconds().total_cmp(&a.total_seconds()));
    gpus::assign(measurer, &mut tasks)?;
    let costliest = Vec::from_iter(tasks.iter().take(MOST_TRACED).map(|task| task.index));
    gpus::for_each_task(measurer, &mut tasks, |measurer, task| {
        let traced = if costliest.contains(&task.index) { trace(measurer, task)? } else { Vec::new() };
        task.prediction = Prediction::new(traced, &task.site.program, &task.sample.call, &measurer.device);
        Ok(())
    })?;
    Ok(tasks)
}

fn own_sites<'a>(measurer: &Measurer, workload: &'a Workload, shard: Shard) -> Result<Vec<OwnSite<'a>>> {
    let mut sites = Vec::new();
    for (index, site) in workload.sites.iter().enumerate() {
        if let Some(part) = shard.of_site(index, workload.sites.len()) {
            sites.push(OwnSite { site, index, part, gpu: 0 });
        }
    }
    let ordinals = gpus::choose(measurer, sites.iter().map(|own| own.site))?;
    Ok(sites.into_iter().zip(ordinals).map(|(own, gpu)| OwnSite { gpu, ..own }).collect())
}

/// Each site with its task, or with the reason why it is not tuned.
fn replay<'a>(
    measurer: &mut Measurer,
    sites: &[OwnSite<'a>],
    are_cold: &[bool],
) -> Result<Vec<(OwnSite<'a>, Result<Task<'a>, String>)>> {
    let mut replayed = Vec::new();
    for chunk in sites.chunks(PREPARED) {
        prepare(measurer, chunk.iter().map(|own| own.site))?;
        for &own in chunk {
            let mut outcome = start_task(measurer, own)?;
            if let Ok(task) = &mut outcome {
                task.is_cold = are_cold[own.index];
                gpus::renew_energies(measurer, task)?;
                time_base(measurer, task)?;
            }
            replayed.push((own, outcome));
            measurer.progress.inc(1);
        }
    }
    Ok(replayed)
}

fn warn_of_weak_checks(task: &Task, summary: &mut Summary) {
    let name = task.name();
    if task.baseline.writes_nothing {
        summary.warn(name, "changes no compared array in any sample, so a wrong variant would go unnoticed");
    } else if task.baseline.writes_only_nan {
        summary.warn(name, "writes only NaN, so a wrong variant may go unnoticed");
    }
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
    let store = measurer.store();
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

/// Loads what the store knows of a site. The inner error says why the site is not tuned.
fn start_task<'a>(measurer: &mut Measurer, own: OwnSite<'a>) -> Result<Result<Task<'a>, String>> {
    let OwnSite { site, index, part, gpu } = own;
    let name = &site.program.spec.name;
    measurer.show(name);
    let (sample, baseline) = match choose_sample(measurer, site)? {
        Ok(chosen) => chosen,
        Err(reason) => return Ok(Err(reason)),
    };
    let store_id = measurer.store().site(&measurer.device_key, &site.key.to_string(), name)?;
    inherit(measurer, site, store_id)?;
    let base = base_variant(&site.program, &sample.call, &site.limits, &measurer.device)?;
    // Layouts are proposed only once every site's use of its arrays is known.
    let no_layouts = vec![Vec::new(); site.limits.len()];
    let knobs = Knobs::new(&site.program, &sample.call, &site.limits, &no_layouts, &measurer.device)?;
    let mut measured = measurer.store().measurements(store_id)?;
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
        shard: part,
        gpu,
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
    Ok(Ok(task))
}
