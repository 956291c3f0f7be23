//! Chooses each array's layout at each step of a whole trace, conversions included. A pure function of
//! costs.
//!
//! Given the others, the best schedule of a *block* of arrays is a shortest path through time. One block
//! of all arrays is exact. Where that has too many states, smaller blocks take turns from several starts.

mod path;

use std::collections::{BTreeSet, HashMap};

use self::path::Block;

/// A block's states times its steps. It bounds the time and memory for one shortest path.
const MAX_WORK: usize = 1 << 26;
const MAX_STATES: usize = 1 << 12;
const MAX_ROUNDS: usize = 6;

/// The cost of a step, for each combination of its arrays' layouts.
#[derive(Clone, Default)]
pub struct Table {
    /// A combination that is not `known` costs this, plus an effect for each array's layout.
    pub base: f64,
    pub effects: Vec<Vec<f64>>,
    pub known: HashMap<Vec<u8>, f64>,
    /// Arrays may be converted just before such a step.
    pub converts: bool,
}

impl Table {
    /// Infinite for a combination that must not be used.
    pub fn cost(&self, layouts: &[u8]) -> f64 {
        let effects = self.effects.iter().zip(layouts).map(|(effects, &layout)| effects[usize::from(layout)]);
        self.known.get(layouts).copied().unwrap_or_else(|| self.base + effects.sum::<f64>())
    }
}

/// A trace with its costs.
#[derive(Default)]
pub struct Problem {
    pub tables: Vec<Table>,
    /// `prices[kind][from][to]` is the cost of converting an array of that kind.
    pub prices: Vec<Vec<Vec<f64>>>,
    /// The kind of each array, and the steps that use it.
    arrays: Vec<(usize, Vec<u32>)>,
    /// Each step's table, and the start of its arrays in `uses`.
    steps: Vec<(u32, u32)>,
    uses: Vec<u32>,
}

/// A layout for each array of each step, in order.
pub type Schedule = Vec<u8>;

impl Problem {
    /// Adds an array, which is born in any layout for free, and returns its number.
    pub fn add_array(&mut self, kind: usize) -> u32 {
        self.arrays.push((kind, Vec::new()));
        self.arrays.len() as u32 - 1
    }

    /// Appends a step on distinct arrays, one for each of the table's effects.
    pub fn add_step(&mut self, table: usize, arrays: &[u32]) {
        arrays.iter().for_each(|&array| self.arrays[array as usize].1.push(self.steps.len() as u32));
        self.steps.push((table as u32, self.uses.len() as u32));
        self.uses.extend(arrays);
    }

    /// A step's table, and its positions in a schedule.
    fn step(&self, step: usize) -> (usize, std::ops::Range<usize>) {
        let table = self.steps[step].0 as usize;
        let start = self.steps[step].1 as usize;
        (table, start..start + self.tables[table].effects.len())
    }

    /// Each step's table, arrays and layouts.
    pub fn steps<'a>(&'a self, schedule: &'a Schedule) -> impl Iterator<Item = (usize, &'a [u32], &'a [u8])> {
        (0..self.steps.len())
            .map(|step| self.step(step))
            .map(|(table, at)| (table, &self.uses[at.clone()], &schedule[at]))
    }

    fn layout_count(&self, array: u32) -> usize {
        self.prices[self.arrays[array as usize].0].len()
    }

    /// The cost of a schedule, and its number of conversions.
    pub fn cost(&self, schedule: &Schedule) -> (f64, usize) {
        let mut current = vec![None; self.arrays.len()];
        let mut total = 0.0;
        let mut conversions = 0;
        for (table, arrays, layouts) in self.steps(schedule) {
            total += self.tables[table].cost(layouts);
            for (&array, &to) in arrays.iter().zip(layouts) {
                if let Some(from) = current[array as usize].replace(to).filter(|&from| from != to) {
                    let price =
                        self.prices[self.arrays[array as usize].0][usize::from(from)][usize::from(to)];
                    total += if self.tables[table].converts { price } else { f64::INFINITY };
                    conversions += 1;
                }
            }
        }
        (total, conversions)
    }

    /// The schedule that keeps every array in this layout, or in its first if it has no such one.
    pub fn fixed(&self, layout: u8) -> Schedule {
        self.uses
            .iter()
            .map(|&array| if usize::from(layout) < self.layout_count(array) { layout } else { 0 })
            .collect()
    }

    /// The work for a block, unless it is too large.
    fn work(&self, arrays: &[u32]) -> Option<usize> {
        let states = arrays.iter().try_fold(1, |n: usize, &array| {
            Some(n * self.layout_count(array)).filter(|&n| n <= MAX_STATES)
        })?;
        let steps = arrays
            .iter()
            .map(|&array| self.arrays[array as usize].1.len())
            .sum::<usize>()
            .min(self.steps.len());
        Some(states * steps).filter(|&work| work <= MAX_WORK)
    }

    /// The cheapest schedule that is found. Among equals, it prefers each array's earlier layouts.
    pub fn solve(&self) -> Schedule {
        let free: Vec<u32> =
            (0..self.arrays.len() as u32).filter(|&array| self.layout_count(array) > 1).collect();
        let mut schedule = self.fixed(0);
        if self.work(&free).is_some() {
            Block::new(self, &free).improve(&mut schedule, |_, _| {});
            return schedule;
        }
        self.descend(&free)
    }

    fn descend(&self, free: &[u32]) -> Schedule {
        // The arrays of one step form a block too, since they may gain only by converting together.
        let together = |step| {
            Vec::from_iter(self.uses[self.step(step).1].iter().copied().filter(|&a| self.layout_count(a) > 1))
        };
        let sets: BTreeSet<BTreeSet<u32>> =
            (0..self.steps.len()).map(|step| together(step).into_iter().collect()).collect();
        let mut left = 2 * MAX_WORK;
        let affordable = |set: &Vec<u32>| {
            set.len() > 1
                && self.work(set).and_then(|work| left.checked_sub(work)).map(|rest| left = rest).is_some()
        };
        let sets: Vec<Vec<u32>> = sets.into_iter().map(Vec::from_iter).filter(affordable).collect();
        let singles: Vec<_> = free.iter().map(|array| Block::new(self, &[*array])).collect();
        let sets: Vec<_> = sets.iter().map(|set| Block::new(self, set)).collect();

        let settle = |mut schedule: Schedule, blocks: &[&Block], rounds: usize| {
            for _ in 0..rounds {
                let before = schedule.clone();
                blocks.iter().for_each(|block| block.improve(&mut schedule, |_, _| {}));
                if schedule == before {
                    break;
                }
            }
            (self.cost(&schedule).0, schedule)
        };
        let most = self.prices.iter().map(Vec::len).max().unwrap_or(1);
        let starts = (0..most as u8).map(|layout| settle(self.fixed(layout), &Vec::from_iter(&singles), 1));
        let (_, best) = starts.min_by(|a, b| a.0.total_cmp(&b.0)).expect("there is a layout");
        settle(best, &Vec::from_iter(sets.iter().chain(&singles)), MAX_ROUNDS).1
    }

    /// Calls `visit` for each use of each array that has a choice, with the step, the array, and for each
    /// layout the cost of that step and all later ones, above the least. Other arrays follow the schedule.
    pub fn forecasts(&self, schedule: &Schedule, mut visit: impl FnMut(usize, u32, &[f64])) {
        let mut scratch = schedule.clone();
        for array in (0..self.arrays.len() as u32).filter(|&array| self.layout_count(array) > 1) {
            Block::new(self, &[array]).improve(&mut scratch, |step, costs| visit(step, array, costs));
            for &step in &self.arrays[array as usize].1 {
                let positions = self.step(step as usize).1;
                scratch[positions.clone()].copy_from_slice(&schedule[positions]);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use fastrand::Rng;

    use super::*;

    /// Three arrays, whose steps' costs interact and may be infinite.
    fn random(rng: &mut Rng, steps: usize) -> Problem {
        let mut problem = Problem::default();
        for kind in 0..3 {
            let count = rng.usize(1..=3);
            let row =
                |from| (0..count).map(|to| if from == to { 0.0 } else { 1.0 + 2.0 * rng.f64() }).collect();
            problem.prices.push((0..count).map(row).collect());
            problem.add_array(kind);
        }
        for table in 0..steps {
            let mut arrays = vec![0, 1, 2];
            rng.shuffle(&mut arrays);
            arrays.truncate(rng.usize(1..=2));
            let mut cost =
                |layout| if layout > 0 && rng.usize(..8) == 0 { f64::INFINITY } else { 5.0 * rng.f64() };
            let effects = arrays
                .iter()
                .map(|&array| (0..problem.layout_count(array)).map(&mut cost).collect())
                .collect();
            let odd = arrays.iter().map(|&array| rng.u8(..problem.layout_count(array) as u8)).collect();
            let known = HashMap::from([(odd, 5.0 * rng.f64())]);
            problem.tables.push(Table { base: 1.0, effects, known, converts: rng.usize(..5) > 0 });
            problem.add_step(table, &arrays);
        }
        problem
    }

    fn brute_force(problem: &Problem) -> f64 {
        let counts: Vec<_> = problem.uses.iter().map(|&array| problem.layout_count(array)).collect();
        let schedule = |mut number: usize| {
            counts
                .iter()
                .map(|count| {
                    let digit = number % count;
                    number /= count;
                    digit as u8
                })
                .collect()
        };
        (0..counts.iter().product())
            .map(|number| problem.cost(&schedule(number)).0)
            .fold(f64::INFINITY, f64::min)
    }

    #[test]
    fn the_solver_agrees_with_brute_force() {
        let mut excess = 0.0;
        let mut conversions = 0;
        for seed in 0..300 {
            let problem = random(&mut Rng::with_seed(seed), 6);
            let least = brute_force(&problem);
            let (cost, made) = problem.cost(&problem.solve());
            assert!((cost - least).abs() < 1e-9, "seed {seed}: {cost}, but {least} is possible");
            excess += problem.cost(&problem.descend(&[0, 1, 2])).0 / least - 1.0;
            conversions += made;
        }
        assert!(conversions > 50, "{conversions}");
        assert!(excess / 300.0 < 0.002, "taking turns costs {} more on average", excess / 300.0);
    }

    #[test]
    fn an_forecast_counts_the_rest_of_the_phase_up_to_a_conversion() {
        let table = |effects| Table { effects: vec![effects], converts: true, ..Table::default() };
        let prices = vec![vec![vec![0.0, 2.5], vec![2.5, 0.0]]];
        let mut problem = Problem {
            tables: vec![table(vec![0.0, 1.0]), table(vec![1.0, 0.0])],
            prices,
            ..Problem::default()
        };
        let array = problem.add_array(0);
        [0, 0, 0, 0, 1, 1, 1, 1].into_iter().for_each(|table| problem.add_step(table, &[array]));
        let schedule = problem.solve();
        assert_eq!(schedule, [0, 0, 0, 0, 1, 1, 1, 1]);
        let mut savings = [0.0; 8];
        problem.forecasts(&schedule, |step, _, costs| savings[step] = costs[0] - costs[1]);
        assert_eq!(savings, [-1.5, -0.5, 0.5, 1.5, 3.5, 3.0, 2.0, 1.0]);
    }
}
