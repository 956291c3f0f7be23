//! Generates a kernel's unit in the language of its source.

use super::entry::Generator;
use super::maps::Streams;
#[cfg(feature = "opencl")]
use super::opencl;
use super::unit::Unit;
use crate::Result;
use crate::layout::Mapping;
use crate::properties::Properties;
use crate::variant::{Build, Call, Folding, Program, Variant};

/// The unit that runs a kernel.
pub(crate) fn generate(program: &Program, call: &Call, build: &Build) -> Result<Unit> {
    program.analysis.check_signature(&build.parameters)?;
    match program.spec.language() {
        #[cfg(feature = "opencl")]
        crate::source::Language::OpenCl => opencl::unit(program, call, build),
        _ => Generator::for_launch(program, call, build)?.unit(),
    }
}

/// The pointers through which that unit's entry takes each array.
#[cfg_attr(not(feature = "opencl"), expect(unused_variables, reason = "only OpenCL needs the program"))]
pub(crate) fn streams(program: &Program, call: &Call, mappings: &[&Mapping], build: &Build) -> Vec<Streams> {
    #[cfg(feature = "opencl")]
    if program.spec.language() == crate::source::Language::OpenCl {
        return opencl::streams(program, call, mappings);
    }
    let of_array =
        |id: usize| Streams::of_argument(mappings[id], call.arrays[id].writable, &build.arrays[id]);
    (0..mappings.len()).map(of_array).collect()
}

impl Program {
    /// The general unit of a variant on some device, which need not be at hand.
    pub fn unit(&self, call: &Call, variant: &Variant, device: &Properties) -> Result<Unit> {
        Ok(self.units(call, variant, device)?.swap_remove(0))
    }

    /// The general unit, and then the special one for a captured call if the variant asks for it.
    pub fn units(&self, call: &Call, variant: &Variant, device: &Properties) -> Result<Vec<Unit>> {
        let mappings = call.mappings(&variant.layouts)?;
        let shape = self.shape(call, &variant.settings, device)?;
        let mut build = self.build(call, &Vec::from_iter(&mappings), &variant.settings, &shape, device)?;
        let mut units = vec![generate(self, call, &build)?];
        if build.folding != Folding::None {
            build.folded = Some(self.folded_as_captured(call, build.folding, &shape));
            units.push(generate(self, call, &build)?);
        }
        Ok(units)
    }
}
