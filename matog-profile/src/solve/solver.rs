//! Finds a cheap schedule for a whole problem.
//!
//! Given the others, the best schedule of a *block* of arrays is a shortest path through time. One block
//! of all arrays is exact. Where that has too many states, smaller blocks take turns from several starts.

use std::collections::BTreeSet;

use super::path::Block;
use super::problem::{Problem, Schedule};

/// The limit on a block's states times its steps. It bounds the time and memory for one shortest path.
const MAX_WORK: usize = 1 << 26;
const MAX_STATES: usize = 1 << 12;
const MAX_ROUNDS: usize = 6;

/// Has the blocks take turns, until a round changes nothing or there have been so many.
fn improve_in_turns(schedule: &mut Schedule, blocks: &[Block], rounds: usize) {
    for _ in 0..rounds {
        let before = schedule.clone();
        for block in blocks {
            block.improve(schedule, |_, _| {});
        }
        if *schedule == before {
            break;
        }
    }
}

impl Problem {
    /// The work for a block, unless it is too large.
    fn work(&self, arrays: &[u32]) -> Option<usize> {
        let mut states = 1;
        let mut uses = 0;
        for &array in arrays {
            states *= self.layout_count(array);
            if states > MAX_STATES {
                return None;
            }
            uses += self.steps_of(array).len();
        }
        let work = states * uses.min(self.step_count());
        if work <= MAX_WORK { Some(work) } else { None }
    }

    /// The cheapest schedule that is found. Among equals, it prefers each array's earlier layouts.
    pub fn solve(&self) -> Schedule {
        let free = self.free_arrays();
        if self.work(&free).is_none() {
            return self.descend(&free);
        }
        let mut schedule = self.fixed(0);
        Block::new(self, &free).improve(&mut schedule, |_, _| {});
        schedule
    }

    /// A block for the arrays of each step, which may gain only by converting together. Their work is bounded.
    fn step_blocks(&self) -> Vec<Block<'_>> {
        let mut sets = BTreeSet::new();
        for step in 0..self.step_count() {
            let arrays = self.uses[self.positions(step)].iter().copied();
            sets.insert(BTreeSet::from_iter(arrays.filter(|&array| self.layout_count(array) > 1)));
        }
        let mut work_left = 2 * MAX_WORK;
        let mut blocks = Vec::new();
        for set in sets {
            let arrays = Vec::from_iter(set);
            if arrays.len() > 1
                && let Some(work) = self.work(&arrays)
                && work <= work_left
            {
                work_left -= work;
                blocks.push(Block::new(self, &arrays));
            }
        }
        blocks
    }

    /// Improves each fixed schedule one array at a time, and then the best of those by larger blocks as well.
    fn descend(&self, free: &[u32]) -> Schedule {
        let singles = Vec::from_iter(free.iter().map(|&array| Block::new(self, &[array])));
        let most_layouts = self.conversion_costs.iter().map(Vec::len).max().unwrap_or(1);
        let starts = (0..most_layouts as u8).map(|layout| {
            let mut schedule = self.fixed(layout);
            improve_in_turns(&mut schedule, &singles, 1);
            (self.cost(&schedule).total, schedule)
        });
        let (_, mut best) = starts.min_by(|(a, _), (b, _)| a.total_cmp(b)).expect("there is a layout");
        let mut blocks = self.step_blocks();
        blocks.extend(singles);
        improve_in_turns(&mut best, &blocks, MAX_ROUNDS);
        best
    }

    /// Calls `visit` for each use of each array that has a choice, with the step, the array, and for each
    /// layout the cost of that step and all later ones, above the least. Other arrays follow the schedule.
    pub fn forecasts(&self, schedule: &Schedule, mut visit: impl FnMut(usize, u32, &[f64])) {
        let mut scratch = schedule.clone();
        for array in self.free_arrays() {
            Block::new(self, &[array]).improve(&mut scratch, |step, costs| visit(step, array, costs));
            for &step in self.steps_of(array) {
                let positions = self.positions(step as usize);
                scratch[positions.clone()].copy_from_slice(&schedule[positions]);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashMap;

    use fastrand::Rng;

    use super::*;
    use crate::solve::{Cost, Table};

    /// Three arrays, whose steps' costs interact and may be infinite.
    fn random(rng: &mut Rng, steps: usize) -> Problem {
        let mut problem = Problem::default();
        for kind in 0..3 {
            let count = rng.usize(1..=3);
            let row =
                |from| (0..count).map(|to| if from == to { 0.0 } else { 1.0 + 2.0 * rng.f64() }).collect();
            problem.conversion_costs.push((0..count).map(row).collect());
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
            .map(|number| problem.cost(&schedule(number)).total)
            .fold(f64::INFINITY, f64::min)
    }

    #[test]
    fn the_solver_agrees_with_brute_force() {
        let mut excess = 0.0;
        let mut conversions = 0;
        for seed in 0..300 {
            let problem = random(&mut Rng::with_seed(seed), 6);
            let least = brute_force(&problem);
            let Cost { total: cost, conversions: made } = problem.cost(&problem.solve());
            assert!((cost - least).abs() < 1e-9, "seed {seed}: {cost}, but {least} is possible");
            excess += problem.cost(&problem.descend(&[0, 1, 2])).total / least - 1.0;
            conversions += made;
        }
        assert!(conversions > 50, "{conversions}");
        assert!(excess / 300.0 < 0.002, "taking turns costs {} more on average", excess / 300.0);
    }

    #[test]
    fn a_forecast_counts_the_rest_of_the_phase_up_to_a_conversion() {
        let table = |effects| Table { effects: vec![effects], converts: true, ..Table::default() };
        let conversion_costs = vec![vec![vec![0.0, 2.5], vec![2.5, 0.0]]];
        let mut problem = Problem::default();
        problem.tables = vec![table(vec![0.0, 1.0]), table(vec![1.0, 0.0])];
        problem.conversion_costs = conversion_costs;
        let array = problem.add_array(0);
        for table in [0, 0, 0, 0, 1, 1, 1, 1] {
            problem.add_step(table, &[array]);
        }
        let schedule = problem.solve();
        assert_eq!(schedule, [0, 0, 0, 0, 1, 1, 1, 1]);
        let mut savings = [0.0; 8];
        problem.forecasts(&schedule, |step, _, costs| savings[step] = costs[0] - costs[1]);
        assert_eq!(savings, [-1.5, -0.5, 0.5, 1.5, 3.5, 3.0, 2.0, 1.0]);
    }
}
