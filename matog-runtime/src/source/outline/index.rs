//! A source's items, indexed by their names.

use std::collections::{HashMap, HashSet};
use std::ops::Range;
use std::sync::Arc;

use super::host_code::is_for_host;
use super::item::{Category, Item, Scope, Space};
use super::macros::Macros;
use super::mentions::{Manner, Mention, local_names, manner};
use super::parser::Parser;
use crate::source::description::Language;
use crate::source::preprocess::{Certainty, Preprocessed};
use crate::source::tokens::Token;

pub(crate) struct Outline {
    pub items: Vec<Item>,
    pub scopes: Vec<Scope>,
    pub macros: Macros,
    /// The brackets do not match, through `#if` or a macro, so the items cannot be trusted.
    pub is_tangled: bool,
    /// For each item, the names that it uses, without those in its member functions.
    pub mentions: Vec<Vec<Mention>>,
    /// For each item that is host code, the token that shows it.
    pub host_evidence: Vec<Option<usize>>,
    /// The items that no name leads to, such as operators on built-in types.
    pub unnamed: Vec<usize>,
    /// The items at namespace scope that each name leads to.
    by_name: HashMap<Arc<str>, Vec<usize>>,
    /// The operators that take a class of each name.
    operators: HashMap<Arc<str>, Vec<usize>>,
    namespaces: HashSet<Arc<str>>,
}

impl Outline {
    pub fn new(preprocessed: &Preprocessed, language: Language) -> Self {
        let tokens = preprocessed.view(0..preprocessed.tokens.len());
        let macros = Macros::new(&preprocessed.listing);
        let mut parser = Parser::new(preprocessed, &macros, language, &tokens);
        parser.parse_file();
        let Parser { items, scopes, is_tangled, .. } = parser;
        let mut outline = Self {
            namespaces: scopes.iter().flat_map(|scope| scope.names.iter().cloned()).collect(),
            items,
            scopes,
            macros,
            is_tangled,
            mentions: Vec::new(),
            host_evidence: Vec::new(),
            unnamed: Vec::new(),
            by_name: HashMap::new(),
            operators: HashMap::new(),
        };
        outline.index(preprocessed);
        for index in 0..outline.items.len() {
            outline.read_item(index, preprocessed, &tokens);
        }
        outline.spread_host_evidence(&tokens);
        outline
    }

    /// The items at namespace scope that declare a name.
    pub fn named(&self, name: &str) -> &[usize] {
        self.by_name.get(name).map_or(&[], Vec::as_slice)
    }

    pub fn names(&self) -> impl Iterator<Item = &Arc<str>> {
        self.by_name.keys()
    }

    pub fn operators_on(&self, class: &str) -> &[usize] {
        self.operators.get(class).map_or(&[], Vec::as_slice)
    }

    pub fn has_namespace(&self, name: &str) -> bool {
        self.namespaces.contains(name)
    }

    /// Whether the source gives a name any meaning at namespace scope.
    pub fn declares(&self, name: &str) -> bool {
        self.by_name.contains_key(name) || self.has_namespace(name)
    }

    fn class_named(&self, name: &str) -> Option<usize> {
        self.named(name).iter().copied().find(|&index| self.items[index].category == Category::Class)
    }

    fn is_type(&self, name: &str) -> bool {
        let declares_type = |&index: &usize| {
            matches!(self.items[index].category, Category::Class | Category::Enum | Category::Alias)
        };
        self.named(name).iter().any(declares_type)
    }

    /// The scopes around an item, from the innermost.
    pub fn scopes_around(&self, item: &Item) -> impl Iterator<Item = usize> {
        std::iter::successors(item.scope, |&scope| self.scopes[scope].parent)
    }

    /// The names of the namespaces around an item, from the outermost.
    pub fn namespaces_around(&self, item: &Item) -> Vec<&str> {
        let scopes = Vec::from_iter(self.scopes_around(item));
        scopes.iter().rev().flat_map(|&scope| &self.scopes[scope].names).map(|name| &**name).collect()
    }

    /// An item's tokens, without the member functions for which `is_left_out` is true.
    pub fn ranges(&self, item: &Item, is_left_out: impl Fn(usize) -> bool) -> Vec<Range<usize>> {
        let mut ranges = Vec::new();
        let mut start = item.tokens.start;
        for &member in &item.members {
            let hole = &self.items[member].tokens;
            if item.tokens.contains(&hole.start) && is_left_out(member) {
                ranges.push(start..hole.start);
                start = hole.end;
            }
        }
        ranges.push(start..item.tokens.end);
        ranges.retain(|range| !range.is_empty());
        ranges
    }

    fn index(&mut self, preprocessed: &Preprocessed) {
        let text = |at: usize| &preprocessed.tokens[at].lexeme.text;
        let mut operators = Vec::new();
        for index in 0..self.items.len() {
            let item = &self.items[index];
            if item.is_member || item.category == Category::Needless {
                continue;
            }
            let owner = item.qualifiers.iter().find_map(|&at| self.class_named(text(at)));
            match (item.category, owner) {
                (Category::Assertion | Category::UsingNamespace | Category::Opaque, _) => {
                    self.unnamed.push(index)
                }
                (_, Some(owner)) => {
                    self.items[owner].members.push(index);
                    self.items[index].is_member = true;
                }
                (Category::Operator, None) => operators.push(index),
                _ => {
                    if item.has_unknown_name || self.specialises_a_library(item, preprocessed) {
                        self.unnamed.push(index);
                    }
                    for &name in &item.names {
                        self.by_name.entry(text(name).clone()).or_default().push(index);
                    }
                }
            }
        }
        for index in operators {
            let parameters = self.items[index].parameters.clone().unwrap_or_default();
            let classes =
                Vec::from_iter(parameters.map(text).filter(|name| self.class_named(name).is_some()));
            if classes.is_empty() {
                self.unnamed.push(index);
            }
            for class in classes {
                self.operators.entry(class.clone()).or_default().push(index);
            }
        }
    }

    /// Whether an item gives a library's template a case of its own, which only that library may name.
    fn specialises_a_library(&self, item: &Item, preprocessed: &Preprocessed) -> bool {
        let Some(&name) = item.names.first() else { return false };
        let has_arguments = preprocessed.tokens.get(name + 1).is_some_and(|next| next.lexeme.is("<"));
        item.template_parameters.is_some()
            && has_arguments
            && !self.declares(&preprocessed.tokens[name].lexeme.text)
    }

    /// Finds the names that an item uses, and any direct evidence that it is host code.
    fn read_item(&mut self, index: usize, preprocessed: &Preprocessed, all: &[Token]) {
        let item = &self.items[index];
        let ranges = self.ranges(item, |_| true);
        let tokens = Vec::from_iter(ranges.into_iter().flat_map(|range| &all[range]).copied());
        let mut locals = local_names(&tokens, &|name| self.is_type(name));
        for &name in &item.names {
            locals.remove(all[name].text);
        }
        let own_names = HashSet::<usize>::from_iter(
            item.names.iter().copied().filter(|&at| !preprocessed.tokens[at].is_alternative),
        );
        let mut mentions = Vec::new();
        let mut seen = HashSet::new();
        let mut evidence = None;
        for (at, token) in tokens.iter().enumerate() {
            let lexeme = &preprocessed.tokens[token.start].lexeme;
            let is_own_name = own_names.contains(&token.start);
            let manner = manner(&tokens, at, &locals).filter(|_| !is_own_name || item.has_unknown_name);
            let is_foreign = manner == Some(Manner::Free) && !self.declares(token.text);
            if item.space == Space::Unstated && evidence.is_none() && is_for_host(&tokens, at, is_foreign) {
                evidence = Some(token.start);
            }
            let as_macro = (lexeme.certainty == Certainty::Unknown).then_some(Manner::Macro);
            for manner in manner.into_iter().chain(as_macro) {
                if seen.insert((token.text, manner)) {
                    mentions.push(Mention { name: lexeme.text.clone(), manner });
                }
            }
        }
        if item.space == Space::Host {
            evidence = Some(item.tokens.start);
        }
        self.mentions.push(mentions);
        self.host_evidence.push(evidence);
    }

    /// Code that needs host code is host code too.
    fn spread_host_evidence(&mut self, tokens: &[Token]) {
        let mut users = HashMap::<&str, Vec<usize>>::new();
        for (index, mentions) in self.mentions.iter().enumerate() {
            if self.items[index].space == Space::Unstated {
                for mention in mentions.iter().filter(|mention| mention.manner == Manner::Free) {
                    users.entry(&mention.name).or_default().push(index);
                }
            }
        }
        // A name is the host's once all the functions that define it are.
        let mut remaining = HashMap::<&str, usize>::new();
        let counts = |item: &Item| item.category != Category::Function || item.body.is_some();
        for (name, items) in &self.by_name {
            remaining.insert(name, items.iter().filter(|&&index| counts(&self.items[index])).count());
        }
        let mut pending =
            Vec::from_iter((0..self.items.len()).filter(|&index| self.host_evidence[index].is_some()));
        while let Some(index) = pending.pop() {
            let item = &self.items[index];
            for &name in item.names.iter().filter(|_| !item.is_member && counts(item)) {
                let Some(count) = remaining.get_mut(tokens[name].text) else { continue };
                *count = count.saturating_sub(1);
                if *count > 0 {
                    continue;
                }
                for user in users.remove(tokens[name].text).unwrap_or_default() {
                    if self.host_evidence[user].is_none() {
                        self.host_evidence[user] = self.host_evidence[index];
                        pending.push(user);
                    }
                }
            }
        }
    }
}
