//! What the profiler replays a launch with.

use super::handle::Kernel;
use super::launch::Launch;
use crate::Result;
use crate::dispatch::{Prepared, VariantCache};
use crate::layout::{Accesses, Layout, Mapping};
use crate::raw_array::RawArray;
use crate::services::QueueId;
use crate::variant::{Call, Program, Settings, Variant};

/// The blocks that a replayed launch runs.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Blocks {
    /// All, from the first.
    Forward,
    /// All, from the last if the variant's order alternates.
    Reversed,
    /// About a share of them, or all where that would not be safe.
    Part {
        /// Where in the grid they lie, from 0 to 1.
        start: f64,
        /// From 0 to 1.
        share: f64,
    },
}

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

    /// The layouts in which it is traced: whole structs.
    pub fn traced_layouts(&self, call: &Call) -> Result<Vec<Layout>> {
        Ok(self.launcher(call)?.variants.runnable(call, vec![Layout::aos(); call.arrays.len()]))
    }

    pub fn compile_traced(&self, call: &Call, settings: &Settings) -> Result<()> {
        let variants = &self.launcher(call)?.variants;
        let mappings = call.mappings(&self.traced_layouts(call)?)?;
        variants.compile(&variants.prepare_traced(call, &Vec::from_iter(&mappings), settings)?)
    }

    /// Runs a few blocks on the CPU, and says how they use each array argument that has its traced layout.
    ///
    /// # Safety
    ///
    /// As for [`Self::launch_with`], and no other thread traces this kernel meanwhile.
    pub unsafe fn trace(
        &self,
        call: &Call,
        arrays: &[&RawArray],
        settings: &Settings,
    ) -> Result<Vec<Option<Accesses>>> {
        let variants = &self.launcher(call)?.variants;
        let launch = Launch::lock(variants, QueueId::FIRST, call, arrays);
        let prepared = variants.prepare_traced(call, &launch.mappings(), settings)?;
        // SAFETY: the caller's, and the variant is prepared for these locked arrays.
        unsafe { variants.trace(call, prepared, &launch.buffers()) }
    }

    /// Runs the call on arrays as they are laid out. If the order of its blocks alternates, they are reversed.
    ///
    /// # Safety
    ///
    /// The arrays are distinct, are this device's, and have the call's shapes. [`Self::launch`]'s
    /// conditions hold.
    pub unsafe fn launch_with(&self, call: &Call, arrays: &[&RawArray], settings: &Settings) -> Result<()> {
        // SAFETY: the caller's.
        unsafe { self.launch_blocks(call, arrays, settings, Blocks::Reversed) }.map(drop)
    }

    /// Runs these blocks of the call, and returns their share of the grid.
    ///
    /// # Safety
    ///
    /// As for [`Self::launch_with`].
    pub unsafe fn launch_blocks(
        &self,
        call: &Call,
        arrays: &[&RawArray],
        settings: &Settings,
        blocks: Blocks,
    ) -> Result<f64> {
        let variants = &self.launcher(call)?.variants;
        let launch = Launch::lock(variants, QueueId::FIRST, call, arrays);
        let mut prepared = prepare(variants, call, &launch.mappings(), settings)?;
        let share = match blocks {
            Blocks::Part { start, share } => variants.limit_to_part(&mut prepared, start, share),
            Blocks::Forward | Blocks::Reversed => 1.0,
        };
        variants.context.queues.set_direction(blocks != Blocks::Reversed);
        // SAFETY: the caller's, and the variant is prepared for these locked arrays.
        unsafe { variants.replay(call, &prepared, &launch.buffers()) }?;
        Ok(share)
    }
}
