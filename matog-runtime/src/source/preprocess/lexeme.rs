//! A token that owns its text, as macros pass it on.

use std::sync::Arc;

use crate::source::tokens::{Kind, Token};

/// In a pasted name, this stands for the digits of an unknown number.
const ANY_DIGITS: char = '\u{1}';
/// In a pasted name, this stands for any text.
const ANY_TEXT: char = '\u{2}';

/// Whether the compiler will see a token as it is here.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Certainty {
    /// It will.
    Certain,
    /// It will, since the token names a macro within that macro's own expansion.
    Recursive,
    /// The token is a macro for an unknown number.
    Number,
    /// The token may be a macro, and so stand for anything.
    Unknown,
    /// The token was pasted or quoted from one that is unknown. If it is a name, it is a [pattern](is_pattern).
    Made,
}

#[derive(Clone, Debug)]
pub(crate) struct Lexeme {
    pub text: Arc<str>,
    pub kind: Kind,
    /// Space or a comment comes before it.
    pub is_spaced: bool,
    pub certainty: Certainty,
}

impl Lexeme {
    pub(super) fn new(text: &str, kind: Kind) -> Self {
        Self { text: text.into(), kind, is_spaced: false, certainty: Certainty::Certain }
    }

    pub fn all(tokens: &[Token]) -> Vec<Self> {
        let mut previous_end = None;
        let mut lexemes = Vec::with_capacity(tokens.len());
        for token in tokens {
            let is_spaced = previous_end != Some(token.start);
            lexemes.push(Self { is_spaced, ..Self::new(token.text, token.kind) });
            previous_end = Some(token.span().end);
        }
        lexemes
    }

    pub fn is(&self, text: &str) -> bool {
        *self.text == *text
    }

    pub fn is_known(&self) -> bool {
        matches!(self.certainty, Certainty::Certain | Certainty::Recursive)
    }

    /// What it adds to a pasted token.
    pub(super) fn pasted_text(&self) -> String {
        match self.certainty {
            Certainty::Number => ANY_DIGITS.to_string(),
            Certainty::Unknown => ANY_TEXT.to_string(),
            _ => self.text.to_string(),
        }
    }
}

/// The text of these tokens, spaced as they were written.
pub(crate) fn written<'a>(lexemes: impl IntoIterator<Item = &'a Lexeme>) -> String {
    let mut text = String::new();
    for lexeme in lexemes {
        if lexeme.is_spaced && !text.is_empty() {
            text.push(' ');
        }
        text.push_str(&lexeme.text);
    }
    text
}

/// Whether a part of this name is unknown.
pub(crate) fn is_pattern(name: &str) -> bool {
    name.contains([ANY_DIGITS, ANY_TEXT])
}

/// Whether an unknown part of this name may be more than digits.
pub(crate) fn is_open_pattern(name: &str) -> bool {
    name.contains(ANY_TEXT)
}

/// Whether a pattern may stand for a name. Only its known start and end are compared.
pub(crate) fn fits_pattern(pattern: &str, name: &str) -> bool {
    let mut known_parts = pattern.split([ANY_DIGITS, ANY_TEXT]);
    let start = known_parts.next().unwrap_or_default();
    let end = known_parts.next_back().unwrap_or_default();
    let Some(middle) = name.strip_prefix(start).and_then(|rest| rest.strip_suffix(end)) else {
        return false;
    };
    is_open_pattern(pattern) || middle.starts_with(|c: char| c.is_ascii_digit())
}

/// The name that pasting gives, where `None` stands for a part that is unknown.
pub(crate) fn pattern_of<'a>(parts: impl Iterator<Item = Option<&'a str>>) -> String {
    let mut pattern = String::new();
    for part in parts {
        match part {
            Some(text) => pattern.push_str(text),
            None => pattern.push(ANY_TEXT),
        }
    }
    pattern
}
