//! Asks the policy how a launch should run, and carries out what it proposes. No failure here reaches the
//! application.

use std::sync::Arc;

use super::conversions::{compile_ahead, convert_as_proposed};
use super::first_guess::predict;
use super::launch::Launch;
use super::neighbours::{describe, neighbours};
use crate::adapt::{LaunchChoice, MAX_SLOTS, Neighbour, Proposal, Reason, SiteId, TrialKind};
use crate::dispatch::{Specialisation, VariantCache};
use crate::layout::has_choice;
use crate::plan::{Choice, KernelPlan, SitePlan};
use crate::services::{Adapt, Context};
use crate::variant::{Call, Settings};

/// A kernel's place in the policy and in the plan.
pub(super) struct Steering {
    /// Its number in the policy.
    number: usize,
    /// The distinct arrays that have a choice of layouts.
    slots: Vec<usize>,
    /// An index into the plan's kernels.
    planned: Option<usize>,
}

/// What comes next in a launch.
pub(super) enum Step {
    Run(LaunchChoice),
    Change(Change),
}

/// Work that comes before a launch, and that must be done without the policy's lock.
pub(super) enum Change {
    /// The launch is the first of its site, for which the policy has not been asked yet.
    StartSite(SiteId),
    Proposed(SiteId, Proposal),
}

/// Code is compiled ahead for layouts that are predicted to save this many seconds in each launch.
const WORTH_COMPILING: f32 = 5e-4;

impl Steering {
    /// `None` if the device has nothing to decide.
    pub fn new(variants: &VariantCache, call: &Call) -> Option<Self> {
        let VariantCache { context, program, signature, .. } = variants;
        let tuning = &context.tuning;
        if !tuning.adapts() {
            return None;
        }
        let arrays = call.arrays.iter().enumerate();
        let with_choice = arrays.filter(|(_, array)| has_choice(&array.schema, array.extents.len()));
        let slots = Vec::from_iter(with_choice.map(|(index, _)| index).take(MAX_SLOTS));
        let mut kernels = tuning.plan.iter().flat_map(|plan| &plan.kernels);
        let planned = kernels.position(|kernel| kernel.signature == *signature);
        let number =
            tuning.tuner.lock().policy.kernel(&program.spec.name, *signature, call.families(), &slots);
        Some(Self { number, slots, planned })
    }

    pub fn is_planned(&self) -> bool {
        self.planned.is_some()
    }

    fn plan<'a>(&self, context: &'a Context) -> Option<&'a KernelPlan> {
        Some(&context.tuning.plan.as_ref()?.kernels[self.planned?])
    }

    /// Most launches change nothing, and take the policy's lock only this once.
    #[inline]
    pub fn decide(&self, launch: &mut Launch) -> Step {
        let Launch { context, call, .. } = *launch;
        let size = call.measure();
        let work = size.work();
        let mut tuner = context.tuning.tuner.lock();
        let leaf = match self.plan(context) {
            Some(plan) => plan.tree.find(|feature| feature.of_launch(call, &tuner.observed)).0,
            None => 0,
        };
        let (site, is_first) = tuner.policy.site(self.number, leaf, size);
        if is_first {
            return Step::Change(Change::StartSite(site));
        }
        let mut histories = launch.histories();
        if let Some(proposal) = tuner.policy.propose(site, &mut histories, work) {
            return Step::Change(Change::Proposed(site, proposal));
        }
        Step::Run(tuner.policy.begin_launch(site, &mut histories, work, context.queues.timing_cost()))
    }

    /// Converts the arrays or starts a trial, and then says how to run the launch.
    #[cold]
    pub fn carry_out(&self, launch: &mut Launch, change: Change) -> LaunchChoice {
        let (site, proposal) = match change {
            Change::StartSite(site) => (site, self.start_site(launch, site)),
            Change::Proposed(site, proposal) => (site, Some(proposal)),
        };
        match proposal {
            Some(Proposal::Convert(conversions)) => {
                convert_as_proposed(launch, site, &self.slots, conversions)
            }
            Some(Proposal::TrySettings { settings, turn, cost }) => {
                self.try_neighbour(launch, site, settings.as_deref(), turn, cost);
            }
            None => {}
        }
        let work = launch.call.measure().work();
        let cost = launch.context.queues.timing_cost();
        let mut tuner = launch.context.tuning.tuner.lock();
        tuner.policy.begin_launch(site, &mut launch.histories(), work, cost)
    }

    /// Returns what the policy proposes for the site's first launch.
    fn start_site(&self, launch: &mut Launch, site: SiteId) -> Option<Proposal> {
        let tuning = &launch.context.tuning;
        let origin = tuning.tuner.lock().policy.origin(site);
        match (self.plan(launch.context), origin) {
            (Some(plan), Some(origin)) => follow(launch, &plan.sites[origin]),
            (None, _) if tuning.has_named_plan => {
                let kernel = launch.kernel_name();
                tracing::warn!(kernel, "the plan does not cover this source and these argument types");
            }
            _ => {}
        }
        if tuning.adapt == Adapt::Live && !launch.variants.is_profiled() {
            predict(launch, site, &self.slots);
        }
        let work = launch.call.measure().work();
        let mut tuner = tuning.tuner.lock();
        let proposal = tuner.policy.propose(site, &mut launch.histories(), work);
        let predicted = tuner.policy.predicted_conversions(site, &launch.histories(), work);
        drop(tuner);
        if let Some(conversions) = predicted.filter(|conversions| conversions.saving >= WORTH_COMPILING) {
            let is_due = matches!(proposal, Some(Proposal::Convert(_)));
            compile_ahead(launch, site, &self.slots, &conversions, is_due);
        }
        proposal
    }

    /// Starts a trial of neighbour number `turn` of these settings, once it is compiled.
    fn try_neighbour(
        &self,
        launch: &mut Launch,
        site: SiteId,
        settings: Option<&Settings>,
        turn: usize,
        cost: f64,
    ) {
        let Some(neighbour) = self.neighbour(launch, site, settings, turn) else { return };
        let mut tuner = launch.context.tuning.tuner.lock();
        if let Neighbour::Ready { label, .. } = &neighbour {
            tuner.log_decision(Some(launch.kernel_name()), label, Reason::Trial, 0.0, cost);
        }
        tuner.policy.try_settings(site, &launch.histories(), neighbour);
    }

    /// `None` while its code is compiling, or must wait to be.
    fn neighbour(
        &self,
        launch: &Launch,
        site: SiteId,
        settings: Option<&Settings>,
        turn: usize,
    ) -> Option<Neighbour> {
        let Launch { context, program, variants, call, .. } = *launch;
        let settings = match settings {
            Some(settings) => Ok(settings.clone()),
            None => program.base(call, context.properties()),
        };
        let Ok(settings) = settings else { return Some(Neighbour::None) };
        let Some(next) = neighbours(launch, self.plan(context), &settings).into_iter().nth(turn) else {
            return Some(Neighbour::None);
        };
        let Ok(Some(mut prepared)) = variants.prepare_tuned(call, &launch.mappings(), &next) else {
            return Some(Neighbour::Unfit);
        };
        let mut needed = vec![prepared.code().clone()];
        needed.extend(variants.special_code(call, &launch.mappings(), &prepared));
        if !launch.can_afford(site, TrialKind::Settings, &needed) {
            return None;
        }
        let is_loaded = launch.is_loaded(&needed[..1]);
        match variants.specialise(call, &launch.mappings(), &mut prepared) {
            Specialisation::Done => {}
            Specialisation::Pending => return None,
            Specialisation::Impossible => return Some(Neighbour::Unfit),
        }
        match is_loaded {
            Ok(true) => Some(Neighbour::Ready { label: describe(launch, &next), settings: Arc::new(next) }),
            Ok(false) => None,
            Err(_) => Some(Neighbour::Unfit),
        }
    }
}

/// Notes that launches like this one follow a site of the plan, and starts compiling what that expects.
fn follow(launch: &Launch, site: &SitePlan) {
    let tuning = &launch.context.tuning;
    let scheduled = || site.choices.iter().filter(|choice| choice.scheduled);
    let settings = match scheduled().find_map(|choice| choice.settings.as_ref()) {
        Some(settings) => describe(launch, settings),
        None => "the defaults".to_owned(),
    };
    let change =
        format!("launches of about {} threads are planned, with {settings}", launch.call.measure().threads);
    tuning.tuner.lock().log_decision(Some(launch.kernel_name()), &change, Reason::Plan, 0.0, 0.0);
    if tuning.adapt == Adapt::Live && tuning.fixed_layout.is_none() {
        for choice in scheduled() {
            start_compiling(launch, choice);
        }
    }
}

fn start_compiling(Launch { context, variants, call, .. }: &Launch, choice: &Choice) {
    if let Some(plan) = &context.tuning.plan
        && let Some(layouts) = plan.layouts(call, choice)
        && let Ok(mappings) = call.mappings(&layouts)
        && let Ok(prepared) =
            variants.prepare_or_default(call, &Vec::from_iter(&mappings), choice.settings.as_ref())
    {
        context.loader.is_ready_or_start(prepared.code());
    }
}
