//! A trace with its costs, and what a schedule for it costs.

use std::collections::HashMap;
use std::ops::Range;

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
    /// It is infinite for a combination that must not be used.
    pub fn cost(&self, layouts: &[u8]) -> f64 {
        if let Some(&known) = self.known.get(layouts) {
            return known;
        }
        let effects = self.effects.iter().zip(layouts).map(|(effects, &layout)| effects[usize::from(layout)]);
        self.base + effects.sum::<f64>()
    }
}

struct Array {
    /// An index into [`Problem::conversion_costs`].
    kind: usize,
    /// The steps that use it.
    steps: Vec<u32>,
}

/// A step as it is stored. A trace may have millions.
struct PackedStep {
    table: u32,
    /// Where its arrays start in [`Problem::uses`].
    start: u32,
}

/// A trace with its costs.
#[derive(Default)]
pub struct Problem {
    pub tables: Vec<Table>,
    /// `conversion_costs[kind][from][to]` is the cost of converting an array of that kind.
    pub conversion_costs: Vec<Vec<Vec<f64>>>,
    arrays: Vec<Array>,
    steps: Vec<PackedStep>,
    /// The arrays of each step, in order.
    pub(super) uses: Vec<u32>,
}

/// A layout for each array of each step, in order.
pub type Schedule = Vec<u8>;

/// One step under a schedule.
pub struct Step<'a> {
    pub table: usize,
    pub arrays: &'a [u32],
    pub layouts: &'a [u8],
}

/// What a whole schedule costs.
pub struct Cost {
    pub total: f64,
    pub conversions: usize,
}

impl Problem {
    /// Adds an array, which is created in any layout for free, and returns its number.
    pub fn add_array(&mut self, kind: usize) -> u32 {
        self.arrays.push(Array { kind, steps: Vec::new() });
        self.arrays.len() as u32 - 1
    }

    /// Appends a step on distinct arrays, one for each of the table's effects.
    pub fn add_step(&mut self, table: usize, arrays: &[u32]) {
        for &array in arrays {
            self.arrays[array as usize].steps.push(self.steps.len() as u32);
        }
        self.steps.push(PackedStep { table: table as u32, start: self.uses.len() as u32 });
        self.uses.extend(arrays);
    }

    pub(super) fn step_count(&self) -> usize {
        self.steps.len()
    }

    /// The index of a step's table.
    pub(super) fn table_of(&self, step: usize) -> usize {
        self.steps[step].table as usize
    }

    /// Where a step's arrays are in [`Self::uses`], and their layouts in a schedule.
    pub(super) fn positions(&self, step: usize) -> Range<usize> {
        let start = self.steps[step].start as usize;
        start..start + self.tables[self.table_of(step)].effects.len()
    }

    pub(super) fn steps_of(&self, array: u32) -> &[u32] {
        &self.arrays[array as usize].steps
    }

    /// The cost of converting an array from each layout to each.
    pub(super) fn conversion_costs_of(&self, array: u32) -> &[Vec<f64>] {
        &self.conversion_costs[self.arrays[array as usize].kind]
    }

    pub(super) fn layout_count(&self, array: u32) -> usize {
        self.conversion_costs_of(array).len()
    }

    /// The arrays that have a choice of layouts.
    pub(super) fn free_arrays(&self) -> Vec<u32> {
        (0..self.arrays.len() as u32).filter(|&array| self.layout_count(array) > 1).collect()
    }

    pub fn steps<'a>(&'a self, schedule: &'a Schedule) -> impl Iterator<Item = Step<'a>> {
        (0..self.steps.len()).map(|step| Step {
            table: self.table_of(step),
            arrays: &self.uses[self.positions(step)],
            layouts: &schedule[self.positions(step)],
        })
    }

    pub fn cost(&self, schedule: &Schedule) -> Cost {
        let mut current = vec![None; self.arrays.len()];
        let mut cost = Cost { total: 0.0, conversions: 0 };
        for step in self.steps(schedule) {
            let table = &self.tables[step.table];
            cost.total += table.cost(step.layouts);
            for (&array, &to) in step.arrays.iter().zip(step.layouts) {
                if let Some(from) = current[array as usize].replace(to)
                    && from != to
                {
                    let conversion = self.conversion_costs_of(array)[usize::from(from)][usize::from(to)];
                    cost.total += if table.converts { conversion } else { f64::INFINITY };
                    cost.conversions += 1;
                }
            }
        }
        cost
    }

    /// The schedule that keeps every array in this layout, or in its first if it has no such one.
    pub fn fixed(&self, layout: u8) -> Schedule {
        let layout_of = |&array| if usize::from(layout) < self.layout_count(array) { layout } else { 0 };
        self.uses.iter().map(layout_of).collect()
    }
}
