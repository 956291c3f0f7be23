//! What is known of the program's own choices, and the plan that follows from it.

use std::collections::BTreeMap;

use matog_runtime::__profiler::{Assignment, Digest, Feature, Observed, RegionPlan, Tree};
use serde::{Deserialize, Serialize};

use crate::learn::{Examples, observed_features};
use crate::measurement::{Failure, FailureKind, median};
use crate::report;

/// The defaults win unless other values are faster by this factor.
const GAIN: f64 = 1.03;

/// What values that were never tried on an input are taken to cost there, against its best.
const UNTRIED: f64 = 2.0;

/// One region on one input.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Record {
    /// The hash of the command that had this input.
    pub command: Digest,
    pub name: String,
    pub size: usize,
    pub observed: Observed,
    /// The defaults come first.
    pub attempts: Vec<Attempt>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Attempt {
    pub choices: Assignment,
    /// The region's seconds in each run.
    pub outcome: Result<Vec<f64>, Failure>,
}

impl Attempt {
    /// The median, which is infinite after a failure.
    pub fn seconds(&self) -> f64 {
        match &self.outcome {
            Ok(seconds) => median(seconds.iter().copied()).max(1e-9),
            Err(_) => f64::INFINITY,
        }
    }

    fn is_wrong(&self) -> bool {
        self.outcome.as_ref().is_err_and(|failure| failure.kind == FailureKind::Wrong)
    }
}

impl Record {
    /// Adds the outcome of one run. A failure replaces any timings of those choices, and is never replaced by one.
    pub fn add(&mut self, choices: Assignment, outcome: Result<f64, Failure>) {
        let Some(attempt) = self.attempts.iter_mut().find(|attempt| attempt.choices == choices) else {
            self.attempts.push(Attempt { choices, outcome: outcome.map(|seconds| vec![seconds]) });
            return;
        };
        match (&mut attempt.outcome, outcome) {
            (known, Err(failure)) => *known = Err(failure),
            (Ok(known), Ok(seconds)) => known.push(seconds),
            (Err(_), Ok(_)) => {}
        }
    }

    /// Values that gave a wrong output on any of the region's inputs are chosen for none.
    fn winner(&self, inputs: &[&Record]) -> &Attempt {
        let is_trusted = |own: &&Attempt| {
            let mut attempts = inputs.iter().flat_map(|input| &input.attempts);
            !attempts.any(|other| other.choices == own.choices && other.is_wrong())
        };
        let defaults = &self.attempts[0];
        match self.attempts.iter().filter(is_trusted).min_by(|a, b| a.seconds().total_cmp(&b.seconds())) {
            Some(fastest) if GAIN * fastest.seconds() < defaults.seconds() => fastest,
            _ => defaults,
        }
    }

    /// The time of these choices on this input, over that of its own winner.
    fn cost_of(&self, choices: &Assignment, winner: &Attempt) -> f64 {
        match self.attempts.iter().find(|attempt| attempt.choices == *choices) {
            Some(attempt) => (attempt.seconds() / winner.seconds()).max(1.0),
            None => UNTRIED,
        }
    }

    fn value(&self, feature: &Feature) -> Option<f64> {
        feature.of_array(&[self.size], &self.observed)
    }
}

/// A tree that gives the values that won on inputs of one region that are like a new one.
fn learn_choices(inputs: &[&Record]) -> Tree<Assignment> {
    let winners = Vec::from_iter(inputs.iter().map(|input| input.winner(inputs)));
    let mut features = observed_features(inputs.iter().map(|input| &input.observed));
    features.push(Feature::Elements(0));
    let mut values = Vec::new();
    let mut costs = Vec::new();
    for (input, own) in inputs.iter().zip(&winners) {
        values.push(features.iter().map(|feature| input.value(feature)).collect());
        costs.push(winners.iter().map(|other| input.cost_of(&other.choices, own)).collect());
    }
    let tree = Examples { features, values, costs, unit_times: vec![1.0; inputs.len()] }.fit();
    tree.map(|leaf| winners[leaf.general[0]].choices.clone())
}

/// One plan for each name of a region.
pub(crate) fn plans(records: &[Record]) -> Vec<RegionPlan> {
    let mut by_name = BTreeMap::<_, Vec<_>>::new();
    for record in records {
        by_name.entry(record.name.clone()).or_default().push(record);
    }
    by_name.into_iter().map(|(name, inputs)| RegionPlan { name, choices: learn_choices(&inputs) }).collect()
}

pub(crate) fn describe(records: &[Record]) -> Vec<report::Region> {
    let plans = plans(records);
    let mut regions = Vec::new();
    for record in records {
        let plan = plans.iter().find(|plan| plan.name == record.name);
        let planned = plan.map(|plan| plan.choices.find(|feature| record.value(feature)).1);
        let mut attempts = Vec::from_iter(&record.attempts);
        attempts.sort_by(|a, b| a.seconds().total_cmp(&b.seconds()));
        let mut tried = Vec::new();
        for attempt in attempts {
            let ms = 1e3 * attempt.seconds();
            tried.push(report::Attempt {
                choices: attempt.choices.clone(),
                ms: ms.is_finite().then_some(ms),
                chosen: planned == Some(&attempt.choices),
                failure: attempt.outcome.as_ref().err().map(Failure::summary),
            });
        }
        regions.push(report::Region { name: record.name.clone(), size: record.size, tried });
    }
    regions
}
