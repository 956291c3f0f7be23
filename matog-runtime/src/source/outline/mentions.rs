//! The names that a piece of code uses.

use std::collections::HashSet;
use std::sync::Arc;

use super::words::{is_built_in_type, is_keyword};
use crate::source::tokens::{Kind, Token, text_at};

/// A word after one of these is used, and not declared.
const EXPRESSION_KEYWORDS: [&str; 11] =
    ["return", "else", "do", "case", "goto", "new", "delete", "throw", "and", "or", "not"];

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Manner {
    /// After `.` or `->`.
    Member,
    /// The same code declares a variable or a parameter of that name, so it probably means that one.
    Local,
    Free,
    /// It may be a macro.
    Macro,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Mention {
    pub name: Arc<str>,
    pub manner: Manner,
}

/// The names of the variables and parameters that code certainly declares.
pub(super) fn local_names<'a>(tokens: &[Token<'a>], is_type: &dyn Fn(&str) -> bool) -> HashSet<&'a str> {
    let mut names = HashSet::new();
    for (at, token) in tokens.iter().enumerate().skip(1) {
        let ends_declarator = matches!(text_at(tokens, at + 1), "=" | ";" | "," | ")" | "[" | ":" | ">");
        if token.kind != Kind::Word || !ends_declarator {
            continue;
        }
        let is_modifier = |token: &&Token| matches!(token.text, "*" | "&" | "const" | "__restrict__");
        let modifiers = tokens[..at].iter().rev().take_while(is_modifier).count();
        let Some(before) = tokens[..at - modifiers].last() else { continue };
        let is_declared = match modifiers {
            0 => {
                let introduces_type =
                    matches!(before.text, "struct" | "union" | "enum" | "sizeof" | "namespace");
                before.kind == Kind::Word && !introduces_type && !EXPRESSION_KEYWORDS.contains(&before.text)
            }
            // Otherwise this may be a product.
            _ => {
                is_built_in_type(before.text)
                    || is_type(before.text)
                    || names.contains(before.text) && is_template_type(tokens, before.text)
            }
        };
        if is_declared {
            names.insert(token.text);
        }
    }
    names
}

/// Whether the template head that the tokens start with has this parameter.
fn is_template_type(tokens: &[Token], name: &str) -> bool {
    let mut head = tokens.windows(2).take_while(|pair| !matches!(pair[0].text, "(" | "{"));
    head.any(|pair| matches!(pair[0].text, "class" | "typename") && pair[1].text == name)
}

/// How the word at `at` is used, unless it is a keyword or no word.
pub(super) fn manner(tokens: &[Token], at: usize, locals: &HashSet<&str>) -> Option<Manner> {
    let token = &tokens[at];
    if token.kind != Kind::Word || is_keyword(token.text) {
        return None;
    }
    let before = at.checked_sub(1).map_or("", |before| tokens[before].text);
    // An arrow after a bracket may start a function's return type.
    let may_be_return_type =
        before == "->" && at > 1 && matches!(tokens[at - 2].text, ")" | "const" | "noexcept");
    Some(match before {
        "." | "->" if !may_be_return_type => Manner::Member,
        "::" => Manner::Free,
        _ if locals.contains(token.text) => Manner::Local,
        _ => Manner::Free,
    })
}
