//! Kernels run in a worker process, so that one that faults or hangs costs only that process.

mod changes;
mod client;
mod compare;
mod conversions;
mod devices;
mod interleave;
mod library;
mod loaded;
mod pool;
mod process;
mod protocol;
mod replay;
mod server;
mod system;
mod timer;

pub(crate) use self::client::{OutOfTime, Worker};
pub(crate) use self::compare::difference;
pub(crate) use self::devices::{Model, visible_models};
pub(crate) use self::pool::Pool;
pub(crate) use self::protocol::{
    Baseline, Cache, Conditions, Machine, Request, SampleId, StandIn, WorkerOptions,
};
pub(crate) use self::server::serve;
pub use self::timer::DELAY;
