//! What tuning found, for people.

use std::collections::BTreeMap;
use std::fmt::Display;

use super::costs::Market;
use super::job::Job;
use crate::commands::table;
use crate::measurement::base_seconds;

#[derive(Default)]
pub(super) struct Summary {
    pub warnings: Vec<String>,
    rows: Vec<Vec<String>>,
    conversions: usize,
}

impl Summary {
    pub fn warn(&mut self, kernel: &str, text: impl Display) {
        let warning = format!("kernel `{kernel}` {text}");
        if !self.warnings.contains(&warning) {
            self.warnings.push(warning);
        }
    }

    pub fn conclude(&mut self, jobs: &[Job], market: &Market, usage: &[Vec<Vec<u8>>], conversions: usize) {
        self.conversions = conversions;
        for job in jobs {
            let describe =
                |variant| Some(job.knobs.changes(variant).join("  ")).filter(|text| !text.is_empty());
            let mut failures = BTreeMap::<_, Vec<_>>::new();
            for (measurement, failure) in
                job.measured.iter().filter_map(|m| Some((m, m.outcome.as_ref().err()?)))
            {
                failures.entry(failure.kind).or_default().push((&measurement.variant, &failure.message));
            }
            for (kind, failed) in failures {
                let (first, message) =
                    (describe(failed[0].0).unwrap_or("the default".to_owned()), failed[0].1);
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
            let Some((variant, timing)) =
                usage[job.index].first().and_then(|indices| job.choice(&market.layouts(job, indices)))
            else {
                continue;
            };
            let (call, base_ms) = (&job.sample.call, 1e3 * base_seconds(&job.measured));
            self.rows.push(vec![
                job.name().to_owned(),
                Vec::from_iter(call.size.iter().map(usize::to_string)).join("x"),
                job.site.launches.to_string(),
                format!("{base_ms:.3}"),
                format!("{:.3} ±{:.0}%", base_ms * timing.ratio(), 100.0 * timing.noise()),
                describe(variant).unwrap_or("the default".to_owned()),
            ]);
        }
    }
}

impl Display for Summary {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        let header = ["kernel", "threads", "launches", "default ms", "plan ms", "choice"];
        writeln!(f, "{}", table(&header, &self.rows, 1..5))?;
        write!(f, "Conversions that the plan expects in the captured runs: {}", self.conversions)
    }
}
