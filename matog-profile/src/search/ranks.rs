//! Times as ranks, so that very slow configurations and failures do not drown out the differences among the
//! fast ones, and so that two devices' times compare.

use std::collections::HashMap;

use super::history::Observation;
use super::space::{Point, Space};

/// An exponent below 1 spreads out the fast end of the ranks.
const STRETCH: f32 = 0.7;

/// Each time's score, from its rank. A faster one scores lower. The mean is 0, and the deviation is near 1.
pub(super) fn rank_scores(observations: &[Observation]) -> Vec<f32> {
    let key = |(_, time): &Observation| time.unwrap_or(f64::INFINITY);
    let mut sorted: Vec<_> = observations.iter().map(key).collect();
    sorted.sort_by(f64::total_cmp);
    let score = |time| {
        // Equal times share the middle of their ranks.
        let first_rank = sorted.partition_point(|&other| other < key(time));
        let end_rank = sorted.partition_point(|&other| other <= key(time));
        let fraction = (first_rank + end_rank) as f32 / (2 * observations.len()) as f32;
        (fraction.powf(STRETCH) - 1.0 / (1.0 + STRETCH)) * 3.5
    };
    observations.iter().map(score).collect()
}

/// Another device's or input's results.
pub(super) struct Prior {
    known: HashMap<Point, f32>,
    /// The mean score of each knob's values, for the points that are not known.
    effects: Vec<Vec<f32>>,
}

impl Prior {
    pub fn new(space: &Space, observations: &[Observation]) -> Self {
        let known: Vec<_> =
            observations.iter().map(|(point, _)| point.clone()).zip(rank_scores(observations)).collect();
        let mut effects: Vec<_> = space.knobs.iter().map(|knob| vec![0.0; knob.values.len()]).collect();
        let mut residuals: Vec<f32> = known.iter().map(|(_, score)| *score).collect();
        // Backfitting, with each value drawn towards no effect as if by one more observation.
        for knob in (0..effects.len()).cycle().take(3 * effects.len()) {
            let mut sums = vec![0.0_f32; effects[knob].len()];
            let mut counts = vec![1.0_f32; effects[knob].len()];
            for ((point, _), residual) in known.iter().zip(&mut residuals) {
                let value = point[knob];
                *residual += effects[knob][value];
                sums[value] += *residual;
                counts[value] += 1.0;
            }
            effects[knob] = sums.iter().zip(counts).map(|(sum, count)| sum / count).collect();
            for ((point, _), residual) in known.iter().zip(&mut residuals) {
                *residual -= effects[knob][point[knob]];
            }
        }
        Self { known: known.into_iter().collect(), effects }
    }

    pub fn score(&self, point: &Point) -> f32 {
        // A guess is never rated above the best that was measured.
        let guess =
            || self.effects.iter().zip(point).map(|(effects, &value)| effects[value]).sum::<f32>().max(-1.2);
        self.known.get(point).copied().unwrap_or_else(guess)
    }
}
