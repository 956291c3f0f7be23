//! Kernels run in a worker process, so that one that faults or hangs costs only that process.

mod client;
mod compare;
mod price;
mod process;
mod protocol;
mod race;
mod replay;
mod server;

pub(crate) use self::client::Worker;
pub(crate) use self::compare::difference;
pub(crate) use self::protocol::{Baseline, Machine, Request, SampleId};
pub use self::server::DELAY;
pub(crate) use self::server::serve;
