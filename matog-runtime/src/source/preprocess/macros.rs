//! A macro's definition, and the tokens that replace one use of it.

use std::sync::Arc;

use super::lexeme::{Certainty, Lexeme, written};
use super::limits::Budget;
use crate::Result;
use crate::source::tokens::{Kind, tokenize_up_to};

#[derive(Debug)]
pub(super) struct Macro {
    /// `None` if it takes no arguments.
    pub parameters: Option<Vec<Arc<str>>>,
    /// Its last parameter takes all the arguments that are left.
    pub is_variadic: bool,
    body: Vec<Lexeme>,
}

impl PartialEq for Macro {
    fn eq(&self, other: &Self) -> bool {
        self.parameters == other.parameters
            && self.is_variadic == other.is_variadic
            && written(&self.body) == written(&other.body)
    }
}

/// What [`Macro::substitute`] needs from the expansion around it.
pub(super) trait Surroundings {
    /// An argument with all its macros expanded.
    fn expand_argument(&mut self, argument: &[Lexeme]) -> Result<Vec<Lexeme>>;
    fn budget(&mut self) -> &mut Budget;
    /// Notes a token that pasting has made.
    fn note_pasted(&mut self, pasted: &Lexeme);
}

impl Macro {
    /// Reads the tokens that follow a macro's name. Returns `None` if its parameters are malformed.
    pub fn parse(after_name: &[Lexeme]) -> Option<Self> {
        let takes_arguments = after_name.first().is_some_and(|first| first.is("(") && !first.is_spaced);
        if !takes_arguments {
            return Some(Self { parameters: None, is_variadic: false, body: after_name.to_vec() });
        }
        let close = after_name.iter().position(|lexeme| lexeme.is(")"))?;
        let mut parameters = Vec::new();
        let mut is_variadic = false;
        for parameter in after_name[1..close].split(|lexeme| lexeme.is(",")) {
            is_variadic = parameter.last().is_some_and(|last| last.is("..."));
            match parameter {
                [] if close == 1 => {}
                [_] if is_variadic => parameters.push("__VA_ARGS__".into()),
                [name] => parameters.push(name.text.clone()),
                [name, _] if is_variadic => parameters.push(name.text.clone()),
                _ => return None,
            }
        }
        Some(Self { parameters: Some(parameters), is_variadic, body: after_name[close + 1..].to_vec() })
    }

    fn position_of(&self, lexeme: &Lexeme) -> Option<usize> {
        self.parameters.as_ref()?.iter().position(|name| *name == lexeme.text)
    }

    /// Its body for one argument to each parameter, before that is scanned again.
    pub fn substitute(
        &self,
        arguments: &[Vec<Lexeme>],
        around: &mut dyn Surroundings,
    ) -> Result<Vec<Lexeme>> {
        let expanded = vec![None; arguments.len()];
        Substitution { definition: self, arguments, expanded, around }.replace(&self.body)
    }
}

struct Substitution<'a> {
    definition: &'a Macro,
    arguments: &'a [Vec<Lexeme>],
    /// Each argument is expanded once, when it is first needed.
    expanded: Vec<Option<Vec<Lexeme>>>,
    around: &'a mut dyn Surroundings,
}

impl Substitution<'_> {
    fn expanded(&mut self, position: usize) -> Result<Vec<Lexeme>> {
        if let Some(known) = &self.expanded[position] {
            return Ok(known.clone());
        }
        let expanded = self.around.expand_argument(&self.arguments[position])?;
        self.expanded[position] = Some(expanded.clone());
        Ok(expanded)
    }

    fn replace(&mut self, body: &[Lexeme]) -> Result<Vec<Lexeme>> {
        let mut result: Vec<Lexeme> = Vec::new();
        // The tokens that the operands of the current chain of `##` have given so far.
        let mut chain_len = 0;
        let mut at = 0;
        while at < body.len() {
            let is_pasted = body[at].is("##") && at > 0 && at + 1 < body.len();
            if is_pasted {
                at += 1;
            } else {
                chain_len = 0;
            }
            let first = &body[at];
            let (mut operand, end) = self.operand(body, at, is_pasted)?;
            self.around.budget().spend_tokens(operand.len() + 1)?;
            if let Some(lexeme) = operand.first_mut() {
                lexeme.is_spaced = first.is_spaced;
            }
            // In `, ## __VA_ARGS__`, the comma goes if no argument follows it.
            let follows_comma = is_pasted && body[at - 2].is(",") && self.is_variadic_parameter(first);
            if follows_comma {
                if operand.is_empty() {
                    result.pop();
                }
            } else if is_pasted
                && chain_len > 0
                && !operand.is_empty()
                && let Some(left) = result.pop()
            {
                let pasted = self.paste(left, operand.remove(0))?;
                result.extend(pasted);
            }
            chain_len += operand.len();
            result.extend(operand);
            at = end;
        }
        Ok(result)
    }

    fn is_variadic_parameter(&self, lexeme: &Lexeme) -> bool {
        self.definition.is_variadic && self.definition.position_of(lexeme) == Some(self.arguments.len() - 1)
    }

    /// What the part of the body at `at` stands for, and where that part ends.
    fn operand(&mut self, body: &[Lexeme], at: usize, is_pasted: bool) -> Result<(Vec<Lexeme>, usize)> {
        let next = body.get(at + 1);
        if body[at].is("#")
            && let Some(position) = next.and_then(|next| self.definition.position_of(next))
        {
            let quoted = quote(&self.arguments[position]);
            self.around.budget().spend_bytes(quoted.text.len())?;
            return Ok((vec![quoted], at + 2));
        }
        if self.definition.is_variadic
            && body[at].is("__VA_OPT__")
            && let Some(close) = closing_bracket(body, at + 1)
            && body[at + 1..close].iter().all(|lexeme| !lexeme.is("__VA_OPT__"))
        {
            let is_absent = self.expanded(self.arguments.len() - 1)?.is_empty();
            let optional = if is_absent { Vec::new() } else { self.replace(&body[at + 2..close])? };
            return Ok((optional, close + 1));
        }
        let lexemes = match self.definition.position_of(&body[at]) {
            None => vec![body[at].clone()],
            Some(position) if is_pasted || next.is_some_and(|next| next.is("##")) => {
                self.arguments[position].clone()
            }
            Some(position) => self.expanded(position)?,
        };
        Ok((lexemes, at + 1))
    }

    /// One token, or both as they are if they make none together. The compiler reports that.
    fn paste(&mut self, left: Lexeme, right: Lexeme) -> Result<Vec<Lexeme>> {
        let text = left.pasted_text() + &right.pasted_text();
        self.around.budget().spend_bytes(text.len())?;
        let mut pasted = Lexeme { is_spaced: left.is_spaced, ..Lexeme::new(&text, Kind::Word) };
        if left.is_known() && right.is_known() {
            match tokenize_up_to(&text, 1).first() {
                Some(token) if token.text == text => pasted.kind = token.kind,
                _ => return Ok(vec![left, right]),
            }
        } else if left.kind == Kind::Punctuation || right.kind == Kind::Punctuation {
            return Ok(vec![left, right]);
        } else {
            pasted.certainty = Certainty::Made;
        }
        self.around.note_pasted(&pasted);
        Ok(vec![pasted])
    }
}

/// The index of the bracket that closes the one at `open`.
fn closing_bracket(lexemes: &[Lexeme], open: usize) -> Option<usize> {
    lexemes.get(open).filter(|lexeme| lexeme.is("("))?;
    let mut depth = 0;
    let length = lexemes[open..].iter().position(|lexeme| {
        depth += i32::from(lexeme.is("(")) - i32::from(lexeme.is(")"));
        depth == 0
    })?;
    Some(open + length)
}

/// The string that `#` makes of an argument.
fn quote(argument: &[Lexeme]) -> Lexeme {
    let mut escaped = argument.to_vec();
    for literal in escaped.iter_mut().filter(|lexeme| lexeme.kind == Kind::Quoted) {
        literal.text = literal.text.replace('\\', "\\\\").replace('"', "\\\"").into();
    }
    let mut quoted = Lexeme::new(&format!("\"{}\"", written(&escaped)), Kind::Quoted);
    if !argument.iter().all(Lexeme::is_known) {
        quoted.certainty = Certainty::Made;
    }
    quoted
}
