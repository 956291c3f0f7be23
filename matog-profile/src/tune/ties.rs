//! Makes costs that are too close to tell apart exactly equal.
//!
//! The solver and the runtime take any difference at its word, and multiply it by the number of launches. Between
//! equal costs they keep an array as it is, or else take the layout that is listed first. So a near tie that has been
//! made exact is settled alike on every input, and for an array's first layout as for its kernels.

use crate::measurement::{RESOLUTION, Timing};

/// Whether a cost is within the resolution of a lower one.
pub(super) fn is_tie(lower: f64, higher: f64) -> bool {
    higher <= lower || (higher / lower).ln() <= RESOLUTION
}

/// Lowers each cost to that of the cheapest one that it is tied with.
pub(super) fn equalise_costs(costs: &mut [f64]) {
    let mut order = Vec::from_iter(0..costs.len());
    order.sort_by(|&a, &b| costs[a].total_cmp(&costs[b]));
    for pair in order.windows(2) {
        // The earlier one has been lowered already, so a chain of small steps does not become one tie.
        if is_tie(costs[pair[0]], costs[pair[1]]) {
            costs[pair[1]] = costs[pair[0]];
        }
    }
}

/// The ratio of each of these timings, which come fastest first. One that is tied with the `default` gets its ratio.
/// Any other gets the ratio of the fastest one that it is tied with.
pub(super) fn equalised_ratios(timings: &[&Timing], default: Option<&Timing>) -> Vec<f64> {
    let mut ratios = Vec::new();
    // The fastest timing of each tie so far.
    let mut leaders = Vec::<&Timing>::new();
    for &timing in timings {
        let is_tied = |other: &Timing| !timing.beats(other) && !other.beats(timing);
        let mut candidates = default.into_iter().chain(leaders.iter().copied());
        match candidates.find(|other| is_tied(other)) {
            Some(other) => ratios.push(other.ratio()),
            None => {
                leaders.push(timing);
                ratios.push(timing.ratio());
            }
        }
    }
    ratios
}

#[cfg(test)]
mod tests {
    use fastrand::Rng;

    use super::*;
    use crate::solve::{Problem, Table};

    /// A value within 0.4% of this one.
    fn noisy(value: f64, rng: &mut Rng) -> f64 {
        value * (0.996 + 0.008 * rng.f64())
    }

    /// The costs of a kernel that is twice as fast in layouts 1 to 3 as in the default.
    fn kernel_costs(rng: &mut Rng) -> Vec<f64> {
        let timings = [1.0, 0.5, 0.5, 0.5].map(|ratio| Timing::of(vec![[noisy(ratio, rng), 1.0]; 5]));
        let mut order = [0, 1, 2, 3];
        order.sort_by(|&a, &b| timings[a].ratio().total_cmp(&timings[b].ratio()));
        let ratios = equalised_ratios(&order.map(|layout| &timings[layout]), Some(&timings[0]));
        let mut costs = vec![0.0; 4];
        for (layout, ratio) in order.into_iter().zip(ratios) {
            costs[layout] = ratio;
        }
        costs
    }

    #[test]
    fn noise_below_the_resolution_neither_picks_a_layout_nor_pays_for_a_conversion() {
        for seed in 0..100 {
            let rng = &mut Rng::with_seed(seed);
            let mut problem = Problem::default();
            let row = |from| Vec::from_iter((0..4).map(|to| if from == to { 0.0 } else { 0.1 }));
            problem.conversion_costs.push((0..4).map(row).collect());
            let array = problem.add_array(0);

            let mut upload = [0.1; 4].map(|cost| noisy(cost, rng));
            equalise_costs(&mut upload);
            problem.tables.push(Table { effects: vec![upload.to_vec()], ..Table::default() });
            problem.add_step(0, &[array]);
            for kernel in 1..=2 {
                problem.tables.push(Table {
                    effects: vec![kernel_costs(rng)],
                    converts: true,
                    ..Table::default()
                });
                for _ in 0..1000 {
                    problem.add_step(kernel, &[array]);
                }
            }
            assert!(problem.solve().iter().all(|&layout| layout == 1), "seed {seed}");
        }
    }

    #[test]
    fn small_steps_do_not_add_up_to_one_tie() {
        let mut costs = [1.016, 1.0, f64::INFINITY, 1.008, 1.02];
        equalise_costs(&mut costs);
        assert_eq!(costs, [1.016, 1.0, f64::INFINITY, 1.0, 1.016]);
    }
}
