//! One launch: locks its arrays, has them steered, and runs exactly once.

use std::sync::{Arc, Weak};

use parking_lot::MutexGuard;

use super::call::PerArray;
use super::steering::{Launch, Steering};
use super::variants::Variants;
use super::{Call, Program, Settings};
use crate::adapt::LaunchChoice;
use crate::array::{RawArray, State};
use crate::device::Context;
use crate::error::ensure;
use crate::layout::{Layout, Mapping};
use crate::{ErrorKind, Result};

/// An array remembers this many of its places in kernels.
const MAX_USERS: usize = 16;

/// A kernel with the types of its arguments.
pub(super) struct Launcher {
    /// A call of those types.
    pub example: Call,
    pub variants: Arc<Variants>,
    steering: Option<Steering>,
    /// The layouts in which a profile saw it fail.
    rejected: Vec<Vec<Layout>>,
}

impl Launcher {
    pub fn new(context: &Arc<Context>, program: &Arc<Program>, call: &Call) -> Result<Self> {
        program.check(call)?;
        ensure!(
            context.known.as_ref().is_none_or(|known| known.contains(&call.signature(program.id))),
            "in strict mode, the plan must cover this source and these argument types; run `matog profile` again"
        );
        let variants = Arc::new(Variants::new(context.clone(), program.clone(), call));
        let mut rejected = Vec::new();
        if let Some(plan) = &context.plan
            && let Some(kernel) = plan.kernel(call.signature(program.id))
        {
            rejected.extend(kernel.rejected().into_iter().filter_map(|choice| plan.layouts(call, choice)));
        }
        Ok(Self { example: call.clone(), steering: Steering::new(&variants, call), variants, rejected })
    }

    /// # Safety
    ///
    /// `arrays` are those of the call, and [`Kernel::launch`](crate::Kernel::launch)'s conditions hold.
    pub unsafe fn launch(&self, call: &Call, arrays: &[&RawArray]) -> Result<()> {
        let variants = &self.variants;
        let Variants { context, program, .. } = &*self.variants;
        let mut states = RawArray::lock_all(arrays);
        // Another kernel may have taken the arrays there.
        let can_move = |state: &MutexGuard<State>| state.history.is_some() && state.allowed.len() != 1;
        if self.is_rejected(states.iter().map(|state| &state.storage.mapping.layout))
            && states.iter().any(can_move)
        {
            self.retreat(call, arrays, &mut states, "the profile saw the kernel fail in these layouts");
        }
        let mut run = match &self.steering {
            Some(steering) => steering.steer(&mut Launch { variants, call, arrays, states: &mut states }),
            None => LaunchChoice::default(),
        };
        for (position, state) in states.iter_mut().enumerate().filter(|(_, state)| state.history.is_some()) {
            state.users.add(variants, position);
        }
        let mut recorder = context.recorder.as_ref();

        let mut attempt =
            |states: &[MutexGuard<State>], settings: Option<&Settings>, ticket: &mut Option<_>| {
                let mappings: PerArray<_> = states.iter().map(|state| &*state.storage.mapping).collect();
                let stored: PerArray<_> = states.iter().map(|state| &state.storage).collect();
                let (prepared, is_as_asked) = variants.prepare_or_default(call, &mappings, settings)?;
                variants.compile(&prepared).map_err(|error| match settings {
                    Some(_) => error,
                    None => variants.explain(call, &prepared, error),
                })?;
                if let Some(recorder) = recorder.take() {
                    let observed = context.tuner.lock().observed.clone();
                    recorder.launch(program, call, &observed, arrays, states);
                }
                context.lose(ticket.take_if(|_| !is_as_asked));
                // SAFETY: the caller's, and the variant was prepared for these locked arrays.
                unsafe { variants.run(call, &prepared, &stored, ticket) }
            };
        let settings = run.settings.as_deref();
        let mut outcome = attempt(&states, settings, &mut run.ticket);
        // The compiler refused the settings, or the driver did, say for want of registers. Nothing has run.
        if let Some(error) = outcome.as_ref().err().filter(|error| settings.is_some() && error.is_refusal()) {
            tracing::warn!(kernel = program.spec.name, %error, "the kernel runs with its default settings");
            context.tuner.lock().policy.reject_settings(run.site, run.id);
            outcome = attempt(&states, None, &mut None);
        }
        if outcome.as_ref().is_err_and(|error| error.kind() == ErrorKind::Unavailable)
            && context.loader.has_bundle()
            && self.retreat(call, arrays, &mut states, "the plan has no code for the arrays as they were")
        {
            outcome = attempt(&states, None, &mut None);
        }
        context.lose(run.ticket);
        if outcome.is_ok() {
            context.count_launch(self.steering.as_ref().is_some_and(Steering::is_planned));
        }
        if run.collects_timings {
            context.listen();
        }
        outcome
    }

    fn is_rejected<'a>(&self, layouts: impl Iterator<Item = &'a Layout> + Clone) -> bool {
        self.rejected.iter().any(|rejected| rejected.iter().eq(layouts.clone()))
    }

    /// Converts the arrays to layouts that the kernel can run in, as planned. Returns whether there are any.
    #[cold]
    fn retreat(
        &self,
        call: &Call,
        arrays: &[&RawArray],
        states: &mut [MutexGuard<State>],
        cause: &str,
    ) -> bool {
        let Variants { context, program, .. } = &*self.variants;
        let planned = context.plan.iter().flat_map(|plan| {
            let sites = plan.kernel(call.signature(program.id)).into_iter().flat_map(|kernel| &kernel.sites);
            sites.flat_map(|site| &site.choices).filter_map(|choice| plan.layouts(call, choice))
        });
        let base = states.iter().map(|state| Layout::first_of(&state.allowed)).collect();
        let mut attempt = |layouts: Vec<Layout>| {
            let mappings = call.mappings(&layouts).ok()?;
            let allows = |(state, to): (&MutexGuard<State>, &Mapping)| {
                state.allowed.is_empty() || state.allowed.contains(&to.layout)
            };
            states.iter().zip(&mappings).all(allows).then_some(())?;
            let (prepared, _) =
                self.variants.prepare_or_default(call, &Vec::from_iter(&mappings), None).ok()?;
            self.variants.compile(&prepared).ok()?;
            for ((array, state), mapping) in arrays.iter().zip(&mut *states).zip(mappings) {
                array.convert_locked(state, Arc::new(mapping), None).ok()?;
                array.seat(state);
            }
            tracing::warn!(kernel = program.spec.name, ?layouts, "{cause}");
            Some(())
        };
        let mut sound = planned.chain([base]).filter(|layouts| !self.is_rejected(layouts.iter()));
        sound.any(|layouts| attempt(layouts).is_some())
    }
}

/// The kernels that have used an array, each with the array's position among its distinct ones.
#[derive(Default)]
pub(crate) struct Users(Vec<(Weak<Variants>, usize)>);

impl Users {
    fn add(&mut self, user: &Arc<Variants>, position: usize) {
        let is_it =
            |(known, at): &(Weak<Variants>, usize)| known.as_ptr() == Arc::as_ptr(user) && *at == position;
        if !self.0.iter().any(is_it) {
            self.0.retain(|(known, _)| known.strong_count() > 0);
            self.0.extend((self.0.len() < MAX_USERS).then(|| (Arc::downgrade(user), position)));
        }
    }

    pub(super) fn others(&self, one: &Arc<Variants>) -> impl Iterator<Item = (Arc<Variants>, usize)> {
        let others = self.0.iter().filter(move |(known, _)| known.as_ptr() != Arc::as_ptr(one));
        others.filter_map(|(known, position)| Some((known.upgrade()?, *position)))
    }
}
