//! Keeps what live tuning has learned in the cache, for the program's next run.

use std::sync::Arc;

use super::disk_cache::DiskCache;
use crate::Result;
use crate::file::Digest;
use crate::plan::{Plan, Section};
use crate::properties::Properties;

/// Edited kernels would otherwise pile up. Those that were learned first give way.
const MAX_KERNELS: usize = 256;

pub(crate) struct Learned {
    cache: Arc<DiskCache>,
    key: Digest,
}

impl Learned {
    /// What this executable learns on this model of device, starting from this section of a plan.
    pub fn new(cache: Arc<DiskCache>, device: &Properties, planned: Option<&Section>) -> Self {
        let program = std::env::current_exe().unwrap_or_default();
        let key = Digest::of(&("learned", program.as_os_str().as_encoded_bytes(), &device.name, planned));
        Self { cache, key }
    }

    pub fn load(&self) -> Option<Section> {
        self.cache.read(self.key, Plan::load)?.sections.pop()
    }

    /// Replaces what is kept, whole, so that of several processes the last to end decides.
    pub fn save(&self, mut section: Section) -> Result<()> {
        let learned = section.kernels.iter().filter(|kernel| !kernel.is_profiled()).count();
        let mut excess = learned.saturating_sub(MAX_KERNELS);
        section.kernels.retain(|kernel| {
            let is_dropped = excess > 0 && !kernel.is_profiled();
            excess -= usize::from(is_dropped);
            !is_dropped
        });
        let plan = Plan { sections: vec![section], ..Plan::default() };
        self.cache.write(self.key, |path| plan.save(path))
    }
}
