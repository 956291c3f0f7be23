//! NVIDIA GPUs, through cudarc's thin `Result` wrappers.
//!
//! cudarc's slices are not used: they add event waits to every argument, and matog orders its own work.

mod contraction;
mod cooperative;
mod device;
mod driver;
mod entry;
mod gpu;
mod graph;
mod locations;
mod memory;
mod nvrtc;
mod precompiled;
mod queue;
mod textures;
mod toolkit;
mod versions;

pub use self::device::Cuda;
pub(super) use self::device::list;
pub(crate) use self::driver::check;
pub(super) use self::driver::is_present;
pub use self::nvrtc::Nvrtc;
pub(super) use self::nvrtc::TARGET;
pub(crate) use self::queue::Queue;
