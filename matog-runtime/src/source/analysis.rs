//! Gathers what code generation and the tuner need to know about one kernel of a source.

use std::borrow::Cow;
use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;

use super::description::{Files, Language, Source};
use super::excerpt::{Edits, Excerpt};
use super::kernels::{Declarations, KernelName, allow_inlining};
use super::libraries::needed_headers;
use super::omissions::Omissions;
use super::outline::{Category, Item, is_built_in_type};
use super::reach::Reach;
use super::reading::Reading;
use super::records::Records;
use super::relabelling::relabel;
use super::rewrite::{Options, SharedSite, rewrite};
use super::signature::{Binding, Parameter, Signature};
use super::specialisation::{Specialisations, signatures_of};
use super::subscripts::{self, Subscript};
use super::symbols::{self, Symbol};
use super::tokens::tokenize;
use super::usage::Usage;
use crate::Result;
use crate::error::ensure;
use crate::file::Digest;
use crate::layout::MAX_RANK;
use crate::schema::Type;

/// All that holds for every value of the kernel's parameters, and on every backend.
pub(crate) struct Analysis {
    /// The kernel's name without namespaces or template arguments.
    pub short_name: String,
    pub namespaces: Vec<String>,
    /// How the entry calls it.
    pub callee: String,
    /// One for each of its overloads. There is none if a macro hides any of them.
    pub signatures: Vec<Signature>,
    /// The one that launches take.
    overload: usize,
    pub has_launch_bounds: bool,
    /// What any variant may do.
    pub usage: Usage,
    pub specialisations: Specialisations,
    pub shared_sites: Vec<SharedSite>,
    /// Where its body takes elements of its `matog::Array`s.
    pub subscripts: Vec<Subscript>,
    /// The variables that it can reach.
    pub symbols: Vec<Symbol>,
    pub records: Records,
    /// Every name that it uses, and those that it uses as members.
    pub names: HashSet<Arc<str>>,
    pub member_names: HashSet<Arc<str>>,
    /// The member functions of its own structs that it may call.
    pub methods: BTreeSet<String>,
    /// It has functions that take a vector such as `float3`, beside others of that name for its own structs.
    pub overloads_on_vectors: bool,
    /// The headers of libraries that it needs, and the definitions of the macros that configure those.
    pub library_headers: Vec<String>,
    pub library_macros: Vec<String>,
    /// What it reaches, rewritten for the compiler.
    pub text: String,
    /// The same with the index variables as the kernel's first parameters, if no other code reads them.
    pub relabelled_text: Option<String>,
    /// Each changes with anything that it reaches, and not with a comment or a line's number. The second covers `text`.
    pub digest: Digest,
    pub code_digest: Digest,
    /// The headers that were read from a disk.
    pub files: Arc<Files>,
    pub omissions: Omissions,
}

impl Analysis {
    /// `tuned` has each macro that the tuner defines, with its default value. `overload` is an index into
    /// [`Self::signatures`].
    pub fn new(
        source: &Source,
        kernel: &str,
        tuned: &[(&str, i64)],
        overload: Option<usize>,
    ) -> Result<Self> {
        let name = KernelName::parse(kernel)?;
        let (tuned_names, defaults): (Vec<_>, Vec<_>) = tuned.iter().copied().unzip();
        let reading = &*Reading::shared(source, &tuned_names)?;
        let declarations = Declarations::find(reading, &name);
        declarations.check(source)?;
        let reach = declarations.reach(&name, &tuned_names);
        let excerpt = Excerpt::new(&reach);
        let plain = excerpt.text(&Edits::default());
        let usage = Usage::of(&reach);
        let specialisations = Specialisations::new(source, kernel, &tuned_names, &excerpt, &plain);
        let signatures = match specialisations.for_values(&defaults)? {
            Some(specialised) => specialised.signatures.clone(),
            None => signatures_of(&declarations, &name),
        };

        let mut edits = Edits::default();
        let chosen = overload.and_then(|index| signatures.get(index));
        let has_launch_bounds = declarations.move_launch_bounds(&name, chosen, &mut edits);
        let mut symbols = Vec::new();
        match source.language() {
            Language::Cuda => {
                allow_inlining(&reach, &mut edits);
                symbols = symbols::export(&reach, &mut edits);
            }
            Language::OpenCl => declarations.make_entry(&mut edits),
        }
        let mut parameters = signatures.iter().flat_map(|signature| &signature.parameters);
        let takes_arrays = parameters.any(|parameter| parameter.binding != Binding::Declared);
        let options = Options { language: source.language(), numbers: &tuned_names, takes_arrays };
        let (text, shared_sites) = rewrite(&excerpt.text(&edits), &options);
        for site in &shared_sites {
            ensure!(
                (1..=MAX_RANK).contains(&site.rank),
                "{}: the `matog::Shared` named `{}` needs 1 to {MAX_RANK} extents after its type",
                source.name,
                site.name
            );
        }

        let library_headers = needed_headers(&reading.preprocessed.library_headers, &reach.foreign_names());
        let mut relabelled_text = None;
        if source.language() == Language::Cuda
            && relabel(&declarations, &reach, &library_headers, &mut edits).is_some()
        {
            relabelled_text = Some(rewrite(&excerpt.text(&edits), &options).0);
        }
        let library_macros = reading.preprocessed.library_macros.clone();
        let names_lines = excerpt.words.contains("__LINE__");
        let path =
            String::from_iter(declarations.namespaces.iter().map(|namespace| format!("::{namespace}")));
        Ok(Self {
            short_name: name.short.to_owned(),
            callee: format!("{path}::{}{}", name.short, name.template_arguments),
            subscripts: subscripts_of(&declarations, &signatures),
            overload: overload.unwrap_or_default(),
            signatures,
            has_launch_bounds,
            usage,
            specialisations,
            shared_sites,
            symbols,
            records: Records::new(&reach),
            methods: methods(&reach),
            overloads_on_vectors: overloads_on_vectors(&reach),
            digest: Digest::of(&(digest_of_tokens(&plain, names_lines), &library_macros)),
            code_digest: digest_of_tokens(&text, names_lines),
            library_headers,
            library_macros,
            text,
            relabelled_text,
            files: reading.files.clone(),
            omissions: Omissions::new(&reach),
            namespaces: declarations.namespaces,
            names: reach.names,
            member_names: reach.member_names,
        })
    }

    /// `None` if a macro hides them.
    pub fn parameters(&self) -> Option<&[Parameter]> {
        Some(&self.signatures.get(self.overload)?.parameters)
    }

    pub fn parameter(&self, position: usize) -> Option<&Parameter> {
        self.parameters()?.get(position)
    }

    /// What the kernel has that is written for one block size.
    pub fn fixed_block_reason(&self) -> Option<&'static str> {
        if self.usage.barriers {
            Some("barriers")
        } else if self.usage.shared_memory {
            Some("shared memory")
        } else {
            self.has_launch_bounds.then_some("launch bounds")
        }
    }

    /// Those of the structs that a source declares with `uses` that the kernel names.
    pub fn used_types<'a>(&self, source: &'a Source) -> impl Iterator<Item = &'a Type> {
        source.uses.iter().filter(|ty| self.usage.pastes || self.names_a_struct_in(ty))
    }

    fn names_a_struct_in(&self, ty: &Type) -> bool {
        let is_named =
            |own: &str| self.names.iter().any(|name| name.trim_end_matches('_') == own.trim_end_matches('_'));
        match ty {
            Type::Scalar(_) => false,
            Type::Enum(enumeration) => {
                // OpenCL C knows a variant as `Phase_Gas`.
                let mut constants =
                    enumeration.variants.iter().map(|(variant, _)| format!("{}_{variant}", enumeration.name));
                is_named(&enumeration.name) || constants.any(|constant| is_named(&constant))
            }
            Type::Array(element, _) => self.names_a_struct_in(element),
            Type::Struct(record) => {
                is_named(record.short_name())
                    || record.library().is_some() && is_named(&record.name.replace("::", "_"))
                    || record.fields.iter().any(|(_, field)| self.names_a_struct_in(field))
            }
        }
    }

    /// What the variants with these values of the parameters do.
    #[inline]
    pub fn usage_with(&self, values: &[i64]) -> Cow<'_, Usage> {
        match self.specialisations.for_values(values) {
            Ok(Some(specialised)) => Cow::Owned(specialised.usage.clone()),
            _ => Cow::Borrowed(&self.usage),
        }
    }

    /// Fails if these values give the kernel other parameters than its defaults do. A launch would misname them.
    pub fn check_signature(&self, values: &[i64]) -> Result<()> {
        if let (Some(specialised), Some(own)) =
            (self.specialisations.for_values(values)?, self.signatures.get(self.overload))
        {
            ensure!(
                specialised.signatures.iter().any(|other| other.agrees_with(own)),
                "with these values of its parameters, it does not have the arguments that it has in {}",
                own.place
            );
        }
        Ok(())
    }
}

/// The names of all variables in a source that can be set.
pub(crate) fn declared_symbols(source: &Source) -> Result<Vec<Arc<str>>> {
    Ok(symbols::all_names(&*Reading::shared(source, &[])?))
}

/// A digest of a text without its comments and spaces. It has the numbers of the lines only if those matter.
fn digest_of_tokens(text: &str, has_lines: bool) -> Digest {
    let tokens = tokenize(text);
    let mut hashed = String::new();
    for part in tokens.chunk_by(|a, b| a.directive == b.directive) {
        let is_directive = part[0].directive.is_some();
        if is_directive && !has_lines && part.get(1).is_some_and(|keyword| keyword.text == "line") {
            continue;
        }
        for (index, token) in part.iter().enumerate() {
            // A space after a macro's name says that it takes no arguments.
            let is_attached = is_directive && index == 3 && part[2].span().end == token.start;
            hashed.push_str(if is_attached && token.text == "(" { "" } else { " " });
            hashed.push_str(token.text);
            if has_lines {
                hashed.push_str(&format!(" {}", token.line));
            }
        }
        if is_directive {
            hashed.push('\n');
        }
    }
    Digest::of_bytes(hashed.as_bytes())
}

/// There are none if the kernel has several definitions.
fn subscripts_of(declarations: &Declarations, signatures: &[Signature]) -> Vec<Subscript> {
    let bodies = Vec::from_iter(declarations.definitions().filter_map(|definition| definition.body.clone()));
    let ([body], [signature]) = (&bodies[..], signatures) else { return Vec::new() };
    let arrays = signature.parameters.iter().filter(|parameter| parameter.binding != Binding::Declared);
    let names = Vec::from_iter(arrays.map(|parameter| &*parameter.name));
    if names.is_empty() {
        Vec::new()
    } else {
        subscripts::find(&declarations.reading.view(body.clone()), &names)
    }
}

fn methods(reach: &Reach) -> BTreeSet<String> {
    let is_method = |item: &&Item| {
        let has_return_type = item.specifiers.iter().filter(|word| !word.starts_with("__")).count() > 1;
        item.is_member && item.category == Category::Function && has_return_type && !item.has_unknown_name
    };
    let names = reach.reached().filter(is_method).filter_map(|method| method.names.first());
    names.map(|&name| reach.reading.text(name).to_owned()).collect()
}

fn overloads_on_vectors(reach: &Reach) -> bool {
    let reading = reach.reading;
    let takes = |item: &Item, is_wanted: &dyn Fn(&str) -> bool| {
        item.parameters.clone().unwrap_or_default().any(|at| is_wanted(reading.text(at)))
    };
    let is_vector = |word: &str| is_built_in_type(word) && word.ends_with(['2', '3', '4']);
    let is_class = |word: &str| {
        reading
            .outline
            .named(word)
            .iter()
            .any(|&index| reading.outline.items[index].category == Category::Class)
    };
    let name = |item: &Item| item.names.first().map(|&at| (reading.text(at), reading.text(at + 1)));
    let mut on_vectors = HashSet::new();
    let mut on_structs = HashSet::new();
    for item in reach.reached().filter(|item| item.category != Category::Kernel) {
        if takes(item, &is_vector) {
            on_vectors.insert(name(item));
        }
        // A constructor is an overload of the one that copies.
        let is_constructor = name(item).is_some_and(|(name, _)| item.is_member && is_class(name));
        // A name with a capital that the file does not declare is probably a derived struct.
        let is_struct = |word: &str| {
            is_class(word) || word.starts_with(char::is_uppercase) && !reading.outline.declares(word)
        };
        if is_constructor || takes(item, &is_struct) {
            on_structs.insert(name(item));
        }
    }
    !on_vectors.is_disjoint(&on_structs)
}
