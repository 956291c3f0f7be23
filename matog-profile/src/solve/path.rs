//! The best schedule of a few arrays, while all others keep theirs.

use std::collections::HashMap;

use super::{Problem, Schedule};

/// What a forbidden choice costs, in seconds. It is finite so that a schedule which has to make some
/// still makes the fewest.
const FORBIDDEN: f64 = 1e6;

/// One array of a block. A state holds its layout as a digit.
#[derive(Clone, Copy)]
struct Digit {
    array: u32,
    count: usize,
    weight: usize,
}

impl Digit {
    fn of(self, state: usize) -> usize {
        state / self.weight % self.count
    }
}

pub(super) struct Block<'a> {
    problem: &'a Problem,
    digits: Vec<Digit>,
    states: usize,
    /// The steps that use any of the arrays.
    steps: Vec<u32>,
}

impl<'a> Block<'a> {
    pub fn new(problem: &'a Problem, arrays: &[u32]) -> Self {
        let mut block = Self { problem, digits: Vec::new(), states: 1, steps: Vec::new() };
        for &array in arrays {
            let count = problem.layout_count(array);
            block.digits.push(Digit { array, count, weight: block.states });
            block.states *= count;
            block.steps.extend(&problem.arrays[array as usize].1);
        }
        block.steps.sort();
        block.steps.dedup();
        block
    }

    fn digit(&self, position: usize) -> Option<Digit> {
        self.digits.iter().copied().find(|digit| digit.array == self.problem.uses[position])
    }

    /// Replaces the block's part of the schedule with the best. `visit` sees each step, last first, with
    /// the cost from there on in each state, above the least.
    pub fn improve(&self, schedule: &mut Schedule, mut visit: impl FnMut(usize, &[f64])) {
        let problem = self.problem;
        let states = self.states;
        // The state in which to run each step, for each state before it.
        let mut choices = vec![0_u16; self.steps.len() * states];
        let mut ahead = vec![0.0; states];
        let mut before = Vec::new();
        let mut chosen = Vec::new();
        // Steps repeat, so their costs are kept by table and by what stands in each position.
        let mut known = HashMap::<Vec<usize>, Vec<f64>>::new();
        let mut key = Vec::new();
        for (&step, choices) in self.steps.iter().zip(choices.chunks_mut(states)).rev() {
            let (table, positions) = problem.step(step as usize);
            key.clear();
            key.push(table);
            key.extend(
                positions
                    .clone()
                    .map(|at| self.digit(at).map_or(schedule[at].into(), |digit| digit.weight << 8)),
            );
            if !known.contains_key(&key) {
                let layouts = |state| {
                    Vec::from_iter(
                        positions
                            .clone()
                            .map(|at| self.digit(at).map_or(schedule[at], |d| d.of(state) as u8)),
                    )
                };
                known.insert(
                    key.clone(),
                    (0..states)
                        .map(|state| problem.tables[table].cost(&layouts(state)).min(FORBIDDEN))
                        .collect(),
                );
            }
            ahead.iter_mut().zip(&known[&key]).for_each(|(ahead, cost)| *ahead += cost);
            let least = ahead.iter().copied().fold(f64::INFINITY, f64::min);
            ahead.iter_mut().for_each(|ahead| *ahead -= least);
            visit(step as usize, &ahead);

            choices.iter_mut().zip(0..).for_each(|(choice, state)| *choice = state);
            // Conversions of different arrays add up, so they can be chosen one array at a time.
            for digit in positions.filter(|_| problem.tables[table].converts).filter_map(|at| self.digit(at))
            {
                let prices = &problem.prices[problem.arrays[digit.array as usize].0];
                before.clone_from(&ahead);
                choices.clone_into(&mut chosen);
                for first in
                    (0..states).step_by(digit.weight * digit.count).flat_map(|high| high..high + digit.weight)
                {
                    for (from, prices) in prices.iter().enumerate() {
                        let state = first + from * digit.weight;
                        for (to, price) in prices.iter().enumerate() {
                            let other = first + to * digit.weight;
                            if price + before[other] < ahead[state] {
                                ahead[state] = price + before[other];
                                choices[state] = chosen[other];
                            }
                        }
                    }
                }
            }
        }
        let mut state = (0..states).min_by(|&a, &b| ahead[a].total_cmp(&ahead[b])).unwrap_or_default();
        for (&step, choices) in self.steps.iter().zip(choices.chunks(states)) {
            state = choices[state].into();
            for at in problem.step(step as usize).1 {
                schedule[at] = self.digit(at).map_or(schedule[at], |digit| digit.of(state) as u8);
            }
        }
    }
}
