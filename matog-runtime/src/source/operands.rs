//! Tells whether the operand of a `sizeof` is a type or a value, which NVRTC has no way to ask.

use std::collections::HashSet;

use super::tokens::{Kind, Token, skip_group, split_list};

/// The word after one of these is the name of a type.
const TYPE_INTRODUCERS: [&str; 6] = ["class", "enum", "struct", "typename", "union", "using"];

/// The word after one of these may be the name of a type.
const TYPE_QUALIFIERS: [&str; 11] = [
    "const",
    "long",
    "new",
    "private",
    "protected",
    "public",
    "short",
    "signed",
    "unsigned",
    "virtual",
    "volatile",
];

/// How many macros an argument is followed through.
const MAX_DEPTH: usize = 2;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Operand {
    Type,
    Value,
}

/// What the names in a source stand for. Scopes are ignored, so a name may be in both sets.
#[derive(Default)]
pub(crate) struct Names<'a> {
    /// Each definition of a macro, and each run of code between directives.
    parts: Vec<&'a [Token<'a>]>,
    types: HashSet<&'a str>,
    values: HashSet<&'a str>,
    /// Names that look like values, but whose declarations may not have been recognised.
    used_as_values: HashSet<&'a str>,
    /// Macros, and the parameters of templates that may be of either kind.
    doubtful: HashSet<&'a str>,
}

/// The end of the unary expression at `start`, if it is a name or a bracket with any members, indices and calls.
pub(super) fn operand_end(tokens: &[Token], start: usize) -> Option<usize> {
    let text = |at: usize| tokens.get(at).map_or("", |token| token.text);
    let is_word = |at: usize| tokens.get(at).is_some_and(|token| token.kind == Kind::Word);
    let mut end = start;
    while text(end) == "*" {
        end += 1;
    }
    end = match text(end) {
        "(" => skip_group(tokens, end),
        "sizeof" | "new" => return None,
        _ if is_word(end) => end + 1,
        _ => return None,
    };
    loop {
        end = match text(end) {
            "(" | "[" => skip_group(tokens, end),
            "." | "->" | "::" if is_word(end + 1) => end + 2,
            _ => return Some(end),
        };
    }
}

/// The position of `name` among the parameters of the macro that these tokens define.
fn parameter_position(definition: &[Token], name: &str) -> Option<usize> {
    let [_, _, own_name, open, ..] = definition else { return None };
    if open.text != "(" || open.start != own_name.span().end {
        return None;
    }
    let parameters = definition[4..].iter().take_while(|token| token.text != ")");
    parameters.filter(|token| token.text != ",").position(|token| token.text == name)
}

impl<'a> Names<'a> {
    pub fn of(tokens: &'a [Token<'a>]) -> Self {
        let mut names = Self::default();
        for part in tokens.chunk_by(|a, b| a.directive == b.directive) {
            match part {
                [first, ..] if first.directive.is_none() => names.add_declared(part),
                [_, keyword, name, ..] if keyword.text == "define" => _ = names.doubtful.insert(name.text),
                _ => continue,
            }
            names.parts.push(part);
        }
        names
    }

    /// Whether a name certainly stands for a variable.
    pub(super) fn is_value(&self, name: &str) -> bool {
        self.kind_of(name) == Some(Operand::Value)
    }

    fn add_declared(&mut self, tokens: &[Token<'a>]) {
        let mut is_in_typedef = false;
        let mut is_in_template_head = false;
        for window in tokens.windows(3) {
            let [before, token, after] = window else { continue };
            is_in_typedef = before.text == "typedef" || is_in_typedef && before.text != ";";
            is_in_template_head =
                before.text == "template" || is_in_template_head && !matches!(before.text, "(" | "{");
            if token.kind != Kind::Word {
                continue;
            }
            let follows_type = before.kind == Kind::Word && !TYPE_QUALIFIERS.contains(&before.text)
                || matches!(before.text, "*" | "&" | "&&" | ">" | ")");
            let ends_declarator = matches!(after.text, "=" | "[" | ";" | "," | ")" | ":");
            if TYPE_INTRODUCERS.contains(&before.text) || is_in_typedef && ends_declarator {
                self.types.insert(token.text);
            } else if follows_type && ends_declarator && is_in_template_head {
                // It may follow a concept, and so be a type.
                self.doubtful.insert(token.text);
            } else if follows_type && ends_declarator {
                self.values.insert(token.text);
            } else if matches!(after.text, "." | "->" | "[" | "=") {
                self.used_as_values.insert(token.text);
            }
        }
    }

    fn kind_of(&self, name: &str) -> Option<Operand> {
        if self.doubtful.contains(name) {
            return None;
        }
        match (self.types.contains(name), self.values.contains(name)) {
            (true, false) if !self.used_as_values.contains(name) => Some(Operand::Type),
            (false, true) => Some(Operand::Value),
            _ => None,
        }
    }

    /// What the tokens are, unless there is any doubt. `directive` is the one that they lie in, or empty.
    pub(super) fn classify(&self, operand: &[Token], directive: &[Token]) -> Option<Operand> {
        self.classify_within(operand, directive, MAX_DEPTH)
    }

    fn classify_within(&self, operand: &[Token], directive: &[Token], depth: usize) -> Option<Operand> {
        if operand_end(operand, 0)? != operand.len() {
            return None;
        }
        let root = operand[0].text;
        let mut outer = Vec::new();
        let mut at = 0;
        while at < operand.len() {
            outer.push(operand[at].text);
            at = skip_group(operand, at);
        }
        if matches!(root, "(" | "*") || outer.contains(&".") || outer.contains(&"->") {
            return Some(Operand::Value);
        }
        if outer == ["decltype", "("] {
            return Some(Operand::Type);
        }
        let kind = match parameter_position(directive, root) {
            Some(position) => self.classify_arguments(directive[2].text, position, depth.checked_sub(1)?)?,
            None => self.kind_of(root)?,
        };
        let is_certain = match kind {
            Operand::Type => outer.len() == 1,
            Operand::Value => !outer.contains(&"::"),
        };
        is_certain.then_some(kind)
    }

    /// What a macro is given at this position, if that is the same wherever it is used.
    fn classify_arguments(&self, name: &str, position: usize, depth: usize) -> Option<Operand> {
        let mut found = None;
        for &part in &self.parts {
            let (directive, first) = if part[0].directive.is_some() { (part, 3) } else { (&[][..], 0) };
            for at in (first..part.len()).filter(|&at| part[at].text == name) {
                part.get(at + 1).filter(|open| open.text == "(")?;
                let list = part.get(at + 2..skip_group(part, at + 1) - 1)?;
                let kind = self.classify_within(split_list(list).get(position)?, directive, depth)?;
                if found.replace(kind).is_some_and(|earlier| earlier != kind) {
                    return None;
                }
            }
        }
        found
    }
}
