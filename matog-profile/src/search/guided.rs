//! The default strategy: measures the candidate with the highest expected improvement.

use std::collections::HashMap;

use fastrand::Rng;
use nalgebra::DVector;

use super::candidates::Candidates;
use super::history::{History, Observation, fastest_first};
use super::model::MAX_OBSERVATIONS;
use super::ranks::{Prior, rank_scores};
use super::space::{Point, Space};

/// A space up to this size is considered whole. A larger one is sampled, and the candidates then grow around
/// the best and the most promising points.
const WHOLE: usize = 1 << 14;
const SAMPLED: usize = 1 << 12;
const GROWTH: usize = 1 << 13;

/// The most neighbours of a point that are considered at once.
const NEIGHBOURS: usize = 256;

/// Without a prior, this many points are measured before the model is trusted.
const RANDOM_STARTS: usize = 4;

/// So many of each prior's best points are among the candidates.
const PRIOR_POINTS: usize = 64;

/// A candidate, and the improvement that is expected of it.
struct Promising {
    point: Point,
    gain: f32,
}

/// The model's view of the observations so far.
struct Fit {
    whitened: DVector<f32>,
    /// The best score.
    best: f32,
    /// The scale of the variances that makes the observations most likely.
    scale: f32,
}

pub(super) struct Guided {
    candidates: Candidates,
    /// Each prior's best point, to be measured first.
    prior_bests: Vec<Point>,
    random_starts: usize,
    /// How many of the history's observations the model has seen.
    seen: usize,
}

impl Guided {
    pub fn new(space: &Space, priors: &[Vec<Observation>], rng: &mut Rng) -> Self {
        let mut points = Vec::new();
        let mut room_to_grow = 0;
        if space.size() <= WHOLE {
            points.extend(space.points());
        } else {
            points.extend(std::iter::from_fn(|| space.draw(rng)).take(SAMPLED));
            points.push(space.base.clone());
            room_to_grow = GROWTH;
        }
        let capacity = points.len() + room_to_grow;
        let mut prior_bests = Vec::new();
        for observations in priors {
            let permitted = fastest_first(observations).filter(|point| space.permits(point));
            let best = Vec::from_iter(permitted.take(PRIOR_POINTS).cloned());
            if let Some(first) = best.first() {
                prior_bests.push(first.clone());
            }
            points.extend(best);
        }
        let mut candidates =
            Candidates::new(space, capacity, priors.iter().map(|prior| Prior::new(space, prior)));
        candidates.add_all(space, &points);
        let random_starts = if prior_bests.is_empty() { RANDOM_STARTS } else { 0 };
        Self { candidates, prior_bests, random_starts, seen: 0 }
    }

    fn fit(&mut self, space: &Space, history: &History) -> Fit {
        let unseen = &history.told[self.seen..];
        self.seen = history.told.len();
        let candidates = &mut self.candidates;
        for (point, _) in unseen {
            if let Some(candidate) = candidates.add(space, point) {
                candidates.observe(candidate);
            }
        }
        let scores = rank_scores(&history.told);
        let best = scores.iter().copied().fold(0.0, f32::min);
        let told: HashMap<_, _> = history.told.iter().map(|(point, _)| point).zip(scores).collect();
        // A point that is still being measured counts as middling, so that a batch spreads out.
        let value = |&candidate: &usize| {
            told.get(&candidates.points[candidate])
                .map_or(0.0, |score| score - candidates.expected[candidate])
        };
        let whitened = candidates.model.whiten(candidates.model.observed.iter().map(value).collect());
        Fit { best, scale: whitened.norm_squared() / whitened.len().max(1) as f32, whitened }
    }

    /// Each candidate from `start` on, with its expected score.
    fn means(&self, fit: &Fit, start: usize) -> impl Iterator<Item = (usize, f32)> {
        let means = self.candidates.model.means(&fit.whitened, start);
        (start..self.candidates.points.len())
            .map(move |i| (i, means[i - start] + self.candidates.expected[i]))
    }

    /// The new candidate from `start` on with the highest expected improvement.
    fn most_promising(&self, fit: &Fit, start: usize, history: &History) -> Option<Promising> {
        let Candidates { points, model, .. } = &self.candidates;
        let mut chosen = None;
        for (candidate, mean) in self.means(fit, start) {
            let deviation = (fit.scale * model.variances[candidate]).max(1e-9).sqrt();
            let gain = improvement(fit.best - mean, deviation);
            if chosen.is_none_or(|(_, most)| gain > most) && history.is_new(&points[candidate]) {
                chosen = Some((candidate, gain));
            }
        }
        chosen.map(|(candidate, gain)| Promising { point: points[candidate].clone(), gain })
    }

    /// `None` leaves the choice to chance.
    pub fn propose(&mut self, space: &Space, history: &History, rng: &mut Rng) -> Option<Point> {
        if let Some(point) = history.pop_new(&mut self.prior_bests) {
            return Some(point);
        }
        if history.asked.len() < self.random_starts {
            return None;
        }
        let mut new_neighbours = |point: &Point| {
            let new = space.neighbours(point).into_iter().filter(|point| history.is_new(point));
            rng.choose_multiple(new, NEIGHBOURS)
        };
        let near_best = match fastest_first(&history.told).next() {
            Some(best) => new_neighbours(best),
            None => Vec::new(),
        };
        if history.told.len() >= MAX_OBSERVATIONS && !near_best.is_empty() {
            return rng.choice(near_best);
        }
        let fit = self.fit(space, history);
        // The rest of the room is for the climb, and for the points that are chosen.
        if self.candidates.points.len() < SAMPLED + GROWTH - 2 * NEIGHBOURS - 2 * MAX_OBSERVATIONS {
            self.candidates.add_all(space, &near_best);
        }
        let mut chosen = self.most_promising(&fit, 0, history)?;
        // A sample of a large space seldom holds its most promising point, so climb from there.
        let len = self.candidates.points.len();
        while self.candidates.model.has_room() {
            self.candidates.add_all(space, &new_neighbours(&chosen.point));
            let neighbour = self.most_promising(&fit, len, history);
            self.candidates.truncate(len);
            match neighbour {
                Some(better) if better.gain > chosen.gain => chosen = better,
                _ => break,
            }
        }
        if let Some(candidate) = self.candidates.add(space, &chosen.point) {
            self.candidates.observe(candidate);
        }
        Some(chosen.point)
    }

    /// Each candidate, with the measured time whose score is nearest to the one that is expected of it.
    pub fn predictions(&mut self, space: &Space, history: &History) -> Vec<(Point, f64)> {
        let fit = self.fit(space, history);
        let known = rank_scores(&history.told).into_iter().zip(&history.told);
        let scale: Vec<_> = known.filter_map(|(score, (_, time))| Some((score, (*time)?))).collect();
        let nearest = |mean: f32| {
            Some(scale.iter().min_by(|a, b| (a.0 - mean).abs().total_cmp(&(b.0 - mean).abs()))?.1)
        };
        let predicted = |(i, mean): (usize, f32)| Some((self.candidates.points[i].clone(), nearest(mean)?));
        self.means(&fit, 0).filter_map(predicted).collect()
    }
}

/// The mean of `max(0, x)` for `x` around `lead` with this deviation. A logistic distribution stands in
/// for the normal one: its tails are heavier, as the model's errors are.
fn improvement(lead: f32, deviation: f32) -> f32 {
    let spread = 0.58 * deviation;
    lead.max(0.0) + spread * (-lead.abs() / spread).exp().ln_1p()
}
