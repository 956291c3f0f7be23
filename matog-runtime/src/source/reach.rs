//! Finds the items that a kernel may need.
//!
//! This errs on one side: an item is reached if reached code has its name, in any namespace and for any overload. Only
//! host code is left out though it is named.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::ops::Range;
use std::sync::Arc;

use super::libraries::{Library, may_call_methods};
use super::outline::{Category, Item, Manner, Mention, Space, is_keyword};
use super::preprocess::{fits_pattern, is_open_pattern, is_pattern, pattern_of};
use super::reading::Reading;
use super::tokens::{Kind, Token, text_at};

/// Functions that C++ or its library calls without the user's naming them.
const IMPLICIT: [&str; 4] = ["begin", "end", "get", "swap"];

pub(super) struct Reach<'a> {
    pub reading: &'a Reading,
    pub items: BTreeSet<usize>,
    /// Every name that those use.
    pub names: HashSet<Arc<str>>,
    /// Those of the names that follow a `.` or a `->`.
    pub member_names: HashSet<Arc<str>>,
    /// The macros that they use, but which could not be expanded.
    pub macros: BTreeSet<Arc<str>>,
    /// They paste a name of which more than some digits are unknown.
    pub pastes: bool,
    /// The host code that they name.
    pub omitted: Vec<usize>,
    seen: HashSet<Mention>,
    /// The members of reached classes that are needed once their names turn up.
    waiting: HashMap<&'a str, Vec<usize>>,
    /// A library may call any member.
    needs_all_members: bool,
    pending_items: Vec<usize>,
    pending_mentions: Vec<Mention>,
}

impl<'a> Reach<'a> {
    /// What some items need, together with some further names. `tuned` are the macros that the tuner defines.
    pub fn new(reading: &'a Reading, roots: &[usize], names: &[&str], tuned: &[&str]) -> Self {
        let outline = &reading.outline;
        let mut reach = Self {
            reading,
            items: BTreeSet::new(),
            names: HashSet::new(),
            member_names: HashSet::new(),
            macros: BTreeSet::new(),
            pastes: false,
            omitted: Vec::new(),
            seen: HashSet::new(),
            waiting: HashMap::new(),
            needs_all_members: outline.is_tangled,
            pending_items: roots.to_vec(),
            pending_mentions: Vec::new(),
        };
        if outline.is_tangled {
            reach.pending_items.extend(0..outline.items.len());
        }
        for name in names {
            for manner in [Manner::Free, Manner::Macro] {
                reach.pending_mentions.push(Mention { name: (*name).into(), manner });
            }
        }
        loop {
            reach.follow();
            let is_new =
                |index: &usize| !reach.items.contains(index) && outline.host_evidence[*index].is_none();
            let unnamed = outline.unnamed.iter().copied().filter(is_new);
            reach.pending_items = unnamed.filter(|&index| reach.needs_unnamed(index, tuned)).collect();
            if reach.pending_items.is_empty() {
                return reach;
            }
        }
    }

    fn follow(&mut self) {
        while !self.pending_items.is_empty() || !self.pending_mentions.is_empty() {
            while let Some(index) = self.pending_items.pop() {
                self.add_item(index);
            }
            while let Some(mention) = self.pending_mentions.pop() {
                if self.seen.insert(mention.clone()) {
                    self.add_mention(mention);
                }
            }
        }
    }

    fn add_item(&mut self, index: usize) {
        let reading = self.reading;
        let outline = &reading.outline;
        // A struct may hold the host's handles beside what a kernel needs.
        let is_type =
            matches!(outline.items[index].category, Category::Class | Category::Alias | Category::Enum);
        if outline.host_evidence[index].is_some() && !is_type && !outline.is_tangled {
            return self.omitted.push(index);
        }
        if !self.items.insert(index) {
            return;
        }
        let item = &outline.items[index];
        self.pending_mentions.extend_from_slice(&outline.mentions[index]);
        let first_name = item.names.first().map(|&name| reading.text(name));
        if item.is_member {
            // The definition outside the class goes with the declaration within it.
            let name = first_name.unwrap_or_default().into();
            self.pending_mentions.push(Mention { name, manner: Manner::Member });
        }
        if item.category != Category::Class {
            return;
        }
        for &name in &item.names {
            self.pending_items.extend(outline.operators_on(reading.text(name)));
            self.pending_mentions.push(Mention { name: reading.text(name).into(), manner: Manner::Free });
        }
        for implicit in IMPLICIT {
            let is_for_device = |index: &&usize| outline.items[**index].category == Category::Function;
            let takes_class = |index: &&usize| {
                outline.mentions[**index].iter().any(|mention| Some(&*mention.name) == first_name)
            };
            self.pending_items
                .extend(outline.named(implicit).iter().filter(is_for_device).filter(takes_class));
        }
        for &member in &item.members {
            match self.name_that_calls(&outline.items[member]) {
                Some(name) if !self.names.contains(name) => {
                    self.waiting.entry(name).or_default().push(member)
                }
                _ if outline.host_evidence[member].is_some() => {}
                _ => self.pending_items.push(member),
            }
        }
    }

    /// The name of a member, unless it can be called without that.
    fn name_that_calls(&self, member: &Item) -> Option<&'a str> {
        let name = self.reading.text(*member.names.first()?);
        let is_virtual = member.has("virtual") || member.has("override") || member.has("final");
        let is_implicit = self.needs_all_members
            || member.category == Category::Operator
            || member.has_unknown_name
            || is_virtual
            || IMPLICIT.contains(&name);
        if is_implicit { None } else { Some(name) }
    }

    fn add_mention(&mut self, Mention { name, manner }: Mention) {
        let outline = &self.reading.outline;
        if is_pattern(&name) {
            return self.add_pattern(&name);
        }
        self.pending_items.extend(self.waiting.remove(&*name).unwrap_or_default());
        match manner {
            Manner::Member => _ = self.member_names.insert(name.clone()),
            Manner::Macro => self.add_macro(&name),
            Manner::Free => self.pending_items.extend(outline.named(&name)),
            Manner::Local => {
                let is_for_device = |index: &&usize| {
                    let item = &outline.items[**index];
                    match item.category {
                        Category::Kernel => false,
                        Category::Function | Category::Variable => {
                            item.space == Space::Device || item.is_constant()
                        }
                        _ => outline.host_evidence[**index].is_none(),
                    }
                };
                self.pending_items.extend(outline.named(&name).iter().filter(is_for_device));
            }
        }
        if manner == Manner::Free && may_call_methods(&name) {
            self.need_all_members();
        }
        self.names.insert(name);
    }

    fn need_all_members(&mut self) {
        self.needs_all_members = true;
        self.pending_items.extend(self.waiting.drain().flat_map(|(_, members)| members));
    }

    /// A pasted name leads to all that it may be, but for kernels.
    fn add_pattern(&mut self, pattern: &str) {
        let outline = &self.reading.outline;
        self.pastes |= is_open_pattern(pattern);
        self.need_all_members();
        for name in outline.names().filter(|name| fits_pattern(pattern, name)) {
            let is_needed = |index: &&usize| {
                let item = &outline.items[**index];
                item.category != Category::Kernel && outline.host_evidence[**index].is_none()
            };
            self.pending_items.extend(outline.named(name).iter().filter(is_needed));
            self.names.insert(name.clone());
            self.seen.insert(Mention { name: name.clone(), manner: Manner::Local });
        }
        for name in outline.macros.names().filter(|name| fits_pattern(pattern, name)) {
            self.pending_mentions.push(Mention { name: name.clone(), manner: Manner::Macro });
        }
    }

    fn add_macro(&mut self, name: &Arc<str>) {
        let reading = self.reading;
        for definition in reading.outline.macros.definitions(&reading.preprocessed.listing, name) {
            self.macros.insert(name.clone());
            let body = definition.body();
            let mut at = 0;
            while at < body.len() {
                let mut end = at + 1;
                while text_at(body, end) == "##" && end + 1 < body.len() {
                    end += 2;
                }
                let known_text =
                    |token: &Token<'a>| Some(token.text).filter(|text| !definition.has_parameter(text));
                let word = pattern_of(body[at..end].iter().step_by(2).map(known_text));
                let is_argument = end == at + 1 && is_pattern(&word);
                if body[at].kind == Kind::Word && !is_argument && !is_keyword(&word) {
                    let name = Arc::<str>::from(word);
                    for manner in [Manner::Free, Manner::Member, Manner::Macro] {
                        self.pending_mentions.push(Mention { name: name.clone(), manner });
                    }
                }
                at = end;
            }
        }
    }

    /// Whether an item that no name leads to matters to the code that is reached so far.
    fn needs_unnamed(&self, index: usize, tuned: &[&str]) -> bool {
        let outline = &self.reading.outline;
        let item = &outline.items[index];
        let mentions = &outline.mentions[index];
        let is_reached = |mention: &Mention| self.names.contains(&mention.name);
        match item.category {
            Category::UsingNamespace => self.needs_namespace(item),
            Category::Assertion => {
                mentions.is_empty()
                    || mentions.iter().any(|mention| is_reached(mention) || tuned.contains(&&*mention.name))
            }
            Category::Kernel => false,
            Category::Variable => item.space == Space::Device || item.is_constant(),
            Category::Opaque | Category::Operator => true,
            _ if item.has_unknown_name => true,
            // It specialises a library's template.
            _ => {
                self.needs_all_members
                    || mentions.iter().any(|mention| is_reached(mention) && outline.declares(&mention.name))
            }
        }
    }

    fn needs_namespace(&self, directive: &Item) -> bool {
        let reading = self.reading;
        let outline = &reading.outline;
        let mut path = Vec::from_iter(directive.qualifiers.iter().map(|&at| reading.text(at)));
        if let Some(&alias) = path.first().and_then(|first| outline.named(first).first()) {
            path.splice(..1, outline.mentions[alias].iter().map(|mention| &*mention.name));
        }
        let (Some(&outermost), Some(&innermost)) = (path.first(), path.last()) else { return false };
        if let Some(library) = Library::of_namespace(outermost) {
            return path.len() > 1 || library.may_declare_any(self.names.iter().map(|name| &**name));
        }
        let is_within = |&index: &usize| {
            let mut scopes = outline.scopes_around(&outline.items[index]);
            scopes.any(|scope| {
                let scope = &outline.scopes[scope];
                scope.opening.start < directive.tokens.start
                    && scope.names.iter().any(|name| **name == *innermost)
            })
        };
        outermost == "matog" || self.items.iter().any(is_within)
    }

    /// Whether the reached code may mean something at namespace scope by this name.
    pub fn uses(&self, name: &Arc<str>) -> bool {
        [Manner::Free, Manner::Local]
            .into_iter()
            .any(|manner| self.seen.contains(&Mention { name: name.clone(), manner }))
    }

    pub fn reached(&self) -> impl Iterator<Item = &'a Item> {
        self.items.iter().map(|&index| &self.reading.outline.items[index])
    }

    /// The tokens to compile, in order and with the namespaces around them.
    pub fn ranges(&self) -> Vec<Range<usize>> {
        let outline = &self.reading.outline;
        if outline.is_tangled {
            return Vec::from_iter(
                Some(0..self.reading.preprocessed.tokens.len()).filter(|all| !all.is_empty()),
            );
        }
        let mut ranges = Vec::new();
        let mut scopes = BTreeSet::new();
        for item in self.reached() {
            ranges.extend(outline.ranges(item, |_| true));
            scopes.extend(outline.scopes_around(item));
        }
        for scope in scopes.into_iter().map(|scope| &outline.scopes[scope]) {
            ranges.push(scope.opening.clone());
            ranges.extend(scope.closing.map(|closing| closing..closing + 1));
        }
        ranges.sort_by_key(|range| range.start);
        ranges
    }

    /// The names that the reached code uses, and that the source does not declare.
    pub fn foreign_names(&self) -> Vec<&str> {
        let outline = &self.reading.outline;
        let is_foreign = |mention: &&Mention| {
            // A `using` that names something of a library declares nothing new.
            let is_own = |&index: &usize| {
                let item = &outline.items[index];
                !item.has("using") || item.tokens.clone().any(|at| self.reading.text(at) == "=")
            };
            let is_library =
                Library::of_namespace(&mention.name).is_some_and(|library| !library.is_standard());
            let is_declared =
                outline.named(&mention.name).iter().any(is_own) || outline.has_namespace(&mention.name);
            mention.manner == Manner::Free && (is_library || !is_declared)
        };
        self.seen.iter().filter(is_foreign).map(|mention| &*mention.name).collect()
    }
}
