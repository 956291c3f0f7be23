//! What work is queued through.

use std::sync::Arc;

use super::step::Step;
use crate::Result;
use crate::backend::{Address, Command, ConcurrentStream, CopyEnds, Module, Parameters, Stream};
use crate::properties::Grid;

/// A stream, and the step that holds its commands back if one is running.
///
/// Each unsafe method needs what its namesake in [`Stream`] or [`Module`] needs. Memory is freed only through the
/// stream itself, so it outlives the commands that are held back.
pub(crate) struct Commands<'a> {
    pub(super) stream: &'a dyn Stream,
    pub(super) step: Option<&'a mut Step>,
}

impl<'a> Commands<'a> {
    /// The stream, with all earlier commands queued on it.
    #[inline]
    pub fn stream(&mut self) -> Result<&'a dyn Stream> {
        if let Some(step) = &mut self.step {
            step.flush(self.stream)?;
        }
        Ok(self.stream)
    }

    /// As [`Self::stream`], on a device that is known to run streams at once.
    pub fn concurrent_stream(&mut self) -> Result<&'a dyn ConcurrentStream> {
        Ok(self.stream()?.concurrent().expect("the device has concurrent streams"))
    }

    #[inline]
    fn open_step(&mut self) -> Option<&mut Step> {
        self.step.as_deref_mut().filter(|step| step.takes_commands())
    }

    unsafe fn add(&mut self, command: Command) -> Result<()> {
        let Some(step) = self.open_step() else {
            // SAFETY: the caller's.
            return unsafe { command.run(self.stream()?) };
        };
        // SAFETY: the caller's.
        unsafe { step.hold(command) };
        Ok(())
    }

    pub unsafe fn zero(&mut self, to: Address, bytes: usize) -> Result<()> {
        // SAFETY: the caller's.
        if bytes == 0 { Ok(()) } else { unsafe { self.add(Command::Zero { to, bytes }) } }
    }

    pub unsafe fn copy(&mut self, to: Address, from: Address, bytes: usize) -> Result<()> {
        // SAFETY: the caller's.
        unsafe { self.copy_between(to, from, bytes, CopyEnds::default()) }
    }

    /// A copy of which an end may be a module's variable.
    pub unsafe fn copy_between(
        &mut self,
        to: Address,
        from: Address,
        bytes: usize,
        ends: CopyEnds,
    ) -> Result<()> {
        // SAFETY: the caller's.
        if bytes == 0 { Ok(()) } else { unsafe { self.add(Command::Copy { to, from, bytes, ends }) } }
    }

    /// A launch that may be refused is queued at once, so that its caller hears of that.
    #[inline]
    pub unsafe fn launch(
        &mut self,
        module: &Arc<dyn Module>,
        grid: &Grid,
        parameters: &Parameters,
    ) -> Result<()> {
        let Some(step) = self.open_step().filter(|_| module.can_defer(grid)) else {
            // SAFETY: the caller's.
            return unsafe { module.launch(self.stream()?, grid, parameters) };
        };
        // SAFETY: the caller's.
        unsafe { step.hold_launch(module, grid, parameters) };
        Ok(())
    }
}
