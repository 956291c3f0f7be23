//! Converts a launch's arrays before it runs. No failure here reaches the application.

use std::sync::Arc;

use super::launch::Launch;
use crate::adapt::{Conversions, Reason, SiteId, TrialKind};
use crate::dispatch::VariantCache;
use crate::layout::{Layout, Mapping};
use crate::services::{Adapt, Code};
use crate::{Error, Result};

/// One array's part in the policy's [`Conversions`].
struct Conversion {
    slot: usize,
    /// An index into the launch's distinct arrays.
    array: usize,
    to: Arc<Mapping>,
}

fn log_failure(launch: &Launch, error: &Error) {
    tracing::warn!(kernel = launch.kernel_name(), %error, "a change of layouts is given up");
}

/// Makes the conversions once their code is compiled, or the next best ones if that code cannot be had.
pub(super) fn convert_as_proposed(
    launch: &mut Launch,
    site: SiteId,
    slots: &[usize],
    mut proposed: Conversions,
) {
    let tuner = &launch.context.tuning.tuner;
    loop {
        let error = match prepare(launch, site, slots, &proposed) {
            Ok(Some(conversions)) => return convert(launch, site, &proposed, conversions),
            Ok(None) => return,
            Err(error) => error,
        };
        log_failure(launch, &error);
        if !error.is_refusal() {
            return tuner.lock().policy.record_conversions(site, &proposed, &mut launch.histories(), &[]);
        }
        let Some(next_best) = tuner.lock().policy.mark_failed(site, &proposed, &launch.histories()) else {
            return;
        };
        proposed = next_best;
    }
}

/// At a site's first launch, compiles for conversions that are expected soon, or that are due.
///
/// A launch that would wait for the compiler anyway waits for this code too, if it needs it at once. On the CPU it also does
/// if not, because a compiler in the background would take a core from the kernels.
pub(super) fn compile_ahead(
    launch: &Launch,
    site: SiteId,
    slots: &[usize],
    expected: &Conversions,
    is_due: bool,
) {
    let Launch { context, variants, call, .. } = launch;
    let Ok(present) = variants.prepare_default(call, &launch.mappings()) else { return };
    let Ok((_, mut needed)) = changes_and_code(launch, site, slots, expected) else { return };
    let waits = !context.loader.is_ready(present.code()) && (is_due || !context.properties().gpu);
    if waits && !is_due {
        needed.insert(0, present.code().clone());
    }
    // A failure shows again when the code is needed.
    let _ = if waits { context.loader.load_all(&needed) } else { launch.is_loaded(&needed).map(drop) };
}

/// Lists the arrays that change, and loads all code that is needed then. `None` while that is compiling, or must wait to be.
fn prepare(
    launch: &Launch,
    site: SiteId,
    slots: &[usize],
    proposed: &Conversions,
) -> Result<Option<Vec<Conversion>>> {
    let (conversions, needed) = changes_and_code(launch, site, slots, proposed)?;
    if proposed.reason == Reason::Trial && !launch.can_afford(site, TrialKind::Layouts, &needed) {
        return Ok(None);
    }
    Ok(launch.is_loaded(&needed)?.then_some(conversions))
}

fn changes_and_code(
    launch: &Launch,
    site: SiteId,
    slots: &[usize],
    proposed: &Conversions,
) -> Result<(Vec<Conversion>, Vec<Arc<Code>>)> {
    let Launch { context, variants, call, states, .. } = launch;
    let mut tuner = context.tuning.tuner.lock();
    let mut conversions = Vec::new();
    for (slot, &array) in slots.iter().enumerate() {
        if let Some(history) = &states[array].history
            && let Some(layout) = tuner.policy.destination(history, proposed.layouts.get(slot))
        {
            let from = &states[array].buffer.mapping;
            let to = Arc::new(Mapping::new(&from.schema, from.rank(), layout)?);
            conversions.push(Conversion { slot, array, to });
        }
    }
    let settings = tuner.policy.settings(site, proposed.layouts);
    drop(tuner);

    let mut mappings = launch.mappings();
    for conversion in &conversions {
        mappings[conversion.array] = &conversion.to;
    }
    let mut needed = vec![variants.prepare_or_default(call, &mappings, settings.as_deref())?.code().clone()];
    drop(mappings);
    for Conversion { array, to, .. } in &conversions {
        let from = &states[*array].buffer.mapping;
        needed.extend(context.converter.code(to, from));
        if proposed.reason == Reason::Trial {
            needed.extend(context.converter.code(from, to));
        }
    }
    // Unless a plan vouches for the change, the arrays' other kernels must be able to run after it, and not stall.
    if context.tuning.adapt == Adapt::Live && proposed.reason != Reason::Plan {
        needed.extend(code_of_other_users(launch, &conversions));
    }
    Ok((conversions, needed))
}

/// Another kernel that uses some of the arrays, with the position and the new layout of each.
struct OtherUser {
    variants: Arc<VariantCache>,
    changes: Vec<(usize, Layout)>,
}

fn code_of_other_users(launch: &Launch, conversions: &[Conversion]) -> Vec<Arc<Code>> {
    let mut users: Vec<OtherUser> = Vec::new();
    for Conversion { array, to, .. } in conversions {
        for (variants, position) in launch.states[*array].users.others(launch.variants) {
            let change = (position, to.layout.clone());
            match users.iter_mut().find(|user| Arc::ptr_eq(&user.variants, &variants)) {
                Some(user) => user.changes.push(change),
                None => users.push(OtherUser { variants, changes: vec![change] }),
            }
        }
    }
    users.iter().filter_map(|user| user.variants.code_after(&user.changes)).collect()
}

/// Converts the arrays in turn until one fails, and tells the policy.
fn convert(launch: &mut Launch, site: SiteId, proposed: &Conversions, conversions: Vec<Conversion>) {
    let tuner = &launch.context.tuning.tuner;
    let mut converted_slots = Vec::new();
    let mut changes = Vec::new();
    for Conversion { slot, array, to } in conversions {
        let state = &mut launch.states[array];
        let array = launch.arrays[array];
        let change = format!("`{}` from {} to {}", array.name, state.layout(), to.layout);
        let time = |history| tuner.lock().policy.time_conversion(history, proposed.layouts.get(slot));
        let request = state.history.as_ref().and_then(time);
        if let Err(error) = array.convert_locked(state, to, launch.queue, request) {
            log_failure(launch, &error);
            break;
        }
        converted_slots.push(slot);
        changes.push(change);
    }
    let mut tuner = tuner.lock();
    tuner.policy.record_conversions(site, proposed, &mut launch.histories(), &converted_slots);
    if !changes.is_empty() {
        let Conversions { reason, saving, cost, layouts } = *proposed;
        if reason == Reason::Loss && !tuner.policy.has_measured(site, layouts) {
            changes.push("as predicted".to_owned());
        }
        tuner.log_decision(
            Some(launch.kernel_name()),
            &changes.join(", "),
            reason,
            saving.into(),
            cost.into(),
        );
    }
}

/// Converts the arrays to the first of the plan's layouts, or else the defaults, that the kernel can run in and that
/// are not `rejected`. Returns whether there are any.
#[cold]
pub(super) fn convert_to_runnable(launch: &mut Launch, rejected: &[Vec<Layout>], cause: &str) -> bool {
    let mut candidates = Vec::new();
    if let Some(plan) = &launch.context.tuning.plan
        && let Some(kernel) = plan.kernel(launch.variants.signature)
    {
        let choices = kernel.sites.iter().flat_map(|site| &site.choices);
        candidates.extend(choices.filter_map(|choice| plan.layouts(launch.call, choice)));
    }
    candidates.push(launch.states.iter().map(|state| Layout::first_of(&state.allowed)).collect());
    for layouts in candidates {
        if !rejected.contains(&layouts) && matches!(try_layouts(launch, &layouts), Ok(true)) {
            tracing::warn!(kernel = launch.kernel_name(), ?layouts, "{cause}");
            return true;
        }
    }
    false
}

/// Compiles the kernel for these layouts and converts the arrays to them, unless an array's limit forbids that.
fn try_layouts(launch: &mut Launch, layouts: &[Layout]) -> Result<bool> {
    let mappings = launch.call.mappings(layouts)?;
    if !launch.states.iter().zip(&mappings).all(|(state, mapping)| state.allows(&mapping.layout)) {
        return Ok(false);
    }
    let prepared = launch.variants.prepare_default(launch.call, &Vec::from_iter(&mappings))?;
    launch.variants.compile(&prepared)?;
    for ((array, state), mapping) in launch.arrays.iter().zip(&mut launch.states).zip(mappings) {
        array.convert_locked(state, Arc::new(mapping), launch.queue, None)?;
        array.report_layout(state);
    }
    Ok(true)
}
