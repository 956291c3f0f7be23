//! Learns which of the measured inputs a new one is like. A pure function of costs.
//!
//! Each input has a winner, and each winner has a cost on every input. A regression tree over the inputs'
//! features splits them until one winner serves each group, so inputs whose winners differ by a near tie
//! stay together.

use std::collections::BTreeSet;

use matog_runtime::__profiler::{Call, Feature, Leaf, Node, Observed, Tree};

/// A loss of this fraction on one input is no reason to split.
const TOLERANCE: f64 = 0.02;

/// A winner that is this many times too slow is as bad as one that fails.
const WORST: f64 = 100.0;

const MAX_DEPTH: usize = 8;

/// The measured inputs of one kernel, or of the arrays of one name.
pub(crate) struct Examples {
    /// The more telling come first, and win ties.
    pub features: Vec<Feature>,
    /// `values[input][feature]`.
    pub values: Vec<Vec<Option<f64>>>,
    /// `costs[input][other]` is the time of the other's winner on the input, over that of its own.
    pub costs: Vec<Vec<f64>>,
    /// The time of each input's own winner, for a unit of work.
    pub unit_times: Vec<f64>,
}

/// The features of an array, which is at this position among a launch's.
pub(crate) fn array_features(array: usize, rank: usize) -> Vec<Feature> {
    let mut features = vec![Feature::Elements(array)];
    if rank > 1 {
        features.extend((0..rank).map(|dimension| Feature::Extent(array, dimension)));
    }
    for over in 0..rank {
        features.extend((0..over).map(|under| Feature::Aspect(array, over, under)));
    }
    features
}

/// The names that any of these declare.
pub(crate) fn observed_features<'a>(all: impl Iterator<Item = &'a Observed>) -> Vec<Feature> {
    let names = BTreeSet::from_iter(all.flatten().map(|(name, _)| name.clone()));
    names.into_iter().map(Feature::Observed).collect()
}

/// The features of launches of this one's types. Arguments come last, since many are counters or seeds.
pub(crate) fn launch_features(call: &Call) -> Vec<Feature> {
    let mut features = vec![Feature::Threads];
    for (index, array) in call.arrays.iter().enumerate() {
        features.extend(array_features(index, array.extents.len()));
    }
    if call.size.len() > 1 {
        features.extend((0..call.size.len()).map(Feature::Launch));
    }
    features.extend((0..call.operands.len()).map(Feature::Argument));
    features
}

/// What is left to explain in a group of inputs.
#[derive(Clone, Copy)]
struct Residual {
    /// The loss with the winner that serves the group best.
    loss: f64,
    /// How much the inputs' costs differ from each other.
    spread: f64,
}

/// A way to divide a group.
struct Cut {
    feature: usize,
    /// The inputs by the feature's value, with those that have none first.
    order: Vec<usize>,
    /// How many of them go below the threshold.
    below: usize,
    /// The sum over the two sides.
    residual: Residual,
    /// The gap at the cut, as a share of the feature's range.
    margin: f64,
}

/// The value this share of the way from `low` to `high`. Positive values are sizes, which differ by ratios.
fn between(low: f64, high: f64, share: f64) -> f64 {
    if low > 0.0 { low * (high / low).powf(share) } else { low * (1.0 - share) + high * share }
}

fn gap(low: f64, high: f64, by_ratio: bool) -> f64 {
    if by_ratio { (high / low).ln() } else { high - low }
}

impl Examples {
    fn regret(&self, input: usize, winner: usize) -> f64 {
        self.costs[input][winner].clamp(1.0, WORST) - 1.0
    }

    fn loss(&self, group: &[usize], winner: usize) -> f64 {
        group.iter().map(|&input| self.regret(input, winner)).sum()
    }

    /// The member whose winner serves the group best, and the loss with it.
    fn best(&self, group: &[usize]) -> (usize, f64) {
        let losses = group.iter().map(|&winner| (winner, self.loss(group, winner)));
        losses.min_by(|a, b| a.1.total_cmp(&b.1).then(a.0.cmp(&b.0))).expect("no group is empty")
    }

    /// The residual of each of the group's prefixes, from the shortest.
    fn prefixes(&self, group: &[usize]) -> Vec<Residual> {
        // For each member's winner, these are sums over the inputs so far.
        let mut losses = vec![0.0; group.len()];
        let mut logarithms = vec![0.0_f64; group.len()];
        let mut squares = 0.0;
        let mut residuals = Vec::new();
        for (last, &input) in group.iter().enumerate() {
            for (member, &winner) in group.iter().enumerate() {
                let regret = self.regret(input, winner);
                losses[member] += regret;
                logarithms[member] += regret.ln_1p();
                squares += regret.ln_1p().powi(2);
            }
            let loss = losses[..=last].iter().copied().fold(f64::INFINITY, f64::min);
            let explained = logarithms.iter().map(|sum| sum.powi(2)).sum::<f64>() / (last + 1) as f64;
            residuals.push(Residual { loss, spread: squares - explained });
        }
        residuals
    }

    fn value(&self, input: usize, feature: usize) -> Option<f64> {
        self.values[input][feature].filter(|value| value.is_finite())
    }

    fn is_better(&self, cut: &Cut, best: &Cut) -> bool {
        if (cut.residual.loss - best.residual.loss).abs() > 1e-9 {
            return cut.residual.loss < best.residual.loss;
        }
        if (cut.residual.spread - best.residual.spread).abs() > 1e-9 {
            return cut.residual.spread < best.residual.spread;
        }
        cut.margin > 1.5 * best.margin && !matches!(self.features[cut.feature], Feature::Argument(_))
    }

    /// Every way to divide a group by one feature.
    fn cuts(&self, group: &[usize], feature: usize) -> Vec<Cut> {
        let value = |input: usize| self.value(input, feature);
        let mut order = group.to_vec();
        order.sort_by(|&a, &b| value(a).partial_cmp(&value(b)).expect("values are finite"));
        let known = Vec::from_iter(order.iter().filter_map(|&input| value(input)));
        let prefixes = self.prefixes(&order);
        let suffixes = self.prefixes(&Vec::from_iter(order.iter().rev().copied()));
        let mut cuts = Vec::new();
        for below in 1..order.len() {
            let margin = match (value(order[below - 1]), value(order[below])) {
                (low, high) if low == high => continue,
                (Some(low), Some(high)) => {
                    let by_ratio = known[0] > 0.0;
                    gap(low, high, by_ratio) / gap(known[0], known[known.len() - 1], by_ratio)
                }
                _ => 0.0,
            };
            let lower = prefixes[below - 1];
            let upper = suffixes[order.len() - below - 1];
            let residual = Residual { loss: lower.loss + upper.loss, spread: lower.spread + upper.spread };
            cuts.push(Cut { feature, order: order.clone(), below, residual, margin });
        }
        cuts
    }

    fn best_cut(&self, group: &[usize]) -> Option<Cut> {
        let cuts = (0..self.features.len()).flat_map(|feature| self.cuts(group, feature));
        cuts.reduce(|best, cut| if self.is_better(&cut, &best) { cut } else { best })
    }

    /// The threshold between two neighbouring inputs, which lies where their winners' costs would cross.
    fn threshold(&self, feature: usize, below: usize, above: usize) -> f64 {
        let Some(low) = self.value(below, feature) else { return f64::NEG_INFINITY };
        let Some(high) = self.value(above, feature) else { return f64::NEG_INFINITY };
        let loss_below = self.unit_times[below] * (self.regret(below, above) + TOLERANCE);
        let loss_above = self.unit_times[above] * (self.regret(above, below) + TOLERANCE);
        let share = (loss_below / (loss_below + loss_above)).clamp(0.25, 0.75);
        between(low, high, share).clamp(low.next_up(), high)
    }

    /// Adds the subtree of a group, and returns its loss.
    fn grow(&self, group: &[usize], depth: usize, nodes: &mut Vec<Node<Leaf>>) -> f64 {
        let root = nodes.len();
        let (winner, loss) = self.best(group);
        let serves = |&other: &usize| {
            group.iter().all(|&input| self.regret(input, other) <= self.regret(input, winner) + TOLERANCE)
        };
        let mut members = group.to_vec();
        members.sort_unstable();
        let (general, particular) = members.into_iter().partition(serves);
        nodes.push(Node::Leaf(Leaf { general, particular }));
        let is_served = group.iter().all(|&input| self.regret(input, winner) <= TOLERANCE);
        if is_served || depth >= MAX_DEPTH {
            return loss;
        }
        let Some(Cut { feature, order, below, .. }) = self.best_cut(group) else { return loss };
        let (lower, upper) = order.split_at(below);
        let mut split = self.grow(lower, depth + 1, nodes);
        let children = [root + 1, nodes.len()];
        split += self.grow(upper, depth + 1, nodes);
        if split > loss - TOLERANCE {
            nodes.truncate(root + 1);
            return loss;
        }
        let threshold = self.threshold(feature, lower[below - 1], upper[0]);
        let missing_is_above = self.value(lower[0], feature).is_some() && upper.len() > lower.len();
        nodes[root] =
            Node::Split { feature: self.features[feature].clone(), threshold, children, missing_is_above };
        split
    }

    fn fit_to(&self, inputs: &[usize]) -> Tree<Leaf> {
        let mut nodes = Vec::new();
        self.grow(inputs, 0, &mut nodes);
        Tree { nodes }
    }

    /// The tree, whose leaves list inputs. There must be at least one.
    pub fn fit(&self) -> Tree<Leaf> {
        self.fit_to(&Vec::from_iter(0..self.values.len()))
    }

    /// The leaf that an input falls in, in a tree that is fitted to all the others.
    pub fn held_out(&self, input: usize) -> Leaf {
        let tree = self.fit_to(&Vec::from_iter((0..self.values.len()).filter(|&other| other != input)));
        let value =
            |feature: &Feature| self.value(input, self.features.iter().position(|known| known == feature)?);
        tree.find(value).1.clone()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Three variants on a grid of rows and columns, with a fill and a seed that means nothing. Variant 0
    /// suits small grids, 1 wide ones, and 2 those that are nearly empty.
    fn time(variant: usize, [rows, columns, fill, _]: [f64; 4]) -> f64 {
        let cells = rows * columns;
        [cells * (1.0 + 64.0 / rows), 1e4 + cells * (1.0 + 64.0 / columns), 1e4 + 40.0 * cells * fill]
            [variant]
    }

    fn winner(input: [f64; 4]) -> usize {
        (0..3).min_by(|&a, &b| time(a, input).total_cmp(&time(b, input))).unwrap()
    }

    fn features() -> Vec<Feature> {
        let fill = Feature::Observed("fill".to_owned());
        [fill].into_iter().chain(array_features(0, 2)).chain([Feature::Argument(1)]).collect()
    }

    fn value(feature: &Feature, [rows, columns, fill, seed]: [f64; 4]) -> Option<f64> {
        let observed = vec![("fill".to_owned(), fill)];
        feature.of_array(&[rows as usize, columns as usize], &observed).or(Some(seed))
    }

    fn examples(inputs: &[[f64; 4]]) -> Examples {
        let row = |&input: &[f64; 4]| {
            inputs.iter().map(|&other| time(winner(other), input) / time(winner(input), input)).collect()
        };
        Examples {
            features: features(),
            values: inputs
                .iter()
                .map(|&input| features().iter().map(|f| value(f, input)).collect())
                .collect(),
            costs: inputs.iter().map(row).collect(),
            unit_times: inputs
                .iter()
                .map(|&input| time(winner(input), input) / (input[0] * input[1]))
                .collect(),
        }
    }

    #[test]
    fn unseen_inputs_come_within_five_percent_of_their_own_best_on_average() {
        let mut total = 0.0;
        for seed in 0..10 {
            let mut rng = fastrand::Rng::with_seed(seed);
            let mut draw = |count| {
                let input = |_| {
                    let [rows, columns] = [(); 2].map(|()| (4.0 + 8.0 * rng.f64()).exp2().round());
                    [rows, columns, if rng.bool() { 0.5 } else { 0.002 }, rng.f64()]
                };
                Vec::from_iter((0..count).map(input))
            };
            let seen = draw(40);
            let unseen = draw(500);
            let tree = examples(&seen).fit();
            let loss = |variant: &dyn Fn([f64; 4]) -> usize| {
                unseen
                    .iter()
                    .map(|&input| time(variant(input), input) / time(winner(input), input))
                    .sum::<f64>()
                    / 500.0
            };
            let learned =
                loss(&|input| winner(seen[tree.find(|feature| value(feature, input)).1.general[0]]));
            total += learned / 10.0;
            assert!((0..3).all(|fixed| loss(&|_| fixed) > 1.25));
        }
        assert!(total < 1.05, "{total}");
    }

    fn by_size(sizes: &[f64], costs: &[&[f64]]) -> Examples {
        let values = sizes.iter().map(|&size| vec![Some(size).filter(|size| !size.is_nan())]).collect();
        Examples {
            features: vec![Feature::Threads],
            unit_times: vec![1.0; sizes.len()],
            values,
            costs: costs.iter().map(|row| row.to_vec()).collect(),
        }
    }

    fn sides(tree: &Tree<Leaf>, sizes: &[f64]) -> Vec<usize> {
        sizes.iter().map(|&size| tree.find(|_| Some(size)).1.general[0]).collect()
    }

    #[test]
    fn a_near_tie_is_no_reason_to_split() {
        let tree = by_size(&[10.0, 1000.0], &[&[1.0, 1.01], &[3.0, 1.0]]).fit();
        assert_eq!(tree, Tree::leaf(Leaf { general: vec![1], particular: vec![0] }));
    }

    #[test]
    fn the_threshold_leans_towards_the_input_with_less_to_lose() {
        let even = by_size(&[10.0, 1000.0], &[&[1.0, 2.0], &[2.0, 1.0]]).fit();
        assert_eq!(sides(&even, &[1.0, 99.0, 101.0, 1e9]), [0, 0, 1, 1]);
        let uneven = by_size(&[10.0, 1000.0], &[&[1.0, 1.2], &[4.0, 1.0]]).fit();
        assert_eq!(sides(&uneven, &[30.0, 35.0]), [0, 1]);
    }

    #[test]
    fn a_winner_between_two_others_gets_its_own_leaf() {
        let middle = by_size(&[1.0, 10.0, 100.0], &[&[1.0, 2.0, 1.0], &[1.5, 1.0, 1.5], &[1.0, 2.0, 1.0]]);
        assert_eq!(sides(&middle.fit(), &[1.0, 10.0, 100.0]), [0, 1, 2]);
        assert_eq!(middle.held_out(1).general, [0, 2]);
    }

    #[test]
    fn a_value_that_was_never_declared_is_a_kind_of_its_own() {
        let tree = by_size(&[5.0, f64::NAN], &[&[1.0, 2.0], &[2.0, 1.0]]).fit();
        assert_eq!(sides(&tree, &[-3.0, f64::NAN]), [0, 1]);
    }
}
