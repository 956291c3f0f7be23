//! Changing an array's layout, and limiting it.

use std::sync::Arc;

use super::array::{ArrayState, RawArray};
use crate::Result;
use crate::adapt::TimingRequest;
use crate::error::ensure;
use crate::layout::{Layout, Mapping};
use crate::services::{ArrayBuffer, QueueId};

impl RawArray {
    /// Compiles the code for a copy, so that the time for that is not counted as the device's.
    pub(super) fn compile_copy(&self, to: &Mapping, from: &Mapping) -> Result<()> {
        if self.capacity() > 0
            && let Some(code) = self.context.converter.code(to, from)
        {
            self.context.loader.load(&code)?;
        }
        Ok(())
    }

    /// Compiles the conversion between two layouts of arrays like this one.
    pub fn compile_conversion(&self, to: &Layout, from: &Layout) -> Result<()> {
        self.compile_copy(&*self.mapping(to)?, &*self.mapping(from)?)
    }

    /// Fills a new buffer, and publishes it only on success. The caller tells the policy.
    pub(crate) fn convert_locked(
        &self,
        state: &mut ArrayState,
        mapping: Arc<Mapping>,
        queue: QueueId,
        request: Option<TimingRequest>,
    ) -> Result<()> {
        if mapping.layout == *state.layout() {
            return Ok(());
        }
        let context = &*self.context;
        let extents = self.allocated();
        let from = &state.buffer;
        self.compile_copy(&mapping, &from.mapping)?;
        if let Some(recorder) = &context.recording.recorder {
            recorder.array_converted(self.traced, &mapping.layout);
        }
        let to = ArrayBuffer::new(&context.memory, mapping, &extents, queue)?;
        // On a CPU, the first touch of new pages takes several times as long as a conversion, and would count as its cost.
        if request.is_some() && to.is_fresh() && !context.properties().gpu {
            self.zero_buffer(&to)?;
        }
        let accesses = [to.uses().writing(), from.uses().reading()];
        context.queues.submit_timed(queue, accesses.into_iter(), request, |commands| {
            // SAFETY: the two buffers are distinct, and were made for this schema and these extents.
            unsafe { context.converter.copy(commands, to.side(0), from.side(0), &extents) }
        })?;
        state.buffer = to;
        context.tuning.count_conversion();
        Ok(())
    }

    /// As [`Self::convert_locked`], on the queue that used the array last.
    pub(super) fn convert_untimed(&self, state: &mut ArrayState, mapping: Arc<Mapping>) -> Result<()> {
        let queue = self.queue_of(&state.buffer);
        self.convert_locked(state, mapping, queue, None)
    }

    /// Tells the policy of a layout or a limit that it has not chosen itself.
    pub(crate) fn report_layout(&self, ArrayState { buffer, allowed, history, .. }: &mut ArrayState) {
        if let Some(history) = history {
            self.context.tuning.tuner.lock().policy.set_layout(history, &buffer.mapping.layout, allowed);
        }
    }

    /// Converts the array now, if its limits allow the layout.
    pub fn convert(&self, layout: &Layout) -> Result<()> {
        let mapping = self.mapping(layout)?;
        if self.context.tuning.fixed_layout.is_some() {
            return Ok(());
        }
        let mut state = self.lock();
        ensure!(
            state.allows(&mapping.layout),
            "it is limited to {:?}; call `unpin` before converting it to `{layout}`",
            state.allowed
        );
        self.convert_untimed(&mut state, mapping)?;
        self.report_layout(&mut state);
        Ok(())
    }

    /// Limits the array to these layouts, or with none lifts the limit.
    pub(crate) fn limit(&self, layouts: &[Layout]) -> Result<()> {
        let mappings: Vec<_> = layouts.iter().map(|layout| self.mapping(layout)).collect::<Result<_>>()?;
        if self.context.tuning.fixed_layout.is_some() {
            return Ok(());
        }
        let allowed: Vec<_> = mappings.iter().map(|mapping| mapping.layout.clone()).collect();
        let mut state = self.lock();
        if !allowed.is_empty() && !allowed.contains(state.layout()) {
            self.convert_untimed(&mut state, mappings[0].clone())?;
        }
        state.allowed = allowed;
        self.report_layout(&mut state);
        Ok(())
    }
}
