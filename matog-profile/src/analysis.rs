//! How much tuning gains on a space, how hard its optimum is to find, and how well one configuration serves
//! several. The measures are those of Lurati, Heldens, Sclocco and van Werkhoven (2024).

use std::collections::HashMap;

use serde::Serialize;

use crate::measurement::median;
use crate::recorded::Recording;
use crate::search::Point;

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

fn points(recording: &Recording) -> impl Iterator<Item = (Point, Option<f64>)> {
    (0..recording.space.size())
        .filter_map(|position| recording.space.at(position))
        .map(|point| (point.clone(), recording.time(&point)))
}

/// Each configuration links to its faster neighbours. This is the PageRank of the good local minima over that
/// of all, so it is about the chance that a descent ends well.
fn difficulty(recording: &Recording) -> f64 {
    let times = HashMap::<_, _>::from_iter(points(recording));
    let whole =
        crate::search::Space::new(recording.space.knobs.clone(), recording.space.base.clone(), |_| true);
    let space = if whole.size() <= MAX_NODES { &whole } else { &recording.space };
    let nodes = Vec::from_iter((0..space.size()).filter_map(|position| space.at(position)));
    let index = HashMap::<_, _>::from_iter(nodes.iter().zip(0_usize..));
    let time =
        Vec::from_iter(nodes.iter().map(|node| times.get(node).copied().flatten().unwrap_or(f64::INFINITY)));
    let faster = |(own, node): (usize, &Point)| {
        // A number's neighbours are the next larger and the next smaller. Other values have no order.
        let is_adjacent = |other: &Point| {
            let mut steps = space.knobs.iter().zip(node.iter().zip(other));
            steps.all(|(knob, (&a, &b))| a.abs_diff(b) <= 1 || !knob.values[a].is_number())
        };
        let neighbours = space.neighbours(node).into_iter().filter(is_adjacent);
        Vec::from_iter(neighbours.map(|other| index[&other]).filter(|&other| time[other] < time[own]))
    };
    let links = Vec::from_iter(nodes.iter().enumerate().map(faster));
    // What a minimum would pass on is spread evenly, which only scales all ranks alike.
    let mut ranks = vec![1.0; nodes.len()];
    for _ in 0..ITERATIONS {
        let mut next = vec![1.0; nodes.len()];
        for (links, rank) in links.iter().zip(&ranks) {
            links.iter().for_each(|&other| next[other] += DAMPING * rank / links.len() as f64);
        }
        ranks = next;
    }
    let minima = |most: f64| {
        (0..nodes.len()).filter(|&i| links[i].is_empty() && time[i] <= most).map(|i| ranks[i]).sum::<f64>()
    };
    minima(GOOD * recording.optimum()) / minima(f64::MAX)
}

pub(crate) fn measures(name: &str, recording: &Recording) -> Measures {
    let times = Vec::from_iter(points(recording).filter_map(|(_, time)| time));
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
        for (point, time) in points(recording).filter_map(|(point, time)| Some((point, time?))) {
            let mut configuration = recording.space.configuration(&point);
            configuration.retain(|name, _| is_shared(name));
            let known = least.entry(configuration).or_insert(f64::INFINITY);
            *known = (time / optimum).min(*known);
        }
        least
    };
    let all = Vec::from_iter(recordings.iter().map(slowdowns));
    let mean = |configuration| {
        Some(all.len() as f64 / all.iter().map(|each| each.get(configuration)).sum::<Option<f64>>()?)
    };
    all.first()?
        .keys()
        .filter(|configuration| !configuration.is_empty())
        .filter_map(mean)
        .max_by(f64::total_cmp)
}
