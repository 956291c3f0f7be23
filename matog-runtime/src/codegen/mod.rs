//! From schemas, layouts and a kernel to source text. The fixed part is in `include/`.

mod arguments;
mod check;
mod constants;
mod diagnosis;
mod entry;
mod enums;
mod generate;
mod headers;
mod log;
mod maps;
mod mismatch;
mod names;
#[cfg(feature = "opencl")]
mod opencl;
mod pointee;
mod shared;
mod structs;
mod text;
mod textures;
mod threads;
mod unit;
mod vectors;
mod vendor;

pub use self::check::{Checked, check_kernel};
pub(crate) use self::diagnosis::explain;
pub(crate) use self::entry::{constant_symbol, probe_symbol};
pub(crate) use self::generate::{generate, streams};
pub(crate) use self::maps::Streams;
pub(crate) use self::text::emit;
pub(crate) use self::textures::samples_lines;
pub use self::unit::Unit;
pub(crate) use self::vendor::CURE;
