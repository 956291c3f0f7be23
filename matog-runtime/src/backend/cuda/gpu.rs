//! What the streams, memory and modules of one GPU share.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use cudarc::driver::sys::{self, CUresult};
use cudarc::driver::{CudaContext, CudaEvent, CudaStream, DriverError, result};
use parking_lot::Mutex;

use super::driver::check;
use super::textures::Textures;
use crate::Result;
use crate::backend::Address;

/// Device memory, with the texture objects over it.
pub(super) struct Block {
    pub address: Address,
    /// It is from the driver's pool.
    pub is_pooled: bool,
    pub textures: Mutex<Textures>,
}

pub(super) struct Gpu {
    /// It keeps the context alive.
    pub first_stream: Arc<CudaStream>,
    has_more_streams: AtomicBool,
    /// Memory that only the host can free, each with the end of the work that uses it.
    retired: Mutex<Vec<(Block, CudaEvent)>>,
    /// The ordinals of the GPUs whose memory this one has been opened to, or has tried to be.
    peers: Mutex<Vec<usize>>,
}

impl Gpu {
    pub fn new(first_stream: Arc<CudaStream>) -> Arc<Self> {
        Arc::new(Self {
            first_stream,
            has_more_streams: false.into(),
            retired: Mutex::default(),
            peers: Mutex::default(),
        })
    }

    pub fn context(&self) -> &Arc<CudaContext> {
        self.first_stream.context()
    }

    /// Makes the context current on this thread, as every driver call needs.
    #[inline]
    pub fn enter(&self) -> Result<()> {
        check("bind its context", self.context().bind_to_thread())
    }

    pub fn note_stream(&self) {
        self.has_more_streams.store(true, Ordering::Relaxed);
    }

    /// Waits for the work of all its streams, and leaves the context current.
    pub fn synchronize(&self) -> Result<()> {
        if self.has_more_streams.load(Ordering::Relaxed) {
            return check("finish its queues", self.context().synchronize());
        }
        check("finish its queue", self.first_stream.synchronize())
    }

    /// # Safety
    ///
    /// The context is current, and no queued work uses the block.
    pub unsafe fn free(&self, mut block: Block) {
        // SAFETY: the caller's, and the address is not used again. Freeing fails only once the context is lost.
        unsafe {
            block.textures.get_mut().destroy_all();
            let _ = match block.is_pooled {
                true => result::free_async(block.address, self.first_stream.cu_stream()),
                false => result::free_sync(block.address),
            };
        }
    }

    /// Keeps a block until [`Self::free_retired`] finds that an event is complete.
    pub fn retire(&self, block: Block, end_of_use: CudaEvent) {
        self.retired.lock().push((block, end_of_use));
    }

    /// The driver may wait for the whole GPU in this. The context must be current.
    pub fn free_retired(&self) {
        let is_unused = |(_, event): &mut (Block, CudaEvent)| event.is_complete();
        let unused = Vec::from_iter(self.retired.lock().extract_if(.., is_unused));
        for (block, _) in unused {
            // SAFETY: the context is current, and the work that used the block is done.
            unsafe { self.free(block) };
        }
    }

    /// Lets this GPU reach another's memory directly, if the machine allows that. Otherwise the driver copies through
    /// the host.
    pub fn open_to(&self, peer: &Self) {
        let ordinal = peer.context().ordinal();
        let mut peers = self.peers.lock();
        if ordinal == self.context().ordinal() || peers.contains(&ordinal) {
            return;
        }
        peers.push(ordinal);
        if let Err(error) = self.enable_access(peer.context()) {
            tracing::warn!(%error, "copies from GPU {ordinal} go through the host");
        }
    }

    fn enable_access(&self, peer: &CudaContext) -> Result<()> {
        let action = "open one GPU to another";
        let own = self.context().cu_device();
        self.enter()?;
        let mut can_access = 0;
        // SAFETY: the pointer is to a live integer.
        let status = unsafe { sys::cuDeviceCanAccessPeer(&mut can_access, own, peer.cu_device()) };
        check(action, status.result())?;
        if can_access == 0 {
            return Ok(());
        }
        // SAFETY: this context is current, and the other is live.
        match unsafe { sys::cuCtxEnablePeerAccess(peer.cu_ctx(), 0) }.result() {
            Err(DriverError(CUresult::CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED)) => {}
            outcome => check(action, outcome)?,
        }
        if !peer.has_async_alloc() {
            return Ok(());
        }
        // That does not cover the memory of a pool.
        let access = sys::CUmemAccessDesc {
            location: sys::CUmemLocation {
                type_: sys::CUmemLocationType::CU_MEM_LOCATION_TYPE_DEVICE,
                id: own,
            },
            flags: sys::CUmemAccess_flags::CU_MEM_ACCESS_FLAGS_PROT_READWRITE,
        };
        let mut pool = std::ptr::null_mut();
        // SAFETY: the pointers are to live values, and the driver owns the pool.
        unsafe {
            check(action, sys::cuDeviceGetMemPool(&mut pool, peer.cu_device()).result())?;
            check(action, sys::cuMemPoolSetAccess(pool, &access, 1).result())
        }
    }
}

impl Drop for Gpu {
    fn drop(&mut self) {
        // After a fault the context is lost, and its memory with it.
        if !self.retired.get_mut().is_empty() && self.synchronize().is_ok() {
            self.free_retired();
        }
    }
}
