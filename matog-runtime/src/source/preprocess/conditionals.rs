//! `#if` and its kin: which branches are read, and what is known of the macros in and after them.

use std::sync::Arc;

use super::condition::evaluate;
use super::expansion::{Expanded, Expander};
use super::lexeme::{Lexeme, written};
use super::limits::check_depth;
use super::listing::{Place, Role};
use super::reader::{Group, Position, Reader, Undecided, lexemes, malformed};
use super::table::{Changes, State};
use crate::Result;
use crate::source::files::{File, Found};
use crate::source::tokens::{Token, text_at};

impl Reader<'_, '_> {
    /// A reserved name that is tested and then defined as nothing guards a header, so no compiler defines it.
    pub(super) fn recognise_guard(&mut self, operands: &[Lexeme], later: &[&[Token]]) {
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
    pub(super) fn branch(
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
    pub(super) fn close(&mut self, place: Place, position: &mut Position) -> Result<()> {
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
