//! Queues one launch of a prepared variant.

use super::cache::{Prepared, VariantCache};
use super::parameters::marshal;
use super::variables::Globals;
use crate::adapt::TimingRequest;
use crate::backend::Parameters;
use crate::properties::Grid;
use crate::services::{Access, ArrayBuffer, QueueId};
use crate::variant::{BlockOrder, Call};
use crate::{Error, Result};

impl VariantCache {
    /// Queues the launch. The request is taken if the launch is timed.
    ///
    /// # Safety
    ///
    /// The variant was prepared for this call and these arrays' mappings, the arrays are locked, and
    /// [`Kernel::launch`](crate::Kernel::launch)'s conditions hold.
    pub unsafe fn run(
        &self,
        queue: QueueId,
        call: &Call,
        prepared: &Prepared,
        arrays: &[&ArrayBuffer],
        request: &mut Option<TimingRequest>,
    ) -> Result<()> {
        let queues = &*self.context.queues;
        let entry = &*prepared.entry;
        let module = self.context.loader.load(&entry.code)?;
        let Some(grid) = prepared.shape.grid else { return Ok(()) };
        self.mark_latest(entry);
        let is_reversed = queues.next_direction(entry.build.order == BlockOrder::Alternating);

        let mut parameters = Parameters::default();
        marshal(&self.program, queues, call, prepared, arrays, &mut parameters)?;
        if entry.build.is_relabelled() {
            // The words of a `matog::Blocks`.
            parameters.push_words([grid.blocks[0] as usize, usize::from(is_reversed)]);
        }
        let grid = Grid { is_reversed, ..entry.build.elements.real(grid) };

        let find =
            || Globals::find(self.context.driver.stream(), &**module, &self.program, call, &entry.build);
        let globals = entry.globals.get_or_init(find).as_ref().map_err(Error::clone)?;
        globals.check(call)?;
        let on_arrays = arrays
            .iter()
            .zip(&call.arrays)
            .map(|(buffer, array)| Access { uses: buffer.uses(), writes: array.writable });
        // The first launch's time would include loading the code.
        let request = if entry.code.is_first_launch() { None } else { request.take() };
        if globals.is_empty() {
            // SAFETY: the parameters are in the generator's order, and the caller vouches for the rest.
            return queues.submit_timed(queue, on_arrays, request, |commands| unsafe {
                commands.launch(module, &grid, &parameters)
            });
        }

        // Another thread's copies must not come between this one's and its launch.
        let _in_use = entry.code.globals_in_use.lock();

        let on_module = Access { uses: &entry.code.uses, writes: globals.are_written(arrays) };
        queues.submit_timed(queue, on_arrays.chain([on_module]), request, |commands| {
            // SAFETY: as above, and the globals were checked for these arrays.
            unsafe {
                globals.copy_in(commands, call, arrays)?;
                commands.launch(module, &grid, &parameters)?;
            }
            globals.note_launch(&entry.code, call, arrays);
            Ok(())
        })
    }

    /// Queues a launch for the profiler, which takes the values of variables for ordinary arrays.
    ///
    /// # Safety
    ///
    /// As for [`Self::run`].
    pub unsafe fn replay(&self, call: &Call, prepared: &Prepared, arrays: &[&ArrayBuffer]) -> Result<()> {
        // SAFETY: the caller's.
        unsafe { self.run(QueueId::FIRST, call, prepared, arrays, &mut None) }?;
        arrays[call.passed()..].iter().try_for_each(|value| value.write_back(&self.context.queues))
    }
}
