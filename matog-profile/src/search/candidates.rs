//! The candidates that the guided strategy considers, and its model of them.

use std::collections::HashMap;

use serde_json::Value;

use super::distance::Distances;
use super::model::Model;
use super::ranks::Prior;
use super::space::{Knob, Point, Space};

/// The kernel's length scale, where 1 is the distance of two points that differ in every knob.
const LENGTH: f32 = 3.0;
/// The variance of the mean of all scores.
const OFFSET: f32 = 0.3;

/// Hardware favours powers of two, so they start with this much credit.
const ROUND: f32 = 0.5;

/// How much of its score in the priors a candidate is expected to keep, and the variance of that.
const TRUST: f32 = 0.5;
const TRUST_VARIANCE: f32 = 0.3;
/// How far apart a difference of score in the priors sets two candidates.
const PRIOR_DISTANCE: f32 = 0.5;

pub(super) struct Candidates {
    pub points: Vec<Point>,
    /// Each candidate's expected score before anything is measured.
    pub expected: Vec<f32>,
    roundness: Vec<Vec<f32>>,
    index: HashMap<Point, usize>,
    distances: Distances,
    /// Each prior, and each candidate's score there.
    priors: Vec<(Prior, Vec<f32>)>,
    pub model: Model,
}

impl Candidates {
    pub fn new(space: &Space, capacity: usize, priors: impl Iterator<Item = Prior>) -> Self {
        Self {
            points: Vec::new(),
            expected: Vec::new(),
            roundness: roundness(space),
            index: HashMap::new(),
            distances: Distances::new(space),
            priors: priors.map(|prior| (prior, Vec::new())).collect(),
            model: Model::new(capacity),
        }
    }

    /// The covariances of candidate `from` with others: a Matérn 3/2 kernel, plus a term that learns how far
    /// each prior can be trusted.
    fn covariances(&self, from: usize, others: impl ExactSizeIterator<Item = usize> + Clone) -> Vec<f32> {
        let mut values = self.distances.squared(from, others.clone());
        let share = 1.0 / self.priors.len() as f32;
        for (_, scores) in &self.priors {
            let apart = |other: usize| PRIOR_DISTANCE * share * (scores[other] - scores[from]).powi(2);
            for (value, other) in values.iter_mut().zip(others.clone()) {
                *value += apart(other);
            }
        }
        let scale = 3.0 / (LENGTH * LENGTH * self.distances.dimensions() as f32);
        for value in &mut values {
            let distance = (*value * scale).sqrt();
            *value = (1.0 + distance) * (-distance).exp() + OFFSET;
        }
        for (_, scores) in &self.priors {
            let alike = |other: usize| TRUST_VARIANCE * share * scores[other] * scores[from];
            for (value, other) in values.iter_mut().zip(others.clone()) {
                *value += alike(other);
            }
        }
        values
    }

    /// The candidate's index, unless there is no room.
    pub fn add(&mut self, space: &Space, point: &Point) -> Option<usize> {
        if self.index.contains_key(point) || !self.model.has_room() {
            return self.index.get(point).copied();
        }
        let candidate = self.points.len();
        self.index.insert(point.clone(), candidate);
        self.points.push(point.clone());
        self.distances.push(space, point);
        for (prior, scores) in &mut self.priors {
            scores.push(prior.score(point));
        }
        let elsewhere: f32 = self.priors.iter().map(|(_, scores)| scores[candidate]).sum();
        let round: f32 = self.roundness.iter().zip(point).map(|(values, &value)| values[value]).sum();
        self.expected.push(TRUST * elsewhere / self.priors.len().max(1) as f32 - ROUND * round);
        let variance = self.covariances(candidate, std::iter::once(candidate))[0];
        self.model.add_candidate(variance, self.covariances(candidate, self.model.observed.iter().copied()));
        Some(candidate)
    }

    /// Adds as many of the points as there is room for.
    pub fn add_all(&mut self, space: &Space, points: &[Point]) {
        for point in points {
            self.add(space, point);
        }
    }

    /// Forgets the candidates from `len` on, none of which has been observed.
    pub fn truncate(&mut self, len: usize) {
        for point in self.points.drain(len..) {
            self.index.remove(&point);
        }
        self.expected.truncate(len);
        self.distances.truncate(len);
        for (_, scores) in &mut self.priors {
            scores.truncate(len);
        }
        self.model.variances.truncate(len);
    }

    pub fn observe(&mut self, candidate: usize) {
        if !self.model.is_full() && !self.model.observed.contains(&candidate) {
            self.model.observe(candidate, self.covariances(candidate, 0..self.points.len()));
        }
    }
}

/// For each knob and value: whether it is a power of two, less the knob's mean. Summed over a point, these
/// have about the same deviation in every space.
fn roundness(space: &Space) -> Vec<Vec<f32>> {
    let is_round = |value: &Value| f32::from(value.as_u64().is_some_and(|n| n == 0 || n.is_power_of_two()));
    let centred = |knob: &Knob| {
        let mean = knob.values.iter().map(is_round).sum::<f32>() / knob.values.len() as f32;
        Vec::from_iter(knob.values.iter().map(|value| is_round(value) - mean))
    };
    let mut knobs: Vec<_> = space.knobs.iter().map(centred).collect();
    let mixed = knobs.iter().filter(|values| values[0] != 0.0).count().max(1);
    for value in knobs.iter_mut().flatten() {
        *value /= (mixed as f32).sqrt();
    }
    knobs
}
