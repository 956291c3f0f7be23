//! The services of an open device: its queue, memory, loader, converter, tuner and recorders.

mod array_buffer;
mod background;
mod context;
mod convert;
mod disk_cache;
mod journal;
mod learned;
mod loader;
mod memory;
mod meter;
mod queue;
mod recorder;
mod recording;
mod scope;
mod stats;
mod timers;
mod tuner;
mod tuning;

pub(crate) use self::array_buffer::ArrayBuffer;
pub(crate) use self::context::Context;
pub use self::convert::conversion_units;
pub(crate) use self::disk_cache::{DEFAULT_CACHE_BYTES, DiskCache};
pub(crate) use self::learned::Learned;
pub(crate) use self::loader::{Code, Embedded, Loader};
pub use self::meter::{METER_VARIABLE, Reading};
pub(crate) use self::recorder::LaunchedArray;
pub(crate) use self::recording::RecordingPaths;
pub(crate) use self::scope::Scope;
pub use self::stats::{Decision, Stats};
pub(crate) use self::tuner::guessed_bandwidth;
pub use self::tuning::Adapt;
pub(crate) use self::tuning::Tuning;
