//! Device memory, and pinned host memory.

use std::ptr::with_exposed_provenance_mut;
use std::sync::Arc;

use cudarc::driver::{CudaStream, result};
use parking_lot::Mutex;

use super::driver::check;
use super::gpu::{Block, Gpu};
use crate::Result;
use crate::backend::{Address, Allocation, TextureView};

pub(super) struct Memory {
    gpu: Arc<Gpu>,
    /// `None` once it is freed.
    block: Option<Block>,
}

impl Memory {
    /// With a stream, the memory comes from the driver's pool if there is one, in that stream's order.
    pub fn allocate(
        gpu: &Arc<Gpu>,
        bytes: usize,
        stream: Option<&CudaStream>,
    ) -> Result<Box<dyn Allocation>> {
        gpu.enter()?;
        gpu.free_retired();
        let stream = stream.filter(|_| gpu.context().has_async_alloc());
        // SAFETY: the context is current, and the stream is live. CUDA aligns every allocation to at least 256 bytes.
        let address = unsafe {
            match stream {
                Some(stream) => result::malloc_async(stream.cu_stream(), bytes),
                None => result::malloc_sync(bytes),
            }
        };
        let address = check("allocate", address)?;
        let block = Block { address, is_pooled: stream.is_some(), textures: Mutex::default() };
        Ok(Box::new(Self { gpu: gpu.clone(), block: Some(block) }))
    }

    fn block(&self) -> &Block {
        self.block.as_ref().expect("it has not been freed")
    }

    /// Frees it without waiting. If the driver fails, it is dropped instead.
    ///
    /// # Safety
    ///
    /// All work that uses it comes before this point of the stream.
    pub unsafe fn free_after(mut self, stream: &Arc<CudaStream>) {
        let block = self.block();
        if block.is_pooled && block.textures.lock().is_empty() {
            // SAFETY: the caller's. The context is current, and the address is not used again.
            let free = || unsafe { result::free_async(block.address, stream.cu_stream()) };
            if self.gpu.enter().is_ok() && free().is_ok() {
                self.block = None;
            }
        } else if let Ok(end_of_use) = stream.record_event(None)
            && let Some(block) = self.block.take()
        {
            self.gpu.retire(block, end_of_use);
        }
    }
}

impl Allocation for Memory {
    fn address(&self) -> Address {
        self.block().address
    }

    fn texture(&self, view: &TextureView, finish_work: &dyn Fn() -> Result<()>) -> Result<u64> {
        let mut textures = self.block().textures.lock();
        if let Some(object) = textures.find(view) {
            return Ok(object);
        }
        self.gpu.enter()?;
        if textures.is_full() {
            finish_work()?;
            // SAFETY: the context is current, and all launches are done. The array is locked, so nothing else that
            // reads it is being queued.
            unsafe { textures.destroy_older_half() };
        }
        // SAFETY: the context is current, and the address is this allocation's.
        unsafe { textures.create(self.gpu.context(), self.address(), view) }
    }
}

impl Drop for Memory {
    fn drop(&mut self) {
        // After a fault the context is lost, and its memory with it.
        if let Some(block) = self.block.take()
            && self.gpu.synchronize().is_ok()
        {
            // SAFETY: the streams are empty, and the context is current.
            unsafe { self.gpu.free(block) };
        }
    }
}

pub(super) struct Pinned {
    gpu: Arc<Gpu>,
    address: usize,
}

impl Pinned {
    pub fn allocate(gpu: &Arc<Gpu>, bytes: usize) -> Result<Box<dyn Allocation>> {
        gpu.enter()?;
        // SAFETY: the context is current. With no flags the memory is cached, so the host reads it at full speed.
        let start = check("allocate pinned memory", unsafe { result::malloc_host(bytes, 0) })?;
        Ok(Box::new(Self { gpu: gpu.clone(), address: start.expose_provenance() }))
    }
}

impl Allocation for Pinned {
    fn address(&self) -> Address {
        self.address as Address
    }
}

impl Drop for Pinned {
    fn drop(&mut self) {
        if self.gpu.enter().is_ok() {
            // SAFETY: the context is current, and whoever queued a copy has waited for it.
            let _ = unsafe { result::free_host(with_exposed_provenance_mut(self.address)) };
        }
    }
}
