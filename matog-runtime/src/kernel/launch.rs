//! One launch: converts the arrays for which that pays, picks the settings, and runs.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, MutexGuard};

use super::variants::{Prepared, Variants};
use super::{Call, Program};
use crate::adapt::{Situation, Use};
use crate::array::{RawArray, State};
use crate::device::Context;
use crate::file::Digest;
use crate::layout::Mapping;
use crate::plan::{Section, SitePlan};
use crate::{Adapt, ErrorKind, Result};

/// A kernel with the types of its arguments.
pub(super) struct Launcher {
    /// A call of those types.
    pub example: Call,
    pub variants: Variants,
    signature: Digest,
    launched: AtomicBool,
}

impl Launcher {
    pub fn new(context: &Arc<Context>, program: &Arc<Program>, call: &Call) -> Result<Self> {
        program.check(call)?;
        Ok(Self {
            example: call.clone(),
            variants: Variants::new(context.clone(), program.clone()),
            signature: call.signature(program.id),
            launched: AtomicBool::new(false),
        })
    }

    /// # Safety
    ///
    /// `arrays` are those of the call, and [`Kernel::launch`](crate::Kernel::launch)'s conditions hold.
    pub unsafe fn launch(&self, call: &Call, arrays: &[&RawArray]) -> Result<()> {
        let Variants { context, program, .. } = &self.variants;
        let mut states = RawArray::lock_all(arrays);
        let plan = context.plan.as_ref().and_then(|plan| Some((plan, plan.site(self.signature, call)?)));
        if !self.launched.swap(true, Ordering::Relaxed) {
            self.look_ahead(call, plan.map(|(_, site)| site));
        }
        if let Some((section, site)) = plan {
            self.convert(call, arrays, &mut states, section, site);
        }
        let uses = (0..).map(|array| Use { signature: self.signature, array });
        states.iter_mut().zip(uses).for_each(|(state, used)| state.history.previous = Some(used));

        let mappings: Vec<_> = states.iter().map(|state| &*state.storage.mapping).collect();
        let stored: Vec<_> = states.iter().map(|state| &state.storage).collect();
        let planned = plan.and_then(|(_, site)| {
            let prepared = self.planned(call, site, &mappings);
            let compiled = prepared.and_then(|prepared| self.variants.compile(&prepared).map(|()| prepared));
            compiled.inspect_err(|error| self.log("runs with its default settings", error)).ok()
        });
        let default = || {
            let prepared =
                self.variants.prepare(call, &mappings, &program.base(call, context.properties())?)?;
            self.variants.compile_or_explain(call, &prepared).map(|()| prepared)
        };
        let is_planned = planned.is_some();
        let prepared = planned.map_or_else(default, Ok)?;
        if let Some(recorder) = &context.recorder {
            recorder.launch(program, call, arrays, &states);
        }
        // SAFETY: the caller's, and the variant was prepared for these locked arrays.
        let mut outcome = unsafe { self.variants.run(call, &prepared, &stored) };
        // The driver refused the settings, say for want of registers, so nothing has run.
        if let Some(error) =
            outcome.as_ref().err().filter(|error| is_planned && error.kind() == ErrorKind::Invalid)
        {
            self.log("runs with its default settings", error);
            // SAFETY: as above.
            outcome = unsafe { self.variants.run(call, &default()?, &stored) };
        }
        outcome.inspect(|()| context.count_launch(is_planned))
    }

    fn log(&self, what: &str, error: &crate::Error) {
        tracing::warn!(kernel = self.variants.program.spec.name, %error, "the kernel {what}");
    }

    fn planned(&self, call: &Call, site: &SitePlan, mappings: &[&Mapping]) -> Result<Prepared> {
        self.variants.prepare(call, mappings, site.settings(mappings))
    }

    /// Starts compiling the variants that the plan expects to run.
    fn look_ahead(&self, call: &Call, site: Option<&SitePlan>) {
        let Variants { context, program, .. } = &self.variants;
        if context.plan.is_some() && site.is_none() {
            let kernel = &program.spec.name;
            tracing::warn!(kernel, "the plan does not cover this source and these argument types");
        }
        let choices = site.iter().flat_map(|site| &site.choices);
        for choice in choices.filter(|choice| choice.scheduled && context.compiles_ahead()) {
            let prepared = call.mappings(&choice.variant.layouts).and_then(|mappings| {
                self.variants.prepare(call, &Vec::from_iter(&mappings), &choice.variant.settings)
            });
            if let Ok(prepared) = prepared {
                context.loader.is_ready_or_start(&prepared.code);
            }
        }
    }

    /// Converts each array whose expected saving exceeds the price. A failure leaves it as it is.
    fn convert(
        &self,
        call: &Call,
        arrays: &[&RawArray],
        states: &mut [MutexGuard<State>],
        section: &Section,
        site: &SitePlan,
    ) {
        let mut wanted = Vec::new();
        for (i, (state, costs)) in states.iter_mut().zip(&site.arrays).enumerate() {
            let State { storage, allowed, history, .. } = &mut **state;
            let family = &section.families[costs.family];
            let Some(current) = family.layouts.iter().position(|l| *l == storage.mapping.layout) else {
                continue;
            };
            let situation = Situation {
                costs,
                family,
                current,
                overhead: section.overhead / call.arrays[i].elements().max(1) as f64,
                permitted: &|layout| allowed.is_empty() || allowed.contains(&family.layouts[layout]),
            };
            wanted.extend(
                history.decide(&situation).map(|decision| (i, &family.layouts[decision.layout], decision)),
            );
        }
        if wanted.is_empty() {
            return;
        }
        let context = &self.variants.context;
        let mut layouts: Vec<_> = states.iter().map(|state| state.storage.mapping.layout.clone()).collect();
        wanted.iter().for_each(|(i, layout, _)| layouts[*i] = (*layout).clone());
        let mut attempt = || {
            let targets: Vec<_> = call.mappings(&layouts)?.into_iter().map(Arc::new).collect();
            let mappings: Vec<_> = targets.iter().map(|target| &**target).collect();
            let prepared = self.planned(call, site, &mappings).or_else(|_| {
                let base = self.variants.program.base(call, context.properties())?;
                self.variants.prepare(call, &mappings, &base)
            })?;
            let mut needed = vec![prepared.code];
            for (i, ..) in &wanted {
                needed.extend(context.converter.code(context, &targets[*i], &states[*i].storage.mapping));
            }
            // Counting, unlike `any`, starts every one that is missing.
            let missing = |code: &&Arc<_>| !context.loader.is_ready_or_start(code);
            if context.adapt == Adapt::Live && needed.iter().filter(missing).count() > 0 {
                return Ok(());
            }
            needed.iter().try_for_each(|code| context.loader.load(code).map(drop))?;
            for (i, layout, decision) in &wanted {
                let (array, from) = (arrays[*i], states[*i].storage.mapping.layout.clone());
                array.convert_locked(&mut states[*i], targets[*i].clone())?;
                let elements = array.len() as f64;
                let (saving, price) = (decision.saving * elements, decision.price * elements);
                tracing::info!(array = array.name, %from, to = %layout, reason = ?decision.reason, saving, price, "converted");
            }
            Ok(())
        };
        if let Err(error) = attempt() {
            self.log("keeps its arrays' layouts", &error);
        }
    }
}
