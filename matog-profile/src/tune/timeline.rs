//! The traces as one problem for the solver, and what its solution says of them.

use std::collections::{BTreeMap, HashMap};

use matog_runtime::__profiler::{Declaration, Event, Mapping, Use};
use matog_runtime::Layout;

use super::costs::Market;
use super::job::Job;
use super::workload::{Workload, family_id};
use crate::measurement::median;
use crate::solve::{Problem, Schedule, Table};

/// The most events of one run that are solved for. Longer loops are shortened.
const MAX_EVENTS: usize = 1 << 21;

/// How much of a schedule a report shows.
const SHOWN_ARRAYS: usize = 24;
const SHOWN_SPANS: usize = 1000;

/// An array of a run, from its birth to its death.
struct Life {
    run: usize,
    declaration: usize,
    family: Option<usize>,
}

/// Table `i` is that of the workload's site `i`. Those of transfers follow.
pub(super) struct Timeline<'a> {
    pub workload: &'a Workload,
    pub problem: Problem,
    lives: Vec<Life>,
}

/// A layout's index, and the steps from and to which an array has it.
type Span = (u8, [usize; 2]);

impl<'a> Timeline<'a> {
    pub fn new(workload: &'a Workload, jobs: &[Job], market: &Market) -> Self {
        let mut timeline = Self { workload, problem: Problem::default(), lives: Vec::new() };
        let Self { problem, lives, .. } = &mut timeline;
        let count = |family: Option<usize>| family.map_or(1, |family| market.families[family].layouts.len());
        for site in &workload.sites {
            // The runtime converts nothing at a launch that the plan does not cover.
            let families = site
                .call
                .arrays
                .iter()
                .map(|array| market.position(family_id(&array.schema, &array.extents)));
            problem.tables.push(Table {
                effects: families.map(|family| vec![0.0; count(family)]).collect(),
                ..Table::default()
            });
        }
        for (job, table) in jobs.iter().filter_map(|job| Some((job, market.table(job)?))) {
            problem.tables[job.index] = table;
        }
        let mut transfers = HashMap::new();
        for (run, recorded) in workload.runs.iter().enumerate() {
            let first_kind = problem.prices.len();
            let declarations = &recorded.capture.declarations;
            let families: Vec<_> =
                declarations.iter().map(|d| market.position(family_id(&d.schema, &d.extents))).collect();
            for (declaration, family) in declarations.iter().zip(&families) {
                let elements = declaration.elements.max(1) as f64;
                let row =
                    |row: &Vec<f64>| row.iter().map(|price| market.overhead + price * elements).collect();
                problem.prices.push(family.map_or(vec![vec![0.0]], |family| {
                    market.families[family].prices.iter().map(row).collect()
                }));
            }
            let mut alive = HashMap::new();
            let mut arrays = Vec::new();
            for event in recorded.capture.trace.events(MAX_EVENTS) {
                match *event {
                    Event::Creation { array, declaration } => {
                        let kind = declaration as usize;
                        alive.insert(array, (problem.add_array(first_kind + kind), kind));
                        lives.push(Life { run, declaration: kind, family: families[kind] });
                    }
                    Event::Transfer { array, upload, elements } => {
                        let Some((&(array, kind), family)) =
                            alive.get(&array).and_then(|life| Some((life, families[life.1]?)))
                        else {
                            continue;
                        };
                        let table = *transfers.entry((family, upload, elements)).or_insert_with(|| {
                            let records = Mapping::records(&declarations[kind].schema).layout;
                            problem.tables.push(transfer(market, family, &records, upload, elements as f64));
                            problem.tables.len() - 1
                        });
                        problem.add_step(table, &[array]);
                    }
                    Event::Launch { site, arrays: ref numbers } => {
                        let table = recorded.sites[site as usize];
                        let lives = numbers.iter().zip(&problem.tables[table].effects).filter_map(
                            |(number, effects)| {
                                alive.get(number).filter(|(_, kind)| count(families[*kind]) == effects.len())
                            },
                        );
                        arrays.clear();
                        arrays.extend(lives.map(|(array, _)| *array));
                        if arrays.len() == numbers.len() {
                            problem.add_step(table, &arrays);
                        }
                    }
                }
            }
        }
        timeline
    }

    /// For each of the workload's sites, the combinations of layouts that it runs in, the most used first.
    pub fn usage(&self, schedule: &Schedule) -> Vec<Vec<Vec<u8>>> {
        let mut counts = vec![BTreeMap::<&[u8], usize>::new(); self.workload.sites.len()];
        for (table, _, layouts) in
            self.problem.steps(schedule).filter(|(table, ..)| *table < self.workload.sites.len())
        {
            *counts[table].entry(layouts).or_default() += 1;
        }
        let sorted = |counts: BTreeMap<&[u8], usize>| {
            let mut counts = Vec::from_iter(counts);
            counts.sort_by_key(|(_, count)| std::cmp::Reverse(*count));
            counts.into_iter().map(|(layouts, _)| layouts.to_vec()).collect()
        };
        counts.into_iter().map(sorted).collect()
    }

    /// For each run and declaration that is used: its family, and how many arrays start in each layout.
    pub fn births(&self, schedule: &Schedule) -> BTreeMap<(usize, usize), (usize, BTreeMap<u8, usize>)> {
        let mut born = vec![false; self.lives.len()];
        let mut votes = BTreeMap::new();
        for (&array, &layout) in
            self.problem.steps(schedule).flat_map(|(_, arrays, layouts)| arrays.iter().zip(layouts))
        {
            let Life { run, declaration, family } = self.lives[array as usize];
            if let Some(family) = family.filter(|_| !std::mem::replace(&mut born[array as usize], true)) {
                *votes
                    .entry((run, declaration))
                    .or_insert((family, BTreeMap::new()))
                    .1
                    .entry(layout)
                    .or_default() += 1;
            }
        }
        votes
    }

    /// The first arrays of the latest run that have a choice: each one's declaration and family, and its layouts
    /// with the steps from and to which it has them.
    pub fn spans(&self, schedule: &Schedule) -> Vec<(&Declaration, usize, Vec<Span>)> {
        let mut arrays = BTreeMap::<_, (_, _, Vec<(u8, [usize; 2])>)>::new();
        for (step, (_, used, layouts)) in self.problem.steps(schedule).enumerate() {
            for (&array, &layout) in used.iter().zip(layouts) {
                let Life { run: 0, declaration, family: Some(family) } = self.lives[array as usize] else {
                    continue;
                };
                let declared = &self.workload.runs[0].capture.declarations[declaration];
                let has_choice = declared.schema.leaves.len() > 1 || declared.extents.len() > 1;
                if !has_choice || arrays.len() == SHOWN_ARRAYS && !arrays.contains_key(&array) {
                    continue;
                }
                let (.., spans) =
                    arrays.entry(array).or_insert((declared, family, vec![(layout, [step, step])]));
                let (count, Some((latest, [_, end]))) = (spans.len(), spans.last_mut()) else { continue };
                if count < SHOWN_SPANS {
                    *end = step + usize::from(*latest == layout);
                    let next = (*latest != layout).then_some((layout, [step, step + 1]));
                    spans.extend(next);
                }
            }
        }
        arrays.into_values().collect()
    }

    /// For each site and array, and each use that came before: the media forecast, in seconds.
    pub fn forecasts(&self, schedule: &Schedule) -> BTreeMap<(usize, usize, Option<Use>), Vec<f64>> {
        let steps: Vec<_> = self.problem.steps(schedule).map(|(table, arrays, _)| (table, arrays)).collect();
        let mut seen = BTreeMap::<_, Vec<Vec<f32>>>::new();
        let mut add = |(site, position, costs): (usize, usize, Vec<f32>), previous| {
            let columns =
                seen.entry((site, position, previous)).or_insert_with(|| vec![Vec::new(); costs.len()]);
            columns.iter_mut().zip(costs).for_each(|(column, cost)| column.push(cost));
        };
        // An array's uses are visited last first, so each waits to learn which came before it.
        let mut waiting = HashMap::new();
        self.problem.forecasts(schedule, |step, array, costs| {
            let (table, arrays) = steps[step];
            if let Some((site, position)) =
                self.workload.sites.get(table).zip(arrays.iter().position(|&other| other == array))
            {
                let later =
                    waiting.insert(array, (table, position, costs.iter().map(|&cost| cost as f32).collect()));
                later
                    .into_iter()
                    .for_each(|later| add(later, Some(Use { signature: site.signature, array: position })));
            }
        });
        waiting.into_values().for_each(|first| add(first, None));
        let medians = |columns: Vec<Vec<f32>>| {
            columns.into_iter().map(|column| median(column.into_iter().map(f64::from))).collect()
        };
        seen.into_iter().map(|(context, columns)| (context, medians(columns))).collect()
    }
}

/// What a transfer costs in each layout, above what it costs in that of records.
fn transfer(market: &Market, family: usize, records: &Layout, upload: bool, elements: f64) -> Table {
    let family = &market.families[family];
    let records = family.layouts.iter().position(|layout| layout == records).unwrap_or_default();
    let cost = |layout: usize| match if upload {
        family.prices[records][layout]
    } else {
        family.prices[layout][records]
    } {
        price if layout == records || price.is_infinite() => 0.0,
        // It needs no second copy of the array, so it must win a tie with converting that.
        price => 0.95 * (market.overhead + price * elements),
    };
    Table { effects: vec![(0..family.layouts.len()).map(cost).collect()], ..Table::default() }
}
