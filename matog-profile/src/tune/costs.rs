//! Turns measurements into the solver's costs.

use std::collections::{BTreeSet, HashMap};

use anyhow::Result;
use matog_runtime::__profiler::{Family, MAX_LAYOUTS, Mapping};
use matog_runtime::Layout;

use super::job::Job;
use super::lab::Lab;
use super::workload::FamilyId;
use crate::measurement::{Timing, base_seconds};
use crate::solve::Table;
use crate::worker::Request;

/// The layouts that `matog compare` holds fixed. The default comes first, and so wins ties.
pub(crate) const FIXED: [&str; 3] = ["soa", "aos", "aosoa32"];

/// The most layouts in a family, but for those that arrays are limited to. Pricing takes their square.
const SHORTLIST: usize = 7;

/// The layouts that arrays may move between, and what that costs.
#[derive(Default)]
pub(super) struct Market {
    pub families: Vec<Family>,
    /// The seconds that a conversion takes however small the array is.
    pub overhead: f64,
}

impl Market {
    /// Lists the fixed layouts, and the winners of the jobs, which come most costly first. No conversion
    /// is possible until it is [priced](Self::price).
    pub fn new(jobs: &[Job]) -> Result<Self> {
        let mut market = Self::default();
        for job in jobs {
            for (array, (schema, rank)) in job.sample.call.arrays.iter().zip(job.families()) {
                if market.position((schema, rank)).is_none() {
                    market.families.push(Family { schema, rank, layouts: Vec::new(), prices: Vec::new() });
                }
                for text in FIXED {
                    market.list(
                        (schema, rank),
                        &Mapping::new(&array.schema, rank, &text.parse()?)?.layout,
                        usize::MAX,
                    );
                }
            }
        }
        for job in jobs {
            // Arrays that take turns in one place, as in a ping-pong, do best in one layout.
            let uniform = |layouts: &[Layout]| {
                let arrays = || job.families().zip(layouts);
                arrays().all(|(family, layout)| arrays().all(|other| other.0 != family || other.1 == layout))
            };
            let ranking = job.ranking();
            let ranked = || ranking.iter().map(|(variant, _)| &variant.layouts);
            for layouts in ranked()
                .take(1)
                .chain(ranked().find(|layouts| uniform(layouts)))
                .chain(ranked().find(|l| Some(*l) != ranked().next()))
            {
                job.families()
                    .zip(layouts)
                    .for_each(|(family, layout)| market.list(family, layout, SHORTLIST));
            }
        }
        for job in jobs {
            job.families()
                .zip(&job.base.layouts)
                .for_each(|(family, layout)| market.list(family, layout, MAX_LAYOUTS));
        }
        for (job, (variant, _)) in
            jobs.iter().flat_map(|job| job.front().into_iter().map(move |point| (job, point)))
        {
            job.families()
                .zip(&variant.layouts)
                .for_each(|(family, layout)| market.list(family, layout, MAX_LAYOUTS));
        }
        Ok(market.unpriced())
    }

    fn unpriced(mut self) -> Self {
        for family in &mut self.families {
            let row = |from| {
                (0..family.layouts.len()).map(|to| if from == to { 0.0 } else { f64::INFINITY }).collect()
            };
            family.prices = (0..family.layouts.len()).map(row).collect();
        }
        self
    }

    /// Measurements that follow a listing may change what a new one would be. This is the key under which it
    /// is kept once they are done, so that the same plan can be made again.
    fn key(jobs: &[Job]) -> impl serde::Serialize {
        ("market", BTreeSet::from_iter(jobs.iter().map(|job| (job.site.key, job.measured.len()))))
    }

    pub fn remember(&self, lab: &Lab, jobs: &[Job]) -> Result<()> {
        lab.set_fact(
            &Self::key(jobs),
            &Vec::from_iter(self.families.iter().map(|f| (f.schema, f.rank, &f.layouts))),
        )
    }

    /// The listing that was kept for these measurements, or else a new one.
    pub fn recall(lab: &Lab, jobs: &[Job]) -> Result<Self> {
        let Some(kept) = lab.fact::<Vec<_>>(&Self::key(jobs))?.filter(|_| lab.is_offline()) else {
            return Self::new(jobs);
        };
        let family = |(schema, rank, layouts)| Family { schema, rank, layouts, prices: Vec::new() };
        Ok(Self { families: kept.into_iter().map(family).collect(), overhead: 0.0 }.unpriced())
    }

    pub fn position(&self, id: FamilyId) -> Option<usize> {
        self.families.iter().position(|family| (family.schema, family.rank) == id)
    }

    /// The family of each of a job's arrays.
    pub fn of(&self, job: &Job) -> Vec<usize> {
        job.families().map(|id| self.position(id).expect("every job's families are listed")).collect()
    }

    fn list(&mut self, id: FamilyId, layout: &Layout, most: usize) {
        let family = self.families.iter_mut().find(|family| (family.schema, family.rank) == id);
        if let Some(family) =
            family.filter(|family| family.layouts.len() < most && !family.layouts.contains(layout))
        {
            family.layouts.push(layout.clone());
        }
    }

    /// Measures each conversion, on the largest sampled array of its family.
    pub fn price(&mut self, lab: &mut Lab, jobs: &[Job]) -> Result<()> {
        lab.begin("pricing", self.families.len());
        for family in &mut self.families {
            lab.progress.inc(1);
            let uses = jobs
                .iter()
                .flat_map(|job| job.families().enumerate().map(move |(array, id)| (job.sample, array, id)));
            let uses = uses.filter(|(.., id)| *id == (family.schema, family.rank));
            let Some((sample, array, _)) =
                uses.max_by_key(|(sample, array, _)| sample.call.arrays[*array].elements())
            else {
                continue;
            };
            let shape = &sample.call.arrays[array];
            let count = family.layouts.len();
            lab.progress.set_message(format!("conversions of {}", shape.schema.ty));
            let mut seconds = |pairs: &[(usize, usize)], tiny: bool| {
                let pairs: Vec<_> =
                    pairs.iter().map(|&(from, to)| [from, to].map(|i| family.layouts[i].clone())).collect();
                let key =
                    |pair: &[Layout; 2]| ("price", family.schema, shape.allocated(), tiny, pair.clone());
                let known = |lab: &Lab| {
                    pairs.iter().map(|pair| lab.fact::<f64>(&key(pair))).collect::<Result<Vec<_>>>()
                };
                let missing: Vec<_> = pairs
                    .iter()
                    .zip(known(lab)?)
                    .filter(|(_, known)| known.is_none())
                    .map(|(pair, _)| pair.clone())
                    .collect();
                if !missing.is_empty() {
                    let request =
                        Request::Price { sample: sample.id.clone(), array, pairs: missing.clone(), tiny };
                    let found =
                        lab.ask::<Vec<Option<f64>>>(&request)?.and_then(Result::ok).unwrap_or_default();
                    missing
                        .iter()
                        .zip(found)
                        .filter_map(|(pair, found)| Some((pair, found?)))
                        .try_for_each(|(pair, found)| lab.set_fact(&key(pair), &found))?;
                }
                known(lab)
            };
            let pairs: Vec<_> =
                (0..count * count).map(|i| (i / count, i % count)).filter(|(from, to)| from != to).collect();
            let overhead = seconds(&pairs[..pairs.len().min(1)], true)?.into_iter().flatten().sum();
            self.overhead = self.overhead.max(overhead);
            for ((from, to), seconds) in pairs.iter().zip(seconds(&pairs, false)?) {
                let each = |seconds: f64| {
                    (seconds - overhead).max(0.0) / (shape.elements() + shape.spare).max(1) as f64
                };
                family.prices[*from][*to] = seconds.map_or(f64::INFINITY, each);
            }
        }
        Ok(())
    }

    /// The layouts that a job's arrays have in a schedule.
    pub fn layouts(&self, job: &Job, indices: &[u8]) -> Vec<Layout> {
        self.of(job)
            .into_iter()
            .zip(indices)
            .map(|(family, &i)| self.families[family].layouts[usize::from(i)].clone())
            .collect()
    }

    /// The indices of these layouts, if all are listed.
    pub fn indices(&self, job: &Job, layouts: &[Layout]) -> Option<Vec<u8>> {
        let index = |(family, layout): (usize, _)| {
            Some(self.families[family].layouts.iter().position(|l| l == layout)? as u8)
        };
        self.of(job).into_iter().zip(layouts).map(index).collect()
    }

    /// The seconds of one of the job's launches. A combination that was not measured is predicted from
    /// the effect of each layout on the fastest one.
    pub fn table(&self, job: &Job) -> Option<Table> {
        let mut ranking = job.ranking();
        ranking.retain(|(variant, _)| self.indices(job, &variant.layouts).is_some());
        let (anchor, fastest) = *ranking.first()?;
        let default = ranking
            .iter()
            .find(|(variant, _)| variant.layouts == job.base.layouts)
            .map(|(_, timing)| *timing);
        let seconds = base_seconds(&job.measured);
        // A gain within the noise is no gain, and must not pay for a conversion.
        let level = |timing: &Timing| {
            let tied = |other: &&Timing| !timing.beats(other) && !other.beats(timing);
            seconds * default.filter(tied).unwrap_or(timing).ratio()
        };
        let mut known = HashMap::new();
        for (variant, timing) in &ranking {
            known.entry(self.indices(job, &variant.layouts)?).or_insert_with(|| level(timing));
        }
        for indices in job.measured.iter().filter_map(|failed| self.indices(job, &failed.variant.layouts)) {
            known.entry(indices).or_insert(f64::INFINITY);
        }
        let anchor = self.indices(job, &anchor.layouts)?;
        let base = level(fastest);
        let effect = |array: usize, layout: u8| {
            let mut changed = anchor.clone();
            changed[array] = layout;
            let anywhere = || {
                known
                    .iter()
                    .filter(|(indices, _)| indices[array] == layout)
                    .map(|(_, cost)| *cost)
                    .fold(f64::INFINITY, f64::min)
            };
            (known.get(&changed).copied().filter(|cost| cost.is_finite()).unwrap_or_else(anywhere) - base)
                .max(0.0)
        };
        let effects = |(array, family): (usize, usize)| {
            (0..self.families[family].layouts.len()).map(|layout| effect(array, layout as u8)).collect()
        };
        Some(Table {
            base,
            effects: self.of(job).into_iter().enumerate().map(effects).collect(),
            known,
            converts: true,
        })
    }
}
