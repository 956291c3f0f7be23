//! How much searching each site gets.

use std::collections::BTreeSet;
use std::time::Instant;

use anyhow::Result;

use super::measurer::Measurer;
use super::options::Limits;
use super::task::{Importance, Task};
use crate::knobs::Kind;
use crate::search::Strategy;

/// The most measurements for a site, where the user gives no budget.
const DEFAULT_BUDGET: usize = 150;

/// The same where there are several objectives. Each variant's energy takes a while to measure.
const FRONT_BUDGET: usize = 60;

/// A site with less than this share of all runs' time is minor, and one with less than this of its own run's is negligible.
const MINOR_SHARE: f64 = 0.05;
const NEGLIGIBLE_SHARE: f64 = 0.01;

/// The most measurements for a minor site, and for the settings of one combination of layouts.
const MINOR_BUDGET: usize = 16;
const SETTINGS_BUDGET: usize = 12;

/// After its sweep, a search ends with this many variants that bring no gain, and so many more for each parameter.
const PATIENCE: usize = 4;
const PATIENCE_PER_PARAMETER: usize = 3;

/// How a search goes, and when it ends.
#[derive(Clone, Copy)]
pub(super) struct Effort {
    pub strategy: Strategy,
    /// The most measurements, counting earlier ones.
    pub budget: usize,
    /// It ends after this many of the strategy's own proposals without a gain.
    pub patience: usize,
    pub deadline: Option<Instant>,
    /// It looks for a Pareto front, and not for the best variant under the first objective.
    pub seeks_front: bool,
}

impl Effort {
    /// That for a task's whole space.
    pub fn for_task(task: &Task, limits: Limits, deadline: Option<Instant>) -> Self {
        let seeks_front = task.goal.objectives.len() > 1;
        let mut patience = usize::MAX;
        let budget = if let Some(budget) = limits.budget {
            budget as usize
        } else if task.importance == Importance::Negligible || limits.all_layouts {
            1
        } else if limits.seconds.is_some() || limits.strategy == Strategy::Exhaustive {
            usize::MAX
        } else if task.importance == Importance::Minor {
            patience = 0;
            MINOR_BUDGET
        } else if seeks_front {
            FRONT_BUDGET
        } else {
            if limits.strategy == Strategy::Guided {
                patience = PATIENCE + PATIENCE_PER_PARAMETER * task.knobs.of_kind(Kind::Parameter).count();
            }
            DEFAULT_BUDGET
        };
        Self { strategy: limits.strategy, budget, patience, deadline, seeks_front }
    }

    /// That for the settings of one combination of layouts. `None` if only the best settings so far are to be tried there.
    pub fn for_settings(task: &Task, limits: Limits) -> Option<Self> {
        let is_searched = limits.budget.is_none() && task.importance == Importance::Major;
        let patience = if limits.strategy == Strategy::Guided { 0 } else { usize::MAX };
        let effort = Self {
            strategy: limits.strategy,
            budget: SETTINGS_BUDGET,
            patience,
            deadline: None,
            seeks_front: false,
        };
        is_searched.then_some(effort)
    }

    pub fn is_overdue(&self) -> bool {
        self.deadline.is_some_and(|deadline| Instant::now() > deadline)
    }
}

fn importance_key(tasks: &[Task], index: usize) -> impl serde::Serialize + use<> {
    ("importance", tasks[index].site.key, BTreeSet::from_iter(tasks.iter().map(|task| task.site.key)))
}

/// How much the task at `index` matters, if the tasks take these `seconds` over the whole run. An answer that has been
/// [stored](store_importance) stands, so that a resumed run agrees.
pub(super) fn importance(
    measurer: &Measurer,
    tasks: &[Task],
    seconds: &[f64],
    index: usize,
    limits: Limits,
) -> Result<Importance> {
    if !depends_on_importance(limits) {
        return Ok(Importance::Major);
    }
    if let Some(known) = measurer.fact(&importance_key(tasks, index))? {
        return Ok(known);
    }
    let task = &tasks[index];
    let all: f64 = seconds.iter().sum();
    let of_run =
        tasks.iter().zip(seconds).filter(|(other, _)| other.sample.id.capture == task.sample.id.capture);
    Ok(match task.total_seconds() {
        own if own < NEGLIGIBLE_SHARE * of_run.map(|(_, seconds)| seconds).sum::<f64>() => {
            Importance::Negligible
        }
        own if own < MINOR_SHARE * all => Importance::Minor,
        _ => Importance::Major,
    })
}

pub(super) fn store_importance(
    measurer: &Measurer,
    tasks: &[Task],
    index: usize,
    limits: Limits,
) -> Result<()> {
    let key = importance_key(tasks, index);
    if depends_on_importance(limits) && !measurer.is_stopped && measurer.fact::<Importance>(&key)?.is_none() {
        measurer.set_fact(&key, &tasks[index].importance)?;
    }
    Ok(())
}

fn depends_on_importance(limits: Limits) -> bool {
    limits.budget.is_none() && limits.strategy == Strategy::Guided
}
