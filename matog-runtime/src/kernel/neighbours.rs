//! The settings that may be tried on an application's own launches.

use super::{Call, Program, Settings};
use crate::plan::KernelPlan;

/// For a kernel that was profiled, only those that the profile verified. For any other, those that a plan has, and
/// then each change of the block size or of one parameter that the user lets the runtime explore. No other
/// parameter changes, since nothing would check the output.
pub(super) fn neighbours(
    program: &Program,
    call: &Call,
    plan: Option<&KernelPlan>,
    settings: &Settings,
) -> Vec<Settings> {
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
        for (index, (name, values)) in program.spec.parameters.iter().enumerate() {
            if !program.spec.explored.contains(name) || index >= settings.parameters.len() {
                continue;
            }
            for &value in values {
                let mut changed = settings.clone();
                changed.parameters[index] = value;
                neighbours.push(changed);
            }
        }
        neighbours.extend((0..program.block_count(call)).map(|block| Settings { block, ..settings.clone() }));
    }
    neighbours.retain(|neighbour| neighbour != settings);
    neighbours
}

/// The block size and parameters of some settings, for people.
pub(super) fn describe(program: &Program, call: &Call, settings: &Settings) -> String {
    let block =
        program.block_texts(call).get(settings.block).map(|sizes| format!("block {}", sizes.join(" x ")));
    let values = program.spec.parameters.iter().zip(&settings.parameters);
    Vec::from_iter(block.into_iter().chain(values.map(|((name, _), value)| format!("{name} = {value}"))))
        .join(", ")
}
