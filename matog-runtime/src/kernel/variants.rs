//! Compiles and runs the variants of one kernel with one signature.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use super::program::Shape;
use super::{Call, MemoryPath, Operand, Program, Settings};
use crate::array::Storage as Stored;
use crate::backend::Parameters;
use crate::codegen::{Build, Generator, Storage, Streams, Use, constant_symbol, explain, probe_symbol};
use crate::device::{Code, Context};
use crate::layout::{Geometry, Layout, Mapping, Spacing};
use crate::sync::lock;
use crate::{Result, error::ensure};

/// A module has 64 KiB of constant memory, and the kernel may need some itself.
pub const CONSTANT_BYTES: usize = 48 << 10;

/// A variant that is permitted for a call. Its code may not be compiled yet.
pub(super) struct Prepared {
    shape: Shape,
    build: Build,
    pub code: Arc<Code>,
}

pub(super) struct Variants {
    pub context: Arc<Context>,
    pub program: Arc<Program>,
    known: Mutex<HashMap<Build, Arc<Code>>>,
}

impl Variants {
    pub fn new(context: Arc<Context>, program: Arc<Program>) -> Self {
        Self { context, program, known: Mutex::default() }
    }

    fn build(&self, call: &Call, mappings: &[&Mapping], settings: &Settings, shape: &Shape) -> Result<Build> {
        ensure!(mappings.len() == call.arrays.len(), "the layouts are for another kernel");
        let (gpu, usage) = (self.context.properties().gpu, &self.program.analysis.usage);
        let widths = mappings.iter().flat_map(|mapping| &mapping.groups).map(|group| group.width);
        let narrowest = widths.filter(|&width| width > 1).min().filter(|_| !gpu && !usage.waits());
        let walk = narrowest.map_or(1, |width| width.min(1 << shape.block[0].trailing_zeros()));
        let mut room = CONSTANT_BYTES;
        let mut arrays = Vec::new();
        for ((array, mapping), path) in call.arrays.iter().zip(mappings).zip(&settings.paths) {
            let geometry = mapping.geometry(&array.extents)?;
            // Sizes are rounded so that nearby ones share their code.
            let buffer = geometry.bytes.next_multiple_of(4096);
            let storage = match path {
                _ if array.writable || !gpu => Storage::Global,
                MemoryPath::Plain => Storage::Global,
                MemoryPath::Constant if (1..=room).contains(&buffer) => {
                    room -= buffer;
                    Storage::Constant(buffer)
                }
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

    pub fn prepare(&self, call: &Call, mappings: &[&Mapping], settings: &Settings) -> Result<Prepared> {
        let shape = self.program.shape(call, settings, self.context.properties())?;
        let build = self.build(call, mappings, settings, &shape)?;
        let mut known = lock(&self.known);
        let code = match known.get(&build) {
            Some(code) => code.clone(),
            None => {
                let code = Code::new(Generator::new(&self.program, call, &build)?.unit());
                known.entry(build.clone()).or_insert(code).clone()
            }
        };
        Ok(Prepared { shape, build, code })
    }

    /// Compiles the variant unless that has been done. An error is the compiler's own.
    pub fn compile(&self, prepared: &Prepared) -> Result<()> {
        self.context.loader.load(&prepared.code).map(drop)
    }

    /// Compiles the variant, and spends more compiles on explaining a failure.
    pub fn compile_or_explain(&self, call: &Call, prepared: &Prepared) -> Result<()> {
        let Err(error) = self.compile(prepared) else { return Ok(()) };
        let generator = Generator::new(&self.program, call, &prepared.build)?;
        Err(explain(&generator, self.context.driver.compiler()?, error))
    }

    /// Queues the launch.
    ///
    /// # Safety
    ///
    /// The variant was prepared for this call and these arrays' mappings, and
    /// [`Kernel::launch`](crate::Kernel::launch)'s conditions hold.
    pub unsafe fn run(&self, call: &Call, prepared: &Prepared, arrays: &[&Stored]) -> Result<()> {
        let module = self.context.loader.load(&prepared.code)?;
        let Some(grid) = prepared.shape.grid else { return Ok(()) };
        let mut parameters = Parameters::default();
        let mut constants = Vec::new();
        for (i, (stored, array)) in arrays.iter().zip(&call.arrays).enumerate() {
            if let Storage::Constant(_) = prepared.build.arrays[i].storage {
                constants.push((module.symbol(&constant_symbol(i))?, stored));
            } else {
                for group in Streams::new(&stored.mapping, array.writable).roots {
                    let start = stored.mapping.group_start(&stored.geometry, group);
                    parameters.push_word(stored.address() + start as u64);
                }
            }
            parameters.push(&frame(&array.extents, &stored.geometry, Spacing::GLOBAL));
        }
        for operand in &call.operands {
            if let Operand::Value(_, bytes) = operand {
                parameters.push(bytes);
            }
        }
        for (offset, extents, geometry) in &prepared.shape.shared {
            parameters.push_word(*offset as u64 / 16);
            parameters.push(&frame(extents, geometry, Spacing::SHARED));
        }
        // Another thread's copy must not come between this one's and its launch.
        let _buffers = (!constants.is_empty()).then(|| lock(&prepared.code.constants));
        self.context.timed(|| {
            for (buffer, stored) in constants {
                // SAFETY: the buffer was declared with at least the array's size.
                unsafe { self.context.driver.copy(buffer, stored.address(), stored.geometry.bytes) }?;
            }
            // SAFETY: the parameters are in the generator's order, and the caller vouches for the rest.
            unsafe { module.launch(&grid, &parameters) }
        })
    }

    /// The leaves of each array that the optimised code reads or writes.
    pub fn touched(&self, call: &Call, settings: &Settings) -> Result<Vec<Vec<usize>>> {
        let mappings = call.mappings(&vec![Layout::soa(); call.arrays.len()])?;
        let shape = self.program.shape(call, settings, self.context.properties())?;
        let mut build = self.build(call, &Vec::from_iter(&mappings), settings, &shape)?;
        build.arrays.iter_mut().for_each(|used| used.storage = Storage::Probe);
        let unit = Generator::new(&self.program, call, &build)?.unit();
        let assembly = self.context.driver.compiler()?.assembly(&unit)?;
        // Directives, labels and comments name a symbol without using it.
        let is_instruction = |line: &&str| !line.starts_with(['.', '/', '#']) && !line.ends_with(':');
        let code: String = assembly.lines().map(str::trim).filter(is_instruction).collect();
        let leaves = |(i, (mapping, array)): (usize, (&Mapping, &super::ArrayShape))| {
            let streams = Streams::new(mapping, array.writable);
            let used =
                |&leaf: &usize| code.contains(&probe_symbol(i, streams.of_group[mapping.places[leaf].group]));
            (0..mapping.places.len()).filter(used).collect()
        };
        Ok(mappings.iter().zip(&call.arrays).enumerate().map(leaves).collect())
    }
}

/// The bytes of a `matog::Frame`.
fn frame(extents: &[usize], geometry: &Geometry, spacing: Spacing) -> Vec<u8> {
    let words = [&[geometry.capacity, spacing.gap], extents, &geometry.strides[..extents.len()]].concat();
    words.iter().flat_map(|&word| (word as u64).to_ne_bytes()).collect()
}
