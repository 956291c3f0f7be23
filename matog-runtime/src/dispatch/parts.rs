//! Limits a launch to a part of its grid, so that the profiler can time a long one briefly.

use super::cache::{Prepared, VariantCache};
use crate::properties::Part;

/// A part has enough blocks to keep every multiprocessor busy for this many turns.
const LEAST_WAVES: u64 = 4;

impl VariantCache {
    /// Leaves about this `share` of the blocks, and returns their true share. That is 1 where blocks might depend on each
    /// other. On the CPU they start at the share `start` of the grid, and on a GPU at its first block.
    pub fn limit_to_part(&self, prepared: &mut Prepared, start: f64, share: f64) -> f64 {
        let analysis = &self.program.analysis;
        let device = self.context.properties();
        let build = &prepared.entry.build;
        let Some(grid) = &mut prepared.shape.grid else { return 1.0 };
        if !self.program.has_independent_blocks() {
            return 1.0;
        }
        let real = build.elements.real(*grid);
        let blocks = real.block_count();
        let wanted = (share * blocks as f64) as u64;
        let multiprocessors = device.multiprocessors as u64;
        if !device.gpu {
            let count = wanted.next_multiple_of(multiprocessors).max(multiprocessors).min(blocks);
            grid.part = Some(Part { first: (start * (blocks - count) as f64) as u64, count });
            return count as f64 / blocks as f64;
        }
        // A GPU's part is a smaller grid, which the code must not be able to tell.
        if analysis.names.contains("gridDim") || build.folded.is_some() {
            return 1.0;
        }
        let resident =
            (device.multiprocessor_threads as u64).div_ceil(real.threads.iter().product::<u32>().into());
        let share = wanted.max(LEAST_WAVES * multiprocessors * resident) as f64 / blocks as f64;
        let outermost = (0..3).rfind(|&axis| grid.blocks[axis] > 1).unwrap_or(0);
        let whole = grid.blocks[outermost];
        grid.blocks[outermost] = whole.min((share * f64::from(whole)).ceil() as u32);
        f64::from(grid.blocks[outermost]) / f64::from(whole)
    }
}
