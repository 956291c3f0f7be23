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

/// How much the task at `index` matters, now that the costlier ones have been searched. The answer is stored, so that a
/// resumed run agrees.
pub(super) fn importance(
    measurer: &Measurer,
    tasks: &[Task],
    index: usize,
    limits: Limits,
) -> Result<Importance> {
    if limits.budget.is_some() || limits.strategy != Strategy::Guided {
        return Ok(Importance::Major);
    }
    let task = &tasks[index];
    let key = ("importance", task.site.key, BTreeSet::from_iter(tasks.iter().map(|task| task.site.key)));
    if let Some(known) = measurer.fact(&key)? {
        return Ok(known);
    }
    let all: f64 = tasks.iter().map(Task::least_total_seconds).sum();
    let of_run = tasks.iter().filter(|other| other.sample.id.capture == task.sample.id.capture);
    let importance = match task.total_seconds() {
        own if own < NEGLIGIBLE_SHARE * of_run.map(Task::least_total_seconds).sum::<f64>() => {
            Importance::Negligible
        }
        own if own < MINOR_SHARE * all => Importance::Minor,
        _ => Importance::Major,
    };
    if !measurer.is_stopped {
        measurer.set_fact(&key, &importance)?;
    }
    Ok(importance)
}
