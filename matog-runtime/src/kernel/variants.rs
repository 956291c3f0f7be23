//! Compiles and runs the variants of one kernel with one signature.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;

use super::shape::Shape;
use super::symbols::Copies;
use super::{Call, Operand, Program, Settings, Window};
use crate::adapt::TimingRequest;
use crate::array::Storage as Stored;
use crate::backend::{Address, Parameters};
use crate::codegen::{Build, Storage, Streams, constant_symbol, explain, generate, probe_symbol, streams};
use crate::device::{Code, Context};
use crate::layout::{Geometry, Layout, Mapping, Spacing};
use crate::plan::{KernelPlan, Size};
use crate::schema::Schema;
use crate::source::tokens::tokenize;
use crate::{Error, ErrorKind, Result};

/// One unit of a kernel, and what its launches would otherwise work out each time.
struct Entry {
    index: usize,
    build: Build,
    code: Arc<Code>,
    /// For each array, the groups that the entry takes a pointer to.
    roots: Vec<Vec<usize>>,
    globals: OnceLock<Result<Globals>>,
    /// The first launch that needed it.
    origin: (Call, Settings),
}

/// What a module holds in its own memory.
struct Globals {
    /// The arrays that are copied to constant memory, and where to.
    buffers: Vec<(usize, Address)>,
    variables: Copies,
}

/// A variant that is permitted for a call. Its code may not be compiled yet.
pub(super) struct Prepared {
    shape: Shape,
    entry: Arc<Entry>,
}

impl Prepared {
    pub fn code(&self) -> &Arc<Code> {
        &self.entry.code
    }
}

pub(super) struct Variants {
    pub context: Arc<Context>,
    pub program: Arc<Program>,
    /// See [`Program::first`].
    first: Settings,
    /// `Some` if the plan has a profile of it. The policy then asks only for settings that were verified.
    verified_blocks: Option<Vec<(usize, Size)>>,
    known: Mutex<Vec<Arc<Entry>>>,
    /// The index of the entry that ran last.
    latest: AtomicUsize,
}

impl Variants {
    pub fn new(context: Arc<Context>, program: Arc<Program>, call: &Call) -> Self {
        let planned = context.plan.as_ref().and_then(|plan| plan.kernel(call.signature(program.id)));
        Self {
            verified_blocks: planned.filter(|plan| plan.is_profiled()).map(KernelPlan::verified_blocks),
            first: program.first(call),
            context,
            program,
            known: Mutex::default(),
            latest: 0.into(),
        }
    }

    /// The variant with these settings, if the call permits them.
    pub fn prepare(&self, call: &Call, mappings: &[&Mapping], settings: &Settings) -> Result<Prepared> {
        self.finish(call, mappings, settings, self.program.shape(call, settings, self.context.properties())?)
    }

    /// The variant with settings that the policy asks for, if the call permits them and they keep its result.
    pub fn prepare_tuned(
        &self,
        call: &Call,
        mappings: &[&Mapping],
        settings: &Settings,
    ) -> Result<Option<Prepared>> {
        let device = self.context.properties();
        let shape = match &self.verified_blocks {
            Some(verified) => self.program.verified_shape(call, settings, verified, device),
            None => self.program.unverified_shape(call, settings, &self.first, device),
        };
        shape.map(|shape| self.finish(call, mappings, settings, shape)).transpose()
    }

    /// The [tuned](Self::prepare_tuned) variant, or else the one with the defaults. Also says whether it is the
    /// one that was asked for.
    pub fn prepare_or_default(
        &self,
        call: &Call,
        mappings: &[&Mapping],
        settings: Option<&Settings>,
    ) -> Result<(Prepared, bool)> {
        let device = self.context.properties();
        if let Some(settings) = settings
            && let Some(prepared) = self.prepare_tuned(call, mappings, settings)?
        {
            return Ok((prepared, true));
        }
        if let Ok(shape) = self.program.try_shape(call, &self.first, device) {
            return Ok((self.finish(call, mappings, &self.first, shape)?, settings.is_none()));
        }
        let mut base = self.first.clone();
        let shape = self.program.fit(&mut base, call, device)?;
        Ok((self.finish(call, mappings, &base, shape)?, settings.is_none()))
    }

    fn finish(
        &self,
        call: &Call,
        mappings: &[&Mapping],
        settings: &Settings,
        shape: Shape,
    ) -> Result<Prepared> {
        let build = self.program.build(call, mappings, settings, &shape, self.context.properties().gpu)?;
        let mut known = self.known.lock();
        let latest = known.get(self.latest.load(Ordering::Relaxed));
        if let Some(entry) = latest.into_iter().chain(&*known).find(|entry| entry.build == build) {
            return Ok(Prepared { shape, entry: entry.clone() });
        }
        let roots = streams(&self.program, call, mappings).into_iter().map(|streams| streams.roots);
        let entry = Arc::new(Entry {
            index: known.len(),
            code: Code::new(generate(&self.program, call, &build)?),
            build,
            roots: roots.collect(),
            globals: OnceLock::new(),
            origin: (call.clone(), settings.clone()),
        });
        known.push(entry.clone());
        Ok(Prepared { shape, entry })
    }

    /// The code that a launch like the latest would need, if the arrays at some positions had other layouts.
    pub fn anticipate(&self, changes: &[(usize, Layout)]) -> Option<Arc<Code>> {
        let latest = self.known.lock().get(self.latest.load(Ordering::Relaxed))?.clone();
        let mut layouts = Vec::from_iter(latest.build.arrays.iter().map(|used| used.layout.clone()));
        changes.iter().for_each(|(position, layout)| layouts[*position] = layout.clone());
        let (call, settings) = &latest.origin;
        Some(
            self.prepare(call, &Vec::from_iter(&call.mappings(&layouts).ok()?), settings)
                .ok()?
                .code()
                .clone(),
        )
    }

    /// Compiles the variant unless that has been done. An error is the compiler's own.
    pub fn compile(&self, prepared: &Prepared) -> Result<()> {
        self.context.loader.load(prepared.code()).map(drop)
    }

    /// Spends more compiles on saying why the variant does not compile.
    pub fn explain(&self, call: &Call, prepared: &Prepared, error: Error) -> Error {
        match self.context.driver.compiler() {
            Ok(compiler) => explain(&self.program, call, &prepared.entry.build, compiler, error),
            Err(_) => error,
        }
    }

    /// Queues the launch. The ticket is taken if the launch is timed.
    ///
    /// # Safety
    ///
    /// The variant was prepared for this call and these arrays' mappings, and
    /// [`Kernel::launch`](crate::Kernel::launch)'s conditions hold.
    pub unsafe fn run(
        &self,
        call: &Call,
        prepared: &Prepared,
        arrays: &[&Stored],
        ticket: &mut Option<TimingRequest>,
    ) -> Result<()> {
        let Prepared { shape, entry } = prepared;
        let module = self.context.loader.load(&entry.code)?;
        let Some(grid) = shape.grid else { return Ok(()) };
        self.latest.store(entry.index, Ordering::Relaxed);
        let is_constant = |&array: &usize| matches!(entry.build.arrays[array].storage, Storage::Constant(_));
        let mut parameters = Parameters::default();
        for (i, (stored, array)) in arrays.iter().zip(&call.arrays[..call.passed()]).enumerate() {
            for &group in entry.roots[i].iter().filter(|_| !is_constant(&i)) {
                parameters.push_address(
                    stored.address() + stored.mapping.group_start(&stored.geometry, group) as u64,
                );
            }
            parameters.push_words(frame(&array.extents, array.spare, &stored.geometry, Spacing::GLOBAL));
        }
        for operand in &call.operands {
            match operand {
                Operand::Value(_, bytes) => parameters.push(bytes),
                Operand::Array(_, Window { range: Some(range), .. }) => parameters.push_words(*range),
                Operand::Array(..) => {}
            }
        }
        for (offset, extents, geometry) in &shape.shared {
            parameters.push_words([offset / 16]);
            parameters.push_words(frame(extents, 0, geometry, Spacing::SHARED));
        }
        let missing = || Error::new(ErrorKind::Compile, "its constant buffer is missing");
        let buffer = |array| Ok((array, module.symbol(&constant_symbol(array))?.ok_or_else(missing)?));
        let globals = entry.globals.get_or_init(|| {
            let buffers = (0..arrays.len()).filter(is_constant).map(buffer).collect::<Result<_>>()?;
            Ok(Globals { buffers, variables: Copies::find(&self.context, &self.program, call, module)? })
        });
        let Globals { buffers, variables } = globals.as_ref().map_err(Error::clone)?;
        variables.check(call)?;
        // Another thread's copy must not come between this one's and its launch.
        let _filling = (!buffers.is_empty() || !variables.is_empty()).then(|| entry.code.constants.lock());
        let is_first = entry.code.is_first_launch();
        self.context.sampled(ticket.take_if(|_| !is_first), || {
            let filled = buffers.iter().map(|&(array, buffer)| (arrays[array], buffer));
            for (stored, buffer) in filled.filter(|(stored, _)| stored.geometry.bytes > 0) {
                // SAFETY: the buffer was declared with at least the array's size.
                unsafe { self.context.driver.copy(buffer, stored.address(), stored.geometry.bytes) }?;
            }
            // SAFETY: the parameters are in the generator's order, and the caller vouches for the rest.
            unsafe {
                variables.around(&*self.context.driver, call, arrays, || module.launch(&grid, &parameters))
            }
        })
    }

    /// The leaves of each array that the optimised code reads or writes.
    pub fn touched(&self, call: &Call, settings: &Settings) -> Result<Vec<Vec<usize>>> {
        let mappings = call.mappings(&vec![Layout::soa(); call.arrays.len()])?;
        let shape = self.program.shape(call, settings, self.context.properties())?;
        let gpu = self.context.properties().gpu;
        let mut build = self.program.build(call, &Vec::from_iter(&mappings), settings, &shape, gpu)?;
        build.arrays.iter_mut().for_each(|used| used.storage = Storage::Probe);
        let unit = generate(&self.program, call, &build)?;
        let assembly = match self.context.driver.compiler()?.assembly(&unit) {
            Err(error) if error.kind() == ErrorKind::Unsupported => {
                return Ok(call.arrays.iter().map(|array| named(&array.schema, unit.user_text())).collect());
            }
            assembly => assembly?,
        };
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

/// The leaves whose fields a text names, which is a guess at those that it touches.
fn named(schema: &Schema, text: &str) -> Vec<usize> {
    let words = tokenize(text);
    let is_named = |field: &str| {
        words.iter().any(|word| word.text == field || word.text.ends_with(&format!("_{field}")))
    };
    let fields = schema.fields().into_iter().filter(|(field, _)| is_named(field));
    fields.flat_map(|(_, leaves)| leaves).collect()
}

/// The words of a `matog::Frame`.
fn frame<'a>(
    extents: &'a [usize],
    spare: usize,
    geometry: &'a Geometry,
    spacing: Spacing,
) -> impl Iterator<Item = usize> + 'a {
    let dimensions = extents.iter().chain(&geometry.strides[..extents.len()]);
    [geometry.capacity, spacing.gap].into_iter().chain(dimensions.copied()).chain([spare])
}
