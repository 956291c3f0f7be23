//! Tunes a kernel across its inputs: runs each one's winner on the others, and learns which suits which.

use std::collections::BTreeMap;

use anyhow::Result;
use matog_runtime::__profiler::{Feature, Leaf, Node, Tree, Variant};

use super::costs::Market;
use super::job::Job;
use super::lab::Lab;
use crate::learn::{Examples, launch_features, observed_features};
use crate::measurement::{Timing, base_seconds};

/// The most winners of one kernel that run on all of its inputs.
const MAX_WINNERS: usize = 16;

/// The most inputs that are held out in turn.
const MAX_FOLDS: usize = 32;

/// For each of the workload's sites, the combinations of layouts that it runs in, the most used first.
pub(super) type Usage = [Vec<Vec<u8>>];

/// The variant that a job mostly runs.
pub(super) fn winner<'a>(job: &'a Job, market: &Market, usage: &Usage) -> Option<(&'a Variant, &'a Timing)> {
    job.choice(&market.layouts(job, usage[job.index].first()?))
}

/// The indices of the jobs of each kernel and signature.
pub(super) fn groups(jobs: &[Job]) -> Vec<Vec<usize>> {
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    jobs.iter()
        .enumerate()
        .for_each(|(index, job)| groups.entry((job.name(), job.site.signature)).or_default().push(index));
    groups.into_values().collect()
}

/// The distinct winners of a group's costliest inputs.
pub(super) fn winners(group: &[usize], jobs: &[Job], market: &Market, usage: &Usage) -> Vec<Variant> {
    let mut winners = Vec::new();
    for (variant, _) in group.iter().filter_map(|&job| winner(&jobs[job], market, usage)) {
        if winners.len() < MAX_WINNERS && !winners.contains(variant) {
            winners.push(variant.clone());
        }
    }
    winners
}

/// Runs the winners of the costliest inputs on the others. Returns whether that told anything new.
pub(super) fn exchange(lab: &mut Lab, jobs: &mut [Job], market: &Market, usage: &Usage) -> Result<bool> {
    let mut news = false;
    for group in groups(jobs).into_iter().filter(|group| group.len() > 1) {
        let winners = winners(&group, jobs, market, usage);
        for &job in &group {
            let job = &mut jobs[job];
            let count = lab.count;
            lab.measure(job, winners.clone())?;
            news |= lab.confirm(job, &winners)? || lab.count > count;
        }
    }
    Ok(news)
}

/// What is learned of one kernel from its inputs.
pub(super) struct Model<'a> {
    /// The latest first.
    pub inputs: Vec<&'a Job<'a>>,
    winners: Vec<(&'a Variant, &'a Timing)>,
    examples: Examples,
    /// Its leaves list indices into `inputs`.
    pub tree: Tree<Leaf>,
}

/// The timing of another input's winner. The runtime takes the defaults where that is not permitted.
fn borrowed<'a>(job: &'a Job, variant: &Variant) -> Option<&'a Timing> {
    let plain = || job.find(&Variant { layouts: variant.layouts.clone(), ..job.base.clone() });
    job.cost(job.find(variant).or_else(plain).or_else(|| job.find(&job.base))?)
}

impl<'a> Model<'a> {
    /// One for each kernel and signature that has a winner.
    pub fn all(jobs: &'a [Job], market: &Market, usage: &Usage) -> Vec<Self> {
        let model = |group: Vec<usize>| {
            let won =
                group.into_iter().filter_map(|job| Some((&jobs[job], winner(&jobs[job], market, usage)?)));
            let mut won = Vec::from_iter(won);
            won.sort_by_key(|(job, _)| job.index);
            let (inputs, winners): (Vec<_>, Vec<_>) = won.into_iter().unzip();
            let declared = observed_features(inputs.iter().map(|job| &job.sample.observed));
            let features = Vec::from_iter(declared.chain(launch_features(&inputs.first()?.sample.call)));
            let values = |job: &&Job| {
                features.iter().map(|f| f.of_launch(&job.sample.call, &job.sample.observed)).collect()
            };
            // A loss within the noise is no loss.
            let cost = |own: &Timing, other: &Timing| {
                if own.beats(other) { other.ratio() / own.ratio() } else { 1.0 }
            };
            let costs = |(job, (_, own)): (&&Job, &(_, &Timing))| {
                winners
                    .iter()
                    .map(|(variant, _)| {
                        borrowed(job, variant).map_or(f64::INFINITY, |other| cost(own, other))
                    })
                    .collect()
            };
            let values = inputs.iter().map(values).collect();
            let costs = inputs.iter().zip(&winners).map(costs).collect();
            let pace = |(job, (_, own)): (&&Job, &(_, &Timing))| {
                base_seconds(&job.measured) * own.ratio() / job.sample.call.measure().work()
            };
            let examples =
                Examples { features, values, costs, paces: inputs.iter().zip(&winners).map(pace).collect() };
            Some(Self { tree: examples.fit(), inputs, winners, examples })
        };
        groups(jobs).into_iter().filter_map(model).collect()
    }

    /// For some or all of the inputs: the time that is lost on it, as a fraction, if it is not learned from.
    fn held_out_losses(&self) -> Vec<f64> {
        let size = |input: usize| self.inputs[input].sample.call.measure();
        let loss = |input: usize| {
            let (variant, _) = self.winners[self.examples.held_out(input).nearest(size(input), size)?];
            Some(
                (borrowed(self.inputs[input], variant)?.ratio() / self.winners[input].1.ratio() - 1.0)
                    .max(0.0),
            )
        };
        let inputs = (0..self.inputs.len()).step_by(self.inputs.len().div_ceil(MAX_FOLDS));
        inputs.map(|input| loss(input).unwrap_or(f64::INFINITY)).collect()
    }

    /// The tree and its cross-validated loss, for people. There is none for one input.
    pub fn describe(&self) -> Option<String> {
        let job = self.inputs.get(1)?;
        let count = self.inputs.len();
        let losses = self.held_out_losses();
        let [mean, worst] =
            [losses.iter().sum::<f64>() / losses.len() as f64, losses.iter().copied().fold(0.0, f64::max)];
        let mut lines = vec![format!(
            "`{}` on {count} inputs; one that is left out runs {:.1}% slower than tuned, and at worst {:.1}%:",
            job.name(),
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
                let input = general[0];
                lines.push(format!("{indent}{}", self.inputs[input].describe(self.winners[input].0)));
            }
            Node::Split { feature, threshold, children, .. } => {
                let name = self.name(feature);
                let question = match threshold.abs() {
                    f64::INFINITY => format!("{name} is not declared"),
                    100.0.. => format!("{name} < {threshold:.0}"),
                    0.1.. => format!("{name} < {threshold:.2}"),
                    _ => format!("{name} < {threshold:.2e}"),
                };
                for (line, child) in [format!("if {question}:"), "else:".to_owned()].into_iter().zip(children)
                {
                    lines.push(format!("{indent}{line}"));
                    self.outline(*child, depth + 1, lines);
                }
            }
        }
    }

    /// As in a kernel's expressions.
    fn name(&self, feature: &Feature) -> String {
        let program = &self.inputs[0].site.program;
        let call = &self.inputs[0].sample.call;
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
