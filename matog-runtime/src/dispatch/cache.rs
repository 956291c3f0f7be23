//! The units of one kernel with one signature, each generated and compiled once.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;

use super::repeats::Repeats;
use super::textures::check_texture_support;
use super::variables::Globals;
use crate::codegen::{self, Unit};
use crate::file::Digest;
use crate::layout::{Layout, Mapping};
use crate::services::{Code, Context};
use crate::variant::{Build, Call, Folding, Held, LaunchShape, Program, Scalars, Settings, VerifiedBlock};
use crate::{Error, Result};

/// One unit of a kernel, and what its launches would otherwise work out each time.
pub(super) struct Entry {
    /// The place of the general code among the cache's entries.
    pub index: usize,
    pub build: Build,
    pub code: Arc<Code>,
    /// For each array, the groups that the entry takes a pointer to.
    pub roots: Vec<Vec<usize>>,
    pub globals: OnceLock<Result<Globals>>,
    /// The special code that stands in for this general code.
    pub specials: Mutex<Vec<Arc<Entry>>>,
    /// Whether this special code could be loaded.
    pub is_usable: OnceLock<bool>,
    /// Of the first launch that needed it.
    call: Call,
    pub settings: Settings,
}

/// A variant that is permitted for a call. Its code may not be compiled yet.
pub(crate) struct Prepared {
    pub(super) shape: LaunchShape,
    pub(super) entry: Arc<Entry>,
    pub(super) folding: Folding,
    /// The settings that were asked for do not suit the call, so it has the defaults.
    pub is_substitute: bool,
}

impl Prepared {
    pub fn code(&self) -> &Arc<Code> {
        &self.entry.code
    }
}

pub(crate) struct VariantCache {
    pub context: Arc<Context>,
    pub program: Arc<Program>,
    /// What the plan knows the kernel and its arguments' types by.
    pub signature: Digest,
    /// The distinct arrays that the kernel can take only in one layout.
    pub held: Vec<Held>,
    first_settings: Settings,
    /// `Some` if the plan has a profile of the kernel. The policy then asks only for settings that were verified.
    verified_blocks: Option<Vec<VerifiedBlock>>,
    entries: Mutex<Vec<Arc<Entry>>>,
    /// The index of the entry that ran last.
    latest: AtomicUsize,
    pub(super) repeats: Mutex<Repeats>,
    pub(super) may_fold_unverified: bool,
}

impl VariantCache {
    /// Fails if the call's arguments cannot be the kernel's.
    pub fn new(context: Arc<Context>, program: &Arc<Program>, call: &Call) -> Result<Self> {
        check_texture_support(context.properties().backend, call)?;
        let program = program.for_call(call)?;
        program.check(call)?;
        program.check_fields(call)?;
        let signature = context.tuning.signature(&program, call);
        let profiled = context.tuning.kernel_plan(signature).filter(|plan| plan.is_profiled());
        Ok(Self {
            signature,
            held: program.held_arrays(call)?,
            repeats: Mutex::new(match profiled {
                Some(plan) => Repeats::new(plan.repeating, plan.verified_constants.clone()),
                None => Repeats::new(Scalars::MAX, Vec::new()),
            }),
            verified_blocks: profiled.map(|plan| plan.verified_blocks()),
            may_fold_unverified: program.may_fold_unverified(context.properties()),
            first_settings: program.first_settings(),
            context,
            program,
            entries: Mutex::default(),
            latest: 0.into(),
        })
    }

    /// Whether a profile has checked the kernel's variants.
    pub fn is_profiled(&self) -> bool {
        self.verified_blocks.is_some()
    }

    /// These layouts, but for those of the arrays that the kernel can take only in one.
    pub fn runnable(&self, call: &Call, mut layouts: Vec<Layout>) -> Vec<Layout> {
        for held in &self.held {
            layouts[held.array] = held.mapping(call).layout.clone();
        }
        layouts
    }

    /// The variant with these settings, if the call permits them.
    pub fn prepare(&self, call: &Call, mappings: &[&Mapping], settings: &Settings) -> Result<Prepared> {
        let shape = self.program.shape(call, settings, self.context.properties())?;
        self.find_or_generate(call, mappings, settings, shape)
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
            None => self.program.unverified_shape(call, settings, &self.first_settings, device),
        };
        shape.map(|shape| self.find_or_generate(call, mappings, settings, shape)).transpose()
    }

    /// The variant with the kernel's defaults.
    pub fn prepare_default(&self, call: &Call, mappings: &[&Mapping]) -> Result<Prepared> {
        let device = self.context.properties();
        if let Ok(shape) = self.program.try_shape(call, &self.first_settings, device) {
            return self.find_or_generate(call, mappings, &self.first_settings, shape);
        }
        let mut base = self.first_settings.clone();
        let shape = self.program.fit(&mut base, call, device)?;
        self.find_or_generate(call, mappings, &base, shape)
    }

    /// The [tuned](Self::prepare_tuned) variant, or else the one with the defaults.
    pub fn prepare_or_default(
        &self,
        call: &Call,
        mappings: &[&Mapping],
        settings: Option<&Settings>,
    ) -> Result<Prepared> {
        let Some(settings) = settings else { return self.prepare_default(call, mappings) };
        match self.prepare_tuned(call, mappings, settings)? {
            Some(prepared) => Ok(prepared),
            None => Ok(Prepared { is_substitute: true, ..self.prepare_default(call, mappings)? }),
        }
    }

    fn find_or_generate(
        &self,
        call: &Call,
        mappings: &[&Mapping],
        settings: &Settings,
        shape: LaunchShape,
    ) -> Result<Prepared> {
        let build = self.program.build(call, mappings, settings, &shape, self.context.properties())?;
        self.find_or_add(call, mappings, settings, shape, build)
    }

    #[inline]
    pub(super) fn find_or_add(
        &self,
        call: &Call,
        mappings: &[&Mapping],
        settings: &Settings,
        shape: LaunchShape,
        mut build: Build,
    ) -> Result<Prepared> {
        let folding = std::mem::take(&mut build.folding);
        let mut entries = self.entries.lock();
        let latest = entries.get(self.latest.load(Ordering::Relaxed));
        if let Some(entry) = latest.into_iter().chain(&*entries).find(|entry| entry.build == build) {
            return Ok(Prepared { shape, entry: entry.clone(), folding, is_substitute: false });
        }
        let entry = self.generate(entries.len(), call, mappings, settings, build)?;
        entries.push(entry.clone());
        Ok(Prepared { shape, entry, folding, is_substitute: false })
    }

    pub(super) fn generate(
        &self,
        index: usize,
        call: &Call,
        mappings: &[&Mapping],
        settings: &Settings,
        build: Build,
    ) -> Result<Arc<Entry>> {
        let streams = codegen::streams(&self.program, call, mappings, &build);
        Ok(Arc::new(Entry {
            index,
            code: Code::new(codegen::generate(&self.program, call, &build)?),
            build,
            roots: streams.into_iter().map(|streams| streams.roots).collect(),
            globals: OnceLock::new(),
            specials: Mutex::default(),
            is_usable: OnceLock::new(),
            call: call.clone(),
            settings: settings.clone(),
        }))
    }

    pub(super) fn mark_latest(&self, entry: &Entry) {
        self.latest.store(entry.index, Ordering::Relaxed);
    }

    /// The code that a launch like the latest would need, if the arrays at some positions had other layouts.
    pub fn code_after(&self, changes: &[(usize, Layout)]) -> Option<Arc<Code>> {
        let latest = self.entries.lock().get(self.latest.load(Ordering::Relaxed))?.clone();
        let mut layouts = Vec::from_iter(latest.build.arrays.iter().map(|access| access.layout.clone()));
        for (position, layout) in changes {
            layouts[*position] = layout.clone();
        }
        let mappings = latest.call.mappings(&self.runnable(&latest.call, layouts)).ok()?;
        let prepared = self.prepare(&latest.call, &Vec::from_iter(&mappings), &latest.settings).ok()?;
        Some(prepared.code().clone())
    }

    /// Compiles the variant unless that has been done. An error is the compiler's own.
    pub fn compile(&self, prepared: &Prepared) -> Result<()> {
        self.context.loader.load(prepared.code())?;
        Ok(())
    }

    /// Spends more compiles on saying why the variant does not compile.
    pub fn explain(&self, call: &Call, prepared: &Prepared, error: Error) -> Error {
        let Ok(compiler) = self.context.driver.compiler() else { return error };
        let try_compile = |unit: &Unit| compiler.compile(unit).err();
        codegen::explain(&self.program, call, &prepared.entry.build, &try_compile, error)
    }
}
