//! Reads a source's files, and carries out their directives.

use std::collections::{HashMap, HashSet};
use std::ops::Range;
use std::sync::Arc;

use super::condition::evaluate;
use super::expansion::{Expanded, Expander};
use super::lexeme::{Certainty, Lexeme, written};
use super::limits::{Budget, check_depth};
use super::listing::{Listing, Place, Role};
use super::macros::Macro;
use super::table::{Changes, State, Table};
use crate::error::ensure;
use crate::file::Digest;
use crate::source::description::{Language, Source};
use crate::source::files::{File, Found, Includes, Request};
use crate::source::libraries::configures_library;
use crate::source::tokens::{Kind, Token, join_continued_lines, text_at, tokenize, tokenize_up_to};
use crate::{Error, ErrorKind, Result};

/// What nvcc defines on Linux, and NVRTC does not.
const SYSTEM_MACROS: &str = "#define __linux__ 1\n#define __unix__ 1\n";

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

/// Preprocesses a source in which the macros `tuned` are unknown numbers.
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
    for (name, _) in &source.defines {
        reader.given.insert(name);
    }
    for name in tuned {
        reader.table.set(&Arc::from(*name), State::Number);
        reader.given.insert(name);
    }
    let main = reader.includes.main();
    reader.budget.spend_bytes(main.text.len()).map_err(|error| error.context(&main.name))?;
    reader.read(&main)?;
    Ok(reader.output)
}

/// A conditional that is open.
struct Group {
    opened_at: Place,
    /// The lines of the current branch are read.
    is_live: bool,
    /// No later branch can be taken.
    is_settled: bool,
    undecided: Option<Undecided>,
}

impl Group {
    fn new(opened_at: Place, is_dead: bool) -> Self {
        Self { opened_at, is_live: false, is_settled: is_dead, undecided: None }
    }
}

/// A conditional of which more than one branch may be taken.
struct Undecided {
    /// Its number in the listing.
    number: usize,
    /// The state of the macros before it.
    mark: usize,
    /// What each finished branch has changed.
    changes: Vec<Changes>,
    /// The index of each branch's first token.
    starts: Vec<usize>,
    /// What follows for a macro from the conditions so far, if they are all false.
    assumptions: Changes,
}

/// A file that is being read.
struct Position<'a> {
    file: &'a File,
    text: &'a str,
    /// The file's name and the difference in line numbers, which `#line` may change.
    name: Arc<str>,
    line_shift: isize,
    groups: Vec<Group>,
}

impl Position<'_> {
    fn place(&self, token: &Token) -> Place {
        Place { file: self.name.clone(), line: token.line.saturating_add_signed(self.line_shift) }
    }

    fn is_live(&self) -> bool {
        self.groups.last().is_none_or(|group| group.is_live)
    }
}

struct Reader<'a, 'b> {
    includes: &'a mut Includes<'b>,
    table: Table,
    budget: Budget,
    /// The macros that the program or the tuner defines, in place of the file.
    given: HashSet<&'a str>,
    /// By a file's contents, the macro that is defined once its `#pragma once` has been read.
    once_guards: HashMap<Digest, Arc<str>>,
    open_files: usize,
    undecided_depth: usize,
    /// The macros that will configure a library if one is included.
    pending_library_macros: Vec<String>,
    output: Preprocessed,
}

fn malformed(place: &Place, what: &str) -> Error {
    Error::new(ErrorKind::Compile, format_args!("{place}: {what}"))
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

    fn list(&mut self, keyword: &str, operands: &[Lexeme], place: Place, role: Role) {
        let text = format!("#{keyword} {}", written(operands));
        self.output.listing.append_directive(text.trim_end(), place, role);
    }

    /// A reserved name that is tested and then defined as nothing guards a header, so no compiler defines it.
    fn recognise_guard(&mut self, operands: &[Lexeme], later: &[&[Token]]) {
        let ([name], [[_, keyword, defined], next, ..]) = (operands, later) else { return };
        let is_guard = keyword.text == "define" && name.is(defined.text) && text_at(next, 1) != "endif";
        let is_vendors =
            ["__CUDACC", "__CUDA_ARCH", "__HIP", "__NVCC"].iter().any(|own| name.text.starts_with(own));
        let is_untouched = self.table.own_state(&name.text).is_none();
        if is_guard && !is_vendors && is_untouched && self.table.state(&name.text) == State::Unknown {
            self.table.set(&name.text, State::Undefined);
        }
    }

    /// Starts the next branch of the innermost conditional.
    fn branch(
        &mut self,
        keyword: &str,
        operands: Vec<Lexeme>,
        place: Place,
        position: &mut Position,
    ) -> Result<()> {
        let file = position.file;
        let unopened = || malformed(&place, &format!("this `#{keyword}` has no `#if`"));
        let group = position.groups.last_mut().ok_or_else(unopened)?;
        self.end_branch(group);
        if group.is_settled {
            return Ok(());
        }
        let mut condition = match keyword {
            "else" => lexemes("1"),
            "ifdef" | "elifdef" => {
                lexemes(&format!("defined {}", written(&operands[..operands.len().min(1)])))
            }
            "ifndef" | "elifndef" => {
                lexemes(&format!("!defined {}", written(&operands[..operands.len().min(1)])))
            }
            _ => operands,
        };
        self.answer_has_include(&mut condition, file).map_err(|error| error.context(&place))?;
        let mut expander = Expander::new(&self.table, &mut self.budget, true);
        let expanded = expander.expand(&condition).map_err(|error| error.context(&place))?;
        let pasted = expander.pasted;
        let holds = evaluate(&expanded, &|name| self.table.state(name).is_defined()).map(|value| value != 0);
        group.is_live = holds != Some(false);
        group.is_settled = holds == Some(true);
        if holds == Some(false) || holds == Some(true) && group.undecided.is_none() {
            return Ok(());
        }

        let offset = self.output.listing.text.len();
        self.output.pasted.extend(pasted.into_iter().map(|name| (offset, name)));
        let keyword = if group.undecided.is_some() { "elif" } else { "if" };
        let undecided = match &mut group.undecided {
            Some(undecided) => undecided,
            none => none.insert(self.open_undecided().map_err(|error| error.context(&place))?),
        };
        let role = Role::Conditional(undecided.number);
        match holds {
            Some(_) => self.list("else", &[], place, role),
            None => self.list(keyword, &condition, place, role),
        }
        undecided.starts.push(self.output.tokens.len());
        for (name, state) in &undecided.assumptions {
            self.table.set(name, state.clone());
        }
        if let Some((name, is_defined)) = tested_macro(&condition).filter(|_| holds.is_none()) {
            let state = |is_defined| if is_defined { State::Opaque } else { State::Undefined };
            self.table.set(name, state(is_defined));
            undecided.assumptions.insert(name.clone(), state(!is_defined));
        }
        Ok(())
    }

    fn open_undecided(&mut self) -> Result<Undecided> {
        self.undecided_depth += 1;
        check_depth(self.undecided_depth, "conditionals")?;
        Ok(Undecided {
            number: self.output.listing.open_conditional(),
            mark: self.table.mark(),
            changes: Vec::new(),
            starts: Vec::new(),
            assumptions: Changes::new(),
        })
    }

    fn end_branch(&mut self, group: &mut Group) {
        if std::mem::take(&mut group.is_live)
            && let Some(undecided) = &mut group.undecided
        {
            undecided.changes.push(self.table.undo(undecided.mark));
        }
    }

    /// Ends the innermost conditional.
    fn close(&mut self, place: Place, position: &mut Position) -> Result<()> {
        let mut group =
            position.groups.pop().ok_or_else(|| malformed(&place, "this `#endif` has no `#if`"))?;
        self.end_branch(&mut group);
        let Some(mut undecided) = group.undecided else { return Ok(()) };
        if !group.is_settled {
            undecided.changes.push(undecided.assumptions);
        }
        self.table.merge(&undecided.changes);
        self.list("endif", &[], place, Role::Conditional(undecided.number));
        self.output.listing.close_conditional(undecided.number);
        self.undecided_depth -= 1;
        mark_alternatives(&mut self.output.tokens, undecided.starts);
        Ok(())
    }

    /// Replaces each `__has_include(..)` by its value, since the compiler sees no files.
    fn answer_has_include(&mut self, condition: &mut Vec<Lexeme>, from: &File) -> Result<()> {
        let mut at = 0;
        while at + 1 < condition.len() {
            if condition[at].is("__has_include")
                && condition[at + 1].is("(")
                && let Some(length) = condition[at..].iter().position(|lexeme| lexeme.is(")"))
            {
                let request = self.request(&condition[at + 2..at + length], false)?;
                let is_found =
                    !matches!(self.includes.find(&request, from)?, Found::Nothing | Found::HostHeader);
                condition.splice(at..=at + length, lexemes(if is_found { "1" } else { "0" }));
            }
            at += 1;
        }
        Ok(())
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

    /// The header that the operands of an `#include` name.
    fn request(&mut self, operands: &[Lexeme], is_next: bool) -> Result<Request> {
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

fn lexemes(text: &str) -> Vec<Lexeme> {
    Lexeme::all(&tokenize(text))
}

/// Carries out `#line 12 "file"`.
fn renumber(operands: &[Token], position: &mut Position) {
    let Some(Ok(number)) = operands.first().map(|number| number.text.parse::<i32>()) else { return };
    position.line_shift = number as isize - operands[0].line as isize - 1;
    if let Some(name) = text_at(operands, 1).strip_prefix('"').and_then(|name| name.strip_suffix('"')) {
        position.name = name.replace("\\\"", "\"").replace("\\\\", "\\").into();
    }
}

/// The macro whose definition is all that a condition tests, and whether it is defined if the condition holds.
fn tested_macro(condition: &[Lexeme]) -> Option<(&Arc<str>, bool)> {
    let is_negated = condition.first()?.is("!");
    match &condition[usize::from(is_negated)..] {
        [operator, name] if operator.is("defined") => Some((&name.text, !is_negated)),
        [operator, open, name, _] if operator.is("defined") && open.is("(") => {
            Some((&name.text, !is_negated))
        }
        _ => None,
    }
}

/// If a conditional's branches leave brackets open, or close some, only those of the first branch count.
fn mark_alternatives(tokens: &mut [Expanded], mut starts: Vec<usize>) {
    let Some(&second) = starts.get(1) else { return };
    starts.push(tokens.len());
    let is_balanced = |branch: &[Expanded]| {
        let mut depth = 0;
        let counted = branch.iter().filter(|token| !token.is_alternative);
        let never_closes_more = counted.into_iter().all(|token| {
            match &*token.lexeme.text {
                "(" | "[" | "{" => depth += 1,
                ")" | "]" | "}" => depth -= 1,
                _ => {}
            }
            depth >= 0
        });
        never_closes_more && depth == 0
    };
    if !starts.windows(2).all(|ends| is_balanced(&tokens[ends[0]..ends[1]])) {
        for token in &mut tokens[second..] {
            token.is_alternative = true;
        }
    }
}
