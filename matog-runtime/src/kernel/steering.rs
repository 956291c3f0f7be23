//! Asks the policy how a launch should run, and carries out what it proposes. No failure here reaches the
//! application.

use std::sync::Arc;

use parking_lot::MutexGuard;
use smallvec::SmallVec;

use super::neighbours::{describe, neighbours};
use super::variants::Variants;
use super::{Call, Settings};
use crate::adapt::{Conversions, History, LaunchChoice, MAX_SLOTS, Neighbour, Proposal, Reason, SiteId};
use crate::array::{RawArray, State};
use crate::device::{Code, Context};
use crate::layout::{Mapping, has_choice};
use crate::plan::{KernelPlan, SitePlan};
use crate::{Adapt, Error, Result};

/// A kernel's place in the policy and in the plan.
pub(super) struct Steering {
    number: usize,
    /// The distinct arrays that have a choice of layouts.
    slots: Vec<usize>,
    /// An index into the plan's kernels.
    planned: Option<usize>,
}

/// A launch whose arrays are locked.
pub(super) struct Launch<'a, 'b> {
    pub variants: &'a Arc<Variants>,
    pub call: &'a Call,
    pub arrays: &'a [&'b RawArray],
    pub states: &'a mut [MutexGuard<'b, State>],
}

/// The slots that convert, with their new mappings.
type Moving = Vec<(usize, Arc<Mapping>)>;

#[inline]
fn histories<'a>(states: &'a mut [MutexGuard<State>]) -> SmallVec<[&'a mut History; MAX_SLOTS]> {
    let mut histories = SmallVec::new();
    states
        .iter_mut()
        .filter_map(|state| state.history.as_mut())
        .take(MAX_SLOTS)
        .for_each(|history| histories.push(history));
    histories
}

impl Steering {
    /// `None` if the device has nothing to decide.
    pub fn new(Variants { context, program, .. }: &Variants, call: &Call) -> Option<Self> {
        let name = &program.spec.name;
        let signature = call.signature(program.id);
        let arrays = call.arrays.iter().enumerate();
        let slots = arrays.filter(|(_, array)| has_choice(&array.schema, array.extents.len()));
        let slots = Vec::from_iter(slots.map(|(index, _)| index).take(MAX_SLOTS));
        let plan = context.plan.as_ref();
        let planned =
            plan.and_then(|plan| plan.kernels.iter().position(|kernel| kernel.signature == signature));
        context.adapts().then(|| Self {
            number: context.tuner.lock().policy.kernel(name, signature, call.families(), &slots),
            slots,
            planned,
        })
    }

    pub fn is_planned(&self) -> bool {
        self.planned.is_some()
    }

    fn plan<'a>(&self, context: &'a Context) -> Option<&'a KernelPlan> {
        Some(&context.plan.as_ref()?.kernels[self.planned?])
    }

    /// Converts the arrays for which that pays, and says how to run the launch.
    pub fn steer(&self, launch: &mut Launch) -> LaunchChoice {
        let context = &*launch.variants.context;
        let call = launch.call;
        let plan = self.plan(context);
        let size = call.measure();
        let work = size.work();
        let mut tuner = context.tuner.lock();
        let leaf =
            plan.map_or(0, |plan| plan.tree.find(|feature| feature.of_launch(call, &tuner.observed)).0);
        let (site, is_new) = tuner.policy.site(self.number, leaf, size);
        let mut arrays = histories(launch.states);
        let proposal = tuner.policy.propose(site, &mut arrays, work);
        if proposal.is_none() && !is_new {
            return tuner.policy.begin_launch(site, &mut arrays, work);
        }
        let origin = tuner.policy.origin(site).filter(|_| is_new);
        drop((tuner, arrays));

        if let Some((plan, origin)) = plan.zip(origin) {
            self.follow(launch, &plan.sites[origin]);
        } else if is_new && context.plan.is_some() && plan.is_none() {
            let kernel = &launch.variants.program.spec.name;
            tracing::warn!(kernel, "the plan does not cover this source and these argument types");
        }
        match proposal {
            Some(Proposal::Convert(offer)) => self.convert(launch, site, offer),
            Some(Proposal::TrySettings { settings, turn, cost }) => {
                self.vary(launch, site, settings, turn, cost)
            }
            None => {}
        }
        context.tuner.lock().policy.begin_launch(site, &mut histories(launch.states), work)
    }

    /// Notes that launches like this one follow a site of the plan, and starts compiling what that expects.
    #[cold]
    fn follow(&self, &Launch { variants, call, .. }: &Launch, site: &SitePlan) {
        let Variants { context, program, .. } = &**variants;
        let scheduled = || site.choices.iter().filter(|choice| choice.scheduled);
        let settings = scheduled().find_map(|choice| choice.settings.as_ref());
        let settings =
            settings.map_or("the defaults".to_owned(), |settings| describe(program, call, settings));
        let change =
            format!("launches of about {} threads are planned, with {settings}", call.measure().threads);
        context.tuner.lock().decide(Some(&program.spec.name), &change, Reason::Plan, [0.0; 2]);
        for choice in scheduled().filter(|_| context.adapt == Adapt::Live && context.layout.is_none()) {
            let mappings =
                context.plan.as_ref().and_then(|plan| call.mappings(&plan.layouts(call, choice)?).ok());
            let prepare = |mappings: Vec<_>| {
                variants.prepare_or_default(call, &Vec::from_iter(&mappings), choice.settings.as_ref()).ok()
            };
            if let Some((prepared, _)) = mappings.and_then(prepare) {
                context.loader.is_ready_or_start(prepared.code());
            }
        }
    }

    /// Makes a move once its code is compiled, or the next best if that code cannot be had.
    #[cold]
    fn convert(&self, launch: &mut Launch, site: SiteId, mut offer: Conversions) {
        let Variants { context, program, .. } = &**launch.variants;
        let kernel = &program.spec.name;
        let log = |error: &Error| tracing::warn!(kernel, %error, "a change of layouts is given up");
        let moving = loop {
            let error = match self.arrange(launch, site, &offer).inspect_err(log) {
                Ok(Some(moving)) => break moving,
                Ok(None) => return,
                Err(error) => error,
            };
            let policy = &mut context.tuner.lock().policy;
            let arrays = &mut histories(launch.states);
            if !error.is_refusal() {
                return policy.record_conversions(site, &offer, arrays, &[]);
            }
            let Some(substitute) = policy.mark_failed(site, &offer, arrays) else { return };
            offer = substitute;
        };
        let mut done = Vec::new();
        let mut changes = Vec::new();
        for (slot, mapping) in moving {
            let array = launch.arrays[self.slots[slot]];
            let state = &mut launch.states[self.slots[slot]];
            let change =
                format!("`{}` from {} to {}", array.name, state.storage.mapping.layout, mapping.layout);
            let time_conversion =
                |history| context.tuner.lock().policy.time_conversion(history, offer.layouts.get(slot));
            let ticket = state.history.as_ref().and_then(time_conversion);
            if array.convert_locked(state, mapping, ticket).inspect_err(log).is_err() {
                break;
            }
            done.push(slot);
            changes.push(change);
        }
        let mut tuner = context.tuner.lock();
        tuner.policy.record_conversions(site, &offer, &mut histories(launch.states), &done);
        if !done.is_empty() {
            tuner.decide(
                Some(kernel),
                &changes.join(", "),
                offer.reason,
                [offer.saving, offer.cost].map(f64::from),
            );
        }
    }

    /// `None` while code for the move is compiling.
    fn arrange(&self, launch: &Launch, site: SiteId, offer: &Conversions) -> Result<Option<Moving>> {
        let context = &*launch.variants.context;
        let call = launch.call;
        let states = &*launch.states;
        let mut targets = Vec::from_iter(states.iter().map(|state| state.storage.mapping.clone()));
        let mut moving = Vec::new();
        let settings = {
            let policy = &mut context.tuner.lock().policy;
            for (slot, &array) in self.slots.iter().enumerate() {
                let layout = |history| policy.destination(history, offer.layouts.get(slot));
                if let Some(layout) = states[array].history.as_ref().and_then(layout) {
                    targets[array] =
                        Arc::new(Mapping::new(&targets[array].schema, targets[array].rank(), layout)?);
                    moving.push((slot, targets[array].clone()));
                }
            }
            policy.settings(site, offer.layouts)
        };
        let mappings = Vec::from_iter(targets.iter().map(|target| &**target));
        let mut needed =
            vec![launch.variants.prepare_or_default(call, &mappings, settings.as_deref())?.0.code().clone()];
        // The kernels that share these arrays, each with what changes for it.
        let mut sharers: Vec<(Arc<Variants>, Vec<_>)> = Vec::new();
        for (slot, to) in &moving {
            let State { storage, users, .. } = &*states[self.slots[*slot]];
            needed.extend(context.converter.code(context, to, &storage.mapping));
            needed.extend(
                context
                    .converter
                    .code(context, &storage.mapping, to)
                    .filter(|_| offer.reason == Reason::Trial),
            );
            for (user, position) in users.others(launch.variants) {
                let index =
                    sharers.iter().position(|(known, _)| Arc::ptr_eq(known, &user)).unwrap_or(sharers.len());
                sharers.extend((index == sharers.len()).then(|| (user, Vec::new())));
                sharers[index].1.push((position, to.layout.clone()));
            }
        }
        // Unless a plan vouches for the move, those must be able to run after it, and not stall.
        let unplanned =
            sharers.iter().filter(|_| context.adapt == Adapt::Live && offer.reason != Reason::Plan);
        needed.extend(unplanned.filter_map(|(user, changes)| user.anticipate(changes)));
        Ok(are_ready(context, &needed)?.then_some(moving))
    }

    /// Starts a trial of one neighbour of these settings, once it is compiled.
    #[cold]
    fn vary(
        &self,
        launch: &mut Launch,
        site: SiteId,
        settings: Option<Arc<Settings>>,
        turn: usize,
        cost: f64,
    ) {
        let variants @ Variants { context, program, .. } = &**launch.variants;
        let call = launch.call;
        let settings = settings
            .map_or_else(|| program.base(call, context.properties()), |settings| Ok((*settings).clone()));
        let next = settings.ok().and_then(|settings| {
            neighbours(program, call, self.plan(context), &settings).into_iter().nth(turn)
        });
        let mappings = Vec::from_iter(launch.states.iter().map(|state| &*state.storage.mapping));
        let neighbour = match next {
            None => Neighbour::None,
            Some(next) => {
                let prepared = variants.prepare_tuned(call, &mappings, &next).ok().flatten();
                match prepared.map(|prepared| are_ready(context, &[prepared.code().clone()])) {
                    Some(Ok(true)) => {
                        Neighbour::Ready { label: describe(program, call, &next), settings: Arc::new(next) }
                    }
                    Some(Ok(false)) => return,
                    Some(Err(_)) | None => Neighbour::Unfit,
                }
            }
        };
        let mut tuner = context.tuner.lock();
        if let Neighbour::Ready { label, .. } = &neighbour {
            tuner.decide(Some(&program.spec.name), label, Reason::Trial, [0.0, cost]);
        }
        tuner.policy.try_settings(site, &histories(launch.states), neighbour);
    }
}

/// Whether all this code is loaded. A live device compiles what is missing in the background, and any other
/// at once.
fn are_ready(context: &Context, needed: &[Arc<Code>]) -> Result<bool> {
    // Counting, unlike `any`, starts every one that is missing.
    let missing = || needed.iter().filter(|code| !context.loader.is_ready_or_start(code)).count();
    if context.adapt == Adapt::Live && missing() > 0 {
        return Ok(false);
    }
    needed.iter().try_for_each(|code| context.loader.load(code).map(drop)).map(|()| true)
}
