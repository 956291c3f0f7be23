//! The few layouts that arrays of each type may move between under a plan.

use std::collections::BTreeSet;

use anyhow::Result;
use matog_runtime::__profiler::{Digest, Event, Family, MAX_LAYOUTS, Mapping};
use matog_runtime::Layout;

use super::measurer::Measurer;
use super::task::{Ranked, Task, fixed_layouts};
use super::workload::{ArrayType, Workload};

/// The most layouts in a set, but for those that arrays are limited to or lent in.
const SHORTLIST: usize = 7;

/// A set of layouts for each type of array. Between equally fast layouts, the one that is listed first is chosen.
#[derive(Default)]
pub(super) struct LayoutSets {
    pub by_type: Vec<Family>,
    /// The seconds that a conversion takes however small the array is.
    pub conversion_overhead: f64,
    /// The index of a set and of two of its layouts, for each conversion that could not be timed in this run.
    pub failed_conversions: BTreeSet<(usize, usize, usize)>,
}

/// Whether all arrays of one type have the same layout.
fn is_uniform(array_types: &[ArrayType], layouts: &[Layout]) -> bool {
    let arrays = || array_types.iter().zip(layouts);
    arrays().all(|(own_type, own)| arrays().all(|(other_type, other)| other_type != own_type || other == own))
}

/// A task's variants whose layouts are worth listing, the most important first.
fn best_variants<'a>(task: &'a Task) -> Vec<Ranked<'a>> {
    let ranking = task.ranking();
    let Some(best) = task.best_of(&ranking) else { return Vec::new() };

    // Arrays that take turns in one place, as in a ping-pong, do best in one layout.
    let array_types = task.array_types();
    let mut uniform = ranking.clone();
    uniform.retain(|ranked| is_uniform(&array_types, &ranked.variant.layouts));

    let mut others = ranking;
    others.retain(|ranked| ranked.variant.layouts != best.variant.layouts);
    [task.simplest(|_| true), Some(best), task.best_of(&uniform), task.best_of(&others)]
        .into_iter()
        .flatten()
        .collect()
}

impl LayoutSets {
    /// Lists the fixed layouts, and then the best ones of the tasks, which come costliest first. No conversion is
    /// possible until it has been given a cost.
    fn new(workload: &Workload, tasks: &[Task]) -> Result<Self> {
        let mut sets = Self::default();
        for array in tasks.iter().flat_map(|task| &task.sample.call.arrays) {
            let array_type = ArrayType::of(&array.schema, &array.extents);
            if sets.position(array_type).is_none() {
                sets.add_set(array_type, Vec::new());
            }
            for layout in fixed_layouts() {
                let mapping = Mapping::new(&array.schema, array_type.rank, &layout)?;
                sets.add_layout(array_type, &mapping.layout, usize::MAX);
            }
        }
        for task in tasks {
            for ranked in best_variants(task) {
                sets.add_layouts(task, &ranked.variant.layouts, SHORTLIST);
            }
        }
        for task in tasks {
            sets.add_layouts(task, &task.base.layouts, MAX_LAYOUTS);
        }
        for capture in workload.runs.iter().map(|run| &run.capture) {
            for event in capture.trace.distinct() {
                let Event::Loan { layout, .. } = event else { continue };
                for declared in
                    capture.declarations.iter().filter(|declared| declared.layouts.contains(layout))
                {
                    sets.add_layout(ArrayType::of(&declared.schema, &declared.extents), layout, MAX_LAYOUTS);
                }
            }
        }
        for task in tasks {
            for (variant, _) in task.front() {
                sets.add_layouts(task, &variant.layouts, MAX_LAYOUTS);
            }
        }
        sets.forbid_conversions();
        Ok(sets)
    }

    fn add_set(&mut self, ArrayType { schema, rank }: ArrayType, layouts: Vec<Layout>) {
        self.by_type.push(Family { schema, rank, layouts, conversion_costs: Vec::new() });
    }

    /// Lists a layout, unless its set has it, or has `most` layouts already.
    fn add_layout(&mut self, array_type: ArrayType, layout: &Layout, most: usize) {
        let Some(set) = self.position(array_type) else { return };
        let layouts = &mut self.by_type[set].layouts;
        if layouts.len() < most && !layouts.contains(layout) {
            layouts.push(layout.clone());
        }
    }

    /// Lists a layout for each of a task's arrays.
    fn add_layouts(&mut self, task: &Task, layouts: &[Layout], most: usize) {
        for (array_type, layout) in task.array_types().into_iter().zip(layouts) {
            self.add_layout(array_type, layout, most);
        }
    }

    fn forbid_conversions(&mut self) {
        for set in &mut self.by_type {
            let count = set.layouts.len();
            set.conversion_costs = vec![vec![f64::INFINITY; count]; count];
            for layout in 0..count {
                set.conversion_costs[layout][layout] = 0.0;
            }
        }
    }

    /// Later measurements may change which layouts would be listed. So the sets are stored under this key once all
    /// measuring is done, and the same plan can be made again. The string is part of the store's format.
    fn key(tasks: &[Task]) -> impl serde::Serialize {
        ("market", BTreeSet::from_iter(tasks.iter().map(|task| (task.site.key, task.measured.len()))))
    }

    pub fn save(&self, measurer: &Measurer, tasks: &[Task]) -> Result<()> {
        let sets = Vec::from_iter(self.by_type.iter().map(|set| (set.schema, set.rank, &set.layouts)));
        measurer.set_fact(&Self::key(tasks), &sets)
    }

    /// Offline, these are the sets that were saved for these measurements, if there are any.
    pub fn load_or_new(measurer: &Measurer, workload: &Workload, tasks: &[Task]) -> Result<Self> {
        match measurer.fact::<Vec<(Digest, usize, Vec<Layout>)>>(&Self::key(tasks))? {
            Some(saved) if measurer.is_offline() => {
                let mut sets = Self::default();
                for (schema, rank, layouts) in saved {
                    sets.add_set(ArrayType { schema, rank }, layouts);
                }
                sets.forbid_conversions();
                Ok(sets)
            }
            _ => Self::new(workload, tasks),
        }
    }

    /// The index of the set for arrays of this type.
    pub fn position(&self, array_type: ArrayType) -> Option<usize> {
        self.by_type.iter().position(|set| set.schema == array_type.schema && set.rank == array_type.rank)
    }

    /// The index of the set of each of a task's arrays.
    pub fn of_arrays(&self, task: &Task) -> Vec<usize> {
        let position = |array_type| self.position(array_type).expect("every task's arrays have sets");
        task.array_types().into_iter().map(position).collect()
    }

    /// The layouts that a task's arrays have in a schedule.
    pub fn layouts(&self, task: &Task, indices: &[u8]) -> Vec<Layout> {
        let arrays = self.of_arrays(task).into_iter().zip(indices);
        arrays.map(|(set, &index)| self.by_type[set].layouts[usize::from(index)].clone()).collect()
    }

    /// The indices of these layouts, if all are listed.
    pub fn indices(&self, task: &Task, layouts: &[Layout]) -> Option<Vec<u8>> {
        let mut indices = Vec::new();
        for (set, layout) in self.of_arrays(task).into_iter().zip(layouts) {
            let index = self.by_type[set].layouts.iter().position(|listed| listed == layout)?;
            indices.push(index as u8);
        }
        Some(indices)
    }
}
