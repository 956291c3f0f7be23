//! Which block sizes may take the place of a kernel's default.
//!
//! One that no profile has verified runs only where it cannot change the result: the kernel cannot see its block,
//! and the launch starts exactly the threads that the default size would.

use super::shape::Shape;
use super::{Call, MAX_BLOCKS, Program, Settings};
use crate::backend::Properties;
use crate::expression::{Expression, Variable};
use crate::plan::Size;

/// A launch of this many threads has several blocks of every size, so a size that was right there is right at others.
const TELLING_THREADS: u64 = 4096;

impl Program {
    /// Whether only the set of threads matters to the kernel, and not how they are divided into blocks.
    fn ignores_blocks(&self) -> bool {
        let follows_block = |grid: &Vec<Expression>| {
            let mut variables = grid.iter().flat_map(|size| &size.variables);
            variables.any(|variable| matches!(variable, Variable::Block(_)))
        };
        !self.analysis.usage.sees_block
            && self.dynamic_shared.is_empty()
            && self.grid.as_ref().is_none_or(follows_block)
    }

    /// Whether a profile's verdict on a block size holds for this call. `verified` has the index of each size that it
    /// found right, and the launch that it checked.
    ///
    /// A kernel that assumes 256 threads is right with 64 as well, as long as one block covers the launch.
    pub(super) fn verdict_holds(&self, call: &Call, block: usize, verified: &[(usize, Size)]) -> bool {
        if block == 0 || !self.blocks.is_empty() || self.ignores_blocks() {
            return true;
        }
        let size = call.measure();
        let covers = |checked: &Size| {
            checked.threads >= TELLING_THREADS
                || size.threads <= checked.threads && size.elements <= checked.elements
        };
        verified.iter().any(|(index, checked)| *index == block && covers(checked))
    }

    /// The shape in which these settings give the result of the default block size, if there is one.
    pub(super) fn unverified_shape(
        &self,
        call: &Call,
        settings: &Settings,
        first: &Settings,
        device: &Properties,
    ) -> Option<Shape> {
        let mut shape = self.try_shape(call, settings, device).ok()?;
        let mut base = first.clone();
        let mut default = self.fit(&mut base, call, device).ok()?;
        if settings.block == base.block {
            return Some(shape);
        }
        if !self.ignores_blocks() {
            return None;
        }
        if settings.parameters != base.parameters {
            let default_block = Settings { block: base.block, ..settings.clone() };
            default = self.try_shape(call, &default_block, device).ok()?;
        }
        let (grid, default) = shape.grid.as_mut().zip(default.grid)?;
        for (axis, most) in MAX_BLOCKS.into_iter().enumerate() {
            let threads = u64::from(default.blocks[axis]) * u64::from(default.threads[axis]);
            let block = u64::from(grid.threads[axis]);
            if threads % block != 0 || i128::from(threads / block) > most {
                return None;
            }
            grid.blocks[axis] = (threads / block) as u32;
        }
        Some(shape)
    }
}
