//! Compiles all that the captured program needs under a plan, and puts it in the plan.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use anyhow::{Context, Result};
use matog_runtime::__profiler::{
    Call, Choice, Mapping, Plan, Schema, Toolchain, Unit, Variant, conversion_units,
};
use matog_runtime::{ErrorKind, Layout};
use rayon::prelude::*;

use super::task::fixed_layouts;
use super::workload::{ArrayType, ProfiledSite, Workload};
use crate::interrupt;
use crate::knobs::base_variant;

/// The layouts that arrays of each type may get into under a plan.
#[derive(Default)]
struct ReachableLayouts {
    by_type: BTreeMap<ArrayType, (Arc<Schema>, BTreeSet<Layout>)>,
}

impl ReachableLayouts {
    fn new(plan: &Plan, workload: &Workload) -> Result<Self> {
        let mut reachable = Self::default();
        let fixed = fixed_layouts();
        for declared in workload.runs.iter().flat_map(|run| &run.capture.declarations) {
            let schema = &declared.schema;
            let extents = &declared.extents;
            let initial =
                plan.sections.iter().flat_map(|section| section.first_layouts(schema.id, extents.len()));
            for layout in fixed.iter().chain(&declared.layouts).chain(initial) {
                reachable.add(schema, extents, layout)?;
            }
        }
        for site in &workload.sites {
            for (array, limit) in site.call.arrays.iter().zip(&site.limits) {
                for layout in limit {
                    reachable.add(&array.schema, &array.extents, layout)?;
                }
            }
            for (layouts, choice) in choices(plan, site) {
                if choice.scheduled {
                    for (array, layout) in site.call.arrays.iter().zip(&layouts) {
                        reachable.add(&array.schema, &array.extents, layout)?;
                    }
                }
            }
        }
        Ok(reachable)
    }

    fn add(&mut self, schema: &Arc<Schema>, extents: &[usize], layout: &Layout) -> Result<()> {
        let entry = self.by_type.entry(ArrayType::of(schema, extents));
        let (_, layouts) = entry.or_insert((schema.clone(), BTreeSet::new()));
        layouts.insert(Mapping::new(schema, extents.len(), layout)?.layout);
        Ok(())
    }

    /// Whether the call's arrays may get into these layouts.
    fn covers(&self, call: &Call, layouts: &[Layout]) -> bool {
        call.arrays.iter().zip(layouts).all(|(array, layout)| {
            let entry = self.by_type.get(&ArrayType::of(&array.schema, &array.extents));
            entry.is_some_and(|(_, reachable)| reachable.contains(layout))
        })
    }
}

/// What any device's part of the plan may choose for a site's kernel, each with its layouts.
fn choices<'a>(plan: &'a Plan, site: &ProfiledSite) -> Vec<(Vec<Layout>, &'a Choice)> {
    let mut choices = Vec::new();
    for section in &plan.sections {
        let Some(kernel) = section.kernel(site.signature) else { continue };
        for choice in kernel.sites.iter().flat_map(|planned| &planned.choices) {
            if choice.seconds.is_finite()
                && let Some(layouts) = section.layouts(&site.call, choice)
            {
                choices.push((layouts, choice));
            }
        }
    }
    choices
}

/// The variants beside the base that a call may run: those of the fixed layouts, and the plan's choices.
fn other_variants(
    plan: &Plan,
    site: &ProfiledSite,
    call: &Call,
    base: &Variant,
    reachable: &ReachableLayouts,
) -> Result<Vec<Variant>> {
    let mut variants = Vec::new();
    for layout in fixed_layouts() {
        let mappings = call.mappings(&vec![layout; call.arrays.len()])?;
        let layouts = mappings.into_iter().map(|mapping| mapping.layout).collect();
        variants.push(Variant { layouts, ..base.clone() });
    }
    for (layouts, choice) in choices(plan, site) {
        if !reachable.covers(call, &layouts) {
            continue;
        }
        if let Some(settings) = &choice.settings {
            variants.push(Variant { layouts: layouts.clone(), settings: settings.clone() });
        }
        // Where a restriction refuses a choice's settings, the defaults run in its layouts.
        variants.push(Variant { layouts, ..base.clone() });
    }
    Ok(variants)
}

/// A unit of code to embed.
struct Wanted {
    unit: Unit,
    /// The program could not run without it. Any other unit is left out if it does not compile.
    is_required: bool,
}

fn wanted_units(plan: &Plan, workload: &Workload, toolchain: &Toolchain) -> Result<Vec<Wanted>> {
    let reachable = ReachableLayouts::new(plan, workload)?;
    let device = &toolchain.device;
    let mut units = Vec::new();
    for (array_type, (schema, layouts)) in &reachable.by_type {
        let layouts = Vec::from_iter(layouts.iter().cloned());
        for unit in conversion_units(schema, array_type.rank, &layouts, device)? {
            units.push(Wanted { unit, is_required: true });
        }
    }
    for site in &workload.sites {
        for call in site.samples.iter().map(|sample| &sample.call).chain([&site.call]) {
            let base = base_variant(&site.program, call, &site.limits, device)?;
            units.push(Wanted { unit: site.program.unit(call, &base, device)?, is_required: true });
            for variant in other_variants(plan, site, call, &base, &reachable)? {
                for unit in site.program.units(call, &variant, device).unwrap_or_default() {
                    units.push(Wanted { unit, is_required: false });
                }
            }
        }
    }
    Ok(units)
}

/// Replaces the plan's code for the toolchain's architecture.
pub(super) fn embed(plan: &mut Plan, workload: &Workload, toolchain: &Toolchain) -> Result<()> {
    let mut distinct = BTreeMap::new();
    for Wanted { unit, is_required } in wanted_units(plan, workload, toolchain)? {
        let wanted = distinct.entry(toolchain.key(&unit)).or_insert(Wanted { unit, is_required });
        wanted.is_required |= is_required;
    }
    let architecture = &toolchain.device.architecture;
    eprintln!("compiling {} kernels for {architecture}", distinct.len());
    let compile = |(key, Wanted { unit, is_required })| {
        interrupt::check()?;
        match toolchain.compiler.compile(&unit) {
            Ok(image) => Ok(Some((key, image))),
            Err(error) if !is_required && error.kind() == ErrorKind::Compile => Ok(None),
            Err(error) => Err(error).with_context(|| format!("kernel `{}` for {architecture}", unit.kernel)),
        }
    };
    let images: Vec<_> = distinct.into_par_iter().map(compile).collect::<Result<_>>()?;
    let bundle = toolchain.bundle(images.into_iter().flatten());
    plan.code.retain(|other| other.backend != bundle.backend || other.features != bundle.features);
    plan.code.push(bundle);
    let specs = workload.sites.iter().map(|site| &site.program.spec);
    plan.headers =
        BTreeMap::from_iter(specs.rev().flat_map(|spec| spec.files()).cloned()).into_iter().collect();
    Ok(())
}
