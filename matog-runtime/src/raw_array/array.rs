//! Making, locking and dropping an array.

use std::sync::Arc;

use parking_lot::{Mutex, MutexGuard};

use crate::adapt::History;
use crate::backend::Address;
use crate::dispatch::Users;
use crate::layout::{Layout, Mapping};
use crate::schema::Schema;
use crate::services::{ArrayBuffer, Context, QueueId};
use crate::variant::PerArray;
use crate::{Error, Result};

/// What a launch or a conversion changes in an array, under its lock.
pub(crate) struct ArrayState {
    pub buffer: ArrayBuffer,
    /// The layouts that the array may take, or empty for any.
    pub allowed: Vec<Layout>,
    /// `None` if the array has only one layout, or the device does not adapt.
    pub history: Option<History>,
    pub users: Users,
}

impl ArrayState {
    pub fn layout(&self) -> &Layout {
        &self.buffer.mapping.layout
    }

    pub fn allows(&self, layout: &Layout) -> bool {
        self.allowed.is_empty() || self.allowed.contains(layout)
    }

    /// That of a new array. Without a layout, it gets the one that is known to be best.
    fn new(
        context: &Context,
        name: &str,
        schema: &Arc<Schema>,
        extents: &[usize],
        layout: Option<&Layout>,
    ) -> Result<Self> {
        let tuning = &context.tuning;
        let given = tuning.fixed_layout.as_ref().or(layout);
        // An array that is given its layout neither uses nor adds to what is known of its name.
        let tuned_name = if given.is_none() { Some(name) } else { None };

        let mut tuner = tuning.tuner.lock();
        let mut history = if tuning.adapts() {
            tuner.history(schema, extents, tuned_name, context.properties())
        } else {
            None
        };
        let learned = history.as_ref().and_then(|history| tuner.policy.best_initial_layout(history));
        let planned =
            || tuning.plan.as_ref()?.initial_layout(tuned_name?, schema.id, extents, &tuner.observed);
        let best = learned.or_else(planned).cloned();
        drop(tuner);

        let allocate = |layout: &Layout| {
            let mapping = Mapping::new(schema, extents.len(), layout)?;
            ArrayBuffer::new(&context.memory, Arc::new(mapping), extents, QueueId::FIRST)
        };
        // A padded layout may not fit where the default does.
        let buffer = match best.as_ref().map(allocate) {
            Some(Ok(buffer)) => buffer,
            _ => allocate(given.unwrap_or(&Layout::soa()))?,
        };
        let layout = &buffer.mapping.layout;
        let allowed = if tuning.fixed_layout.is_some() { vec![layout.clone()] } else { Vec::new() };

        if let Some(history) = &mut history {
            let mut tuner = tuning.tuner.lock();
            tuner.policy.set_layout(history, layout, &allowed);
            if let Some((reason, saving)) = tuner.policy.record_creation(history, best.is_some()) {
                let change = format!("arrays named `{name}` start in {layout}");
                tuner.log_decision(None, &change, reason, saving.into(), 0.0);
            }
        }
        Ok(Self { buffer, allowed, history, users: Users::default() })
    }
}

/// An [`Array`](crate::Array) without its Rust type.
pub struct RawArray {
    pub(crate) context: Arc<Context>,
    pub(crate) name: String,
    pub(crate) schema: Arc<Schema>,
    pub(crate) extents: Vec<usize>,
    /// The elements that there is room for beyond its length. They are kept as the others are.
    pub(crate) spare: usize,
    /// The slots from its length up to this one hold elements that shortening it has left behind.
    pub(super) vacated_end: usize,
    /// Its number in the trace, while capturing.
    pub(crate) traced: u32,
    state: Mutex<ArrayState>,
}

impl RawArray {
    /// An array with arbitrary contents. Without a layout, it gets the one that is known to be best.
    pub(crate) fn in_context(
        context: &Arc<Context>,
        name: &str,
        schema: &Arc<Schema>,
        extents: &[usize],
        layout: Option<&Layout>,
    ) -> Result<Self> {
        let state =
            ArrayState::new(context, name, schema, extents, layout).map_err(|error| named(name, error))?;
        let traced = match &context.recording.recorder {
            Some(recorder) => recorder.array_created(name, schema, extents, &context.tuning.observed()),
            None => 0,
        };
        Ok(Self {
            context: context.clone(),
            name: name.to_owned(),
            schema: schema.clone(),
            extents: extents.to_vec(),
            spare: 0,
            vacated_end: 0,
            traced,
            state: Mutex::new(state),
        })
    }

    /// Where its bytes are until it is next converted.
    pub fn address(&self) -> Address {
        self.lock().buffer.address()
    }

    pub(crate) fn len(&self) -> usize {
        self.extents.iter().product()
    }

    pub(crate) fn capacity(&self) -> usize {
        self.len() + self.spare
    }

    /// Its extents with the room to spare.
    pub(super) fn allocated(&self) -> Vec<usize> {
        if self.spare == 0 { self.extents.clone() } else { vec![self.capacity()] }
    }

    pub(crate) fn mapping(&self, layout: &Layout) -> Result<Arc<Mapping>> {
        Ok(Arc::new(Mapping::new(&self.schema, self.extents.len(), layout)?))
    }

    /// The queue for work on a buffer that names none.
    pub(super) fn queue_of(&self, buffer: &ArrayBuffer) -> QueueId {
        self.context.queues.latest(buffer.uses())
    }

    pub(crate) fn belongs_to(&self, context: &Arc<Context>) -> bool {
        Arc::ptr_eq(&self.context, context)
    }

    pub(crate) fn lock(&self) -> MutexGuard<'_, ArrayState> {
        self.state.lock()
    }

    /// Locks distinct arrays in the order of their addresses, which cannot change while they are
    /// borrowed, and returns the guards in the order given.
    pub(crate) fn lock_all<'a>(arrays: &[&'a Self]) -> PerArray<MutexGuard<'a, ArrayState>> {
        let mut order: PerArray<_> = (0..arrays.len()).collect();
        order.sort_unstable_by_key(|&i| std::ptr::from_ref(arrays[i]));
        let mut guards: PerArray<_> = order.into_iter().map(|i| (i, arrays[i].lock())).collect();
        guards.sort_unstable_by_key(|(i, _)| *i);
        guards.into_iter().map(|(_, guard)| guard).collect()
    }

    /// Puts the array's name in front of an error.
    pub(crate) fn named(&self, error: Error) -> Error {
        named(&self.name, error)
    }
}

fn named(name: &str, error: Error) -> Error {
    error.context(format_args!("array `{name}`"))
}

impl Drop for RawArray {
    fn drop(&mut self) {
        if let Some(recorder) = &self.context.recording.recorder {
            recorder.array_dropped(self.traced);
        }
    }
}
