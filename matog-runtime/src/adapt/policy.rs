//! The policy as the rest of the runtime sees it. It owns all the state, and passes each call on to a site.

use std::sync::Arc;

use super::Combination;
use super::conversions::Conversions;
use super::history::{History, current_layouts};
use super::initial_layouts::InitialLayouts;
use super::kernel_sites::{KernelSites, SiteKey};
use super::layout_set::{LayoutCandidates, LayoutMask, LayoutSet, UNLISTED, ZEROS};
use super::messages::{
    Finding, LaunchChoice, Neighbour, Proposal, SiteId, TimedWork, TimingCost, TimingRequest, TrialKind,
};
use super::phase::PhaseStart;
use super::prediction::{Prediction, SlotPrediction};
use super::reason::Reason;
use super::site::LiveSite;
use crate::file::Digest;
use crate::layout::Layout;
use crate::plan::{Section, Use};
use crate::variant::{Settings, Size};

/// The seconds that a conversion takes however small the array is, unless a plan has measured that.
const DEFAULT_OVERHEAD: f64 = 1e-5;

/// The compiles for trials may take this share of the time in kernels, where they take any of it.
const COMPILING_SHARE: f64 = 0.06;

pub(crate) struct Policy {
    /// Whether it asks for timings and explores. Otherwise it only follows the plan.
    live: bool,
    pub(super) plan: Option<Arc<Section>>,
    /// The seconds that a conversion takes however small the array is.
    pub(super) overhead: f64,
    pub(super) layout_sets: Vec<LayoutSet>,
    pub(super) kernels: Vec<KernelSites>,
    pub(super) initial_layouts: InitialLayouts,
    /// The seconds that the compiles for trials have taken from the kernels.
    lost_to_compiles: f64,
}

impl Policy {
    pub fn new(live: bool, plan: Option<Arc<Section>>) -> Self {
        let overhead = plan.as_ref().map_or(DEFAULT_OVERHEAD, |plan| plan.overhead);
        Self {
            live,
            plan,
            overhead,
            layout_sets: Vec::new(),
            kernels: Vec::new(),
            initial_layouts: InitialLayouts::default(),
            lost_to_compiles: 0.0,
        }
    }

    /// The history of a new array. The caller must [set its layout](Self::set_layout) before using it. An
    /// array with no name does not affect the layout in which later arrays start.
    pub fn history(
        &mut self,
        (schema, rank): (Digest, usize),
        candidates: impl FnOnce() -> LayoutCandidates,
        name: Option<&str>,
        elements: usize,
    ) -> History {
        let known = self.layout_sets.iter().position(|set| set.schema == schema && set.rank == rank);
        let layout_set = known.unwrap_or_else(|| {
            let family = self.plan.as_ref().and_then(|plan| plan.families.get(plan.family(schema, rank)?));
            self.layout_sets.push(LayoutSet::new(candidates(), family, self.overhead));
            self.layout_sets.len() - 1
        });
        let name_record = name.and_then(|name| self.initial_layouts.find_or_add(name, layout_set));
        History::new(layout_set, elements, name_record)
    }

    /// The layout in which earlier arrays of the same name did best.
    pub fn best_initial_layout(&self, array: &History) -> Option<&Layout> {
        if !self.live {
            return None;
        }
        let layout_set = &self.layout_sets[array.layout_set];
        let record = &self.initial_layouts.records[array.name_record?];
        layout_set.layouts.get(record.best_layout(layout_set.allowed_by_default)?)
    }

    /// Notes the layout in which a new array starts, which was either `chosen` or the default. If it was
    /// chosen, and the last array of that name started in another, returns the reason and the seconds saved.
    pub fn record_creation(&mut self, array: &History, chosen: bool) -> Option<(Reason, f32)> {
        let is_learned = self.best_initial_layout(array).is_some();
        let record = &mut self.initial_layouts.records[array.name_record?];
        let saving = record.record_creation(array.layout)?;
        if !chosen {
            None
        } else if is_learned {
            Some((Reason::Faster, saving))
        } else {
            Some((Reason::Plan, 0.0))
        }
    }

    /// Notes the layout that an array has been given, and the layouts that it is limited to, if any.
    pub fn set_layout(&mut self, array: &mut History, layout: &Layout, limit: &[Layout]) {
        let layout_set = &mut self.layout_sets[array.layout_set];
        array.layout = layout_set.find_or_add(layout);
        array.regret = ZEROS;
        array.is_limited = !limit.is_empty();

        let mut allowed =
            if limit.is_empty() { layout_set.allowed_by_default } else { LayoutMask::default() };
        for layout in limit {
            let index = layout_set.find_or_add(layout);
            if index != UNLISTED {
                allowed.insert(index);
            }
        }
        if array.layout == UNLISTED {
            // There would be no way back to this layout, so the array stays in it.
            allowed = LayoutMask::default();
        } else {
            allowed.insert(array.layout);
        }
        array.allowed = allowed;
    }

    /// The layouts of an array's set, to which a `grouping` is added first if there is room.
    pub fn layouts_with(&mut self, array: &History, grouping: Option<Layout>) -> Vec<Layout> {
        let layout_set = &mut self.layout_sets[array.layout_set];
        if let Some(index) = grouping.map(|grouping| layout_set.find_or_add(&grouping))
            && index != UNLISTED
        {
            layout_set.allowed_by_default.insert(index);
        }
        layout_set.layouts.clone()
    }

    /// Tells a site what to expect of the layouts that it has not measured. There is a prediction for each slot.
    pub fn set_prediction(&mut self, site: SiteId, by_slot: Vec<Option<SlotPrediction>>) {
        let arms = &mut self.site_mut(site).arms;
        arms.prediction = Prediction(by_slot);
        arms.update_guesses();
    }

    /// The conversions that the prediction favours, with the seconds that they would save on a launch of this much `work`.
    pub fn predicted_conversions(
        &self,
        site: SiteId,
        arrays: &[&mut History],
        work: f64,
    ) -> Option<Conversions> {
        let arms = &self.kernels[site.kernel].sites[site.index].arms;
        let from = current_layouts(arrays);
        let to = Some(arms.prediction.improved(from, arrays))
            .filter(|&to| to != from && !arms.has_failed_in(to))?;
        let saving = ((arms.predicted_cost(from)? - arms.predicted_cost(to)?) * work) as f32;
        Some(Conversions {
            saving,
            ..Conversions::between(from, to, Reason::Loss, arrays, &self.layout_sets)
        })
    }

    /// The layout that an index stands for, unless the array is in that layout already.
    pub fn destination(&self, array: &History, index: usize) -> Option<&Layout> {
        if index == array.layout { None } else { self.layout_sets[array.layout_set].layouts.get(index) }
    }

    /// The number by which the policy knows a kernel. `arrays` has the element type and the rank of each
    /// distinct array, and `slots` has the indices of those that have a choice of layouts.
    pub fn kernel(
        &mut self,
        name: &str,
        signature: Digest,
        arrays: Vec<(Digest, usize)>,
        slots: &[usize],
    ) -> usize {
        if let Some(number) = self.kernels.iter().position(|kernel| kernel.signature == signature) {
            return number;
        }
        self.kernels.push(KernelSites::new(name, signature, arrays, slots));
        self.kernels.len() - 1
    }

    /// The site of a launch that falls in this leaf of the plan's decision tree, and whether the site is new.
    #[inline]
    pub fn site(&mut self, number: usize, leaf: usize, size: Size) -> (SiteId, bool) {
        let kernel = &mut self.kernels[number];
        let (index, is_new) = match kernel.find(SiteKey::new(leaf, size)) {
            Some(index) => (index, false),
            None => kernel.add_or_share(leaf, size, self.plan.as_deref()),
        };
        (SiteId { kernel: number, index }, is_new)
    }

    /// The index of the plan's site that this one started from.
    pub fn origin(&self, site: SiteId) -> Option<usize> {
        self.kernels[site.kernel].sites[site.index].origin
    }

    fn site_mut(&mut self, id: SiteId) -> &mut LiveSite {
        &mut self.kernels[id.kernel].sites[id.index]
    }

    /// Counts what a launch of this much `work` would lose in its arrays' present layouts, and says what
    /// should be done before it. `arrays` has the array of each slot.
    #[inline]
    pub fn propose(&mut self, id: SiteId, arrays: &mut [&mut History], work: f64) -> Option<Proposal> {
        for array in arrays.iter_mut().filter(|array| !array.is_limited && array.layout != UNLISTED) {
            array.allowed = array.allowed.union(self.layout_sets[array.layout_set].allowed_by_default);
        }
        let site = &mut self.kernels[id.kernel].sites[id.index];
        let proposal = site.propose(arrays, work, &self.layout_sets, &mut self.initial_layouts, self.live);
        if self.live {
            self.learn_phases(id, arrays);
        }
        proposal
    }

    /// Follows each array's phase through the launch that was just counted, and passes any lesson to the site at its start.
    #[inline]
    fn learn_phases(&mut self, id: SiteId, arrays: &mut [&mut History]) {
        let kernel = &self.kernels[id.kernel];
        let signature = kernel.signature;
        let is_profiled = kernel.sites[id.index].arms.estimates.regime().profiled;
        for (slot, array) in arrays.iter_mut().enumerate() {
            let start = |array: &History| {
                let previous_use =
                    array.previous_use.filter(|previous| !is_profiled && previous.signature != signature)?;
                Some(PhaseStart { site: (id.kernel, id.index), slot, previous_use })
            };
            if let Some(lesson) = array.follow_phase(start) {
                let (kernel, index) = lesson.start.site;
                self.kernels[kernel].sites[index].forecasts.learn(
                    &lesson,
                    array,
                    &self.layout_sets[array.layout_set],
                );
            }
        }
    }

    /// Whether the site has been timed in these layouts, and not only predicted.
    pub fn has_measured(&self, site: SiteId, layouts: Combination) -> bool {
        let arms = &self.kernels[site.kernel].sites[site.index].arms;
        arms.find(layouts).is_some_and(|arm| arms.estimates.of(arm).measured_cost().is_some())
    }

    /// The settings that a launch in these layouts would get.
    pub fn settings(&mut self, site: SiteId, layouts: Combination) -> Option<Arc<Settings>> {
        self.site_mut(site).arms.settings_for(layouts)
    }

    /// Asks for the time that it takes to convert an array to the layout with the index `to`.
    pub fn time_conversion(&self, array: &History, to: usize) -> Option<TimingRequest> {
        if !self.live {
            return None;
        }
        Some(TimingRequest(TimedWork::Conversion {
            layout_set: array.layout_set,
            from: array.layout,
            to,
            elements: array.elements,
        }))
    }

    /// Notes that the arrays in the slots `done` have been converted. Any other of the `conversions` has
    /// failed.
    pub fn record_conversions(
        &mut self,
        id: SiteId,
        conversions: &Conversions,
        arrays: &mut [&mut History],
        done: &[usize],
    ) {
        let from = current_layouts(arrays);
        for &slot in done {
            let array = &mut arrays[slot];
            let layout_set = &self.layout_sets[array.layout_set];
            array.record_conversion(conversions.layouts.get(slot), conversions.reason, layout_set);
        }
        self.site_mut(id).record_conversions(from, conversions, arrays);
    }

    /// Notes that the code for the `conversions` is not available, and returns those to try in their place.
    pub fn mark_failed(
        &mut self,
        id: SiteId,
        conversions: &Conversions,
        arrays: &[&mut History],
    ) -> Option<Conversions> {
        let site = &mut self.kernels[id.kernel].sites[id.index];
        site.mark_failed(conversions, arrays, &self.layout_sets)
    }

    /// Whether the trial that was proposed may have compiles that take this many `seconds` from the kernels. If not, it is
    /// proposed again later.
    pub fn afford_compiles(&mut self, site: SiteId, kind: TrialKind, seconds: f64) -> bool {
        let sites = self.kernels.iter().flat_map(|kernel| &kernel.sites);
        let run: f64 = sites.flat_map(|site| &site.arms.estimates.regimes).map(|regime| regime.seconds).sum();
        let shortfall = (self.lost_to_compiles + seconds) / COMPILING_SHARE - run;
        if shortfall > 0.0 {
            self.site_mut(site).explorer.postpone(kind, shortfall);
            return false;
        }
        self.lost_to_compiles += seconds;
        true
    }

    /// Answers a [`Proposal::TrySettings`] for these arrays.
    pub fn try_settings(&mut self, site: SiteId, arrays: &[&mut History], neighbour: Neighbour) {
        self.site_mut(site).try_settings(arrays, neighbour);
    }

    /// Notes that the settings of a [`LaunchChoice`] can never run.
    pub fn reject_settings(&mut self, site: SiteId, id: u32) {
        self.site_mut(site).reject_settings(id);
    }

    /// Counts a launch on the arrays as they are now, and says how to run it.
    #[inline]
    pub fn begin_launch(
        &mut self,
        id: SiteId,
        arrays: &mut [&mut History],
        work: f64,
        cost: TimingCost,
    ) -> LaunchChoice {
        let kernel = &mut self.kernels[id.kernel];
        for (history, &array) in arrays.iter_mut().zip(&kernel.slots) {
            history.previous_use = Some(Use { signature: kernel.signature, array });
        }
        let site = &mut kernel.sites[id.index];
        if self.live {
            site.begin_live_launch(id, arrays, work, cost)
        } else {
            site.begin_untimed_launch(id, arrays)
        }
    }

    /// Takes the seconds that a request asked for, or `None` if the timing is lost. If that leads to a
    /// finding, returns it with the name of its kernel.
    pub fn report(&mut self, request: TimingRequest, seconds: Option<f64>) -> Option<(Arc<str>, Finding)> {
        let seconds = seconds.filter(|seconds| seconds.is_normal() && *seconds > 0.0);
        match request.0 {
            TimedWork::Launch { site, id, work } => {
                let finding = self.site_mut(site).record_timing(id, seconds, work)?;
                Some((self.kernels[site.kernel].name.clone(), finding))
            }
            TimedWork::Conversion { layout_set, from, to, elements } => {
                if let Some(seconds) = seconds {
                    self.layout_sets[layout_set].record_timing(from, to, elements, seconds as f32);
                }
                None
            }
        }
    }
}
