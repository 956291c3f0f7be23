//! Spaces whose every time is on record, and replaying a search on one.

use std::collections::{BTreeSet, HashMap};
use std::path::Path;

use anyhow::{Context, Result, ensure};
use serde::Serialize;
use serde_json::Value;

use super::objective::{Objective, Ranking};
use super::read::{self, Results, Row};
use crate::measurement::{Measurement, base_seconds};
use crate::search::{Configuration, Knob, Observation, Point, Search, Space, Strategy};

/// A recorded space.
pub struct Recording {
    pub space: Space<'static>,
    /// What it is ranked by, or `None` for the time.
    objective: Option<Objective>,
    results: HashMap<Point, Results>,
}

/// What a search did on a recording.
#[derive(Serialize)]
pub struct Replay {
    pub evaluations: usize,
    /// The name of what it is ranked by.
    pub objective: String,
    /// The objective's value for the best configuration tried, or `None` if all failed.
    pub best: Option<f64>,
    pub optimum: f64,
    /// The times of those two configurations, where they are on record.
    pub best_ms: Option<f64>,
    pub optimum_ms: Option<f64>,
    pub trace: Vec<Configuration>,
}

/// Whether a parameter is a side of the block, by the conventions of Kernel Tuner and KTT.
fn counts_threads(name: &str) -> bool {
    let name = name.to_lowercase();
    name.starts_with("block_size") || name.starts_with("work_group_size")
}

impl Recording {
    /// Reads a Kernel Tuner cache, a T4 file or KTT's JSON, plain or gzipped, and ranks it by its times.
    pub fn load(path: &Path) -> Result<Self> {
        Self::load_ranked(path, &Ranking::Time)
    }

    pub(crate) fn load_ranked(path: &Path, ranking: &Ranking) -> Result<Self> {
        let load = || {
            let table = read::table(path, ranking)?;
            for warning in &table.warnings {
                eprintln!("warning: {}: {warning}", path.display());
            }
            Self::new(table.rows, table.objective)
        };
        load().with_context(|| path.display().to_string())
    }

    /// What a profile has measured of one kind of launch.
    pub(crate) fn measured(measurements: &[Measurement]) -> Result<Self> {
        let base_ms = 1e3 * base_seconds(measurements);
        let row = |measurement: &Measurement| {
            let milliseconds = measurement.timing().map(|timing| timing.ratio() * base_ms);
            (measurement.configuration.clone(), Results { milliseconds, ..Results::default() })
        };
        Self::new(measurements.iter().map(row).collect(), None)
    }

    fn new(rows: Vec<Row>, objective: Option<Objective>) -> Result<Self> {
        match &objective {
            Some(Objective { name, .. }) => ensure!(
                rows.iter().any(|(_, results)| results.value.is_some()),
                "no configuration in it has a value for `{name}`; `--minimize time` ranks it by its times"
            ),
            None => ensure!(
                rows.iter().any(|(_, results)| results.milliseconds.is_some()),
                "no configuration in it has a time"
            ),
        }
        let names = BTreeSet::from_iter(rows.iter().flat_map(|(configuration, _)| configuration.keys()));
        let mut knobs = Vec::new();
        let mut points = vec![Point::new(); rows.len()];
        for name in names {
            let mut values = Vec::new();
            let mut index = HashMap::new();
            for ((configuration, ..), point) in rows.iter().zip(&mut points) {
                let value = configuration.get(name).unwrap_or(&Value::Null);
                point.push(*index.entry(value).or_insert_with(|| {
                    values.push(value.clone());
                    values.len() - 1
                }));
            }
            ensure!(values.len() <= 1024, "`{name}` has {} values, and the limit is 1024", values.len());
            knobs.push(Knob { counts_threads: counts_threads(name), ..Knob::new(name, values) });
        }
        let mut results = HashMap::<_, Results>::new();
        for (point, (_, new)) in points.iter().zip(&rows) {
            // A configuration that was run again keeps its first results.
            let known = results.entry(point.clone()).or_default();
            known.milliseconds = known.milliseconds.or(new.milliseconds);
            known.compile_time = known.compile_time.or(new.compile_time);
            known.value = known.value.or(new.value);
        }
        // The file's order may follow the times, and the search must learn nothing from it.
        Ok(Self::sorted(knobs, results, objective))
    }

    /// Orders each knob's values, and the points, without regard to the file's order.
    fn sorted(mut knobs: Vec<Knob>, results: HashMap<Point, Results>, objective: Option<Objective>) -> Self {
        let order = |a: &Value, b: &Value| {
            let number = |value: &Value| value.as_f64().unwrap_or(f64::INFINITY);
            number(a).total_cmp(&number(b)).then_with(|| a.to_string().cmp(&b.to_string()))
        };
        // For each knob, the new index of the value at each old index.
        let mut new_indices = Vec::new();
        for knob in &mut knobs {
            let unsorted = knob.values.clone();
            knob.values.sort_by(order);
            let new_index = |value| knob.values.partition_point(|other| order(other, value).is_lt());
            new_indices.push(Vec::from_iter(unsorted.iter().map(new_index)));
        }
        let renumbered =
            |point: Point| Point::from_iter(point.iter().zip(&new_indices).map(|(&old, new)| new[old]));
        let results: HashMap<_, _> =
            results.into_iter().map(|(point, results)| (renumbered(point), results)).collect();
        let mut points: Vec<_> = results.keys().cloned().collect();
        points.sort_unstable();
        Self { space: Space::listed(knobs, points), objective, results }
    }

    /// What it is ranked by, or `None` for the time.
    pub(crate) fn objective(&self) -> Option<&Objective> {
        self.objective.as_ref()
    }

    /// The time of a point of the space, or `None` if it failed.
    pub fn time(&self, point: &Point) -> Option<f64> {
        self.results[point].milliseconds
    }

    /// The objective's value at a point.
    fn value(&self, point: &Point) -> Option<f64> {
        if self.objective.is_some() { self.results[point].value } else { self.time(point) }
    }

    /// What a search minimises.
    fn cost(&self, point: &Point) -> Option<f64> {
        let value = self.value(point)?;
        Some(self.objective.as_ref().map_or(value, |objective| objective.cost(value)))
    }

    /// The best of some points by the objective, unless all failed. Of equals, it is the first in the space.
    fn best<'a>(&self, points: impl Iterator<Item = &'a Point>) -> Option<&'a Point> {
        let sign =
            if self.objective.as_ref().is_some_and(|objective| objective.is_maximized) { -1.0 } else { 1.0 };
        let valued = points.filter_map(|point| Some((sign * self.value(point)?, point)));
        valued.min_by(|a, b| a.0.total_cmp(&b.0).then_with(|| a.1.cmp(b.1))).map(|(_, point)| point)
    }

    /// The run time and the compile time of a point, if it has both.
    pub fn both_times(&self, point: &Point) -> Option<Vec<f64>> {
        Some(vec![self.time(point)?, self.results[point].compile_time?])
    }

    /// The least time.
    pub fn optimum(&self) -> f64 {
        self.results.values().filter_map(|results| results.milliseconds).fold(f64::INFINITY, f64::min)
    }

    /// This recording's results as points of another space, which has some of its parameters.
    pub fn prior_for(&self, space: &Space) -> Result<Vec<Observation>> {
        let points = self.space.points();
        let translated =
            |point: Point| Some((space.point(&self.space.configuration(&point))?, self.cost(&point)));
        let observations: Vec<_> = points.filter_map(translated).collect();
        let shared = |knob: &Knob| self.space.knobs.iter().any(|own| own.name == knob.name);
        ensure!(
            space.knobs.iter().any(shared) && !observations.is_empty(),
            "it shares no configuration with the space"
        );
        Ok(observations)
    }

    /// Runs a search that sees a time only by spending one of `budget` measurements on it.
    pub fn search(
        &self,
        strategy: Strategy,
        budget: usize,
        seed: u64,
        priors: &[Vec<Observation>],
    ) -> Search<'_> {
        let mut search = Search::new(&self.space, strategy, seed, priors);
        while search.told().len() < budget
            && let Some(point) = search.ask()
        {
            let cost = self.cost(&point);
            search.tell(point, cost);
        }
        search
    }

    /// Describes a search on this recording.
    pub fn replay(&self, search: &Search) -> Replay {
        let told = search.told();
        let best = self.best(told.iter().map(|(point, _)| point));
        let optimum = self.best(self.results.keys()).expect("a recording has a configuration that ran");
        Replay {
            evaluations: told.len(),
            objective: self.objective.as_ref().map_or("time", |objective| &objective.name).to_owned(),
            best: best.and_then(|point| self.value(point)),
            optimum: self.value(optimum).expect("the best configuration has a value"),
            best_ms: best.and_then(|point| self.time(point)),
            optimum_ms: self.time(optimum),
            trace: told.iter().map(|(point, _)| self.space.configuration(point)).collect(),
        }
    }
}
