//! The policy on seeded traces with noise, against the best schedule in hindsight.

use fastrand::Rng;

use super::Reason;
use super::simulation::{LAYOUTS, Step, World, phase};
use crate::plan::Section;

const SEEDS: u64 = 25;

const STREAM: [f64; LAYOUTS] = [1.0, 2.0, 1.3];
const GATHER: [f64; LAYOUTS] = [10.0, 4.0, 8.0];

/// Costs of 1 to 4 ms, one of which is 1.
fn costs(rng: &mut Rng) -> [f64; LAYOUTS] {
    let best = rng.usize(..LAYOUTS);
    std::array::from_fn(|layout| if layout == best { 1.0 } else { 1.0 + 3.0 * rng.f64() })
}

fn price(rng: &mut Rng) -> f64 {
    1.0 + 7.0 * rng.f64()
}

/// Checks the live policy's time over that of the best schedule, in a world for each seed.
#[track_caller]
fn assert_within(bound: f64, case: impl Fn(&mut Rng) -> (World, Option<Section>)) {
    let ratio = |seed| {
        let (world, plan) = case(&mut Rng::with_seed(seed));
        (world.run(true, plan, seed).milliseconds / world.hindsight(), seed)
    };
    let ratios = Vec::from_iter((0..SEEDS).map(ratio));
    let (worst, seed) = *ratios.iter().max_by(|a, b| a.0.total_cmp(&b.0)).unwrap();
    let mean = ratios.iter().map(|(ratio, _)| ratio).sum::<f64>() / SEEDS as f64;
    println!("{}: mean {mean:.3}, worst {worst:.3}", std::thread::current().name().unwrap());
    assert!((1.0 - 1e-9..=bound).contains(&worst), "seed {seed}: {worst}");
}

/// Three kernels take turns, in phases of about the same lengths each time.
fn recurring(rng: &mut Rng, kernels: &[([f64; LAYOUTS], usize); 3], rounds: usize) -> Vec<Step> {
    let turns = (0..rounds).flat_map(|_| kernels.iter().enumerate());
    turns
        .flat_map(|(kernel, &(costs, length))| phase(kernel, costs, length + rng.usize(..=length / 4)))
        .collect()
}

#[test]
fn recurring_phases_with_a_plan() {
    assert_within(1.05, |rng| {
        let kernels = [(); 3].map(|()| (costs(rng), rng.usize(1..60)));
        let price = price(rng);
        let plan = World::new(recurring(rng, &kernels, 5), price).plan();
        (World::new(recurring(rng, &kernels, 40), price), Some(plan))
    });
}

#[test]
fn steady_in_the_best_layout() {
    assert_within(1.02, |rng| {
        let mut costs = costs(rng);
        costs.sort_by(f64::total_cmp);
        (
            World {
                blocks: vec![1.0, 1.02, 1.2, 1.5, 2.0],
                ..World::new(phase(0, costs, 30_000), price(rng))
            },
            None,
        )
    });
}

#[test]
fn long_phases_of_different_kernels_with_no_plan() {
    assert_within(1.15, |rng| {
        let kernels = [(); 3].map(|()| (costs(rng), rng.usize(500..2000)));
        (World::new(recurring(rng, &kernels, 4), price(rng)), None)
    });
}

/// One kernel whose indices go from sorted to random and back.
fn drifting(rng: &mut Rng, sorted: [f64; LAYOUTS]) -> World {
    let steps = (0..12).flat_map(|turn| phase(0, [sorted, GATHER][turn % 2], rng.usize(500..2000)));
    World::new(steps.collect(), price(rng))
}

#[test]
fn long_phases_whose_end_the_running_layout_does_not_show() {
    assert_within(1.15, |rng| (drifting(rng, [1.0, GATHER[1], 1.3]), None));
}

#[test]
fn long_phases_of_one_kernel_with_no_plan() {
    assert_within(1.15, |rng| (drifting(rng, STREAM), None));
}

#[test]
fn long_phases_of_one_kernel_that_the_plan_never_saw() {
    assert_within(1.15, |rng| {
        let world = drifting(rng, STREAM);
        let plan = World::new(phase(0, [STREAM, GATHER][rng.usize(..2)], 100), world.price).plan();
        (world, Some(plan))
    });
}

#[test]
fn long_phases_on_a_queue_that_runs_far_behind() {
    assert_within(1.15, |rng| (World { lag: 40, ..drifting(rng, STREAM) }, None));
}

fn alternating(rng: &mut Rng) -> World {
    let turn = [phase(0, costs(rng), 1), phase(1, costs(rng), rng.usize(1..3))].concat();
    World::new((0..5000).flat_map(|_| turn.clone()).collect(), 4.0 + price(rng))
}

#[test]
fn fast_alternation_with_no_plan() {
    assert_within(1.15, |rng| (alternating(rng), None));
}

#[test]
fn fast_alternation_where_the_plan_expects_long_phases() {
    assert_within(1.05, |rng| {
        let world = alternating(rng);
        let long = (0..6).flat_map(|turn| vec![world.steps[turn % 2].clone(); 200]);
        let plan = World::new(long.collect(), world.price).plan();
        (world, Some(plan))
    });
}

/// Two kernels that disagree entirely, in phases that save from half a price to four.
fn spiteful(rng: &mut Rng, kernels: usize) -> World {
    let length = rng.usize(5..=40);
    let steps = (0..400)
        .flat_map(|turn| phase(turn % kernels, [[0.01, 1.01, 1.01], [1.01, 0.01, 1.01]][turn % 2], length));
    World::new(steps.collect(), 10.0)
}

/// With two layouts in play the work function algorithm costs 3 times the best, and trials add a quarter.
const BOUND: f64 = 3.0 * 1.25;

#[test]
fn phases_that_end_just_after_a_switch_pays() {
    assert_within(BOUND, |rng| (spiteful(rng, 2), None));
    assert_within(BOUND, |rng| (spiteful(rng, 1), None));
    assert_within(BOUND, |rng| {
        let plan = spiteful(rng, 2).plan();
        (spiteful(rng, 2), Some(plan))
    });
}

#[test]
fn known_costs_stay_within_the_bound_against_an_adversary() {
    // Each kernel punishes one layout, and the adversary always launches the one for the current layout.
    let punisher =
        |layout: usize| phase(layout, std::array::from_fn(|l| if l == layout { 1.0 } else { 1e-3 }), 1);
    let mut plan = World::new((0..LAYOUTS).flat_map(punisher).collect(), 4.0).plan();
    plan.kernels.iter_mut().for_each(|kernel| kernel.sites[0].forecasts.clear());
    let mut world = World::new(punisher(0), 4.0);
    for _ in 0..600 {
        let layout = world.run(false, Some(plan.clone()), 0).layouts[0];
        world.steps.extend(punisher(layout));
    }
    let cost = world.run(false, Some(plan), 0).milliseconds;
    let best = world.hindsight();
    let bound = (2 * LAYOUTS - 1) as f64 * best + 2.0 * LAYOUTS as f64 * world.price;
    assert!((LAYOUTS as f64 * best..=bound).contains(&cost), "{cost} against {best}");
}

#[test]
fn arrays_that_gain_only_together_move_together() {
    assert_within(1.05, |rng| {
        // Two buffers that swap. Either in `aos` alone is the worst of all.
        let costs = vec![3.0, 5.0, 3.5, 5.0, 1.0, 5.0, 3.5, 5.0, 3.5];
        let step =
            |turn: usize| Step { kernel: 0, arrays: vec![turn % 2, 1 - turn % 2], costs: costs.clone() };
        (World::new((0..8000).map(step).collect(), price(rng)), None)
    });
}

#[test]
fn short_lived_arrays_come_to_be_born_in_the_best_layout() {
    for (seed, lifetime) in (0..SEEDS).zip([1, 2, 5, 20].into_iter().cycle()) {
        // No array lives long enough to pay for a conversion.
        let world = World { lifetime, ..World::new(phase(0, [1.3, 1.0, 1.5], 20_000), 8.0) };
        let outcome = world.run(true, None, seed);
        assert!(outcome.milliseconds < 1.05 * 20_000.0, "seed {seed}: {}", outcome.milliseconds);
        assert!(outcome.moves.iter().all(|(_, reason)| *reason != Reason::Plan) && outcome.moves.len() < 20);
    }
}

#[test]
fn the_best_block_size_is_found_and_saved() {
    for seed in 0..SEEDS {
        let world =
            World { blocks: vec![1.0, 1.4, 0.7, 0.25, 3.0], ..World::new(phase(0, GATHER, 3000), 5.0) };
        let outcome = world.run(true, None, seed);
        assert!(outcome.milliseconds < 1.25 * 3000.0, "seed {seed}: {}", outcome.milliseconds);
        let next = world.run(false, Some(outcome.learned), seed);
        assert_eq!((next.milliseconds.round(), next.moves.len(), next.timed), (3000.0, 0, 0), "seed {seed}");
    }
}

#[test]
fn erratic_launches_are_left_alone() {
    assert_within(1.03, |rng| {
        let steps = (0..10_000).flat_map(|_| {
            phase(
                0,
                STREAM.map({
                    let scale = (6.0 * rng.f64()).exp2();
                    move |cost| cost * scale
                }),
                1,
            )
        });
        (World::new(steps.collect(), 50.0), None)
    });
}

#[test]
fn a_plan_that_holds_is_not_explored_and_brief_launches_are_seldom_timed() {
    let world = World::new(phase(0, STREAM.map(|cost| cost / 200.0), 100_000), 1.0);
    let outcome = world.run(true, Some(world.plan()), 1);
    assert!(outcome.moves.is_empty() && (300..700).contains(&outcome.timed), "{outcome:?}");
}

#[test]
fn a_known_phase_converts_at_its_first_launch_and_an_unknown_one_after_a_round_trip_is_lost() {
    let steps = |length| {
        (0..3)
            .flat_map(|turn| phase(turn % 2, [[1.0, 2.0, 3.0], [2.0, 1.0, 3.0]][turn % 2], length))
            .collect()
    };
    let world = World::new(steps(20), 3.9);
    assert_eq!(world.run(false, Some(world.plan()), 0).moves, [(20, Reason::Plan), (40, Reason::Plan)]);
    let brief = World::new(steps(1), 3.9).plan();
    assert_eq!(world.run(false, Some(brief), 0).moves, [(27, Reason::Loss), (47, Reason::Loss)]);
}

/// Phases of 20 launches that want `soa`, and then either other layout by these costs.
fn turns(second: [f64; LAYOUTS], count: usize) -> World {
    let steps = (0..count).flat_map(|turn| phase(turn % 2, [[1.0, 9.0, 9.0], second][turn % 2], 20));
    World::new(steps.collect(), 3.9)
}

#[test]
fn of_layouts_that_tie_the_first_is_taken() {
    let world = turns([3.0, 1.0, 1.0], 2);
    assert_eq!(world.run(false, Some(world.plan()), 0).layouts, [1]);
}

#[test]
fn a_layout_that_has_no_code_gives_way_to_the_next_best_in_the_same_launch() {
    for live in [false, true] {
        let world = World { lacking: vec![1], noise: 0.0, ..turns([3.0, 1.0, 1.1], 4) };
        let outcome = world.run(live, Some(world.plan()), 0);
        assert_eq!(outcome.moves, [20, 40, 60].map(|step| (step, Reason::Plan)));
        assert_eq!(outcome.layouts, [2]);
    }
    let world = World { lacking: vec![1], ..turns([3.0, 1.0, 1.0 + 1e-3], 2) };
    let mut plan = world.plan();
    plan.kernels.iter_mut().for_each(|kernel| kernel.sites[0].forecasts.clear());
    let unhindered = turns([3.0, 1.0, 1.0 + 1e-3], 2).run(false, Some(plan.clone()), 0);
    let outcome = world.run(false, Some(plan), 0);
    assert_eq!((unhindered.layouts, outcome.layouts), (vec![1], vec![2]));
    assert_eq!(outcome.moves, unhindered.moves);
}

#[test]
fn no_layout_that_has_code_is_taken_unless_it_pays() {
    let world = World { lacking: vec![1], ..turns([3.0, 1.0, 2.9], 4) };
    assert_eq!(world.run(false, Some(world.plan()), 0).moves, []);
}
