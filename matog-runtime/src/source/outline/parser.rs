//! The tokens that are being outlined, and what has been found in them.

use std::collections::HashMap;
use std::sync::Arc;

use super::item::{Item, Scope};
use super::macros::Macros;
use super::words::is_keyword;
use crate::source::description::Language;
use crate::source::preprocess::{Certainty, Preprocessed};
use crate::source::tokens::{Kind, Token, text_at};

/// What a macro that was not expanded may do in a declaration.
#[derive(Clone, Default)]
pub(super) struct MacroUse {
    pub(super) takes_arguments: bool,
    /// It may open or close a scope, or end a declaration.
    pub(super) is_statement: bool,
    /// The keywords and attributes that it may stand for.
    pub(super) specifiers: Vec<Arc<str>>,
}

pub(crate) struct Parser<'a> {
    pub(super) preprocessed: &'a Preprocessed,
    pub(super) macros: &'a Macros,
    pub(super) language: Language,
    /// The offset of each is its index in the whole text.
    pub(super) tokens: &'a [Token<'a>],
    pub(super) macro_uses: HashMap<&'a str, MacroUse>,
    pub(super) items: Vec<Item>,
    pub(super) scopes: Vec<Scope>,
    /// The brackets do not match, so the items cannot be trusted.
    pub(super) is_tangled: bool,
}

impl<'a> Parser<'a> {
    pub fn new(
        preprocessed: &'a Preprocessed,
        macros: &'a Macros,
        language: Language,
        tokens: &'a [Token<'a>],
    ) -> Self {
        Self {
            preprocessed,
            macros,
            language,
            tokens,
            macro_uses: HashMap::new(),
            items: Vec::new(),
            scopes: Vec::new(),
            is_tangled: false,
        }
    }

    pub(super) fn text(&self, at: usize) -> &'a str {
        text_at(self.tokens, at)
    }

    pub(super) fn lexeme_text(&self, at: usize) -> Arc<str> {
        self.preprocessed.tokens[self.tokens[at].start].lexeme.text.clone()
    }

    pub(super) fn certainty(&self, at: usize) -> Certainty {
        self.preprocessed.tokens[self.tokens[at].start].lexeme.certainty
    }

    pub(super) fn is_name(&self, at: usize) -> bool {
        self.tokens.get(at).is_some_and(|token| token.kind == Kind::Word && !is_keyword(token.text))
    }

    pub(super) fn is_macro(&self, at: usize) -> bool {
        self.certainty(at) == Certainty::Unknown && !self.macros.directives(self.text(at)).is_empty()
    }
}
