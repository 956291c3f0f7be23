//! The default strategy: measures the candidate with the highest expected improvement.

use std::collections::HashMap;

use fastrand::Rng;
use nalgebra::DVector;

use super::model::MAX_OBSERVATIONS;
use super::pool::Pool;
use super::standing::{Prior, standings};
use super::{Observation, Point, Record, Space};

/// A space up to this size is considered whole. A larger one is sampled, and the pool then grows around
/// the best and the most promising points.
const WHOLE: usize = 1 << 14;
const SAMPLED: usize = 1 << 12;
const GROWTH: usize = 1 << 13;

/// The most neighbours of a point that are considered at once.
const NEIGHBOURS: usize = 256;

/// Without a prior, this many points are measured before the model is trusted.
const OPENING: usize = 4;

/// The model's view of the observations so far.
struct Fit {
    whitened: DVector<f32>,
    /// The best standing.
    best: f32,
    /// The scale of the variances that makes the observations most likely.
    scale: f32,
}

pub(super) struct Guided {
    pool: Pool,
    /// Each prior's best point, to be measured first.
    favourites: Vec<Point>,
    opening: usize,
    /// How many of the record's observations the model has seen.
    seen: usize,
}

impl Guided {
    pub fn new(space: &Space, priors: &[Vec<Observation>], rng: &mut Rng) -> Self {
        let mut points: Vec<_> = match space.size() {
            size @ ..=WHOLE => (0..size).filter_map(|position| space.at(position)).collect(),
            _ => std::iter::from_fn(|| space.draw(rng)).take(SAMPLED).chain([space.base.clone()]).collect(),
        };
        let capacity = points.len() + if space.size() > WHOLE { GROWTH } else { 0 };
        let mut favourites = Vec::new();
        for observations in priors {
            let mut timed: Vec<_> =
                observations.iter().filter_map(|(point, time)| Some((point, (*time)?))).collect();
            timed.sort_by(|a, b| a.1.total_cmp(&b.1));
            let best = timed.into_iter().map(|(point, _)| point).filter(|point| space.permits(point));
            let best: Vec<_> = best.take(64).cloned().collect();
            favourites.extend(best.first().cloned());
            points.extend(best);
        }
        let mut pool = Pool::new(space, capacity, priors.iter().map(|prior| Prior::new(space, prior)));
        points.iter().for_each(|point| _ = pool.add(space, point));
        Self { pool, opening: if favourites.is_empty() { OPENING } else { 0 }, favourites, seen: 0 }
    }

    fn fit(&mut self, space: &Space, record: &Record) -> Fit {
        let Self { pool, seen, .. } = self;
        for (point, _) in &record.told[std::mem::replace(seen, record.told.len())..] {
            if let Some(candidate) = pool.add(space, point) {
                pool.observe(candidate);
            }
        }
        let standings = standings(&record.told);
        let best = standings.iter().copied().fold(0.0, f32::min);
        let told: HashMap<_, _> = record.told.iter().map(|(point, _)| point).zip(standings).collect();
        // A point that is still being measured counts as middling, so that a batch spreads out.
        let value = |&candidate: &usize| {
            told.get(&pool.points[candidate]).map_or(0.0, |standing| standing - pool.expected[candidate])
        };
        let whitened = pool.model.whiten(pool.model.observed.iter().map(value).collect());
        Fit { best, scale: whitened.norm_squared() / whitened.len().max(1) as f32, whitened }
    }

    /// Each candidate from `start` on, with its expected standing.
    fn means(&self, fit: &Fit, start: usize) -> impl Iterator<Item = (usize, f32)> {
        let means = self.pool.model.means(&fit.whitened, start);
        (start..self.pool.points.len()).map(move |i| (i, means[i - start] + self.pool.expected[i]))
    }

    /// The new candidate from `start` on with the highest expected improvement, and that improvement.
    fn most_promising(&self, fit: &Fit, start: usize, record: &Record) -> Option<(Point, f32)> {
        let Pool { points, model, .. } = &self.pool;
        let mut chosen = None;
        for (candidate, mean) in self.means(fit, start) {
            let deviation = (fit.scale * model.variances[candidate]).max(1e-9).sqrt();
            let gain = improvement(fit.best - mean, deviation);
            if chosen.is_none_or(|(_, most)| gain > most) && record.is_new(&points[candidate]) {
                chosen = Some((candidate, gain));
            }
        }
        chosen.map(|(candidate, gain)| (points[candidate].clone(), gain))
    }

    /// `None` leaves the choice to chance.
    pub fn propose(&mut self, space: &Space, record: &Record, rng: &mut Rng) -> Option<Point> {
        let favourite = std::iter::from_fn(|| self.favourites.pop()).find(|point| record.is_new(point));
        if favourite.is_some() || record.asked.len() < self.opening {
            return favourite;
        }
        let mut around = |point: &Point| {
            let new = space.neighbours(point).into_iter().filter(|point| record.is_new(point));
            rng.choose_multiple(new, NEIGHBOURS)
        };
        let timed = record.told.iter().filter_map(|(point, time)| Some((point, (*time)?)));
        let nearby =
            timed.min_by(|a, b| a.1.total_cmp(&b.1)).map_or(Vec::new(), |(leader, _)| around(leader));
        if record.told.len() >= MAX_OBSERVATIONS && !nearby.is_empty() {
            return rng.choice(nearby);
        }
        let fit = self.fit(space, record);
        // The rest of the room is for the climb, and for the points that are chosen.
        if self.pool.points.len() < SAMPLED + GROWTH - 2 * NEIGHBOURS - 2 * MAX_OBSERVATIONS {
            nearby.iter().for_each(|point| _ = self.pool.add(space, point));
        }
        let mut chosen = self.most_promising(&fit, 0, record)?;
        // A sample of a large space seldom holds its most promising point, so climb from there.
        let len = self.pool.points.len();
        while self.pool.model.has_room() {
            around(&chosen.0).iter().for_each(|point| _ = self.pool.add(space, point));
            let better = self.most_promising(&fit, len, record).filter(|(_, gain)| *gain > chosen.1);
            self.pool.truncate(len);
            let Some(better) = better else { break };
            chosen = better;
        }
        if let Some(candidate) = self.pool.add(space, &chosen.0) {
            self.pool.observe(candidate);
        }
        Some(chosen.0)
    }

    pub fn predictions(&mut self, space: &Space, record: &Record) -> Vec<(Point, f64)> {
        let fit = self.fit(space, record);
        let known = standings(&record.told).into_iter().zip(&record.told);
        let scale: Vec<_> = known.filter_map(|(standing, (_, time))| Some((standing, (*time)?))).collect();
        let nearest = |mean: f32| {
            Some(scale.iter().min_by(|a, b| (a.0 - mean).abs().total_cmp(&(b.0 - mean).abs()))?.1)
        };
        let predicted = |(i, mean): (usize, f32)| Some((self.pool.points[i].clone(), nearest(mean)?));
        self.means(&fit, 0).filter_map(predicted).collect()
    }
}

/// The mean of `max(0, x)` for `x` around `lead` with this deviation. A logistic distribution stands in
/// for the normal one: its tails are heavier, as the model's errors are.
fn improvement(lead: f32, deviation: f32) -> f32 {
    let spread = 0.58 * deviation;
    lead.max(0.0) + spread * (-lead.abs() / spread).exp().ln_1p()
}
