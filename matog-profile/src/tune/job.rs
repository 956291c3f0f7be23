//! One site that is being tuned, and the conclusions from its measurements.

use matog_runtime::__profiler::{Digest, Mapping, Variant};
use matog_runtime::Layout;

use super::costs::FIXED;
use super::workload::{FamilyId, ProfiledSite, Sample, family_id};
use super::{Goal, Shard};
use crate::knobs::Knobs;
use crate::measurement::{Failure, FailureKind, LONG_SECONDS, Measurement, Timing, base_seconds};
use crate::search::nsga;
use crate::worker::Baseline;

pub(super) struct Job<'a> {
    pub site: &'a ProfiledSite,
    /// Its index in the workload, and its number in the store.
    pub index: usize,
    pub stored: i64,
    /// The sample that is timed.
    pub sample: &'a Sample,
    pub baseline: Baseline,
    pub base: Variant,
    pub knobs: Knobs,
    pub measured: Vec<Measurement>,
    pub goal: Goal,
    /// The variants that the search may try.
    pub share: Shard,
    /// It takes too little of its run's time for a search to pay.
    pub is_slight: bool,
    /// Variants that may not be chosen, since they could not be checked on every sample.
    pub withheld: Vec<Variant>,
    /// Variants whose stored failures may have been the machine's, and which are measured again.
    pub retries: Vec<Variant>,
}

/// How often a variant is timed when it is first seen, and before it may be chosen.
pub(super) struct Rounds {
    pub survey: usize,
    pub confirmed: usize,
    /// For each knob, how many variants without a gain end a search that has no budget.
    pub patience: usize,
}

impl Job<'_> {
    /// A long launch averages much of its own noise away.
    pub fn rounds(&self) -> Rounds {
        // Only the first timing decides, so that a resumed run agrees.
        match self.find(&self.base).and_then(|base| base.outcome.as_ref().ok()?.rounds.first()) {
            Some(&[_, seconds]) if seconds > LONG_SECONDS => Rounds { survey: 3, confirmed: 8, patience: 4 },
            _ => Rounds { survey: 5, confirmed: 15, patience: 6 },
        }
    }

    /// A variant that is timed in place of a long and slow base, with its time over the base's.
    pub fn pacer(&self) -> Option<(Variant, f64)> {
        let timed = self.measured.iter().filter_map(|m| Some((&m.variant, m.outcome.as_ref().ok()?)));
        let steady = timed.filter(|(_, timing)| timing.rounds.len() >= self.rounds().survey);
        // Following each new leader would add up their luck, so the pacer changes only for twice the speed.
        let mut pacer = (&self.base, 1.0);
        for (variant, timing) in steady {
            if timing.ratio() < pacer.1 / 2.0 {
                pacer = (variant, timing.ratio());
            }
        }
        (pacer.1 < 1.0 && base_seconds(&self.measured) > LONG_SECONDS).then(|| (pacer.0.clone(), pacer.1))
    }

    pub fn name(&self) -> &str {
        &self.site.program.spec.name
    }

    pub fn families(&self) -> impl Iterator<Item = FamilyId> {
        self.sample.call.arrays.iter().map(|array| family_id(&array.schema, &array.extents))
    }

    /// The base's time over the whole run.
    pub fn weight(&self) -> f64 {
        (base_seconds(&self.measured) * self.site.launches as f64).max(0.0)
    }

    /// The variant with this layout for every array that may have it and for which `wanted` is true.
    pub fn with_layout(&self, variant: &Variant, layout: &Layout, wanted: impl Fn(usize) -> bool) -> Variant {
        let mut changed = variant.clone();
        for (i, (array, limit)) in self.sample.call.arrays.iter().zip(&self.site.limits).enumerate() {
            let mapping = Mapping::new(&array.schema, array.extents.len(), layout).ok().filter(|_| wanted(i));
            if let Some(mapping) =
                mapping.filter(|mapping| limit.is_empty() || limit.contains(&mapping.layout))
            {
                changed.layouts[i] = mapping.layout;
            }
        }
        changed
    }

    /// Its layouts under each fixed one, which a plan has settings for as well.
    pub fn fixed_layouts(&self) -> Vec<Vec<Layout>> {
        let layouts = FIXED.iter().flat_map(|text| text.parse());
        layouts.map(|layout| self.with_layout(&self.base, &layout, |_| true).layouts).collect()
    }

    /// How a variant differs from the base, for people.
    pub fn describe(&self, variant: &Variant) -> String {
        Some(self.knobs.changes(variant).join("  "))
            .filter(|text| !text.is_empty())
            .unwrap_or("the default".to_owned())
    }

    pub fn find(&self, variant: &Variant) -> Option<&Measurement> {
        self.measured.iter().find(|measurement| measurement.variant == *variant)
    }

    /// Whether the variant has run, and has been right wherever it was checked.
    pub fn has_passed(&self, variant: &Variant) -> bool {
        self.find(variant).is_some_and(|measurement| measurement.outcome.is_ok())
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

    /// The seconds and the joules of each variant that has both.
    pub fn energies(&self) -> impl Iterator<Item = (&Variant, [f64; 2])> {
        let base = base_seconds(&self.measured);
        self.measured
            .iter()
            .filter_map(move |m| Some((&m.variant, [base * m.outcome.as_ref().ok()?.ratio(), m.joules?])))
    }

    /// Those of them that no other beats in all of several objectives, fastest first.
    pub fn front(&self) -> Vec<(&Variant, [f64; 2])> {
        let mut all = Vec::from_iter(self.energies().filter(|_| self.goal.objectives.len() > 1));
        all.sort_by(|a, b| a.1[0].total_cmp(&b.1[0]));
        nsga::front(&Vec::from_iter(all.iter().map(|(_, figures)| self.objectives(*figures))))
            .into_iter()
            .map(|i| all[i])
            .collect()
    }

    pub fn objectives(&self, figures: [f64; 2]) -> Vec<f64> {
        self.goal.objectives.iter().map(|objective| objective.of(figures)).collect()
    }

    /// What the user names a variant by.
    pub fn point_id(&self, variant: &Variant) -> String {
        format!("{:.6}", Digest::of(&(self.site.key, variant.identity())).to_string())
    }

    /// Scales each timing to its cost under the goal. All that follows then takes that for its time.
    pub fn score(&mut self) {
        if self.goal.is_speed() {
            return;
        }
        let all = Vec::from_iter(self.energies().map(|(variant, figures)| (variant.clone(), figures)));
        let picked = all
            .iter()
            .map(|(variant, _)| variant)
            .find(|variant| self.goal.points.contains(&self.point_id(variant)));
        let fastest = all.iter().map(|(_, [seconds, _])| *seconds).fold(f64::INFINITY, f64::min);
        let figures =
            |wanted: &Variant| all.iter().find(|(variant, _)| variant == wanted).map(|(_, figures)| *figures);
        for Measurement { variant, outcome, scored, .. } in &mut self.measured {
            *scored = outcome.as_ref().ok().zip(figures(variant).zip(figures(&self.base))).map(
                |(timing, (own, base))| {
                    let factor = self.goal.score(own, base, fastest, picked.map(|picked| picked == variant))
                        / timing.ratio();
                    Timing { rounds: timing.rounds.iter().map(|[own, base]| [own * factor, *base]).collect() }
                },
            );
        }
    }

    /// What a variant costs under the goal, if it may be chosen.
    pub fn cost<'b>(&self, measurement: &'b Measurement) -> Option<&'b Timing> {
        if self.withheld.contains(&measurement.variant) {
            return None;
        }
        if self.goal.is_speed() { measurement.outcome.as_ref().ok() } else { measurement.scored.as_ref() }
    }

    /// The variants that ran rightly, best first.
    pub fn ranking(&self) -> Vec<(&Variant, &Timing)> {
        let mut timed =
            Vec::from_iter(self.measured.iter().filter_map(|m| Some((&m.variant, self.cost(m)?))));
        // Ratios are positive, so their bits are in order.
        timed.sort_by_cached_key(|(_, timing)| timing.ratio().to_bits());
        timed
    }

    /// The variant to use with these layouts: the one with the fewest changes that the fastest does not
    /// beat.
    pub fn choice(&self, layouts: &[Layout]) -> Option<(&Variant, &Timing)> {
        let mut ranking = self.ranking();
        ranking.retain(|(variant, _)| variant.layouts == layouts);
        let (_, fastest) = *ranking.first()?;
        // A variant that was timed only briefly is too uncertain to be beaten, which is no merit.
        let enough = self.rounds().confirmed;
        let tied = ranking.into_iter().filter(|(_, timing)| {
            !fastest.beats(timing) && timing.rounds.len() >= fastest.rounds.len().min(enough)
        });
        tied.min_by_key(|(variant, _)| self.knobs.changes(variant).len())
    }
}
