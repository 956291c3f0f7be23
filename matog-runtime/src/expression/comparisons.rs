//! What comparisons without parentheses apply to, on which C and Python disagree.
//!
//! C's reading is one that a person could mean only if it combines truth values with truth values.

use super::names::{Names, Variable};
use super::tree::Node;
use crate::error::ensure;
use crate::{Error, Result};

fn is_equality(operator: &str) -> bool {
    operator == "==" || operator == "!="
}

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
pub(super) fn join(
    first: Node,
    links: Vec<(&'static str, Node)>,
    names: &Names,
    is_python: bool,
) -> Result<Node> {
    if links.len() == 1 || is_python || !is_meant_as_c(&first, &links, names)? {
        return Ok(Node::Comparison(Box::new(first), links));
    }
    // An ordering binds more tightly than an equality, and equalities group from the left.
    let compared = |left, operator, right| Node::Comparison(Box::new(left), vec![(operator, right)]);
    let mut pending = None;
    let mut side = first;
    for (operator, operand) in links {
        if is_equality(operator) {
            let left = match pending {
                Some((left, equality)) => compared(left, equality, side),
                None => side,
            };
            pending = Some((left, operator));
            side = operand;
        } else {
            side = compared(side, operator, operand);
        }
    }
    Ok(match pending {
        Some((left, equality)) => compared(left, equality, side),
        None => side,
    })
}

/// For a run of two or more comparisons.
fn is_meant_as_c(first: &Node, links: &[(&'static str, Node)], names: &Names) -> Result<bool> {
    if links.windows(2).any(|pair| !is_equality(pair[0].0) && !is_equality(pair[1].0)) {
        return Ok(false);
    }
    let (inner, last) = links.split_at(links.len() - 1);
    let last = &last[0].1;
    // A chain through a number, as in `a > 0 == b`, says little, but `a % 2 == 0 == b % 2` is one.
    let passes_a_literal = inner.iter().any(|(_, operand)| is_literal(operand));
    let has_only = |wanted: &str| links.iter().all(|(operator, _)| *operator == wanted);
    if has_only("==") {
        return Ok(passes_a_literal && is_truth_value(last, names) && !is_literal(last));
    }
    if !passes_a_literal && is_literal(first) && is_literal(last) {
        return Ok(false);
    }
    // Whether each side of C's equalities is a truth value.
    let mut sides = vec![is_truth_value(first, names)];
    for (operator, operand) in links {
        if is_equality(operator) {
            sides.push(is_truth_value(operand, names));
        } else if let Some(side) = sides.last_mut() {
            *side = true;
        }
    }
    // The first of several equalities may compare numbers.
    let compares_numbers = is_equality(links[0].0) && is_equality(links[1].0);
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
        Node::Comparison(first, links) => is_literal(first) && links.iter().all(|link| is_literal(&link.1)),
        _ => false,
    };
    ensure!(
        !operands.iter().any(is_comparison)
            || !is_python && operands.iter().all(is_condition) && !operands.iter().any(is_constant),
        "C and Python disagree on whether `{operator}` or a comparison comes first; write \
         `(a {operator} b) == c`, or else `a {operator} (b == c)`"
    );
    Ok(())
}
