//! The structs that a kernel's own files declare, as far as their tokens tell.
//!
//! The compiler checks them against the Rust structs. This adds what it cannot say: the names of the fields.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use super::outline::{Category, Item, Parser, is_built_in_type, is_keyword};
use super::preprocess::{Lexeme, evaluate};
use super::reach::Reach;
use super::reading::Reading;
use super::tokens::{Kind, Token, skip_group};
use crate::schema::{Scalar, Struct, Type};

/// How many aliases and nested structs are followed.
const MAX_DEPTH: usize = 16;

/// Words in a type that change nothing about its values.
const IGNORED: [&str; 13] = [
    "const",
    "volatile",
    "struct",
    "class",
    "enum",
    "typedef",
    "typename",
    "mutable",
    "__restrict__",
    "__restrict",
    "__grid_constant__",
    "std",
    "::",
];

/// A type as it is written.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Spelling {
    /// The words of the type that any pointers and arrays are of, such as `unsigned` and `int`.
    pub words: Vec<String>,
    /// How many `*` it has.
    pub pointers: usize,
    /// The length of each array, where that is a plain number.
    pub(super) extents: Vec<Option<usize>>,
    /// The alignment that an attribute asks for, or 0.
    pub(super) align: usize,
}

impl Spelling {
    /// From the tokens of a declaration without its name.
    pub(super) fn new(tokens: &[Token]) -> Self {
        let mut spelling = Self::default();
        let mut at = 0;
        while let Some(token) = tokens.get(at) {
            let mut next = at + 1;
            match token.text {
                "*" => spelling.pointers += 1,
                "[" => {
                    next = skip_group(tokens, at);
                    spelling.extents.push(constant(&tokens[at + 1..(next - 1).max(at + 1)]));
                }
                "alignas" | "__align__" | "__attribute__" => {
                    next = skip_group(tokens, at + 1);
                    spelling.align =
                        spelling.align.max(stated_alignment(&tokens[at..next.min(tokens.len())]));
                }
                "(" | ")" | "&" => {}
                word if IGNORED.contains(&word) => {}
                _ if tokens.get(next).is_some_and(|next| next.text == "::") => {}
                word => spelling.words.push(word.to_owned()),
            }
            at = next;
        }
        spelling
    }

    /// Whether a parameter of this type takes an address.
    pub fn is_address(&self) -> bool {
        self.pointers > 0 || !self.extents.is_empty()
    }

    /// The scalar that its words name.
    pub fn scalar(&self) -> Option<Scalar> {
        let has = |word: &str| self.words.iter().any(|own| own == word);
        let integer = |signed, unsigned| Some(if has("unsigned") { unsigned } else { signed });
        match &Vec::from_iter(self.words.iter().map(String::as_str))[..] {
            [word] if let Some(scalar) = named_scalar(word) => Some(scalar),
            [] => None,
            words
                if !words.iter().all(|word| is_keyword(word))
                    || has("void")
                    || has("double")
                    || has("auto") =>
            {
                None
            }
            _ if has("char") => integer(Scalar::I8, Scalar::U8),
            _ if has("short") => integer(Scalar::I16, Scalar::U16),
            words if cfg!(windows) && words.iter().filter(|word| **word == "long").count() == 1 => {
                integer(Scalar::I32, Scalar::U32)
            }
            _ if has("long") => integer(Scalar::I64, Scalar::U64),
            _ => integer(Scalar::I32, Scalar::U32),
        }
    }

    /// The scalar and the length of a vector such as `float4`.
    pub(super) fn vector(&self) -> Option<(Scalar, usize)> {
        let [word] = &self.words[..] else { return None };
        let (stem, lanes) = word.split_at_checked(word.len() - 1).filter(|_| is_built_in_type(word))?;
        let scalar = match stem {
            "char" => Scalar::I8,
            "short" => Scalar::I16,
            "int" => Scalar::I32,
            "long" if cfg!(windows) => Scalar::I32,
            "long" | "longlong" => Scalar::I64,
            "dim" => Scalar::U32,
            "ulonglong" => Scalar::U64,
            _ => named_scalar(stem)?,
        };
        Some((scalar, lanes.parse().ok()?))
    }
}

/// Whether a Rust field has the name of a C++ one. C++ adds an underscore to a reserved name, and before a number.
pub(crate) fn is_same_name(rust: &str, cpp: &str) -> bool {
    rust == cpp
        || cpp.strip_suffix('_') == Some(rust)
        || cpp.strip_prefix('_') == Some(rust) && rust.parse::<u32>().is_ok()
}

fn named_scalar(word: &str) -> Option<Scalar> {
    Some(match word {
        "bool" => Scalar::Bool,
        "float" => Scalar::F32,
        "double" => Scalar::F64,
        "int8_t" => Scalar::I8,
        "int16_t" => Scalar::I16,
        "int32_t" => Scalar::I32,
        "int64_t" | "ptrdiff_t" | "intptr_t" => Scalar::I64,
        "uint8_t" | "uchar" => Scalar::U8,
        "uint16_t" | "ushort" => Scalar::U16,
        "uint32_t" | "uint" => Scalar::U32,
        "ulong" if cfg!(windows) => Scalar::U32,
        "uint64_t" | "ulong" | "size_t" | "uintptr_t" => Scalar::U64,
        "half" | "__half" => Scalar::F16,
        "nv_bfloat16" | "__nv_bfloat16" => Scalar::Bf16,
        _ => return None,
    })
}

/// The greatest alignment that an attribute among the tokens asks for, or 0.
fn stated_alignment(tokens: &[Token]) -> usize {
    let is_attribute = |word: &str| matches!(word, "alignas" | "__align__" | "aligned" | "__aligned__");
    let openings =
        (1..tokens.len()).filter(|&at| tokens[at].text == "(" && is_attribute(tokens[at - 1].text));
    openings.filter_map(|at| constant(tokens.get(at..skip_group(tokens, at))?)).max().unwrap_or(0)
}

/// The value of an expression that has only numbers.
fn constant(tokens: &[Token]) -> Option<usize> {
    if tokens.iter().any(|token| token.kind == Kind::Word) {
        return None;
    }
    evaluate(&Lexeme::all(tokens), &|_| None)?.try_into().ok()
}

#[derive(Clone, Debug)]
pub(crate) struct Field {
    pub name: String,
    pub ty: Spelling,
}

#[derive(Clone, Debug)]
enum Declared {
    Alias(Spelling),
    /// Its fields, and the alignment that an attribute asks for.
    Struct(Vec<Field>, usize),
    /// An enum whose values are `int`.
    Enum,
    /// A type whose tokens do not tell its fields, or one of several with the same name.
    Other,
}

/// An enum that a kernel's file declares.
#[derive(Debug)]
pub(crate) struct OwnEnum {
    /// Its name with its namespaces, as in `::physics::Phase`.
    pub path: String,
    /// Whether it is an `enum class`.
    pub is_scoped: bool,
    /// The integer that holds it, if the enum can be declared ahead of the file's text. For that, the integer must
    /// be fixed, and the enum must be in the global namespace.
    base: Option<Spelling>,
}

impl OwnEnum {
    fn new(reading: &Reading, item: &Item, name: &str) -> Self {
        let namespaces = reading.outline.namespaces_around(item);
        let path = String::from_iter(namespaces.into_iter().chain([name]).map(|part| format!("::{part}")));
        let head = reading
            .view(item.tokens.start..item.body.as_ref().map_or(item.tokens.end, |body| body.start - 1));
        let is_scoped = head.iter().any(|token| matches!(token.text, "class" | "struct"));
        let base = match head.iter().position(|token| token.text == ":") {
            Some(colon) => Some(Spelling::new(&head[colon + 1..])),
            None => is_scoped.then(|| Spelling { words: vec!["int".to_owned()], ..Spelling::default() }),
        };
        let is_global_tag = item.scope.is_none() && head.iter().any(|token| token.text == name);
        Self { path, is_scoped, base: base.filter(|_| is_global_tag) }
    }
}

/// The types that the reached code declares, by their names without namespaces.
#[derive(Debug, Default)]
pub(crate) struct Records {
    types: HashMap<String, Declared>,
    /// A name that several enums have has `None`.
    enums: HashMap<String, Option<OwnEnum>>,
}

impl Records {
    pub(super) fn new(reach: &Reach) -> Self {
        let reading = reach.reading;
        let mut records = Self::default();
        for item in reach.reached() {
            let names = item.names.iter().map(|&at| (at, reading.text(at)));
            match item.category {
                Category::Class => {
                    let body = item.body.clone().unwrap_or(item.tokens.clone());
                    let outside = [item.tokens.start..body.start, body.end..item.tokens.end];
                    let [before, after] = outside.map(|range| stated_alignment(&reading.view(range)));
                    let own = fields(reading, item)
                        .map_or(Declared::Other, |fields| Declared::Struct(fields, before.max(after)));
                    let body_start = item.body.as_ref().map_or(0, |body| body.start);
                    let mut added = Vec::new();
                    for (at, name) in names.filter(|(at, _)| *at < body_start || item.has("typedef")) {
                        let is_plain = reading.text(at - 1) != "*" && reading.text(at + 1) != "[";
                        if !added.contains(&name) {
                            records.add(name, if is_plain { own.clone() } else { Declared::Other });
                        }
                        added.push(name);
                    }
                }
                Category::Enum => {
                    let body = item.body.clone().unwrap_or_default();
                    let has_base = (item.tokens.start..body.start).any(|at| reading.text(at) == ":");
                    let outside = names.filter(|(at, _)| !body.contains(at));
                    for name in BTreeSet::from_iter(outside.map(|(_, name)| name)) {
                        records
                            .types
                            .insert(name.to_owned(), if has_base { Declared::Other } else { Declared::Enum });
                        let is_first = !records.enums.contains_key(name);
                        records
                            .enums
                            .insert(name.to_owned(), is_first.then(|| OwnEnum::new(reading, item, name)));
                    }
                }
                Category::Alias => {
                    for (name, ty) in aliases(reading, item) {
                        // `struct A;` and `typedef struct A A;` say nothing new.
                        if !ty.words.is_empty() && ty.words != [name] {
                            let is_template = item.template_parameters.is_some();
                            records
                                .add(name, if is_template { Declared::Other } else { Declared::Alias(ty) });
                        }
                    }
                }
                _ => {}
            }
        }
        records
    }

    fn add(&mut self, name: &str, declared: Declared) {
        let declared = match (self.types.get(name), declared) {
            (None, declared) => declared,
            (Some(Declared::Alias(known)), Declared::Alias(again)) if *known == again => return,
            _ => Declared::Other,
        };
        self.types.insert(name.to_owned(), declared);
    }

    pub fn declares(&self, name: &str) -> bool {
        self.types.contains_key(name)
    }

    /// The enum of this name, if there is exactly one.
    pub fn own_enum(&self, name: &str) -> Option<&OwnEnum> {
        self.enums.get(name)?.as_ref()
    }

    /// The integer that holds an enum, with no alias in it, if the enum can be declared ahead of the file's text.
    pub fn base_of(&self, own: &OwnEnum) -> Option<Spelling> {
        Some(self.resolve(own.base.as_ref()?))
    }

    /// The same type, with no alias in it.
    pub fn resolve(&self, ty: &Spelling) -> Spelling {
        let mut resolved = ty.clone();
        for _ in 0..MAX_DEPTH {
            let Some(Declared::Alias(meaning)) = self.declared(&resolved) else { break };
            resolved.words.clone_from(&meaning.words);
            resolved.pointers += meaning.pointers;
            resolved.align = resolved.align.max(meaning.align);
            resolved.extents.extend(&meaning.extents);
        }
        resolved
    }

    fn declared(&self, ty: &Spelling) -> Option<&Declared> {
        let [name] = &ty.words[..] else { return None };
        self.types.get(name)
    }

    /// The name and the fields of the struct that a type is, points to or is an array of.
    pub fn fields(&self, ty: &Spelling) -> Option<(&str, &[Field])> {
        match self.types.get_key_value(self.resolve(ty).words.first()?)? {
            (name, Declared::Struct(fields, _)) => Some((name, fields)),
            _ => None,
        }
    }

    /// The alignment that a struct's own attribute asks for, or 0.
    pub(super) fn stated_alignment(&self, ty: &Spelling) -> usize {
        match self.declared(ty) {
            Some(Declared::Struct(_, align)) => *align,
            _ => 0,
        }
    }

    /// What a Rust type with the same fields would be.
    pub fn rust_type(&self, ty: &Spelling) -> Option<Type> {
        self.rust_type_within(ty, MAX_DEPTH, &mut 4096)
    }

    fn rust_type_within(&self, ty: &Spelling, depth: usize, fields_left: &mut usize) -> Option<Type> {
        let resolved = self.resolve(ty);
        let mut rust = match self.declared(&resolved) {
            _ if resolved.pointers > 0 => Type::Scalar(Scalar::U64),
            Some(Declared::Enum) => Type::Scalar(Scalar::I32),
            Some(Declared::Struct(declared, _)) => {
                *fields_left = fields_left.checked_sub(declared.len())?;
                let mut fields = Vec::new();
                for field in declared {
                    let ty = self.rust_type_within(&field.ty, depth.checked_sub(1)?, fields_left)?;
                    fields.push((field.name.clone(), ty));
                }
                Type::Struct(Arc::new(Struct {
                    name: resolved.words[0].clone(),
                    arguments: Vec::new(),
                    fields,
                }))
            }
            Some(_) => return None,
            None => match resolved.vector() {
                Some((scalar, lanes)) => Type::Array(Box::new(Type::Scalar(scalar)), lanes),
                None => Type::Scalar(resolved.scalar()?),
            },
        };
        for extent in resolved.extents.iter().rev() {
            rust = Type::Array(Box::new(rust), (*extent)?);
        }
        Some(rust)
    }
}

/// The type that a declaration gives each of its names. `names` are indices into `tokens`.
fn declarators<'a>(tokens: &[Token<'a>], names: &[usize]) -> Vec<(&'a str, Spelling)> {
    let Some(&first) = names.first() else { return Vec::new() };
    let base_len = tokens[..first].iter().position(|token| token.text == "*").unwrap_or(first);
    let mut declarators = Vec::new();
    for &name in names {
        let start = match tokens[..name].iter().rposition(|token| token.text == ",") {
            Some(comma) if name != first => comma + 1,
            _ => base_len,
        };
        let mut end = name + 1;
        while tokens.get(end).is_some_and(|token| token.text == "[") {
            end = skip_group(tokens, end);
        }
        while tokens
            .get(end)
            .is_some_and(|token| matches!(token.text, "__attribute__" | "alignas" | "__align__"))
        {
            end = skip_group(tokens, end + 1).min(tokens.len());
        }
        let own = [&tokens[..base_len], &tokens[start..name], &tokens[name + 1..end]].concat();
        declarators.push((tokens[name].text, Spelling::new(&own)));
    }
    declarators
}

fn aliases<'a>(reading: &'a Reading, item: &Item) -> Vec<(&'a str, Spelling)> {
    let tokens = reading.view(item.tokens.clone());
    let names = Vec::from_iter(item.names.iter().map(|at| at - item.tokens.start));
    match (&names[..], tokens.iter().position(|token| token.text == "=")) {
        ([name], Some(sign)) if item.has("using") => {
            vec![(tokens[*name].text, Spelling::new(&tokens[sign + 1..(tokens.len() - 1).max(sign + 1)]))]
        }
        _ if item.has("typedef") => declarators(&tokens, &names),
        _ => Vec::new(),
    }
}

/// The data members of a plain struct. It is not plain if it has a base, a union or a bit field, is a template, or
/// depends on a conditional or a macro that is unknown.
fn fields(reading: &Reading, class: &Item) -> Option<Vec<Field>> {
    let preprocessed = &reading.preprocessed;
    let body = class.body.clone()?;
    let has_base = (class.tokens.start..body.start).any(|at| reading.text(at) == ":");
    if has_base || class.has("union") || class.template_parameters.is_some() {
        return None;
    }
    let tokens = reading.view(body.clone());
    let mut parser = Parser::new(preprocessed, &reading.outline.macros, reading.language, &tokens);
    let enclosing = |at: usize| preprocessed.listing.conditional_at(preprocessed.tokens[at].origin.start);
    let mut fields = Vec::new();
    for member in parser.members(0..tokens.len()) {
        let own = &tokens[member.tokens.clone()];
        let is_bit_field = own.iter().any(|token| token.text == ":");
        let is_conditional = enclosing(own[0].start) != enclosing(body.start - 1);
        match member.category {
            Category::Variable if member.has("static") || member.has("friend") => {}
            Category::Variable if !is_bit_field && !is_conditional && !member.has_unknown_name => {
                let names = Vec::from_iter(member.names.iter().map(|at| at - member.tokens.start));
                for (name, ty) in declarators(own, &names) {
                    fields.push(Field { name: name.to_owned(), ty });
                }
            }
            Category::Variable | Category::Class | Category::Enum | Category::Opaque => return None,
            _ => {}
        }
    }
    Some(fields)
}
