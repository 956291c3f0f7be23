//! Kernels run in a worker process, so that one that faults or hangs costs only that process.

mod changes;
mod client;
mod compare;
mod conversions;
mod interleave;
mod library;
mod loaded;
mod process;
mod protocol;
mod replay;
mod server;
mod timer;

pub(crate) use self::client::{OutOfTime, Worker};
pub(crate) use self::compare::difference;
pub(crate) use self::protocol::{Baseline, Cache, Conditions, Machine, Request, SampleId, StandIn};
pub(crate) use self::server::serve;
pub use self::timer::DELAY;
