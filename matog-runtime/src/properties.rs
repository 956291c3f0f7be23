//! What a device is, and the limits of a launch on it.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::file::named_entries;
use crate::source::Language;
use crate::{Error, Result};

/// CUDA's limits along x, y and z. They hold on every backend, so that a program that runs on one runs on all.
pub(crate) const MAX_THREADS: [i128; 3] = [1024, 1024, 64];
pub(crate) const MAX_BLOCKS: [i128; 3] = [i32::MAX as i128, 65535, 65535];

/// The dynamic shared memory of a block on the CPU, which is as much as the largest GPUs give.
pub(crate) const HOST_SHARED_MEMORY: usize = 227 << 10;

/// A way to run kernels.
///
/// ```
/// assert_eq!("host".parse::<matog::Backend>()?, matog::Backend::Host);
/// # Ok::<(), matog::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Backend {
    /// An NVIDIA GPU, through the driver and NVRTC.
    Cuda,
    /// All cores of the CPU, through the system's C++ compiler.
    Host,
    /// An AMD GPU, through the HIP runtime and hiprtc. It needs the feature `hip`.
    Hip,
    /// Any OpenCL device, for kernels in OpenCL C. It needs the feature `opencl`.
    OpenCl,
}

impl Backend {
    #[doc(hidden)]
    pub const ALL: [Self; 4] = [Self::Cuda, Self::Host, Self::Hip, Self::OpenCl];

    #[doc(hidden)]
    pub fn language(self) -> Language {
        if self == Self::OpenCl { Language::OpenCl } else { Language::Cuda }
    }
}

impl FromStr for Backend {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let unknown =
            || Error::invalid(format_args!("`{text}` is no backend; use `cuda`, `host`, `hip` or `opencl`"));
        Self::ALL.into_iter().find(|backend| backend.to_string() == text).ok_or_else(unknown)
    }
}

impl fmt::Display for Backend {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(match self {
            Self::Cuda => "cuda",
            Self::Host => "host",
            Self::Hip => "hip",
            Self::OpenCl => "opencl",
        })
    }
}

/// What a device is.
#[derive(Clone, Debug)]
pub struct Properties {
    /// Its backend.
    pub backend: Backend,
    /// The model's name, under which measurements are kept.
    pub name: String,
    /// What a toolchain for it is called.
    pub architecture: String,
    /// Compiled code runs on it if it needs no more than these.
    pub features: Vec<String>,
    /// It has a GPU's memory system, where coalescing, memory paths and the index width matter.
    pub gpu: bool,
    /// The bytes of memory.
    pub memory: usize,
    /// The most dynamic shared memory for a block, in bytes.
    pub shared_memory: usize,
    /// The blocks that it can execute side by side.
    pub multiprocessors: usize,
    /// The threads in a warp, as a kernel sees it.
    pub warp_size: usize,
    /// The threads that really run in step.
    pub wavefront: usize,
    /// Its first cache can be traded for shared memory.
    pub carveout: bool,
    /// The most threads in a block.
    pub block_threads: usize,
    /// The most threads on one multiprocessor.
    pub multiprocessor_threads: usize,
}
named_entries!(
    Properties,
    required: [backend, name],
    defaulted: [
        architecture, features, gpu, memory, shared_memory, multiprocessors, warp_size, wavefront, carveout,
        block_threads, multiprocessor_threads,
    ],
);

/// A CPU that is as generous as any device.
impl Default for Properties {
    fn default() -> Self {
        Self {
            backend: Backend::Host,
            name: String::new(),
            architecture: "native".to_owned(),
            features: Vec::new(),
            gpu: false,
            memory: usize::MAX,
            shared_memory: HOST_SHARED_MEMORY,
            multiprocessors: 1,
            warp_size: 32,
            wavefront: 32,
            carveout: false,
            block_threads: 1024,
            multiprocessor_threads: 1024,
        }
    }
}

/// The shape of one launch.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Grid {
    /// Blocks along x, y and z. None is zero.
    pub blocks: [u32; 3],
    /// A block's threads along x, y and z.
    pub threads: [u32; 3],
    /// A block's dynamic shared memory.
    pub shared_bytes: u32,
    /// The last blocks should start first. The CPU's driver sees to that, and on a GPU the entry does.
    pub is_reversed: bool,
    /// Only these blocks run. It is for the CPU alone.
    pub part: Option<Part>,
}

/// Some of a grid's blocks, which are numbered with x fastest.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Part {
    pub(crate) first: u64,
    /// It is not zero.
    pub(crate) count: u64,
}

impl Grid {
    /// One with no dynamic shared memory, whose blocks all run in the usual order.
    pub fn new(blocks: [u32; 3], threads: [u32; 3]) -> Self {
        Self { blocks, threads, shared_bytes: 0, is_reversed: false, part: None }
    }

    pub(crate) fn block_count(&self) -> u64 {
        self.blocks.into_iter().map(u64::from).product()
    }
}
