//! Turns a launch's layouts and settings into the [`Build`] that they need.

use std::sync::Arc;

use smallvec::SmallVec;

use super::build::{ArrayAccess, BlockOrder, Build, Elements, Folded, LoadOptions, MemorySpace};
use super::call::{Call, PerArray};
use super::constants::{Constants, Folding};
use super::knobs::{Subject, apply_named_knobs};
use super::program::Program;
use super::settings::Settings;
use super::shape::LaunchShape;
use crate::Result;
use crate::error::ensure;
use crate::layout::Mapping;
use crate::properties::Properties;

/// No tile is wider.
const MAX_ROW_ALIGNMENT: usize = 128;

impl Program {
    pub(crate) fn build(
        &self,
        call: &Call,
        mappings: &[&Mapping],
        settings: &Settings,
        shape: &LaunchShape,
        device: &Properties,
    ) -> Result<Build> {
        ensure!(mappings.len() == call.arrays.len(), "the layouts are for another kernel");
        let subject = Subject { program: self, call, device };
        let usage = self.analysis.usage_with(&settings.parameters);
        let walk = if usage.waits() { 1 } else { self.walk(mappings, shape, device) };
        let threads = shape.grid.map_or(0, |grid| u64::from(grid.blocks[0]) * u64::from(grid.threads[0]));
        let mut build = Build {
            arrays: PerArray::new(),
            parameters: settings.parameters.clone(),
            shared: settings.shared.clone(),
            block: usage.block_constants.then_some(shape.block),
            walk,
            many_threads: threads > 1 << 30,
            compiler_options: SmallVec::new(),
            load_options: LoadOptions::default(),
            is_gpu: device.gpu,
            bounds: None,
            elements: Elements::ONE,
            order: BlockOrder::Forward,
            folding: Folding::None,
            folded: None,
            is_traced: false,
        };
        let mut bytes = PerArray::new();
        let mut row_alignments = PerArray::new();
        for (index, (array, mapping)) in call.arrays.iter().zip(mappings).enumerate() {
            let geometry = mapping.geometry(&array.allocated())?;
            let outer = &mapping.order[..mapping.rank() - 1];
            let row_starts = outer.iter().map(|&dimension| geometry.strides[dimension]);
            let starts =
                row_starts.fold(mapping.padding.offset | MAX_ROW_ALIGNMENT, |all, start| all | start);
            let row_alignment = if mapping.has_bricks() { 1 } else { 1 << starts.trailing_zeros() };
            build.arrays.push(ArrayAccess {
                layout: mapping.layout.clone(),
                space: if subject.can_cache(index) { MemorySpace::Cached } else { MemorySpace::Global },
                narrow: false,
                walked: walk > 1 && row_alignment >= walk,
                adjacent: 1,
            });
            bytes.push(geometry.bytes);
            row_alignments.push(row_alignment);
        }
        apply_named_knobs(&subject, &settings.named, shape, &bytes, &row_alignments, &mut build)?;
        Ok(build)
    }

    /// What special code for launches of this shape has as constants.
    #[inline]
    pub(crate) fn folded(&self, constants: Arc<Constants>, shape: &LaunchShape, is_verified: bool) -> Folded {
        // A grid that is given may depend on an argument that changes.
        let grid = shape.grid.filter(|_| self.grid.is_none()).map(|grid| grid.blocks);
        Folded { constants, block: shape.block, grid, is_verified }
    }

    /// The same for a captured launch, whose output a profile compares.
    pub(crate) fn folded_as_captured(&self, call: &Call, folding: Folding, shape: &LaunchShape) -> Folded {
        self.folded(Arc::new(Constants::new(call, call.repeating, folding)), shape, true)
    }

    /// See [`Build::walk`]. Only a CPU walks through tiles, and only with the accessors of CUDA C++.
    fn walk(&self, mappings: &[&Mapping], shape: &LaunchShape, device: &Properties) -> usize {
        if device.gpu || !self.is_cuda() {
            return 1;
        }
        let widths = mappings.iter().flat_map(|mapping| &mapping.groups).map(|group| group.width);
        match widths.filter(|&width| width > 1).min() {
            Some(narrowest) => narrowest.min(1 << shape.block[0].trailing_zeros()),
            None => 1,
        }
    }
}
