//! What tuning found, for people.

use std::collections::BTreeMap;
use std::fmt::Display;

use super::costs::Market;
use super::inputs::{Model, Usage, winner};
use super::job::Job;
use crate::solve::{Problem, Schedule};

#[derive(Default)]
pub(crate) struct Summary {
    pub warnings: Vec<String>,
    /// What follows the table.
    paragraphs: Vec<String>,
    /// Some kernel is planned to be slower than its default.
    sacrifices: bool,
}

impl Summary {
    pub fn warn(&mut self, kernel: &str, text: impl Display) {
        let warning = format!("kernel `{kernel}` {text}");
        if !self.warnings.contains(&warning) {
            self.warnings.push(warning);
        }
    }

    pub(super) fn conclude(&mut self, jobs: &[Job], market: &Market, usage: &Usage, models: &[Model]) {
        self.paragraphs.extend(models.iter().filter_map(Model::describe));
        for job in jobs {
            let mut failures = BTreeMap::<_, Vec<_>>::new();
            for (measurement, failure) in
                job.measured.iter().filter_map(|m| Some((m, m.outcome.as_ref().err()?)))
            {
                failures.entry(failure.kind).or_default().push((&measurement.variant, failure.headline()));
            }
            for (kind, failed) in failures {
                let first = job.describe(failed[0].0);
                let message = failed[0].1;
                let count = if failed.len() == 1 {
                    "a variant".to_owned()
                } else {
                    format!("{} variants", failed.len())
                };
                self.warn(
                    job.name(),
                    format_args!(
                        "has {count} that {} and will not be chosen, such as {first}: {message}",
                        kind.phrase()
                    ),
                );
            }
            if job.is_wrong(&job.base) && job.site.program.spec.reference.is_none() {
                self.warn(
                    job.name(),
                    "differs between two runs of one of its samples; say what to compare with \
                     `.tolerance(..)` or `.unchecked(..)`",
                );
            }
            if !job.withheld.is_empty() {
                self.warn(
                    job.name(),
                    "has fast variants that are passed over, since they have not been checked on every \
                     sample; `matog tune` on that device checks them",
                );
            }
            self.sacrifices |= winner(job, market, usage).is_some_and(|(_, timing)| timing.ratio() > 1.05);
        }
    }

    /// Says what the schedule costs in all, beside keeping the default layout.
    pub fn forecast(&mut self, problem: &Problem, schedule: &Schedule) {
        let (planned, conversions) = problem.cost(schedule);
        let (plain, _) = problem.cost(&problem.fixed(0));
        let plain = if plain.is_finite() {
            format!(", against {:.3} ms in `soa`", 1e3 * plain)
        } else {
            String::new()
        };
        let mut text = format!(
            "The captured runs should spend {:.3} ms in kernels and in changing layouts{plain}.\n\
             Conversions that the plan expects in them: {conversions}",
            1e3 * planned
        );
        if self.sacrifices {
            text += "\nWhere a kernel is planned to be slower than its default, transfers or other kernels gain more.";
        }
        self.paragraphs.push(text);
    }
}

impl Display for Summary {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        self.paragraphs.iter().try_for_each(|paragraph| write!(f, "\n{paragraph}"))
    }
}
