//! How a public program is run.

use std::hash::{DefaultHasher, Hash, Hasher};

use matog::{Device, Kernel, Source};

#[derive(Clone, Copy, PartialEq)]
#[allow(dead_code, reason = "the tests take only the first")]
pub enum Scale {
    /// For tests, and for the simulated GPU.
    Tiny,
    /// These two are for benchmarks.
    Cpu,
    Gpu,
}

#[derive(Clone, Copy)]
pub struct Setup {
    pub scale: Scale,
    /// Even a kernel that can take any block size has the one that its authors chose.
    pub has_authors_blocks: bool,
}

impl Setup {
    /// The value for this scale.
    pub fn pick<T: Copy>(self, by_scale: [T; 3]) -> T {
        by_scale[self.scale as usize]
    }

    /// Whether the reference is quick enough to be run.
    pub fn is_checked(self) -> bool {
        self.scale == Scale::Tiny
    }

    /// A kernel that can take any block size.
    pub fn kernel(
        self,
        device: &Device,
        source: &Source,
        name: &str,
        authors_block: usize,
    ) -> matog::Result<Kernel> {
        let builder = device.kernel(source, name);
        if self.has_authors_blocks { builder.block(authors_block).build() } else { builder.build() }
    }
}

pub fn hash(bits: impl IntoIterator<Item = impl Hash>) -> u64 {
    let mut hasher = DefaultHasher::new();
    Vec::from_iter(bits).hash(&mut hasher);
    hasher.finish()
}

pub fn hash_floats(values: &[f32]) -> u64 {
    hash(values.iter().map(|value| value.to_bits()))
}
