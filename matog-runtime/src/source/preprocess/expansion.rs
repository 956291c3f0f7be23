//! Expands the macros in a run of tokens that has no directive.

use std::collections::HashSet;
use std::ops::Range;
use std::sync::Arc;

use super::lexeme::{Certainty, Lexeme};
use super::limits::{Budget, check_depth};
use super::macros::{Macro, Surroundings};
use super::table::{State, Table};
use crate::Result;
use crate::source::tokens::Kind;

/// A token after expansion.
#[derive(Clone, Debug)]
pub(crate) struct Expanded {
    pub lexeme: Lexeme,
    /// What was written: the token itself, or all of the outermost macro's use that it comes from.
    pub origin: Range<usize>,
    pub is_from_macro: bool,
    /// It lies in an undecided branch that opens or closes the same brackets as an earlier one.
    pub is_alternative: bool,
}

enum Pending {
    Lexeme(Lexeme),
    /// The expansion of this macro ends here.
    End(Arc<str>),
}

/// The tokens that are still to be scanned: what macros have given, and then the rest of the text.
struct Input<'a> {
    /// The next comes last.
    pending: Vec<Pending>,
    text: &'a [Lexeme],
    /// The number of tokens that have been taken from `text`.
    taken: usize,
}

impl Input<'_> {
    fn peek(&self) -> Option<&Lexeme> {
        let given = self.pending.iter().rev().find_map(|pending| match pending {
            Pending::Lexeme(lexeme) => Some(lexeme),
            Pending::End(_) => None,
        });
        given.or(self.text.get(self.taken))
    }
}

pub(super) struct Expander<'a> {
    table: &'a Table,
    budget: &'a mut Budget,
    /// In a condition, the operand of `defined` is not expanded.
    is_in_condition: bool,
    /// The macros that are being expanded.
    active: HashSet<Arc<str>>,
    /// How deep in macros' arguments it is.
    depth: usize,
    /// The names that pasting has made, which the text does not show.
    pub pasted: Vec<Arc<str>>,
}

impl<'a> Expander<'a> {
    pub fn new(table: &'a Table, budget: &'a mut Budget, is_in_condition: bool) -> Self {
        Self { table, budget, is_in_condition, active: HashSet::new(), depth: 0, pasted: Vec::new() }
    }

    pub fn expand(&mut self, text: &[Lexeme]) -> Result<Vec<Lexeme>> {
        let mut output = Vec::new();
        let mut at = 0;
        while at < text.len() {
            at += self.expand_first(&text[at..], &mut output)?.0;
        }
        Ok(output)
    }

    /// Expands the first token, with any arguments that it takes. Returns the number of tokens that it used, and
    /// whether they were a macro's.
    pub fn expand_first(&mut self, text: &[Lexeme], output: &mut Vec<Lexeme>) -> Result<(usize, bool)> {
        let mut input = Input { pending: Vec::new(), text, taken: 0 };
        let mut is_macro = false;
        // A macro that gives no token passes its space on to the next.
        let mut owes_space = false;
        while let Some(mut lexeme) = self.take(&mut input) {
            lexeme.is_spaced |= std::mem::take(&mut owes_space);
            let is_operand = self.is_in_condition && awaits_name(output);
            if !is_operand && let Some(mut replacement) = self.replacement(&mut lexeme, &mut input)? {
                is_macro = true;
                match replacement.first_mut() {
                    Some(first) => first.is_spaced = lexeme.is_spaced,
                    None => owes_space = lexeme.is_spaced,
                }
                self.active.insert(lexeme.text.clone());
                input.pending.push(Pending::End(lexeme.text));
                input.pending.extend(replacement.into_iter().rev().map(Pending::Lexeme));
            } else {
                output.push(lexeme);
            }
            self.close_finished(&mut input);
            if input.pending.is_empty() {
                break;
            }
        }
        Ok((input.taken, is_macro))
    }

    fn close_finished(&mut self, input: &mut Input) {
        while let Some(Pending::End(name)) = input.pending.last() {
            self.active.remove(name);
            input.pending.pop();
        }
    }

    fn take(&mut self, input: &mut Input) -> Option<Lexeme> {
        self.close_finished(input);
        let mut lexeme = match input.pending.pop() {
            Some(Pending::Lexeme(lexeme)) => lexeme,
            _ => {
                let lexeme = input.text.get(input.taken)?;
                input.taken += 1;
                lexeme.clone()
            }
        };
        if !self.active.is_empty() && self.active.contains(&lexeme.text) {
            lexeme.certainty = Certainty::Recursive;
        }
        Some(lexeme)
    }

    /// What a token is replaced by, if it is the use of a known macro. Otherwise it is marked if it is unknown.
    fn replacement(&mut self, name: &mut Lexeme, input: &mut Input) -> Result<Option<Vec<Lexeme>>> {
        if name.kind != Kind::Word || name.certainty != Certainty::Certain {
            return Ok(None);
        }
        // The compilers' own macros are in capitals, and their other reserved names are functions or keywords.
        let may_be_foreign = self.is_in_condition || !name.text.contains(char::is_lowercase);
        let state = match self.table.own_state(&name.text) {
            Some(state) => state.clone(),
            None if may_be_foreign => self.table.state(&name.text),
            None => return Ok(None),
        };
        let definition = match state {
            State::Undefined => return Ok(None),
            State::Defined(definition) => definition,
            State::Number => {
                name.certainty = Certainty::Number;
                return Ok(None);
            }
            State::Opaque | State::Unknown => {
                name.certainty = Certainty::Unknown;
                return Ok(None);
            }
        };
        if definition.parameters.is_none() {
            return definition.substitute(&[], self).map(Some);
        }
        if !input.peek().is_some_and(|next| next.is("(")) {
            return Ok(None);
        }
        match self.arguments(&definition, input)? {
            Some(arguments) => definition.substitute(&arguments, self).map(Some),
            None => {
                name.certainty = Certainty::Unknown;
                Ok(None)
            }
        }
    }

    /// Takes one argument for each parameter. If a directive interrupts them, or their number is wrong, it takes
    /// nothing, and leaves the macro to the compiler.
    fn arguments(&mut self, definition: &Macro, input: &mut Input) -> Result<Option<Vec<Vec<Lexeme>>>> {
        let wanted = definition.parameters.as_ref().map_or(0, Vec::len);
        let was_in_text = input.pending.is_empty();
        let taken_before = input.taken;
        let mut taken = Vec::new();
        let mut separators = vec![0];
        let mut depth = 0;
        while let Some(lexeme) = self.take(input) {
            self.budget.spend_tokens(1)?;
            depth += i32::from(lexeme.is("(")) - i32::from(lexeme.is(")"));
            let is_in_last = definition.is_variadic && separators.len() == wanted;
            if depth == 0 || depth == 1 && lexeme.is(",") && !is_in_last {
                separators.push(taken.len());
            }
            taken.push(lexeme);
            if depth == 0 {
                break;
            }
        }
        let mut arguments =
            Vec::from_iter(separators.windows(2).map(|ends| taken[ends[0] + 1..ends[1]].to_vec()));
        if wanted == 0 && taken.len() == 2 {
            arguments.clear();
        }
        if definition.is_variadic && arguments.len() + 1 == wanted {
            arguments.push(Vec::new());
        }
        if depth == 0 && arguments.len() == wanted {
            return Ok(Some(arguments));
        }
        if !was_in_text {
            taken.truncate(taken.len() - (input.taken - taken_before));
            input.pending.extend(taken.into_iter().rev().map(Pending::Lexeme));
        }
        input.taken = taken_before;
        Ok(None)
    }
}

impl Surroundings for Expander<'_> {
    fn expand_argument(&mut self, argument: &[Lexeme]) -> Result<Vec<Lexeme>> {
        self.depth += 1;
        check_depth(self.depth, "macros' arguments")?;
        let expanded = self.expand(argument);
        self.depth -= 1;
        expanded
    }

    fn budget(&mut self) -> &mut Budget {
        self.budget
    }

    fn note_pasted(&mut self, pasted: &Lexeme) {
        if pasted.kind == Kind::Word {
            self.pasted.push(pasted.text.clone());
        }
    }
}

/// Whether the next token is the operand of a `defined`.
fn awaits_name(before: &[Lexeme]) -> bool {
    match before {
        [.., operator, bracket] if bracket.is("(") => operator.is("defined"),
        [.., operator] => operator.is("defined"),
        [] => false,
    }
}
