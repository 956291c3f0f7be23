//! What tuning minimises.

use serde::{Deserialize, Serialize};

/// A variant that is ruled out counts as this many times as costly, so that it is used only where nothing else runs.
const PENALTY: f64 = 100.0;

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize, clap::ValueEnum)]
pub(crate) enum Objective {
    Time,
    Energy,
    Power,
    /// Energy times time
    Edp,
}

/// What one launch takes.
#[derive(Clone, Copy)]
pub(super) struct TimeAndEnergy {
    pub seconds: f64,
    pub joules: f64,
}

impl Objective {
    /// Its value for one launch.
    pub(super) fn of(self, TimeAndEnergy { seconds, joules }: TimeAndEnergy) -> f64 {
        match self {
            Self::Time => seconds,
            Self::Energy => joules,
            Self::Power => joules / seconds,
            Self::Edp => joules * seconds,
        }
    }
}

#[derive(Clone, Serialize, Deserialize, clap::Args)]
pub(crate) struct Goal {
    /// What to minimise; with several, the front is found, and the plan follows the first
    #[arg(
        long = "objective",
        value_name = "X,..",
        value_enum,
        value_delimiter = ',',
        default_value = "time"
    )]
    pub objectives: Vec<Objective>,
    /// Choose only among variants within this percentage of the best time
    #[arg(long, value_name = "PERCENT", value_parser = percentage)]
    pub within: Option<f64>,
    /// Plan these points of the fronts that `matog report` lists, and measure nothing
    #[arg(long = "point", value_name = "ID,..", value_delimiter = ',', conflicts_with_all = ["objectives", "within"])]
    pub points: Vec<String>,
}

fn percentage(text: &str) -> Result<f64, &'static str> {
    match text.trim_end_matches('%').parse::<f64>() {
        Ok(percent) if percent.is_finite() && percent >= 0.0 => Ok(percent),
        _ => Err("it must be a number of 0 or more"),
    }
}

impl Default for Goal {
    fn default() -> Self {
        Self { objectives: vec![Objective::Time], within: None, points: Vec::new() }
    }
}

impl Goal {
    pub fn needs_energy(&self) -> bool {
        self.objectives.iter().any(|&objective| objective != Objective::Time)
    }

    /// Whether the plan is meant to be the fastest.
    pub fn is_speed(&self) -> bool {
        self.objectives[0] == Objective::Time && self.points.is_empty()
    }

    /// A variant's cost over the base's. `fastest` is the least seconds of any variant. If the user has named a
    /// point of this kernel's front, `is_picked` says whether it is this variant.
    pub(super) fn score(
        &self,
        own: TimeAndEnergy,
        base: TimeAndEnergy,
        fastest: f64,
        is_picked: Option<bool>,
    ) -> f64 {
        let is_too_slow = self.within.is_some_and(|percent| own.seconds > fastest * (1.0 + percent / 100.0));
        let penalty = match is_picked {
            Some(true) => 1.0,
            Some(false) => PENALTY,
            None if is_too_slow => PENALTY * own.seconds / fastest,
            None => 1.0,
        };
        penalty * self.objectives[0].of(own) / self.objectives[0].of(base)
    }
}
