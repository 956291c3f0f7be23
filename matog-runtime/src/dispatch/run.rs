//! Queues one launch of a prepared variant.

use super::cache::{Prepared, VariantCache};
use super::parameters::marshal;
use super::variables::Globals;
use crate::adapt::TimingRequest;
use crate::backend::Parameters;
use crate::properties::Grid;
use crate::services::ArrayBuffer;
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
        call: &Call,
        prepared: &Prepared,
        arrays: &[&ArrayBuffer],
        request: &mut Option<TimingRequest>,
    ) -> Result<()> {
        let driver = &*self.context.driver;
        let entry = &*prepared.entry;
        let module = self.context.loader.load(&entry.code)?;
        let Some(grid) = prepared.shape.grid else { return Ok(()) };
        self.mark_latest(entry);
        let is_reversed = self.context.queue.next_direction(entry.build.order == BlockOrder::Alternating);

        let mut parameters = Parameters::default();
        marshal(&self.program, call, prepared, arrays, &mut parameters)?;
        if entry.build.is_relabelled() {
            // The words of a `matog::Blocks`.
            parameters.push_words([grid.blocks[0] as usize, usize::from(is_reversed)]);
        }
        let grid = Grid { is_reversed, ..entry.build.elements.real(grid) };

        let globals =
            entry.globals.get_or_init(|| Globals::find(driver, module, &self.program, call, &entry.build));
        let globals = globals.as_ref().map_err(Error::clone)?;
        globals.check(call)?;
        // Another thread's copies must not come between this one's and its launch.
        let _in_use = if globals.is_empty() { None } else { Some(entry.code.globals_in_use.lock()) };

        // The first launch's time would include loading the code.
        let request = if entry.code.is_first_launch() { None } else { request.take() };
        self.context.queue.submit_timed(request, || {
            // SAFETY: the globals were checked for these arrays, the parameters are in the generator's order, and
            // the caller vouches for the rest.
            unsafe {
                globals.copy_in(driver, call, arrays)?;
                module.launch(&grid, &parameters)?;
                globals.copy_out(driver, call, arrays)
            }
        })
    }
}
