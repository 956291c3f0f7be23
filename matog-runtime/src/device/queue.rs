//! The queues that users hold.

use std::fmt;
use std::sync::Arc;

use super::handle::Device;
use crate::Result;
use crate::backend::Stream;
use crate::error::ensure;
use crate::services::{Context, QueueId};

/// One of a device's in-order queues. Made by [`Device::queue`]. Clones are handles to the same queue.
///
/// Work on different queues may overlap, unless it shares an array that one side writes. Then it runs in the order in
/// which you queued it, and you write no wait for that. Dropping a queue does not stop its work, or wait for it.
///
/// ```
/// # let device = matog::Device::open()?;
/// let source = matog::Source::new("add.cu", "__global__ void add(int* x, int n) { *x += n; }");
/// let add = device.kernel(&source, "add").block(1).build()?;
/// let mut x = device.zeroed::<i32>("x", 1)?;
/// let side = device.queue()?;
/// unsafe { add.launch(1, (&mut x, 1)) }?;
/// unsafe { add.launch_on(&side, 1, (&mut x, 2)) }?;
/// assert_eq!(x.to_vec()?, [3]);
/// # Ok::<(), matog::Error>(())
/// ```
#[derive(Clone)]
pub struct Queue(Arc<OpenQueue>);

struct OpenQueue {
    context: Arc<Context>,
    id: QueueId,
    /// `None` for the device's first.
    stream: Option<Arc<dyn Stream>>,
}

impl Drop for OpenQueue {
    fn drop(&mut self) {
        if self.stream.is_some() {
            self.context.queues.close(self.id);
        }
    }
}

impl Device {
    /// One more queue. Only CUDA overlaps the work of its queues, and the other backends run all work in one order.
    ///
    /// # Errors
    ///
    /// The driver cannot make a stream.
    pub fn queue(&self) -> Result<Queue> {
        match self.context.queues.concurrent() {
            Some(first) => self.queue_on(first.sibling()?),
            None => Ok(self.default_queue()),
        }
    }

    /// The queue that the device was opened with, and that [`Kernel::launch`](crate::Kernel::launch) uses.
    pub fn default_queue(&self) -> Queue {
        Queue::first(self.context.clone())
    }

    /// The stream is one of this device's.
    pub(crate) fn queue_on(&self, stream: Arc<dyn Stream>) -> Result<Queue> {
        let id = self.context.queues.open(stream.clone())?;
        Ok(Queue(Arc::new(OpenQueue { context: self.context.clone(), id, stream: Some(stream) })))
    }
}

impl Queue {
    pub(crate) fn first(context: Arc<Context>) -> Self {
        Self(Arc::new(OpenQueue { context, id: QueueId::FIRST, stream: None }))
    }

    /// Waits until the work of this queue is done, and with it the work that it depends on.
    ///
    /// # Errors
    ///
    /// A kernel faulted.
    pub fn synchronize(&self) -> Result<()> {
        self.0.context.queues.synchronize(self.0.id)
    }

    pub(crate) fn context(&self) -> &Context {
        &self.0.context
    }

    pub(crate) fn id(&self) -> QueueId {
        self.0.id
    }

    /// Fails unless it is a queue of this device.
    #[inline]
    pub(crate) fn id_on(&self, context: &Arc<Context>) -> Result<QueueId> {
        ensure!(Arc::ptr_eq(&self.0.context, context), "the queue belongs to another device");
        Ok(self.0.id)
    }

    pub(crate) fn stream(&self) -> &dyn Stream {
        self.0.stream.as_deref().unwrap_or(self.0.context.driver.stream())
    }
}

impl fmt::Debug for Queue {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_struct("Queue").field("device", &self.0.context.properties().name).finish_non_exhaustive()
    }
}
