//! One site that is being tuned, and the conclusions from its measurements.

use matog_runtime::__profiler::{Digest, Mapping, Variant};
use matog_runtime::Layout;

use super::goal::{Goal, TimeAndEnergy};
use super::shard::Shard;
use super::ties;
use super::workload::{ArrayType, ProfiledSite, Sample};
use crate::knobs::Knobs;
use crate::measurement::{Failure, FailureKind, LONG_SECONDS, Measurement, Timing, base_seconds};
use crate::search::nsga;
use crate::worker::{Baseline, StandIn};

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
    /// The site takes too little of its run's time for a search to pay.
    pub is_negligible: bool,
    /// Variants that may not be chosen, since they could not be checked on every sample.
    pub unverified: Vec<Variant>,
    /// Variants whose stored failures may have been the machine's, and which are measured again.
    pub retries: Vec<Variant>,
}

/// How much timing a site's variants get.
pub(super) struct Rounds {
    /// How often a variant is timed when it is first seen.
    pub initial: usize,
    /// How often it must have been timed before it may be chosen.
    pub confirmed: usize,
    /// For each knob, how many variants without a gain end a search that has no budget.
    pub patience: usize,
}

/// A variant that ran rightly, with its cost over the base's.
#[derive(Clone, Copy)]
pub(super) struct Ranked<'a> {
    pub variant: &'a Variant,
    pub timing: &'a Timing,
}

impl Task<'_> {
    /// A long launch averages much of its own noise away, so it gets fewer rounds.
    pub fn rounds(&self) -> Rounds {
        // Only the first timing decides, so that a resumed run agrees.
        match self.timing(&self.base).and_then(|timing| timing.rounds.first()) {
            Some(&[_, seconds]) if seconds > LONG_SECONDS => Rounds { initial: 3, confirmed: 8, patience: 4 },
            _ => Rounds { initial: 5, confirmed: 15, patience: 6 },
        }
    }

    /// A much faster variant to time in place of the base, if the base takes long.
    pub fn stand_in(&self) -> Option<StandIn> {
        let enough_rounds = self.rounds().initial;
        let mut variant = &self.base;
        let mut ratio = 1.0;
        for measurement in &self.measured {
            // Following each new best variant would add up their luck, so only twice the speed counts.
            if let Some(timing) = measurement.timing()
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
            return;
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
            Some(Timing { rounds: timing.rounds.iter().map(|[own, base]| [own * factor, *base]).collect() })
        };
        let scores = Vec::from_iter(self.measured.iter().map(scaled));
        for (measurement, scored) in self.measured.iter_mut().zip(scores) {
            measurement.scored = scored;
        }
    }

    /// What a variant costs under the goal, if it may be chosen.
    pub fn cost<'b>(&self, measurement: &'b Measurement) -> Option<&'b Timing> {
        if self.unverified.contains(&measurement.variant) {
            return None;
        }
        if self.goal.is_speed() { measurement.timing() } else { measurement.scored.as_ref() }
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

    /// The variant to use with these layouts: the one with the fewest changes that the fastest does not beat.
    pub fn choice(&self, layouts: &[Layout]) -> Option<Ranked<'_>> {
        let mut ranking = self.ranking();
        ranking.retain(|ranked| ranked.variant.layouts == layouts);
        let fastest = ranking.first()?.timing;
        // A variant that was timed only briefly is too uncertain to be beaten, which is no merit.
        let enough_rounds = fastest.rounds.len().min(self.rounds().confirmed);
        ranking.retain(|ranked| !fastest.beats(ranked.timing) && ranked.timing.rounds.len() >= enough_rounds);
        let changes = |ranked: &Ranked| self.knobs.changes(ranked.variant).len();
        let fewest = ranking.iter().map(changes).min()?;
        ranking.retain(|ranked| changes(ranked) == fewest);
        self.best_of(&ranking)
    }
}
