//! The opening of a guided search: it changes one knob at a time around the leading variant, and then joins the gains. It
//! keeps to the layouts that the program is likely to run in.
//!
//! Most knobs gain or lose whatever the others are, so this finds most of what there is with few compiles. The knobs that
//! need no new code come before constants, which make every block size a compile.

use std::collections::VecDeque;

use matog_runtime::__profiler::Variant;

use super::task::Task;
use crate::knobs::{Kind, Knobs};

/// The most values that are tried of a parameter, of the block size, and of any other knob.
const PARAMETER_VALUES: usize = 4;
const BLOCK_VALUES: usize = 7;
const OTHER_VALUES: usize = 2;

/// A variant that differs from `from` in one knob.
struct Change {
    from: Variant,
    knob: usize,
    value: usize,
}

pub(super) struct Sweep<'a> {
    knobs: &'a Knobs,
    /// The knobs of each step that is left, all of which are changed in the same variant.
    steps: VecDeque<Vec<usize>>,
    changes: Vec<Change>,
}

/// At most this many of the values, spread evenly and with the last among them.
fn spread(values: Vec<usize>, most: usize) -> Vec<usize> {
    let count = values.len().min(most);
    (1..=count).map(|number| values[number * values.len() / count - 1]).collect()
}

fn most_values(kind: Kind) -> usize {
    match kind {
        Kind::Parameter => PARAMETER_VALUES,
        Kind::Block => BLOCK_VALUES,
        Kind::Constants => 1,
        Kind::Layout | Kind::Other => OTHER_VALUES,
    }
}

impl<'a> Sweep<'a> {
    pub fn new(knobs: &'a Knobs) -> Self {
        let mut steps = VecDeque::from_iter(knobs.of_kind(Kind::Parameter).map(|knob| vec![knob]));
        steps.push_back(knobs.of_kind(Kind::Block).collect());
        steps.push_back(knobs.of_kind(Kind::Constants).chain(knobs.of_kind(Kind::Other)).collect());
        Self { knobs, steps, changes: Vec::new() }
    }

    /// The most variants that it takes.
    pub fn size(&self) -> usize {
        let values =
            |&knob: &usize| (self.knobs.value_count(knob) - 1).min(most_values(self.knobs.kind(knob)));
        self.steps.iter().flatten().map(values).sum::<usize>() + 1
    }

    /// The variant in which a knob is changed.
    fn start(&self, leader: &Variant, knob: usize) -> Variant {
        match self.knobs.kind(knob) {
            Kind::Other => self.knobs.with_constants(leader.clone()),
            _ => self.knobs.without_constants(leader.clone()),
        }
    }

    /// The values that no measured variant has come first, such as one that a parameter has gained.
    fn values(
        &self,
        task: &Task,
        from: &Variant,
        knob: usize,
        permits: &dyn Fn(&Variant) -> bool,
    ) -> Vec<usize> {
        let knobs = self.knobs;
        let is_open = |&value: &usize| {
            let other = knobs.with_value(from.clone(), knob, value);
            other != *from && permits(&other)
        };
        let is_new = |&value: &usize| {
            task.measured.iter().all(|known| knobs.value(&known.variant, knob) != Some(value))
        };
        let (new, old): (Vec<_>, Vec<_>) = (0..knobs.value_count(knob)).filter(is_open).partition(is_new);
        let most = most_values(knobs.kind(knob));
        let mut values = spread(new, most);
        values.extend(spread(old, most - values.len()));
        values
    }

    /// The leader with the best value of each knob whose change has gained.
    fn joined(&mut self, task: &Task, leader: &Variant) -> Variant {
        let mut gains = Vec::new();
        for Change { from, knob, value } in self.changes.drain(..) {
            if let Some(before) = task.cost_of(&from)
                && let Some(after) = task.cost_of(&self.knobs.with_value(from, knob, value))
                && after.beats(before)
            {
                gains.push((before.ratio() / after.ratio(), knob, value));
            }
        }
        gains.sort_by(|a, b| a.0.total_cmp(&b.0));
        gains
            .into_iter()
            .fold(leader.clone(), |variant, (_, knob, value)| self.knobs.with_value(variant, knob, value))
    }

    /// The variants to measure next, given those that have been. `None` once it is over.
    pub fn next(&mut self, task: &Task, permits: &dyn Fn(&Variant) -> bool) -> Option<Vec<Variant>> {
        let is_own = |variant: &Variant| self.knobs.point(variant).is_some();
        let is_scheduled =
            |variant: &Variant| is_own(variant) && task.scheduled.as_ref() == Some(&variant.layouts);
        let leader = task.simplest(is_scheduled).or_else(|| task.simplest(is_own))?.variant;
        let Some(step) = self.steps.pop_front() else {
            return (!self.changes.is_empty()).then(|| vec![self.joined(task, leader)]);
        };
        let mut variants = Vec::new();
        for knob in step {
            let from = self.start(leader, knob);
            variants.push(from.clone());
            for value in self.values(task, &from, knob, permits) {
                variants.push(self.knobs.with_value(from.clone(), knob, value));
                self.changes.push(Change { from: from.clone(), knob, value });
            }
        }
        Some(variants)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_are_spread_up_to_the_last() {
        assert_eq!(spread((1..10).collect(), 3), [3, 6, 9]);
        assert_eq!(spread(vec![4, 5], 3), [4, 5]);
        assert!(spread(vec![4, 5], 0).is_empty());
    }
}
