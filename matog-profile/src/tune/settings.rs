//! Finds and confirms the best settings for one combination of a site's layouts.

use anyhow::Result;
use matog_runtime::__profiler::Variant;
use matog_runtime::Layout;

use super::effort::Effort;
use super::explore::explore;
use super::measurer::Measurer;
use super::options::Limits;
use super::prediction::Outlook;
use super::task::{Importance, Task};
use crate::knobs::Kind;

/// The site's best settings so far, in these layouts.
pub(super) fn with_best_settings(task: &Task, layouts: &[Layout]) -> Variant {
    let best = task.simplest(|_| true).map_or(&task.base, |best| best.variant);
    Variant { layouts: layouts.to_vec(), settings: best.settings.clone() }
}

/// Measures the defaults and the best settings in these layouts, and searches on from there unless the site's own search
/// ended in them. Returns whether that told anything new.
pub(super) fn search_settings(
    measurer: &mut Measurer,
    task: &mut Task,
    layouts: &[Layout],
    limits: Limits,
) -> Result<bool> {
    let count_before = task.measured.len();
    let with_defaults = Variant { layouts: layouts.to_vec(), ..task.base.clone() };
    let seeds = vec![with_defaults.clone(), with_best_settings(task, layouts)];
    measurer.measure(task, &seeds)?;
    if let Some(effort) = Effort::for_settings(task, limits) {
        let knobs = task.knobs.settings_around(with_defaults);
        explore(measurer, task, &knobs, seeds, &Outlook::default(), effort)?;
    }
    Ok(task.measured.len() > count_before)
}

/// Times the contenders in these layouts for longer, and tries the choice without each of its changes, until the choice
/// stands. Returns whether that told anything new.
pub(super) fn confirm_settings(measurer: &mut Measurer, task: &mut Task, layouts: &[Layout]) -> Result<bool> {
    if task.importance == Importance::Negligible {
        return Ok(false);
    }
    let has_layouts = |variant: &Variant| variant.layouts == layouts;
    let mut has_news = false;
    loop {
        let count_before = task.measured.len();
        if let Some(simplest) = task.simplest(has_layouts) {
            measurer.measure(task, &task.knobs.simpler(simplest.variant, |kind| kind != Kind::Layout))?;
        }
        if task.measured.len() == count_before {
            let fastest = task.ranking().into_iter().find(|ranked| has_layouts(ranked.variant));
            let contenders =
                [fastest, task.simplest(has_layouts), task.choice(layouts)].into_iter().flatten();
            let contenders = Vec::from_iter(contenders.map(|ranked| ranked.variant.clone()));
            if !measurer.confirm(task, &contenders)? {
                let Some(choice) = task.choice(layouts).map(|choice| choice.variant.clone()) else {
                    return Ok(has_news);
                };
                if !measurer.confirm_whole(task, &choice)? {
                    return Ok(has_news);
                }
            }
        }
        has_news = true;
    }
}
