//! Which GPU has been given access to which other's memory.

use std::collections::{HashMap, HashSet};

use crate::race::Mode;

/// The keys are the GPU that accesses, and then the GPU that owns the memory.
#[derive(Default)]
pub struct PeerAccess {
    /// For memory of `cuMemAlloc`.
    contexts: HashSet<(usize, usize)>,
    /// For memory of a pool. Writing includes reading.
    pools: HashMap<(usize, usize), Mode>,
}

impl PeerAccess {
    /// Returns whether this changes anything.
    pub fn enable(&mut self, gpu: usize, owner: usize) -> bool {
        self.contexts.insert((gpu, owner))
    }

    pub fn set_for_pool(&mut self, gpu: usize, owner: usize, mode: Option<Mode>) {
        match mode {
            Some(mode) => self.pools.insert((gpu, owner), mode),
            None => self.pools.remove(&(gpu, owner)),
        };
    }

    /// A pool belongs to its device, so its settings outlive the context.
    pub fn forget_context(&mut self, released: usize) {
        self.contexts.retain(|&(gpu, owner)| gpu != released && owner != released);
    }

    pub fn allows(&self, gpu: usize, owner: usize, is_pooled: bool, mode: Mode) -> bool {
        if gpu == owner {
            true
        } else if is_pooled {
            self.pools.get(&(gpu, owner)).is_some_and(|&allowed| allowed == Mode::Write || mode == Mode::Read)
        } else {
            self.contexts.contains(&(gpu, owner))
        }
    }
}
