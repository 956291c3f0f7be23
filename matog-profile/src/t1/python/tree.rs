//! A parsed expression.

use std::rc::Rc;

use super::value::Value;

/// An operator, and the operand to its right.
pub(super) type Link = (&'static str, Node);

#[derive(Clone, Debug)]
pub(crate) enum Node {
    Literal(Value),
    Name(Rc<str>),
    List(Vec<Node>),
    /// An item, and the clauses that say for which values it is listed.
    Comprehension(Box<Node>, Vec<Clause>),
    Call(Rc<str>, Vec<Node>),
    /// A list and an index.
    Subscript(Box<[Node; 2]>),
    Unary(&'static str, Box<Node>),
    /// Operators that apply from left to right. A flat run keeps the tree shallow, however long the text is.
    Operations(Box<Node>, Vec<Link>),
    /// Comparisons that must all hold, as in `1 < a <= 8`.
    Comparisons(Box<Node>, Vec<Link>),
    /// A condition, and the values where it holds and where it does not.
    Conditional(Box<[Node; 3]>),
}

#[derive(Clone, Debug)]
pub(crate) enum Clause {
    For(Rc<str>, Node),
    If(Node),
}

impl Node {
    pub fn integer(number: i64) -> Self {
        Self::Literal(Value::Integer(number))
    }

    pub fn unary(operator: &'static str, operand: Self) -> Self {
        Self::Unary(operator, Box::new(operand))
    }

    pub fn binary(operator: &'static str, left: Self, right: Self) -> Self {
        Self::Operations(Box::new(left), vec![(operator, right)])
    }

    pub fn call(function: &str, arguments: impl Into<Vec<Self>>) -> Self {
        Self::Call(function.into(), arguments.into())
    }
}
