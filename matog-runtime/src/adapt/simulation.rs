//! Runs the policy on a made-up trace of costs, and finds the best schedule in hindsight.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use fastrand::Rng;

use super::*;
use crate::plan::{Choice, Family, Forecast, InitialLayout, KernelPlan, Leaf, SitePlan, Tree};

pub const LAYOUTS: usize = 3;
const SIZE: Size = Size { threads: 1 << 20, elements: 1 << 20 };

/// One launch.
#[derive(Clone)]
pub struct Step {
    pub kernel: usize,
    pub arrays: Vec<usize>,
    /// Its milliseconds for each combination of layouts, as a number in base 3 with the first array last.
    pub costs: Vec<f64>,
}

/// `count` launches of a kernel on array 0.
pub fn phase(kernel: usize, costs: [f64; LAYOUTS], count: usize) -> Vec<Step> {
    vec![Step { kernel, arrays: vec![0], costs: costs.to_vec() }; count]
}

impl Step {
    fn cost(&self, layout_of: impl Fn(usize) -> usize) -> f64 {
        self.costs[self.arrays.iter().rev().fold(0, |number, &array| number * LAYOUTS + layout_of(array))]
    }
}

pub struct World {
    pub steps: Vec<Step>,
    /// A conversion's milliseconds.
    pub price: f64,
    /// How far a timing may be off, as a fraction. One in 30 also takes three times as long.
    pub noise: f64,
    /// The launches that are queued before a timing comes in.
    pub lag: usize,
    /// Every array is made anew after this many launches.
    pub lifetime: usize,
    /// The time of each block size, over that of the default.
    pub blocks: Vec<f64>,
    /// The layouts that there is no code for.
    pub lacking: Vec<usize>,
}

#[derive(Debug, Default)]
pub struct Outcome {
    pub milliseconds: f64,
    /// The step and the reason of each move.
    pub moves: Vec<(usize, Reason)>,
    pub timed: usize,
    /// The layouts at the end, and the last launch's block size.
    pub layouts: Vec<usize>,
    pub block: usize,
    pub learned: Section,
}

fn layouts() -> Vec<Layout> {
    vec![Layout::soa(), Layout::aos(), Layout::aosoa(32).unwrap()]
}

fn settings(block: usize) -> Arc<Settings> {
    Arc::new(Settings { block, ..Settings::default() })
}

impl World {
    pub fn new(steps: Vec<Step>, price: f64) -> Self {
        Self {
            steps,
            price,
            noise: 0.1,
            lag: 0,
            lifetime: usize::MAX,
            blocks: vec![1.0],
            lacking: Vec::new(),
        }
    }

    fn arrays(&self) -> usize {
        self.steps.iter().flat_map(|step| &step.arrays).max().unwrap() + 1
    }

    /// For each step and each combination of layouts that it runs in, the least cost from there to the end.
    fn futures(&self) -> Vec<Vec<f64>> {
        let arrays = self.arrays() as u32;
        let mut futures = Vec::<Vec<f64>>::new();
        let layout = |state: usize, array: usize| state / LAYOUTS.pow(array as u32) % LAYOUTS;
        for step in self.steps.iter().rev() {
            let cost = |state| {
                let moved =
                    |next| (0..arrays as usize).filter(|&a| layout(state, a) != layout(next, a)).count();
                let onward = futures.last().into_iter().flatten().enumerate();
                let onward =
                    onward.map(|(next, cost)| cost + self.price * moved(next) as f64).reduce(f64::min);
                step.cost(|array| layout(state, array)) + onward.unwrap_or(0.0)
            };
            futures.push((0..LAYOUTS.pow(arrays)).map(cost).collect());
        }
        futures.reverse();
        futures
    }

    /// The milliseconds of the best schedule, whose arrays are born in any layout for free.
    pub fn hindsight(&self) -> f64 {
        self.futures()[0].iter().copied().fold(f64::INFINITY, f64::min)
    }

    /// What the profiler would make of a world of one array. It times each kernel's first launch.
    pub fn plan(&self) -> Section {
        let futures = self.futures();
        let each = 1e-3 / SIZE.elements as f64;
        let mut seen = BTreeMap::<_, Vec<_>>::new();
        for (at, (step, future)) in self.steps.iter().zip(&futures).enumerate() {
            let previous =
                at.checked_sub(1).map(|at| Use { signature: Digest::of(&self.steps[at].kernel), array: 0 });
            let least = future.iter().copied().fold(f64::INFINITY, f64::min);
            seen.entry((step.kernel, previous))
                .or_default()
                .push(Vec::from_iter(future.iter().map(|cost| cost - least)));
        }
        let kernel = |step: &Step| {
            let forecast = |(&(_, previous), rows): (_, &Vec<Vec<f64>>)| {
                let median = |layout: usize| {
                    let mut column = Vec::from_iter(rows.iter().map(|row| row[layout]));
                    *column.select_nth_unstable_by(rows.len() / 2, f64::total_cmp).1 * each
                };
                Forecast { previous, costs: (0..LAYOUTS).map(median).collect() }
            };
            let choice = |(layout, cost)| Choice {
                layouts: vec![layout],
                settings: None,
                seconds: 1e-3 * cost,
                scheduled: true,
            };
            let site = SitePlan {
                size: SIZE,
                choices: (0..).zip(&step.costs).map(choice).collect(),
                forecasts: vec![seen.iter().filter(|(key, _)| key.0 == step.kernel).map(forecast).collect()],
                profiled: true,
            };
            let tree = Tree::leaf(Leaf { general: vec![0], particular: vec![] });
            KernelPlan {
                name: String::new(),
                signature: Digest::of(&step.kernel),
                families: Vec::new(),
                sites: vec![site],
                tree,
            }
        };
        let firsts = BTreeMap::from_iter(self.steps.iter().rev().map(|step| (step.kernel, step)));
        let born = (0..LAYOUTS).min_by(|&a, &b| futures[0][a].total_cmp(&futures[0][b])).unwrap();
        let prices = vec![vec![self.price * each; LAYOUTS]; LAYOUTS];
        Section {
            families: vec![Family { schema: Digest::of(&0), rank: 1, layouts: layouts(), prices }],
            initial_layouts: vec![InitialLayout {
                name: "0".to_owned(),
                family: 0,
                layouts: Tree::leaf(born as u8),
            }],
            kernels: firsts.into_values().map(kernel).collect(),
            ..Section::default()
        }
    }

    fn record_creation(&self, policy: &mut Policy, name: &str) -> History {
        // The first guess at the price is off by a factor of two.
        let schema = Digest::of(&0);
        let price = 0.5e-3 * self.price / SIZE.elements as f64;
        let prospectus = || LayoutCandidates { schema, rank: 1, candidates: layouts(), price };
        let mut history = policy.history((schema, 1), prospectus, Some(name), SIZE.elements as usize);
        let planned = || policy.plan.as_ref()?.initial_layout(name, schema, &[1], &Vec::new());
        let layout =
            policy.best_initial_layout(&history).or_else(planned).cloned().unwrap_or_else(Layout::soa);
        policy.set_layout(&mut history, &layout, &[]);
        policy.record_creation(&history, true);
        history
    }

    pub fn run(&self, live: bool, plan: Option<Section>, seed: u64) -> Outcome {
        let mut policy = Policy::new(live, plan.map(Arc::new));
        let mut rng = Rng::with_seed(seed);
        let mut timing = |milliseconds: f64| {
            let outlier = if self.noise > 0.0 && rng.u8(..30) == 0 { 3.0 } else { 1.0 };
            1e-3 * milliseconds * outlier * (1.0 + self.noise * (2.0 * rng.f64() - 1.0))
        };
        let mut outcome = Outcome::default();
        let mut histories = Vec::new();
        let mut queue = VecDeque::new();
        let signatures = [0_usize, 1, 2].map(|kernel| Digest::of(&kernel));
        let count = self.arrays();
        for (at, step) in self.steps.iter().enumerate() {
            if at % self.lifetime == 0 {
                histories =
                    (0..count).map(|array| self.record_creation(&mut policy, &array.to_string())).collect();
            }
            let mut unused = Vec::from_iter(histories.iter_mut().map(Some));
            let mut arrays = Vec::from_iter(step.arrays.iter().map(|&array| unused[array].take().unwrap()));
            let slots = Vec::from_iter(0..arrays.len());
            let kernel =
                policy.kernel("", signatures[step.kernel], vec![(Digest::of(&0), 1); slots.len()], &slots);
            let (site, _) = policy.site(kernel, 0, SIZE);
            let mut proposal = policy.propose(site, &mut arrays, SIZE.work());
            while let Some(Proposal::Convert(offer)) = &proposal
                && slots.iter().any(|&slot| self.lacking.contains(&offer.layouts.get(slot)))
            {
                proposal = policy.mark_failed(site, offer, &arrays).map(Proposal::Convert);
            }
            match proposal {
                Some(Proposal::Convert(offer)) => {
                    let moving = Vec::from_iter(super::layouts(&arrays).differences(offer.layouts));
                    for &slot in &moving {
                        let ticket = policy.time_conversion(arrays[slot], offer.layouts.get(slot));
                        queue.extend(ticket.map(|ticket| (at, ticket, timing(self.price))));
                        outcome.milliseconds += self.price;
                    }
                    policy.record_conversions(site, &offer, &mut arrays, &moving);
                    outcome.moves.push((at, offer.reason));
                }
                Some(Proposal::TrySettings { settings: current, turn, .. }) => {
                    let current = current.map_or(0, |settings| settings.block);
                    let block = (0..self.blocks.len()).filter(|&block| block != current).nth(turn);
                    let ready = |block| Neighbour::Ready { settings: settings(block), label: String::new() };
                    policy.try_settings(site, &arrays, block.map_or(Neighbour::None, ready));
                }
                None => {}
            }
            let run = policy.begin_launch(site, &mut arrays, SIZE.work());
            outcome.block = run.settings.map_or(0, |settings| settings.block);
            let cost = step.cost(|array| histories[array].layout) * self.blocks[outcome.block];
            outcome.milliseconds += cost;
            outcome.timed += usize::from(run.ticket.is_some());
            queue.extend(run.ticket.map(|ticket| (at, ticket, timing(cost))));
            while let Some((_, ticket, seconds)) =
                queue.pop_front_if(|(since, ..)| run.collects_timings && *since + self.lag <= at)
            {
                policy.report(ticket, Some(seconds));
            }
        }
        Outcome {
            layouts: histories.iter().map(|history| history.layout).collect(),
            learned: policy.section(&Default::default()),
            ..outcome
        }
    }
}
