//! What was chosen on a device, and why: as data, as text, and as a page.

mod charts;
mod page;

use std::fmt::{self, Display};

use matog_runtime::__profiler::Mapping;
use serde::Serialize;

pub(crate) use self::page::page;
use crate::commands::table;
use crate::search::Configuration;

/// The fields that are serialised are the keys of `matog report --json`.
#[derive(Default, Serialize)]
pub(crate) struct Report {
    pub device: String,
    /// The costliest first.
    pub kernels: Vec<Kernel>,
    pub regions: Vec<Region>,
    #[serde(skip)]
    pub lives: Vec<Life>,
    /// Each layout that an array is planned to have, with the names of those arrays.
    #[serde(skip)]
    pub layouts: Vec<(String, Mapping)>,
}

/// One kind of launch.
#[derive(Serialize)]
pub(crate) struct Kernel {
    pub name: String,
    pub threads: Vec<usize>,
    pub launches: u64,
    /// Of all kernels' time under the plan.
    pub share: f64,
    pub default_ms: f64,
    pub plan_ms: f64,
    /// The speed against the default, and its standard error as a fraction of it.
    pub gain: f64,
    pub noise: f64,
    pub choice: Configuration,
    pub failed: Vec<Failed>,
    pub front: Vec<Point>,
    /// How the choice differs from the default.
    #[serde(skip)]
    pub changes: String,
    /// Every variant that ran, with its milliseconds.
    #[serde(skip)]
    pub measured: Vec<(Configuration, f64)>,
    /// A variant's milliseconds, and what the model predicts for it from the others.
    #[serde(skip)]
    pub predicted: Vec<[f64; 2]>,
    /// Milliseconds and millijoules of each variant whose energy is known.
    #[serde(skip)]
    pub energies: Vec<[f64; 2]>,
    #[serde(skip)]
    pub touches: Vec<Touch>,
}

#[derive(Serialize)]
pub(crate) struct Failed {
    pub configuration: Configuration,
    #[serde(skip)]
    pub changes: String,
    pub reason: String,
}

/// A variant that no other beats in every objective.
#[derive(Serialize)]
pub(crate) struct Point {
    pub id: String,
    pub ms: f64,
    pub joules: f64,
    pub watts: f64,
    pub chosen: bool,
    pub configuration: Configuration,
    #[serde(skip)]
    pub changes: String,
}

/// A region on one input.
#[derive(Serialize)]
pub(crate) struct Region {
    pub name: String,
    pub size: usize,
    /// The fastest first, and any that failed last.
    pub tried: Vec<Attempt>,
}

#[derive(Serialize)]
pub(crate) struct Attempt {
    pub choices: std::collections::BTreeMap<String, String>,
    pub ms: Option<f64>,
    pub chosen: bool,
    pub failure: Option<String>,
}

/// What a kernel does with the fields of one argument.
pub(crate) struct Touch {
    pub argument: String,
    pub element: String,
    /// Each field, with `"reads"`, `"writes"` or nothing.
    pub fields: Vec<(String, &'static str)>,
}

/// An array of the latest run: each layout that it has, with the launches from and to which it has it.
pub(crate) struct Life {
    pub name: String,
    pub spans: Vec<(String, [usize; 2])>,
}

impl Kernel {
    pub const HEADER: [&str; 8] =
        ["kernel", "threads", "launches", "share", "default ms", "plan ms", "gain", "choice"];

    fn threads(&self) -> String {
        Vec::from_iter(self.threads.iter().map(usize::to_string)).join("x")
    }

    fn title(&self) -> String {
        format!("`{}` on {} threads", self.name, self.threads())
    }

    fn row(&self) -> Vec<String> {
        vec![
            self.name.clone(),
            self.threads(),
            self.launches.to_string(),
            format!("{:.1}%", 100.0 * self.share),
            format!("{:.3}", self.default_ms),
            format!("{:.3}", self.plan_ms),
            format!("{:.2} ±{:.0}%", self.gain, 100.0 * self.noise),
            self.changes.clone(),
        ]
    }
}

impl Point {
    const HEADER: [&str; 6] = ["point", "ms", "mJ", "W", "", "choice"];

    fn row(&self) -> Vec<String> {
        let [ms, millijoules, watts] =
            [self.ms, 1e3 * self.joules, self.watts].map(|value| format!("{value:.3}"));
        vec![self.id.clone(), ms, millijoules, watts, mark(self.chosen), self.changes.clone()]
    }
}

impl Region {
    const HEADER: [&str; 3] = ["choices", "ms", ""];

    fn title(&self) -> String {
        match &*self.name {
            "" => "The whole program".to_owned(),
            name => format!("Region `{name}` of size {}", self.size),
        }
    }

    fn rows(&self) -> Vec<Vec<String>> {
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
        write!(f, "{}", table(&Kernel::HEADER, &Vec::from_iter(self.kernels.iter().map(Kernel::row)), 1..7))?;
        for kernel in &self.kernels {
            if !kernel.front.is_empty() {
                let rows = Vec::from_iter(kernel.front.iter().map(Point::row));
                write!(f, "\nThe front of {}:\n{}", kernel.title(), table(&Point::HEADER, &rows, 1..4))?;
            }
            if f.alternate() && !kernel.failed.is_empty() {
                write!(f, "\nFailed variants of {}:", kernel.title())?;
                kernel
                    .failed
                    .iter()
                    .try_for_each(|failed| write!(f, "\n  {}: {}", failed.changes, failed.reason))?;
            }
        }
        self.regions.iter().try_for_each(|region| {
            write!(f, "\n{}:\n{}", region.title(), table(&Region::HEADER, &region.rows(), 1..2))
        })
    }
}
