//! The settings that may be tried on an application's own launches.

use super::launch::Launch;
use crate::plan::KernelPlan;
use crate::variant::{Knob, Settings, Variant};

/// The knobs that take no conversion. There are none if the settings are not this kernel's.
fn knobs(Launch { context, program, call, .. }: &Launch, settings: &Settings) -> Vec<Knob> {
    if !program.owns(call, settings) {
        return Vec::new();
    }
    program.knobs(call, &[], context.properties()).unwrap_or_default()
}

/// The settings as a variant, which is what knobs read and edit.
fn without_layouts(settings: &Settings) -> Variant {
    Variant { layouts: Vec::new(), settings: settings.clone() }
}

/// For a kernel that was profiled, only the settings that the profile verified. For any other, those that a plan has,
/// and then each change of one knob that needs no profile.
pub(super) fn neighbours(launch: &Launch, plan: Option<&KernelPlan>, settings: &Settings) -> Vec<Settings> {
    let mut neighbours = Vec::new();
    if let Some(plan) = plan {
        let choices = plan.sites.iter().flat_map(|site| &site.choices);
        for planned in choices.filter_map(|choice| choice.settings.as_ref()) {
            if !neighbours.contains(planned) && plan.permits(planned) {
                neighbours.push(planned.clone());
            }
        }
    }
    if !plan.is_some_and(KernelPlan::is_profiled) {
        let mut knobs = knobs(launch, settings);
        // A trial that a launch's check may refuse comes after those that are sure to run.
        knobs.sort_by_key(|knob| knob.safety);
        for knob in knobs {
            for value in 0..knob.values_without_profile() {
                let mut changed = without_layouts(settings);
                knob.set(&mut changed, value);
                neighbours.push(changed.settings);
            }
        }
    }
    neighbours.retain(|neighbour| neighbour != settings);
    neighbours
}

/// Some settings for people: the block size, the parameters, and each named knob that is not at its default.
pub(super) fn describe(Launch { program, call, .. }: &Launch, settings: &Settings) -> String {
    let mut parts = Vec::new();
    if let Some(sides) = program.block_texts(call).get(settings.block) {
        parts.push(format!("block {}", sides.join(" x ")));
    }
    for ((name, _), value) in program.spec.parameters.iter().zip(&settings.parameters) {
        parts.push(format!("{name} = {}", program.spec.label(name, *value)));
    }
    for (name, value) in program.named_values(call, settings) {
        parts.push(format!("{name} = {value}"));
    }
    parts.join(", ")
}
