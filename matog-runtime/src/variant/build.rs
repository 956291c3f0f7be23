//! What the code of a variant depends on. Launches whose builds are equal share one compiled unit.

use smallvec::SmallVec;

use super::call::PerArray;
use crate::layout::Layout;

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
}

/// What a driver is told when it loads the code. The compiled image does not depend on it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct LoadOptions {
    /// The share of the L1 cache to use as shared memory, in percent.
    pub carveout: Option<u8>,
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
    /// The compiler gets each as `option=value`, after the source's own options.
    pub compiler_options: SmallVec<[(&'static str, i64); 2]>,
    pub load_options: LoadOptions,
}
