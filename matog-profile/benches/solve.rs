//! Times the solver on a trace of a million launches, and compares its schedule with fixed layouts.

use std::time::Instant;

use fastrand::Rng;
use matog_profile::solve::{Problem, Table};

use matog_testing::report::{Report, median};

const LAUNCHES: usize = 1_000_000;
const ARRAYS: u32 = 8;
const LAYOUTS: u8 = 7;
const KERNELS: usize = 12;

/// Phases of up to 100 launches, each of which alternates between two kernels on three arrays apiece.
fn problem(rng: &mut Rng) -> Problem {
    let mut problem = Problem::default();
    let row = |from| (0..LAYOUTS).map(|to| if from == to { 0.0 } else { 4.0 }).collect();
    problem.conversion_costs.push((0..LAYOUTS).map(row).collect());
    let mut arrays: Vec<_> = (0..ARRAYS).map(|_| problem.add_array(0)).collect();
    let mut arguments = Vec::new();
    for _ in 0..KERNELS {
        let effects = (0..3).map(|_| (0..LAYOUTS).map(|_| rng.f64()).collect()).collect();
        problem.tables.push(Table { base: 1.0, effects, converts: true, ..Table::default() });
        rng.shuffle(&mut arrays);
        arguments.push(arrays[..3].to_vec());
    }
    let phase = || {
        let kernels = [rng.usize(..KERNELS), rng.usize(..KERNELS)];
        kernels.into_iter().cycle().take(rng.usize(1..=100))
    };
    for kernel in std::iter::repeat_with(phase).flatten().take(LAUNCHES) {
        problem.add_step(kernel, &arguments[kernel]);
    }
    problem
}

fn main() {
    let mut report = Report::from_args();
    let run = |seed| {
        let problem = problem(&mut Rng::with_seed(seed));
        let start = Instant::now();
        let schedule = problem.solve();
        problem.forecasts(&schedule, |_, _, costs| _ = std::hint::black_box(costs));
        let seconds = start.elapsed().as_secs_f64();
        let fixed = (0..LAYOUTS)
            .map(|layout| problem.cost(&problem.fixed(layout)).total)
            .fold(f64::INFINITY, f64::min);
        eprintln!("trace {seed}: {seconds:.2} s");
        [1.0 / seconds, fixed / problem.cost(&schedule).total]
    };
    let runs = [1, 2, 3].map(run);
    report.figure("million_launches_per_second", median(runs.map(|run| run[0])), Some(0.1));
    report.figure("schedule_vs_fixed", median(runs.map(|run| run[1])), None);
    report.finish();
}
