//! Checks that words are only compared, and only with words that they can equal.

use super::names::{Names, Variable};
use super::tree::Node;
use crate::error::ensure;
use crate::{Error, Result};

/// An operand that is a word.
enum Word<'a> {
    Literal(&'a str),
    /// A parameter's name and its words.
    Parameter(&'a str, &'a [String]),
}

fn as_word<'a>(node: &'a Node, names: &'a Names) -> Option<Word<'a>> {
    match node {
        Node::Parenthesised(inner) => as_word(inner, names),
        Node::Word(word, _) => Some(Word::Literal(word)),
        Node::Variable(Variable::Parameter(index)) => {
            let (name, words) = names.words.iter().find(|(name, _)| name == names.parameters[*index])?;
            Some(Word::Parameter(name, words))
        }
        _ => None,
    }
}

fn misused(word: &Word) -> Error {
    let (Word::Literal(text) | Word::Parameter(text, _)) = word;
    Error::invalid(format_args!(
        "`{text}` is a word, so it can only be compared with words, by `==`, `!=` or `in`"
    ))
}

fn check_equality(left: &Node, right: &Node, names: &Names) -> Result<()> {
    match (as_word(left, names), as_word(right, names)) {
        (Some(Word::Parameter(name, words)), Some(Word::Literal(word)))
        | (Some(Word::Literal(word)), Some(Word::Parameter(name, words))) => {
            let is_listed = words.iter().any(|listed| listed == word);
            ensure!(is_listed, "`{word}` is no value of `{name}`, which has {}", words.join(", "));
            Ok(())
        }
        (Some(_), Some(_)) => Ok(()),
        _ => check_number(left, names).and(check_number(right, names)),
    }
}

/// Fails unless the node is a number in which all words are used rightly.
pub(super) fn check_number(node: &Node, names: &Names) -> Result<()> {
    if let Some(word) = as_word(node, names) {
        return Err(misused(&word));
    }
    match node {
        Node::Number(_) | Node::Word(..) | Node::Variable(_) => Ok(()),
        Node::Parenthesised(inner) | Node::Not(inner) => check_number(inner, names),
        Node::Binary(_, operands) => operands.iter().try_for_each(|operand| check_number(operand, names)),
        Node::Conditional(parts) => parts.iter().try_for_each(|part| check_number(part, names)),
        Node::Member(sought, items) if as_word(sought, names).is_some() => {
            items.iter().try_for_each(|item| check_equality(sought, item, names))
        }
        Node::Member(sought, items) => {
            check_number(sought, names)?;
            items.iter().try_for_each(|item| check_number(item, names))
        }
        Node::Comparison(first, links) => {
            let mut left = &**first;
            // Each operand is visited once, or nested chains would take exponential time.
            if as_word(left, names).is_none() {
                check_number(left, names)?;
                return links.iter().try_for_each(|link| check_number(&link.operand, names));
            }
            for link in links {
                if !link.is_equality() {
                    check_number(left, names)?;
                }
                check_equality(left, &link.operand, names)?;
                left = &link.operand;
            }
            Ok(())
        }
    }
}
