//! One launch: locks its arrays, has them steered, and runs exactly once.

use std::sync::{Arc, Weak};

use super::call::PerArray;
use super::steering::{Launch, Steering};
use super::variants::Variants;
use super::{Call, Program};
use crate::adapt::Run;
use crate::array::RawArray;
use crate::device::Context;
use crate::sync::lock;
use crate::{Error, ErrorKind, Result};

/// An array remembers this many of its places in kernels.
const MAX_USERS: usize = 16;

/// A kernel with the types of its arguments.
pub(super) struct Launcher {
    /// A call of those types.
    pub example: Call,
    pub variants: Arc<Variants>,
    steering: Option<Steering>,
}

impl Launcher {
    pub fn new(context: &Arc<Context>, program: &Arc<Program>, call: &Call) -> Result<Self> {
        program.check(call)?;
        let variants = Arc::new(Variants::new(context.clone(), program.clone(), call));
        Ok(Self { example: call.clone(), steering: Steering::new(&variants, call), variants })
    }

    /// # Safety
    ///
    /// `arrays` are those of the call, and [`Kernel::launch`](crate::Kernel::launch)'s conditions hold.
    pub unsafe fn launch(&self, call: &Call, arrays: &[&RawArray]) -> Result<()> {
        let (variants, Variants { context, program, .. }) = (&self.variants, &*self.variants);
        let mut states = RawArray::lock_all(arrays);
        let mut run = match &self.steering {
            Some(steering) => steering.steer(&mut Launch { variants, call, arrays, states: &mut states }),
            None => Run::default(),
        };
        for (position, state) in states.iter_mut().enumerate().filter(|(_, state)| state.history.is_some()) {
            state.users.add(variants, position);
        }
        let mappings: PerArray<_> = states.iter().map(|state| &*state.storage.mapping).collect();
        let stored: PerArray<_> = states.iter().map(|state| &state.storage).collect();
        let mut recorder = context.recorder.as_ref();

        let mut attempt = |settings, ticket: &mut Option<_>| {
            let (prepared, is_as_asked) = variants.prepare_or_default(call, &mappings, settings)?;
            variants.compile(&prepared).map_err(|error| match settings {
                Some(_) => error,
                None => variants.explain(call, &prepared, error),
            })?;
            if let Some(recorder) = recorder.take() {
                let observed = lock(&context.tuner).observed.clone();
                recorder.launch(program, call, &observed, arrays, &states);
            }
            context.lose(ticket.take_if(|_| !is_as_asked));
            // SAFETY: the caller's, and the variant was prepared for these locked arrays.
            unsafe { variants.run(call, &prepared, &stored, ticket) }
        };
        let settings = run.settings.as_deref();
        let mut outcome = attempt(settings, &mut run.ticket);
        // The compiler refused the settings, or the driver did, say for want of registers. Nothing has run.
        let is_refusal = |error: &&Error| {
            settings.is_some()
                && matches!(error.kind(), ErrorKind::Compile | ErrorKind::Unsupported | ErrorKind::Invalid)
        };
        if let Some(error) = outcome.as_ref().err().filter(is_refusal) {
            tracing::warn!(kernel = program.spec.name, %error, "the kernel runs with its default settings");
            lock(&context.tuner).policy.disown(run.site, run.id);
            outcome = attempt(None, &mut None);
        }
        context.lose(run.ticket);
        if outcome.is_ok() {
            context.count_launch(self.steering.as_ref().is_some_and(Steering::is_planned));
        }
        if run.listens {
            context.listen();
        }
        outcome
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
