//! Launches of one kernel at about one size: what they cost in each combination of layouts, and when
//! that is reason to convert.

use std::sync::Arc;

use super::beliefs::{Beliefs, Estimate};
use super::explore::{Explorer, Round};
use super::market::{LayoutSet, Row, Set, ZEROS};
use super::sampling::Sampler;
use super::{Births, Combination, Conversions, History, Reason};
use crate::plan::Use;
use crate::variant::{Settings, Size};

const MAX_ARMS: usize = 48;

/// After failures in a row, no conversion is tried for up to this many launches.
const LONGEST_TRUCE: u32 = 1 << 12;

/// One combination of layouts, with the settings that it runs with.
#[derive(Clone)]
pub(super) struct Arm {
    pub layouts: Combination,
    /// `None` for the kernel's defaults.
    pub settings: Option<Arc<Settings>>,
    /// Changes with the layouts and the settings, so that a late timing of others is not taken for theirs.
    pub id: u32,
    /// It is never converted to.
    pub broken: bool,
    pub round: Round,
    advice: Advice,
}

impl Arm {
    /// What a slot's other layouts would save on one unit of work, as of the latest advice.
    pub fn lost(&self, slot: usize) -> &Row {
        &self.advice.slots[slot].lost
    }
}

#[derive(Clone, Default)]
struct Advice {
    is_fresh: bool,
    slots: Vec<Counsel>,
}

/// What a slot's other layouts would save on one unit of work.
#[derive(Clone)]
struct Counsel {
    lost: Row,
    /// The layouts for which that is known.
    known: Set,
    /// The array's limit that it was worked out for.
    limit: Set,
}

/// For each use that may have come before: a plan's cost of all that follows, for each element.
pub(super) type Forecasts = Vec<(Option<Use>, Row)>;

pub(super) struct LiveSite {
    /// The leaf of the plan's tree, and the size of the first launch.
    pub leaf: usize,
    pub size: Size,
    /// The plan's site that it started from.
    pub origin: Option<usize>,
    pub arms: Vec<Arm>,
    pub beliefs: Beliefs,
    /// One for each slot, or none.
    pub forecasts: Vec<Forecasts>,
    pub explorer: Explorer,
    pub sampler: Sampler,
    ids: u32,
    /// The latest launch's arm.
    pub running: usize,
    /// The launches for which nothing converts, and how many that was at first.
    truce: (u32, u32),
}

impl LiveSite {
    pub fn new(leaf: usize, size: Size, beliefs: Beliefs) -> Self {
        Self {
            leaf,
            size,
            origin: None,
            arms: Vec::new(),
            beliefs,
            forecasts: Vec::new(),
            explorer: Explorer::default(),
            sampler: Sampler::default(),
            ids: 0,
            running: 0,
            truce: (0, 0),
        }
    }

    /// A site for another size, which starts from what this one knows.
    pub fn bequeath(&self, size: Size) -> Self {
        let mut heir = Self {
            arms: self.arms.clone(),
            ids: self.ids,
            ..Self::new(self.leaf, size, self.beliefs.bequeath())
        };
        heir.reconsider();
        heir
    }

    pub fn next_id(&mut self) -> u32 {
        self.ids = self.ids.wrapping_add(1);
        self.ids
    }

    pub fn new_arm(&mut self, layouts: Combination, settings: Option<Arc<Settings>>) -> Arm {
        Arm {
            layouts,
            settings,
            id: self.next_id(),
            broken: false,
            round: Round::default(),
            advice: Advice::default(),
        }
    }

    #[inline]
    pub fn find(&self, layouts: Combination) -> Option<usize> {
        let is_it = |arm: &Arm| arm.layouts == layouts;
        self.arms
            .get(self.running)
            .is_some_and(is_it)
            .then_some(self.running)
            .or_else(|| self.arms.iter().position(is_it))
    }

    pub fn cost(&self, arm: usize) -> Option<f64> {
        self.beliefs.now().estimates[arm].cost
    }

    /// The settings that these layouts have, or would get: those of the fastest among the most alike.
    pub fn settings(&self, layouts: Combination) -> Option<Arc<Settings>> {
        let rank = |&arm: &usize| {
            let cost = self.cost(arm).unwrap_or(f64::INFINITY);
            // Costs are positive, so their bits are in order.
            (self.arms[arm].layouts.differences(layouts).count(), cost.to_bits())
        };
        self.arms[(0..self.arms.len()).min_by_key(rank)?].settings.clone()
    }

    /// The arm of these layouts, which is added if need be.
    #[inline]
    pub fn arm(&mut self, layouts: Combination, slots: usize) -> usize {
        self.find(layouts).unwrap_or_else(|| self.add_arm(layouts, slots))
    }

    #[cold]
    fn add_arm(&mut self, layouts: Combination, slots: usize) -> usize {
        let arm = self.new_arm(layouts, self.settings(layouts));
        let dearest = |&a: &usize, &b: &usize| {
            let [a, b] = [a, b]
                .map(|arm| if self.arms[arm].broken { 0.0 } else { self.cost(arm).unwrap_or(f64::INFINITY) });
            a.total_cmp(&b)
        };
        let index = (0..self.arms.len()).max_by(dearest).filter(|_| self.arms.len() >= MAX_ARMS);
        for regime in &mut self.beliefs.regimes {
            let estimate = Estimate::guess(interpolate(&self.arms, &regime.estimates, layouts, slots));
            put(&mut regime.estimates, index, estimate);
        }
        put(&mut self.arms, index, arm);
        self.reconsider();
        index.unwrap_or(self.arms.len() - 1)
    }

    /// Notes that costs have changed.
    pub fn reconsider(&mut self) {
        self.arms.iter_mut().for_each(|arm| arm.advice.is_fresh = false);
    }

    /// The arms that the arrays could move to from `arm`, with what each saves on one unit of work.
    fn alternatives<'a>(
        &'a self,
        arm: usize,
        arrays: &'a [&mut History],
    ) -> impl Iterator<Item = (Combination, f64)> + 'a {
        let is_trusted = self.beliefs.now().profiled || !self.beliefs.is_erratic();
        let from = self.arms[arm].layouts;
        let cost = self.cost(arm).filter(|_| is_trusted);
        self.arms.iter().enumerate().filter_map(move |(other, Arm { layouts, broken, .. })| {
            let saving = cost? - self.cost(other)?;
            (other != arm && !broken && permits(arrays, from, *layouts)).then_some((*layouts, saving))
        })
    }

    /// An alternative's saving is shared by the arrays that must convert for it, by their prices, so that
    /// they fall due together.
    #[inline]
    fn advise(&mut self, arm: usize, arrays: &[&mut History], markets: &[LayoutSet]) {
        let limits = || arrays.iter().map(|array| array.allowed);
        let advice = &self.arms[arm].advice;
        if !advice.is_fresh || !advice.slots.iter().map(|slot| slot.limit).eq(limits()) {
            self.work_out(arm, arrays, markets);
        }
    }

    #[cold]
    fn work_out(&mut self, arm: usize, arrays: &[&mut History], markets: &[LayoutSet]) {
        let mut slots = std::mem::take(&mut self.arms[arm].advice.slots);
        slots.clear();
        slots.extend(arrays.iter().map(|array| Counsel {
            lost: ZEROS,
            known: Set::default().with(array.layout),
            limit: array.allowed,
        }));
        let weight = |slot: usize| arrays[slot].elements * markets[arrays[slot].market].guess;
        for (layouts, saving) in self.alternatives(arm, arrays) {
            let moving = self.arms[arm].layouts.differences(layouts);
            let total: f32 = moving.clone().map(weight).sum();
            for slot in moving {
                let share = saving as f32 * (weight(slot) / total);
                let layout = layouts.get(slot);
                let Counsel { lost, known, .. } = &mut slots[slot];
                lost[layout] = if known.has(layout) { lost[layout].max(share) } else { share };
                *known = known.with(layout);
            }
        }
        self.arms[arm].advice = Advice { is_fresh: true, slots };
    }

    /// Counts a launch that is about to run in `arm`, and says what should be converted first.
    #[inline]
    pub fn weigh(
        &mut self,
        arm: usize,
        arrays: &mut [&mut History],
        work: f64,
        markets: &[LayoutSet],
        births: &mut Births,
    ) -> Option<Conversions> {
        self.advise(arm, arrays, markets);
        let scale = work * self.beliefs.tempo;
        let profiled = self.beliefs.now().profiled;
        let seconds = (self.cost(arm).unwrap_or(0.0) * scale) as f32;
        let mut due = false;
        for (array, Counsel { lost, known, .. }) in arrays.iter_mut().zip(&self.arms[arm].advice.slots) {
            due |= array.suffer(lost, scale as f32, seconds, &markets[array.market]);
            if let Some(tally) = array.tally.filter(|_| !profiled) {
                births.tallies[tally].count(lost, scale as f32, *known);
            }
        }
        if self.truce.0 > 0 {
            self.truce.0 -= 1;
            return None;
        }
        self.foreseen(arm, arrays, markets).or_else(|| due.then(|| self.regretted(arm, arrays, markets))?)
    }

    /// What to convert in place of a move that is broken. It is always to an arm that is not.
    pub fn substitute(
        &mut self,
        arm: usize,
        arrays: &[&mut History],
        markets: &[LayoutSet],
    ) -> Option<Conversions> {
        self.advise(arm, arrays, markets);
        self.next_best(arm, arrays, markets).or_else(|| self.regretted(arm, arrays, markets))
    }

    /// The best alternative whose arrays have, together, lost what it costs.
    #[cold]
    fn regretted(&self, arm: usize, arrays: &[&mut History], markets: &[LayoutSet]) -> Option<Conversions> {
        let from = self.arms[arm].layouts;
        let offers =
            self.alternatives(arm, arrays).filter(|(_, saving)| *saving > 0.0).map(|(to, saving)| {
                let offer = Conversions::between(from, to, Reason::Loss, arrays, markets);
                let regret: f32 = from.differences(to).map(|slot| arrays[slot].regret[to.get(slot)]).sum();
                (Conversions { saving: regret, ..offer }, saving)
            });
        let due = offers.filter(|(offer, _)| offer.saving >= offer.cost);
        due.max_by(|a, b| a.1.total_cmp(&b.1)).map(|(offer, _)| offer)
    }

    /// Notes how an attempt to convert ended.
    pub fn conclude(&mut self, failed: bool) {
        let length = if failed { (2 * self.truce.1).clamp(1, LONGEST_TRUCE) } else { 0 };
        self.truce = (length, length);
    }
}

/// Whether the arrays may go from one combination to another.
pub(super) fn permits(arrays: &[&mut History], from: Combination, to: Combination) -> bool {
    from.differences(to).all(|slot| arrays[slot].allowed.has(to.get(slot)))
}

fn put<T>(list: &mut Vec<T>, index: Option<usize>, value: T) {
    match index {
        Some(index) => list[index] = value,
        None => list.push(value),
    }
}

/// The mean cost of the arms that are most like these layouts, if each has been seen in its slot.
fn interpolate(arms: &[Arm], estimates: &[Estimate], layouts: Combination, slots: usize) -> Option<f64> {
    let known =
        || arms.iter().zip(estimates).filter_map(|(arm, estimate)| Some((arm.layouts, estimate.cost?)));
    let distance = |other: Combination| other.differences(layouts).count();
    let least = known().map(|(other, _)| distance(other)).min()?;
    let nearest = || known().filter(|(other, _)| distance(*other) == least).map(|(_, cost)| cost);
    let is_seen = |slot| known().any(|(other, _)| other.get(slot) == layouts.get(slot));
    (0..slots).all(is_seen).then(|| nearest().sum::<f64>() / nearest().count() as f64)
}
