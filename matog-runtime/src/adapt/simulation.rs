//! Runs the policy on a made-up trace of costs, and finds the best schedule in hindsight.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use fastrand::Rng;

use super::history::current_layouts;
use super::{
    Conversions, History, LayoutCandidates, Neighbour, Policy, Proposal, Reason, SiteId, SlotPrediction,
    TimingRequest,
};
use crate::file::Digest;
use crate::layout::Layout;
use crate::plan::{Choice, Family, Forecast, InitialLayout, KernelPlan, Leaf, Section, SitePlan, Tree, Use};
use crate::variant::{Settings, Size};

pub const LAYOUTS: usize = 3;
const SIZE: Size = Size { threads: 1 << 20, elements: 1 << 20 };

/// Turns the milliseconds of a whole array into the seconds of one element.
const PER_ELEMENT: f64 = 1e-3 / SIZE.elements as f64;

/// One launch.
#[derive(Clone)]
pub struct Step {
    pub kernel: usize,
    pub arrays: Vec<usize>,
    /// Its milliseconds for each combination of layouts. The index is a number in base 3, whose lowest
    /// digit is the layout of the first array.
    pub costs: Vec<f64>,
}

/// `count` launches of a kernel on array 0.
pub fn phase(kernel: usize, costs: [f64; LAYOUTS], count: usize) -> Vec<Step> {
    vec![Step { kernel, arrays: vec![0], costs: costs.to_vec() }; count]
}

impl Step {
    fn cost(&self, layout_of: impl Fn(usize) -> usize) -> f64 {
        let mut index = 0;
        for &array in self.arrays.iter().rev() {
            index = index * LAYOUTS + layout_of(array);
        }
        self.costs[index]
    }
}

/// A program, and the device that it runs on.
pub struct Scenario {
    pub steps: Vec<Step>,
    /// In milliseconds.
    pub conversion_cost: f64,
    /// How far a timing may be off, as a fraction. Unless this is 0, one timing in 30 is also tripled.
    pub noise: f64,
    /// The launches that are queued before a timing comes in.
    pub lag: usize,
    /// Every array is replaced by a new one after this many launches.
    pub lifetime: usize,
    /// The time of each block size, divided by that of the default.
    pub blocks: Vec<f64>,
    /// The layouts that there is no code for.
    pub without_code: Vec<usize>,
    /// For each kernel of one array that has a prediction, its milliseconds in each layout.
    pub predicted: Vec<[f64; LAYOUTS]>,
}

#[derive(Debug, Default)]
pub struct Outcome {
    pub milliseconds: f64,
    /// Each step before which arrays were converted, and the reason.
    pub conversions: Vec<(usize, Reason)>,
    /// The number of launches that were timed.
    pub timed: usize,
    /// The layout of each array at the end.
    pub layouts: Vec<usize>,
    pub learned: Section,
}

fn schema() -> Digest {
    Digest::of(&0)
}

fn layouts() -> Vec<Layout> {
    vec![Layout::soa(), Layout::aos(), Layout::aosoa(32).unwrap()]
}

fn settings(block: usize) -> Arc<Settings> {
    Arc::new(Settings { block, ..Settings::default() })
}

fn minimum(costs: &[f64]) -> f64 {
    costs.iter().copied().fold(f64::INFINITY, f64::min)
}

/// An array's layout in a *state*, which is a number in base 3 with a digit for each array of the scenario.
fn layout_in(state: usize, array: usize) -> usize {
    state / LAYOUTS.pow(array as u32) % LAYOUTS
}

impl Scenario {
    pub fn new(steps: Vec<Step>, conversion_cost: f64) -> Self {
        Self {
            steps,
            conversion_cost,
            noise: 0.1,
            lag: 0,
            lifetime: usize::MAX,
            blocks: vec![1.0],
            without_code: Vec::new(),
            predicted: Vec::new(),
        }
    }

    fn array_count(&self) -> usize {
        self.steps.iter().flat_map(|step| &step.arrays).max().unwrap() + 1
    }

    /// For each step and each state that it runs in, the least cost from there to the end.
    fn remaining_costs(&self) -> Vec<Vec<f64>> {
        let array_count = self.array_count();
        let states = 0..LAYOUTS.pow(array_count as u32);
        let cost_between = |from: usize, to: usize| {
            let converted = (0..array_count).filter(|&array| layout_in(from, array) != layout_in(to, array));
            self.conversion_cost * converted.count() as f64
        };
        let mut remaining = Vec::<Vec<f64>>::new();
        for step in self.steps.iter().rev() {
            let mut costs = Vec::new();
            for state in states.clone() {
                let mut cost = step.cost(|array| layout_in(state, array));
                if let Some(later) = remaining.last() {
                    let options = states.clone().map(|next| later[next] + cost_between(state, next));
                    cost += options.fold(f64::INFINITY, f64::min);
                }
                costs.push(cost);
            }
            remaining.push(costs);
        }
        remaining.reverse();
        remaining
    }

    /// The milliseconds of the best schedule, whose arrays may start in any layout for free.
    pub fn best_in_hindsight(&self) -> f64 {
        minimum(&self.remaining_costs()[0])
    }

    /// The plan that the profiler would make for a scenario of one array. It times each kernel's first
    /// launch.
    pub fn plan(&self) -> Section {
        let remaining = self.remaining_costs();
        let mut first_launches = BTreeMap::new();
        for step in &self.steps {
            first_launches.entry(step.kernel).or_insert(step);
        }
        let kernel_plan = |step: &Step| kernel_plan(step, self.forecasts(step.kernel, &remaining));
        let initial = (0..LAYOUTS).min_by(|&a, &b| remaining[0][a].total_cmp(&remaining[0][b])).unwrap();
        let conversion_costs = vec![vec![self.conversion_cost * PER_ELEMENT; LAYOUTS]; LAYOUTS];
        Section {
            families: vec![Family { schema: schema(), rank: 1, layouts: layouts(), conversion_costs }],
            initial_layouts: vec![InitialLayout {
                name: "0".to_owned(),
                family: 0,
                layouts: Tree::leaf(initial as u8),
            }],
            kernels: first_launches.into_values().map(kernel_plan).collect(),
            ..Section::default()
        }
    }

    /// For each use that comes before a kernel, the median of what each layout costs more than the best.
    fn forecasts(&self, kernel: usize, remaining: &[Vec<f64>]) -> Vec<Forecast> {
        let mut launches_after = BTreeMap::<Option<Use>, Vec<&[f64]>>::new();
        let mut previous = None;
        for (step, costs) in self.steps.iter().zip(remaining) {
            if step.kernel == kernel {
                launches_after.entry(previous).or_default().push(costs);
            }
            previous = Some(Use { signature: Digest::of(&step.kernel), array: 0 });
        }
        let mut forecasts = Vec::new();
        for (previous, launches) in launches_after {
            let median = |layout: usize| {
                let mut excess = Vec::from_iter(launches.iter().map(|costs| costs[layout] - minimum(costs)));
                excess.sort_by(f64::total_cmp);
                excess[excess.len() / 2] * PER_ELEMENT
            };
            forecasts.push(Forecast { previous, costs: (0..LAYOUTS).map(median).collect() });
        }
        forecasts
    }

    pub fn run(&self, live: bool, plan: Option<Section>, seed: u64) -> Outcome {
        let mut run = Run {
            scenario: self,
            policy: Policy::new(live, plan.map(Arc::new)),
            schema: schema(),
            signatures: [0_usize, 1, 2].map(|kernel| Digest::of(&kernel)),
            rng: Rng::with_seed(seed),
            now: 0,
            pending: VecDeque::new(),
            outcome: Outcome::default(),
        };
        let array_count = self.array_count();
        let mut histories = Vec::new();
        for step in &self.steps {
            if run.now.is_multiple_of(self.lifetime) {
                histories = (0..array_count).map(|array| run.create_array(&array.to_string())).collect();
            }
            run.launch(step, &mut histories);
            run.now += 1;
        }
        Outcome {
            layouts: histories.iter().map(|history| history.layout).collect(),
            learned: run.policy.section(&Default::default()),
            ..run.outcome
        }
    }
}

fn kernel_plan(step: &Step, forecasts: Vec<Forecast>) -> KernelPlan {
    let mut choices = Vec::new();
    for (layout, cost) in (0..).zip(&step.costs) {
        choices.push(Choice { layouts: vec![layout], settings: None, seconds: 1e-3 * cost, scheduled: true });
    }
    KernelPlan {
        name: String::new(),
        repeating: 0,
        verified_constants: Vec::new(),
        signature: Digest::of(&step.kernel),
        families: Vec::new(),
        sites: vec![SitePlan { size: SIZE, choices, forecasts: vec![forecasts], profiled: true }],
        tree: Tree::leaf(Leaf { general: vec![0], particular: vec![] }),
    }
}

/// A timing that has not reached the policy yet.
struct PendingTiming {
    requested_at: usize,
    request: TimingRequest,
    seconds: f64,
}

/// Plays the part of the runtime during one run of a scenario.
struct Run<'a> {
    scenario: &'a Scenario,
    policy: Policy,
    schema: Digest,
    signatures: [Digest; 3],
    rng: Rng,
    /// The index of the current step.
    now: usize,
    pending: VecDeque<PendingTiming>,
    outcome: Outcome,
}

impl Run<'_> {
    fn create_array(&mut self, name: &str) -> History {
        let Self { policy, schema, .. } = self;
        // The first guess at the cost of a conversion is off by a factor of two.
        let conversion_cost = 0.5e-3 * self.scenario.conversion_cost / SIZE.elements as f64;
        let candidates =
            || LayoutCandidates { schema: *schema, rank: 1, candidates: layouts(), conversion_cost };
        let mut history = policy.history((*schema, 1), candidates, Some(name), SIZE.elements as usize);
        let planned = || policy.plan.as_ref()?.initial_layout(name, *schema, &[1], &Vec::new());
        let layout = policy.best_initial_layout(&history).or_else(planned).cloned();
        policy.set_layout(&mut history, &layout.unwrap_or_else(Layout::soa), &[]);
        policy.record_creation(&history, true);
        history
    }

    fn launch(&mut self, step: &Step, histories: &mut [History]) {
        let mut unused = Vec::from_iter(histories.iter_mut().map(Some));
        let mut arrays = Vec::from_iter(step.arrays.iter().map(|&array| unused[array].take().unwrap()));
        let slots = Vec::from_iter(0..arrays.len());
        let families = vec![(self.schema, 1); slots.len()];
        let kernel = self.policy.kernel("", self.signatures[step.kernel], families, &slots);
        let (site, is_first) = self.policy.site(kernel, 0, SIZE);
        if let Some(costs) = self.scenario.predicted.get(step.kernel).filter(|_| is_first) {
            let costs = costs.map(|milliseconds| 1e-3 * milliseconds / SIZE.work());
            self.policy.set_prediction(site, vec![Some(SlotPrediction::new(&costs, false))]);
        }

        match self.policy.propose(site, &mut arrays, SIZE.work()) {
            Some(Proposal::Convert(conversions)) => self.convert(site, conversions, &mut arrays),
            Some(Proposal::TrySettings { settings, turn, .. }) => {
                let neighbour = self.neighbour(settings.as_deref(), turn);
                self.policy.try_settings(site, &arrays, neighbour);
            }
            None => {}
        }

        let choice = self.policy.begin_launch(site, &mut arrays, SIZE.work(), super::TimingCost::Small);
        let block = choice.settings.map_or(0, |settings| settings.block);
        let cost = step.cost(|array| histories[array].layout) * self.scenario.blocks[block];
        self.outcome.timed += usize::from(choice.timing.is_some());
        self.spend(cost, choice.timing);
        if choice.collects_timings {
            self.report_timings();
        }
    }

    fn convert(&mut self, site: SiteId, mut conversions: Conversions, arrays: &mut [&mut History]) {
        let without_code = &self.scenario.without_code;
        while (0..arrays.len()).any(|slot| without_code.contains(&conversions.layouts.get(slot))) {
            let Some(substitute) = self.policy.mark_failed(site, &conversions, arrays) else { return };
            conversions = substitute;
        }
        let slots = Vec::from_iter(current_layouts(arrays).differences(conversions.layouts));
        for &slot in &slots {
            let request = self.policy.time_conversion(arrays[slot], conversions.layouts.get(slot));
            self.spend(self.scenario.conversion_cost, request);
        }
        self.policy.record_conversions(site, &conversions, arrays, &slots);
        self.outcome.conversions.push((self.now, conversions.reason));
    }

    /// The neighbours of some settings are all the other block sizes.
    fn neighbour(&self, current: Option<&Settings>, turn: usize) -> Neighbour {
        let current = current.map_or(0, |settings| settings.block);
        let mut others = (0..self.scenario.blocks.len()).filter(|&block| block != current);
        match others.nth(turn) {
            Some(block) => Neighbour::Ready { settings: settings(block), label: String::new() },
            None => Neighbour::None,
        }
    }

    /// Runs work of this length, and takes a noisy timing of it if one is requested.
    fn spend(&mut self, milliseconds: f64, request: Option<TimingRequest>) {
        self.outcome.milliseconds += milliseconds;
        let Some(request) = request else { return };
        let noise = self.scenario.noise;
        let outlier = if noise > 0.0 && self.rng.u8(..30) == 0 { 3.0 } else { 1.0 };
        let seconds = 1e-3 * milliseconds * outlier * (1.0 + noise * (2.0 * self.rng.f64() - 1.0));
        self.pending.push_back(PendingTiming { requested_at: self.now, request, seconds });
    }

    fn report_timings(&mut self) {
        let has_arrived = |timing: &mut PendingTiming| timing.requested_at + self.scenario.lag <= self.now;
        while let Some(timing) = self.pending.pop_front_if(has_arrived) {
            self.policy.report(timing.request, Some(timing.seconds));
        }
    }
}
