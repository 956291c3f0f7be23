//! Finds a kernel among a source's items, and makes it a function that the generated entry can call.

use super::description::{Language, Source};
use super::excerpt::Edits;
use super::outline::{Category, Item};
use super::preprocess::Certainty;
use super::reach::Reach;
use super::reading::Reading;
use super::signature::{Signature, TemplateArguments};
use super::tokens::{Kind, is_identifier, skip_group, tokenize};
use crate::error::ensure;
use crate::{Error, ErrorKind, Result};

/// The name that a kernel is asked for by.
pub(super) struct KernelName<'a> {
    namespaces: Vec<&'a str>,
    pub short: &'a str,
    /// With their angle brackets, or empty.
    pub template_arguments: &'a str,
}

/// The declarations of one kernel. There are several if it has overloads, or a version for each branch of an `#if`.
pub(super) struct Declarations<'a> {
    pub reading: &'a Reading,
    /// Empty if a macro may hide the kernel.
    pub items: Vec<usize>,
    pub namespaces: Vec<String>,
}

impl<'a> KernelName<'a> {
    /// Checks that the name is a path with optional template arguments, since it goes into source.
    pub fn parse(name: &'a str) -> Result<Self> {
        let (path, template_arguments) = name.split_at(name.find('<').unwrap_or(name.len()));
        let in_arguments = |c: char| c.is_alphanumeric() || "_<>,: -*+".contains(c);
        ensure!(
            path.split("::").all(is_identifier)
                && template_arguments.chars().all(in_arguments)
                && (template_arguments.is_empty() || template_arguments.ends_with('>')),
            "a kernel's name is a C++ name, such as `drift` or `physics::sum<float>`"
        );
        let mut namespaces = Vec::from_iter(path.split("::"));
        let short = namespaces.pop().unwrap_or(path);
        Ok(Self { namespaces, short, template_arguments })
    }
}

fn namespaces_of<'a>(reading: &'a Reading, kernel: &Item) -> Vec<&'a str> {
    let mut namespaces = reading.outline.namespaces_around(kernel);
    namespaces.extend(kernel.qualifiers.iter().map(|&at| reading.text(at)));
    namespaces
}

/// A kernel's name with its namespaces.
fn path_of(reading: &Reading, kernel: &Item) -> Option<String> {
    let mut parts = namespaces_of(reading, kernel);
    parts.push(reading.text(*kernel.names.first().filter(|_| !kernel.has_unknown_name)?));
    Some(parts.join("::"))
}

/// A kernel that a source defines.
pub struct ListedKernel {
    /// With its namespaces.
    pub name: String,
    /// It can be built only with arguments in its name.
    pub is_template: bool,
}

fn listed(reading: &Reading) -> Vec<ListedKernel> {
    let mut kernels = Vec::<ListedKernel>::new();
    for item in
        reading.outline.items.iter().filter(|item| item.category == Category::Kernel && item.body.is_some())
    {
        let Some(name) = path_of(reading, item) else { continue };
        let is_template = item.template_parameters.is_some();
        match kernels.iter_mut().find(|known| known.name == name) {
            Some(known) => known.is_template &= is_template,
            None => kernels.push(ListedKernel { name, is_template }),
        }
    }
    kernels
}

/// The kernels that a source defines, in the order of its text.
pub fn list_kernels(source: &Source) -> Result<Vec<ListedKernel>> {
    Ok(listed(&*Reading::shared(source, &[])?))
}

impl<'a> Declarations<'a> {
    /// A name that is no kernel's whole path may leave out the outer namespaces.
    pub fn find(reading: &'a Reading, name: &KernelName) -> Self {
        let outline = &reading.outline;
        let path = |index: &usize| namespaces_of(reading, &outline.items[*index]);
        let mut items = outline.named(name.short).to_vec();
        items.retain(|index| outline.items[*index].category == Category::Kernel);
        if items.iter().any(|index| path(index) == name.namespaces) {
            items.retain(|index| path(index) == name.namespaces);
        } else {
            items.retain(|index| path(index).ends_with(&name.namespaces));
        }
        if items.iter().any(|index| path(index) != path(&items[0])) {
            items.clear();
        }
        let namespaces = items.first().map_or(name.namespaces.clone(), path);
        Self { reading, items, namespaces: namespaces.into_iter().map(str::to_owned).collect() }
    }

    pub fn definitions(&self) -> impl Iterator<Item = &'a Item> {
        self.items.iter().map(|&index| &self.reading.outline.items[index]).filter(|item| item.body.is_some())
    }

    /// Fails if the source certainly lacks the kernel, or it needs a launch that matog cannot make.
    pub fn check(&self, source: &Source) -> Result<()> {
        let outline = &self.reading.outline;
        if let Some(item) = self.definitions().find(|item| item.has("__cluster_dims__")) {
            let place = self.reading.place(item.tokens.start);
            let message =
                format!("{place}: matog cannot launch clusters of blocks, which `__cluster_dims__` asks for");
            return Err(Error::new(ErrorKind::Unsupported, message));
        }
        if self.definitions().next().is_some() || outline.is_tangled || !self.hidden().is_empty() {
            return Ok(());
        }
        let known = Vec::from_iter(listed(self.reading).into_iter().map(|kernel| kernel.name));
        let known = if known.is_empty() { "none".to_owned() } else { known.join(", ") };
        let keyword = if source.language() == Language::Cuda { "__global__" } else { "__kernel" };
        let mut message = format!("{} has no `{keyword}` function of that name; it has {known}", source.name);
        if let Some((header, place)) = self.reading.preprocessed.missing.first() {
            message += &format!("; `{header}`, which {place} includes, was not found");
        }
        Err(Error::invalid(message))
    }

    /// All that the kernel may need. `tuned` are the macros that the tuner defines.
    pub fn reach(&self, name: &KernelName, tuned: &[&str]) -> Reach<'a> {
        let arguments = tokenize(name.template_arguments);
        let mut names =
            Vec::from_iter(arguments.iter().filter(|token| token.kind == Kind::Word).map(|token| token.text));
        let mut roots = self.hidden();
        match self.reading.language {
            // A declaration of the kernel would name a function that no longer exists.
            Language::OpenCl => roots
                .extend(self.items.iter().filter(|&&index| self.reading.outline.items[index].body.is_some())),
            Language::Cuda => roots.extend(&self.items),
        }
        if self.items.is_empty() {
            names.push(name.short);
        }
        Reach::new(self.reading, &roots, &names, tuned)
    }

    /// The items that may define the kernel under a name that only the compiler can work out.
    fn hidden(&self) -> Vec<usize> {
        if self.definitions().next().is_some() {
            return Vec::new();
        }
        let outline = &self.reading.outline;
        let may_define = |index: &usize| {
            let item = &outline.items[*index];
            item.category == Category::Opaque || item.category == Category::Kernel && item.has_unknown_name
        };
        outline.unnamed.iter().copied().filter(may_define).collect()
    }

    /// Has the entry take over the kernel's `__launch_bounds__`. Returns whether it may have any.
    ///
    /// A macro is defined where the bounds are written, so that it is subject to the same conditionals.
    pub fn move_launch_bounds(
        &self,
        name: &KernelName,
        overload: Option<&Signature>,
        edits: &mut Edits,
    ) -> bool {
        let reading = self.reading;
        let mut has_bounds = false;
        let is_chosen =
            |item: &&Item| overload.is_none_or(|own| own.place == *reading.place(item.tokens.start));
        let items = self.items.iter().map(|&index| &reading.outline.items[index]);
        for item in items.filter(|item| item.body.is_none() || is_chosen(item)) {
            let arguments = TemplateArguments::new(reading, item, name.template_arguments);
            let head = reading
                .view(item.tokens.start..item.body.as_ref().map_or(item.tokens.end, |body| body.start));
            for (at, token) in head.iter().enumerate().filter(|(_, token)| self.gives_bounds(token.start)) {
                let is_called = head.get(at + 1).is_some_and(|next| next.text == "(");
                let bounds = &head[at..if is_called { skip_group(&head, at + 1) } else { at + 1 }];
                has_bounds = true;
                if bounds
                    .iter()
                    .all(|token| reading.preprocessed.tokens[token.start].lexeme.certainty != Certainty::Made)
                {
                    let bounds = arguments.substitute(bounds);
                    let definition =
                        format!("\n#undef MATOG_KERNEL_BOUNDS\n#define MATOG_KERNEL_BOUNDS {bounds}\n");
                    edits.insert_before(token.start, &definition);
                }
            }
        }
        has_bounds
    }

    /// Whether a token is `__launch_bounds__`, or an unknown macro for that and nothing else.
    fn gives_bounds(&self, at: usize) -> bool {
        let reading = self.reading;
        let lexeme = &reading.preprocessed.tokens[at].lexeme;
        if lexeme.certainty != Certainty::Unknown || lexeme.is("__launch_bounds__") {
            return lexeme.is("__launch_bounds__");
        }
        let definitions = reading.outline.macros.definitions(&reading.preprocessed.listing, &lexeme.text);
        let mut bodies = definitions.iter().map(|own| own.body()).filter(|body| !body.is_empty()).peekable();
        bodies.peek().is_some()
            && bodies.all(|body| body[0].text == "__launch_bounds__" && skip_group(body, 1) == body.len())
    }

    /// Gives an OpenCL kernel the entry's name and parameters, and its own as variables.
    pub fn make_entry(&self, edits: &mut Edits) {
        for item in self.definitions() {
            let (Some(&name), Some(parameters), Some(body)) =
                (item.names.first(), &item.parameters, &item.body)
            else {
                continue;
            };
            edits.replace(name, "matog_entry");
            edits.insert_after(parameters.start - 1, "MATOG_PARAMETERS");
            for at in parameters.clone() {
                edits.replace(at, "");
            }
            edits.insert_after(body.start - 1, " MATOG_ARGUMENTS");
        }
    }
}

/// Lets each reached kernel be an inline function and a template, which is what `__global__` and `auto` make it.
pub(super) fn allow_inlining(reach: &Reach, edits: &mut Edits) {
    let reading = reach.reading;
    let outline = &reading.outline;
    for kernel in reach.reached().filter(|item| item.category == Category::Kernel) {
        for at in kernel.tokens.start..kernel.names.first().copied().unwrap_or_default() {
            match reading.text(at) {
                "inline" | "__inline__" | "__forceinline__" | "__noinline__" => edits.replace(at, ""),
                "extern" | "\"C\"" => edits.replace(at, ""),
                _ => {}
            }
        }
        for scope in outline.scopes_around(kernel) {
            let linkage = outline.scopes[scope].opening.start + 1;
            if reading.text(linkage) == "\"C\"" {
                edits.replace(linkage, "\"C++\"");
            }
        }
    }
}
