//! Which block sizes may take the place of a kernel's default.
//!
//! One that no profile has verified runs only where it cannot change the result: the kernel cannot see its block,
//! and the launch starts exactly the threads that the default size would.

use super::call::Call;
use super::program::Program;
use super::settings::Settings;
use super::shape::LaunchShape;
use super::size::Size;
use crate::expression::{Expression, Variable};
use crate::properties::{Grid, MAX_BLOCKS, Properties};

/// A block size that a profile has found right.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct VerifiedBlock {
    /// An index into the kernel's block sizes.
    pub block: usize,
    /// The launch that it was checked on.
    pub size: Size,
}

/// A launch of this many threads has several blocks of every size.
const MANY_THREADS: u64 = 4096;

/// The threads that a grid starts along each axis.
fn all_threads(grid: Grid) -> [u64; 3] {
    std::array::from_fn(|axis| u64::from(grid.blocks[axis]) * u64::from(grid.threads[axis]))
}

/// The shape with as many blocks as start exactly the threads of `default`, if its blocks can.
fn with_threads_of(mut shape: LaunchShape, default: &LaunchShape) -> Option<LaunchShape> {
    let grid = shape.grid.as_mut()?;
    for (axis, threads) in all_threads(default.grid?).into_iter().enumerate() {
        let block = u64::from(grid.threads[axis]);
        if threads % block != 0 || i128::from(threads / block) > MAX_BLOCKS[axis] {
            return None;
        }
        grid.blocks[axis] = (threads / block) as u32;
    }
    Some(shape)
}

impl Program {
    /// Whether there are more blocks when they are smaller.
    fn grid_follows_block(&self) -> bool {
        let names_block = |grid: &Vec<Expression>| {
            let mut variables = grid.iter().flat_map(|size| &size.variables);
            variables.any(|variable| matches!(variable, Variable::Block(_)))
        };
        self.grid.as_ref().is_none_or(names_block)
    }

    /// Whether only the set of threads matters to the kernel, and not how they are divided into blocks.
    fn ignores_blocks(&self, settings: &Settings) -> bool {
        let sees_block = self.analysis.usage_with(&settings.parameters).sees_block;
        !sees_block && self.dynamic_shared.is_empty() && self.grid_follows_block()
    }

    /// The shape for settings that a profile has verified, unless its verdict may not hold at this call's size.
    pub(crate) fn verified_shape(
        &self,
        call: &Call,
        settings: &Settings,
        verified: &[VerifiedBlock],
        device: &Properties,
    ) -> Option<LaunchShape> {
        let shape = self.try_shape(call, settings, device).ok()?;
        let size = call.measure();
        let is_listed = !self.blocks.is_empty();
        if settings.block == 0
            || is_listed
            || verified.contains(&VerifiedBlock { block: settings.block, size })
        {
            return Some(shape);
        }
        // At another size the two may round up to different numbers of threads, which the profile has not seen.
        if let Ok(default) = self.try_shape(call, &Settings { block: 0, ..settings.clone() }, device) {
            if self.ignores_blocks(settings) {
                return Some(with_threads_of(shape, &default).unwrap_or(default));
            }
            if self.grid_follows_block() && shape.grid.map(all_threads) != default.grid.map(all_threads) {
                return None;
            }
        }
        // A kernel that assumes 256 threads is right with 64 as well, as long as one block covers the launch.
        let covers = |checked: &Size| {
            checked.threads >= MANY_THREADS
                || size.threads <= checked.threads && size.elements <= checked.elements
        };
        let is_covered = verified.iter().any(|known| known.block == settings.block && covers(&known.size));
        is_covered.then_some(shape)
    }

    /// The shape in which these settings give the result of the default block size, if there is one.
    pub(crate) fn unverified_shape(
        &self,
        call: &Call,
        settings: &Settings,
        first: &Settings,
        device: &Properties,
    ) -> Option<LaunchShape> {
        let shape = self.try_shape(call, settings, device).ok()?;
        let mut base = first.clone();
        let mut default = self.fit(&mut base, call, device).ok()?;
        if settings.block == base.block {
            return Some(shape);
        }
        if !self.ignores_blocks(settings) {
            return None;
        }
        if settings.parameters != base.parameters {
            let default_block = Settings { block: base.block, ..settings.clone() };
            default = self.try_shape(call, &default_block, device).ok()?;
        }
        with_threads_of(shape, &default)
    }
}
