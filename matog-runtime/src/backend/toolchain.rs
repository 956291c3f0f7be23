//! Compilers for a named architecture, whose device need not be at hand.

use super::{Backend, Compiler, Properties, cuda, host};
use crate::codegen::Unit;
use crate::file::Digest;
use crate::plan::Bundle;
use crate::{Error, Result};

/// Compiles units for a plan to hold.
pub struct Toolchain {
    /// Its compiler.
    pub compiler: Box<dyn Compiler>,
    /// A device that is as generous as any of that architecture.
    pub device: Properties,
}

impl Backend {
    /// What an image of a unit is kept under in a plan. It covers the backend's own headers, since those
    /// say how the image is called, but not the compiler.
    pub(crate) fn key(self, unit: &Unit) -> Digest {
        let headers = match self {
            Self::Host => Digest::of(&host::HEADERS),
            Self::Cuda => Digest::of(&cuda::TARGET),
            #[cfg(feature = "hip")]
            Self::Hip => Digest::of(&super::hip::TARGET),
            _ => Digest::of(&()),
        };
        unit.lasting_key(headers)
    }
}

impl Toolchain {
    /// For `sm_90`, `gfx90a` and the like, `native`, `x86-64-v2` to `x86-64-v4`, or `opencl` for the device here.
    pub fn new(architecture: &str) -> Result<Self> {
        let name = || architecture.to_owned();
        let cpu =
            |features| Properties { name: name(), architecture: name(), features, ..Properties::default() };
        let gpu = |backend| Properties { backend, gpu: true, ..cpu(vec![name()]) };
        let (compiler, device): (Box<dyn Compiler>, _) = match architecture {
            _ if let Some(Ok(number)) = architecture.strip_prefix("sm_").map(str::parse) => {
                (Box::new(cuda::Nvrtc::new(number)?), gpu(Backend::Cuda))
            }
            _ if let Some(features) = host::features(architecture) => {
                (Box::new(host::SystemCompiler::find(architecture)?), cpu(features))
            }
            #[cfg(feature = "hip")]
            _ if architecture.starts_with("gfx") && architecture.chars().all(char::is_alphanumeric) => {
                (Box::new(super::hip::Hiprtc::new(architecture)?), gpu(Backend::Hip))
            }
            #[cfg(feature = "opencl")]
            "opencl" => {
                let device = super::opencl::OpenCl::open(0)?;
                let properties = super::Driver::properties(&device).clone();
                (Box::new(device), properties)
            }
            _ => {
                let examples = "`sm_90`, `gfx90a`, `native` or `x86-64-v3`";
                return Err(Error::invalid(format_args!(
                    "`{architecture}` is no architecture; use one such as {examples}"
                )));
            }
        };
        Ok(Self { compiler, device })
    }

    /// What tells units apart.
    pub fn key(&self, unit: &Unit) -> Digest {
        self.device.backend.key(unit)
    }

    /// These images, by their units' [keys](Self::key), as a part of a plan.
    pub fn bundle(&self, images: impl IntoIterator<Item = (Digest, Vec<u8>)>) -> Bundle {
        let Properties { backend, architecture, features, .. } = self.device.clone();
        Bundle { backend, architecture, features, images: images.into_iter().collect() }
    }
}
