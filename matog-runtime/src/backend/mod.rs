//! What matog needs from a device: allocate, copy, compile, launch and time. No tuning logic lives
//! here, so that as little as possible needs a GPU to be tested.

pub mod cuda;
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
mod texture;
mod toolchain;

pub use self::driver::{Allocation, Compiler, Driver, Mark, Module};
pub use self::open::open;
pub use self::parameters::{Address, Parameters};
pub(crate) use self::texture::{TextureShape, TextureView};
pub use self::toolchain::Toolchain;
use crate::properties::{Backend, Grid, Properties};
