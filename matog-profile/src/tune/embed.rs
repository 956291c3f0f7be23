//! Compiles all that the captured program needs under a plan, and puts it in the plan.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use anyhow::{Context, Result};
use matog_runtime::__profiler::{
    Call, Choice, Mapping, Plan, Schema, Toolchain, Unit, Variant, conversion_units,
};
use matog_runtime::Layout;
use rayon::prelude::*;

use super::FIXED;
use super::workload::{FamilyId, ProfiledSite, Workload, family_id};
use crate::interrupt;
use crate::knobs::base_variant;

/// The layouts that arrays of each family may get into.
#[derive(Default)]
struct Reach(BTreeMap<FamilyId, (Arc<Schema>, BTreeSet<Layout>)>);

impl Reach {
    fn add(&mut self, schema: &Arc<Schema>, extents: &[usize], layout: &Layout) -> Result<()> {
        let (_, layouts) =
            self.0.entry(family_id(schema, extents)).or_insert((schema.clone(), BTreeSet::new()));
        layouts.insert(Mapping::new(schema, extents.len(), layout)?.layout);
        Ok(())
    }

    fn add_all(&mut self, call: &Call, layouts: &[Layout]) -> Result<()> {
        call.arrays
            .iter()
            .zip(layouts)
            .try_for_each(|(array, layout)| self.add(&array.schema, &array.extents, layout))
    }

    fn covers(&self, call: &Call, layouts: &[Layout]) -> bool {
        let families = call.arrays.iter().map(|array| self.0.get(&family_id(&array.schema, &array.extents)));
        families.zip(layouts).all(|(family, layout)| family.is_some_and(|(_, known)| known.contains(layout)))
    }

    fn new(plan: &Plan, workload: &Workload) -> Result<Self> {
        let mut reach = Self::default();
        for declared in workload.runs.iter().flat_map(|run| &run.capture.declarations) {
            let schema = &declared.schema;
            let extents = &declared.extents;
            let born =
                plan.sections.iter().flat_map(|section| section.first_layouts(schema.id, extents.len()));
            let layouts = FIXED
                .iter()
                .flat_map(|text| text.parse())
                .chain(declared.layouts.iter().chain(born).cloned());
            layouts.into_iter().try_for_each(|layout| reach.add(schema, extents, &layout))?;
        }
        for site in &workload.sites {
            for (array, limit) in site.call.arrays.iter().zip(&site.limits) {
                limit.iter().try_for_each(|layout| reach.add(&array.schema, &array.extents, layout))?;
            }
            let mut scheduled = choices(plan, site).filter(|(_, choice)| choice.scheduled);
            scheduled.try_for_each(|(layouts, _)| reach.add_all(&site.call, &layouts))?;
        }
        Ok(reach)
    }
}

/// What any device's part of the plan may choose for a site's kernel.
fn choices<'a>(plan: &'a Plan, site: &'a ProfiledSite) -> impl Iterator<Item = (Vec<Layout>, &'a Choice)> {
    plan.sections.iter().flat_map(|section| {
        let choices = section
            .kernel(site.signature)
            .into_iter()
            .flat_map(|kernel| &kernel.sites)
            .flat_map(|site| &site.choices);
        let working = choices.filter(|choice| choice.seconds.is_finite());
        working.filter_map(|choice| Some((section.layouts(&site.call, choice)?, choice)))
    })
}

/// Each unit, and whether the program could not run without it.
fn units(plan: &Plan, workload: &Workload, toolchain: &Toolchain) -> Result<Vec<(Unit, bool)>> {
    let reach = Reach::new(plan, workload)?;
    let device = &toolchain.device;
    let mut units = Vec::new();
    for (&(_, rank), (schema, layouts)) in &reach.0 {
        let conversions = conversion_units(schema, rank, &Vec::from_iter(layouts.iter().cloned()), device)?;
        units.extend(conversions.into_iter().map(|unit| (unit, true)));
    }
    for site in &workload.sites {
        for call in site.samples.iter().map(|sample| &sample.call).chain([&site.call]) {
            let base = base_variant(&site.program, call, &site.limits, device)?;
            units.push((site.program.unit(call, &base, device)?, true));
            let mut variants = Vec::new();
            for text in FIXED {
                let mappings = call.mappings(&vec![text.parse()?; call.arrays.len()])?;
                variants.push(Variant {
                    layouts: mappings.into_iter().map(|m| m.layout).collect(),
                    ..base.clone()
                });
            }
            // Where a restriction refuses a choice's settings, the defaults run in its layouts.
            for (layouts, choice) in choices(plan, site).filter(|(layouts, _)| reach.covers(call, layouts)) {
                let settings = choice.settings.iter().chain([&base.settings]).cloned();
                variants.extend(settings.map(|settings| Variant { layouts: layouts.clone(), settings }));
            }
            let permitted =
                variants.iter().filter_map(|variant| site.program.unit(call, variant, device).ok());
            units.extend(permitted.map(|unit| (unit, false)));
        }
    }
    Ok(units)
}

/// Replaces the plan's code for the toolchain's architecture.
pub(super) fn embed(plan: &mut Plan, workload: &Workload, toolchain: &Toolchain) -> Result<()> {
    let mut distinct = BTreeMap::new();
    for (unit, is_needed) in units(plan, workload, toolchain)? {
        distinct.entry(toolchain.key(&unit)).or_insert((unit, false)).1 |= is_needed;
    }
    let architecture = &toolchain.device.architecture;
    eprintln!("compiling {} kernels for {architecture}", distinct.len());
    let image = |(key, (unit, is_needed)): (_, (Unit, bool))| {
        interrupt::check()?;
        match toolchain.compiler.compile(&unit) {
            Err(error) if !is_needed && error.kind() == matog_runtime::ErrorKind::Compile => Ok(None),
            image => Ok(Some((
                key,
                image.with_context(|| format!("kernel `{}` for {architecture}", unit.kernel))?,
            ))),
        }
    };
    let images: Vec<_> = distinct.into_par_iter().map(image).collect::<Result<_>>()?;
    let bundle = toolchain.bundle(images.into_iter().flatten());
    plan.code.retain(|other| (other.backend, &other.features) != (bundle.backend, &bundle.features));
    plan.code.push(bundle);
    Ok(())
}
