//! MATOG's method: measure the base and each one-knob change, and predict that their effects multiply.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, HashMap};

use super::{Point, Record, Space};

/// How many predictions are passed over in search of a permitted, new one.
const PATIENCE: usize = 100_000;

pub(super) struct Additive {
    /// The base and its neighbours that are still to be proposed, last first.
    survey: Vec<Point>,
    /// For each knob, its values from best to worst, with the logarithm of their effect in millionths.
    ranked: Vec<Vec<(i64, usize)>>,
    /// Predicted times, each with a rank for every knob and the first knob that may still be lowered.
    frontier: BinaryHeap<Reverse<(i64, Vec<usize>, usize)>>,
}

impl Additive {
    pub fn new(space: &Space) -> Self {
        let survey = space.neighbours(&space.base).into_iter().rev().chain([space.base.clone()]).collect();
        Self { survey, ranked: Vec::new(), frontier: BinaryHeap::new() }
    }

    pub fn propose(&mut self, space: &Space, record: &Record) -> Option<Point> {
        if let Some(point) = std::iter::from_fn(|| self.survey.pop()).find(|point| record.is_new(point)) {
            return Some(point);
        }
        if self.ranked.is_empty() {
            if record.is_waiting() {
                return None;
            }
            self.rank(space, record);
        }
        for _ in 0..PATIENCE {
            let Reverse((time, ranks, first)) = self.frontier.pop()?;
            for knob in first..ranks.len() {
                if let [(now, _), (next, _), ..] = self.ranked[knob][ranks[knob]..] {
                    let mut lower = ranks.clone();
                    lower[knob] += 1;
                    self.frontier.push(Reverse((time + next - now, lower, knob)));
                }
            }
            let point = self.ranked.iter().zip(ranks).map(|(values, rank)| values[rank].1).collect();
            if record.is_new(&point) && space.permits(&point) {
                return Some(point);
            }
        }
        None
    }

    fn rank(&mut self, space: &Space, record: &Record) {
        let times: HashMap<_, _> = record.told.iter().map(|(point, time)| (point, *time)).collect();
        // A failure counts as far slower than any time, and a change that is not permitted as no change.
        let level = |point: &Point| Some(times.get(point)?.map_or(1 << 40, |time| (time.ln() * 1e6) as i64));
        let base = level(&space.base).unwrap_or_default();
        for (k, knob) in space.knobs.iter().enumerate() {
            let effect = |value| {
                let mut point = space.base.clone();
                point[k] = value;
                (level(&point).map_or(0, |level| level - base), value)
            };
            let mut values: Vec<_> = (0..knob.values.len()).map(effect).collect();
            values.sort_unstable();
            self.ranked.push(values);
        }
        self.frontier.push(Reverse((0, vec![0; space.knobs.len()], 0)));
    }
}
