//! MATOG's method: measure the base and each one-knob change, and predict that their effects multiply.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, HashMap};

use super::history::History;
use super::space::{Point, Space};

/// How many predictions are passed over in search of a permitted, new one.
const PATIENCE: usize = 100_000;

/// One value of a knob. The order of the fields is the order of the ranking.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Effect {
    /// The logarithm of its time over the base's, in millionths.
    log_ratio: i64,
    value: usize,
}

/// A combination of values that has yet to be proposed.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Prediction {
    /// How much slower it is than the best combination, in the unit of an [`Effect`].
    log_ratio: i64,
    /// The rank of each knob's value.
    ranks: Vec<usize>,
    /// Only this knob and later ones may get a worse value, so that each combination is reached once.
    first_free: usize,
}

pub(super) struct Additive {
    /// The base and its neighbours that are still to be proposed, last first.
    single_changes: Vec<Point>,
    /// For each knob, its values from best to worst.
    ranked: Vec<Vec<Effect>>,
    frontier: BinaryHeap<Reverse<Prediction>>,
}

impl Additive {
    pub fn new(space: &Space) -> Self {
        let single_changes =
            space.neighbours(&space.base).into_iter().rev().chain([space.base.clone()]).collect();
        Self { single_changes, ranked: Vec::new(), frontier: BinaryHeap::new() }
    }

    pub fn propose(&mut self, space: &Space, history: &History) -> Option<Point> {
        if let Some(point) = history.pop_new(&mut self.single_changes) {
            return Some(point);
        }
        if self.ranked.is_empty() {
            if history.is_waiting() {
                return None;
            }
            self.rank(space, history);
        }
        for _ in 0..PATIENCE {
            let Reverse(Prediction { log_ratio, ranks, first_free }) = self.frontier.pop()?;
            for knob in first_free..ranks.len() {
                if let [current, next, ..] = self.ranked[knob][ranks[knob]..] {
                    let mut worse = ranks.clone();
                    worse[knob] += 1;
                    let log_ratio = log_ratio + next.log_ratio - current.log_ratio;
                    self.frontier.push(Reverse(Prediction { log_ratio, ranks: worse, first_free: knob }));
                }
            }
            let point = self.ranked.iter().zip(ranks).map(|(effects, rank)| effects[rank].value).collect();
            if history.is_new(&point) && space.permits(&point) {
                return Some(point);
            }
        }
        None
    }

    fn rank(&mut self, space: &Space, history: &History) {
        let times: HashMap<_, _> = history.told.iter().map(|(point, time)| (point, *time)).collect();
        // A failure counts as far slower than any time, and a change that is not permitted as no change.
        let level = |point: &Point| Some(times.get(point)?.map_or(1 << 40, |time| (time.ln() * 1e6) as i64));
        let base = level(&space.base).unwrap_or_default();
        for (k, knob) in space.knobs.iter().enumerate() {
            let effect = |value| {
                let mut point = space.base.clone();
                point[k] = value;
                Effect { log_ratio: level(&point).map_or(0, |level| level - base), value }
            };
            let mut values: Vec<_> = (0..knob.values.len()).map(effect).collect();
            values.sort_unstable();
            self.ranked.push(values);
        }
        self.frontier.push(Reverse(Prediction {
            log_ratio: 0,
            ranks: vec![0; space.knobs.len()],
            first_free: 0,
        }));
    }
}
