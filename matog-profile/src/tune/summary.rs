//! What tuning found, for people.

use std::collections::BTreeMap;
use std::fmt::Display;

use super::costs::Market;
use super::inputs::{Model, Usage, winner};
use super::job::Job;
use crate::commands::table;
use crate::measurement::base_seconds;
use crate::solve::{Problem, Schedule};

#[derive(Default)]
pub(super) struct Summary {
    pub warnings: Vec<String>,
    rows: Vec<Vec<String>>,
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

    pub fn conclude(&mut self, jobs: &[Job], market: &Market, usage: &Usage, models: &[Model]) {
        self.paragraphs.extend(models.iter().filter_map(Model::describe));
        for job in jobs {
            let mut failures = BTreeMap::<_, Vec<_>>::new();
            for (measurement, failure) in
                job.measured.iter().filter_map(|m| Some((m, m.outcome.as_ref().err()?)))
            {
                failures.entry(failure.kind).or_default().push((&measurement.variant, &failure.message));
            }
            for (kind, failed) in failures {
                let (first, message) = (job.describe(failed[0].0), failed[0].1);
                let message = message.lines().find(|line| line.contains("error")).unwrap_or(message);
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
            let Some((variant, timing)) = winner(job, market, usage) else { continue };
            self.sacrifices |= timing.ratio() > 1.05;
            let (call, base_ms) = (&job.sample.call, 1e3 * base_seconds(&job.measured));
            self.rows.push(vec![
                job.name().to_owned(),
                Vec::from_iter(call.size.iter().map(usize::to_string)).join("x"),
                job.site.launches.to_string(),
                format!("{base_ms:.3}"),
                format!("{:.3} ±{:.0}%", base_ms * timing.ratio(), 100.0 * timing.noise()),
                job.describe(variant),
            ]);
        }
    }

    /// Says what the schedule costs in all, beside keeping the default layout.
    pub fn forecast(&mut self, problem: &Problem, schedule: &Schedule) {
        let ((planned, conversions), (plain, _)) = (problem.cost(schedule), problem.cost(&problem.fixed(0)));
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
        let header = ["kernel", "threads", "launches", "default ms", "plan ms", "choice"];
        writeln!(f, "{}", table(&header, &self.rows, 1..5))?;
        write!(f, "{}", self.paragraphs.join("\n"))
    }
}
