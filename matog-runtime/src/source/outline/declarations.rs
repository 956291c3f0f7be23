//! Finds where each declaration ends.

use std::ops::Range;
use std::sync::Arc;

use super::item::{Category, Item, Scope, Space};
use super::parser::{MacroUse, Parser};
use super::words::{is_attribute, is_keyword};
use crate::source::description::Language;
use crate::source::tokens::{Kind, Token, skip_group};

/// The deepest class within classes whose member functions are told apart.
const MAX_CLASS_DEPTH: usize = 8;

const CLASS_KEYS: [&str; 3] = ["struct", "class", "union"];
const DEVICE_SPECIFIERS: [&str; 5] =
    ["__device__", "__global__", "__constant__", "__shared__", "__managed__"];

/// The tokens of a declaration that give it its shape. A bracket stands for all that it encloses. Attributes,
/// template arguments and initialisers are left out.
type Head = Vec<usize>;

/// The index after the `>` that closes the `<` at `open`, if that starts a template's arguments.
fn skip_angles(tokens: &[Token], open: usize) -> Option<usize> {
    let mut depth = 0;
    let mut at = open;
    loop {
        match tokens.get(at)?.text {
            "<" if at == open || tokens[at - 1].kind == Kind::Word => depth += 1,
            ">" => depth -= 1,
            ">>" => depth -= 2,
            ";" | ")" | "]" | "}" => return None,
            _ => {}
        }
        at = skip_group(tokens, at);
        if depth <= 0 {
            return Some(at);
        }
    }
}

impl<'a> Parser<'a> {
    fn macro_use(&mut self, at: usize) -> Option<MacroUse> {
        if !self.is_macro(at) {
            return None;
        }
        let name = self.text(at);
        let listing = &self.preprocessed.listing;
        let describe = || {
            let meanings = self.macros.meanings(listing, name);
            let specifiers = meanings.iter().filter(|word| is_keyword(word) || is_attribute(word));
            MacroUse {
                takes_arguments: self
                    .macros
                    .definitions(listing, name)
                    .iter()
                    .any(|own| own.takes_arguments()),
                is_statement: [";", "{", "}"].iter().any(|mark| meanings.contains(mark)),
                specifiers: specifiers.map(|word| Arc::from(*word)).collect(),
            }
        };
        Some(self.macro_uses.entry(name).or_insert_with(describe).clone())
    }

    /// Reads all tokens as the declarations of a file.
    pub(super) fn parse_file(&mut self) {
        let mut scope = None;
        let mut at = 0;
        while at < self.tokens.len() {
            if let Some((end, names)) = self.scope_opening(at) {
                self.scopes.push(Scope { opening: at..end, closing: None, names, parent: scope });
                scope = Some(self.scopes.len() - 1);
                at = end;
            } else if self.text(at) == "}" {
                self.is_tangled |= scope.is_none();
                if let Some(closed) = scope {
                    self.scopes[closed].closing = Some(at);
                    scope = self.scopes[closed].parent;
                }
                at += 1;
            } else {
                let mut item = Item { scope, ..self.declaration(at..self.tokens.len()) };
                at = item.tokens.end;
                if let (Category::Class, Some(body)) = (item.category, item.body.clone()) {
                    self.add_methods(body, 0, &mut item);
                }
                self.items.push(item);
            }
        }
        self.is_tangled |= scope.is_some();
    }

    /// The end of the opening of a namespace or a linkage block that starts at `at`, and its names.
    fn scope_opening(&self, at: usize) -> Option<(usize, Vec<Arc<str>>)> {
        if self.text(at) == "extern" && self.text(at + 1).starts_with('"') && self.text(at + 2) == "{" {
            return Some((at + 3, Vec::new()));
        }
        let is_inline = self.text(at) == "inline";
        let mut end = at + usize::from(is_inline);
        if self.text(end) != "namespace" {
            return None;
        }
        let mut names = Vec::new();
        while !matches!(self.text(end), "{" | "=" | ";" | "") {
            if self.is_name(end) && !is_inline && !is_attribute(self.text(end)) {
                names.push(self.lexeme_text(end));
            }
            end = skip_group(self.tokens, end);
        }
        (self.text(end) == "{").then_some((end + 1, names))
    }

    /// The declarations in the body of a class.
    pub fn members(&mut self, body: Range<usize>) -> Vec<Item> {
        let mut members = Vec::new();
        let mut at = body.start;
        while at < body.end {
            if matches!(self.text(at), "public" | "protected" | "private") && self.text(at + 1) == ":" {
                at += 2;
                continue;
            }
            let member = self.declaration(at..body.end);
            at = member.tokens.end;
            members.push(member);
        }
        members
    }

    fn add_methods(&mut self, body: Range<usize>, depth: usize, class: &mut Item) {
        for member in self.members(body) {
            match (member.category, member.body.clone()) {
                (Category::Function | Category::Operator, _) => {
                    class.members.push(self.items.len());
                    self.items.push(Item { is_member: true, scope: class.scope, ..member });
                }
                (Category::Class, Some(inner)) if depth < MAX_CLASS_DEPTH => {
                    self.add_methods(inner, depth + 1, class);
                }
                _ => {}
            }
        }
    }

    /// The declaration at the start of a range, which has at least one token.
    fn declaration(&mut self, within: Range<usize>) -> Item {
        let start = within.start;
        let is_called = self.text(start + 1) == "(";
        let call_end = if is_called { skip_group(self.tokens, start + 1).min(within.end) } else { start + 1 };
        if self.text(start) == "_Pragma" {
            let category =
                if self.text(start + 2).contains("pack") { Category::Opaque } else { Category::Needless };
            return Item { tokens: start..call_end, category, ..Item::default() };
        }
        if let Some(used) = self.macro_use(start).filter(|used| used.is_statement) {
            let end = if used.takes_arguments { call_end } else { start + 1 };
            let end = end + usize::from(self.text(end) == ";" && end < within.end);
            return Item { tokens: start..end, category: Category::Opaque, ..Item::default() };
        }
        let mut item = Item::default();
        let head = self.scan(within, &mut item);
        self.classify(&head, &mut item);
        self.add_alternative_names(&mut item);
        item.space = if DEVICE_SPECIFIERS.iter().any(|specifier| item.has(specifier)) {
            Space::Device
        } else if item.has("__host__") {
            Space::Host
        } else if self.language == Language::OpenCl {
            Space::Device
        } else {
            Space::Unstated
        };
        item
    }

    /// If each branch of an `#if` opens a function that is closed after them, that function has all their names.
    fn add_alternative_names(&self, item: &mut Item) {
        let Some(body) = item.body.clone().filter(|_| item.parameters.is_some()) else { return };
        let expanded = |at: usize| &self.preprocessed.tokens[self.tokens[at].start];
        let enclosing = |at: usize| self.preprocessed.listing.conditional_at(expanded(at).origin.start);
        if body.is_empty() || enclosing(body.start - 1) == enclosing(body.end) {
            return;
        }
        let is_called =
            |at: &usize| expanded(*at).is_alternative && self.is_name(*at) && expanded(at + 1).lexeme.is("(");
        item.names.extend(body.filter(is_called));
    }

    /// Finds a declaration's end, its specifiers and its brackets.
    fn scan(&mut self, within: Range<usize>, item: &mut Item) -> Head {
        let tokens = &self.tokens[..within.end];
        let mut head = Head::new();
        // What follows a function's parameters declares nothing.
        let mut is_in_tail = false;
        let mut has_initialiser_list = false;
        let mut may_have_angles = true;
        let mut at = within.start;
        while at < within.end {
            let text = self.text(at);
            let previous = if at > within.start { self.text(at - 1) } else { "" };
            let is_called = self.text(at + 1) == "(";
            let mut next = skip_group(tokens, at);
            let macro_use = self.macro_use(at);
            if !is_in_tail && tokens[at].kind == Kind::Word {
                item.specifiers.push(self.lexeme_text(at));
                item.specifiers.extend(macro_use.iter().flat_map(|used| used.specifiers.iter().cloned()));
            }
            match text {
                ";" => {
                    at += 1;
                    break;
                }
                "}" | ")" | "]" => {
                    self.is_tangled |= text != "}";
                    at += usize::from(text != "}" || at == within.start);
                    break;
                }
                "(" | "[" | "{" if !matches!(self.text(next - 1), ")" | "]" | "}") || next == at + 1 => {
                    self.is_tangled = true;
                }
                "<" if may_have_angles && at > within.start && tokens[at - 1].kind == Kind::Word => {
                    match skip_angles(tokens, at) {
                        Some(end) => {
                            if previous == "template" {
                                head.pop();
                                item.template_parameters = Some(at + 1..end - 1);
                            }
                            next = end;
                        }
                        None => may_have_angles = false,
                    }
                }
                "[" if self.text(at + 1) == "[" => {}
                "operator" if item.parameters.is_none() => {
                    head.push(at);
                    let symbol_end = if is_called { at + 3 } else { at + 1 };
                    next = (symbol_end..within.end)
                        .find(|&at| matches!(self.text(at), "(" | ";"))
                        .unwrap_or(next);
                }
                "requires" if item.parameters.is_none() => next = self.constraint_end(at + 1).min(within.end),
                "(" if is_in_tail => {}
                "(" => {
                    if self.opens_parameters(&head, at) {
                        item.parameters = Some(at + 1..next - 1);
                    }
                    head.push(at);
                }
                ":" | "->" | "requires" if item.parameters.is_some() => {
                    is_in_tail = true;
                    has_initialiser_list |= text == ":";
                }
                "{" if has_initialiser_list && (self.is_name(at - 1) || previous == ">") => {}
                "{" if item.parameters.is_some() || previous == ")" && !self.has_class_key(&head) => {
                    item.body = Some(at + 1..next - 1);
                    at = next;
                    break;
                }
                "=" => {
                    head.push(at);
                    next = at + 1 + initialiser_len(&tokens[at + 1..]);
                }
                _ if is_called
                    && (is_attribute(text) || macro_use.is_some_and(|used| used.takes_arguments)) =>
                {
                    item.has_unknown_name |= !is_attribute(text);
                    next = skip_group(tokens, at + 1);
                }
                _ if is_in_tail => {}
                _ => head.push(at),
            }
            at = next;
        }
        item.tokens = within.start..at;
        head
    }

    /// The end of a `requires` clause, whose first token is at `at`.
    fn constraint_end(&self, mut at: usize) -> usize {
        loop {
            while self.text(at) == "requires" || self.text(at + 1) == "::" || self.text(at) == "::" {
                at += 1;
            }
            at = skip_group(self.tokens, at);
            match self.text(at) {
                "<" => at = skip_angles(self.tokens, at).unwrap_or(at),
                "{" => at = skip_group(self.tokens, at),
                _ => {}
            }
            if !matches!(self.text(at), "&&" | "||" | "::") {
                return at;
            }
            at += 1;
        }
    }

    fn has_class_key(&self, head: &[usize]) -> bool {
        head.iter().any(|&at| CLASS_KEYS.contains(&self.text(at)) || self.text(at) == "enum")
    }

    /// Whether the bracket at `open` holds a function's parameters, and not a declarator or a variable's value.
    fn opens_parameters(&self, head: &[usize], open: usize) -> bool {
        let Some(&before) = head.last() else { return false };
        let is_value = self.tokens.get(open + 1).is_some_and(|first| {
            matches!(first.kind, Kind::Number | Kind::Quoted) || matches!(first.text, "*" | "&" | "-")
        });
        self.text(before) == "operator" || self.is_name(before) && !is_value
    }
}

/// The length of the initialiser that the tokens start with.
fn initialiser_len(tokens: &[Token]) -> usize {
    let mut may_have_angles = true;
    let mut end = 0;
    while end < tokens.len() && !matches!(tokens[end].text, "," | ";" | "}" | ")" | "]") {
        // A comma between a template's arguments ends nothing.
        if may_have_angles && tokens[end].text == "<" {
            match skip_angles(tokens, end) {
                Some(after) => end = after - 1,
                None => may_have_angles = false,
            }
        }
        end = skip_group(tokens, end);
    }
    end
}
