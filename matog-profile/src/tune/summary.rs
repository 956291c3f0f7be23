//! What tuning found, for people.

use std::collections::BTreeMap;
use std::fmt::Display;

use super::inputs::{InputModel, Usage, winner};
use super::layout_sets::LayoutSets;
use super::task::Task;
use crate::report::Report;
use crate::solve::{Problem, Schedule};

#[derive(Default)]
pub(crate) struct Summary {
    warnings: Vec<String>,
    /// What follows the table.
    paragraphs: Vec<String>,
    /// Some kernel is planned to be slower than its default.
    has_slowed_kernel: bool,
}

impl Summary {
    pub fn warn(&mut self, kernel: &str, text: impl Display) {
        let warning = format!("kernel `{kernel}` {text}");
        if !self.warnings.contains(&warning) {
            self.warnings.push(warning);
        }
    }

    pub fn print_warnings(&self) {
        for warning in &self.warnings {
            eprintln!("warning: {warning}");
        }
    }

    /// Gives one warning for each way in which a task's variants have failed.
    fn warn_of_failures(&mut self, task: &Task) {
        let mut by_kind = BTreeMap::<_, Vec<_>>::new();
        for measurement in &task.measured {
            if let Err(failure) = &measurement.outcome {
                by_kind
                    .entry((failure.kind, failure.phrase()))
                    .or_default()
                    .push((&measurement.variant, failure));
            }
        }
        for ((_, phrase), failed) in by_kind {
            let (variant, failure) = failed[0];
            let count = match failed.len() {
                1 => "a variant".to_owned(),
                count => format!("{count} variants"),
            };
            let text = format!(
                "has {count} that {phrase} and will not be chosen, such as {}: {}",
                task.describe(variant),
                failure.headline()
            );
            self.warn(task.name(), text);
        }
    }

    pub(super) fn conclude(
        &mut self,
        tasks: &[Task],
        sets: &LayoutSets,
        usage: &Usage,
        models: &[InputModel],
    ) {
        self.paragraphs.extend(models.iter().filter_map(InputModel::describe));
        for task in tasks {
            self.warn_of_failures(task);
            if task.is_wrong(&task.base) && task.site.program.spec.reference.is_none() {
                self.warn(
                    task.name(),
                    "differs between two runs of one of its samples; say what to compare with \
                     `.tolerance(..)` or `.unchecked(..)`",
                );
            }
            if task.is_wrong(&task.base) && task.site.program.spec.reference.is_some() {
                self.warn(
                    task.name(),
                    "differs from its reference even untuned, which is how it runs without a plan; check \
                     your edits to it, or its `.tolerance(..)`",
                );
            }
            if !task.unverified.is_empty() {
                self.warn(
                    task.name(),
                    "has fast variants that are passed over, since they have not been checked on every \
                     sample; `matog tune` on that device checks them",
                );
            }
            if winner(task, sets, usage).is_some_and(|winner| winner.timing.ratio() > 1.05) {
                self.has_slowed_kernel = true;
            }
        }
    }

    /// Says what the kernels cost in all, beside their defaults. It suits T1 files, whose layouts are not tuned.
    pub fn compare_with_defaults(&mut self, report: &Report) {
        let mut planned_ms = 0.0;
        let mut default_ms = 0.0;
        for kernel in &report.kernels {
            planned_ms += kernel.plan_ms * kernel.launches as f64;
            default_ms += kernel.default_ms * kernel.launches as f64;
        }
        self.paragraphs.push(format!(
            "The choice should take {planned_ms:.3} ms, against {default_ms:.3} ms with the defaults."
        ));
    }

    /// Says what the schedule costs in all, beside keeping the default layout.
    pub fn forecast(&mut self, problem: &Problem, schedule: &Schedule) {
        let planned = problem.cost(schedule);
        let in_default = problem.cost(&problem.fixed(0)).total;
        let comparison = if in_default.is_finite() {
            format!(", against {:.3} ms in `soa`", 1e3 * in_default)
        } else {
            String::new()
        };
        let mut text = format!(
            "The captured runs should spend {:.3} ms in kernels and in changing layouts{comparison}.\n\
             Conversions that the plan expects in them: {}",
            1e3 * planned.total,
            planned.conversions
        );
        if self.has_slowed_kernel {
            text += "\nWhere a kernel is planned to be slower than its default, transfers or other kernels gain more.";
        }
        self.paragraphs.push(text);
    }
}

impl Display for Summary {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        for paragraph in &self.paragraphs {
            write!(f, "\n{paragraph}")?;
        }
        Ok(())
    }
}
