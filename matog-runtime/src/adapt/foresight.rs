//! Conversions that a plan's forecasts recommend, before any time has been lost.

use super::market::{LayoutSet, Row};
use super::site::{LiveSite, permits};
use super::{Combination, Conversions, History, Reason};

/// What the plan expects of one array from this launch on.
struct Prospect<'a> {
    array: &'a History,
    market: &'a LayoutSet,
    ahead: &'a Row,
    /// What each layout saves on this launch, if the launches no longer take the profiled time.
    lost: Option<&'a Row>,
}

impl Prospect<'_> {
    fn saving(&self, layout: usize) -> f32 {
        (self.ahead[self.array.layout] - self.ahead[layout]) * self.array.elements
    }

    /// The saving less the price, if the conversion pays.
    fn gain(&self, layout: usize) -> Option<f32> {
        let Self { array, market, lost, .. } = self;
        let gain = self.saving(layout) - market.quote(array.layout, layout, array.elements);
        let pays = gain > 0.0
            && gain.is_finite()
            && array.trusts_plan(array.price(market, layout))
            && lost.is_none_or(|lost| lost[layout] >= 0.0);
        pays.then_some(gain)
    }

    fn add_to(&self, offer: &mut Conversions, slot: usize, layout: usize) {
        offer.add(slot, layout, self.saving(layout), self.array.price(self.market, layout));
    }
}

/// The one that gains most. A tie goes to the first, as in the plan's schedule, whose code is ready soonest.
fn best<T>(gains: impl Iterator<Item = (T, f32)>) -> Option<T> {
    gains.min_by(|a, b| b.1.total_cmp(&a.1)).map(|(best, _)| best)
}

impl LiveSite {
    #[inline]
    fn prospect<'a>(
        &'a self,
        arm: usize,
        slot: usize,
        array: &'a History,
        markets: &'a [LayoutSet],
    ) -> Option<Prospect<'a>> {
        let (_, ahead) =
            self.forecasts.get(slot)?.iter().find(|(previous, _)| *previous == array.previous)?;
        // A forecast is above the least, so one of zero leaves nothing to gain.
        (ahead[array.layout] > 0.0).then(|| Prospect {
            array,
            market: &markets[array.market],
            ahead,
            lost: (!self.beliefs.now().profiled).then(|| self.arms[arm].lost(slot)),
        })
    }

    /// Moves each array to the layout that is best for it, unless the kernel cannot run in those.
    #[inline]
    pub(super) fn foreseen(
        &self,
        arm: usize,
        arrays: &[&mut History],
        markets: &[LayoutSet],
    ) -> Option<Conversions> {
        let mut offer = Conversions::none(self.arms[arm].layouts, Reason::Plan);
        for (slot, array) in arrays.iter().enumerate() {
            let Some(prospect) = self.prospect(arm, slot, array, markets) else { continue };
            let gains = array.allowed.members().filter_map(|layout| Some((layout, prospect.gain(layout)?)));
            if let Some(layout) = best(gains) {
                prospect.add_to(&mut offer, slot, layout);
            }
        }
        if offer.layouts == self.arms[arm].layouts {
            None
        } else if self.find(offer.layouts).is_some_and(|other| self.arms[other].broken) {
            self.next_best(arm, arrays, markets)
        } else {
            Some(offer)
        }
    }

    /// The best move to an arm that is not broken, in which every conversion pays.
    #[cold]
    pub(super) fn next_best(
        &self,
        arm: usize,
        arrays: &[&mut History],
        markets: &[LayoutSet],
    ) -> Option<Conversions> {
        let from = self.arms[arm].layouts;
        let time_conversion = |to: Combination| {
            let mut offer = Conversions::none(from, Reason::Plan);
            let mut gain = 0.0;
            for slot in from.differences(to) {
                let prospect = self.prospect(arm, slot, arrays[slot], markets)?;
                gain += prospect.gain(to.get(slot))?;
                prospect.add_to(&mut offer, slot, to.get(slot));
            }
            Some((offer, gain))
        };
        let sound = self.arms.iter().filter(|other| !other.broken).map(|other| other.layouts);
        best(sound.filter(|&to| to != from && permits(arrays, from, to)).filter_map(time_conversion))
    }
}
