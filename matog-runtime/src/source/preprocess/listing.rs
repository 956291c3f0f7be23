//! The text that the preprocessor has read: its files in the order of their inclusion, as they were written, without
//! the branches that are never taken.

use std::fmt::{self, Display};
use std::ops::Range;
use std::sync::Arc;

/// A line of a user's file.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Place {
    pub file: Arc<str>,
    pub line: usize,
}

impl Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}:{}", self.file, self.line)
    }
}

impl Place {
    /// The directive that makes the next line this one, whatever characters the file's name has.
    pub fn marker(&self) -> String {
        let name = self.file.replace(char::is_control, " ").replace('\\', "\\\\").replace('"', "\\\"");
        format!("#line {} \"{name}\"\n", self.line)
    }
}

/// What a directive is there for.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Role {
    /// It defines this macro, or undefines it.
    Macro(Arc<str>),
    /// It starts a branch of the undecided conditional of this number, or ends the last.
    Conditional(usize),
    /// It applies to the code that follows it directly, as `#pragma unroll` does.
    Local,
    /// It applies to the whole file, as `#pragma pack` and `#error` do.
    Global,
}

#[derive(Debug)]
pub(crate) struct Directive {
    /// Its whole line in the listing.
    pub span: Range<usize>,
    pub role: Role,
}

/// An undecided conditional.
#[derive(Debug, Default)]
pub(crate) struct Conditional {
    /// The indices of its directives.
    pub directives: Vec<usize>,
    /// The one that it lies in.
    pub parent: Option<usize>,
}

#[derive(Default)]
pub(crate) struct Listing {
    pub text: String,
    /// The offset at which each line starts, and where it comes from.
    lines: Vec<(usize, Place)>,
    /// In the order of the text. Includes and decided conditionals are not among them.
    pub directives: Vec<Directive>,
    /// The indices of those that are [global](Role::Global).
    pub global_directives: Vec<usize>,
    pub conditionals: Vec<Conditional>,
    /// From each offset on, the innermost conditional that is open.
    nesting: Vec<(usize, Option<usize>)>,
}

impl Listing {
    /// Adds lines that start at this place, and returns their offset.
    pub(super) fn append(&mut self, text: &str, mut place: Place) -> usize {
        let start = self.text.len();
        for line in text.split('\n') {
            self.lines.push((self.text.len(), place.clone()));
            self.text.push_str(line);
            self.text.push('\n');
            place.line += 1;
        }
        start
    }

    pub(super) fn append_directive(&mut self, text: &str, place: Place, role: Role) {
        let start = self.append(text, place);
        match role {
            Role::Conditional(number) => self.conditionals[number].directives.push(self.directives.len()),
            Role::Global => self.global_directives.push(self.directives.len()),
            _ => {}
        }
        self.directives.push(Directive { span: start..self.text.len(), role });
    }

    /// Starts a conditional, and returns its number.
    pub(super) fn open_conditional(&mut self) -> usize {
        let number = self.conditionals.len();
        let parent = self.conditional_at(self.text.len());
        self.conditionals.push(Conditional { directives: Vec::new(), parent });
        self.nesting.push((self.text.len(), Some(number)));
        number
    }

    pub(super) fn close_conditional(&mut self, number: usize) {
        self.nesting.push((self.text.len(), self.conditionals[number].parent));
    }

    /// The innermost conditional that an offset lies in.
    pub fn conditional_at(&self, offset: usize) -> Option<usize> {
        let changes = self.nesting.partition_point(|(start, _)| *start <= offset);
        self.nesting[..changes].last()?.1
    }

    /// The start of the line that an offset lies in, and its place.
    pub fn line_at(&self, offset: usize) -> &(usize, Place) {
        &self.lines[self.lines.partition_point(|(start, _)| *start <= offset) - 1]
    }

    pub fn place(&self, offset: usize) -> &Place {
        &self.line_at(offset).1
    }

    pub fn has_conditional_within(&self, span: &Range<usize>) -> bool {
        let directives = &self.directives[self.directives_within(span)];
        directives.iter().any(|directive| matches!(directive.role, Role::Conditional(_)))
    }

    /// The indices of the directives that start within a span.
    pub fn directives_within(&self, span: &Range<usize>) -> Range<usize> {
        let first_from = |offset| self.directives.partition_point(|directive| directive.span.start < offset);
        first_from(span.start)..first_from(span.end)
    }
}
