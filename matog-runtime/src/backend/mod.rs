//! What matog needs from a device: allocate, copy, compile, launch and time. No tuning logic lives
//! here, so that as little as possible needs a GPU to be tested.

pub mod cuda;
#[cfg(feature = "hip")]
mod hip;
pub mod host;
mod library;
#[cfg(feature = "opencl")]
mod opencl;
mod toolchain;

use std::any::Any;
use std::ffi::c_void;
use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

pub use self::toolchain::Toolchain;
use crate::codegen::Unit;
use crate::source::Language;
use crate::{Error, Result};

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

    fn not_built(self) -> Error {
        let message = format!("the backend `{self}` needs matog's cargo feature `{self}`");
        Error::new(crate::ErrorKind::Unavailable, message)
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

/// Opens the chosen backend. With no choice, that is a GPU if the machine has one, even one that
/// turns out to be unusable: falling back to the CPU would hide the fault.
pub fn open(choice: Option<Backend>) -> Result<Arc<dyn Driver>> {
    match choice {
        Some(Backend::Cuda) => Ok(Arc::new(cuda::Cuda::open(None)?)),
        Some(Backend::Host) => Ok(Arc::new(host::Host::open()?)),
        #[cfg(feature = "hip")]
        Some(Backend::Hip) => Ok(Arc::new(hip::Hip::open()?)),
        #[cfg(feature = "opencl")]
        Some(Backend::OpenCl) => Ok(Arc::new(opencl::OpenCl::open()?)),
        None if cuda::is_present() => open(Some(Backend::Cuda)),
        #[cfg(feature = "hip")]
        None if hip::is_present() => open(Some(Backend::Hip)),
        None => open(Some(Backend::Host)),
        #[allow(unreachable_patterns, reason = "there is none with every feature")]
        Some(backend) => Err(backend.not_built()),
    }
}

/// What a device is.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Properties {
    /// Its backend.
    pub backend: Backend,
    /// The model's name, under which measurements are kept.
    pub name: String,
    /// What a [`Toolchain`] for it is called.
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
            shared_memory: host::SHARED_MEMORY,
            multiprocessors: 1,
            warp_size: 32,
            wavefront: 32,
            carveout: false,
            block_threads: 1024,
            multiprocessor_threads: 1024,
        }
    }
}

/// An address in a device's memory.
pub type Address = u64;

/// The shape of one launch.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Grid {
    /// Blocks along x, y and z. None is zero.
    pub blocks: [u32; 3],
    /// A block's threads along x, y and z.
    pub threads: [u32; 3],
    /// A block's dynamic shared memory.
    pub shared_bytes: u32,
}

/// Where one parameter is.
#[derive(Clone, Copy)]
struct Span {
    word: u32,
    bytes: u16,
    #[cfg_attr(not(feature = "opencl"), expect(dead_code, reason = "only OpenCL tells them apart"))]
    is_address: bool,
}

/// The parameters of an entry, in order.
#[derive(Default)]
pub struct Parameters {
    words: SmallVec<[u64; 256]>,
    spans: SmallVec<[Span; 128]>,
}

impl Parameters {
    /// Adds the words from `first` on as one parameter.
    #[inline]
    fn close(&mut self, first: usize, bytes: usize, is_address: bool) {
        self.spans.push(Span { word: first as u32, bytes: bytes as u16, is_address });
    }

    pub(crate) fn push(&mut self, bytes: &[u8]) {
        self.close(self.words.len(), bytes.len(), false);
        self.words.extend(bytes.chunks(8).map(|chunk| {
            let mut word = [0; 8];
            word[..chunk.len()].copy_from_slice(chunk);
            u64::from_ne_bytes(word)
        }));
    }

    #[inline]
    pub(crate) fn push_address(&mut self, address: Address) {
        self.close(self.words.len(), 8, true);
        self.words.push(address);
    }

    /// Adds an integer, or a struct of them, of 64 bits each.
    pub(crate) fn push_words(&mut self, words: impl IntoIterator<Item = usize>) {
        let first = self.words.len();
        words.into_iter().for_each(|word| self.words.push(word as u64));
        self.close(first, 8 * (self.words.len() - first), false);
    }

    /// The size of each in bytes.
    pub fn sizes(&self) -> Vec<usize> {
        self.spans.iter().map(|span| span.bytes.into()).collect()
    }

    /// A pointer to each, for reading only.
    fn pointers(&self) -> SmallVec<[*mut c_void; 128]> {
        self.spans.iter().map(|span| self.words[span.word as usize..].as_ptr().cast_mut().cast()).collect()
    }
}

/// A device with one in-order queue. Every operation takes effect after all earlier ones.
///
/// # Safety
///
/// For each unsafe method, every range of device memory must lie in a live allocation of this
/// driver. Ranges that are read must be initialised, and a copy's two ranges must not overlap.
#[expect(clippy::missing_safety_doc, reason = "the trait states it once")]
pub trait Driver: Any + Send + Sync {
    /// What the device is.
    fn properties(&self) -> &Properties;

    /// The compiler for this device.
    fn compiler(&self) -> Result<&dyn Compiler>;

    /// Memory that is 256-byte aligned and holds arbitrary bytes. `bytes` is not zero.
    fn allocate(&self, bytes: usize) -> Result<Box<dyn Allocation>>;

    /// Queues clearing a range.
    unsafe fn zero(&self, to: Address, bytes: usize) -> Result<()>;

    /// Queues a copy within the device.
    unsafe fn copy(&self, to: Address, from: Address, bytes: usize) -> Result<()>;

    /// Queues a copy to the device. `from` is not used after the call.
    unsafe fn upload(&self, to: Address, from: &[u8]) -> Result<()>;

    /// Copies from the device to `to`, which is valid for writing `bytes`, and waits for it.
    unsafe fn download(&self, to: *mut u8, from: Address, bytes: usize) -> Result<()>;

    /// Loads an image, which must be what this driver's compiler made of `unit`.
    unsafe fn load(&self, unit: &Unit, image: &[u8]) -> Result<Box<dyn Module>>;

    /// Queues a time stamp.
    fn mark(&self) -> Result<Mark>;

    /// Queues a time stamp in one of this driver's marks, which allocates nothing.
    fn mark_again(&self, mark: &mut Mark) -> Result<()>;

    /// Whether the queue has got to one of this driver's marks. Does not wait.
    fn has_passed(&self, mark: &Mark) -> Result<bool>;

    /// The seconds between two of this driver's marks. Waits for the later one.
    fn seconds(&self, start: &Mark, end: &Mark) -> Result<f64>;

    /// Waits until the queue is empty.
    fn synchronize(&self) -> Result<()>;
}

/// A point in a queue, known only to the driver that made it.
pub type Mark = Box<dyn Any + Send>;

/// Device memory. Dropping it frees it once the queued work no longer needs it.
pub trait Allocation: Send + Sync {
    /// Its first byte.
    fn address(&self) -> Address;
}

/// Turns generated source into code for one device.
pub trait Compiler: Send + Sync {
    /// Its name and version, for people.
    fn description(&self) -> &str;

    /// Everything besides a unit that decides the output: version, options, target and headers.
    fn identity(&self) -> &str;

    /// An image for [`Driver::load`]. A compile error's text is the compiler's log.
    fn compile(&self, unit: &Unit) -> Result<Vec<u8>>;

    /// The optimised code as assembly text.
    fn assembly(&self, unit: &Unit) -> Result<String>;
}

/// A loaded entry.
pub trait Module: Send + Sync {
    /// Queues a launch.
    ///
    /// # Safety
    ///
    /// The parameters are those of the entry, and with them and this grid the kernel stays in
    /// bounds and is free of races.
    unsafe fn launch(&self, grid: &Grid, parameters: &Parameters) -> Result<()>;

    /// The address of a global variable, if it has one of that name.
    fn symbol(&self, name: &str) -> Result<Option<Address>>;
}
