//! Times conversions as a program with recurring phases meets them.

use std::collections::HashMap;

use matog_runtime::Layout;

use crate::measurement::median;

const ROUNDS: usize = 5;

/// The seconds for each conversion, or `None` where it fails. `convert` moves one array to a layout, and
/// gives the seconds that took.
///
/// Only a conversion back to the layout that the array has just left counts, since that one's buffer is
/// spare. Any other may need a fresh buffer, which costs many times as much, and whether it does depends on
/// the pairs before it.
pub(super) fn time_conversions(
    pairs: &[[Layout; 2]],
    mut convert: impl FnMut(&Layout) -> Option<f64>,
) -> Vec<Option<f64>> {
    let mut timings = HashMap::<_, Vec<_>>::new();
    for round in 0..ROUNDS {
        for [from, to] in pairs {
            // One visit serves both directions.
            if timings.get(&[from, to]).is_some_and(|timings| timings.len() > round) {
                continue;
            }
            // The first two conversions only set up the buffers. A timing counts if the two before it succeeded.
            let [first, second, there, back] = [to, from, to, from].map(&mut convert);
            timings.entry([from, to]).or_default().push(first.and(second).and(there));
            timings.entry([to, from]).or_default().push(second.and(there).and(back));
        }
    }
    let seconds = |[from, to]: &[Layout; 2]| {
        let all: Option<Vec<_>> = timings[&[from, to]].iter().copied().collect();
        all.map(median)
    };
    pairs.iter().map(seconds).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_timing_includes_a_fresh_buffer_or_outlives_a_failure() {
        let layouts = ["soa", "aos", "aos@16", "aosoa4"].map(|text| text.parse::<Layout>().unwrap());
        let all = Vec::from_iter((0..16).map(|i| [i / 4, i % 4]).filter(|[from, to]| from != to));
        let truth = |[from, to]: [usize; 2]| (10 * from + to) as f64;
        for pairs in [&all[..], &[[2, 0], [0, 1]]] {
            let mut spare = None;
            let mut current = 0;
            let convert = |layout: &Layout| {
                let to = layouts.iter().position(|other| other == layout).filter(|&to| to != 3)?;
                let seconds = truth([current, to]) + if spare == Some(to) { 0.0 } else { 1000.0 };
                if to != current {
                    spare = Some(current);
                    current = to;
                }
                Some(seconds)
            };
            let named = Vec::from_iter(pairs.iter().map(|pair| pair.map(|i| layouts[i].clone())));
            let expected = pairs.iter().map(|&pair| (!pair.contains(&3)).then(|| truth(pair)));
            assert_eq!(time_conversions(&named, convert), Vec::from_iter(expected));
        }
    }
}
