//! A launch whose arrays are locked, from the choice of their layouts until it is queued.

use std::sync::Arc;

use parking_lot::MutexGuard;
use smallvec::SmallVec;

use crate::Result;
use crate::adapt::{History, MAX_SLOTS, SiteId, TrialKind};
use crate::dispatch::VariantCache;
use crate::layout::Mapping;
use crate::raw_array::{ArrayState, RawArray};
use crate::services::{Adapt, ArrayBuffer, Code, Context, LaunchedArray, QueueId};
use crate::variant::{Call, PerArray, Program};

pub(super) struct Launch<'a> {
    pub context: &'a Context,
    pub program: &'a Program,
    pub variants: &'a Arc<VariantCache>,
    pub queue: QueueId,
    pub call: &'a Call,
    /// The call's distinct arrays, and the state of each.
    pub arrays: &'a [&'a RawArray],
    pub states: PerArray<MutexGuard<'a, ArrayState>>,
}

impl<'a> Launch<'a> {
    #[inline]
    pub fn lock(
        variants: &'a Arc<VariantCache>,
        queue: QueueId,
        call: &'a Call,
        arrays: &'a [&'a RawArray],
    ) -> Self {
        let states = RawArray::lock_all(arrays);
        Self { context: &variants.context, program: &variants.program, variants, queue, call, arrays, states }
    }

    pub fn kernel_name(&self) -> &'a str {
        &self.program.spec.name
    }

    #[inline]
    pub fn mappings(&self) -> PerArray<&Mapping> {
        self.states.iter().map(|state| &*state.buffer.mapping).collect()
    }

    #[inline]
    pub fn buffers(&self) -> PerArray<&ArrayBuffer> {
        self.states.iter().map(|state| &state.buffer).collect()
    }

    /// Those of the arrays that have a choice of layouts, in the order of the policy's slots.
    #[inline]
    pub fn histories(&mut self) -> SmallVec<[&mut History; MAX_SLOTS]> {
        let mut histories = SmallVec::new();
        for history in self.states.iter_mut().filter_map(|state| state.history.as_mut()).take(MAX_SLOTS) {
            histories.push(history);
        }
        histories
    }

    /// Has each array that may be converted remember this kernel.
    pub fn register_with_arrays(&mut self) {
        for (position, state) in self.states.iter_mut().enumerate() {
            if state.history.is_some() {
                state.users.add(self.variants, position);
            }
        }
    }

    /// Adds it to the capture, if one is being made.
    pub fn record(&self) {
        let Some(recorder) = &self.context.recording.recorder else { return };
        let mut arrays = Vec::new();
        for (array, state) in self.arrays.iter().zip(&self.states) {
            arrays.push(LaunchedArray {
                number: array.traced,
                limit: &state.allowed,
                read_records: Box::new(|host| array.records_in(&state.buffer, host)),
            });
        }
        recorder.launch(self.program, self.call, &self.context.tuning.observed(), &arrays);
    }

    /// Whether the program has run long enough for a trial to have this code compiled.
    pub fn can_afford(&self, site: SiteId, kind: TrialKind, needed: &[Arc<Code>]) -> bool {
        let Context { driver, loader, tuning, .. } = self.context;
        let compiles = needed.iter().filter(|code| loader.needs_compile(code)).count();
        let seconds = compiles as f64 * driver.seconds_lost_to_compile();
        seconds == 0.0 || tuning.tuner.lock().policy.afford_compiles(site, kind, seconds)
    }

    /// Whether all this code is loaded. Live tuning compiles what is missing in the background, and any other mode
    /// compiles it at once.
    pub fn is_loaded(&self, needed: &[Arc<Code>]) -> Result<bool> {
        let loader = &self.context.loader;
        if self.context.tuning.adapt == Adapt::Live {
            let mut are_ready = true;
            for code in needed {
                are_ready &= loader.is_ready_or_start(code);
            }
            if !are_ready {
                return Ok(false);
            }
        }
        for code in needed {
            loader.load(code)?;
        }
        Ok(true)
    }
}
