//! Kernels that have a [choice](crate::Device::choice) as a parameter. Each combination of values is a kernel
//! of its own to the tuner, which may change nothing but the other parameters.

use std::sync::Arc;

use smallvec::SmallVec;

use super::{Kernel, KernelSpec};
use crate::Result;
use crate::file::Digest;

pub(super) type Values = SmallVec<[i64; 8]>;

impl KernelSpec {
    fn with(&self, values: impl IntoIterator<Item = i64>) -> Self {
        let mut spec = self.clone();
        for (name, value) in self.choices.iter().zip(values) {
            spec.parameters
                .iter_mut()
                .filter(|(own, _)| own == name)
                .for_each(|(_, values)| *values = vec![value]);
        }
        spec
    }

    /// What changes with an edit, and not with a choice.
    pub fn version(&self) -> Digest {
        Digest::of(&self.with(std::iter::repeat(0)))
    }
}

impl Kernel {
    /// The kernel for the values that this thread's regions have chosen, if it depends on any.
    #[inline]
    pub(super) fn chosen(&self) -> Result<Option<Arc<Self>>> {
        let spec = &self.program.spec;
        if spec.choices.is_empty() {
            return Ok(None);
        }
        let values = spec.choices.iter().map(|name| crate::region::number(&self.device.context, name));
        let values = values.collect::<Result<Values>>()?;
        let mut known = self.chosen.lock();
        if let Some((_, kernel)) = known.iter().find(|(own, _)| *own == values) {
            return Ok(Some(kernel.clone()));
        }
        let kernel = Arc::new(Self::from_spec(&self.device, spec.with(values.clone()))?);
        known.push((values, kernel.clone()));
        Ok(Some(kernel))
    }
}
