//! What the preprocessor knows part of the way through a source, and what it has put out.

use std::collections::{HashMap, HashSet};
use std::ops::Range;
use std::sync::Arc;

use super::expansion::{Expanded, Expander};
use super::lexeme::{Certainty, Lexeme, written};
use super::limits::Budget;
use super::listing::{Listing, Place, Role};
use super::table::{Changes, Table};
use crate::file::Digest;
use crate::source::files::{File, Includes, Request};
use crate::source::tokens::{Kind, Token, tokenize};
use crate::{Error, ErrorKind, Result};

/// A source after preprocessing.
#[derive(Default)]
pub(crate) struct Preprocessed {
    pub listing: Listing,
    pub tokens: Vec<Expanded>,
    /// The names that pasting has made, each with the offset in the listing of the text that made it.
    pub pasted: Vec<(usize, Arc<str>)>,
    /// The headers of [libraries](crate::source::libraries) that were included.
    pub library_headers: Vec<String>,
    /// The definitions of the macros that configure those.
    pub library_macros: Vec<String>,
    /// The headers that were not found, each with the place of its first `#include`.
    pub missing: Vec<(String, Place)>,
    /// The names that the reading depends on if they are the tuner's parameters.
    pub consulted: HashSet<Arc<str>>,
}

impl Preprocessed {
    /// Some of the tokens, each with its index as its offset. An [alternative](Expanded::is_alternative) bracket or
    /// semicolon has no text.
    pub fn view(&self, range: Range<usize>) -> Vec<Token<'_>> {
        let mut view = Vec::with_capacity(range.len());
        for (token, start) in self.tokens[range.clone()].iter().zip(range) {
            let is_hidden = token.is_alternative && "()[]{};".contains(&*token.lexeme.text);
            let text = if is_hidden { "" } else { &token.lexeme.text };
            view.push(Token { kind: token.lexeme.kind, text, start, line: 0, directive: None });
        }
        view
    }
}

/// A conditional that is open.
pub(super) struct Group {
    pub opened_at: Place,
    /// The lines of the current branch are read.
    pub is_live: bool,
    /// No later branch can be taken.
    pub is_settled: bool,
    pub undecided: Option<Undecided>,
}

impl Group {
    pub(super) fn new(opened_at: Place, is_dead: bool) -> Self {
        Self { opened_at, is_live: false, is_settled: is_dead, undecided: None }
    }
}

/// A conditional of which more than one branch may be taken.
pub(super) struct Undecided {
    /// Its number in the listing.
    pub number: usize,
    /// The state of the macros before it.
    pub mark: usize,
    /// What each finished branch has changed.
    pub changes: Vec<Changes>,
    /// The index of each branch's first token.
    pub starts: Vec<usize>,
    /// What follows for a macro from the conditions so far, if they are all false.
    pub assumptions: Changes,
}

/// A file that is being read.
pub(super) struct Position<'a> {
    pub file: &'a File,
    pub text: &'a str,
    /// The file's name and the difference in line numbers, which `#line` may change.
    pub name: Arc<str>,
    pub line_shift: isize,
    pub groups: Vec<Group>,
}

impl Position<'_> {
    pub(super) fn place(&self, token: &Token) -> Place {
        Place { file: self.name.clone(), line: token.line.saturating_add_signed(self.line_shift) }
    }

    pub(super) fn is_live(&self) -> bool {
        self.groups.last().is_none_or(|group| group.is_live)
    }
}

pub(super) struct Reader<'a, 'b> {
    pub includes: &'a mut Includes<'b>,
    pub table: Table,
    pub budget: Budget,
    /// The macros that the program or the tuner defines, in place of the file.
    pub given: HashSet<&'a str>,
    /// By a file's contents, the macro that is defined once its `#pragma once` has been read.
    pub once_guards: HashMap<Digest, Arc<str>>,
    pub open_files: usize,
    pub undecided_depth: usize,
    /// The macros that will configure a library if one is included.
    pub pending_library_macros: Vec<String>,
    pub output: Preprocessed,
}

impl Reader<'_, '_> {
    pub(super) fn list(&mut self, keyword: &str, operands: &[Lexeme], place: Place, role: Role) {
        let text = format!("#{keyword} {}", written(operands));
        self.output.listing.append_directive(text.trim_end(), place, role);
    }

    /// The header that the operands of an `#include` name.
    pub(super) fn request(&mut self, operands: &[Lexeme], is_next: bool) -> Result<Request> {
        let is_literal = operands.first().is_some_and(|first| first.is("<") || first.kind == Kind::Quoted);
        let operands = match is_literal {
            true => operands.to_vec(),
            false => Expander::new(&self.table, &mut self.budget, false).expand(operands)?,
        };
        let text = written(&operands);
        let is_known = operands.iter().all(|lexeme| lexeme.certainty != Certainty::Made);
        let quoted = text.strip_prefix('"').and_then(|rest| rest.split_once('"'));
        let bracketed = text.strip_prefix('<').and_then(|rest| rest.split_once('>'));
        match quoted.or(bracketed) {
            Some((name, _)) if is_known => {
                Ok(Request { name: name.replace('\\', "/"), is_quoted: quoted.is_some(), is_next })
            }
            _ => Err(Error::new(
                ErrorKind::Compile,
                "this `#include` must name a header, and the name may depend on no parameter and no target",
            )),
        }
    }
}

pub(super) fn malformed(place: &Place, what: &str) -> Error {
    Error::new(ErrorKind::Compile, format_args!("{place}: {what}"))
}

pub(super) fn lexemes(text: &str) -> Vec<Lexeme> {
    Lexeme::all(&tokenize(text))
}
