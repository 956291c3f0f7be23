//! Tells from a declaration's head what kind it is, and what it names.

use std::ops::Range;

use super::item::{Category, Item};
use super::parser::Parser;
use crate::source::description::Language;
use crate::source::preprocess::Certainty;
use crate::source::tokens::skip_group;

impl Parser<'_> {
    /// Finds what kind of declaration it is, and its names.
    pub(super) fn classify(&self, head: &[usize], item: &mut Item) {
        let words = Vec::from_iter(head.iter().map(|&at| self.text(at)));
        let last_name = |part: &[usize]| part.iter().copied().rfind(|&at| self.is_name(at));
        let before_value = &head[..words.iter().position(|word| *word == "=").unwrap_or(head.len())];
        item.category = match words[..] {
            ["static_assert", ..] => Category::Assertion,
            ["template", ..] | ["extern", "template", ..] => Category::Needless,
            ["using", "namespace", ..] => {
                item.qualifiers.extend(head.iter().filter(|&&at| self.is_name(at)));
                Category::UsingNamespace
            }
            ["using" | "namespace" | "concept", ..] => {
                item.names.extend(last_name(before_value));
                Category::Alias
            }
            _ if item.parameters.is_some() && !item.has("typedef") => self.classify_function(head, item),
            _ if item.body.is_some() && item.has("__global__") => Category::Kernel,
            _ if item.body.is_some() => Category::Function,
            _ => self.classify_data(head, item),
        };
        let is_hidden = |&at: &usize| self.is_macro(at) || self.certainty(at) == Certainty::Made;
        item.has_unknown_name =
            item.has_unknown_name && item.names.is_empty() || item.names.iter().any(is_hidden);
    }

    fn classify_function(&self, head: &[usize], item: &mut Item) -> Category {
        let open = item.parameters.as_ref().map_or(0, |parameters| parameters.start - 1);
        let mut before = &head[..head.partition_point(|&at| at < open)];
        let Some(&name) = before.split_off_last() else { return Category::Needless };
        item.names.push(name);
        // `int f(int), g(int);` declares both, and the parameters are the last one's.
        if before.iter().any(|&at| self.text(at) == ",") {
            let called = before.windows(2).filter(|pair| self.is_name(pair[0]) && self.text(pair[1]) == "(");
            item.names.extend(called.map(|pair| pair[0]));
        }
        if before.last().is_some_and(|&at| self.text(at) == "~") {
            before.split_off_last();
        }
        item.qualifiers = self.qualifiers(before);
        // OpenCL's shorter word is a common name in CUDA.
        let is_opencl_kernel = self.language == Language::OpenCl
            && before.iter().any(|&at| matches!(self.text(at), "__kernel" | "kernel"));
        if self.text(name) == "operator" {
            Category::Operator
        } else if item.has("__global__") || is_opencl_kernel {
            Category::Kernel
        } else {
            Category::Function
        }
    }

    /// The names in the `A::B::` that a head ends with.
    fn qualifiers(&self, mut head: &[usize]) -> Vec<usize> {
        let mut names = Vec::new();
        while let [rest @ .., name, separator] = head
            && self.text(*separator) == "::"
            && self.is_name(*name)
        {
            names.push(*name);
            head = rest;
        }
        names.reverse();
        names
    }

    /// Classes, enums, aliases and variables.
    fn classify_data(&self, head: &[usize], item: &mut Item) -> Category {
        let position = |texts: &[&str]| head.iter().position(|&at| texts.contains(&self.text(at)));
        let mut category = if item.has("typedef") { Category::Alias } else { Category::Variable };
        let mut declarators = head;
        if let Some(key) = position(&["struct", "class", "union", "enum"]) {
            let tag_end = position(&["{", ":"]).unwrap_or(head.len()).max(key);
            let tags = Vec::from_iter(head[key..tag_end].iter().copied().filter(|&at| self.is_name(at)));
            let is_alone = tag_end == head.len() && tags.len() == 1 && self.is_name(head[tag_end - 1]);
            match position(&["{"])
                .filter(|&brace| brace > key && position(&["="]).is_none_or(|sign| sign > brace))
            {
                Some(brace) => {
                    let body = head[brace] + 1..skip_group(self.tokens, head[brace]) - 1;
                    let is_enum = self.text(head[key]) == "enum";
                    category = if is_enum { Category::Enum } else { Category::Class };
                    item.names.extend(tags.last());
                    if is_enum {
                        item.names.extend(self.enumerators(body.clone()));
                    }
                    item.body = Some(body);
                    declarators = &head[brace + 1..];
                }
                None if is_alone => category = Category::Alias,
                None => {}
            }
        }
        for declarator in declarators.split(|&at| self.text(at) == ",") {
            let end = declarator.iter().position(|&at| matches!(self.text(at), "=" | "[" | "{" | "(" | ":"));
            let (before, rest) = declarator.split_at(end.unwrap_or(declarator.len()));
            let enclosed = rest.first().and_then(|&open| self.enclosed_name(open));
            let own = before.last().copied().filter(|&at| self.is_name(at));
            item.names.extend(enclosed.or(own));
            if category == Category::Variable && item.qualifiers.is_empty() {
                item.qualifiers = self.qualifiers(&before[..before.len().saturating_sub(1)]);
            }
        }
        category
    }

    /// The name in a declarator such as `(*name)`.
    fn enclosed_name(&self, open: usize) -> Option<usize> {
        if self.text(open) != "(" {
            return None;
        }
        let inside = open + 1..skip_group(self.tokens, open);
        let sign = inside.clone().find(|&at| matches!(self.text(at), "*" | "&"))?;
        let is_declarator = (inside.start..sign).all(|at| self.is_name(at) || self.text(at) == "::");
        (sign..inside.end).find(|&at| self.is_name(at)).filter(|_| is_declarator)
    }

    /// Every name in an enum's body that is not part of a value.
    fn enumerators(&self, body: Range<usize>) -> Vec<usize> {
        let mut names = Vec::new();
        let mut is_in_value = false;
        let mut at = body.start;
        while at < body.end {
            match self.text(at) {
                "=" => is_in_value = true,
                "," => is_in_value = false,
                _ if !is_in_value && self.is_name(at) => names.push(at),
                _ => {}
            }
            at = skip_group(self.tokens, at);
        }
        names
    }
}
