//! The best schedule of a few arrays, while all others keep theirs.

use std::collections::HashMap;

use super::problem::{Problem, Schedule};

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

/// The costs and the choices before one array's conversions are allowed. Its memory is reused at every step.
#[derive(Default)]
struct Snapshot {
    ahead: Vec<f64>,
    choices: Vec<u16>,
}

/// Arrays that are scheduled together. A state is one combination of their layouts.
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
            block.steps.extend(problem.steps_of(array));
        }
        block.steps.sort();
        block.steps.dedup();
        block
    }

    fn digit(&self, position: usize) -> Option<Digit> {
        self.digits.iter().copied().find(|digit| digit.array == self.problem.uses[position])
    }

    /// The layout at a position of the schedule, if the block is in this state.
    fn layout(&self, schedule: &Schedule, position: usize, state: usize) -> u8 {
        match self.digit(position) {
            Some(digit) => digit.of(state) as u8,
            None => schedule[position],
        }
    }

    /// Writes a key that two steps share if they cost the same in every state. It has the table, and for each
    /// position the block's digit or else the layout that is fixed there.
    fn write_key(&self, schedule: &Schedule, step: usize, key: &mut Vec<usize>) {
        key.clear();
        key.push(self.problem.table_of(step));
        for position in self.problem.positions(step) {
            key.push(match self.digit(position) {
                Some(digit) => digit.weight << u8::BITS,
                None => schedule[position].into(),
            });
        }
    }

    /// A step's cost in each state.
    fn step_costs(&self, schedule: &Schedule, step: usize) -> Vec<f64> {
        let table = &self.problem.tables[self.problem.table_of(step)];
        let cost = |state| {
            let layouts = self.problem.positions(step).map(|position| self.layout(schedule, position, state));
            table.cost(&Vec::from_iter(layouts)).min(FORBIDDEN)
        };
        (0..self.states).map(cost).collect()
    }

    /// Lowers each state's cost where it pays to convert one array first, and notes the state that this leads to.
    fn allow_conversion(&self, digit: Digit, ahead: &mut [f64], choices: &mut [u16], before: &mut Snapshot) {
        ahead.clone_into(&mut before.ahead);
        choices.clone_into(&mut before.choices);
        let conversion_costs = self.problem.conversion_costs_of(digit.array);
        for high in (0..self.states).step_by(digit.weight * digit.count) {
            // These are the states in which the digit is 0.
            for first in high..high + digit.weight {
                for (from, costs) in conversion_costs.iter().enumerate() {
                    let state = first + from * digit.weight;
                    for (to, cost) in costs.iter().enumerate() {
                        let other = first + to * digit.weight;
                        if cost + before.ahead[other] < ahead[state] {
                            ahead[state] = cost + before.ahead[other];
                            choices[state] = before.choices[other];
                        }
                    }
                }
            }
        }
    }

    /// Replaces the block's part of the schedule with the best. `visit` sees each step, last first, with
    /// the cost from there on in each state, above the least.
    pub fn improve(&self, schedule: &mut Schedule, mut visit: impl FnMut(usize, &[f64])) {
        let problem = self.problem;
        let states = self.states;
        // The state in which to run each step, for each state before it.
        let mut choices = vec![0_u16; self.steps.len() * states];
        // The cost of all that follows, in each state.
        let mut ahead = vec![0.0; states];
        let mut snapshot = Snapshot::default();
        // Steps repeat, so their costs are kept.
        let mut known = HashMap::<Vec<usize>, Vec<f64>>::new();
        let mut key = Vec::new();
        for (&step, choices) in self.steps.iter().zip(choices.chunks_mut(states)).rev() {
            let step = step as usize;
            self.write_key(schedule, step, &mut key);
            if !known.contains_key(&key) {
                known.insert(key.clone(), self.step_costs(schedule, step));
            }
            for (total, cost) in ahead.iter_mut().zip(&known[&key]) {
                *total += cost;
            }
            let least = ahead.iter().copied().fold(f64::INFINITY, f64::min);
            for total in &mut ahead {
                *total -= least;
            }
            visit(step, &ahead);

            for (choice, state) in choices.iter_mut().zip(0..) {
                *choice = state;
            }
            if problem.tables[problem.table_of(step)].converts {
                // Conversions of different arrays add up, so they can be chosen one array at a time.
                for digit in problem.positions(step).filter_map(|position| self.digit(position)) {
                    self.allow_conversion(digit, &mut ahead, choices, &mut snapshot);
                }
            }
        }
        // Follow the choices forwards, from the cheapest first state.
        let mut state = (0..states).min_by(|&a, &b| ahead[a].total_cmp(&ahead[b])).unwrap_or_default();
        for (&step, choices) in self.steps.iter().zip(choices.chunks(states)) {
            state = choices[state].into();
            for position in problem.positions(step as usize) {
                schedule[position] = self.layout(schedule, position, state);
            }
        }
    }
}
