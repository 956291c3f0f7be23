//! Checks a source, and gathers what code generation needs to know about one kernel in it.

use super::operands::Names;
use super::outline::{Item, Outline};
use super::rewrite::{Edits, SharedSite, rewrite};
use super::symbols::{Statement, Symbol, statements};
use super::tokens::{Kind, Token, is_identifier, skip_group, split_list, tokenize};
use super::usage::Usage;
use super::{Language, Source};
use crate::error::ensure;
use crate::layout::MAX_RANK;
use crate::{Error, Result};

/// Options that would let code past the analysis, the cache's key and the capture.
const HIDDEN_INPUTS: [&str; 10] = [
    "-D",
    "-U",
    "-I",
    "-include",
    "--define",
    "--undefine",
    "--include",
    "--pre-include",
    "-use-pch",
    "--use-pch",
];

/// A parameter of the kernel, as the user wrote it.
#[derive(Debug)]
pub(crate) struct Parameter {
    pub name: String,
    pub text: String,
    /// `file:line`.
    pub place: String,
}

impl Parameter {
    /// Whether it has any of these tokens.
    pub fn has(&self, texts: &[&str]) -> bool {
        tokenize(&self.text).iter().any(|token| texts.contains(&token.text))
    }

    /// Whether it points to OpenCL's local memory, which a launch gives no argument for.
    pub fn is_local(&self) -> bool {
        self.has(&["__local", "local"]) && self.has(&["*"]) && self.name != "local"
    }
}

#[derive(Debug)]
pub(crate) struct Analysis {
    /// The kernel's name without namespaces or template arguments.
    pub short_name: String,
    /// Any [local](Parameter::is_local) ones come last. `None` if a macro hides the kernel's declaration.
    pub parameters: Option<Vec<Parameter>>,
    /// The arguments of its `__launch_bounds__`.
    pub launch_bounds: Option<String>,
    pub usage: Usage,
    /// Every shared array in the source, and whether this kernel can reach it.
    pub shared_sites: Vec<(SharedSite, bool)>,
    /// The variables that this kernel can reach.
    pub symbols: Vec<Symbol>,
    /// The source names a 16-bit float.
    pub names_half: bool,
    /// The source and its headers, rewritten for the compiler.
    pub text: String,
    pub headers: Vec<(String, String)>,
}

impl Analysis {
    /// `tuned` are the macros that the tuner defines.
    pub fn new(source: &Source, kernel: &str, tuned: &[&str]) -> Result<Self> {
        check(source)?;
        let short_name = short_name(kernel)?;
        let defines: String =
            source.defines.iter().map(|(name, value)| format!("#define {name} {value}\n")).collect();
        let mut files = vec![(&*source.name, &*source.text), ("<defines>", &defines)];
        files.extend(source.headers.iter().map(|(name, text)| (&**name, &**text)));
        for (file, text) in &files {
            check_includes(file, text)?;
        }

        let outline = Outline::new(files.iter().copied());
        let found = outline.kernels().find(|(name, _)| *name == short_name).map(|(_, item)| item);
        if found.is_none() && !outline.may_hide_kernels() {
            let known: Vec<_> = outline.kernels().map(|(name, _)| name).collect();
            let known = if known.is_empty() { "none".to_owned() } else { known.join(", ") };
            return Err(Error::invalid(format_args!(
                "{} has no `{}` function of that name; it has {known}",
                source.name,
                if source.language() == Language::Cuda { "__global__" } else { "__kernel" }
            )));
        }
        let reachable = outline.reachable(short_name);
        let text_of =
            |item: &Item| files.iter().find(|(name, _)| *name == item.file).map_or("", |(_, text)| *text);

        let is_idle = |item: &&Item| !reachable.iter().any(|reached| std::ptr::eq(*reached, *item));
        let idle = Vec::from_iter(outline.kernels().map(|(_, item)| item).filter(is_idle));
        let is_given =
            |name: &str| tuned.contains(&name) || source.defines.iter().any(|(given, _)| given == name);
        let is_overridden = |item: &&Item| item.is_macro() && item.name().is_some_and(is_given);
        let overridden = Vec::from_iter(outline.items().iter().filter(is_overridden));
        let all = statements(&outline);
        let is_named = |symbol: &&Symbol| Statement::is_named(symbol, &all, &reachable);
        let exported =
            Vec::from_iter(all.iter().filter(|statement| statement.symbols.iter().any(|s| is_named(&s))));
        let mut symbols = Vec::<Symbol>::new();
        for symbol in all.iter().flat_map(|statement| &statement.symbols).filter(is_named) {
            // The branches of an `#if` may each declare it.
            match symbols.iter_mut().find(|known| known.name == symbol.name) {
                Some(known) => known.writable |= symbol.writable,
                None => symbols.push(symbol.clone()),
            }
        }
        let edits = Edits {
            language: source.language(),
            names: Names::of(&outline),
            idle: &idle,
            overridden: &overridden,
            exported: &exported,
            given: tuned,
            entry: if source.language() == Language::OpenCl { found } else { None },
        };
        let mut sites = Vec::new();
        let text = rewrite(&source.name, &source.text, &edits, &mut sites);
        let header =
            |(name, text): &(String, String)| (name.clone(), rewrite(name, text, &edits, &mut sites));
        let headers = source.headers.iter().map(header).collect();
        for site in &sites {
            ensure!(
                (1..=MAX_RANK).contains(&site.rank),
                "{}: the `matog::Shared` named `{}` needs 1 to {MAX_RANK} extents after its type",
                site.position.0,
                site.name
            );
        }
        let reaches = |site: &SharedSite| {
            let (file, offset) = &site.position;
            let mut items = reachable.iter().filter(|item| item.file == file);
            items.any(|item| item.tokens.iter().any(|token| token.start == *offset))
        };
        Ok(Self {
            short_name: short_name.to_owned(),
            parameters: found.map(|item| parameters(item, text_of(item))),
            launch_bounds: found.and_then(|item| launch_bounds(item, kernel)),
            symbols,
            usage: Usage::of(&reachable),
            shared_sites: sites.iter().map(|site| (site.clone(), reaches(site))).collect(),
            names_half: files.iter().any(|(_, text)| text.contains("half") || text.contains("bfloat16")),
            text,
            headers,
        })
    }
}

/// The names of all variables in a source that can be set.
pub(crate) fn declared_symbols(source: &Source) -> Vec<std::sync::Arc<str>> {
    let headers = source.headers.iter().map(|(name, text)| (&**name, &**text));
    let outline = Outline::new([(&*source.name, &*source.text)].into_iter().chain(headers));
    statements(&outline)
        .into_iter()
        .flat_map(|statement| statement.symbols)
        .map(|symbol| symbol.name)
        .collect()
}

/// Checks that the name is a path with optional template arguments, since it goes into source.
fn short_name(kernel: &str) -> Result<&str> {
    let (path, arguments) = kernel.split_at(kernel.find('<').unwrap_or(kernel.len()));
    let in_arguments = |c: char| c.is_alphanumeric() || "_<>,: -*+".contains(c);
    ensure!(
        path.split("::").all(is_identifier)
            && arguments.chars().all(in_arguments)
            && (arguments.is_empty() || arguments.ends_with('>')),
        "a kernel's name is a C++ name, such as `drift` or `physics::sum<float>`"
    );
    Ok(path.rsplit("::").next().unwrap_or(path))
}

/// Whether a file of this name can be written below a directory, and be named in an `#include`.
pub(crate) fn is_relative_path(name: &str) -> bool {
    let in_name = |c: char| c.is_alphanumeric() || "_-+. ".contains(c);
    name.split('/').all(|part| !matches!(part, "" | "." | "..") && part.chars().all(in_name))
}

fn check(source: &Source) -> Result<()> {
    for (name, _) in &source.headers {
        ensure!(
            is_relative_path(name) && !name.starts_with("matog/"),
            "{name:?} is no name for a header; use a relative path such as `util/math.h`, without \
             `..` and outside `matog/`"
        );
    }
    for (name, value) in &source.defines {
        ensure!(is_identifier(name), "{name:?} is no name for a macro");
        ensure!(
            !value.contains(['\n', '\r', '\0']) && !value.contains("/*") && !value.trim_end().ends_with('\\'),
            "the value of `{name}` must be one line, without a comment"
        );
    }
    for option in &source.options {
        ensure!(option.starts_with('-') && !option.contains('\0'), "{option:?} is no compiler option");
        ensure!(
            !HIDDEN_INPUTS.iter().any(|prefix| option.starts_with(prefix)),
            "the option `{option}` is not allowed; use `Source::define` or `Source::header`"
        );
    }
    Ok(())
}

fn check_includes(file: &str, text: &str) -> Result<()> {
    ensure!(!text.contains('\0'), "{file} holds a NUL byte, so it is not UTF-8 text");
    let tokens = tokenize(text);
    for directive in tokens.chunk_by(|a, b| a.directive == b.directive) {
        let [Token { directive: Some(_), line, .. }, keyword, first, rest @ ..] = directive else {
            continue;
        };
        if !matches!(keyword.text, "include" | "include_next" | "import" | "embed") {
            continue;
        }
        let written = &text[first.start..rest.last().unwrap_or(first).span().end];
        let name = written.trim_matches(['"', '<', '>']);
        // A header that is not supplied cannot be found, which is an error only where the
        // preprocessor reaches it. A macro, an absolute path or `..` could find a file.
        ensure!(
            name != written && is_relative_path(name),
            "{file}:{line}: `#include {written}` must name a header given to `Source::header`"
        );
    }
    Ok(())
}

fn parameters(kernel: &Item, text: &str) -> Vec<Parameter> {
    let open = kernel.name.map_or(0, |name| name + 1);
    let list = &kernel.tokens[open + 1..skip_group(&kernel.tokens, open) - 1];
    let describe = |tokens: &[Token]| {
        let first = tokens.first()?;
        let last = tokens.last()?;
        let declarator = tokens.split(|token| token.text == "=").next()?;
        let name = declarator.iter().rfind(|token| token.kind == Kind::Word)?;
        Some(Parameter {
            name: name.text.to_owned(),
            text: text.get(first.start..last.span().end)?.split_whitespace().collect::<Vec<_>>().join(" "),
            place: format!("{}:{}", kernel.file, first.line),
        })
    };
    let parameters = split_list(list).into_iter().filter_map(describe);
    let mut parameters = Vec::from_iter(parameters.filter(|parameter| parameter.text != "void"));
    parameters.sort_by_key(Parameter::is_local);
    parameters
}

/// The bounds move to the entry, so a template's parameters become the arguments in the kernel's `name`.
fn launch_bounds(kernel: &Item, name: &str) -> Option<String> {
    let head = &kernel.tokens[..kernel.name?];
    let open = head.iter().position(|token| token.text == "__launch_bounds__")? + 1;
    let arguments = head.get(open + 1..skip_group(head, open) - 1)?;
    let spell = |tokens: &[Token]| Vec::from_iter(tokens.iter().map(|token| token.text)).join(" ");
    let named = tokenize(name.split_once('<').map_or("", |(_, arguments)| arguments));
    let declared = if head[0].text == "template" { split_list(head.get(2..)?) } else { Vec::new() };
    let mut bounds = Vec::from_iter(arguments.iter().map(|token| token.text.to_owned()));
    // A default may name an earlier parameter, so the last comes first.
    for (index, parameter) in declared.into_iter().enumerate().rev() {
        let mut parts = parameter.splitn(2, |token| token.text == "=");
        let declarator = parts.next()?;
        let default = parts.next();
        let Some(value) = split_list(&named).get(index).copied().or(default) else { continue };
        let is_type = matches!(declarator.first()?.text, "class" | "typename");
        let value = if is_type { spell(value) } else { format!("( {} )", spell(value)) };
        let own = declarator.last()?.text;
        let words = |word: &String| {
            if word == own { value.split(' ').map(str::to_owned).collect() } else { vec![word.clone()] }
        };
        bounds = bounds.iter().flat_map(words).collect();
    }
    Some(bounds.join(" "))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn parameters_are_read_as_written() {
        let text = "__global__ void __launch_bounds__(B * 2, 4) k(\n\
                    matog::Array<Pair<int, float[3]>> auto p,\n const  float x[], int n = 3) {}";
        let analysis = Analysis::new(&Source::new("k.cu", text), "k", &[]).unwrap();
        let parameters = analysis.parameters.unwrap();
        let seen: Vec<_> = parameters.iter().map(|p| (&*p.name, &*p.text, &*p.place)).collect();
        assert_eq!(
            seen,
            [
                ("p", "matog::Array<Pair<int, float[3]>> auto p", "k.cu:2"),
                ("x", "const float x[]", "k.cu:3"),
                ("n", "int n = 3", "k.cu:3")
            ]
        );
        assert_eq!(analysis.launch_bounds.as_deref(), Some("B * 2 , 4"));
    }

    #[test]
    fn text_that_would_become_code_or_a_path_is_refused() {
        let plain = || Source::new("k.cu", "__global__ void k() {}");
        for (source, kernel, cause) in [
            (plain(), "k(); void evil", "a kernel's name is"),
            (plain(), "k<int>(); x<y>", "a kernel's name is"),
            (plain(), "kk", "no `__global__` function of that name; it has k"),
            (plain().header("../h", ""), "k", "no name for a header"),
            (plain().header("/tmp/h", ""), "k", "no name for a header"),
            (plain().define("A B", 1), "k", "no name for a macro"),
            (plain().define("A", "1\n#include <x>"), "k", "must be one line"),
            (plain().option("-I/usr/include"), "k", "is not allowed"),
            (plain().header("h", "\n#include \"/etc/hosts\""), "k", "h:2: `#include \"/etc/hosts\"`"),
            (plain().header("h", "#include NAME"), "k", "must name a header"),
        ] {
            let error = Analysis::new(&source, kernel, &[]).unwrap_err().to_string();
            assert!(error.contains(cause), "{error}");
        }
    }

    #[test]
    fn no_text_makes_the_analysis_panic() {
        let parts = [
            "__global__",
            "void",
            "k",
            "(",
            ")",
            "{",
            "}",
            "[",
            "]",
            "<",
            ">",
            ",",
            ";",
            "\n",
            "#",
            "define",
            "include",
            "extern",
            "__shared__",
            "matog::Shared<",
            "while",
            "atomicOr",
            "do",
            "\"",
            "=",
            "__launch_bounds__",
            "namespace",
            "template <",
            "__constant__",
            "\\",
            "sizeof",
            "reinterpret_cast",
            "(T&)",
            "__global__ void k(",
            ") {}",
        ];
        let mut rng = fastrand::Rng::with_seed(1);
        let mut accepted = 0;
        for _ in 0..30_000 {
            let words: Vec<_> = (0..rng.usize(..12)).map(|_| parts[rng.usize(..parts.len())]).collect();
            accepted += usize::from(Analysis::new(&Source::new("k", words.join(" ")), "k", &["k"]).is_ok());
        }
        assert!(accepted > 1000, "{accepted}");
    }
}
