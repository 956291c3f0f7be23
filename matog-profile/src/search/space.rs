//! A space of configurations, which need not be listed.

use std::collections::HashSet;

use fastrand::Rng;
use serde_json::{Map, Value};

/// The index of each knob's value.
pub type Point = Vec<usize>;

/// Each knob's name and value, which mean the same in every space.
pub type Configuration = Map<String, Value>;

/// How many random points are tried in search of a permitted one.
const DRAWS: usize = 2000;

/// One thing to choose.
#[derive(Clone)]
pub struct Knob {
    pub name: String,
    /// There is at least one.
    pub values: Vec<Value>,
    /// For each value that is no number, any numbers that say how alike it is to the others.
    pub traits: Vec<Vec<f64>>,
    /// The block size is the product of the knobs for which this is true.
    pub counts_threads: bool,
}

impl Knob {
    pub fn new(name: impl Into<String>, values: Vec<Value>) -> Self {
        Self { name: name.into(), values, traits: Vec::new(), counts_threads: false }
    }
}

enum Members<'a> {
    Listed(Vec<Point>, HashSet<Point>),
    Permitted(Box<dyn Fn(&Point) -> bool + 'a>),
}

/// Knobs, and the combinations of their values that are permitted.
pub struct Space<'a> {
    pub knobs: Vec<Knob>,
    /// A permitted point, from which one-knob changes are made.
    pub base: Point,
    members: Members<'a>,
}

impl<'a> Space<'a> {
    pub fn new(knobs: Vec<Knob>, base: Point, permits: impl Fn(&Point) -> bool + 'a) -> Self {
        Self { knobs, base, members: Members::Permitted(Box::new(permits)) }
    }

    /// A space of these distinct points, of which there is at least one.
    pub fn listed(knobs: Vec<Knob>, points: Vec<Point>) -> Self {
        let set = points.iter().cloned().collect();
        Self { knobs, base: points[0].clone(), members: Members::Listed(points, set) }
    }

    pub fn permits(&self, point: &Point) -> bool {
        match &self.members {
            Members::Listed(_, set) => set.contains(point),
            Members::Permitted(permits) => permits(point),
        }
    }

    /// No fewer than the permitted points.
    pub fn size(&self) -> usize {
        match &self.members {
            Members::Listed(points, _) => points.len(),
            Members::Permitted(_) => {
                self.knobs.iter().fold(1, |size, knob| size.saturating_mul(knob.values.len()))
            }
        }
    }

    /// The point at a position below [`Self::size`], if it is permitted.
    pub fn at(&self, mut position: usize) -> Option<Point> {
        if let Members::Listed(points, _) = &self.members {
            return points.get(position).cloned();
        }
        let mut point = Point::with_capacity(self.knobs.len());
        for knob in &self.knobs {
            point.push(position % knob.values.len());
            position /= knob.values.len();
        }
        self.permits(&point).then_some(point)
    }

    /// Every permitted point, in order.
    pub fn points(&self) -> impl Iterator<Item = Point> {
        (0..self.size()).filter_map(|position| self.at(position))
    }

    /// A permitted point, with equal chances, unless they are very rare.
    pub fn draw(&self, rng: &mut Rng) -> Option<Point> {
        if let Members::Listed(points, _) = &self.members {
            return rng.choice(points).cloned();
        }
        let any = || self.knobs.iter().map(|knob| rng.usize(..knob.values.len())).collect();
        std::iter::repeat_with(any).take(DRAWS).find(|point| self.permits(point))
    }

    /// The permitted points that differ from this one in one knob.
    pub fn neighbours(&self, point: &Point) -> Vec<Point> {
        let mut neighbours = Vec::new();
        for (index, knob) in self.knobs.iter().enumerate() {
            for value in 0..knob.values.len() {
                let mut other = point.clone();
                other[index] = value;
                if other != *point && self.permits(&other) {
                    neighbours.push(other);
                }
            }
        }
        neighbours
    }

    pub fn configuration(&self, point: &Point) -> Configuration {
        let knobs = self.knobs.iter().zip(point);
        knobs.map(|(knob, &value)| (knob.name.clone(), knob.values[value].clone())).collect()
    }

    /// The point of a configuration, permitted or not. A knob that it lacks has the base's value.
    pub fn point(&self, configuration: &Configuration) -> Option<Point> {
        let index = |(knob, &base): (&Knob, &usize)| match configuration.get(&knob.name) {
            Some(value) if knob.values.len() > 1 => knob.values.iter().position(|known| known == value),
            _ => Some(base),
        };
        self.knobs.iter().zip(&self.base).map(index).collect()
    }
}
