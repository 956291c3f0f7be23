//! The stages of tuning, from captures to a plan's section.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use anyhow::Result;
use matog_runtime::__profiler::{Section, Variant};

use super::costs::{FIXED, Market};
use super::explore::{Effort, explore, polish};
use super::inputs::{Model, exchange};
use super::job::Job;
use super::lab::Lab;
use super::section::section;
use super::summary::Summary;
use super::timeline::Timeline;
use super::verify::{verify, verify_rivals};
use super::workload::{FamilyId, ProfiledSite, Workload};
use super::{Limits, Shard, findings};
use crate::grouping::{Proposals, propose};
use crate::knobs::{Knobs, base_variant};
use crate::report::Report;
use crate::search::Strategy;
use crate::worker::{Baseline, Request};

/// Without a budget: the most measurements for a site.
const BUDGET: usize = 150;

/// A site with less than this share of the time gets this many.
const MINOR_SHARE: f64 = 0.02;
const MINOR_BUDGET: usize = 12;

/// One with less than this share of its own run gets only the fixed layouts, and no search for its settings.
const SLIGHT_SHARE: f64 = 0.005;

/// How often the schedule is solved again after its variants have been measured further. It is solved again
/// without limit while one of them turns out to be wrong.
const REVISIONS: usize = 6;

/// Without a budget, where there are several objectives. Each variant's energy takes a while to measure.
const FRONT_BUDGET: usize = 60;

/// The outcome of tuning for one device.
pub(crate) struct Tuned {
    pub section: Section,
    pub report: Report,
    pub summary: Summary,
}

impl Tuned {
    pub fn is_empty(&self) -> bool {
        self.section.kernels.is_empty() && self.section.regions.is_empty()
    }
}

impl std::fmt::Display for Tuned {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "{}{}", self.report, self.summary)
    }
}

pub(super) fn run(lab: &mut Lab, workload: &Workload, options: Limits, is_detailed: bool) -> Result<Tuned> {
    let mut summary = Summary::default();
    lab.begin("replaying", workload.sites.len());
    let mut jobs = Vec::new();
    for (index, site) in workload.sites.iter().enumerate() {
        if let Some(share) = options.shard.unwrap_or(Shard::WHOLE).of_site(index, workload.sites.len()) {
            jobs.extend(start(lab, index, site, share, &mut summary)?);
        }
        lab.progress.inc(1);
    }
    jobs.sort_by(|a, b| b.weight().total_cmp(&a.weight()));
    let mut totals = HashMap::<_, f64>::new();
    jobs.iter().for_each(|job| *totals.entry(&job.sample.id.capture).or_default() += job.weight());
    if options.budget.is_none() && options.seconds.is_none() && options.strategy == Strategy::Guided {
        jobs.iter_mut()
            .for_each(|job| job.is_slight = job.weight() < SLIGHT_SHARE * totals[&job.sample.id.capture]);
    }
    search(lab, &mut jobs, options)?;

    let mut market = Market::recall(lab, &jobs)?;
    lab.begin("comparing", jobs.len());
    for job in &mut jobs {
        lab.measure(job, rivals(job, &market))?;
        for layouts in job.fixed_layouts() {
            polish(lab, job, &layouts, options.strategy)?;
        }
        lab.progress.inc(1);
    }
    market.price(lab, &jobs)?;

    lab.begin("confirming", REVISIONS);
    for revision in 1.. {
        let timeline = Timeline::new(workload, &jobs, &market);
        let schedule = timeline.problem.solve();
        let usage = timeline.usage(&schedule);
        let mut news = false;
        for job in &mut jobs {
            for indices in &usage[job.index] {
                news |= polish(lab, job, &market.layouts(job, indices), options.strategy)?;
            }
        }
        news |= exchange(lab, &mut jobs, &market, &usage)?;
        lab.progress.inc(1);
        let is_settled = !news || revision >= REVISIONS;
        if is_settled && !verify(lab, &mut jobs, &market, &usage)? {
            if options.shard.is_some() {
                verify_rivals(lab, &mut jobs, &market)?;
            }
            let models = Model::all(&jobs, &market, &usage);
            summary.conclude(&jobs, &market, &usage, &models);
            let is_fixed = !lab.goal.is_speed();
            let records = lab.regions()?;
            if !is_fixed && !jobs.is_empty() {
                summary.forecast(&timeline.problem, &schedule);
            }
            if !lab.stopped && options.shard.is_none() {
                market.remember(lab, &jobs)?;
            }
            let section = section(&timeline, &schedule, &models, &market, &lab.device);
            let regions = crate::regions::plans(&records);
            let report = findings::report(&jobs, &market, &usage, &timeline, &schedule, is_detailed)?;
            let report =
                Report { device: lab.key.clone(), regions: crate::regions::describe(&records), ..report };
            return Ok(Tuned { section: Section { is_fixed, regions, ..section }, report, summary });
        }
    }
    unreachable!("each revision past the limit rules out a variant")
}

/// Runs a site's base variant. `None`, with a warning, if the site cannot be tuned.
fn start<'a>(
    lab: &mut Lab,
    index: usize,
    site: &'a ProfiledSite,
    share: Shard,
    summary: &mut Summary,
) -> Result<Option<Job<'a>>> {
    let name = &site.program.spec.name;
    lab.progress.set_message(name.clone());
    let mut chosen = None;
    // Where a launch changes nothing, a variant that writes nothing would pass.
    for sample in &site.samples {
        match lab.remembered::<Baseline>(
            &("baseline", site.key, sample.digest),
            &Request::Baseline(sample.id.clone()),
        )? {
            Some(Ok(baseline)) if baseline.writes_nothing => chosen = chosen.or(Some((sample, baseline))),
            Some(Ok(baseline)) => {
                chosen = Some((sample, baseline));
                break;
            }
            Some(Err(failure)) => {
                summary.warn(
                    name,
                    format_args!(
                        "is not tuned, since as the program runs it, it {}: {}",
                        failure.kind.phrase(),
                        failure.message
                    ),
                );
                return Ok(None);
            }
            None => {}
        }
    }
    let Some((sample, baseline)) = chosen else {
        summary.warn(
            name,
            if site.samples.is_empty() {
                "is not tuned, since its arrays did not fit in the capture"
            } else {
                "is not tuned yet"
            },
        );
        return Ok(None);
    };
    if let Some(difference) = &baseline.unsteady {
        summary.warn(name, format_args!(
            "is not tuned, since two runs of it differ ({difference}); say what to compare with `.tolerance(..)` or `.unchecked(..)`"
        ));
        return Ok(None);
    }
    if baseline.writes_nothing {
        summary.warn(name, "changes no compared array in any sample, so a wrong variant would go unnoticed");
    } else if baseline.writes_only_nan {
        summary.warn(name, "writes only NaN, so a wrong variant may go unnoticed");
    }
    let stored = lab.store.site(&lab.key, &site.key.to_string(), name)?;
    let base = base_variant(&site.program, &sample.call, &site.limits, &lab.device)?;
    let storages = vec![Vec::new(); site.limits.len()];
    let knobs = Knobs::new(&site.program, &sample.call, &site.limits, &storages, &lab.device)?;
    let mut measured = lab.store.measurements(stored)?;
    if lab.is_offline() {
        // Ties are then settled alike, in whatever order the measurements were made or merged.
        measured.sort_by_cached_key(|measurement| measurement.variant.id());
    }
    let doubtful = measured.extract_if(.., |measurement| !lab.stopped && !measurement.is_final());
    let retries = doubtful.map(|measurement| measurement.variant).collect();
    let mut job = Job {
        site,
        index,
        stored,
        sample,
        baseline,
        base: base.clone(),
        knobs,
        measured,
        goal: lab.goal.clone(),
        share,
        is_slight: false,
        withheld: Vec::new(),
        retries,
    };
    job.score();
    lab.measure(&mut job, [base])?;
    Ok(Some(job))
}

/// Searches each job's whole space.
fn search(lab: &mut Lab, jobs: &mut [Job], options: Limits) -> Result<()> {
    let mut proposals = HashMap::<FamilyId, Proposals>::new();
    for (array, family) in jobs.iter().flat_map(|job| job.sample.call.arrays.iter().zip(job.families())) {
        let uses = jobs.iter().flat_map(|job| {
            let Baseline { only_read, touched, .. } = &job.baseline;
            job.families().zip(only_read).chain(job.families().zip(touched))
        });
        let uses: Vec<_> =
            uses.filter(|(other, _)| other.0 == family.0).map(|(_, leaves)| &leaves[..]).collect();
        proposals.entry(family).or_insert_with(|| propose(&array.schema, &uses));
    }
    let total: f64 = jobs.iter().map(Job::weight).sum();
    let end = options.seconds.map(|seconds| Instant::now() + Duration::from_secs(seconds.into()));
    let mut remaining = total;
    lab.begin("searching", jobs.len());
    for job in jobs {
        let proposed = || job.families().map(|family| &proposals[&family]);
        let storages: Vec<_> =
            proposed().map(|proposed| [&proposed.general[..], &proposed.groupings].concat()).collect();
        let knobs =
            Knobs::new(&job.site.program, &job.sample.call, &job.site.limits, &storages, &lab.device)?;

        // The guided search starts from the layouts that tell most, given to all of a family's arrays.
        let mut seeds = vec![job.base.clone()];
        for (family, proposed) in
            job.families().zip(proposed()).filter(|_| options.strategy == Strategy::Guided)
        {
            let of_family = |array: usize| job.families().nth(array) == Some(family);
            let wavefront = matog_runtime::Layout::aosoa(lab.device.wavefront);
            let telling = FIXED
                .iter()
                .flat_map(|text| text.parse())
                .chain(wavefront)
                .chain(proposed.groupings.iter().cloned());
            let reversed =
                Vec::from_iter((0..family.1).rev().map(|dimension| dimension.to_string())).join(",");
            let telling = telling.chain(format!("soa order({reversed})").parse());
            seeds.extend(telling.map(|layout| job.with_layout(&job.base, &layout, of_family)));
        }
        let (budget, patience) = match (options.budget, options.seconds, options.strategy) {
            (Some(budget), ..) => (budget as usize, usize::MAX),
            (_, Some(_), _) | (.., Strategy::Exhaustive) => (usize::MAX, usize::MAX),
            _ if job.is_slight => (1, usize::MAX),
            _ if job.weight() < MINOR_SHARE * total => (MINOR_BUDGET, usize::MAX),
            _ if job.goal.objectives.len() > 1 => (FRONT_BUDGET, usize::MAX),
            (.., Strategy::Guided) => (BUDGET, job.rounds().patience * knobs.count().max(3)),
            _ => (BUDGET, usize::MAX),
        };
        // Each site gets its share of the time that is left.
        let share = (job.weight() / remaining).clamp(0.0, 1.0).max(0.0);
        let deadline =
            end.map(|end| Instant::now() + end.saturating_duration_since(Instant::now()).mul_f64(share));
        remaining -= job.weight();
        job.knobs = knobs.clone();
        lab.describe(job)?;
        let retries = std::mem::take(&mut job.retries);
        lab.measure(job, retries)?;
        explore(
            lab,
            job,
            &knobs,
            seeds,
            Effort { strategy: options.strategy, budget, patience, deadline, is_polish: false },
        )?;
        if !lab.stopped {
            lab.say(format_args!("searched `{}`: {} variants", job.name(), job.measured.len()));
        }
        lab.progress.inc(1);
    }
    Ok(())
}

/// The fastest variant with each listed layout in each place, and in all places of its family.
fn rivals(job: &Job, market: &Market) -> Vec<Variant> {
    let mut ranking = job.ranking().into_iter().map(|(variant, _)| variant);
    let anchor = ranking.find(|variant| market.indices(job, &variant.layouts).is_some()).unwrap_or(&job.base);
    let families = market.of(job);
    let mut rivals = Vec::new();
    for (array, &family) in families.iter().enumerate() {
        for layout in &market.families[family].layouts {
            rivals.push(job.with_layout(anchor, layout, |other| other == array));
            rivals.push(job.with_layout(anchor, layout, |other| families[other] == family));
        }
    }
    rivals.retain(|rival| job.measured.iter().all(|known| known.variant.layouts != rival.layouts));
    rivals
}
