//! Spaces whose every time is on record, and replaying a search on one.

mod read;
mod t4;

use std::collections::HashMap;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use serde::Serialize;
use serde_json::Value;

pub(crate) use self::t4::export;
use crate::measurement::{Measurement, base_seconds};
use crate::search::{Configuration, Knob, Observation, Point, Search, Space, Strategy};

/// A recorded space.
pub struct Recording {
    pub space: Space<'static>,
    /// The milliseconds, or `None` for a failure, and any compile time.
    times: HashMap<Point, [Option<f64>; 2]>,
}

/// What a search did on a recording.
#[derive(Serialize)]
pub struct Replay {
    pub evaluations: usize,
    /// `None` if all that were tried failed.
    pub best_ms: Option<f64>,
    pub optimum_ms: f64,
    pub trace: Vec<Configuration>,
}

/// Whether a parameter is a side of the block, by the conventions of Kernel Tuner and KTT.
fn counts_threads(name: &str) -> bool {
    let name = name.to_lowercase();
    name.starts_with("block_size") || name.starts_with("work_group_size")
}

impl Recording {
    /// Reads a Kernel Tuner cache or a T4 file, plain or gzipped.
    pub fn load(path: &Path) -> Result<Self> {
        read::rows(path).and_then(Self::new).with_context(|| path.display().to_string())
    }

    /// What a profile has measured of one kind of launch.
    pub(crate) fn measured(measurements: &[Measurement]) -> Result<Self> {
        let base_ms = 1e3 * base_seconds(measurements);
        let row = |m: &Measurement| {
            (m.configuration.clone(), m.outcome.as_ref().ok().map(|timing| timing.ratio() * base_ms), None)
        };
        Self::new(measurements.iter().map(row).collect())
    }

    fn new(rows: Vec<read::Row>) -> Result<Self> {
        ensure!(rows.iter().any(|(_, time, _)| time.is_some()), "no configuration in it has a time");
        let mut names: Vec<&String> =
            rows.iter().flat_map(|(configuration, ..)| configuration.keys()).collect();
        names.sort_unstable();
        names.dedup();
        let (mut knobs, mut points) = (Vec::new(), vec![Point::new(); rows.len()]);
        for name in names {
            let (mut values, mut index) = (Vec::new(), HashMap::new());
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
        let mut times = HashMap::new();
        for (point, (_, time, compiling)) in points.iter().zip(&rows) {
            // A configuration that was run again keeps its first time.
            let known: &mut [Option<f64>; 2] = times.entry(point.clone()).or_default();
            *known = [known[0].or(*time), known[1].or(*compiling)];
        }
        // The file's order may follow the times, and the search must learn nothing from it.
        Ok(Self::sorted(knobs, times))
    }

    /// Orders each knob's values, and the points, without regard to the file's order.
    fn sorted(mut knobs: Vec<Knob>, times: HashMap<Point, [Option<f64>; 2]>) -> Self {
        let order = |a: &Value, b: &Value| {
            let number = |value: &Value| value.as_f64().unwrap_or(f64::INFINITY);
            number(a).total_cmp(&number(b)).then_with(|| a.to_string().cmp(&b.to_string()))
        };
        let renumber = |knob: &mut Knob| {
            let old = knob.values.clone();
            knob.values.sort_by(order);
            old.iter().map(|value| knob.values.partition_point(|other| order(other, value).is_lt())).collect()
        };
        let numbers: Vec<Vec<usize>> = knobs.iter_mut().map(renumber).collect();
        let moved = |(point, time): (Point, _)| {
            (point.iter().zip(&numbers).map(|(&old, new)| new[old]).collect(), time)
        };
        let times: HashMap<Point, _> = times.into_iter().map(moved).collect();
        let mut points: Vec<_> = times.keys().cloned().collect();
        points.sort_unstable();
        Self { space: Space::listed(knobs, points), times }
    }

    /// The time of a point of the space, or `None` if it failed.
    pub fn time(&self, point: &Point) -> Option<f64> {
        self.times[point][0]
    }

    /// The run time and the compile time of a point, if it has both.
    pub fn both_times(&self, point: &Point) -> Option<Vec<f64>> {
        self.times[point].into_iter().collect()
    }

    pub fn optimum(&self) -> f64 {
        self.times.values().filter_map(|times| times[0]).fold(f64::INFINITY, f64::min)
    }

    /// This recording's results as points of another space, which has some of its parameters.
    pub fn prior_for(&self, space: &Space) -> Result<Vec<Observation>> {
        let points = (0..self.space.size()).filter_map(|position| self.space.at(position));
        let translated =
            |point: Point| Some((space.point(&self.space.configuration(&point))?, self.time(&point)));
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
        while let Some(point) = (search.told().len() < budget).then(|| search.ask()).flatten() {
            let time = self.time(&point);
            search.tell(point, time);
        }
        search
    }

    /// Describes a search on this recording.
    pub fn replay(&self, search: &Search) -> Replay {
        let told = search.told();
        Replay {
            evaluations: told.len(),
            best_ms: told.iter().filter_map(|(_, time)| *time).min_by(f64::total_cmp),
            optimum_ms: self.optimum(),
            trace: told.iter().map(|(point, _)| self.space.configuration(point)).collect(),
        }
    }
}
