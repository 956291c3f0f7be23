//! The policy on seeded traces with noise, against the best schedule in hindsight.

use fastrand::Rng;

use super::Reason;
use super::simulation::{LAYOUTS, Outcome, Scenario, Step, phase};
use crate::plan::{Section, Tree};

const SEEDS: u64 = 25;

const STREAM: [f64; LAYOUTS] = [1.0, 2.0, 1.3];
const GATHER: [f64; LAYOUTS] = [10.0, 4.0, 8.0];

/// Costs of 1 to 4 ms, one of which is 1.
fn costs(rng: &mut Rng) -> [f64; LAYOUTS] {
    let best = rng.usize(..LAYOUTS);
    std::array::from_fn(|layout| if layout == best { 1.0 } else { 1.0 + 3.0 * rng.f64() })
}

fn conversion_cost(rng: &mut Rng) -> f64 {
    1.0 + 7.0 * rng.f64()
}

/// A plan that has the kernels' costs, but says nothing of what follows a launch.
fn without_forecasts(mut plan: Section) -> Section {
    for kernel in &mut plan.kernels {
        kernel.sites[0].forecasts.clear();
    }
    plan
}

/// Checks the live policy's time over that of the best schedule, in a scenario for each seed.
#[track_caller]
fn assert_within(bound: f64, case: impl Fn(&mut Rng) -> (Scenario, Option<Section>)) {
    let ratio = |seed| {
        let (scenario, plan) = case(&mut Rng::with_seed(seed));
        (scenario.run(true, plan, seed).milliseconds / scenario.best_in_hindsight(), seed)
    };
    let ratios = Vec::from_iter((0..SEEDS).map(ratio));
    let (worst, seed) = *ratios.iter().max_by(|a, b| a.0.total_cmp(&b.0)).unwrap();
    let mean = ratios.iter().map(|(ratio, _)| ratio).sum::<f64>() / SEEDS as f64;
    println!("{}: mean {mean:.3}, worst {worst:.3}", std::thread::current().name().unwrap());
    assert!((1.0 - 1e-9..=bound).contains(&worst), "seed {seed}: {worst}");
}

/// Three kernels take turns, in phases of about the same lengths each time.
fn recurring(rng: &mut Rng, kernels: &[([f64; LAYOUTS], usize); 3], rounds: usize) -> Vec<Step> {
    let mut steps = Vec::new();
    for _ in 0..rounds {
        for (kernel, &(costs, length)) in kernels.iter().enumerate() {
            steps.extend(phase(kernel, costs, length + rng.usize(..=length / 4)));
        }
    }
    steps
}

#[test]
fn recurring_phases_with_a_plan() {
    assert_within(1.05, |rng| {
        let kernels = [(); 3].map(|()| (costs(rng), rng.usize(1..60)));
        let conversion_cost = conversion_cost(rng);
        let plan = Scenario::new(recurring(rng, &kernels, 5), conversion_cost).plan();
        (Scenario::new(recurring(rng, &kernels, 40), conversion_cost), Some(plan))
    });
}

#[test]
fn steady_in_the_best_layout() {
    assert_within(1.02, |rng| {
        let mut costs = costs(rng);
        costs.sort_by(f64::total_cmp);
        let scenario = Scenario::new(phase(0, costs, 30_000), conversion_cost(rng));
        (Scenario { blocks: vec![1.0, 1.02, 1.2, 1.5, 2.0], ..scenario }, None)
    });
}

#[test]
fn long_phases_of_different_kernels_with_no_plan() {
    assert_within(1.15, |rng| {
        let kernels = [(); 3].map(|()| (costs(rng), rng.usize(500..2000)));
        (Scenario::new(recurring(rng, &kernels, 4), conversion_cost(rng)), None)
    });
}

/// One kernel whose indices go from sorted to random and back.
fn drifting(rng: &mut Rng, sorted: [f64; LAYOUTS]) -> Scenario {
    let steps = (0..12).flat_map(|turn| phase(0, [sorted, GATHER][turn % 2], rng.usize(500..2000)));
    Scenario::new(steps.collect(), conversion_cost(rng))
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
        let scenario = drifting(rng, STREAM);
        let plan =
            Scenario::new(phase(0, [STREAM, GATHER][rng.usize(..2)], 100), scenario.conversion_cost).plan();
        (scenario, Some(plan))
    });
}

#[test]
fn long_phases_on_a_queue_that_runs_far_behind() {
    assert_within(1.15, |rng| (Scenario { lag: 40, ..drifting(rng, STREAM) }, None));
}

fn alternating(rng: &mut Rng) -> Scenario {
    let turn = [phase(0, costs(rng), 1), phase(1, costs(rng), rng.usize(1..3))].concat();
    Scenario::new((0..5000).flat_map(|_| turn.clone()).collect(), 4.0 + conversion_cost(rng))
}

#[test]
fn fast_alternation_with_no_plan() {
    assert_within(1.15, |rng| (alternating(rng), None));
}

#[test]
fn fast_alternation_where_the_plan_expects_long_phases() {
    assert_within(1.05, |rng| {
        let scenario = alternating(rng);
        let long = (0..6).flat_map(|turn| vec![scenario.steps[turn % 2].clone(); 200]);
        let plan = Scenario::new(long.collect(), scenario.conversion_cost).plan();
        (scenario, Some(plan))
    });
}

/// Two kernels that disagree entirely, in phases that save from half the cost of a conversion to four times
/// it.
fn opposed(rng: &mut Rng, kernels: usize) -> Scenario {
    let length = rng.usize(5..=40);
    let steps = (0..400)
        .flat_map(|turn| phase(turn % kernels, [[0.01, 1.01, 1.01], [1.01, 0.01, 1.01]][turn % 2], length));
    Scenario::new(steps.collect(), 10.0)
}

/// With two layouts in play the work function algorithm costs 3 times the best, and trials add a quarter.
const BOUND: f64 = 3.0 * 1.25;

#[test]
fn phases_that_end_just_after_a_switch_pays() {
    assert_within(BOUND, |rng| (opposed(rng, 2), None));
    assert_within(BOUND, |rng| (opposed(rng, 1), None));
    assert_within(BOUND, |rng| {
        let plan = opposed(rng, 2).plan();
        (opposed(rng, 2), Some(plan))
    });
}

#[test]
fn known_costs_stay_within_the_bound_against_an_adversary() {
    // Each kernel is slow in one layout, and the adversary always launches the one for the current layout.
    let slow_in =
        |layout: usize| phase(layout, std::array::from_fn(|l| if l == layout { 1.0 } else { 1e-3 }), 1);
    let plan = without_forecasts(Scenario::new((0..LAYOUTS).flat_map(slow_in).collect(), 4.0).plan());
    let mut scenario = Scenario::new(slow_in(0), 4.0);
    for _ in 0..600 {
        let layout = scenario.run(false, Some(plan.clone()), 0).layouts[0];
        scenario.steps.extend(slow_in(layout));
    }
    let cost = scenario.run(false, Some(plan), 0).milliseconds;
    let best = scenario.best_in_hindsight();
    let bound = (2 * LAYOUTS - 1) as f64 * best + 2.0 * LAYOUTS as f64 * scenario.conversion_cost;
    assert!((LAYOUTS as f64 * best..=bound).contains(&cost), "{cost} against {best}");
}

#[test]
fn arrays_that_gain_only_together_move_together() {
    assert_within(1.05, |rng| {
        // Two buffers that swap. Either in `aos` alone is the worst of all.
        let costs = vec![3.0, 5.0, 3.5, 5.0, 1.0, 5.0, 3.5, 5.0, 3.5];
        let step =
            |turn: usize| Step { kernel: 0, arrays: vec![turn % 2, 1 - turn % 2], costs: costs.clone() };
        (Scenario::new((0..8000).map(step).collect(), conversion_cost(rng)), None)
    });
}

#[test]
fn short_lived_arrays_come_to_start_in_the_best_layout() {
    for (seed, lifetime) in (0..SEEDS).zip([1, 2, 5, 20].into_iter().cycle()) {
        // No array lives long enough to pay for a conversion.
        let scenario = Scenario { lifetime, ..Scenario::new(phase(0, [1.3, 1.0, 1.5], 20_000), 8.0) };
        let outcome = scenario.run(true, None, seed);
        assert!(outcome.milliseconds < 1.05 * 20_000.0, "seed {seed}: {}", outcome.milliseconds);
        assert!(outcome.conversions.iter().all(|(_, reason)| *reason != Reason::Plan));
        assert!(outcome.conversions.len() < 20);
    }
}

#[test]
fn the_best_block_size_is_found_and_saved() {
    for seed in 0..SEEDS {
        let scenario =
            Scenario { blocks: vec![1.0, 1.4, 0.7, 0.25, 3.0], ..Scenario::new(phase(0, GATHER, 3000), 5.0) };
        let outcome = scenario.run(true, None, seed);
        assert!(outcome.milliseconds < 1.25 * 3000.0, "seed {seed}: {}", outcome.milliseconds);
        let next = scenario.run(false, Some(outcome.learned), seed);
        assert_eq!(
            (next.milliseconds.round(), next.conversions.len(), next.timed),
            (3000.0, 0, 0),
            "seed {seed}"
        );
    }
}

#[test]
fn erratic_launches_are_left_alone() {
    assert_within(1.03, |rng| {
        let mut steps = Vec::new();
        for _ in 0..10_000 {
            let scale = (6.0 * rng.f64()).exp2();
            steps.extend(phase(0, STREAM.map(|cost| cost * scale), 1));
        }
        (Scenario::new(steps, 50.0), None)
    });
}

#[test]
fn a_plan_that_holds_is_not_explored_and_brief_launches_are_seldom_timed() {
    let scenario = Scenario::new(phase(0, STREAM.map(|cost| cost / 200.0), 100_000), 1.0);
    let outcome = scenario.run(true, Some(scenario.plan()), 1);
    assert!(outcome.conversions.is_empty() && (300..700).contains(&outcome.timed), "{outcome:?}");
}

#[test]
fn a_known_phase_converts_at_its_first_launch_and_an_unknown_one_after_a_round_trip_is_lost() {
    let steps = |length| {
        (0..3)
            .flat_map(|turn| phase(turn % 2, [[1.0, 2.0, 3.0], [2.0, 1.0, 3.0]][turn % 2], length))
            .collect()
    };
    let scenario = Scenario::new(steps(20), 3.9);
    assert_eq!(
        scenario.run(false, Some(scenario.plan()), 0).conversions,
        [(20, Reason::Plan), (40, Reason::Plan)]
    );
    let brief = Scenario::new(steps(1), 3.9).plan();
    assert_eq!(scenario.run(false, Some(brief), 0).conversions, [(27, Reason::Loss), (47, Reason::Loss)]);
}

/// Phases of 20 launches that want `soa`, and then either other layout by these costs.
fn turns(second: [f64; LAYOUTS], count: usize) -> Scenario {
    let steps = (0..count).flat_map(|turn| phase(turn % 2, [[1.0, 9.0, 9.0], second][turn % 2], 20));
    Scenario::new(steps.collect(), 3.9)
}

#[test]
fn of_layouts_that_tie_the_first_is_taken() {
    let scenario = turns([3.0, 1.0, 1.0], 2);
    assert_eq!(scenario.run(false, Some(scenario.plan()), 0).layouts, [1]);
}

#[test]
fn of_layouts_that_tie_the_first_is_taken_after_a_loss() {
    let scenario = turns([3.0, 1.0, 1.0], 2);
    let outcome = scenario.run(false, Some(without_forecasts(scenario.plan())), 0);
    assert!(matches!(outcome.conversions[..], [(_, Reason::Loss)]), "{:?}", outcome.conversions);
    assert_eq!(outcome.layouts, [1]);
}

#[test]
fn of_layouts_that_tie_new_arrays_start_in_the_first() {
    // No array lives long enough to pay for a conversion, and the run is too brief for a trial.
    let scenario = Scenario { lifetime: 1, noise: 0.0, ..Scenario::new(phase(0, [1.3, 1.0, 1.0], 10), 8.0) };
    let mut plan = starting_in(0, without_forecasts(scenario.plan()));
    plan.kernels[0].sites[0].profiled = false;
    let outcome = scenario.run(true, Some(plan), 0);
    assert_eq!(outcome.conversions, []);
    assert_eq!(outcome.layouts, [1]);
}

fn starting_in(layout: usize, mut plan: Section) -> Section {
    plan.initial_layouts[0].layouts = Tree::leaf(layout as u8);
    plan
}

/// One kernel, for which the layout that its array starts in is slower than the best by `gap` milliseconds.
struct NearTie {
    initial: usize,
    fastest: usize,
    gap: f64,
    conversion_cost: f64,
}

impl NearTie {
    fn new(gap: f64, seed: u64) -> Self {
        let mut rng = Rng::with_seed(seed);
        let initial = rng.usize(..LAYOUTS);
        let fastest = (initial + rng.usize(1..LAYOUTS)) % LAYOUTS;
        Self { initial, fastest, gap, conversion_cost: conversion_cost(&mut rng) }
    }

    fn scenario(&self, launches: usize) -> Scenario {
        let mut costs = [1.5; LAYOUTS];
        costs[self.fastest] = 1.0;
        costs[self.initial] = 1.0 + self.gap;
        Scenario::new(phase(0, costs, launches), self.conversion_cost)
    }

    fn plan(&self, launches: usize) -> Section {
        starting_in(self.initial, self.scenario(launches).plan())
    }
}

#[test]
fn an_array_stays_in_a_layout_that_ties_with_the_best() {
    for seed in 0..SEEDS {
        let tie = NearTie::new(0.0, seed);
        for live in [false, true] {
            let outcome = tie.scenario(5000).run(live, Some(tie.plan(5000)), seed);
            assert_eq!(outcome.conversions, [], "seed {seed}, live {live}");
        }
    }
}

#[test]
fn a_near_tie_converts_only_where_that_pays_and_never_back() {
    for seed in 0..SEEDS {
        let tie = NearTie::new(0.005, seed);
        // A conversion pays for itself in this many launches.
        let break_even = (tie.conversion_cost / tie.gap) as usize;
        let brief = break_even / 2;
        let long = 5 * break_even;
        for live in [false, true] {
            let case = format!("seed {seed}, live {live}");
            let run = |launches, profiled| tie.scenario(launches).run(live, Some(tie.plan(profiled)), seed);
            assert_eq!(run(brief, brief).conversions, [], "{case}");
            assert_eq!(run(long, long).conversions, [(0, Reason::Plan)], "{case}");

            // A brief profile foresees no gain, so the array first loses about what the conversion costs.
            let outcome = run(long, brief);
            let [(step, Reason::Loss)] = outcome.conversions[..] else {
                panic!("{case}: {:?}", outcome.conversions);
            };
            assert!(step.abs_diff(break_even) <= break_even / 10, "{case}: {step} against {break_even}");
            assert_eq!(outcome.layouts, [tie.fastest], "{case}");
            assert!(outcome.milliseconds < long as f64 * (1.0 + tie.gap), "{case}");
        }
    }
}

#[test]
fn kernels_that_disagree_by_a_near_tie_convert_nothing() {
    for seed in 0..SEEDS {
        let mut rng = Rng::with_seed(seed);
        let length = rng.usize(1..100);
        let round = [phase(0, [1.0, 1.005, 1.5], length), phase(1, [1.005, 1.0, 1.5], length)].concat();
        let scenario = Scenario::new(vec![round; 20].concat(), conversion_cost(&mut rng));
        let plan = starting_in(rng.usize(..2), scenario.plan());
        for live in [false, true] {
            assert_eq!(
                scenario.run(live, Some(plan.clone()), seed).conversions,
                [],
                "seed {seed}, live {live}"
            );
        }
    }
}

#[test]
fn with_no_plan_an_array_comes_back_from_each_trial_of_a_near_tie() {
    for seed in 0..SEEDS {
        let steps = phase(0, [1.005, 1.0, 1.0], 5000);
        let scenario = Scenario { noise: 0.02, ..Scenario::new(steps, 2.0) };
        let outcome = scenario.run(true, None, seed);
        let reasons = Vec::from_iter(outcome.conversions.iter().map(|&(_, reason)| reason));
        let round_trips = [Reason::Trial, Reason::Loss].into_iter().cycle().take(reasons.len());
        assert!(round_trips.eq(reasons.iter().copied()), "seed {seed}: {:?}", outcome.conversions);
        let ends_in_a_trial = reasons.last() == Some(&Reason::Trial);
        assert!(ends_in_a_trial || outcome.layouts == [0], "seed {seed}: {:?}", outcome.layouts);
    }
}

#[test]
fn a_layout_that_has_no_code_gives_way_to_the_next_best_in_the_same_launch() {
    for live in [false, true] {
        let scenario = Scenario { without_code: vec![1], noise: 0.0, ..turns([3.0, 1.0, 1.1], 4) };
        let outcome = scenario.run(live, Some(scenario.plan()), 0);
        assert_eq!(outcome.conversions, [20, 40, 60].map(|step| (step, Reason::Plan)));
        assert_eq!(outcome.layouts, [2]);
    }
    let scenario = Scenario { without_code: vec![1], ..turns([3.0, 1.0, 1.0 + 1e-3], 2) };
    let plan = without_forecasts(scenario.plan());
    let with_all_code = turns([3.0, 1.0, 1.0 + 1e-3], 2).run(false, Some(plan.clone()), 0);
    let outcome = scenario.run(false, Some(plan), 0);
    assert_eq!((with_all_code.layouts, outcome.layouts), (vec![1], vec![2]));
    assert_eq!(outcome.conversions, with_all_code.conversions);
}

#[test]
fn no_layout_that_has_code_is_taken_unless_it_pays() {
    let scenario = Scenario { without_code: vec![1], ..turns([3.0, 1.0, 2.9], 4) };
    assert_eq!(scenario.run(false, Some(scenario.plan()), 0).conversions, []);
}

/// One long gather, and then many short launches that stream.
fn two_phases(rounds: usize) -> Vec<Step> {
    (0..rounds)
        .flat_map(|_| [phase(0, [300.0, 40.0, 250.0], 1), phase(1, [0.4, 3.0, 2.0], 60)].concat())
        .collect()
}

#[test]
fn a_prediction_converts_before_any_timing() {
    let predicted = vec![[200.0, 30.0, 200.0], [1.0, 4.0, 1.0]];
    assert_within(1.35, |_| {
        (Scenario { predicted: predicted.clone(), ..Scenario::new(two_phases(4), 5.0) }, None)
    });
    let outcome = Scenario { predicted, ..Scenario::new(two_phases(4), 5.0) }.run(true, None, 0);
    assert_eq!(outcome.conversions[0], (0, Reason::Loss));
}

#[test]
fn a_wrong_prediction_costs_little() {
    assert_within(1.15, |rng| {
        let scenario = Scenario::new(phase(0, STREAM, 5000), conversion_cost(rng));
        (Scenario { predicted: vec![[9.0, 1.0, 9.0]], ..scenario }, None)
    });
}

#[test]
fn a_gather_that_is_too_fast_to_be_scattered_soon_goes_back() {
    // Without the timings' evidence, the way back would seem too costly to try in a run of this length.
    assert_within(1.1, |_| {
        let scenario = Scenario::new(phase(0, STREAM, 2000), 5.0);
        (Scenario { predicted: vec![[100.0, 25.0, 100.0]], ..scenario }, None)
    });
}

#[test]
fn a_phase_that_has_paid_for_its_conversion_converts_at_once_from_then_on() {
    let predicted = vec![[200.0, 30.0, 200.0], [1.0, 4.0, 1.0]];
    let scenario = Scenario { predicted, ..Scenario::new(two_phases(3), 5.0) };
    let to_columns = |outcome: &Outcome| {
        Vec::from_iter(
            outcome.conversions.iter().map(|(step, _)| step % 61).filter(|launch| (1..5).contains(launch)),
        )
    };
    let first = scenario.run(true, None, 0);
    assert!(matches!(to_columns(&first)[..], [(2..), 1, 1]), "{:?}", first.conversions);
    assert_eq!(to_columns(&scenario.run(true, Some(first.learned), 1)), [1; 3]);
}

#[test]
fn a_remembered_first_layout_stays_while_it_suits_the_first_phase() {
    let predicted = vec![[200.0, 30.0, 200.0], [1.0, 4.0, 1.0]];
    let scenario = Scenario { predicted, ..Scenario::new(two_phases(1), 5.0) };
    let mut learned = scenario.run(true, None, 0).learned;
    for seed in 1..6 {
        let outcome = scenario.run(true, Some(learned), seed);
        assert!(outcome.conversions.iter().all(|&(step, _)| step > 0), "{seed}: {:?}", outcome.conversions);
        learned = outcome.learned;
    }
}
