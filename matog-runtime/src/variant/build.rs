//! What the code of a variant depends on. Launches whose builds are equal share one compiled unit.

use std::sync::Arc;

use smallvec::SmallVec;

use super::call::PerArray;
use super::constants::{Constants, Folding, Scalars};
use crate::layout::Layout;
use crate::properties::Grid;

/// Where an array's bytes are read from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum MemorySpace {
    Global,
    /// Global memory, through the read-only cache.
    Cached,
    /// A copy in a constant buffer of this many bytes.
    Constant(usize),
    /// A symbol for each pointer, so that the assembly shows which are used. It cannot be run.
    Probe,
}

/// How the code reaches one array.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct ArrayAccess {
    pub layout: Layout,
    pub space: MemorySpace,
    /// Its offsets have 32 bits.
    pub narrow: bool,
    /// Each of its rows is a whole number of [runs](Build::walk).
    pub walked: bool,
    /// The neighbouring elements that a GPU's thread can reach with one access. Each row starts at a multiple of them.
    pub adjacent: u32,
}

/// What a driver is told when it loads the code. The compiled image does not depend on it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct LoadOptions {
    /// The share of the L1 cache to use as shared memory, in percent.
    pub carveout: Option<u8>,
}

/// The values that special code has as constants.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Folded {
    pub constants: Arc<Constants>,
    /// A block's threads.
    pub block: [u32; 3],
    /// The blocks, if they follow from the launch's size.
    pub grid: Option<[u32; 3]>,
    /// A profile has compared the output. If not, the compiler refuses code whose rounding might change.
    pub is_verified: bool,
}

/// What the compiler is promised of every launch, and what it may use.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct LaunchBounds {
    /// A block's threads, as the kernel counts them.
    pub threads: u32,
    /// The most registers for a thread.
    pub registers: Option<u32>,
}

/// The kernel's threads that one real thread stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Elements {
    pub count: u32,
    /// They are neighbours along x. If not, they have the same place in neighbouring blocks.
    pub are_adjacent: bool,
    /// A block's threads along x, as the kernel counts them.
    pub width: u32,
    /// The scalars, and the arrays' innermost extents, that the kernel probably checks its index against.
    pub scalar_limits: Scalars,
    pub array_limits: u64,
}

impl Elements {
    pub const ONE: Self = Self { count: 1, are_adjacent: true, width: 0, scalar_limits: 0, array_limits: 0 };

    /// The real threads and blocks that stand for those of the kernel.
    #[inline]
    pub fn real(&self, mut grid: Grid) -> Grid {
        if self.count > 1 && self.are_adjacent {
            grid.threads[0] /= self.count;
        } else if self.count > 1 {
            grid.blocks[0] = grid.blocks[0].div_ceil(self.count);
        }
        grid
    }
}

/// The order in which a launch starts its blocks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum BlockOrder {
    Forward,
    /// From the end at which the launch before it stopped.
    Alternating,
    /// In bands, as `tiling.h` has them.
    Tiled,
}

/// All that differs between the units of one kernel and signature.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Build {
    pub arrays: PerArray<ArrayAccess>,
    pub parameters: SmallVec<[i64; 16]>,
    /// One for each of the kernel's shared arrays.
    pub shared: SmallVec<[Layout; 4]>,
    /// The block size, if the source names it.
    pub block: Option<[u32; 3]>,
    /// The host runs threads in runs of this many, each within one tile.
    pub walk: usize,
    /// There are more than 2^30 threads along x.
    pub many_threads: bool,
    /// The compiler gets these after the source's own options.
    pub compiler_options: SmallVec<[&'static str; 2]>,
    pub load_options: LoadOptions,
    pub is_gpu: bool,
    pub bounds: Option<LaunchBounds>,
    pub elements: Elements,
    pub order: BlockOrder,
    /// What the settings ask for. The general code does not depend on it.
    pub folding: Folding,
    /// `Some` for special code.
    pub folded: Option<Folded>,
    /// It logs its accesses, which only the CPU can.
    pub is_traced: bool,
}

impl Build {
    /// The real block and grid of special code.
    pub fn real_sizes(&self, folded: &Folded) -> ([u32; 3], Option<[u32; 3]>) {
        let blocks = folded.grid.unwrap_or([1; 3]);
        let real = self.elements.real(Grid::new(blocks, folded.block));
        (real.threads, folded.grid.map(|_| real.blocks))
    }

    /// Whether the entry gives the kernel its index variables. The CPU orders its blocks without that.
    #[inline]
    pub fn is_relabelled(&self) -> bool {
        self.elements.count > 1 || self.is_gpu && self.order != BlockOrder::Forward
    }
}
