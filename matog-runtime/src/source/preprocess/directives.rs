//! Reads a source's files, and carries out their directives.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use super::expansion::{Expanded, Expander};
use super::lexeme::{Lexeme, written};
use super::limits::{Budget, check_depth};
use super::listing::{Place, Role};
use super::macros::Macro;
use super::reader::{Group, Position, Preprocessed, Reader, lexemes, malformed};
use super::table::{State, Table};
use crate::error::ensure;
use crate::file::Digest;
use crate::source::description::{Language, Source};
use crate::source::files::{File, Found, Includes};
use crate::source::libraries::configures_library;
use crate::source::tokens::{Kind, Token, join_continued_lines, text_at, tokenize_up_to};
use crate::source::words;
use crate::{Error, Result};

/// What nvcc defines on Linux, and NVRTC does not.
const SYSTEM_MACROS: &str = "#define __linux__ 1\n#define __unix__ 1\n";

/// Preprocesses a source in which the macros `tuned` are unknown numbers, or one of the words that the source has for them.
pub(crate) fn preprocess(source: &Source, tuned: &[&str], includes: &mut Includes) -> Result<Preprocessed> {
    let mut reader = Reader {
        includes,
        table: Table::new(source.language()),
        budget: Budget::default(),
        given: HashSet::new(),
        once_guards: HashMap::new(),
        open_files: 0,
        undecided_depth: 0,
        pending_library_macros: Vec::new(),
        output: Preprocessed::default(),
    };
    let mut defines = String::new();
    if source.language() == Language::Cuda {
        let version = Macro::parse(&[Lexeme::new("202002L", Kind::Number)]).map(Arc::new);
        reader.table.set(&"__cplusplus".into(), version.map_or(State::Opaque, State::Defined));
        defines.push_str(SYSTEM_MACROS);
    }
    for (name, value) in source.defines.iter().filter(|(name, _)| !tuned.contains(&&**name)) {
        defines.push_str(&format!("#define {name} {value}\n"));
    }
    reader.read(&File::new("<defines>", defines.into()))?;
    for name in tuned {
        reader.table.set(&Arc::from(*name), State::Number);
    }
    reader.read(&File::new("<parameters>", words::definitions(&source.words).into()))?;
    reader.given.extend(source.defines.iter().map(|(name, _)| &**name));
    reader.given.extend(tuned);
    let main = reader.includes.main();
    reader.budget.spend_bytes(main.text.len()).map_err(|error| error.context(&main.name))?;
    reader.read(&main)?;
    Ok(reader.output)
}

impl Reader<'_, '_> {
    fn read(&mut self, file: &File) -> Result<()> {
        ensure!(!file.text.contains('\0'), "{} holds a NUL byte, so it is not UTF-8 text", file.name);
        let in_file = |error: Error| error.context(&file.name);
        let text = join_continued_lines(&file.text);
        let tokens = tokenize_up_to(&text, self.budget.tokens_left() + 1);
        self.budget.spend_tokens(tokens.len()).map_err(in_file)?;

        let mut position =
            Position { file, text: &text, name: file.name.clone(), line_shift: 0, groups: Vec::new() };
        let parts = Vec::from_iter(tokens.chunk_by(|a, b| a.directive == b.directive));
        self.open_files += 1;
        for (index, part) in parts.iter().enumerate() {
            if part[0].directive.is_some() {
                self.directive(part, &parts[index + 1..], &mut position)?;
            } else if position.is_live() {
                self.code(part, &position)?;
            }
        }
        self.open_files -= 1;
        match position.groups.pop() {
            Some(group) => Err(malformed(&group.opened_at, "this `#if` has no `#endif`")),
            None => Ok(()),
        }
    }

    /// Lists and expands the tokens between two directives.
    fn code(&mut self, tokens: &[Token], position: &Position) -> Result<()> {
        let start = position.text[..tokens[0].start].trim_end_matches([' ', '\t']).len();
        let end = tokens[tokens.len() - 1].span().end;
        let listed_at = self.output.listing.append(&position.text[start..end], position.place(&tokens[0]));
        let listed = |offset: usize| offset - start + listed_at;

        let lexemes = Lexeme::all(tokens);
        let mut expander = Expander::new(&self.table, &mut self.budget, false);
        let mut expansion = Vec::new();
        let mut at = 0;
        while at < tokens.len() {
            let outcome = expander.expand_first(&lexemes[at..], &mut expansion);
            let (used, is_from_macro) =
                outcome.map_err(|error| error.context(position.place(&tokens[at])))?;
            let origin = listed(tokens[at].start)..listed(tokens[at + used - 1].span().end);
            if is_from_macro {
                self.output.consulted.extend(lexemes[at..at + used].iter().map(|used| used.text.clone()));
            }
            self.output.pasted.extend(expander.pasted.drain(..).map(|name| (origin.start, name)));
            for lexeme in expansion.drain(..) {
                let origin = origin.clone();
                self.output.tokens.push(Expanded { lexeme, origin, is_from_macro, is_alternative: false });
            }
            at += used;
        }
        Ok(())
    }

    /// `later` is the rest of the file.
    fn directive(&mut self, tokens: &[Token], later: &[&[Token]], position: &mut Position) -> Result<()> {
        let place = position.place(&tokens[0]);
        let keyword = text_at(tokens, 1);
        let operands = Lexeme::all(tokens.get(2..).unwrap_or_default());
        self.output.consulted.extend(operands.iter().map(|operand| operand.text.clone()));
        match keyword {
            "if" | "ifdef" | "ifndef" => {
                let is_dead = !position.is_live();
                position.groups.push(Group::new(place.clone(), is_dead));
                if !is_dead && keyword == "ifndef" {
                    self.recognise_guard(&operands, later);
                }
                self.branch(keyword, operands, place, position)
            }
            "elif" | "elifdef" | "elifndef" | "else" => self.branch(keyword, operands, place, position),
            "endif" => self.close(place, position),
            _ if !position.is_live() => Ok(()),
            "define" | "undef" => {
                self.define(keyword, &operands, place, later);
                Ok(())
            }
            "include" | "include_next" => self.include(&operands, keyword == "include_next", place, position),
            "import" | "embed" => Err(malformed(&place, &format!("`#{keyword}` is not supported"))),
            "line" => {
                renumber(&tokens[2..], position);
                Ok(())
            }
            "pragma" => {
                self.pragma(&operands, place, position.file);
                Ok(())
            }
            "" | "warning" | "ident" => Ok(()),
            _ if tokens[1].kind == Kind::Number => {
                renumber(&tokens[1..], position);
                Ok(())
            }
            // The compiler reports an `#error`, and a directive that it does not know.
            _ => {
                self.list(keyword, &operands, place, Role::Global);
                Ok(())
            }
        }
    }

    fn define(&mut self, keyword: &str, operands: &[Lexeme], place: Place, later: &[&[Token]]) {
        let Some((name, rest)) = operands.split_first().filter(|(name, _)| name.kind == Kind::Word) else {
            return self.list(keyword, operands, place, Role::Global);
        };
        if self.given.contains(&*name.text) {
            let defines_it = |part: &&[Token]| text_at(part, 1) == "define" && name.is(text_at(part, 2));
            if keyword == "define" || later.iter().any(defines_it) {
                return;
            }
        }
        let state = match keyword {
            "undef" => State::Undefined,
            _ => Macro::parse(rest).map_or(State::Opaque, |definition| State::Defined(Arc::new(definition))),
        };
        self.table.set(&name.text, state);
        if keyword == "define" && self.undecided_depth == 0 && configures_library(&name.text) {
            self.pending_library_macros.push(format!("#define {}", written(operands)));
        }
        self.list(keyword, operands, place, Role::Macro(name.text.clone()));
    }

    fn pragma(&mut self, operands: &[Lexeme], place: Place, file: &File) {
        let word = |at: usize| operands.get(at).map_or("", |lexeme| &*lexeme.text);
        let role = match word(0) {
            "once" => {
                let fresh = format!("matog_once_{}", self.once_guards.len()).into();
                let name =
                    self.once_guards.entry(Digest::of_bytes(file.text.as_bytes())).or_insert(fresh).clone();
                self.table.set(&name, State::Opaque);
                return self.list("define", &lexemes(&name), place, Role::Macro(name));
            }
            "push_macro" | "pop_macro" => {
                let name: Arc<str> = word(2).trim_matches('"').into();
                // Only the compiler knows what it restores.
                if word(0) == "pop_macro" {
                    self.table.set(&name, State::Unknown);
                }
                Role::Macro(name)
            }
            "pack" | "OPENCL" | "STDC" => Role::Global,
            "GCC" | "clang" if matches!(word(1), "optimize" | "push_options" | "pop_options" | "fp") => {
                Role::Global
            }
            _ => Role::Local,
        };
        self.list("pragma", operands, place, role);
    }

    fn include(
        &mut self,
        operands: &[Lexeme],
        is_next: bool,
        place: Place,
        position: &mut Position,
    ) -> Result<()> {
        let here = |error: Error| error.context(&place);
        self.budget.spend_include().map_err(here)?;
        let request = self.request(operands, is_next).map_err(here)?;
        match self.includes.find(&request, position.file).map_err(here)? {
            Found::File(file) => {
                check_depth(self.open_files, "includes").map_err(here)?;
                self.budget.spend_bytes(file.text.len()).map_err(here)?;
                self.read_header(&file, place, position)?;
            }
            Found::Library => self.include_library(request.name, place)?,
            Found::HostHeader => {}
            Found::Nothing => {
                if self.output.missing.iter().all(|(name, _)| *name != request.name) {
                    self.output.missing.push((request.name, place));
                }
            }
        }
        Ok(())
    }

    /// Reads a header. If it has `#pragma once`, that acts as a guard.
    fn read_header(&mut self, file: &File, place: Place, position: &mut Position) -> Result<()> {
        let Some(guard) = self.once_guards.get(&Digest::of_bytes(file.text.as_bytes())).cloned() else {
            return self.read(file);
        };
        position.groups.push(Group::new(place.clone(), false));
        self.branch("ifndef", lexemes(&guard), place.clone(), position)?;
        if position.is_live() {
            self.read(file)?;
        }
        self.close(place, position)
    }

    fn include_library(&mut self, name: String, place: Place) -> Result<()> {
        self.output.library_macros.append(&mut self.pending_library_macros);
        if matches!(&*name, "assert.h" | "cassert") && self.table.own_state("NDEBUG").is_some() {
            let text = "#ifdef NDEBUG\n#undef assert\n#define assert(...) ((void)0)\n#endif\n";
            self.read(&File::new(&place.file, text.into()))?;
        }
        if !self.output.library_headers.contains(&name) {
            self.output.library_headers.push(name);
        }
        Ok(())
    }
}

/// Carries out `#line 12 "file"`.
fn renumber(operands: &[Token], position: &mut Position) {
    let Some(Ok(number)) = operands.first().map(|number| number.text.parse::<i32>()) else { return };
    position.line_shift = number as isize - operands[0].line as isize - 1;
    if let Some(name) = text_at(operands, 1).strip_prefix('"').and_then(|name| name.strip_suffix('"')) {
        position.name = name.replace("\\\"", "\"").replace("\\\\", "\\").into();
    }
}
