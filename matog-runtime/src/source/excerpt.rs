//! Writes out the part of a source that a kernel reaches, as one text that includes nothing.
//!
//! The text is the user's own, with the macros and the undecided conditionals that it depends on, and with `#line`
//! directives that lead the compiler's messages back to the user's files.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::ops::Range;

use super::preprocess::{Certainty, Expanded, Listing, Place, Role, fits_pattern, is_pattern};
use super::reach::Reach;
use super::reading::Reading;
use super::tokens::{Kind, tokenize};

/// A gap of up to this many lines is filled with empty ones, since not every place can take a directive.
const MAX_EMPTY_LINES: usize = 32;

#[derive(Default)]
struct Edit {
    before: String,
    replacement: Option<String>,
    after: String,
}

/// Changes to expanded tokens, by their indices. If a macro has made such a token, the excerpt has that macro's
/// expansion in place of its use.
#[derive(Default)]
pub(super) struct Edits(BTreeMap<usize, Edit>);

impl Edits {
    pub fn insert_before(&mut self, token: usize, text: &str) {
        self.0.entry(token).or_default().before.push_str(text);
    }

    pub fn replace(&mut self, token: usize, text: &str) {
        self.0.entry(token).or_default().replacement = Some(text.to_owned());
    }

    pub fn insert_after(&mut self, token: usize, text: &str) {
        self.0.entry(token).or_default().after.push_str(text);
    }
}

pub(super) struct Excerpt<'a> {
    reading: &'a Reading,
    /// The expanded tokens that it has, in order.
    tokens: Vec<Range<usize>>,
    /// The parts of the listing that it has, in order and disjoint.
    spans: Vec<Range<usize>>,
    /// All the words that it has, but for those that only pasting makes.
    pub words: HashSet<&'a str>,
    pub has_conditionals: bool,
}

/// Sorts ranges, and joins those that overlap or touch.
fn merged(mut ranges: Vec<Range<usize>>) -> Vec<Range<usize>> {
    ranges.sort_by_key(|range| range.start);
    let mut merged: Vec<Range<usize>> = Vec::new();
    for range in ranges {
        match merged.last_mut() {
            Some(last) if range.start <= last.end => last.end = last.end.max(range.end),
            _ => merged.push(range),
        }
    }
    merged
}

impl<'a> Excerpt<'a> {
    pub fn new(reach: &Reach<'a>) -> Self {
        let reading = reach.reading;
        let preprocessed = &reading.preprocessed;
        let listing = &preprocessed.listing;
        let tokens = merged(reach.ranges());
        let origin = |at: usize| &preprocessed.tokens[at].origin;
        let mut pending =
            Vec::from_iter(tokens.iter().map(|run| origin(run.start).start..origin(run.end - 1).end));
        let span_of = |&directive: &usize| listing.directives[directive].span.clone();
        pending.extend(listing.global_directives.iter().map(span_of));
        for name in &reach.macros {
            pending.extend(reading.outline.macros.directives(name).iter().map(span_of));
        }

        let mut spans = Vec::new();
        let mut words = HashSet::new();
        let mut conditionals = HashSet::new();
        while let Some(span) = pending.pop() {
            let mut enclosing = vec![listing.conditional_at(span.start)];
            for directive in &listing.directives[listing.directives_within(&span)] {
                if let Role::Conditional(number) = directive.role {
                    enclosing.push(Some(number));
                }
            }
            while let Some(next) = enclosing.pop() {
                if let Some(number) = next.filter(|&number| conditionals.insert(number)) {
                    pending.extend(listing.conditionals[number].directives.iter().map(span_of));
                    enclosing.push(listing.conditionals[number].parent);
                }
            }
            for word in words_in(reading, &span) {
                if words.insert(word) {
                    pending.extend(reading.outline.macros.directives(word).iter().map(span_of));
                }
            }
            spans.push(span);
        }
        let has_conditionals = !conditionals.is_empty();
        Self { reading, tokens, spans: merged(spans), words, has_conditionals }
    }

    /// Whether it defines a macro that pastes tokens.
    pub fn may_paste(&self) -> bool {
        self.spans.iter().any(|span| self.reading.preprocessed.listing.text[span.clone()].contains("##"))
    }

    pub fn text(&self, edits: &Edits) -> String {
        let mut writer = Writer::new(&self.reading.preprocessed.listing);
        let mut replacements = self.replacements(edits).into_iter().peekable();
        for span in &self.spans {
            let mut at = span.start;
            while let Some((replaced, text)) = replacements.next_if(|(replaced, _)| replaced.start < span.end)
            {
                writer.copy(at..replaced.start);
                writer.substitute(&replaced, &text);
                at = replaced.end;
            }
            writer.copy(at..span.end);
        }
        writer.text + "\n"
    }

    fn has_token(&self, at: usize) -> bool {
        let later = self.tokens.partition_point(|run| run.end <= at);
        self.tokens.get(later).is_some_and(|run| run.contains(&at))
    }

    /// The parts of the listing that change, in order, each with its new text.
    fn replacements(&self, edits: &Edits) -> Vec<(Range<usize>, String)> {
        let all = &self.reading.preprocessed.tokens;
        let edited = edits.0.keys().copied().filter(|&at| self.has_token(at));
        // A macro's use may also give declarations that are left out.
        let run_ends = self.tokens.iter().flat_map(|run| [run.start, run.end - 1]);
        let origins = BTreeSet::from_iter(edited.chain(run_ends).map(|at| all[at].origin.start));
        let mut replacements = Vec::new();
        for start in origins {
            let first = all.partition_point(|token| token.origin.start < start);
            let end = all.partition_point(|token| token.origin.start <= start);
            replacements
                .extend(self.replacement(first..end, edits).map(|text| (all[first].origin.clone(), text)));
        }
        replacements
    }

    /// The new text for the tokens of one origin, if they change.
    fn replacement(&self, range: Range<usize>, edits: &Edits) -> Option<String> {
        let all = &self.reading.preprocessed.tokens;
        let last = range.end - 1;
        let changes_inside = edits.0.range(range.clone()).any(|(&at, edit)| {
            edit.replacement.is_some()
                || at > range.start && !edit.before.is_empty()
                || at < last && !edit.after.is_empty()
        });
        let is_whole = range.clone().all(|at| self.has_token(at));
        if (changes_inside || !is_whole) && all[range.clone()].iter().all(can_be_written) {
            let mut parts = Vec::new();
            for at in range.filter(|&at| self.has_token(at)) {
                let own = &*all[at].lexeme.text;
                parts.push(match edits.0.get(&at) {
                    Some(edit) => {
                        [&edit.before, edit.replacement.as_deref().unwrap_or(own), &edit.after].concat()
                    }
                    None => own.to_owned(),
                });
            }
            return Some(parts.join(" "));
        }
        let before = edits.0.get(&range.start).map_or("", |edit| &edit.before);
        let after = edits.0.get(&last).map_or("", |edit| &edit.after);
        let written = &self.reading.preprocessed.listing.text[all[last].origin.clone()];
        (!before.is_empty() || !after.is_empty()).then(|| [before, written, after].concat())
    }
}

/// Whether the compiler takes the token's text for what the macro would have given.
fn can_be_written(token: &Expanded) -> bool {
    let lexeme = &token.lexeme;
    !token.is_from_macro
        || !matches!(lexeme.certainty, Certainty::Recursive | Certainty::Made) && !lexeme.is("#")
}

/// The words in a part of the listing, and the macros whose names it pastes together.
fn words_in<'a>(reading: &'a Reading, span: &Range<usize>) -> Vec<&'a str> {
    let preprocessed = &reading.preprocessed;
    let tokens = tokenize(&preprocessed.listing.text[span.clone()]);
    let mut words =
        Vec::from_iter(tokens.iter().filter(|token| token.kind == Kind::Word).map(|token| token.text));
    let first = preprocessed.pasted.partition_point(|(offset, _)| *offset < span.start);
    for (_, pasted) in preprocessed.pasted[first..].iter().take_while(|(offset, _)| *offset < span.end) {
        if is_pattern(pasted) {
            let names = reading.outline.macros.names().map(|name| &**name);
            words.extend(names.filter(|name| fits_pattern(pasted, name)));
        } else {
            words.push(pasted);
        }
    }
    words
}

/// Copies parts of a listing so that each line keeps its place.
struct Writer<'a> {
    listing: &'a Listing,
    text: String,
    /// Where the compiler takes the last line of the text to be, if that is known.
    place: Option<Place>,
    /// A `#line` lies in an undecided conditional, where the compiler may skip it.
    has_doubtful_marker: bool,
}

impl<'a> Writer<'a> {
    fn new(listing: &'a Listing) -> Self {
        Self { listing, text: String::new(), place: None, has_doubtful_marker: false }
    }

    fn is_at_line_start(&self) -> bool {
        self.text.is_empty() || self.text.ends_with('\n')
    }

    /// Goes to the line that an offset in the listing lies in.
    fn move_to(&mut self, offset: usize) {
        let (line_start, wanted) = self.listing.line_at(offset);
        let is_directive = !self.listing.directives_within(&(offset..offset + 1)).is_empty();
        let gap = match &self.place {
            Some(place) if place.file == wanted.file => wanted.line.checked_sub(place.line),
            _ => None,
        };
        match gap {
            Some(0) if !is_directive || self.is_at_line_start() => {}
            Some(lines @ 1..=MAX_EMPTY_LINES) => self.text.extend(std::iter::repeat_n('\n', lines)),
            _ => {
                if !self.is_at_line_start() {
                    self.text.push('\n');
                }
                self.text.push_str(&wanted.marker());
                self.has_doubtful_marker |= self.listing.conditional_at(offset).is_some();
            }
        }
        let skipped = &self.listing.text[*line_start..offset];
        if !self.is_at_line_start() {
            self.text.push(' ');
        } else if skipped.len() < 256 && skipped.trim().is_empty() {
            self.text.push_str(skipped);
        }
        self.place = Some(wanted.clone());
    }

    fn copy(&mut self, span: Range<usize>) {
        let mut offset = span.start;
        for line in self.listing.text[span].split_inclusive('\n') {
            self.move_to(offset);
            self.text.push_str(line);
            if let Some(place) = self.place.as_mut().filter(|_| line.ends_with('\n')) {
                place.line += 1;
            }
            if self.has_doubtful_marker && self.listing.has_conditional_within(&(offset..offset + 1)) {
                self.place = None;
                self.has_doubtful_marker = false;
            }
            offset += line.len();
        }
    }

    /// Writes other text in place of a part of the listing.
    fn substitute(&mut self, span: &Range<usize>, text: &str) {
        // The line is restored at once, since no directive may come between a macro's name and its arguments.
        for (index, line) in text.split('\n').enumerate() {
            if index > 0 {
                self.place = None;
            }
            self.move_to(span.start);
            self.text.push_str(line);
        }
    }
}
