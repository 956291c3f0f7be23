//! The state of the whole driver: the primary context of each GPU, and what the contexts share.

use crate::context::{Context, Current};
use crate::error::{Code, Result};
use crate::handles::Handles;
use crate::injection::Injection;
use crate::machine::MACHINE;
use crate::memory::Memory;
use crate::peer::PeerAccess;
use crate::pinned::PinnedMemory;
use crate::queue::Queue;
use crate::stream::Event;

/// The handle of a GPU's primary context.
pub fn context_handle(gpu: usize) -> usize {
    0x100 + 16 * gpu
}

pub fn gpu_of_context(handle: usize) -> Result<usize> {
    let found = (0..MACHINE.cards.len()).find(|&gpu| context_handle(gpu) == handle);
    found.ok_or_else(|| Code::INVALID_CONTEXT.because(format_args!("{handle:#x} is no context")))
}

pub struct Driver {
    pub is_initialized: bool,
    /// The primary context of each GPU, while it is retained.
    contexts: Vec<Option<Context>>,
    retains: Vec<usize>,
    memory: Memory,
    pinned: PinnedMemory,
    pub queue: Queue,
    events: Handles<Event>,
    pub peers: PeerAccess,
    pub injection: Injection,
}

impl Driver {
    pub fn new() -> Self {
        Self {
            is_initialized: false,
            contexts: MACHINE.cards.iter().map(|_| None).collect(),
            retains: vec![0; MACHINE.cards.len()],
            memory: Memory::default(),
            pinned: PinnedMemory::default(),
            queue: Queue::new(MACHINE.seed),
            events: Handles::new("event"),
            peers: PeerAccess::default(),
            injection: Injection::default(),
        }
    }

    pub fn current(&mut self, gpu: usize) -> Result<Current<'_>> {
        let Self { contexts, retains, memory, pinned, queue, events, peers, injection, .. } = self;
        let released = || Code::CONTEXT_IS_DESTROYED.because("the current context was released");
        let context = contexts[gpu].as_mut().ok_or_else(released)?;
        Ok(Current { gpu, context, retains, memory, pinned, queue, events, peers, injection })
    }

    pub fn retain(&mut self, gpu: usize) {
        self.contexts[gpu].get_or_insert_with(Context::new);
        self.retains[gpu] += 1;
    }

    pub fn release(&mut self, gpu: usize) -> Result<()> {
        let remaining = self.retains[gpu].checked_sub(1);
        self.retains[gpu] =
            remaining.ok_or_else(|| Code::INVALID_CONTEXT.because("the context is not retained"))?;
        if self.retains[gpu] > 0 {
            return Ok(());
        }
        // Other GPUs may be waiting for this work. A fault in it is reported, and then ends with the context.
        let _ = self.current(gpu)?.synchronize();
        self.contexts[gpu] = None;
        self.memory.free_all(gpu);
        self.pinned.free_all(gpu);
        self.events.retain(|event| event.gpu != gpu);
        self.peers.forget_context(gpu);
        self.queue.clear_fault(gpu);
        Ok(())
    }
}
