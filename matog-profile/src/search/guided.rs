//! The default strategy: measures the candidate with the highest expected improvement.
//!
//! The model is of the times' ranks, so that very slow configurations and failures do not drown out the
//! differences among the fast ones.

use std::collections::HashMap;

use fastrand::Rng;

use super::distance::{Cloud, param};
use super::model::{MAX_OBSERVATIONS, Model};
use super::{Observation, Point, Record, Space};

/// A space up to this size is considered whole. A larger one is sampled, and the pool then grows around
/// the best points.
const WHOLE: usize = 1 << 14;
const SAMPLED: usize = 1 << 12;
const GROWTH: usize = 1 << 13;

/// The candidates, and a model of them.
struct Pool {
    points: Vec<Point>,
    index: HashMap<Point, usize>,
    cloud: Cloud,
    /// For each prior, each candidate's standing there.
    standings: Vec<Vec<f32>>,
    model: Model,
    p: [f32; 5],
}

impl Pool {
    fn new(space: &Space, capacity: usize, priors: usize) -> Self {
        let (cloud, model) = (Cloud::new(space), Model::new(capacity, param("NOISE", 0.003)));
        let p = [
            param("LEN", 1.0),
            param("PD", 0.5),
            param("PL", 0.3),
            param("CONST", 0.3),
            param("PSCALE", 0.5),
        ];
        Self {
            points: Vec::new(),
            index: HashMap::new(),
            cloud,
            standings: vec![Vec::new(); priors],
            model,
            p,
        }
    }

    /// The covariances of candidate `from` with those from `start` on: a Matérn 3/2 kernel, plus a term
    /// that learns how far each prior can be trusted.
    fn covariances(&self, from: usize, start: usize) -> Vec<f32> {
        let [len, pd, pl, constant, _] = self.p;
        let mut values = self.cloud.distances(from, start);
        let share = 1.0 / self.standings.len() as f32;
        for standing in &self.standings {
            let apart = standing[start..].iter().map(|other| pd * share * (other - standing[from]).powi(2));
            values.iter_mut().zip(apart).for_each(|(value, apart)| *value += apart);
        }
        let scale = 3.0 / (len * len * self.cloud.dimensions() as f32);
        for value in &mut values {
            let distance = (*value * scale).sqrt();
            *value = (1.0 + distance) * (-distance).exp() + constant;
        }
        for standing in &self.standings {
            let alike = standing[start..].iter().map(|other| pl * share * other * standing[from]);
            values.iter_mut().zip(alike).for_each(|(value, alike)| *value += alike);
        }
        values
    }

    /// The candidate's index, unless the pool is full.
    fn add(&mut self, space: &Space, point: &Point, priors: &[Prior]) -> Option<usize> {
        if self.index.contains_key(point) || !self.model.has_room() {
            return self.index.get(point).copied();
        }
        let candidate = self.points.len();
        self.index.insert(point.clone(), candidate);
        self.points.push(point.clone());
        self.cloud.push(space, point);
        self.standings
            .iter_mut()
            .zip(priors)
            .for_each(|(standing, prior)| standing.push(prior.standing(point)));
        let covariances =
            self.model.observed.iter().map(|&observed| self.covariances(observed, candidate)[0]).collect();
        self.model.add_candidate(self.covariances(candidate, candidate)[0], covariances);
        Some(candidate)
    }

    fn observe(&mut self, candidate: usize) {
        if !self.model.is_full() && !self.model.observed.contains(&candidate) {
            self.model.observe(candidate, self.covariances(candidate, 0));
        }
    }

    /// What the priors expect of a candidate.
    fn expected(&self, candidate: usize) -> f32 {
        self.p[4] * self.standings.iter().map(|standing| standing[candidate]).sum::<f32>()
            / self.standings.len().max(1) as f32
    }
}

/// Each time's standing among them all: about 0 for the median, and lower for a faster one.
fn standings(times: &[Option<f64>]) -> Vec<f32> {
    let key = |time: &Option<f64>| time.unwrap_or(f64::INFINITY);
    let mut sorted: Vec<_> = times.iter().map(key).collect();
    sorted.sort_by(f64::total_cmp);
    let power = param("POWER", 0.7);
    let standing = |time| {
        let ties = sorted.partition_point(|&t| t < key(time)) + sorted.partition_point(|&t| t <= key(time));
        standing_of(ties as f32 / (2 * times.len()) as f32, power)
    };
    times.iter().map(standing).collect()
}

/// Stretches the fast end of a fraction from 0 to 1.
fn standing_of(fraction: f32, power: f32) -> f32 {
    (fraction.powf(power) - 1.0 / (1.0 + power)) * 3.5
}

/// Another device's or input's results.
struct Prior {
    known: HashMap<Point, f32>,
    /// The mean standing of each knob's values, for the points that are not known.
    effects: Vec<Vec<f32>>,
}

impl Prior {
    fn new(space: &Space, observations: &[Observation]) -> Self {
        let standings = standings(&Vec::from_iter(observations.iter().map(|(_, time)| *time)));
        let known: Vec<_> = observations.iter().map(|(point, _)| point.clone()).zip(standings).collect();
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

    fn standing(&self, point: &Point) -> f32 {
        // A guess is never rated above the best that was measured.
        let guess =
            || self.effects.iter().zip(point).map(|(effects, &value)| effects[value]).sum::<f32>().max(-1.2);
        self.known.get(point).copied().unwrap_or_else(guess)
    }
}

pub(super) struct Guided {
    pool: Pool,
    priors: Vec<Prior>,
    /// Points to measure before the model is trusted, last first.
    opening: Vec<Point>,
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
        let mut opening = Vec::new();
        for observations in priors {
            let mut timed: Vec<_> =
                observations.iter().filter_map(|(point, time)| Some((point, (*time)?))).collect();
            timed.sort_by(|a, b| a.1.total_cmp(&b.1));
            let best = timed.into_iter().map(|(point, _)| point).filter(|point| space.permits(point));
            let best: Vec<_> = best.take(64).cloned().collect();
            opening.extend(best.first().cloned());
            points.extend(best);
        }
        let priors: Vec<_> = priors.iter().map(|observations| Prior::new(space, observations)).collect();
        let mut pool = Pool::new(space, capacity, priors.len());
        points.iter().for_each(|point| _ = pool.add(space, point, &priors));
        if opening.is_empty() {
            opening.extend((0..param("INIT", 6.0) as usize).filter_map(|_| space.draw(rng)));
        }
        Self { pool, priors, opening, seen: 0 }
    }

    /// Each candidate's expected standing, the best standing so far, and the scale of the variances.
    fn fit(&mut self, space: &Space, record: &Record) -> (Vec<f32>, f32, f32) {
        let Self { pool, priors, seen, .. } = self;
        for (point, _) in &record.told[std::mem::replace(seen, record.told.len())..] {
            if let Some(candidate) = pool.add(space, point, priors) {
                pool.observe(candidate);
            }
        }
        let standings = standings(&Vec::from_iter(record.told.iter().map(|(_, time)| *time)));
        let best = standings.iter().copied().fold(0.0, f32::min);
        let told: HashMap<_, _> = record.told.iter().map(|(point, _)| point).zip(standings).collect();
        // A point that is still being measured counts as middling, so that a batch spreads out.
        let value = |&candidate: &usize| {
            told.get(&pool.points[candidate]).map_or(0.0, |standing| standing - pool.expected(candidate))
        };
        let (means, scale) = pool.model.predict(pool.model.observed.iter().map(value).collect());
        (
            means.iter().enumerate().map(|(candidate, mean)| mean + pool.expected(candidate)).collect(),
            best,
            scale,
        )
    }

    pub fn propose(&mut self, space: &Space, record: &Record, rng: &mut Rng) -> Option<Point> {
        if self.priors.is_empty() && record.asked.len() >= param("INIT", 6.0) as usize {
            self.opening.clear();
        }
        if let Some(point) = std::iter::from_fn(|| self.opening.pop()).find(|point| record.is_new(point)) {
            return Some(point);
        }
        let timed = record.told.iter().filter_map(|(point, time)| Some((point, (*time)?)));
        let leader = timed.min_by(|a, b| a.1.total_cmp(&b.1)).map(|(point, _)| point);
        let mut nearby = leader.map_or(Vec::new(), |leader| space.neighbours(leader));
        nearby.retain(|point| record.is_new(point));
        if record.told.len() >= MAX_OBSERVATIONS && !nearby.is_empty() {
            return rng.choice(nearby);
        }
        let nearby: Vec<_> =
            nearby.iter().filter_map(|point| self.pool.add(space, point, &self.priors)).collect();

        let (means, best, scale) = self.fit(space, record);
        let Pool { points, model, .. } = &self.pool;
        let scale = scale * param("EXPLORE", 1.0);
        let gain = |candidate: usize| {
            improvement(best - means[candidate], (scale * model.variances[candidate]).max(1e-9).sqrt())
        };
        let every = param("LOCAL", 1000.0) as usize;
        let local = record.asked.len() % every == every - 1 && !nearby.is_empty();
        let mut chosen: Option<(usize, f32)> = None;
        for candidate in if local { nearby } else { (0..points.len()).collect() } {
            let gain = gain(candidate);
            if chosen.is_none_or(|(_, most)| gain > most) && record.is_new(&points[candidate]) {
                chosen = Some((candidate, gain));
            }
        }
        let (candidate, _) = chosen?;
        self.pool.observe(candidate);
        Some(self.pool.points[candidate].clone())
    }

    pub fn predictions(&mut self, space: &Space, record: &Record) -> Vec<(Point, f64)> {
        let (means, ..) = self.fit(space, record);
        let times = Vec::from_iter(record.told.iter().map(|(_, time)| *time));
        let scale: Vec<_> =
            standings(&times).into_iter().zip(times).filter_map(|(s, time)| Some((s, time?))).collect();
        let nearest = |mean: f32| {
            Some(scale.iter().min_by(|a, b| (a.0 - mean).abs().total_cmp(&(b.0 - mean).abs()))?.1)
        };
        self.pool
            .points
            .iter()
            .zip(means)
            .filter_map(|(point, mean)| Some((point.clone(), nearest(mean)?)))
            .collect()
    }
}

/// The mean of `max(0, x)` for `x` around `lead` with this deviation. A logistic distribution stands in
/// for the normal one: its tails are heavier, as the model's errors are.
fn improvement(lead: f32, deviation: f32) -> f32 {
    let spread = 0.58 * deviation;
    lead.max(0.0) + spread * (-lead.abs() / spread).exp().ln_1p()
}
