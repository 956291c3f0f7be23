//! A declaration, and the scopes around it.

use std::ops::Range;
use std::sync::Arc;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) enum Category {
    Kernel,
    Function,
    Operator,
    #[default]
    Variable,
    /// It defines a struct, a class or a union, and may also declare aliases or variables of it.
    Class,
    Enum,
    /// A `typedef`, a `using`, a concept, another name for a namespace, or a class that is only declared.
    Alias,
    UsingNamespace,
    Assertion,
    /// The use of an unknown macro, or a pragma, that may declare or change anything.
    Opaque,
    /// Nothing can need it, as with an explicit instantiation.
    Needless,
}

/// Where code runs, or a variable lives.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) enum Space {
    Device,
    /// It is `__host__`, and not `__device__`.
    Host,
    /// nvcc would take it for host code, but matog lets a kernel use it.
    #[default]
    Unstated,
}

/// A declaration at namespace scope, or a member function. All positions are indices of expanded tokens.
#[derive(Debug, Default)]
pub(crate) struct Item {
    pub tokens: Range<usize>,
    pub category: Category,
    pub space: Space,
    /// The names that it declares.
    pub names: Vec<usize>,
    /// The names before its own, as `A` is in `void A::f()`.
    pub qualifiers: Vec<usize>,
    /// A macro hides its name.
    pub has_unknown_name: bool,
    /// The parameters of its template, without the angle brackets.
    pub template_parameters: Option<Range<usize>>,
    /// A function's parameters, without the brackets.
    pub parameters: Option<Range<usize>>,
    /// The body of a function, a class or an enum, without the braces.
    pub body: Option<Range<usize>>,
    /// Its words outside brackets and initialisers, and those that the unknown macros among them may stand for.
    pub specifiers: Vec<Arc<str>>,
    pub scope: Option<usize>,
    /// For a class, the member functions within it, and then the members that are defined outside it.
    pub members: Vec<usize>,
    pub is_member: bool,
}

impl Item {
    pub fn has(&self, specifier: &str) -> bool {
        self.specifiers.iter().any(|own| **own == *specifier)
    }

    pub fn is_constant(&self) -> bool {
        self.has("const") || self.has("constexpr")
    }
}

/// A namespace, or a block such as `extern "C" { .. }`.
#[derive(Debug)]
pub(crate) struct Scope {
    /// Its tokens up to and including the brace.
    pub opening: Range<usize>,
    pub closing: Option<usize>,
    /// Empty if its names are also those of the scope around it.
    pub names: Vec<Arc<str>>,
    pub parent: Option<usize>,
}
