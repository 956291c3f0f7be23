//! A report as text. The page shows the same tables.

use std::fmt::{self, Display};

use super::data::{Attempt, Kernel, Point, Region, Report};
use crate::output::table;

impl Kernel {
    pub(super) const HEADER: [&str; 10] = [
        "kernel", "threads", "launches", "share", "base ms", "plan ms", "gain", "useful", "of copy", "choice",
    ];

    pub(super) fn threads(&self) -> String {
        Vec::from_iter(self.threads.iter().map(usize::to_string)).join("x")
    }

    pub(super) fn title(&self) -> String {
        format!("`{}` on {} threads", self.name, self.threads())
    }

    pub(super) fn row(&self) -> Vec<String> {
        let useful = self.memory.as_ref().map(|memory| {
            let [before, after] =
                [memory.default_bytes, memory.plan_bytes].map(|moved| 100.0 * memory.useful_bytes / moved);
            format!("{before:.0}% to {after:.0}%")
        });
        let of_copy = self.memory.as_ref().and_then(|memory| memory.bandwidth_share);
        vec![
            self.name.clone(),
            self.threads(),
            self.launches.to_string(),
            format!("{:.1}%", 100.0 * self.share),
            format!("{:.3}", self.default_ms),
            format!("{:.3}", self.plan_ms),
            format!("{:.2} ±{:.0}%", self.gain, 100.0 * self.noise),
            useful.unwrap_or_default(),
            of_copy.map_or(String::new(), |share| format!("{:.0}%", 100.0 * share)),
            self.changes.clone(),
        ]
    }
}

impl Point {
    pub(super) const HEADER: [&str; 6] = ["point", "ms", "mJ", "W", "", "choice"];

    pub(super) fn row(&self) -> Vec<String> {
        let [ms, millijoules, watts] =
            [self.ms, 1e3 * self.joules, self.watts].map(|value| format!("{value:.3}"));
        vec![self.id.clone(), ms, millijoules, watts, mark(self.chosen), self.changes.clone()]
    }
}

impl Region {
    pub(super) const HEADER: [&str; 3] = ["choices", "ms", ""];

    pub(super) fn title(&self) -> String {
        match &*self.name {
            "" => "The whole program".to_owned(),
            name => format!("Region `{name}` of size {}", self.size),
        }
    }

    pub(super) fn rows(&self) -> Vec<Vec<String>> {
        let row = |Attempt { choices, ms, chosen, failure }: &Attempt| {
            let choices =
                Vec::from_iter(choices.iter().map(|(name, value)| format!("{name}={value}"))).join("  ");
            vec![
                choices,
                ms.map_or(String::new(), |ms| format!("{ms:.3}")),
                failure.clone().unwrap_or(mark(*chosen)),
            ]
        };
        self.tried.iter().map(row).collect()
    }
}

fn mark(chosen: bool) -> String {
    if chosen { "chosen" } else { "" }.to_owned()
}

/// Without the failed variants, unless the format is `{:#}`.
impl Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}", table(&Kernel::HEADER, &Vec::from_iter(self.kernels.iter().map(Kernel::row)), 1..9))?;
        for kernel in &self.kernels {
            if !kernel.front.is_empty() {
                let rows = Vec::from_iter(kernel.front.iter().map(Point::row));
                write!(f, "\nThe front of {}:\n{}", kernel.title(), table(&Point::HEADER, &rows, 1..4))?;
            }
            if f.alternate() && !kernel.failed.is_empty() {
                write!(f, "\nFailed variants of {}:", kernel.title())?;
                for failed in &kernel.failed {
                    write!(f, "\n  {}: {}", failed.changes, failed.reason)?;
                }
            }
        }
        for region in &self.regions {
            write!(f, "\n{}:\n{}", region.title(), table(&Region::HEADER, &region.rows(), 1..2))?;
        }
        Ok(())
    }
}
