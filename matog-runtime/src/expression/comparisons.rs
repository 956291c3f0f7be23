//! What comparisons without parentheses apply to, on which C and Python disagree.
//!
//! C's reading is one that a person could mean only if it combines truth values with truth values.

use super::names::{Names, Variable};
use super::tree::{Link, Node};
use crate::error::ensure;
use crate::{Error, Result};

fn is_literal(node: &Node) -> bool {
    matches!(node, Node::Number(_))
}

fn is_truth_value(node: &Node, names: &Names) -> bool {
    match node {
        Node::Number(number) => (0..=1).contains(number),
        Node::Variable(Variable::Parameter(index)) => names.flags.contains(&names.parameters[*index]),
        Node::Parenthesised(inner) => is_truth_value(inner, names),
        Node::Comparison(..) | Node::Member(..) | Node::Not(_) | Node::Binary("&&" | "||", _) => true,
        Node::Binary("&" | "|" | "^", operands) => {
            operands.iter().all(|operand| is_truth_value(operand, names))
        }
        _ => false,
    }
}

/// Joins a run of comparisons: as a chain, like `32 <= n <= 1024`, or as C does, like `a > 0 == b > 0`.
pub(super) fn join(first: Node, links: Vec<Link>, names: &Names, is_python: bool) -> Result<Node> {
    if links.len() == 1 || is_python || !is_meant_as_c(&first, &links, names)? {
        return Ok(Node::Comparison(Box::new(first), links));
    }
    // An ordering binds more tightly than an equality, and equalities group from the left. So the latest
    // equality stays open, with its left side, until all the orderings of its right side are read.
    let close = |open_equality: Option<(Node, &'static str)>, right: Node| match open_equality {
        Some((left, operator)) => Node::comparison(operator, left, right),
        None => right,
    };
    let mut open_equality = None;
    let mut side = first;
    for link in links {
        if link.is_equality() {
            open_equality = Some((close(open_equality, side), link.operator));
            side = link.operand;
        } else {
            side = Node::comparison(link.operator, side, link.operand);
        }
    }
    Ok(close(open_equality, side))
}

/// Whether a run of two or more comparisons is meant to group as in C. It is an error if that is unclear.
fn is_meant_as_c(first: &Node, links: &[Link], names: &Names) -> Result<bool> {
    if links.windows(2).any(|pair| !pair[0].is_equality() && !pair[1].is_equality()) {
        return Ok(false);
    }
    let inner = &links[..links.len() - 1];
    let last = &links[links.len() - 1].operand;
    // A chain through a number, as in `a > 0 == b`, says little, but `a % 2 == 0 == b % 2` is one.
    let passes_a_literal = inner.iter().any(|link| is_literal(&link.operand));
    if links.iter().all(|link| link.operator == "==") {
        return Ok(passes_a_literal && is_truth_value(last, names) && !is_literal(last));
    }
    if !passes_a_literal && is_literal(first) && is_literal(last) {
        return Ok(false);
    }
    // Whether each side of C's equalities is a truth value.
    let mut sides = vec![is_truth_value(first, names)];
    for link in links {
        if link.is_equality() {
            sides.push(is_truth_value(&link.operand, names));
        } else if let Some(side) = sides.last_mut() {
            *side = true;
        }
    }
    // The first of several equalities may compare numbers.
    let compares_numbers = links[0].is_equality() && links[1].is_equality();
    let skipped = if compares_numbers { 2 } else { 0 };
    if sides[skipped..].iter().all(|&is_truth| is_truth) || passes_a_literal {
        return Ok(true);
    }
    if is_literal(first) || is_literal(last) {
        return Ok(false);
    }
    Err(Error::invalid(
        "C and Python group these comparisons differently; write `a < b && b == c` for a chain, or else \
         `(a < b) == c`",
    ))
}

/// Refuses `a & 1 == 0`, which C reads as `a & (1 == 0)` and Python as `(a & 1) == 0`.
pub(super) fn check_bitwise(
    operator: &str,
    operands: [&Node; 2],
    names: &Names,
    is_python: bool,
) -> Result<()> {
    let is_comparison = |node: &&Node| matches!(node, Node::Comparison(..) | Node::Member(..));
    let is_condition = |node: &&Node| is_truth_value(node, names) && !is_literal(node);
    // With a flag on its left, `flag & 1 == 0` would otherwise pass.
    let is_constant = |node: &&Node| match node {
        Node::Comparison(first, links) => {
            is_literal(first) && links.iter().all(|link| is_literal(&link.operand))
        }
        _ => false,
    };
    let has_comparison = operands.iter().any(is_comparison);
    let combines_conditions =
        !is_python && operands.iter().all(is_condition) && !operands.iter().any(is_constant);
    ensure!(
        !has_comparison || combines_conditions,
        "C and Python disagree on whether `{operator}` or a comparison comes first; write \
         `(a {operator} b) == c`, or else `a {operator} (b == c)`"
    );
    Ok(())
}
