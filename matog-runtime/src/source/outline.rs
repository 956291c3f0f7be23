//! Finds a kernel in its files, and the code that it can reach.
//!
//! This reads tokens, not C++, so it errs on one side: code counts as reachable unless it is a
//! plain function or a macro whose name no reachable code mentions.

use std::collections::HashSet;

use super::tokens::{Kind, Token, skip_group, tokenize};

/// Functions that C++ calls without naming them.
const IMPLICIT: [&str; 3] = ["begin", "end", "get"];

/// A declaration at namespace scope, or a macro.
pub(crate) struct Item<'a> {
    pub file: &'a str,
    pub tokens: Vec<Token<'a>>,
    /// For a plain function or a macro, the position of its name in `tokens`.
    pub name: Option<usize>,
}

impl<'a> Item<'a> {
    pub fn name(&self) -> Option<&'a str> {
        self.name.map(|at| self.tokens[at].text)
    }

    pub fn is_macro(&self) -> bool {
        self.tokens[0].directive.is_some()
    }

    fn declares_kernel(&self) -> bool {
        // OpenCL's shorter word is a common name in CUDA, so it counts only where a function starts with it.
        self.mentions("__global__")
            || self.mentions("__kernel")
            || self.name.is_some() && self.tokens[0].text == "kernel"
    }

    /// Whether a token of its file lies within it.
    pub fn spans(&self, token: &Token) -> bool {
        (self.tokens[0].start..self.tokens[self.tokens.len() - 1].start).contains(&token.start)
    }

    pub fn mentions(&self, text: &str) -> bool {
        self.tokens.iter().any(|token| token.text == text)
    }
}

#[derive(Default)]
pub(crate) struct Outline<'a> {
    items: Vec<Item<'a>>,
    /// The braces do not match, through `#if` or a macro, so the items cannot be trusted.
    tangled: bool,
}

impl<'a> Outline<'a> {
    /// Outlines files, each a name and a text.
    pub fn new(files: impl IntoIterator<Item = (&'a str, &'a str)>) -> Self {
        let mut outline = Self::default();
        for (file, text) in files {
            let (directives, code): (Vec<_>, Vec<_>) =
                tokenize(text).into_iter().partition(|token| token.directive.is_some());
            for tokens in directives.chunk_by(|a, b| a.directive == b.directive) {
                if tokens.len() > 2 && tokens[1].text == "define" {
                    outline.tangled |= !balanced(tokens);
                    outline.items.push(Item { file, tokens: tokens.to_vec(), name: Some(2) });
                }
            }
            outline.tangled |= !balanced(&code);
            outline.add_declarations(file, &code);
        }
        // In `DEFINE(f) { .. }` the word before the bracket is not the function's name.
        let macros: HashSet<_> =
            outline.items.iter().filter(|item| item.is_macro()).map(Item::name).collect();
        for item in &mut outline.items {
            if !item.is_macro() && macros.contains(&item.name()) {
                item.name = None;
            }
        }
        outline
    }

    fn add_declarations(&mut self, file: &'a str, code: &[Token<'a>]) {
        let mut start = 0;
        let mut i = 0;
        while i < code.len() {
            let head = &code[start..i];
            let opens_scope = code[i].text == "{"
                && (head.iter().any(|token| token.text == "namespace")
                    || head.last().is_some_and(|token| token.kind == Kind::Quoted));
            let end = if opens_scope { i + 1 } else { skip_group(code, i) };
            if matches!(code[i].text, ";" | "{" | "}") {
                let name = if code[i].text == "{" { function_name(head) } else { None };
                self.items.push(Item { file, tokens: code[start..end].to_vec(), name });
                start = end;
            }
            i = end;
        }
    }

    /// In the order of their files' text, but for the macros of each file, which come first.
    pub fn items(&self) -> &[Item<'a>] {
        &self.items
    }

    /// The kernels that are spelled out, with their names.
    pub fn kernels(&self) -> impl Iterator<Item = (&'a str, &Item<'a>)> {
        let kernels = self.items.iter().filter(|i| !i.is_macro() && i.declares_kernel());
        kernels.filter_map(|item| Some((item.name()?, item)))
    }

    /// Whether the source may define kernels that [`Self::kernels`] does not list.
    pub fn may_hide_kernels(&self) -> bool {
        let hides = |item: &Item| {
            item.mentions("##")
                || item.declares_kernel() && (item.is_macro() || item.name.is_none() && item.mentions("{"))
        };
        self.tangled || self.items.iter().any(hides)
    }

    /// Every item that running `kernel` may involve.
    pub fn reachable(&self, kernel: &str) -> Vec<&Item<'a>> {
        let mut everything = self.tangled || !self.items.iter().any(|i| i.name() == Some(kernel));
        let mut named = HashSet::from([kernel]);
        let mut reached = vec![false; self.items.len()];
        let mut grew = true;
        while std::mem::take(&mut grew) {
            for (item, reached) in self.items.iter().zip(&mut reached) {
                if !*reached && (everything || item.name().is_none_or(|n| named.contains(n))) {
                    *reached = true;
                    grew = true;
                    // A pasted name can be any name.
                    everything |= item.mentions("##");
                    named.extend(item.tokens.iter().map(|token| token.text));
                }
            }
        }
        let reached_items = self.items.iter().zip(reached).filter(|(_, is_reached)| *is_reached);
        reached_items.map(|(item, _)| item).collect()
    }
}

fn balanced(tokens: &[Token]) -> bool {
    let count = |text| tokens.iter().filter(|token| token.text == text).count();
    count("{") == count("}") && count("(") == count(")")
}

/// The position of the name, if `head` is all that precedes the body of a plain function.
fn function_name(head: &[Token]) -> Option<usize> {
    let mut i = 0;
    let mut open = None;
    while i < head.len() {
        match head[i].text {
            "operator" | ":" | "->" | "requires" => return None,
            "(" => open = Some(i),
            _ => {}
        }
        i = skip_group(head, i);
    }
    let at = open.filter(|&open| skip_group(head, open) == head.len())?.checked_sub(1)?;
    let name = head[at];
    let before = head[at.checked_sub(1)?].text;
    let plain = name.kind == Kind::Word
        && !name.text.starts_with("__")
        && !IMPLICIT.contains(&name.text)
        && !matches!(before, "::" | "~" | "struct" | "class" | "union")
        && !matches!(name.text, "noexcept" | "alignas");
    plain.then_some(at)
}
