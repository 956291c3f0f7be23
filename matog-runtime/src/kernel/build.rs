//! What the code of a variant depends on.

use super::shape::Shape;
use super::{Call, MemoryPath, PerArray, Program, Settings, Variant};
use crate::Result;
use crate::backend::Properties;
use crate::codegen::{Build, Storage, Unit, Use, generate};
use crate::error::ensure;
use crate::layout::Mapping;
use crate::source::Language;

/// A module has 64 KiB of constant memory, and the kernel may need some itself.
pub const CONSTANT_BYTES: usize = 48 << 10;

impl Program {
    pub(super) fn build(
        &self,
        call: &Call,
        mappings: &[&Mapping],
        settings: &Settings,
        shape: &Shape,
        gpu: bool,
    ) -> Result<Build> {
        ensure!(mappings.len() == call.arrays.len(), "the layouts are for another kernel");
        // The accessors of OpenCL C have neither memory paths nor a CPU's walk through tiles.
        let usage = &self.analysis.usage;
        let is_cuda = self.spec.language() == Language::Cuda;
        let cpu = is_cuda && !gpu;
        let gpu = is_cuda && gpu;
        let widths = mappings.iter().flat_map(|mapping| &mapping.groups).map(|group| group.width);
        let narrowest = widths.filter(|&width| width > 1).min().filter(|_| cpu && !usage.waits());
        let walk = narrowest.map_or(1, |width| width.min(1 << shape.block[0].trailing_zeros()));
        // Equal shares, so that the code does not depend on the arrays' sizes. Variables need the room more.
        let constants = settings.paths.iter().filter(|&&path| path == MemoryPath::Constant).count();
        let share = CONSTANT_BYTES / constants.max(1) / 256 * 256;
        let has_room = self.analysis.symbols.iter().all(|symbol| symbol.writable);
        let mut arrays = PerArray::new();
        for ((array, mapping), path) in call.arrays.iter().zip(mappings).zip(&settings.paths) {
            let geometry = mapping.geometry(&array.allocated())?;
            let storage = match path {
                _ if array.writable || !gpu || arrays.len() >= call.passed() => Storage::Global,
                MemoryPath::Plain => Storage::Global,
                MemoryPath::Constant if has_room && geometry.bytes <= share => Storage::Constant(share),
                _ => Storage::Cached,
            };
            let outer = &mapping.order[..mapping.rank() - 1];
            arrays.push(Use {
                layout: mapping.layout.clone(),
                storage,
                narrow: gpu && settings.narrow && u32::try_from(geometry.bytes).is_ok(),
                walked: walk > 1 && outer.iter().all(|&dimension| geometry.strides[dimension] % walk == 0),
            });
        }
        let threads = shape.grid.map_or(0, |grid| u64::from(grid.blocks[0]) * u64::from(grid.threads[0]));
        Ok(Build {
            arrays,
            parameters: settings.parameters.clone(),
            shared: settings.shared.clone(),
            block: usage.block_constants.then_some(shape.block),
            walk,
            many_threads: threads > 1 << 30,
            carveout: settings.carveout.filter(|_| gpu),
        })
    }

    /// The unit of a variant on some device, which need not be at hand.
    pub fn unit(&self, call: &Call, variant: &Variant, device: &Properties) -> Result<Unit> {
        let mappings = call.mappings(&variant.layouts)?;
        let shape = self.shape(call, &variant.settings, device)?;
        let build = self.build(call, &Vec::from_iter(&mappings), &variant.settings, &shape, device.gpu)?;
        generate(self, call, &build)
    }
}
