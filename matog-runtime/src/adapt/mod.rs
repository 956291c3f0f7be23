//! Decides how each launch runs, and when an array changes its layout. A pure function of costs: it
//! touches no device and no clock, and is told the times of the launches that it asks about.
//!
//! For each launch the caller finds the [site](Policy::site), hears what the policy
//! [proposes](Policy::propose), says what came of that, and [begins](Policy::begin_launch).

mod beliefs;
mod births;
mod combination;
mod explore;
mod foresight;
mod history;
mod market;
mod planned;
mod sampling;
#[cfg(test)]
mod simulation;
mod site;
#[cfg(test)]
mod tests;
mod window;

use std::sync::Arc;

use self::beliefs::Beliefs;
use self::births::Births;
pub(crate) use self::combination::{Combination, MAX_SLOTS};
pub(crate) use self::explore::Neighbour;
pub(crate) use self::history::History;
pub(crate) use self::market::LayoutCandidates;
use self::market::{LayoutSet, Set, UNLISTED};
use self::site::LiveSite;
use crate::file::Digest;
use crate::layout::Layout;
use crate::plan::{Section, Use};
use crate::variant::{Settings, Size};

/// Launches of further sizes share the nearest site.
const MAX_SITES: usize = 64;

/// The seconds that a conversion takes however small the array is, where no plan says.
const OVERHEAD: f64 = 1e-5;

/// Why the runtime made a [`Decision`](crate::Decision).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Reason {
    /// The plan says so.
    Plan,
    /// The time lost in the present layout has paid for a conversion.
    Loss,
    /// Something is tried for a few launches, or such a trial is called off.
    Trial,
    /// It has been measured to be faster.
    Faster,
    /// The launches no longer take the time that was expected.
    Drift,
}

/// Conversions to make together.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Conversions {
    pub layouts: Combination,
    pub reason: Reason,
    /// Both in seconds.
    pub saving: f32,
    pub cost: f32,
}

impl Conversions {
    fn none(layouts: Combination, reason: Reason) -> Self {
        Self { layouts, reason, saving: 0.0, cost: 0.0 }
    }

    fn between(
        from: Combination,
        to: Combination,
        reason: Reason,
        arrays: &[&mut History],
        markets: &[LayoutSet],
    ) -> Self {
        let mut offer = Self::none(from, reason);
        for (slot, array) in from.differences(to).map(|slot| (slot, &arrays[slot])) {
            offer.add(slot, to.get(slot), 0.0, array.price(&markets[array.market], to.get(slot)));
        }
        offer
    }

    fn add(&mut self, slot: usize, layout: usize, saving: f32, price: f32) {
        self.layouts = self.layouts.with(slot, layout);
        self.saving += saving;
        self.cost += price;
    }
}

/// What the policy would like done before a launch. One that is passed over is made again.
pub(crate) enum Proposal {
    Convert(Conversions),
    /// Try neighbour number `turn` of these settings, at about this cost.
    TrySettings {
        settings: Option<Arc<Settings>>,
        turn: usize,
        cost: f64,
    },
}

/// How to run a launch. The default is that of a device that does not adapt.
#[derive(Default)]
pub(crate) struct LaunchChoice {
    pub site: SiteId,
    /// `None` for the kernel's defaults.
    pub settings: Option<Arc<Settings>>,
    /// Names those settings to [`Policy::reject_settings`].
    pub id: u32,
    /// It is to be timed.
    pub ticket: Option<TimingRequest>,
    /// The timings that have come in should be reported after it.
    pub collects_timings: bool,
}

/// Asks for a timing. Each is handed back to [`Policy::report`] once.
#[must_use]
pub(crate) struct TimingRequest(Subject);

enum Subject {
    Launch { site: SiteId, id: u32, work: f64 },
    Conversion { market: usize, from: usize, to: usize, elements: f32 },
}

/// What a timing has led to.
pub(crate) enum Finding {
    /// Launches take `factor` times as long as they did, in a way that is `novel` or was seen before.
    Drift { factor: f64, novel: bool },
    /// Settings on trial are adopted. They would have saved this much so far.
    Faster { label: String, saving: f64 },
}

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct SiteId {
    kernel: usize,
    index: usize,
}

/// A kernel with the types of its arguments.
struct Kernel {
    name: Arc<str>,
    signature: Digest,
    /// The element type and rank of each distinct array, and which of those is in each slot.
    arrays: Vec<(Digest, usize)>,
    slots: Vec<usize>,
    sites: Vec<LiveSite>,
    /// Each site's leaf and bucket, together so that a search is quick.
    keys: Vec<(usize, [u8; 2])>,
}

pub(crate) struct Policy {
    /// It asks for timings, and explores. Otherwise it only follows the plan.
    live: bool,
    plan: Option<Arc<Section>>,
    overhead: f64,
    markets: Vec<LayoutSet>,
    kernels: Vec<Kernel>,
    births: Births,
}

impl Policy {
    pub fn new(live: bool, plan: Option<Arc<Section>>) -> Self {
        let overhead = plan.as_ref().map_or(OVERHEAD, |plan| plan.overhead);
        Self { live, plan, overhead, markets: Vec::new(), kernels: Vec::new(), births: Births::default() }
    }

    /// The history of a new array, which must be [seated](Self::set_layout) before it is used. Without a name it
    /// has no say in how others are born.
    pub fn history(
        &mut self,
        (schema, rank): (Digest, usize),
        prospectus: impl FnOnce() -> LayoutCandidates,
        name: Option<&str>,
        elements: usize,
    ) -> History {
        let known = self.markets.iter().position(|market| (market.schema, market.rank) == (schema, rank));
        let market = known.unwrap_or_else(|| {
            let family = self.plan.as_ref().and_then(|plan| plan.families.get(plan.family(schema, rank)?));
            self.markets.push(LayoutSet::new(prospectus(), family, self.overhead));
            self.markets.len() - 1
        });
        let tally = name.and_then(|name| self.births.tally(name, market));
        History::new(market, elements, tally)
    }

    /// The layout that earlier arrays of its name did best in.
    pub fn best_initial_layout(&self, array: &History) -> Option<&Layout> {
        let market = &self.markets[array.market];
        market
            .layouts
            .get(self.births.tallies[array.tally.filter(|_| self.live)?].best_initial_layout(market.open)?)
    }

    /// Notes a seated array's birth, in a layout that was `chosen` or the default. If that is a decision,
    /// since the last of its name had another, returns the reason and the saving.
    pub fn record_creation(&mut self, array: &History, chosen: bool) -> Option<(Reason, f32)> {
        let is_learned = self.best_initial_layout(array).is_some();
        let saving = self.births.tallies[array.tally?].record_creation(array.layout).filter(|_| chosen)?;
        Some(if is_learned { (Reason::Faster, saving) } else { (Reason::Plan, 0.0) })
    }

    /// Notes the layout and the limit, if any, that the application has given an array.
    pub fn set_layout(&mut self, array: &mut History, layout: &Layout, limit: &[Layout]) {
        let market = &mut self.markets[array.market];
        let index = market.list(layout);
        let start = if limit.is_empty() { market.open } else { Set::default() };
        let listed = limit.iter().map(|layout| market.list(layout)).chain([index]).filter(|&i| i != UNLISTED);
        // There would be no way back to a layout that is not listed.
        array.allowed = if index == UNLISTED { Set::default() } else { listed.fold(start, Set::with) };
        array.layout = index;
        array.regret = Default::default();
    }

    /// A layout of an array's market, unless the array is in it.
    pub fn destination(&self, array: &History, index: usize) -> Option<&Layout> {
        self.markets[array.market].layouts.get(index).filter(|_| index != array.layout)
    }

    /// The number of a kernel that has these distinct arrays, of which `slots` have a choice.
    pub fn kernel(
        &mut self,
        name: &str,
        signature: Digest,
        arrays: Vec<(Digest, usize)>,
        slots: &[usize],
    ) -> usize {
        self.kernels.iter().position(|kernel| kernel.signature == signature).unwrap_or_else(|| {
            let name = name.into();
            let slots = slots.to_vec();
            self.kernels.push(Kernel { name, signature, arrays, slots, sites: Vec::new(), keys: Vec::new() });
            self.kernels.len() - 1
        })
    }

    /// The site of a launch that falls in this leaf of the plan's tree, and whether it is new.
    #[inline]
    pub fn site(&mut self, number: usize, leaf: usize, size: Size) -> (SiteId, bool) {
        let kernel = &self.kernels[number];
        let key = (leaf, size.bucket());
        match kernel.keys.iter().position(|known| *known == key) {
            Some(index) => (SiteId { kernel: number, index }, false),
            None => self.new_site(number, leaf, size),
        }
    }

    #[cold]
    fn new_site(&mut self, number: usize, leaf: usize, size: Size) -> (SiteId, bool) {
        let kernel = &mut self.kernels[number];
        let key = (leaf, size.bucket());
        let id = |index| SiteId { kernel: number, index };
        let distance = |&index: &usize| {
            let (other, [threads, elements]) = kernel.keys[index];
            (other != leaf, threads.abs_diff(key.1[0]) + elements.abs_diff(key.1[1]))
        };
        let nearest = (0..kernel.keys.len()).min_by_key(distance);
        if let Some(nearest) = nearest.filter(|_| kernel.sites.len() == MAX_SITES) {
            return (id(nearest), false);
        }
        let plan = self.plan.as_ref().and_then(|plan| plan.kernel(kernel.signature));
        kernel.sites.push(match (plan.and_then(|plan| Some((plan, plan.site(leaf, size)?))), nearest) {
            (Some((plan, origin)), _) => LiveSite::planned(leaf, size, plan, origin, &kernel.slots),
            (None, Some(nearest)) => kernel.sites[nearest].bequeath(size),
            (None, None) => LiveSite::new(leaf, size, Beliefs::new(Vec::new(), false)),
        });
        kernel.keys.push(key);
        (id(kernel.sites.len() - 1), true)
    }

    /// The index of the plan's site that this one started from.
    pub fn origin(&self, site: SiteId) -> Option<usize> {
        self.kernels[site.kernel].sites[site.index].origin
    }

    fn at(&mut self, site: SiteId) -> &mut LiveSite {
        &mut self.kernels[site.kernel].sites[site.index]
    }

    /// Counts what a launch of `work` on the arrays of its slots would lose in their present layouts.
    #[inline]
    pub fn propose(&mut self, id: SiteId, arrays: &mut [&mut History], work: f64) -> Option<Proposal> {
        let site = &mut self.kernels[id.kernel].sites[id.index];
        let arm = site.arm(layouts(arrays), arrays.len());
        site.running = arm;
        if let Some(retreat) = site.trial(arm, arrays, &self.markets) {
            return retreat.map(Proposal::Convert);
        }
        let offer = site.weigh(arm, arrays, work, &self.markets, &mut self.births);
        offer
            .map(Proposal::Convert)
            .or_else(|| self.live.then(|| site.explore(arm, arrays, work, &self.markets))?)
    }

    /// The settings that a launch in these layouts would get.
    pub fn settings(&mut self, site: SiteId, layouts: Combination) -> Option<Arc<Settings>> {
        self.at(site).settings(layouts)
    }

    /// Asks for the time of converting an array to a layout of its market.
    pub fn time_conversion(&self, array: &History, to: usize) -> Option<TimingRequest> {
        let &History { market, layout: from, elements, .. } = array;
        self.live.then_some(TimingRequest(Subject::Conversion { market, from, to, elements }))
    }

    /// Notes that a move has been made, at least for the arrays in the slots that are `done`.
    pub fn record_conversions(
        &mut self,
        id: SiteId,
        offer: &Conversions,
        arrays: &mut [&mut History],
        done: &[usize],
    ) {
        let from = layouts(arrays);
        for &slot in done {
            let market = &self.markets[arrays[slot].market];
            arrays[slot].convert(offer.layouts.get(slot), offer.reason, market);
        }
        let site = self.at(id);
        let failed = layouts(arrays) != offer.layouts;
        site.conclude(failed);
        if failed {
            site.explorer.restart();
        } else if offer.reason == Reason::Trial {
            site.begin_trial(from, offer.layouts, arrays.len());
        }
    }

    /// Notes that the code for a move cannot be had, and returns the move to try in its place.
    pub fn mark_failed(
        &mut self,
        id: SiteId,
        offer: &Conversions,
        arrays: &[&mut History],
    ) -> Option<Conversions> {
        let site = &mut self.kernels[id.kernel].sites[id.index];
        let arm = site.arm(offer.layouts, arrays.len());
        site.arms[arm].broken = true;
        site.explorer.restart();
        site.reconsider();
        // The next trial must be saved up for, which is delay enough.
        if offer.reason == Reason::Trial {
            return None;
        }
        let arm = site.arm(layouts(arrays), arrays.len());
        let substitute = site.substitute(arm, arrays, &self.markets);
        if substitute.is_none() {
            site.conclude(true);
        }
        substitute
    }

    /// Answers a [`Proposal::TrySettings`] for these arrays.
    pub fn try_settings(&mut self, site: SiteId, arrays: &[&mut History], neighbour: Neighbour) {
        let site = self.at(site);
        site.running = site.arm(layouts(arrays), arrays.len());
        site.try_settings(neighbour);
    }

    /// Notes that the settings of a [`LaunchChoice`] can never run.
    pub fn reject_settings(&mut self, site: SiteId, id: u32) {
        let site = self.at(site);
        if let Some(arm) = site.arms.iter_mut().find(|arm| arm.id == id) {
            arm.settings = None;
        }
        site.explorer.abandon(id);
    }

    /// Counts a launch on the arrays as they are now, and says how to run it.
    #[inline]
    pub fn begin_launch(&mut self, id: SiteId, arrays: &mut [&mut History], work: f64) -> LaunchChoice {
        let kernel = &mut self.kernels[id.kernel];
        for (history, &array) in arrays.iter_mut().zip(&kernel.slots) {
            history.previous = Some(Use { signature: kernel.signature, array });
        }
        let site = &mut kernel.sites[id.index];
        site.running = site.arm(layouts(arrays), arrays.len());
        if self.live {
            return site.run(id, work);
        }
        let arm = &site.arms[site.running];
        LaunchChoice {
            site: id,
            settings: arm.settings.clone(),
            id: arm.id,
            ticket: None,
            collects_timings: false,
        }
    }

    /// Takes the seconds that a ticket asked for, or hears that they are lost. A finding comes with its
    /// kernel's name.
    pub fn report(&mut self, ticket: TimingRequest, seconds: Option<f64>) -> Option<(Arc<str>, Finding)> {
        let seconds = seconds.filter(|seconds| seconds.is_normal() && *seconds > 0.0);
        match ticket.0 {
            Subject::Launch { site, id, work } => {
                let finding = self.at(site).report(id, seconds.map(|seconds| seconds / work))?;
                Some((self.kernels[site.kernel].name.clone(), finding))
            }
            Subject::Conversion { market, from, to, elements } => {
                self.markets[market].record(from, to, elements, seconds? as f32);
                None
            }
        }
    }
}

/// The arrays' layouts.
fn layouts(arrays: &[&mut History]) -> Combination {
    arrays.iter().map(|array| array.layout).collect()
}
