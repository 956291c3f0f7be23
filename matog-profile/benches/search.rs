//! Replays the search on the eight recorded spaces, and on a ninth of another kernel.

#[path = "../tests/support/spaces.rs"]
mod spaces;

use std::time::Instant;

use anyhow::{Context, Result};
use matog_profile::recorded::Recording;
use matog_profile::search::{Knob, Observation, Search, Space, Strategy};

use matog_testing::report::{Report, median};

const KERNELS: [&str; 2] = ["convolution", "dedispersion"];
const DEVICES: [&str; 4] = ["A100", "A4000", "MI250X", "W6600"];
const SEEDS: u64 = 20;
const BUDGETS: [usize; 4] = [25, 50, 100, 200];

/// The mean fraction of the optimum at each budget, and the median seconds of a whole search.
fn score(
    recording: &Recording,
    strategy: Strategy,
    priors: &[Vec<Observation>],
    budgets: &[usize],
    seeds: u64,
) -> (Vec<f64>, f64) {
    let mut means = vec![0.0; budgets.len()];
    let mut seconds = Vec::new();
    for seed in 0..seeds {
        let start = Instant::now();
        let search = recording.search(strategy, budgets[budgets.len() - 1], seed, priors);
        seconds.push(start.elapsed().as_secs_f64());
        for (mean, &budget) in means.iter_mut().zip(budgets) {
            let times = search.told().iter().take(budget).filter_map(|(_, time)| *time);
            *mean += recording.optimum() / times.fold(f64::INFINITY, f64::min) / seeds as f64;
        }
    }
    (means, median(seconds))
}

/// The seconds for 200 picks in a bowl of 10^9 points.
fn thinking_in_a_vast_space() -> f64 {
    let knob = |k| Knob::new(format!("k{k}"), (1..=10).map(Into::into).collect());
    let space = Space::new((0..9).map(knob).collect(), vec![0; 9], |_| true);
    let start = Instant::now();
    let mut search = Search::new(&space, Strategy::Guided, 0, &[]);
    while let Some(point) = search.ask()
        && search.told().len() < 200
    {
        let time = point.iter().zip(0..).map(|(&value, best)| 1 + value.abs_diff(best).pow(2)).sum::<usize>();
        search.tell(point, Some(time as f64));
    }
    start.elapsed().as_secs_f64()
}

fn main() -> Result<()> {
    let mut report = Report::from_args();
    let directory = spaces::directory().context("the recorded spaces are absent; set MATOG_SPACES")?;
    let load = |name: &str| Recording::load(&directory.join(format!("{name}.json.gz")));
    let mut rows = Vec::new();
    let mut slowest = 0.0_f64;
    eprintln!("{:24} guided at {BUDGETS:?}, with priors at 25, additive and random at 50", "");
    for kernel in KERNELS {
        let recordings: Vec<_> =
            DEVICES.iter().map(|device| load(&format!("{kernel}_{device}"))).collect::<Result<_>>()?;
        for (i, recording) in recordings.iter().enumerate() {
            let others = recordings.iter().enumerate().filter(|(other, _)| *other != i);
            let priors: Vec<_> =
                others.map(|(_, other)| other.prior_for(&recording.space)).collect::<Result<_>>()?;
            let (mut row, seconds) = score(recording, Strategy::Guided, &[], &BUDGETS, SEEDS);
            row.extend(score(recording, Strategy::Guided, &priors, &[25], SEEDS).0);
            row.extend(score(recording, Strategy::Additive, &[], &[50], SEEDS).0);
            row.extend(score(recording, Strategy::Random, &[], &[50], SEEDS).0);
            eprintln!("{:24} {row:.3?}, {seconds:.2} s for 200", format!("{kernel}_{}", DEVICES[i]));
            slowest = slowest.max(seconds);
            rows.push(row);
        }
    }
    let columns = [
        ("guided_at_25", None),
        ("guided_at_50", Some(0.92)),
        ("guided_at_100", Some(0.96)),
        ("guided_at_200", Some(0.99)),
        ("with_priors_at_25", Some(0.95)),
        ("additive_at_50", None),
        ("random_at_50", None),
    ];
    for (i, (name, target)) in columns.into_iter().enumerate() {
        report.figure(name, rows.iter().map(|row| row[i]).sum::<f64>() / rows.len() as f64, target);
    }
    report.figure("searches_of_200_per_second", 1.0 / slowest, Some(1.0));
    report.figure("vast_searches_of_200_per_second", 1.0 / thinking_in_a_vast_space(), Some(1.0));
    let coulomb = load("coulomb_RTX2080.t4")?;
    for (name, strategy) in [("guided", Strategy::Guided), ("random", Strategy::Random)] {
        // One space needs as many searches as the eight have together.
        let (means, _) = score(&coulomb, strategy, &[], &[25], 8 * SEEDS);
        report.figure(&format!("coulomb_{name}_at_25"), means[0], None);
    }
    report.finish();
    Ok(())
}
