//! What is known of one variant, and how sure that is.

use std::time::Duration;

use matog_runtime::__profiler::Variant;
use serde::{Deserialize, Serialize};

use crate::diagnosis;
use crate::search::Configuration;

/// No difference below this fraction counts, however steady the timings are.
pub(crate) const RESOLUTION: f64 = 0.01;

/// The same for the few whole launches that confirm the timings of a part.
const WHOLE_RESOLUTION: f64 = 0.04;

/// A launch this long hardly depends on what the caches held before it, and needs fewer repeats.
pub(crate) const LONG_SECONDS: f64 = 1e-2;

/// How often work is tried that fails through no fault of its own.
pub(crate) const ATTEMPTS: usize = 3;

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Measurement {
    pub variant: Variant,
    pub configuration: Configuration,
    pub outcome: Result<Timing, Failure>,
    /// The energy of one launch, if that has been measured.
    pub joules: Option<f64>,
    /// The timing scaled to the goal where that is not speed, or to the whole launches where it is partial.
    #[serde(skip)]
    pub scored: Option<Timing>,
}

impl Measurement {
    /// `None` if the variant has failed.
    pub fn timing(&self) -> Option<&Timing> {
        self.outcome.as_ref().ok()
    }

    /// Whether it says something of the variant, and not only of the machine at the time.
    pub fn is_final(&self) -> bool {
        self.outcome.as_ref().err().is_none_or(Failure::is_final)
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Failure {
    pub kind: FailureKind,
    pub message: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) enum FailureKind {
    Compile,
    Fault,
    Hang,
    Wrong,
    /// A file or a tool failed, so that no other variant would do better. It ends the run, and is never stored.
    Environment,
    /// The machine killed or starved the work, or lacked the memory for it. The variant is left out of this run,
    /// and the failure is never stored.
    Machine,
}

impl Failure {
    /// Whether it is the variant's own fault. Older stores also hold failures that were the machine's,
    /// under the variant's kinds, so the message counts too.
    pub fn is_final(&self) -> bool {
        let message = &self.message;
        match self.kind {
            FailureKind::Environment | FailureKind::Machine => false,
            FailureKind::Wrong => true,
            // That deadline was by the clock alone, and was never tried again.
            FailureKind::Hang => !message.starts_with("stopped after"),
            FailureKind::Fault if message.starts_with("the worker died") => diagnosis::names_a_crash(message),
            FailureKind::Fault | FailureKind::Compile => {
                !diagnosis::names_a_shortage(message) && !diagnosis::names_a_full_disk(message)
            }
        }
    }

    /// The failure of work that has had a fair chance to meet this deadline.
    pub fn hang(deadline: Duration) -> Self {
        Self::new(FailureKind::Hang, format_args!("still running after {deadline:.1?}"))
    }

    /// A failure of this kind, unless the message shows that the machine is the cause.
    pub fn diagnose(kind: FailureKind, message: impl std::fmt::Display) -> Self {
        let mut failure = Self::new(kind, message);
        if diagnosis::names_a_full_disk(&failure.message) {
            failure.kind = FailureKind::Environment;
        } else if diagnosis::names_a_shortage(&failure.message) {
            failure.kind = FailureKind::Machine;
        }
        failure
    }

    /// The line of its message that says most.
    pub fn headline(&self) -> &str {
        let with_error = self.message.lines().find(|line| line.contains("error"));
        with_error.or(self.message.lines().next()).unwrap_or_default()
    }

    /// What the variant did, for people. Stores keep a spill as a failure to compile, so only its message tells.
    pub fn phrase(&self) -> &'static str {
        if self.kind == FailureKind::Compile && diagnosis::names_a_spill(&self.message) {
            return "spilled too many registers";
        }
        self.kind.phrase()
    }

    /// Its phrase and its headline, for a report.
    pub fn summary(&self) -> String {
        format!("{}: {}", self.phrase(), self.headline())
    }

    pub fn new(kind: FailureKind, message: impl std::fmt::Display) -> Self {
        Self { kind, message: format!("{message:#}") }
    }
}

impl FailureKind {
    pub fn phrase(self) -> &'static str {
        match self {
            Self::Compile => "did not compile",
            Self::Fault | Self::Environment => "failed to run",
            Self::Hang => "did not finish in time",
            Self::Wrong => "gave wrong output",
            Self::Machine => "could not be measured this time",
        }
    }
}

/// Times are kept beside the base's from the same moment, so that a machine whose speed drifts still
/// ranks variants rightly.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Timing {
    /// The seconds of the variant and of the base, in each round.
    pub rounds: Vec<[f64; 2]>,
    /// They are scaled up from a part of the grid, and the variant's output may not have been checked.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_partial: bool,
    /// The rounds of whole launches that have confirmed partial ones.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub whole_rounds: Vec<[f64; 2]>,
}

/// The middle value, or NaN if there is none.
pub(crate) fn median(values: impl IntoIterator<Item = f64>) -> f64 {
    let mut values: Vec<_> = values.into_iter().collect();
    values.sort_by(f64::total_cmp);
    if values.is_empty() {
        return f64::NAN;
    }
    (values[values.len() / 2] + values[(values.len() - 1) / 2]) / 2.0
}

impl Timing {
    /// That of whole launches.
    pub fn of(rounds: Vec<[f64; 2]>) -> Self {
        Self { rounds, ..Self::default() }
    }

    /// The factor by which whole launches contradict the partial rounds, or 1 if they agree. `None` if none has run.
    pub fn correction(&self) -> Option<f64> {
        let whole = Some(Self::of(self.whole_rounds.clone())).filter(|whole| !whole.rounds.is_empty())?;
        let factor = whole.ratio() / self.ratio();
        let differs = (whole.beats(self) || self.beats(&whole)) && factor.ln().abs() > WHOLE_RESOLUTION;
        Some(if differs { factor } else { 1.0 })
    }

    /// The same with the variant's seconds multiplied.
    pub fn scaled(&self, factor: f64) -> Self {
        Self { rounds: self.rounds.iter().map(|[own, base]| [own * factor, *base]).collect(), ..self.clone() }
    }

    pub fn ratios(&self) -> impl Iterator<Item = f64> {
        self.rounds.iter().map(|[own, base]| own / base)
    }

    /// The variant's time over the base's.
    pub fn ratio(&self) -> f64 {
        median(self.ratios())
    }

    /// The standard error of [`Self::ratio`], as a fraction of it.
    pub fn noise(&self) -> f64 {
        let ratio = self.ratio();
        let median_deviation = median(self.ratios().map(|each| (each / ratio).ln().abs()));
        // For normal errors, 1.48 turns the median deviation into the standard one, and a median is 1.25
        // times as uncertain as a mean.
        1.48 * 1.25 * median_deviation / (self.rounds.len() as f64).sqrt()
    }

    /// Whether this is faster by more than the noise of both.
    pub fn beats(&self, other: &Self) -> bool {
        (other.ratio() / self.ratio()).ln() > RESOLUTION.max(2.0 * self.noise().hypot(other.noise()))
    }
}

/// The base's time, over all whole rounds of a site's measurements.
pub(crate) fn base_seconds<'a>(measurements: impl IntoIterator<Item = &'a Measurement>) -> f64 {
    let timings = measurements.into_iter().filter_map(Measurement::timing);
    let whole =
        timings.flat_map(|timing| if timing.is_partial { &timing.whole_rounds } else { &timing.rounds });
    median(whole.map(|[_, base]| *base))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn timing(rounds: &[[f64; 2]]) -> Timing {
        Timing::of(rounds.to_vec())
    }

    #[test]
    fn drift_and_an_outlier_do_not_move_the_ratio() {
        assert_eq!(timing(&[[1.0, 2.0], [2.0, 4.0], [9.0, 2.0], [1.5, 3.0], [1.0, 2.0]]).ratio(), 0.5);
    }

    #[test]
    fn whole_launches_correct_a_part_only_where_they_contradict_it() {
        let correction = |whole: &[[f64; 2]]| {
            Timing { is_partial: true, whole_rounds: whole.to_vec(), ..timing(&[[0.5, 1.0]; 5]) }.correction()
        };
        assert_eq!(correction(&[]), None);
        assert_eq!(correction(&[[0.51, 1.0]; 2]), Some(1.0));
        assert_eq!(correction(&[[0.4, 1.0], [0.7, 1.0]]), Some(1.0));
        assert_eq!(correction(&[[1.0, 1.0]; 2]), Some(2.0));
    }

    #[test]
    fn a_gain_within_the_noise_is_no_gain() {
        let base = timing(&[[1.0, 1.0]; 3]);
        assert!(timing(&[[0.9, 1.0], [0.91, 1.0], [0.89, 1.0]]).beats(&base));
        assert!(!timing(&[[0.9, 1.0], [1.1, 1.0], [0.7, 1.0]]).beats(&base));
        assert!(!timing(&[[0.995, 1.0]; 3]).beats(&base));
    }
}
