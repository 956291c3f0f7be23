//! How large a launch is.

use serde::{Deserialize, Serialize};

/// The two sizes that a launch's time may follow.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Size {
    /// The threads asked for.
    pub threads: u64,
    /// The elements of all its arrays.
    pub elements: u64,
}

impl Size {
    /// The two sizes, to a power of two.
    pub(crate) fn bucket(self) -> [u8; 2] {
        [self.threads, self.elements].map(|size| size.max(1).ilog2() as u8)
    }

    /// What a launch's time is taken to be proportional to. Some kernels follow one size, and some the other.
    pub fn work(self) -> f64 {
        (self.threads.max(1) as f64 * self.elements.max(1) as f64).sqrt()
    }
}
