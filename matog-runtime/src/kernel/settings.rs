//! What the tuner chooses for a launch.

use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use super::PerArray;
use crate::Layout;

/// How a read-only array reaches a GPU's cores.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum MemoryPath {
    /// The read-only cache.
    Cached,
    /// Ordinary loads.
    Plain,
    /// Constant memory, where the array fits, and else the read-only cache.
    Constant,
}

/// Every choice but the arrays' layouts. These can change from one launch to the next for free.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Settings {
    /// An index into the kernel's block sizes.
    pub block: usize,
    /// A value for each of the kernel's parameters.
    pub parameters: SmallVec<[i64; 16]>,
    /// A layout for each shared array.
    pub shared: SmallVec<[Layout; 4]>,
    /// A path for each distinct array. Those of written arrays are not used.
    pub paths: PerArray<MemoryPath>,
    /// Offsets are 32-bit in arrays that are small enough.
    pub narrow: bool,
    /// The share of the L1 cache to use as shared memory, in percent.
    pub carveout: Option<u8>,
}

/// One way to run a launch.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Variant {
    /// A layout for each distinct array.
    pub layouts: Vec<Layout>,
    /// All else.
    pub settings: Settings,
}

impl Variant {
    /// Its identity in profile stores.
    pub fn id(&self) -> crate::file::Digest {
        crate::file::Digest::of(self)
    }

    /// What stands for it in a digest.
    pub fn identity(&self) -> impl Serialize + use<> {
        self.clone()
    }
}
