//! The definitions of a source's macros, for the uses that the preprocessor could not expand.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use crate::source::preprocess::{Listing, Role};
use crate::source::tokens::{Kind, Token, skip_group, text_at, tokenize};

/// One `#define`.
pub(crate) struct Definition<'a> {
    /// Their offsets are those in the listing.
    pub tokens: Vec<Token<'a>>,
    /// The index at which its body starts.
    body_start: usize,
}

impl<'a> Definition<'a> {
    pub fn takes_arguments(&self) -> bool {
        self.body_start > 3
    }

    pub fn body(&self) -> &[Token<'a>] {
        &self.tokens[self.body_start..]
    }

    pub fn has_parameter(&self, name: &str) -> bool {
        name == "__VA_ARGS__" || self.tokens[3..self.body_start].iter().any(|token| token.text == name)
    }
}

/// The directives that define or undefine each name.
#[derive(Default)]
pub(crate) struct Macros(HashMap<Arc<str>, Vec<usize>>);

impl Macros {
    pub fn new(listing: &Listing) -> Self {
        let mut macros = Self::default();
        for (index, directive) in listing.directives.iter().enumerate() {
            if let Role::Macro(name) = &directive.role {
                macros.0.entry(name.clone()).or_default().push(index);
            }
        }
        macros
    }

    pub fn names(&self) -> impl Iterator<Item = &Arc<str>> {
        self.0.keys()
    }

    /// Their indices in the listing.
    pub fn directives(&self, name: &str) -> &[usize] {
        self.0.get(name).map_or(&[], Vec::as_slice)
    }

    pub fn definitions<'a>(&self, listing: &'a Listing, name: &str) -> Vec<Definition<'a>> {
        let mut definitions = Vec::new();
        for &index in self.directives(name) {
            let span = listing.directives[index].span.clone();
            let mut tokens = tokenize(&listing.text[span.clone()]);
            if text_at(&tokens, 1) != "define" {
                continue;
            }
            for token in &mut tokens {
                token.start += span.start;
            }
            let takes_arguments = text_at(&tokens, 3) == "(" && tokens[3].start == tokens[2].span().end;
            let body_start = if takes_arguments { skip_group(&tokens, 3) } else { 3 };
            definitions.push(Definition { tokens, body_start });
        }
        definitions
    }

    /// All the tokens that a macro may stand for, through other macros too.
    pub fn meanings<'a>(&self, listing: &'a Listing, name: &'a str) -> HashSet<&'a str> {
        let mut meanings = HashSet::new();
        let mut pending = vec![name];
        while let Some(name) = pending.pop() {
            for definition in self.definitions(listing, name) {
                for token in definition.body() {
                    if meanings.insert(token.text) && token.kind == Kind::Word {
                        pending.push(token.text);
                    }
                }
            }
        }
        meanings
    }
}
