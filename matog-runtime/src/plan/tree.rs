//! A decision tree over what is known of a launch, or of an array, before it runs.

use serde::{Deserialize, Serialize};

use crate::variant::{Call, Operand};

/// The values that an application has declared, by name.
pub type Observed = Vec<(String, f64)>;

/// A number that describes an input. Arrays are counted among the distinct ones, and arguments among all.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Feature {
    /// A value that the application has declared.
    Observed(String),
    /// The threads asked for in all.
    Threads,
    /// The threads asked for along an axis.
    Launch(usize),
    /// An array's length.
    Elements(usize),
    /// An array's extent along a dimension.
    Extent(usize, usize),
    /// An array's extent along one dimension, over that along another.
    Aspect(usize, usize, usize),
    /// An argument that is a number or a `bool`.
    Argument(usize),
}

impl Feature {
    /// Its value for a launch, if it has one.
    pub fn of_launch(&self, call: &Call, observed: &Observed) -> Option<f64> {
        match *self {
            Self::Threads => Some(call.size.iter().map(|&threads| threads as f64).product()),
            Self::Launch(axis) => Some(*call.size.get(axis)? as f64),
            Self::Argument(position) => match call.operands.get(position)? {
                Operand::Value(schema, bytes) => schema.ty.scalar()?.number(bytes),
                _ => None,
            },
            Self::Elements(array) | Self::Extent(array, _) | Self::Aspect(array, ..) => {
                self.of_array(&call.arrays.get(array)?.extents, observed)
            }
            Self::Observed(_) => self.of_array(&[], observed),
        }
    }

    /// Its value for an array of these extents, whichever array it names.
    pub fn of_array(&self, extents: &[usize], observed: &Observed) -> Option<f64> {
        let extent = |dimension: usize| Some(*extents.get(dimension)? as f64);
        match self {
            Self::Observed(name) => observed.iter().find(|(other, _)| other == name).map(|(_, value)| *value),
            Self::Elements(_) => Some(extents.iter().map(|&extent| extent as f64).product()),
            Self::Extent(_, dimension) => extent(*dimension),
            Self::Aspect(_, over, under) => Some(extent(*over)? / extent(*under)?.max(1.0)),
            Self::Threads | Self::Launch(_) | Self::Argument(_) => None,
        }
    }
}

/// A part of a [`Tree`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Node<L> {
    /// An answer.
    Leaf(L),
    /// A question.
    Split {
        /// What is asked about.
        feature: Feature,
        /// A value below this goes to the first child, and any other to the second.
        threshold: f64,
        /// The indices of later nodes.
        children: [usize; 2],
        /// Where the feature has no value, the second child is taken.
        missing_is_above: bool,
    },
}

/// A tree whose root is its first node.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Tree<L> {
    /// There is at least one.
    pub nodes: Vec<Node<L>>,
}

impl<L> Tree<L> {
    /// The tree that always gives this answer.
    pub fn leaf(answer: L) -> Self {
        Self { nodes: vec![Node::Leaf(answer)] }
    }

    /// The index of an input's leaf, and the answer there.
    pub fn find(&self, value: impl Fn(&Feature) -> Option<f64>) -> (usize, &L) {
        let mut index = 0;
        loop {
            match &self.nodes[index] {
                Node::Leaf(answer) => return (index, answer),
                Node::Split { feature, threshold, children, missing_is_above } => {
                    let is_above = match value(feature) {
                        Some(value) if !value.is_nan() => value >= *threshold,
                        _ => *missing_is_above,
                    };
                    index = children[usize::from(is_above)];
                }
            }
        }
    }

    /// The same tree with other answers.
    pub fn map<M>(self, answer: impl Fn(L) -> M) -> Tree<M> {
        let node = |node| match node {
            Node::Leaf(leaf) => Node::Leaf(answer(leaf)),
            Node::Split { feature, threshold, children, missing_is_above } => {
                Node::Split { feature, threshold, children, missing_is_above }
            }
        };
        Tree { nodes: self.nodes.into_iter().map(node).collect() }
    }

    /// The answer at an index that [`Self::find`] gave.
    pub(crate) fn leaf_mut(&mut self, index: usize) -> &mut L {
        let Node::Leaf(answer) = &mut self.nodes[index] else { unreachable!("the index is a leaf's") };
        answer
    }

    /// Whether every search ends, at an answer that is `valid`.
    pub(super) fn is_sound(&self, valid: impl Fn(&L) -> bool) -> bool {
        let sound = |(index, node): (usize, &Node<L>)| match node {
            Node::Leaf(answer) => valid(answer),
            Node::Split { children, .. } => {
                children.iter().all(|child| (index + 1..self.nodes.len()).contains(child))
            }
        };
        !self.nodes.is_empty() && self.nodes.iter().enumerate().all(sound)
    }
}
