//! Times as ranks, so that very slow configurations and failures do not drown out the differences among the
//! fast ones, and so that two devices' times compare.

use std::collections::HashMap;

use super::{Observation, Point, Space};

/// An exponent below 1 spreads out the fast end of the ranks.
const STRETCH: f32 = 0.7;

/// Each time's standing among them all: lower for a faster one, with a mean of 0 and a deviation near 1.
pub(super) fn standings(observations: &[Observation]) -> Vec<f32> {
    let key = |(_, time): &Observation| time.unwrap_or(f64::INFINITY);
    let mut sorted: Vec<_> = observations.iter().map(key).collect();
    sorted.sort_by(f64::total_cmp);
    let standing = |time| {
        let ties = sorted.partition_point(|&t| t < key(time)) + sorted.partition_point(|&t| t <= key(time));
        let fraction = ties as f32 / (2 * observations.len()) as f32;
        (fraction.powf(STRETCH) - 1.0 / (1.0 + STRETCH)) * 3.5
    };
    observations.iter().map(standing).collect()
}

/// Another device's or input's results.
pub(super) struct Prior {
    known: HashMap<Point, f32>,
    /// The mean standing of each knob's values, for the points that are not known.
    effects: Vec<Vec<f32>>,
}

impl Prior {
    pub fn new(space: &Space, observations: &[Observation]) -> Self {
        let known: Vec<_> =
            observations.iter().map(|(point, _)| point.clone()).zip(standings(observations)).collect();
        let mut effects: Vec<_> = space.knobs.iter().map(|knob| vec![0.0; knob.values.len()]).collect();
        let mut residuals: Vec<f32> = known.iter().map(|(_, standing)| *standing).collect();
        // Backfitting, with each value drawn towards no effect as if by one more observation.
        for knob in (0..effects.len()).cycle().take(3 * effects.len()) {
            let mut sums: Vec<(f32, f32)> = vec![(0.0, 1.0); effects[knob].len()];
            for ((point, _), residual) in known.iter().zip(&mut residuals) {
                *residual += effects[knob][point[knob]];
                sums[point[knob]] = (sums[point[knob]].0 + *residual, sums[point[knob]].1 + 1.0);
            }
            effects[knob] = sums.iter().map(|(sum, count)| sum / count).collect();
            known
                .iter()
                .zip(&mut residuals)
                .for_each(|((point, _), residual)| *residual -= effects[knob][point[knob]]);
        }
        Self { known: known.into_iter().collect(), effects }
    }

    pub fn standing(&self, point: &Point) -> f32 {
        // A guess is never rated above the best that was measured.
        let guess =
            || self.effects.iter().zip(point).map(|(effects, &value)| effects[value]).sum::<f32>().max(-1.2);
        self.known.get(point).copied().unwrap_or_else(guess)
    }
}
