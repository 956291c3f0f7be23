//! Block sizes that no profile has verified.
//!
//! Such a size runs only where it cannot change the result: the kernel cannot see its block, and the launch starts
//! exactly the threads that the default size would.

use super::shape::Shape;
use super::{Call, MAX_BLOCKS, Program, Settings};
use crate::backend::Properties;
use crate::expression::{Expression, Variable};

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
