//! What the profiler replays a launch with.

use super::handle::Kernel;
use super::launch::Launch;
use crate::Result;
use crate::dispatch::{Prepared, VariantCache};
use crate::layout::{Layout, Mapping};
use crate::raw_array::RawArray;
use crate::variant::{Call, Program, Settings, Variant};

/// The variant with these settings, and with the constants that the capture has.
fn prepare(
    variants: &VariantCache,
    call: &Call,
    mappings: &[&Mapping],
    settings: &Settings,
) -> Result<Prepared> {
    let mut prepared = variants.prepare(call, mappings, settings)?;
    variants.specialise_captured(call, mappings, &mut prepared)?;
    Ok(prepared)
}

#[doc(hidden)]
impl Kernel {
    pub fn program(&self) -> &Program {
        &self.program
    }

    /// How it runs as the reference of a kernel that has this call and these layouts.
    ///
    /// An unchanged kernel may take through plain pointers what its port takes in any layout, and those need no `const`.
    pub fn as_reference(&self, call: &Call, layouts: &[Layout]) -> Result<(Call, Variant)> {
        let mut call = call.clone();
        for operand in &mut call.operands {
            operand.allow_non_const();
        }
        let variants = &self.launcher(&call)?.variants;
        let settings = variants.program.base(&call, variants.context.properties())?;
        let layouts = variants.runnable(&call, layouts.to_vec());
        Ok((call, Variant { layouts, settings }))
    }

    pub fn compile_variant(&self, call: &Call, variant: &Variant) -> Result<()> {
        let variants = &self.launcher(call)?.variants;
        let mappings = call.mappings(&variant.layouts)?;
        variants.compile(&prepare(variants, call, &Vec::from_iter(&mappings), &variant.settings)?)
    }

    /// The leaves of each distinct array that the kernel reads or writes.
    pub fn touched(&self, call: &Call, settings: &Settings) -> Result<Vec<Vec<usize>>> {
        self.launcher(call)?.variants.touched(call, settings)
    }

    /// Runs the call on arrays as they are laid out. If the order of its blocks alternates, they are reversed.
    ///
    /// # Safety
    ///
    /// The arrays are distinct, are this device's, and have the call's shapes. [`Self::launch`]'s
    /// conditions hold.
    pub unsafe fn launch_with(&self, call: &Call, arrays: &[&RawArray], settings: &Settings) -> Result<()> {
        // SAFETY: the caller's.
        unsafe { self.launch_in_direction(call, arrays, settings, true) }
    }

    /// Runs the call as the launch before one whose blocks are reversed, which is from the first block.
    ///
    /// # Safety
    ///
    /// As for [`Self::launch_with`].
    pub unsafe fn launch_before(&self, call: &Call, arrays: &[&RawArray], settings: &Settings) -> Result<()> {
        // SAFETY: the caller's.
        unsafe { self.launch_in_direction(call, arrays, settings, false) }
    }

    /// # Safety
    ///
    /// As for [`Self::launch_with`].
    unsafe fn launch_in_direction(
        &self,
        call: &Call,
        arrays: &[&RawArray],
        settings: &Settings,
        is_reversed: bool,
    ) -> Result<()> {
        let variants = &self.launcher(call)?.variants;
        let launch = Launch::lock(variants, call, arrays);
        let prepared = prepare(variants, call, &launch.mappings(), settings)?;
        variants.context.queue.set_direction(!is_reversed);
        // SAFETY: the caller's, and the variant is prepared for these locked arrays.
        unsafe { variants.run(call, &prepared, &launch.buffers(), &mut None) }
    }
}
