//! What a search has asked and been told.

use std::collections::HashMap;

use super::space::Point;

/// A point and its time, or `None` if it failed.
pub type Observation = (Point, Option<f64>);

#[derive(Default)]
pub(super) struct History {
    /// Every point that was asked for or told, and whether it has been told.
    pub asked: HashMap<Point, bool>,
    pub told: Vec<Observation>,
}

impl History {
    pub fn is_new(&self, point: &Point) -> bool {
        !self.asked.contains_key(point)
    }

    /// Whether a point that was asked for has not been told yet.
    pub fn is_waiting(&self) -> bool {
        self.asked.len() > self.told.len()
    }

    /// Pops points until one is new.
    pub fn pop_new(&self, points: &mut Vec<Point>) -> Option<Point> {
        std::iter::from_fn(|| points.pop()).find(|point| self.is_new(point))
    }
}

/// The points that did not fail, fastest first.
pub(super) fn fastest_first(observations: &[Observation]) -> impl Iterator<Item = &Point> {
    let mut timed = Vec::from_iter(observations.iter().filter_map(|(point, time)| Some((point, (*time)?))));
    timed.sort_by(|(_, a), (_, b)| a.total_cmp(b));
    timed.into_iter().map(|(point, _)| point)
}
