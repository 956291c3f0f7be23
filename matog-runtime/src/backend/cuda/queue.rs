//! The work that a stream takes, apart from launches and graphs.

use std::any::Any;
use std::sync::Arc;

use cudarc::driver::{CudaEvent, CudaStream, sys};

use super::driver::check;
use super::gpu::Gpu;
use super::graph::CudaGraph;
use super::memory::{Memory, Pinned};
use crate::Result;
use crate::backend::{Address, Allocation, Command, ConcurrentStream, Event, Graph, Mark, Stream};
use crate::error::ensure;

/// A stream of a GPU.
pub struct Queue {
    pub(super) gpu: Arc<Gpu>,
    stream: Arc<CudaStream>,
}

impl Queue {
    pub(super) fn new(gpu: Arc<Gpu>, stream: Arc<CudaStream>) -> Result<Self> {
        // That handle names a different stream on each thread, so the work would not be in one order.
        ensure!(
            stream.cu_stream() != stream.context().per_thread_stream().cu_stream(),
            "matog cannot use the per-thread stream; give it the default stream, or a new one"
        );
        ensure!(stream.context() == gpu.context(), "the stream belongs to another CUDA context");
        Ok(Self { gpu, stream })
    }

    /// `None` for a stream of another backend.
    pub(crate) fn of(stream: &dyn Stream) -> Option<&Self> {
        (stream as &dyn Any).downcast_ref()
    }

    pub(crate) fn cudarc_stream(&self) -> &Arc<CudaStream> {
        &self.stream
    }

    /// One more stream of this GPU, which the program already has.
    pub(crate) fn adopt(&self, stream: Arc<CudaStream>) -> Result<Arc<dyn Stream>> {
        self.gpu.note_stream();
        Ok(Arc::new(Self::new(self.gpu.clone(), stream)?))
    }

    fn enter(&self) -> Result<sys::CUstream> {
        self.gpu.enter()?;
        Ok(self.stream.cu_stream())
    }
}

pub(super) fn timed_event(mark: &Mark) -> &CudaEvent {
    mark.downcast_ref().expect("the mark is this driver's")
}

fn untimed_event(event: &dyn Event) -> &CudaEvent {
    (event as &dyn Any).downcast_ref().expect("the event is this backend's")
}

impl Event for CudaEvent {
    fn is_complete(&self) -> Result<bool> {
        check("bind its context", self.context().bind_to_thread())?;
        check("ask about an event", self.try_is_complete())
    }

    fn synchronize(&self) -> Result<()> {
        check("wait for an event", CudaEvent::synchronize(self))
    }
}

impl Stream for Queue {
    unsafe fn zero(&self, to: Address, bytes: usize) -> Result<()> {
        // SAFETY: the caller vouches for the range, and the stream is live.
        check("clear memory", unsafe { sys::cuMemsetD8Async(to, 0, bytes, self.enter()?) }.result())
    }

    unsafe fn copy(&self, to: Address, from: Address, bytes: usize) -> Result<()> {
        // SAFETY: the caller vouches for the ranges, and the stream is live.
        check("copy", unsafe { sys::cuMemcpyDtoDAsync_v2(to, from, bytes, self.enter()?) }.result())
    }

    unsafe fn upload(&self, to: Address, from: &[u8]) -> Result<()> {
        // SAFETY: the caller vouches for the range, and `from` outlives the wait below.
        unsafe { self.start_upload(to, from.as_ptr(), from.len()) }?;
        self.synchronize()
    }

    unsafe fn download(&self, to: *mut u8, from: Address, bytes: usize) -> Result<()> {
        // SAFETY: the caller vouches for both ranges, which outlive the wait below.
        unsafe { self.start_download(to, from, bytes) }?;
        self.synchronize()
    }

    fn mark(&self) -> Result<Mark> {
        // Without flags, cudarc makes an event that cannot be timed.
        let event = self.stream.record_event(Some(sys::CUevent_flags::CU_EVENT_DEFAULT));
        Ok(Box::new(check("record an event", event)?))
    }

    fn mark_again(&self, mark: &mut Mark) -> Result<()> {
        self.record(timed_event(mark))
    }

    fn synchronize(&self) -> Result<()> {
        check("finish its queue", self.stream.synchronize())?;
        self.gpu.free_retired();
        Ok(())
    }

    fn concurrent(&self) -> Option<&dyn ConcurrentStream> {
        Some(self)
    }

    fn handle(&self) -> usize {
        self.stream.cu_stream().expose_provenance()
    }
}

impl ConcurrentStream for Queue {
    fn sibling(&self) -> Result<Arc<dyn Stream>> {
        self.adopt(check("create a stream", self.gpu.context().new_stream())?)
    }

    fn new_event(&self) -> Result<Box<dyn Event>> {
        Ok(Box::new(check("create an event", self.gpu.context().new_event(None))?))
    }

    fn record(&self, event: &dyn Event) -> Result<()> {
        check("record an event", untimed_event(event).record(&self.stream))
    }

    fn wait(&self, event: &dyn Event) -> Result<()> {
        // SAFETY: the stream and the event are live.
        let status = unsafe { sys::cuStreamWaitEvent(self.enter()?, untimed_event(event).cu_event(), 0) };
        check("wait for another queue", status.result())
    }

    fn allocate(&self, bytes: usize) -> Result<Box<dyn Allocation>> {
        Memory::allocate(&self.gpu, bytes, Some(&self.stream))
    }

    unsafe fn free(&self, allocation: Box<dyn Allocation>) {
        let memory = (allocation as Box<dyn Any>).downcast::<Memory>().expect("the memory is this driver's");
        // SAFETY: the caller's.
        unsafe { memory.free_after(&self.stream) }
    }

    fn allocate_pinned(&self, bytes: usize) -> Result<Box<dyn Allocation>> {
        Pinned::allocate(&self.gpu, bytes)
    }

    unsafe fn start_upload(&self, to: Address, from: *const u8, bytes: usize) -> Result<()> {
        // SAFETY: the caller vouches for both ranges, and the stream is live.
        check("upload", unsafe { sys::cuMemcpyHtoDAsync_v2(to, from.cast(), bytes, self.enter()?) }.result())
    }

    unsafe fn start_download(&self, to: *mut u8, from: Address, bytes: usize) -> Result<()> {
        // SAFETY: the caller vouches for both ranges, and the stream is live.
        check(
            "download",
            unsafe { sys::cuMemcpyDtoHAsync_v2(to.cast(), from, bytes, self.enter()?) }.result(),
        )
    }

    unsafe fn copy_from_peer(
        &self,
        to: Address,
        from: Address,
        bytes: usize,
        peer: &dyn Stream,
    ) -> Result<()> {
        let peer = &Self::of(peer).expect("the stream is this backend's").gpu;
        self.gpu.open_to(peer);
        let own_context = self.gpu.context().cu_ctx();
        let peer_context = peer.context().cu_ctx();
        // SAFETY: the caller vouches for the ranges, and the contexts and the stream are live.
        let status =
            unsafe { sys::cuMemcpyPeerAsync(to, own_context, from, peer_context, bytes, self.enter()?) };
        check("copy from another GPU", status.result())
    }

    unsafe fn graph(&self, commands: &[Command]) -> Result<Box<dyn Graph>> {
        // SAFETY: the caller's.
        Ok(Box::new(unsafe { CudaGraph::new(&self.gpu, commands) }?))
    }
}
