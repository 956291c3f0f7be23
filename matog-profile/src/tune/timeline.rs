//! The traces as one problem for the solver, and what its solution says of them.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use matog_runtime::__profiler::{Declaration, Event, Mapping, Use};
use matog_runtime::Layout;

use super::conversions::Conversion;
use super::cost_table::{add_hopes, clone_table, launch_table, loan_table, transfer_table};
use super::inputs::Usage;
use super::layout_sets::LayoutSets;
use super::task::Task;
use super::workload::{ArrayType, Workload};
use crate::measurement::median;
use crate::solve::{Problem, Schedule, Table};

/// The most events of one run that are solved for. Longer loops are shortened.
const MAX_EVENTS: usize = 1 << 21;

/// How much of a schedule a report shows.
const SHOWN_ARRAYS: usize = 24;
const SHOWN_SPANS: usize = 1000;

/// Where an array of the problem comes from.
#[derive(Clone, Copy)]
struct TracedArray {
    run: usize,
    declaration: usize,
    /// The index of its set of layouts, if a tuned kernel takes arrays of its type.
    set: Option<usize>,
    /// It starts in the layout of the array that it is a copy of.
    is_clone: bool,
}

/// Table `i` of the problem is that of the workload's site `i`. The tables of the other events follow.
pub(super) struct Timeline<'a> {
    pub workload: &'a Workload,
    pub problem: Problem,
    /// By their numbers in the problem.
    arrays: Vec<TracedArray>,
}

/// The layout that most arrays of one declaration start in.
pub(super) struct FirstLayout<'a> {
    pub declaration: &'a Declaration,
    pub set: usize,
    pub layout: u8,
}

/// An array's layouts over time.
pub(super) struct History<'a> {
    pub declaration: &'a Declaration,
    pub set: usize,
    pub spans: Vec<Span>,
}

/// The steps during which an array has one layout.
pub(super) struct Span {
    pub layout: u8,
    pub start: usize,
    pub end: usize,
}

/// An array at a launch, after a certain earlier use.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct ForecastKey {
    pub site: usize,
    /// The array's position among the launch's distinct arrays.
    pub array: usize,
    pub previous: Option<Use>,
}

/// For each layout, the median seconds of a launch and of all later ones, above the least.
pub(super) type Forecasts = BTreeMap<ForecastKey, Vec<f64>>;

/// Events that are alike in all of this share a table.
#[derive(PartialEq, Eq, Hash)]
enum TableKey {
    Transfer { set: usize, is_upload: bool, elements: u64 },
    Clone { set: usize },
    Loan { set: usize, layout: Layout },
}

/// The index of the table for a kind of event, which is made when it is first needed.
fn table_for(
    problem: &mut Problem,
    known: &mut HashMap<TableKey, Option<usize>>,
    key: TableKey,
    make: impl FnOnce() -> Option<Table>,
) -> Option<usize> {
    *known.entry(key).or_insert_with(|| {
        problem.tables.push(make()?);
        Some(problem.tables.len() - 1)
    })
}

/// An array that has no set has no choice, which the solver takes as one layout.
fn layout_count(sets: &LayoutSets, set: Option<usize>) -> usize {
    set.map_or(1, |set| sets.by_type[set].layouts.len())
}

/// The seconds to convert one array, from each layout to each.
fn conversion_costs(sets: &LayoutSets, set: Option<usize>, declaration: &Declaration) -> Vec<Vec<f64>> {
    let Some(set) = set else { return vec![vec![0.0]] };
    let elements = declaration.elements.max(1) as f64;
    let mut costs = sets.by_type[set].conversion_costs.clone();
    for cost in costs.iter_mut().flatten() {
        *cost = sets.conversion_overhead + *cost * elements;
    }
    costs
}

impl<'a> Timeline<'a> {
    pub fn new(workload: &'a Workload, tasks: &[Task], sets: &LayoutSets) -> Self {
        let mut problem = Problem::default();
        // A launch that is not tuned is free in every layout, and the runtime converts nothing for it.
        for site in &workload.sites {
            let mut effects = Vec::new();
            for array in &site.call.arrays {
                let set = sets.position(ArrayType::of(&array.schema, &array.extents));
                effects.push(vec![0.0; layout_count(sets, set)]);
            }
            problem.tables.push(Table { effects, ..Table::default() });
        }
        for task in tasks {
            if let Some(table) = launch_table(task, sets) {
                problem.tables[task.index] = table;
            }
        }
        let mut timeline = Self { workload, problem, arrays: Vec::new() };
        let mut tables = HashMap::new();
        for run in 0..workload.runs.len() {
            timeline.add_run(run, sets, &mut tables);
        }
        timeline
    }

    /// The same, but with low estimates for the layouts that a kernel has not run in. `bandwidth` is that of a copy.
    pub fn hopeful(
        workload: &'a Workload,
        tasks: &[Task],
        sets: &LayoutSets,
        bandwidth: Option<f64>,
    ) -> Self {
        let mut timeline = Self::new(workload, tasks, sets);
        for task in tasks {
            add_hopes(&mut timeline.problem.tables[task.index], task, sets, bandwidth);
        }
        timeline
    }

    /// Adds the arrays and the steps of one run's trace.
    fn add_run(&mut self, run: usize, sets: &LayoutSets, tables: &mut HashMap<TableKey, Option<usize>>) {
        let recorded = &self.workload.runs[run];
        let declarations = &recorded.capture.declarations;
        let problem = &mut self.problem;
        let first_kind = problem.conversion_costs.len();
        let mut declared_sets = Vec::new();
        for declaration in declarations {
            let set = sets.position(ArrayType::of(&declaration.schema, &declaration.extents));
            problem.conversion_costs.push(conversion_costs(sets, set, declaration));
            declared_sets.push(set);
        }
        // The problem's number for each array, by its number in the trace.
        let mut numbers = HashMap::new();
        let mut launched = Vec::new();
        for event in recorded.capture.trace.events(MAX_EVENTS) {
            let with_set = |array: u32| {
                let number: u32 = *numbers.get(&array)?;
                Some((number, self.arrays[number as usize].set?))
            };
            match *event {
                Event::Creation { array, declaration } => {
                    let declaration = declaration as usize;
                    numbers.insert(array, problem.add_array(first_kind + declaration));
                    self.arrays.push(TracedArray {
                        run,
                        declaration,
                        set: declared_sets[declaration],
                        is_clone: false,
                    });
                }
                Event::Transfer { array, upload, elements } => {
                    let Some((number, set)) = with_set(array) else { continue };
                    let declaration = &declarations[self.arrays[number as usize].declaration];
                    let make = || {
                        let records = Mapping::records(&declaration.schema).layout;
                        Some(transfer_table(sets, set, &records, upload, elements as f64))
                    };
                    let key = TableKey::Transfer { set, is_upload: upload, elements };
                    if let Some(table) = table_for(problem, tables, key, make) {
                        problem.add_step(table, &[number]);
                    }
                }
                Event::Clone { array, source } => {
                    let make = |set| Some(clone_table(layout_count(sets, Some(set))));
                    if let Some((copy, set)) = with_set(array)
                        && let Some((original, _)) =
                            with_set(source).filter(|&(other, own)| other != copy && own == set)
                        && let Some(table) = table_for(problem, tables, TableKey::Clone { set }, || make(set))
                    {
                        problem.add_step(table, &[original, copy]);
                        self.arrays[copy as usize].is_clone = true;
                    }
                }
                Event::Loan { array, ref layout } => {
                    let Some((number, set)) = with_set(array) else { continue };
                    let key = TableKey::Loan { set, layout: layout.clone() };
                    if let Some(table) = table_for(problem, tables, key, || loan_table(sets, set, layout)) {
                        problem.add_step(table, &[number]);
                    }
                }
                Event::Launch { site, ref arrays } => {
                    let table = recorded.sites[site as usize];
                    launched.clear();
                    for (array, effects) in arrays.iter().zip(&problem.tables[table].effects) {
                        if let Some(&number) = numbers.get(array)
                            && layout_count(sets, self.arrays[number as usize].set) == effects.len()
                        {
                            launched.push(number);
                        }
                    }
                    // The launch is left out if one of its arrays is unknown, or does not fit the table.
                    if launched.len() == arrays.len() {
                        problem.add_step(table, &launched);
                    }
                }
            }
        }
    }

    fn declaration(&self, run: usize, index: usize) -> &'a Declaration {
        &self.workload.runs[run].capture.declarations[index]
    }

    pub fn usage(&self, schedule: &Schedule) -> Usage {
        let mut counts = vec![BTreeMap::<&[u8], usize>::new(); self.workload.sites.len()];
        for step in self.problem.steps(schedule) {
            if let Some(of_site) = counts.get_mut(step.table) {
                *of_site.entry(step.layouts).or_default() += 1;
            }
        }
        let most_used_first = |counts: BTreeMap<&[u8], usize>| {
            let mut counts = Vec::from_iter(counts);
            counts.sort_by_key(|(_, count)| std::cmp::Reverse(*count));
            counts.into_iter().map(|(layouts, _)| layouts.to_vec()).collect()
        };
        counts.into_iter().map(most_used_first).collect()
    }

    /// The conversions that a schedule makes.
    pub fn conversions(&self, schedule: &Schedule) -> BTreeSet<Conversion> {
        let mut current = vec![None; self.arrays.len()];
        let mut conversions = BTreeSet::new();
        for step in self.problem.steps(schedule) {
            for (&array, &to) in step.arrays.iter().zip(step.layouts) {
                if let Some(from) = current[array as usize].replace(to).filter(|&from| from != to)
                    && let Some(set) = self.arrays[array as usize].set
                {
                    conversions.insert((set, from.into(), to.into()));
                }
            }
        }
        conversions
    }

    /// One for each declaration of each run whose arrays are used, the latest run first.
    pub fn first_layouts(&self, schedule: &Schedule) -> Vec<FirstLayout<'a>> {
        let mut is_counted = vec![false; self.arrays.len()];
        let mut counts = BTreeMap::<_, BTreeMap<u8, usize>>::new();
        for step in self.problem.steps(schedule) {
            for (&array, &layout) in step.arrays.iter().zip(step.layouts) {
                let TracedArray { run, declaration, set, is_clone } = self.arrays[array as usize];
                if let Some(set) = set
                    && !is_clone
                    && !is_counted[array as usize]
                {
                    is_counted[array as usize] = true;
                    *counts.entry((run, declaration, set)).or_default().entry(layout).or_default() += 1;
                }
            }
        }
        let mut first_layouts = Vec::new();
        for ((run, declaration, set), counts) in counts {
            // Of equally common layouts, this finds the one that is listed first.
            if let Some((layout, _)) = counts.into_iter().rev().max_by_key(|(_, count)| *count) {
                first_layouts.push(FirstLayout {
                    declaration: self.declaration(run, declaration),
                    set,
                    layout,
                });
            }
        }
        first_layouts
    }

    /// The histories of the first arrays of the latest run that have a choice of layouts.
    pub fn histories(&self, schedule: &Schedule) -> Vec<History<'a>> {
        let mut histories = BTreeMap::new();
        for (time, step) in self.problem.steps(schedule).enumerate() {
            for (&array, &layout) in step.arrays.iter().zip(step.layouts) {
                let TracedArray { run: 0, declaration, set: Some(set), .. } = self.arrays[array as usize]
                else {
                    continue;
                };
                let declaration = self.declaration(0, declaration);
                let has_choice = declaration.schema.leaves.len() > 1 || declaration.extents.len() > 1;
                let is_shown = histories.len() < SHOWN_ARRAYS || histories.contains_key(&array);
                if has_choice && is_shown {
                    let new = History { declaration, set, spans: Vec::new() };
                    histories.entry(array).or_insert(new).add_use(time, layout);
                }
            }
        }
        histories.into_values().collect()
    }

    pub fn forecasts(&self, schedule: &Schedule) -> Forecasts {
        let steps = Vec::from_iter(self.problem.steps(schedule));
        // For each key and layout, the cost at each of its steps.
        let mut samples = BTreeMap::<ForecastKey, Vec<Vec<f32>>>::new();
        let mut add = |key: ForecastKey, costs: Vec<f32>| {
            let columns = samples.entry(key).or_insert_with(|| vec![Vec::new(); costs.len()]);
            for (column, cost) in columns.iter_mut().zip(costs) {
                column.push(cost);
            }
        };
        // An array's uses are visited last first, so each waits to learn which came before it.
        let mut waiting = HashMap::new();
        self.problem.forecasts(schedule, |step, array, costs| {
            let step = &steps[step];
            let Some(site) = self.workload.sites.get(step.table) else { return };
            let Some(position) = step.arrays.iter().position(|&other| other == array) else { return };
            let key = ForecastKey { site: step.table, array: position, previous: None };
            let costs = Vec::from_iter(costs.iter().map(|&cost| cost as f32));
            if let Some((later, later_costs)) = waiting.insert(array, (key, costs)) {
                let previous = Some(Use { signature: site.signature, array: position });
                add(ForecastKey { previous, ..later }, later_costs);
            }
        });
        for (first_use, costs) in waiting.into_values() {
            add(first_use, costs);
        }
        let medians = |columns: Vec<Vec<f32>>| {
            columns.into_iter().map(|column| median(column.into_iter().map(f64::from))).collect()
        };
        samples.into_iter().map(|(key, columns)| (key, medians(columns))).collect()
    }
}

impl History<'_> {
    /// Notes that the array has this layout at this step.
    fn add_use(&mut self, time: usize, layout: u8) {
        if self.spans.len() >= SHOWN_SPANS {
            return;
        }
        if let Some(latest) = self.spans.last_mut() {
            if latest.layout == layout {
                latest.end = time + 1;
                return;
            }
            latest.end = time;
        }
        self.spans.push(Span { layout, start: time, end: time + 1 });
    }
}
