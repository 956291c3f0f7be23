//! Tunes a kernel across its inputs: runs each one's winner on the others, and learns which suits which.

use std::collections::{BTreeMap, HashMap};

use anyhow::Result;
use matog_runtime::__profiler::{Feature, Leaf, Node, Tree, Variant};

use super::gpus;
use super::layout_sets::LayoutSets;
use super::measurer::Measurer;
use super::task::{Importance, Ranked, Task};
use crate::learn::{Examples, launch_features, observed_features};
use crate::measurement::{Timing, base_seconds};

/// The most winners of one kernel that run on all of its inputs.
const MAX_WINNERS: usize = 16;

/// The most inputs that are held out in turn.
const MAX_FOLDS: usize = 32;

/// For each of the workload's sites, the combinations of layouts that it runs in, the most used first.
pub(super) type Usage = Vec<Vec<Vec<u8>>>;

/// The variant that a task mostly runs.
pub(super) fn winner<'a>(task: &'a Task, sets: &LayoutSets, usage: &Usage) -> Option<Ranked<'a>> {
    let most_used = usage[task.index].first()?;
    task.choice(&sets.layouts(task, most_used))
}

/// The indices of the tasks of each kernel and signature. Each task is one input of that kernel.
pub(super) fn by_kernel(tasks: &[Task]) -> Vec<Vec<usize>> {
    let mut kernels = BTreeMap::<_, Vec<_>>::new();
    for (index, task) in tasks.iter().enumerate() {
        kernels.entry((task.name(), task.site.signature)).or_default().push(index);
    }
    kernels.into_values().collect()
}

/// The distinct winners of the costliest of a kernel's inputs.
pub(super) fn winners(inputs: &[usize], tasks: &[Task], sets: &LayoutSets, usage: &Usage) -> Vec<Variant> {
    let mut winners = Vec::new();
    for &input in inputs {
        if let Some(Ranked { variant, .. }) = winner(&tasks[input], sets, usage)
            && winners.len() < MAX_WINNERS
            && !winners.contains(variant)
        {
            winners.push(variant.clone());
        }
    }
    winners
}

/// Runs the winners of the costliest inputs on the others. Returns whether that told anything new.
pub(super) fn exchange_winners(
    measurer: &mut Measurer,
    tasks: &mut [Task],
    sets: &LayoutSets,
    usage: &Usage,
) -> Result<bool> {
    let mut winners_by_site = HashMap::new();
    for inputs in by_kernel(tasks).into_iter().filter(|inputs| inputs.len() > 1) {
        let winners = winners(&inputs, tasks, sets, usage);
        winners_by_site.extend(inputs.iter().map(|&input| (tasks[input].index, winners.clone())));
    }
    let count_before = measurer.new_variants();
    let has_confirmed = gpus::any_task(measurer, tasks, |measurer, task| {
        let Some(winners) = winners_by_site.get(&task.index) else { return Ok(false) };
        measurer.measure(task, winners)?;
        Ok(task.importance != Importance::Negligible && measurer.confirm(task, winners)?)
    })?;
    Ok(has_confirmed || measurer.new_variants() > count_before)
}

/// One input of a kernel, and the variant that is best on it.
pub(super) struct Input<'a> {
    pub task: &'a Task<'a>,
    winner: Ranked<'a>,
}

impl Input<'_> {
    /// The timing of another input's winner on this one. The runtime takes the defaults where that is not permitted.
    fn timing_of(&self, variant: &Variant) -> Option<&Timing> {
        let task = self.task;
        let with_defaults = Variant { layouts: variant.layouts.clone(), ..task.base.clone() };
        let measurement =
            [variant, &with_defaults, &task.base].into_iter().find_map(|variant| task.find(variant))?;
        task.cost(measurement)
    }

    /// The time of another input's winner over that of its own. A loss within the noise is no loss.
    fn cost_of(&self, variant: &Variant) -> f64 {
        let own = self.winner.timing;
        match self.timing_of(variant) {
            Some(other) if own.beats(other) => other.ratio() / own.ratio(),
            Some(_) => 1.0,
            None => f64::INFINITY,
        }
    }
}

/// Which variant suits which input of one kernel.
pub(super) struct InputModel<'a> {
    /// The latest first. There is at least one.
    pub inputs: Vec<Input<'a>>,
    examples: Examples,
    /// Its leaves list indices into `inputs`.
    pub tree: Tree<Leaf>,
}

impl<'a> InputModel<'a> {
    /// One for each kernel and signature that has a winner.
    pub fn all(tasks: &'a [Task], sets: &LayoutSets, usage: &Usage) -> Vec<Self> {
        let mut models = Vec::new();
        for indices in by_kernel(tasks) {
            let mut inputs = Vec::new();
            for index in indices {
                let task = &tasks[index];
                if let Some(winner) = winner(task, sets, usage) {
                    inputs.push(Input { task, winner });
                }
            }
            inputs.sort_by_key(|input| input.task.index);
            if !inputs.is_empty() {
                models.push(Self::fit(inputs));
            }
        }
        models
    }

    fn fit(inputs: Vec<Input<'a>>) -> Self {
        let mut features = observed_features(inputs.iter().map(|input| &input.task.sample.observed));
        features.extend(launch_features(&inputs[0].task.sample.call));
        let mut values = Vec::new();
        let mut costs = Vec::new();
        let mut unit_times = Vec::new();
        for input in &inputs {
            let sample = input.task.sample;
            values.push(
                features.iter().map(|feature| feature.of_launch(&sample.call, &sample.observed)).collect(),
            );
            costs.push(inputs.iter().map(|other| input.cost_of(other.winner.variant)).collect());
            let seconds = base_seconds(&input.task.measured) * input.winner.timing.ratio();
            unit_times.push(seconds / sample.call.measure().work());
        }
        let examples = Examples { features, values, costs, unit_times };
        Self { tree: examples.fit(), inputs, examples }
    }

    /// The fraction of time that is lost on an input if it is not learned from. `None` if it would fail.
    fn held_out_loss(&self, index: usize) -> Option<f64> {
        let size = |index: usize| self.inputs[index].task.sample.call.measure();
        let nearest = self.examples.held_out(index).nearest(size(index), size)?;
        let input = &self.inputs[index];
        let predicted = input.timing_of(self.inputs[nearest].winner.variant)?;
        Some((predicted.ratio() / input.winner.timing.ratio() - 1.0).max(0.0))
    }

    /// The tree and its cross-validated loss, for people. There is none for one input.
    pub fn describe(&self) -> Option<String> {
        let count = self.inputs.len();
        if count < 2 {
            return None;
        }
        let held_out = (0..count).step_by(count.div_ceil(MAX_FOLDS));
        let losses = Vec::from_iter(held_out.map(|input| self.held_out_loss(input).unwrap_or(f64::INFINITY)));
        let mean = losses.iter().sum::<f64>() / losses.len() as f64;
        let worst = losses.iter().copied().fold(0.0, f64::max);
        let mut lines = vec![format!(
            "`{}` on {count} inputs; one that is left out runs {:.1}% slower than tuned, and at worst {:.1}%:",
            self.inputs[0].task.name(),
            100.0 * mean,
            100.0 * worst
        )];
        self.outline(0, 1, &mut lines);
        Some(lines.join("\n"))
    }

    fn outline(&self, node: usize, depth: usize, lines: &mut Vec<String>) {
        let indent = "  ".repeat(depth);
        match &self.tree.nodes[node] {
            Node::Leaf(Leaf { general, .. }) => {
                let input = &self.inputs[general[0]];
                lines.push(format!("{indent}{}", input.task.describe(input.winner.variant)));
            }
            Node::Split { feature, threshold, children, .. } => {
                let name = self.name(feature);
                let question = match threshold.abs() {
                    f64::INFINITY => format!("{name} is not declared"),
                    100.0.. => format!("{name} < {threshold:.0}"),
                    0.1.. => format!("{name} < {threshold:.2}"),
                    _ => format!("{name} < {threshold:.2e}"),
                };
                lines.push(format!("{indent}if {question}:"));
                self.outline(children[0], depth + 1, lines);
                lines.push(format!("{indent}else:"));
                self.outline(children[1], depth + 1, lines);
            }
        }
    }

    /// A feature's name, as a kernel's expressions would write it.
    fn name(&self, feature: &Feature) -> String {
        let program = &self.inputs[0].task.site.program;
        let call = &self.inputs[0].task.sample.call;
        let extent = |array, dimension| format!("{}.extent({dimension})", program.array_name(call, array));
        match *feature {
            Feature::Observed(ref name) => format!("{name:?}"),
            Feature::Threads => "threads".to_owned(),
            Feature::Launch(axis) => format!("launch.{}", ["x", "y", "z"][axis]),
            Feature::Elements(array) => format!("{}.size()", program.array_name(call, array)),
            Feature::Extent(array, dimension) => extent(array, dimension),
            Feature::Aspect(array, over, under) => {
                format!("{} / {}", extent(array, over), extent(array, under))
            }
            Feature::Argument(position) => program.argument_name(position),
        }
    }
}
