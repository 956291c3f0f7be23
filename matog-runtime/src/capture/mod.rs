//! What a run leaves for the profiler: its trace, the arguments of some launches, and its regions.
//!
//! Each device that the run opens gets a directory. It holds the file `capture`, and an `.array` file for
//! each distinct array that was sampled, named by its digest.

mod contents;
mod file;
mod trace;
mod version_1;
mod visit;

pub use self::contents::{Capture, CapturedSite, Declaration, Sample, kind};
pub use self::file::{CAPTURE_BYTES_VARIABLE, CAPTURE_VARIABLE, DEFAULT_CAPTURE_BYTES, load_records};
pub(crate) use self::file::{records_path, save_records};
pub use self::trace::Event;
pub use self::visit::{Output, VISITS_VARIABLE, Visit};
