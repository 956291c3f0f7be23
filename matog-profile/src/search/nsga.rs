//! NSGA-II (Deb, Pratap, Agarwal and Meyarivan, 2002): a search for the points that no other beats in every
//! objective. All objectives are minimised.

use std::collections::HashSet;

use fastrand::Rng;

use super::space::{Point, Space};

/// How closely children follow their parents, in crossover and in mutation.
const CROSSING: f64 = 15.0;
const MUTATION: f64 = 20.0;

/// A knob with fewer values than this has no order worth following.
const ORDERED: usize = 32;

/// How many children are bred in search of a new and permitted one.
const ATTEMPTS: usize = 100;

fn dominates(a: &[f64], b: &[f64]) -> bool {
    a != b && a.iter().zip(b).all(|(a, b)| a <= b)
}

/// The indices of the values that no other dominates.
pub fn front(values: &[impl AsRef<[f64]>]) -> Vec<usize> {
    let is_beaten = |own: &[f64]| values.iter().any(|other| dominates(other.as_ref(), own));
    (0..values.len()).filter(|&i| !is_beaten(values[i].as_ref())).collect()
}

/// The area that pairs of values dominate, up to a reference point.
pub fn hypervolume(values: &[Vec<f64>], reference: [f64; 2]) -> f64 {
    let mut inside = Vec::from_iter(values.iter().filter(|value| value[0] < reference[0]));
    inside.sort_by(|a, b| a[0].total_cmp(&b[0]));
    let mut area = 0.0;
    let mut ceiling = reference[1];
    for value in inside {
        area += (reference[0] - value[0]) * (ceiling - value[1]).max(0.0);
        ceiling = ceiling.min(value[1]);
    }
    area
}

struct Member {
    point: Point,
    objectives: Vec<f64>,
}

/// The members of one front, those with the most distant neighbours first.
fn by_crowding(front: Vec<Member>) -> impl Iterator<Item = Member> {
    let objective_count = front[0].objectives.len();
    let mut spaced = Vec::from_iter(front.into_iter().map(|member| (0.0, member)));
    for objective in 0..objective_count {
        spaced.sort_by(|(_, a), (_, b)| a.objectives[objective].total_cmp(&b.objectives[objective]));
        let values = Vec::from_iter(spaced.iter().map(|(_, member)| member.objectives[objective]));
        let last = values.len() - 1;
        let range = (values[last] - values[0]).max(f64::MIN_POSITIVE);
        for (index, (distance, _)) in spaced.iter_mut().enumerate() {
            let is_end = index == 0 || index == last;
            *distance += if is_end { f64::INFINITY } else { (values[index + 1] - values[index - 1]) / range };
        }
    }
    spaced.sort_by(|(a, _), (b, _)| b.total_cmp(a));
    spaced.into_iter().map(|(_, member)| member)
}

/// The fitter of two random members of a population that has the fittest first.
fn tournament<'a>(population: &'a [Member], rng: &mut Rng) -> &'a Point {
    let first = rng.usize(..population.len());
    let second = rng.usize(..population.len());
    &population[first.min(second)].point
}

/// A child's value of a knob that has `count` values, given its parents'. One of `free_knobs` mutates on average.
fn child_value(parents: [usize; 2], count: usize, free_knobs: usize, rng: &mut Rng) -> usize {
    let crosses = rng.bool();
    let mutates = rng.usize(..free_knobs) == 0;
    if count < ORDERED {
        return if mutates { rng.usize(..count) } else { parents[usize::from(crosses)] };
    }
    let mut value = parents[0] as f64;
    let other = parents[1] as f64;
    if crosses {
        // Simulated binary crossover puts it near one parent or the other, by their own distance.
        let uniform = rng.f64();
        let stretched = if uniform < 0.5 { 2.0 * uniform } else { 0.5 / (1.0 - uniform) };
        let spread = stretched.powf(1.0 / (CROSSING + 1.0));
        let signed_spread = if rng.bool() { spread } else { -spread };
        value = 0.5 * (value + other + signed_spread * (value - other));
    }
    if mutates {
        let step = (1.0 - rng.f64().powf(1.0 / (MUTATION + 1.0))) * count as f64;
        value += if rng.bool() { step } else { -step };
    }
    (value.round() as usize).min(count - 1)
}

/// One search. It never asks for a point twice.
pub struct Nsga<'a> {
    space: &'a Space<'a>,
    size: usize,
    /// The fittest first.
    parents: Vec<Member>,
    children: Vec<Member>,
    seen: HashSet<Point>,
    rng: Rng,
}

impl<'a> Nsga<'a> {
    /// With a population that suits this many measurements.
    pub fn new(space: &'a Space<'a>, budget: usize, seed: u64) -> Self {
        let size = (budget / 10).clamp(6, 100);
        Self {
            space,
            size,
            parents: Vec::new(),
            children: Vec::new(),
            seen: HashSet::new(),
            rng: Rng::with_seed(seed),
        }
    }

    fn breed(&mut self) -> Point {
        let first = tournament(&self.parents, &mut self.rng);
        let second = tournament(&self.parents, &mut self.rng);
        let free_knobs = self.space.knobs.iter().filter(|knob| knob.values.len() > 1).count().max(1);
        let mut child = Point::new();
        for (index, knob) in self.space.knobs.iter().enumerate() {
            child.push(child_value(
                [first[index], second[index]],
                knob.values.len(),
                free_knobs,
                &mut self.rng,
            ));
        }
        child
    }

    /// A permitted point that is new, unless none can be found.
    pub fn ask(&mut self) -> Option<Point> {
        for attempt in 0..2 * ATTEMPTS {
            let breeds = attempt < ATTEMPTS && !self.parents.is_empty();
            let point = if breeds { self.breed() } else { self.space.draw(&mut self.rng)? };
            if self.space.permits(&point) && self.seen.insert(point.clone()) {
                return Some(point);
            }
        }
        None
    }

    /// Gives a point's objectives, or `None` if it failed, whether or not it was asked for.
    pub fn tell(&mut self, point: Point, objectives: Option<Vec<f64>>) {
        self.seen.insert(point.clone());
        if let Some(objectives) = objectives {
            self.children.push(Member { point, objectives });
        }
        if self.children.len() >= self.size {
            self.next_generation();
        }
    }

    /// Makes the best of the parents and the children the new parents, one front after another.
    fn next_generation(&mut self) {
        let mut rest = Vec::from_iter(self.parents.drain(..).chain(self.children.drain(..)));
        while self.parents.len() < self.size {
            let indices = front(&Vec::from_iter(rest.iter().map(|member| &member.objectives)));
            let members = indices.into_iter().rev().map(|index| rest.swap_remove(index)).collect();
            self.parents.extend(by_crowding(members));
        }
        self.parents.truncate(self.size);
    }
}

#[cfg(test)]
mod tests {
    use super::super::Knob;
    use super::*;

    /// The second objective over `g`, given the first over `g`, and the first.
    type Shape = fn(f64, f64) -> f64;

    #[test]
    fn the_zdt_problems_converge_to_their_known_fronts() {
        let problems: [Shape; 3] = [
            |ratio, _| 1.0 - ratio.sqrt(),
            |ratio, _| 1.0 - ratio * ratio,
            |ratio, first| 1.0 - ratio.sqrt() - ratio * (10.0 * std::f64::consts::PI * first).sin(),
        ];
        let knobs =
            Vec::from_iter((0..30).map(|k| Knob::new(format!("x{k}"), (0..=1000).map(Into::into).collect())));
        let space = Space::new(knobs, vec![0; 30], |_| true);
        for (number, shape) in problems.into_iter().enumerate() {
            let mut search = Nsga::new(&space, 25_000, 1);
            for _ in 0..25_000 {
                let point = search.ask().unwrap();
                let first = point[0] as f64 / 1e3;
                let g = 1.0 + 9.0 * point[1..].iter().sum::<usize>() as f64 / 29e3;
                search.tell(point, Some(vec![first, g * shape(first / g, first)]));
            }
            let curve = Vec::from_iter(
                (0..=500).map(|i| f64::from(i) / 500.0).map(|first| [first, shape(first, first)]),
            );
            let nearest = |i: usize| {
                let distances = search
                    .parents
                    .iter()
                    .map(|Member { objectives: own, .. }| (own[0] - curve[i][0]).hypot(own[1] - curve[i][1]));
                distances.fold(f64::INFINITY, f64::min)
            };
            let distances = Vec::from_iter(front(&curve).into_iter().map(nearest));
            let mean = distances.iter().sum::<f64>() / distances.len() as f64;
            println!("ZDT{}: the known front is {mean:.4} from the population", number + 1);
            assert!(
                mean < 0.01 && distances.iter().all(|&distance| distance < 0.05),
                "ZDT{}: {mean}",
                number + 1
            );
        }
    }

    #[test]
    fn a_front_and_its_area() {
        let values = [vec![1.0, 3.0], vec![2.0, 1.0], vec![2.0, 2.0], vec![5.0, 0.0], vec![1.0, 3.0]];
        assert_eq!((front(&values), hypervolume(&values, [4.0, 4.0])), (vec![0, 1, 3, 4], 7.0));
    }
}
