//! Compilers for a named architecture, whose device need not be at hand.

use super::{Backend, Compiler, Properties, cuda, host};
use crate::codegen::Unit;
use crate::file::Digest;
use crate::plan::Bundle;
use crate::{Error, Result};

/// Compiles units for a plan to hold.
pub struct Toolchain {
    compiler: Box<dyn Compiler>,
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
        };
        unit.key(&headers.to_string())
    }
}

impl Toolchain {
    /// For `sm_90` and the like, `native`, or `x86-64-v2` to `x86-64-v4`.
    pub fn new(architecture: &str) -> Result<Self> {
        let device = |backend, features| Properties {
            backend,
            name: architecture.to_owned(),
            architecture: architecture.to_owned(),
            features,
            gpu: backend != Backend::Host,
            memory: usize::MAX,
            shared_memory: host::SHARED_MEMORY,
            multiprocessors: 1,
            warp_size: 32,
            block_threads: 1024,
            multiprocessor_threads: 1024,
        };
        if let Some(number) = architecture.strip_prefix("sm_").and_then(|number| number.parse().ok()) {
            let compiler = Box::new(cuda::Nvrtc::new(number)?);
            Ok(Self { compiler, device: device(Backend::Cuda, vec![architecture.to_owned()]) })
        } else if let Some(features) = host::features(architecture) {
            let compiler = Box::new(host::SystemCompiler::find(architecture)?);
            Ok(Self { compiler, device: device(Backend::Host, features) })
        } else {
            Err(Error::invalid(format_args!(
                "`{architecture}` is no architecture; use one such as `sm_90`, `native` or `x86-64-v3`"
            )))
        }
    }

    /// What tells units apart.
    pub fn key(&self, unit: &Unit) -> Digest {
        self.device.backend.key(unit)
    }

    /// A unit's image.
    pub fn compile(&self, unit: &Unit) -> Result<Vec<u8>> {
        self.compiler.compile(unit)
    }

    /// These images, by their units' [keys](Self::key), as a part of a plan.
    pub fn bundle(&self, images: impl IntoIterator<Item = (Digest, Vec<u8>)>) -> Bundle {
        let Properties { backend, architecture, features, .. } = self.device.clone();
        Bundle { backend, architecture, features, images: images.into_iter().collect() }
    }
}
