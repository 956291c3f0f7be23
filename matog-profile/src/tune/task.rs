//! One site that is being tuned, and the conclusions from its measurements.

use matog_runtime::__profiler::{Digest, Mapping, Variant};
use matog_runtime::Layout;
use serde::{Deserialize, Serialize};

use super::goal::{Goal, TimeAndEnergy};
use super::prediction::Prediction;
use super::shard::Shard;
use super::ties;
use super::workload::{ArrayType, ProfiledSite, Sample};
use crate::knobs::Knobs;
use crate::measurement::{Failure, FailureKind, LONG_SECONDS, Measurement, Timing, base_seconds};
use crate::search::nsga;
use crate::worker::{Baseline, Cache, Conditions, StandIn};

/// The layouts that `matog compare` holds fixed. The default comes first, and so wins ties.
pub(crate) const FIXED_LAYOUTS: [&str; 3] = ["soa", "aos", "aosoa32"];

/// The [`FIXED_LAYOUTS`] as values.
pub(super) fn fixed_layouts() -> [Layout; 3] {
    FIXED_LAYOUTS.map(|text| text.parse().expect("the fixed layouts are valid"))
}

/// The tuning of one site.
pub(super) struct Task<'a> {
    pub site: &'a ProfiledSite,
    /// The site's index in the workload.
    pub index: usize,
    /// The site's number in the store.
    pub store_id: i64,
    /// The sample that is timed.
    pub sample: &'a Sample,
    pub baseline: Baseline,
    pub base: Variant,
    pub knobs: Knobs,
    pub measured: Vec<Measurement>,
    pub goal: Goal,
    /// The part of the site's variants that the search may try.
    pub shard: Shard,
    /// The ordinal of the device that measures it.
    pub gpu: usize,
    pub importance: Importance,
    pub prediction: Prediction,
    /// The base in the layouts that the prediction favours.
    pub predicted: Option<Variant>,
    /// What its search has measured first.
    pub seeds: Vec<Variant>,
    /// The program's launches find their arrays outside the cache.
    pub is_cold: bool,
    pub cache_bytes: usize,
    /// The layouts that a schedule gives it before any settings are tuned.
    pub scheduled: Option<Vec<Layout>>,
    /// Variants that may not be chosen, since they could not be checked on every sample.
    pub unverified: Vec<Variant>,
    /// Variants whose stored failures may have been the machine's, and which are measured again.
    pub retries: Vec<Variant>,
}

/// How much of the time a site takes.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(super) enum Importance {
    Major,
    /// It gets a short search.
    Minor,
    /// No search would pay, and neither would longer timings.
    Negligible,
}

/// A long launch is screened on a part of its grid that takes the base about this many seconds.
const PART_SECONDS: f64 = 6e-3;

/// A launch that moves this many times the size of the cache hardly depends on what that holds.
const CACHES_IN_LARGE_LAUNCH: f64 = 4.0;

/// How much timing a site's variants get.
pub(super) struct Rounds {
    /// How often a variant is timed when it is first seen.
    pub initial: usize,
    /// How often it must have been timed before it may be chosen.
    pub confirmed: usize,
}

/// A variant that ran rightly, with its cost over the base's.
#[derive(Clone, Copy)]
pub(super) struct Ranked<'a> {
    pub variant: &'a Variant,
    pub timing: &'a Timing,
}

impl Task<'_> {
    /// The base's time, if it is long. Only the first timing decides, so that a resumed run agrees.
    fn long_seconds(&self) -> Option<f64> {
        let &[_, seconds] = self.timing(&self.base)?.rounds.first()?;
        (seconds > LONG_SECONDS).then_some(seconds)
    }

    fn can_screen(&self) -> bool {
        self.goal.is_speed() && !self.goal.needs_energy() && self.site.program.has_independent_blocks()
    }

    /// A long launch that runs whole averages much of its own noise away, so it gets fewer rounds.
    pub fn rounds(&self) -> Rounds {
        match self.long_seconds() {
            Some(_) if !self.can_screen() => Rounds { initial: 3, confirmed: 8 },
            _ => Rounds { initial: 5, confirmed: 15 },
        }
    }

    /// How its whole launches are timed.
    pub fn whole_conditions(&self) -> Conditions {
        let bytes = self.prediction.traffic(&self.base.layouts).useful;
        let is_large = self.prediction.is_traced && bytes > CACHES_IN_LARGE_LAUNCH * self.cache_bytes as f64;
        let cache = match self.is_cold {
            _ if is_large || self.long_seconds().is_some() => Cache::Any,
            true => Cache::Cold,
            false => Cache::Warm,
        };
        Conditions { share: None, cache, unrestored: self.prediction.only_stored() }
    }

    /// How its variants are timed. A long launch is screened on a part of its grid, the rest of which would have emptied the
    /// cache.
    pub fn conditions(&self) -> Conditions {
        match self.long_seconds().filter(|_| self.can_screen()) {
            Some(seconds) => Conditions {
                share: Some(PART_SECONDS / seconds),
                cache: Cache::Cold,
                ..self.whole_conditions()
            },
            None => self.whole_conditions(),
        }
    }

    /// How many rounds a variant has had, up to those that confirm it. The base's ratio is certain.
    fn sureness(&self, Ranked { variant, timing }: &Ranked) -> usize {
        let confirmed = self.rounds().confirmed;
        if **variant == self.base { confirmed } else { timing.rounds.len().min(confirmed) }
    }

    pub fn is_unconfirmed(&self, variant: &Variant) -> bool {
        self.timing(variant)
            .is_some_and(|timing| self.sureness(&Ranked { variant, timing }) < self.rounds().confirmed)
    }

    /// A much faster variant to time in place of the base, if the base takes long.
    pub fn stand_in(&self) -> Option<StandIn> {
        let enough_rounds = self.rounds().initial;
        let mut variant = &self.base;
        let mut ratio = 1.0;
        for measurement in &self.measured {
            // Following each new best variant would add up their luck, so only twice the speed counts.
            if let Some(timing) = measurement.timing()
                && !timing.is_partial
                && timing.rounds.len() >= enough_rounds
                && timing.ratio() < ratio / 2.0
            {
                variant = &measurement.variant;
                ratio = timing.ratio();
            }
        }
        if ratio < 1.0 && base_seconds(&self.measured) > LONG_SECONDS {
            Some(StandIn { variant: variant.clone(), ratio })
        } else {
            None
        }
    }

    pub fn name(&self) -> &str {
        &self.site.program.spec.name
    }

    /// The type of each of its distinct arrays.
    pub fn array_types(&self) -> Vec<ArrayType> {
        self.sample.call.arrays.iter().map(|array| ArrayType::of(&array.schema, &array.extents)).collect()
    }

    /// The base's time over the whole run.
    pub fn total_seconds(&self) -> f64 {
        (base_seconds(&self.measured) * self.site.launches as f64).max(0.0)
    }

    /// The same for the fastest variant so far.
    pub fn least_total_seconds(&self) -> f64 {
        self.total_seconds() * self.ranking().first().map_or(1.0, |fastest| fastest.timing.ratio())
    }

    /// The variant with this layout for every array that `is_wanted` selects and that may have it.
    pub fn with_layout(
        &self,
        variant: &Variant,
        layout: &Layout,
        is_wanted: impl Fn(usize) -> bool,
    ) -> Variant {
        let mut changed = variant.clone();
        for (index, (array, limit)) in self.sample.call.arrays.iter().zip(&self.site.limits).enumerate() {
            if is_wanted(index)
                && let Ok(mapping) = Mapping::new(&array.schema, array.extents.len(), layout)
                && (limit.is_empty() || limit.contains(&mapping.layout))
            {
                changed.layouts[index] = mapping.layout;
            }
        }
        changed
    }

    /// Its arrays' layouts under each of the [`FIXED_LAYOUTS`]. A plan has settings for those as well.
    pub fn fixed_combinations(&self) -> [Vec<Layout>; 3] {
        fixed_layouts().map(|layout| self.with_layout(&self.base, &layout, |_| true).layouts)
    }

    /// The base in each of the fixed layouts.
    pub fn fixed_variants(&self) -> [Variant; FIXED_LAYOUTS.len()] {
        self.fixed_combinations().map(|layouts| Variant { layouts, ..self.base.clone() })
    }

    /// How a variant differs from the base, for people.
    pub fn describe(&self, variant: &Variant) -> String {
        let changes = self.knobs.changes(variant);
        if changes.is_empty() { "the base variant".to_owned() } else { changes.join("  ") }
    }

    pub fn find(&self, variant: &Variant) -> Option<&Measurement> {
        self.measured.iter().find(|measurement| measurement.variant == *variant)
    }

    /// The variant's timing, if it has run and has been right wherever it was checked.
    pub fn timing(&self, variant: &Variant) -> Option<&Timing> {
        self.find(variant)?.timing()
    }

    pub fn has_passed(&self, variant: &Variant) -> bool {
        self.timing(variant).is_some()
    }

    pub fn failure(&self, variant: &Variant) -> Option<&Failure> {
        self.find(variant)?.outcome.as_ref().err()
    }

    pub fn is_wrong(&self, variant: &Variant) -> bool {
        self.failure(variant).is_some_and(|failure| failure.kind == FailureKind::Wrong)
    }

    pub fn lacks_energy(&self, measurement: &Measurement) -> bool {
        self.goal.needs_energy() && measurement.outcome.is_ok() && measurement.joules.is_none()
    }

    /// Each variant whose time and energy are both known.
    pub fn energies(&self) -> Vec<(&Variant, TimeAndEnergy)> {
        let base = base_seconds(&self.measured);
        let mut energies = Vec::new();
        for measurement in &self.measured {
            if let Some(timing) = measurement.timing()
                && let Some(joules) = measurement.joules
            {
                energies
                    .push((&measurement.variant, TimeAndEnergy { seconds: base * timing.ratio(), joules }));
            }
        }
        energies
    }

    /// The Pareto front, fastest first. It is empty if there is only one objective.
    pub fn front(&self) -> Vec<(&Variant, TimeAndEnergy)> {
        if self.goal.objectives.len() <= 1 {
            return Vec::new();
        }
        let mut all = self.energies();
        all.sort_by(|(_, a), (_, b)| a.seconds.total_cmp(&b.seconds));
        let objectives = Vec::from_iter(all.iter().map(|(_, figures)| self.objectives(*figures)));
        nsga::front(&objectives).into_iter().map(|index| all[index]).collect()
    }

    pub fn objectives(&self, figures: TimeAndEnergy) -> Vec<f64> {
        self.goal.objectives.iter().map(|objective| objective.of(figures)).collect()
    }

    /// What the user names a variant by.
    pub fn point_id(&self, variant: &Variant) -> String {
        format!("{:.6}", Digest::of(&(self.site.key, variant.identity())).to_string())
    }

    /// Scales each timing to its cost under the goal. All later stages take that cost for the time.
    pub fn score(&mut self) {
        if self.goal.is_speed() {
            return self.score_parts();
        }
        let all = self.energies();
        let mut variants = all.iter().map(|(variant, _)| *variant);
        let picked = variants.find(|variant| self.goal.points.contains(&self.point_id(variant)));
        let fastest = all.iter().map(|(_, figures)| figures.seconds).fold(f64::INFINITY, f64::min);
        let figures_of = |wanted: &Variant| {
            all.iter().find(|(variant, _)| *variant == wanted).map(|(_, figures)| *figures)
        };
        let scaled = |measurement: &Measurement| {
            let timing = measurement.timing()?;
            let own = figures_of(&measurement.variant)?;
            let base = figures_of(&self.base)?;
            let is_picked = picked.map(|picked| *picked == measurement.variant);
            let factor = self.goal.score(own, base, fastest, is_picked) / timing.ratio();
            Some(timing.scaled(factor))
        };
        let scores = Vec::from_iter(self.measured.iter().map(scaled));
        for (measurement, scored) in self.measured.iter_mut().zip(scores) {
            measurement.scored = scored;
        }
    }

    /// Corrects each partial timing as the nearest was corrected that has since been timed whole. Otherwise, where a part
    /// flatters, every near variant would have to be timed whole in turn.
    fn score_parts(&mut self) {
        let mut corrections = vec![(1.0, 1.0)];
        for timing in self.measured.iter().filter_map(Measurement::timing) {
            corrections.extend(timing.correction().map(|factor| (timing.ratio(), factor)));
        }
        for measurement in &mut self.measured {
            measurement.scored = measurement.timing().filter(|timing| timing.is_partial).and_then(|timing| {
                let distance = |partial: f64| (partial / timing.ratio()).ln().abs();
                let (_, factor) =
                    corrections.iter().min_by(|a, b| distance(a.0).total_cmp(&distance(b.0)))?;
                Some(timing.scaled(*factor))
            });
        }
    }

    pub fn cost_of(&self, variant: &Variant) -> Option<&Timing> {
        self.cost(self.find(variant)?)
    }

    /// What a variant costs under the goal, if it may be chosen.
    pub fn cost<'b>(&self, measurement: &'b Measurement) -> Option<&'b Timing> {
        if self.unverified.contains(&measurement.variant) {
            return None;
        }
        measurement.scored.as_ref().or(measurement.timing().filter(|_| self.goal.is_speed()))
    }

    /// The variants that may be chosen, best first.
    pub fn ranking(&self) -> Vec<Ranked<'_>> {
        let mut ranking = Vec::new();
        for measurement in &self.measured {
            if let Some(timing) = self.cost(measurement) {
                ranking.push(Ranked { variant: &measurement.variant, timing });
            }
        }
        // Ratios are positive, so their bits are in order.
        ranking.sort_by_cached_key(|ranked| ranked.timing.ratio().to_bits());
        ranking
    }

    /// The first of a ranking. Of those that are too close to it to tell apart, this takes the one with the fewest
    /// changes, and then the one whose values the knobs list first, so that noise does not decide.
    pub fn best_of<'b>(&self, ranking: &[Ranked<'b>]) -> Option<Ranked<'b>> {
        let least = ranking.first()?.timing.ratio();
        let tied = ranking.iter().take_while(|ranked| ties::is_tie(least, ranked.timing.ratio()));
        tied.copied().min_by_key(|Ranked { variant, .. }| {
            let point = self.knobs.point(variant);
            (self.knobs.changes(variant).len(), point.is_none(), point, variant.id())
        })
    }

    /// Of a ranking, the variant with the fewest changes that the fastest does not beat.
    fn simplest_of<'b>(&self, mut ranking: Vec<Ranked<'b>>) -> Option<Ranked<'b>> {
        let fastest = ranking.first()?.timing;
        ranking.retain(|ranked| !fastest.beats(ranked.timing));
        let changes = |ranked: &Ranked| self.knobs.changes(ranked.variant).len();
        let fewest = ranking.iter().map(changes).min()?;
        ranking.retain(|ranked| changes(ranked) == fewest);
        self.best_of(&ranking)
    }

    /// Of the variants that pass a test, the one with the fewest changes that the fastest does not beat.
    pub fn simplest(&self, is_wanted: impl Fn(&Variant) -> bool) -> Option<Ranked<'_>> {
        let mut ranking = self.ranking();
        ranking.retain(|ranked| is_wanted(ranked.variant));
        self.simplest_of(ranking)
    }

    /// The variant to use with these layouts: the simplest of those that were timed as well as the fastest.
    pub fn choice(&self, layouts: &[Layout]) -> Option<Ranked<'_>> {
        let mut ranking = self.ranking();
        ranking.retain(|ranked| ranked.variant.layouts == layouts);
        // A variant that was timed only briefly is too uncertain to be beaten, which is no merit.
        let enough = self.sureness(ranking.first()?);
        ranking.retain(|ranked| self.sureness(ranked) >= enough);
        self.simplest_of(ranking)
    }
}
