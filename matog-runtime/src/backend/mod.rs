//! What matog needs from a device: allocate, copy, compile, launch and time. No tuning logic lives
//! here, so that as little as possible needs a GPU to be tested.

mod allocation;
pub mod cuda;
mod data_model;
mod driver;
#[cfg(feature = "hip")]
mod hip;
pub mod host;
mod library;
mod open;
#[cfg(feature = "opencl")]
mod opencl;
mod parameters;
mod refusal;
mod stream;
mod texture;
mod toolchain;

pub use self::allocation::Allocation;
pub(crate) use self::driver::SharedStream;
pub use self::driver::{Compiler, Driver};
pub use self::open::{list, open, open_at};
pub use self::parameters::{Address, Parameters};
pub use self::stream::{Command, ConcurrentStream, CopyEnds, Event, Graph, Mark, Module, Stream};
pub(crate) use self::texture::{TextureShape, TextureView};
pub use self::toolchain::Toolchain;
use crate::properties::{Backend, Grid, Properties};
