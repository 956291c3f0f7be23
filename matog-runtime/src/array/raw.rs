//! An array whose element type is data: its memory, its layout, and changing that.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use parking_lot::{Mutex, MutexGuard};

use crate::adapt::{History, TimingRequest};
use crate::backend::Address;
use crate::convert::Side;
use crate::device::{Buffer, Context};
use crate::error::ensure;
use crate::kernel::{PerArray, Users};
use crate::layout::{Geometry, Layout, Mapping};
use crate::schema::Schema;
use crate::{Device, Error, Result};

/// An array's elements in one layout.
pub(crate) struct Storage {
    pub mapping: Arc<Mapping>,
    pub geometry: Geometry,
    buffer: Buffer,
    /// Names its contents, if it is the value of a variable. It is never 0.
    edition: AtomicU64,
}

impl Storage {
    pub(super) fn new(context: &Context, mapping: Arc<Mapping>, extents: &[usize]) -> Result<Self> {
        let geometry = mapping.geometry(extents)?;
        let storage =
            Self { buffer: context.memory.allocate(geometry.bytes)?, mapping, geometry, edition: 0.into() };
        storage.revise();
        Ok(storage)
    }

    pub fn edition(&self) -> u64 {
        self.edition.load(Ordering::Relaxed)
    }

    /// Notes that its contents change.
    pub fn revise(&self) {
        static NEXT: AtomicU64 = AtomicU64::new(1);
        self.edition.store(NEXT.fetch_add(1, Ordering::Relaxed), Ordering::Relaxed);
    }

    pub fn address(&self) -> Address {
        self.buffer.address()
    }

    pub(super) fn side(&self, first: usize) -> Side<'_> {
        Side { mapping: &self.mapping, geometry: &self.geometry, address: self.address(), first }
    }
}

pub(crate) struct State {
    pub storage: Storage,
    /// The layouts that the array may take, or empty for any.
    pub allowed: Vec<Layout>,
    /// `None` if the array has only one layout, or the device does not adapt.
    pub history: Option<History>,
    pub users: Users,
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
    state: Mutex<State>,
}

impl RawArray {
    /// An array with arbitrary contents. Without a layout, it gets the one that is known to be best.
    pub fn new(
        device: &Device,
        name: &str,
        schema: &Arc<Schema>,
        extents: &[usize],
        layout: Option<&Layout>,
    ) -> Result<Self> {
        Self::in_context(&device.context, name, schema, extents, layout)
    }

    pub(crate) fn in_context(
        context: &Arc<Context>,
        name: &str,
        schema: &Arc<Schema>,
        extents: &[usize],
        layout: Option<&Layout>,
    ) -> Result<Self> {
        let context = context.clone();
        let rank = extents.len();
        let fixed = context.layout.as_ref().or(layout);
        let storage =
            |layout: &Layout| Storage::new(&context, Arc::new(Mapping::new(schema, rank, layout)?), extents);
        let (mut history, best) = {
            let mut tuner = context.tuner.lock();
            let named = fixed.is_none().then_some(name);
            let device = context.properties();
            let history = context.adapts().then(|| tuner.history(schema, extents, named, device)).flatten();
            let learned = history.as_ref().and_then(|history| tuner.policy.best_initial_layout(history));
            let planned = || context.plan.as_ref()?.birth(named?, schema.id, extents, &tuner.observed);
            let best = learned.or_else(planned).cloned();
            (history, best)
        };
        // A padded layout may not fit where the default does.
        let storage = match best.as_ref().map(storage) {
            Some(Ok(storage)) => storage,
            _ => storage(fixed.unwrap_or(&Layout::soa())).map_err(|error| named(name, error))?,
        };
        let layout = &storage.mapping.layout;
        let allowed: Vec<_> = context.layout.iter().map(|_| layout.clone()).collect();
        if let Some(history) = &mut history {
            let mut tuner = context.tuner.lock();
            tuner.policy.set_layout(history, layout, &allowed);
            if let Some((reason, saving)) = tuner.policy.record_creation(history, best.is_some()) {
                tuner.decide(
                    None,
                    &format!("arrays named `{name}` are born in {layout}"),
                    reason,
                    [saving.into(), 0.0],
                );
            }
        }
        let observed = || context.tuner.lock().observed.clone();
        Ok(Self {
            traced: context
                .recorder
                .as_ref()
                .map_or(0, |recorder| recorder.birth(name, schema, extents, &observed())),
            context,
            name: name.to_owned(),
            schema: schema.clone(),
            extents: extents.to_vec(),
            spare: 0,
            vacated_end: 0,
            state: Mutex::new(State { storage, allowed, history, users: Users::default() }),
        })
    }

    /// Where its bytes are until it is next converted.
    pub fn address(&self) -> Address {
        self.lock().storage.address()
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

    pub(crate) fn belongs_to(&self, context: &Arc<Context>) -> bool {
        Arc::ptr_eq(&self.context, context)
    }

    pub(super) fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock()
    }

    /// Locks distinct arrays in the order of their addresses, which cannot change while they are
    /// borrowed, and returns the guards in the order given.
    pub(crate) fn lock_all<'a>(arrays: &[&'a Self]) -> PerArray<MutexGuard<'a, State>> {
        let mut order: PerArray<_> = (0..arrays.len()).collect();
        order.sort_unstable_by_key(|&i| std::ptr::from_ref(arrays[i]));
        let mut guards: PerArray<_> = order.into_iter().map(|i| (i, arrays[i].lock())).collect();
        guards.sort_unstable_by_key(|(i, _)| *i);
        guards.into_iter().map(|(_, guard)| guard).collect()
    }

    pub(crate) fn named(&self, error: Error) -> Error {
        named(&self.name, error)
    }

    pub(super) fn zero(&self) -> Result<()> {
        let storage = &self.lock().storage;
        if storage.geometry.bytes == 0 {
            return Ok(());
        }
        // SAFETY: the range is the array's whole buffer.
        self.context.timed(|| unsafe { self.context.driver.zero(storage.address(), storage.geometry.bytes) })
    }

    pub(super) fn mapping(&self, layout: &Layout) -> Result<Arc<Mapping>> {
        Ok(Arc::new(Mapping::new(&self.schema, self.extents.len(), layout)?))
    }

    /// Compiles the code for a copy, so that the time for that is not counted as the device's.
    fn compile_copy(&self, to: &Mapping, from: &Mapping) -> Result<()> {
        let code = self.context.converter.code(&self.context, to, from).filter(|_| self.capacity() > 0);
        code.map_or(Ok(()), |code| self.context.loader.load(&code).map(drop))
    }

    /// Compiles the conversion between two layouts of arrays like this one.
    pub fn compile_conversion(&self, to: &Layout, from: &Layout) -> Result<()> {
        self.compile_copy(&*self.mapping(to)?, &*self.mapping(from)?)
    }

    /// Fills a new buffer, and publishes it only on success. The caller tells the policy.
    pub(crate) fn convert_locked(
        &self,
        state: &mut State,
        mapping: Arc<Mapping>,
        ticket: Option<TimingRequest>,
    ) -> Result<()> {
        if mapping.layout == state.storage.mapping.layout {
            return Ok(());
        }
        self.compile_copy(&mapping, &state.storage.mapping)?;
        self.context.recorder.iter().for_each(|recorder| recorder.layout(self.traced, &mapping.layout));
        let extents = self.allocated();
        state.storage = self.context.sampled(ticket, || {
            let next = Storage::new(&self.context, mapping, &extents)?;
            // SAFETY: the two buffers are distinct, and were made for this schema and these extents.
            unsafe {
                self.context.converter.copy(&self.context, next.side(0), state.storage.side(0), &extents)
            }?;
            Ok(next)
        })?;
        self.context.count_conversion();
        Ok(())
    }

    /// Tells the policy of a layout or a limit that the application has set.
    pub(crate) fn seat(&self, State { storage, allowed, history, .. }: &mut State) {
        if let Some(history) = history {
            self.context.tuner.lock().policy.set_layout(history, &storage.mapping.layout, allowed);
        }
    }

    /// Converts the array now, if its limits allow the layout.
    pub fn convert(&self, layout: &Layout) -> Result<()> {
        let mapping = self.mapping(layout)?;
        let mut state = self.lock();
        if self.context.layout.is_some() {
            return Ok(());
        }
        let allowed = &state.allowed;
        ensure!(
            allowed.is_empty() || allowed.contains(&mapping.layout),
            "it is limited to {allowed:?}; call `unpin` before converting it to `{layout}`"
        );
        self.convert_locked(&mut state, mapping, None).map(|()| self.seat(&mut state))
    }

    /// Limits the array to these layouts, or with none lifts the limit.
    pub(super) fn limit(&self, layouts: &[Layout]) -> Result<()> {
        let mappings: Vec<_> = layouts.iter().map(|layout| self.mapping(layout)).collect::<Result<_>>()?;
        if self.context.layout.is_some() {
            return Ok(());
        }
        let allowed: Vec<_> = mappings.iter().map(|mapping| mapping.layout.clone()).collect();
        let mut state = self.lock();
        if let Some(first) = mappings.first().filter(|_| !allowed.contains(&state.storage.mapping.layout)) {
            self.convert_locked(&mut state, first.clone(), None)?;
        }
        state.allowed = allowed;
        self.seat(&mut state);
        Ok(())
    }

    /// Overwrites the array with another's elements, converting them on the way. Its spare room stays as it is.
    pub fn copy_from(&mut self, source: &Self) -> Result<()> {
        self.copy_first(source, self.len())
    }

    /// Copies `count` slots, which both arrays have room for.
    pub(super) fn copy_first(&mut self, source: &Self, count: usize) -> Result<()> {
        ensure!(source.belongs_to(&self.context), "`{}` belongs to another device", source.name);
        ensure!(
            (&self.schema, &self.extents) == (&source.schema, &source.extents),
            "its extents are {:?}, but those of `{}` are {:?}",
            self.extents,
            source.name,
            source.extents
        );
        let states = Self::lock_all(&[self, source]);
        let to = &states[0].storage;
        let from = &states[1].storage;
        to.revise();
        if count < self.capacity().max(source.capacity()) {
            return self.copy_elements(to, from, count, source.capacity());
        }
        // SAFETY: the arrays are distinct, and of one schema, length and capacity.
        unsafe { self.copy_storage(to, from, &self.allocated()) }
    }

    /// # Safety
    ///
    /// The two are distinct, and were made for this schema and these extents.
    pub(super) unsafe fn copy_storage(&self, to: &Storage, from: &Storage, extents: &[usize]) -> Result<()> {
        self.compile_copy(&to.mapping, &from.mapping)?;
        // SAFETY: the caller's.
        self.context.timed(|| unsafe {
            self.context.converter.copy(&self.context, to.side(0), from.side(0), extents)
        })
    }
}

fn named(name: &str, error: Error) -> Error {
    error.context(format_args!("array `{name}`"))
}

impl Drop for RawArray {
    fn drop(&mut self) {
        if let Some(recorder) = &self.context.recorder {
            recorder.death(self.traced);
        }
    }
}
