//! What is known of the program's own choices, and the plan that follows from it.

mod trials;

use std::collections::BTreeMap;

use matog_runtime::__profiler::{Assignment, Digest, Feature, Observed, RegionPlan};
use serde::{Deserialize, Serialize};

pub(crate) use self::trials::explore;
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
    /// Of the command that had this input.
    command: Digest,
    name: String,
    size: usize,
    observed: Observed,
    /// The defaults come first.
    attempts: Vec<Attempt>,
}

#[derive(Clone, Serialize, Deserialize)]
struct Attempt {
    choices: Assignment,
    /// The region's seconds in each run.
    outcome: Result<Vec<f64>, Failure>,
}

impl Attempt {
    fn seconds(&self) -> f64 {
        self.outcome.as_ref().map_or(f64::INFINITY, |seconds| median(seconds.iter().copied()).max(1e-9))
    }
}

impl Record {
    /// Values that gave a wrong output on any of these inputs are chosen for none.
    fn winner(&self, all: &[Record]) -> &Attempt {
        let attempts =
            || all.iter().filter(|other| other.name == self.name).flat_map(|other| &other.attempts);
        let is_wrong = |attempt: &Attempt| {
            attempt.outcome.as_ref().is_err_and(|failure| failure.kind == FailureKind::Wrong)
        };
        let is_trusted =
            |own: &&Attempt| !attempts().any(|other| other.choices == own.choices && is_wrong(other));
        let fastest =
            self.attempts.iter().filter(is_trusted).min_by(|a, b| a.seconds().total_cmp(&b.seconds()));
        fastest
            .filter(|fastest| GAIN * fastest.seconds() < self.attempts[0].seconds())
            .unwrap_or(&self.attempts[0])
    }
}

/// For each region, a tree that gives the values that won on inputs like a new one.
pub(crate) fn plans(records: &[Record]) -> Vec<RegionPlan> {
    let mut names = BTreeMap::<_, Vec<_>>::new();
    records
        .iter()
        .for_each(|record| names.entry(&record.name).or_default().push((record, record.winner(records))));
    let plan = |(name, inputs): (&String, Vec<(&Record, &Attempt)>)| {
        let declared = observed_features(inputs.iter().map(|(record, _)| &record.observed));
        let features = Vec::from_iter(declared.chain([Feature::Elements(0)]));
        let values = |(record, _): &(&Record, _)| {
            features.iter().map(|f| f.of_array(&[record.size], &record.observed)).collect()
        };
        let costs = |(record, own): &(&Record, &Attempt)| {
            let there =
                |choices: &Assignment| record.attempts.iter().find(|attempt| attempt.choices == *choices);
            let cost = |other: Option<&Attempt>| {
                other.map_or(UNTRIED, |other| (other.seconds() / own.seconds()).max(1.0))
            };
            inputs.iter().map(|(_, winner)| cost(there(&winner.choices))).collect()
        };
        let values = inputs.iter().map(values).collect();
        let costs = inputs.iter().map(costs).collect();
        let tree = Examples { features, values, costs, paces: vec![1.0; inputs.len()] }.fit();
        RegionPlan { name: name.clone(), choices: tree.map(|leaf| inputs[leaf.general[0]].1.choices.clone()) }
    };
    names.into_iter().map(plan).collect()
}

pub(crate) fn describe(records: &[Record]) -> Vec<report::Region> {
    let plans = plans(records);
    let region = |record: &Record| {
        let plan = plans.iter().find(|plan| plan.name == record.name);
        let planned = plan
            .map(|plan| plan.choices.find(|feature| feature.of_array(&[record.size], &record.observed)).1);
        let mut attempts = Vec::from_iter(&record.attempts);
        attempts.sort_by(|a, b| a.seconds().total_cmp(&b.seconds()));
        let attempt = |attempt: &Attempt| report::Attempt {
            choices: attempt.choices.clone(),
            ms: Some(1e3 * attempt.seconds()).filter(|ms| ms.is_finite()),
            chosen: planned == Some(&attempt.choices),
            failure: attempt
                .outcome
                .as_ref()
                .err()
                .map(|failure| format!("{}: {}", failure.kind.phrase(), failure.headline())),
        };
        report::Region {
            name: record.name.clone(),
            size: record.size,
            tried: attempts.into_iter().map(attempt).collect(),
        }
    };
    records.iter().map(region).collect()
}
