//! Chooses a backend, and lists and opens its devices.

use std::sync::Arc;

#[cfg(feature = "hip")]
use super::hip;
#[cfg(feature = "opencl")]
use super::opencl;
use super::{Backend, Driver, Properties, cuda, host};
use crate::{Error, ErrorKind, Result};

/// With no choice, that is a GPU if the machine has one, even one that turns out to be unusable: falling back to the
/// CPU would hide the fault.
fn chosen(choice: Option<Backend>) -> Backend {
    match choice {
        Some(backend) => backend,
        None if cuda::is_present() => Backend::Cuda,
        #[cfg(feature = "hip")]
        None if hip::is_present() => Backend::Hip,
        None => Backend::Host,
    }
}

/// Opens the first device of the chosen backend.
pub fn open(choice: Option<Backend>) -> Result<Arc<dyn Driver>> {
    open_at(choice, 0)
}

/// Opens the device that has this place in the [list].
pub fn open_at(choice: Option<Backend>, ordinal: usize) -> Result<Arc<dyn Driver>> {
    let backend = chosen(choice);
    if ordinal > 0 {
        let devices = list(Some(backend))?;
        if ordinal >= devices.len() {
            let names =
                Vec::from_iter(devices.iter().zip(0..).map(|(device, i)| format!("{i} ({})", device.name)));
            let message =
                format!("the backend `{backend}` has no device {ordinal}, but only {}", names.join(", "));
            return Err(Error::new(ErrorKind::Unavailable, message));
        }
    }
    match backend {
        Backend::Cuda => Ok(Arc::new(cuda::Cuda::open(ordinal)?)),
        Backend::Host => Ok(Arc::new(host::Host::open()?)),
        #[cfg(feature = "hip")]
        Backend::Hip => Ok(Arc::new(hip::Hip::open(ordinal)?)),
        #[cfg(feature = "opencl")]
        Backend::OpenCl => Ok(Arc::new(opencl::OpenCl::open(ordinal)?)),
        #[allow(unreachable_patterns, reason = "there is none with every feature")]
        backend => Err(not_built(backend)),
    }
}

/// Describes the devices of the chosen backend, and opens none.
pub fn list(choice: Option<Backend>) -> Result<Vec<Properties>> {
    match chosen(choice) {
        Backend::Cuda => cuda::list(),
        Backend::Host => Ok(vec![host::describe()]),
        #[cfg(feature = "hip")]
        Backend::Hip => hip::list(),
        #[cfg(feature = "opencl")]
        Backend::OpenCl => opencl::list(),
        #[allow(unreachable_patterns, reason = "there is none with every feature")]
        backend => Err(not_built(backend)),
    }
}

fn not_built(backend: Backend) -> Error {
    let message = format!("the backend `{backend}` needs matog's cargo feature `{backend}`");
    Error::new(ErrorKind::Unavailable, message)
}
