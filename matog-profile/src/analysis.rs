//! How much tuning gains on a space, how hard its optimum is to find, and how well one configuration serves
//! several. The measures are those of Lurati, Heldens, Sclocco and van Werkhoven (2024).

use std::collections::HashMap;

use serde::Serialize;

use crate::measurement::median;
use crate::recorded::Recording;
use crate::search::{Point, Space};

/// A local minimum within this factor of the optimum is a good one.
const GOOD: f64 = 1.05;

const DAMPING: f64 = 0.85;
const ITERATIONS: usize = 60;

/// Beyond this many combinations of values, the graph has only those that are on record.
const MAX_NODES: usize = 200_000;

#[derive(Serialize)]
pub(crate) struct Measures {
    pub name: String,
    pub configurations: usize,
    pub failed: usize,
    pub best_ms: f64,
    pub median_ms: f64,
    pub impact: f64,
    pub difficulty: f64,
}

/// Each configuration that ran, with its time.
fn timed_points(recording: &Recording) -> impl Iterator<Item = (Point, f64)> {
    recording.space.points().filter_map(|point| recording.time(&point).map(|time| (point, time)))
}

/// A number's neighbours are the next larger and the next smaller. Other values have no order.
fn are_adjacent(space: &Space, a: &Point, b: &Point) -> bool {
    let mut steps = space.knobs.iter().zip(a.iter().zip(b));
    steps.all(|(knob, (&a, &b))| a.abs_diff(b) <= 1 || !knob.values[a].is_number())
}

/// The rank of each node, given the nodes that each links to.
fn page_ranks(links: &[Vec<usize>]) -> Vec<f64> {
    // What a node with no links would pass on is spread evenly, which only scales all ranks alike.
    let mut ranks = vec![1.0; links.len()];
    for _ in 0..ITERATIONS {
        let mut next = vec![1.0; links.len()];
        for (targets, rank) in links.iter().zip(&ranks) {
            for &target in targets {
                next[target] += DAMPING * rank / targets.len() as f64;
            }
        }
        ranks = next;
    }
    ranks
}

/// Each configuration links to its faster neighbours. This is the PageRank of the good local minima over that
/// of all, so it is about the chance that a descent ends well.
fn difficulty(recording: &Recording) -> f64 {
    let recorded = HashMap::<_, _>::from_iter(timed_points(recording));
    let whole = Space::new(recording.space.knobs.clone(), recording.space.base.clone(), |_| true);
    let space = if whole.size() <= MAX_NODES { &whole } else { &recording.space };
    let nodes = Vec::from_iter(space.points());
    let indices = HashMap::<_, _>::from_iter(nodes.iter().zip(0_usize..));
    let times = Vec::from_iter(nodes.iter().map(|node| recorded.get(node).copied().unwrap_or(f64::INFINITY)));
    let mut links = vec![Vec::new(); nodes.len()];
    for (own, node) in nodes.iter().enumerate() {
        for neighbour in space.neighbours(node) {
            let other = indices[&neighbour];
            if are_adjacent(space, node, &neighbour) && times[other] < times[own] {
                links[own].push(other);
            }
        }
    }
    let ranks = page_ranks(&links);
    let rank_of_minima = |slowest: f64| {
        let minima = (0..nodes.len()).filter(|&node| links[node].is_empty() && times[node] <= slowest);
        minima.map(|node| ranks[node]).sum::<f64>()
    };
    rank_of_minima(GOOD * recording.optimum()) / rank_of_minima(f64::MAX)
}

pub(crate) fn measures(name: &str, recording: &Recording) -> Measures {
    let times = Vec::from_iter(timed_points(recording).map(|(_, time)| time));
    let configurations = recording.space.size();
    let best_ms = recording.optimum();
    let median_ms = median(times.iter().copied());
    Measures {
        name: name.to_owned(),
        configurations,
        failed: configurations - times.len(),
        best_ms,
        median_ms,
        impact: median_ms / best_ms,
        difficulty: difficulty(recording),
    }
}

/// The highest harmonic mean, over the spaces, of one configuration's speed against each optimum. Only the
/// parameters that all have count. `None` if no configuration ran in all.
pub(crate) fn portability(recordings: &[&Recording]) -> Option<f64> {
    let is_shared = |name: &String| {
        recordings.iter().all(|other| other.space.knobs.iter().any(|knob| knob.name == *name))
    };
    let slowdowns = |recording: &&Recording| {
        let mut least = HashMap::new();
        let optimum = recording.optimum();
        for (point, time) in timed_points(recording) {
            let mut configuration = recording.space.configuration(&point);
            configuration.retain(|name, _| is_shared(name));
            let known = least.entry(configuration).or_insert(f64::INFINITY);
            *known = (time / optimum).min(*known);
        }
        least
    };
    let all = Vec::from_iter(recordings.iter().map(slowdowns));
    let harmonic_mean = |configuration| {
        let total: Option<f64> = all.iter().map(|slowdowns| slowdowns.get(configuration)).sum();
        Some(all.len() as f64 / total?)
    };
    let configurations = all.first()?.keys().filter(|configuration| !configuration.is_empty());
    configurations.filter_map(harmonic_mean).max_by(f64::total_cmp)
}
