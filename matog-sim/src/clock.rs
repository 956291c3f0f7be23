//! The happens-before order of queued operations, as vector clocks.
//!
//! A component of a clock belongs to a chain: a sequence of operations of which each happens before the next. Chains
//! are not tied to streams, so the nodes of a graph can run in parallel, and a finished stream leaves no component.

use std::fmt;
use std::sync::OnceLock;

/// For each chain, how many of its operations are known to have ended.
#[derive(Clone, Default)]
pub struct Clock(Vec<u64>);

impl Clock {
    pub fn get(&self, chain: usize) -> u64 {
        self.0.get(chain).copied().unwrap_or(0)
    }

    pub fn advance(&mut self, chain: usize) {
        self.grow(chain + 1);
        self.0[chain] += 1;
    }

    pub fn join(&mut self, other: &Self) {
        self.grow(other.0.len());
        for (own, &others) in self.0.iter_mut().zip(&other.0) {
            *own = others.max(*own);
        }
    }

    pub fn includes(&self, operation: &Operation) -> bool {
        self.get(operation.chain) >= operation.clock.get(operation.chain)
    }

    fn grow(&mut self, chains: usize) {
        if self.0.len() < chains {
            self.0.resize(chains, 0);
        }
    }
}

/// The place of some queued work in the order.
pub struct Operation {
    /// Unique in the process, and never zero.
    pub number: u64,
    /// What an error calls it, such as "a memset".
    pub name: String,
    pub gpu: usize,
    pub stream: usize,
    pub chain: usize,
    /// Includes this operation, and all that happen before it.
    pub clock: Clock,
    /// The logical time at which it ended, once it has run. It starts when all that happens before it has ended, so
    /// the times do not depend on the order in which work really runs.
    pub end: OnceLock<u64>,
}

impl Operation {
    pub fn has_run(&self) -> bool {
        self.end.get().is_some()
    }
}

impl fmt::Display for Operation {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{} in stream {} of GPU {}", self.name, self.stream, self.gpu)
    }
}
