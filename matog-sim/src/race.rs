//! Finds accesses to one allocation that conflict, and that nothing orders.

use std::sync::Arc;

use crate::clock::{Clock, Operation};
use crate::error::{Code, Result};

#[derive(Clone, Copy, PartialEq)]
pub enum Mode {
    Read,
    Write,
}

impl Mode {
    fn noun(self) -> &'static str {
        match self {
            Self::Read => "read",
            Self::Write => "write",
        }
    }
}

/// The accesses to an allocation that a later one may conflict with. All others happen before one of these.
#[derive(Default)]
pub struct History {
    write: Option<Arc<Operation>>,
    /// Those since the write, of which none happens before another.
    reads: Vec<Arc<Operation>>,
}

impl History {
    /// Adds an access to the allocation at `address`, unless it races with an earlier one.
    pub fn record(&mut self, operation: &Arc<Operation>, mode: Mode, address: u64) -> Result<()> {
        if let Some((other, other_mode)) = self.conflict(&operation.clock, mode) {
            return Err(Code::LAUNCH_FAILED.because(format_args!(
                "a race on the allocation at {address:#x}: nothing orders a {} by {operation} and a {} by {other}",
                mode.noun(),
                other_mode.noun(),
            )));
        }
        self.reads.retain(|read| !operation.clock.includes(read));
        match mode {
            Mode::Read => self.reads.push(operation.clone()),
            Mode::Write => self.write = Some(operation.clone()),
        }
        Ok(())
    }

    /// The host may free an allocation only when it has waited for every access.
    pub fn check_awaited(&self, host: &Clock, address: u64) -> Result<()> {
        let Some((other, mode)) = self.conflict(host, Mode::Write) else { return Ok(()) };
        Err(Code::INVALID_VALUE.because(format_args!(
            "{address:#x} is freed, but the host has not waited for a {} by {other}",
            mode.noun()
        )))
    }

    fn conflict(&self, clock: &Clock, mode: Mode) -> Option<(&Operation, Mode)> {
        if let Some(write) = &self.write
            && !clock.includes(write)
        {
            return Some((write, Mode::Write));
        }
        if mode == Mode::Read {
            return None;
        }
        let read = self.reads.iter().find(|read| !clock.includes(read))?;
        Some((read, Mode::Read))
    }
}
