//! The captures that a worker has read, and their kernels on one device.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result};
use matog_runtime::__profiler::{Call, Capture, Digest, Variant};
use matog_runtime::{Device, Kernel};
use parking_lot::Mutex;

use super::protocol::{SampleId, failure};
use crate::knobs::base_variant;

/// A sampled launch, without the contents of its arrays.
pub(super) struct Launch {
    pub kernel: Arc<Kernel>,
    pub reference: Option<Arc<Kernel>>,
    pub call: Call,
    pub base: Variant,
    /// The digest of each array's records.
    pub contents: Vec<Digest>,
}

impl Launch {
    pub fn signature(&self) -> Digest {
        self.call.signature(self.kernel.program().id)
    }
}

/// A capture, an index into its kernels, and whether that kernel's reference is meant.
type KernelKey = (PathBuf, usize, bool);

pub(super) struct Library {
    pub device: Device,
    captures: Mutex<HashMap<PathBuf, Arc<Capture>>>,
    kernels: Mutex<HashMap<KernelKey, Arc<Kernel>>>,
    /// The leaves that the kernel of each signature uses.
    touched: Mutex<HashMap<Digest, Vec<Vec<usize>>>>,
}

impl Library {
    pub fn new(device: Device) -> Self {
        Self { device, captures: Mutex::default(), kernels: Mutex::default(), touched: Mutex::default() }
    }

    fn capture(&self, id: &SampleId) -> Result<Arc<Capture>> {
        let mut captures = self.captures.lock();
        if !captures.contains_key(&id.capture) {
            captures.insert(id.capture.clone(), Arc::new(Capture::load(&id.capture)?));
        }
        Ok(captures[&id.capture].clone())
    }

    pub fn launch(&self, id: &SampleId) -> Result<Launch> {
        let capture = self.capture(id)?;
        let site = capture.sites.get(id.site).context("the capture has changed")?;
        let sample = site.samples.get(id.sample).context("the capture has changed")?;
        let mut kernels = self.kernels.lock();
        let mut built = |spec, is_reference| -> Result<Arc<Kernel>> {
            let key = (id.capture.clone(), site.kernel, is_reference);
            if !kernels.contains_key(&key) {
                kernels.insert(key.clone(), Arc::new(Kernel::from_spec(&self.device, Clone::clone(spec))?));
            }
            Ok(kernels[&key].clone())
        };
        let spec = &capture.kernels[site.kernel];
        let kernel = built(spec, false)?;
        let reference = spec.reference.as_deref().map(|reference| built(reference, true)).transpose()?;
        let base =
            base_variant(kernel.program(), &sample.call, &site.limits, self.device.driver().properties())?;
        Ok(Launch { kernel, reference, base, call: sample.call.clone(), contents: sample.contents.clone() })
    }

    /// The leaves of each array that the kernel's optimised code uses.
    pub fn touched(&self, launch: &Launch) -> Result<Vec<Vec<usize>>> {
        if let Some(known) = self.touched.lock().get(&launch.signature()) {
            return Ok(known.clone());
        }
        let touched =
            match launch.kernel.touched(&launch.call, &launch.base.settings).map_err(anyhow::Error::from) {
                // Only groupings are proposed from this, so tuning can do without. But the answer is stored, so a
                // failure of the machine must not pass for one.
                Err(error) if failure(&error).is_final() => Vec::new(),
                outcome => outcome?,
            };
        self.touched.lock().insert(launch.signature(), touched.clone());
        Ok(touched)
    }
}
