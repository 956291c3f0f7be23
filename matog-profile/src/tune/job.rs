//! One site that is being tuned, and the conclusions from its measurements.

use matog_runtime::__private::{Mapping, Variant};
use matog_runtime::Layout;

use super::costs::FIXED;
use super::workload::{FamilyId, Sample, Site, family_id};
use crate::knobs::Knobs;
use crate::measurement::{LONG_SECONDS, Measurement, Timing, base_seconds};
use crate::worker::Baseline;

pub(super) struct Job<'a> {
    pub site: &'a Site,
    /// Its index in the workload, and its number in the store.
    pub index: usize,
    pub stored: i64,
    /// The sample that is timed.
    pub sample: &'a Sample,
    pub baseline: Baseline,
    pub base: Variant,
    pub knobs: Knobs,
    pub measured: Vec<Measurement>,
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

    /// The variants that ran rightly, fastest first.
    pub fn ranking(&self) -> Vec<(&Variant, &Timing)> {
        let mut timed: Vec<_> =
            self.measured.iter().filter_map(|m| Some((&m.variant, m.outcome.as_ref().ok()?))).collect();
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
