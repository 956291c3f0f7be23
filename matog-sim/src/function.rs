//! A loaded kernel, and the limits of its launches.

use std::sync::Arc;

use crate::error::{Code, Result};
use crate::execute::Shape;
use crate::machine::{
    self, Card, DEFAULT_SHARED_BYTES, MAX_BLOCK, MAX_GRID, MAX_THREADS, MULTIPROCESSOR_BLOCKS,
    MULTIPROCESSOR_THREADS, MULTIPROCESSORS,
};
use crate::program::Program;

pub struct Function {
    pub module: usize,
    pub card: Card,
    pub program: Arc<Program>,
    pub max_dynamic_shared: usize,
}

impl Function {
    pub fn new(module: usize, card: Card, program: Program) -> Self {
        let max_dynamic_shared = DEFAULT_SHARED_BYTES.saturating_sub(program.shared.iter().sum());
        Self { module, card, program: Arc::new(program), max_dynamic_shared }
    }

    pub fn static_shared(&self) -> usize {
        self.program.shared.iter().sum()
    }

    pub fn max_threads(&self) -> u64 {
        self.bound().min(self.program.machine_registers.map_or(u64::MAX, machine::threads_that_fit))
    }

    fn bound(&self) -> u64 {
        self.program.max_threads.unwrap_or(u64::MAX).min(MAX_THREADS.into())
    }

    /// The blocks that one multiprocessor holds at once.
    pub fn resident_blocks(&self, threads: u32, shared_bytes: usize) -> u64 {
        let by_registers = self.program.machine_registers.map_or(u64::MAX, machine::threads_that_fit);
        let by_threads =
            by_registers.min(MULTIPROCESSOR_THREADS.into()) / u64::from(threads.max(1).next_multiple_of(32));
        let by_memory = self.card.shared_bytes() / (self.static_shared() + shared_bytes).max(1);
        by_threads.min(by_memory as u64).min(MULTIPROCESSOR_BLOCKS.into())
    }

    pub fn check(&self, shape: Shape) -> Result<()> {
        let Shape { blocks, threads, shared_bytes, is_cooperative } = shape;
        let resident = || {
            self.resident_blocks(threads.iter().product(), shared_bytes as usize) * u64::from(MULTIPROCESSORS)
        };
        let fits =
            |extents: [u32; 3], most: [u32; 3]| (0..3).all(|axis| (1..=most[axis]).contains(&extents[axis]));
        let reason = if !fits(blocks, MAX_GRID) {
            format!("a grid of {blocks:?} is outside the limits of {MAX_GRID:?}")
        } else if !fits(threads, MAX_BLOCK) {
            format!("a block of {threads:?} is outside the limits of {MAX_BLOCK:?}")
        } else if u64::from(threads.iter().product::<u32>()) > self.bound() {
            format!("a block of {threads:?} is past the kernel's bound of {} threads", self.bound())
        } else if shared_bytes as usize > self.max_dynamic_shared {
            format!("{shared_bytes} bytes of shared memory are past the kernel's {}", self.max_dynamic_shared)
        } else if u64::from(threads.iter().product::<u32>()) > self.max_threads() {
            let reason = format!("a block of {threads:?} needs more registers than a multiprocessor has");
            return Err(Code::LAUNCH_OUT_OF_RESOURCES.because(reason));
        } else if is_cooperative && blocks.into_iter().map(u64::from).product::<u64>() > resident() {
            let reason =
                format!("a grid of {blocks:?} is past the {} blocks that can be resident", resident());
            return Err(Code::COOPERATIVE_LAUNCH_TOO_LARGE.because(reason));
        } else {
            return Ok(());
        };
        Err(Code::INVALID_VALUE.because(reason))
    }
}
