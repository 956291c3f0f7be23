//! Chooses and opens a backend.

use std::sync::Arc;

#[cfg(feature = "hip")]
use super::hip;
#[cfg(feature = "opencl")]
use super::opencl;
use super::{Backend, Driver, cuda, host};
use crate::{Error, ErrorKind, Result};

/// Opens the chosen backend. With no choice, that is a GPU if the machine has one, even one that
/// turns out to be unusable: falling back to the CPU would hide the fault.
pub fn open(choice: Option<Backend>) -> Result<Arc<dyn Driver>> {
    match choice {
        Some(Backend::Cuda) => Ok(Arc::new(cuda::Cuda::open(None)?)),
        Some(Backend::Host) => Ok(Arc::new(host::Host::open()?)),
        #[cfg(feature = "hip")]
        Some(Backend::Hip) => Ok(Arc::new(hip::Hip::open()?)),
        #[cfg(feature = "opencl")]
        Some(Backend::OpenCl) => Ok(Arc::new(opencl::OpenCl::open()?)),
        None if cuda::is_present() => open(Some(Backend::Cuda)),
        #[cfg(feature = "hip")]
        None if hip::is_present() => open(Some(Backend::Hip)),
        None => open(Some(Backend::Host)),
        #[allow(unreachable_patterns, reason = "there is none with every feature")]
        Some(backend) => Err(not_built(backend)),
    }
}

fn not_built(backend: Backend) -> Error {
    let message = format!("the backend `{backend}` needs matog's cargo feature `{backend}`");
    Error::new(ErrorKind::Unavailable, message)
}
