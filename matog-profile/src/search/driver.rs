//! A search for one objective, with any of the strategies.

use fastrand::Rng;

use super::additive::Additive;
use super::guided::Guided;
use super::history::{History, Observation};
use super::space::{Point, Space};

/// How many random points are drawn in search of a new one.
const DRAWS: usize = 100;

/// How many positions are then tried in order. Only the exhaustive search may take as long as the space is large.
const MAX_SWEEP: usize = 1 << 20;

/// A way to search.
#[derive(Clone, Copy, Debug, Default, PartialEq, clap::ValueEnum)]
pub enum Strategy {
    /// Predict from what has been measured, measure where a gain is most likely, and refit
    #[default]
    Guided,
    /// Measure each one-knob change, and then the combinations that add up best
    Additive,
    /// Measure in a random order
    Random,
    /// Measure everything, in order
    Exhaustive,
}

enum Method {
    Guided(Box<Guided>),
    Additive(Additive),
    Random,
    Exhaustive,
}

/// One search. Several points may be asked for before their times are told.
pub struct Search<'a> {
    space: &'a Space<'a>,
    method: Method,
    history: History,
    rng: Rng,
    /// Every position before this has been asked for.
    swept: usize,
}

impl<'a> Search<'a> {
    /// `priors` are observations of the same kernel elsewhere, one list for each device or input.
    pub fn new(space: &'a Space<'a>, strategy: Strategy, seed: u64, priors: &[Vec<Observation>]) -> Self {
        let mut rng = Rng::with_seed(seed);
        let method = match strategy {
            Strategy::Guided => Method::Guided(Box::new(Guided::new(space, priors, &mut rng))),
            Strategy::Additive => Method::Additive(Additive::new(space)),
            Strategy::Random => Method::Random,
            Strategy::Exhaustive => Method::Exhaustive,
        };
        Self { space, method, history: History::default(), rng, swept: 0 }
    }

    /// A permitted point that is new. `None` if there is none, or if earlier ones must be told first.
    pub fn ask(&mut self) -> Option<Point> {
        let proposed = match &mut self.method {
            Method::Guided(guided) => guided.propose(self.space, &self.history, &mut self.rng),
            Method::Additive(additive) => match additive.propose(self.space, &self.history) {
                None if self.history.is_waiting() => return None,
                proposed => proposed,
            },
            Method::Random | Method::Exhaustive => None,
        };
        let point = if matches!(self.method, Method::Exhaustive) {
            self.next_in_order(self.space.size())?
        } else {
            proposed.or_else(|| self.draw_new())?
        };
        self.history.asked.insert(point.clone(), false);
        Some(point)
    }

    /// A new point at random, or where those have become rare, the next in order.
    fn draw_new(&mut self) -> Option<Point> {
        for _ in 0..DRAWS {
            let Some(point) = self.space.draw(&mut self.rng) else { break };
            if self.history.is_new(&point) {
                return Some(point);
            }
        }
        self.next_in_order(self.space.size().min(self.swept + MAX_SWEEP))
    }

    /// The first new point at a position before `end`.
    fn next_in_order(&mut self, end: usize) -> Option<Point> {
        while self.swept < end {
            let position = self.swept;
            self.swept += 1;
            if let Some(point) = self.space.at(position)
                && self.history.is_new(&point)
            {
                return Some(point);
            }
        }
        None
    }

    /// Gives a point's time, whether or not it was asked for. A second one is ignored.
    pub fn tell(&mut self, point: Point, time: Option<f64>) {
        if self.history.asked.insert(point.clone(), true) != Some(true) {
            self.history.told.push((point, time));
        }
    }

    /// What it has been told, in order.
    pub fn told(&self) -> &[Observation] {
        &self.history.told
    }

    /// The times that the guided strategy now predicts for the points that it is considering.
    pub fn predictions(&mut self) -> Vec<(Point, f64)> {
        match &mut self.method {
            Method::Guided(guided) => guided.predictions(self.space, &self.history),
            _ => Vec::new(),
        }
    }
}

#[cfg(test)]
mod tests {
    use clap::ValueEnum;

    use super::*;
    use crate::search::Knob;

    fn knobs(count: usize, values: usize) -> Vec<Knob> {
        (0..count).map(|k| Knob::new(format!("k{k}"), (1..=values).map(Into::into).collect())).collect()
    }

    fn run(search: &mut Search, budget: usize, time: impl Fn(&Point) -> Option<f64>) -> f64 {
        for _ in 0..budget {
            let Some(point) = search.ask() else { break };
            let time = time(&point);
            search.tell(point, time);
        }
        search.told().iter().filter_map(|(_, time)| *time).fold(f64::INFINITY, f64::min)
    }

    #[test]
    fn every_strategy_visits_each_permitted_point_once() {
        let space = Space::new(knobs(3, 9), vec![0; 3], |point| (point[0] + point[1]) % 3 != 1);
        for &strategy in Strategy::value_variants() {
            let mut search = Search::new(&space, strategy, 1, &[]);
            let mut asked = 0;
            loop {
                let batch: Vec<_> = std::iter::from_fn(|| search.ask()).take(4).collect();
                if batch.is_empty() {
                    break;
                }
                asked += batch.len();
                for point in batch {
                    assert!(space.permits(&point));
                    let time = (point[2] != 4).then_some(1.0 + point[0] as f64);
                    search.tell(point, time);
                }
            }
            assert_eq!((asked, search.told().len()), (486, 486), "{strategy:?}");
        }
    }

    #[test]
    fn the_additive_strategy_solves_a_separable_space_after_its_one_knob_changes() {
        let space = Space::new(knobs(4, 6), vec![0; 4], |_| true);
        let time = |point: &Point| {
            Some(point.iter().zip(2..).map(|(&v, best)| 1.0 + v.abs_diff(best) as f64).product())
        };
        assert_eq!(run(&mut Search::new(&space, Strategy::Additive, 0, &[]), 1 + 4 * 5 + 1, time), 1.0);
    }

    #[test]
    fn a_billion_points_are_searched_without_being_listed() {
        let space = Space::new(knobs(9, 10), vec![0; 9], |point| point[0] <= point[8]);
        let time = |point: &Point| {
            Some(10.0 + point.iter().zip(0..).map(|(&v, best)| v.abs_diff(best).pow(2) as f64).sum::<f64>())
        };
        let [guided, random] =
            [Strategy::Guided, Strategy::Random].map(|s| run(&mut Search::new(&space, s, 2, &[]), 150, time));
        assert!(guided <= 14.0 && random > 20.0, "{guided} and {random}");
    }

    #[test]
    fn a_few_measurements_from_elsewhere_point_the_way() {
        let space = Space::new(knobs(4, 8), vec![0; 4], |_| true);
        let time = |point: &Point| {
            Some(1.0 + point.iter().zip([6, 1, 5, 3]).map(|(&v, best)| v.abs_diff(best) as f64).sum::<f64>())
        };
        let mut elsewhere = Search::new(&space, Strategy::Guided, 3, &[]);
        let best = run(&mut elsewhere, 60, |point| time(point).map(|time| 7.0 * time));
        let priors = [elsewhere.told().to_vec()];
        assert!(run(&mut Search::new(&space, Strategy::Guided, 4, &priors), 2, time) <= best / 7.0);
    }
}
