//! The settings that may be tried on an application's own launches.

use super::{Call, Program, Settings};
use crate::plan::KernelPlan;

/// Those that a plan has, and then each change of the block size or of one parameter that the user lets the
/// runtime explore. No other parameter changes, since nothing would check the output.
pub(super) fn neighbours<'a>(
    program: &'a Program,
    call: &Call,
    plan: Option<&KernelPlan>,
    settings: &'a Settings,
) -> impl Iterator<Item = Settings> + use<'a> {
    let mut verified = Vec::new();
    let choices = plan.iter().flat_map(|plan| &plan.sites).flat_map(|site| &site.choices);
    for planned in choices.filter_map(|choice| choice.settings.as_ref()) {
        if !verified.contains(planned) {
            verified.push(planned.clone());
        }
    }
    let blocks = (0..program.block_count(call)).map(|block| Settings { block, ..settings.clone() });
    let parameters = program.spec.parameters.iter().enumerate();
    let explored = parameters.filter(|(_, (name, _))| program.spec.explored.contains(name));
    let values = explored.flat_map(move |(index, (_, values))| {
        values.iter().filter_map(move |&value| {
            let mut changed = settings.clone();
            *changed.parameters.get_mut(index)? = value;
            Some(changed)
        })
    });
    verified.into_iter().chain(values).chain(blocks).filter(move |neighbour| neighbour != settings)
}

/// The block size and parameters of some settings, for people.
pub(super) fn describe(program: &Program, call: &Call, settings: &Settings) -> String {
    let block =
        program.block_texts(call).get(settings.block).map(|sizes| format!("block {}", sizes.join(" x ")));
    let values = program.spec.parameters.iter().zip(&settings.parameters);
    Vec::from_iter(block.into_iter().chain(values.map(|((name, _), value)| format!("{name} = {value}"))))
        .join(", ")
}
