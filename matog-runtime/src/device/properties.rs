//! What a program may know of its device.

use crate::properties::{MAX_BLOCKS, MAX_THREADS, Properties};

/// A device's size and limits. Made by [`Device::properties`](crate::Device::properties) and
/// [`DeviceBuilder::list`](crate::DeviceBuilder::list).
///
/// ```
/// # let device = matog::Device::open()?;
/// let properties = device.properties();
/// let resident = properties.multiprocessors() * properties.max_threads_per_multiprocessor();
/// assert!(resident >= properties.max_threads_per_block());
/// # Ok::<(), matog::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct DeviceProperties(pub(super) Properties);

impl DeviceProperties {
    /// The model's name.
    pub fn name(&self) -> &str {
        &self.0.name
    }

    /// The multiprocessors or compute units of a GPU, or the threads of a CPU.
    pub fn multiprocessors(&self) -> usize {
        self.0.multiprocessors
    }

    /// The threads in a warp. On AMD's wavefronts of 64, each half is one.
    pub fn warp_size(&self) -> usize {
        self.0.warp_size
    }

    /// The bytes of memory.
    pub fn memory(&self) -> usize {
        self.0.memory
    }

    /// The most bytes of shared memory for a block.
    pub fn max_shared_memory_per_block(&self) -> usize {
        self.0.shared_memory
    }

    /// The most threads in a block.
    pub fn max_threads_per_block(&self) -> usize {
        self.0.block_threads
    }

    /// The most threads that one multiprocessor holds at a time.
    pub fn max_threads_per_multiprocessor(&self) -> usize {
        self.0.multiprocessor_threads
    }

    /// The most threads of a block along x, y and z.
    pub fn max_block(&self) -> [usize; 3] {
        MAX_THREADS.map(|most| self.0.block_threads.min(most as usize))
    }

    /// The most blocks of a grid along x, y and z.
    pub fn max_grid(&self) -> [usize; 3] {
        MAX_BLOCKS.map(|most| most as usize)
    }
}
