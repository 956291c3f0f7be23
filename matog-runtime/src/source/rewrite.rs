//! The few edits that a user's file needs before it is compiled. None moves a line.

use std::ops::Range;

use super::Language;
use super::guards::guard;
use super::operands::Names;
use super::outline::Item;
use super::symbols::Statement;
use super::tokens::{Kind, Token, in_ascii, skip_group, split_list, tokenize};
use crate::file::Digest;

/// A `matog::Shared<T, ..>` in the source. Each has a layout of its own.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct SharedSite {
    /// The words of the element type, such as `Cell` or `unsigned int`.
    pub element: Vec<String>,
    pub rank: usize,
    /// The variable's name, if one follows.
    pub name: String,
    /// Its file, and the offset in it.
    pub position: (String, usize),
}

/// What changes in the files of one kernel.
#[derive(Default)]
pub(crate) struct Edits<'a> {
    pub language: Language,
    pub names: Names<'a>,
    /// Kernels to empty, since they may name structs and parameters that this one lacks.
    pub idle: &'a [&'a Item<'a>],
    /// Macros to remove, since the program or the tuner defines them.
    pub overridden: &'a [&'a Item<'a>],
    pub exported: &'a [&'a Statement<'a>],
    /// The macros that are numbers.
    pub given: &'a [&'a str],
    /// The kernel, if it becomes the entry itself, as in OpenCL C.
    pub entry: Option<&'a Item<'a>>,
}

/// Returns the text to compile, and numbers its shared arrays by appending them to `sites`.
pub(crate) fn rewrite(file: &str, text: &str, all: &Edits, sites: &mut Vec<SharedSite>) -> String {
    let tokens = tokenize(text);
    let mut edits =
        Vec::from_iter(all.idle.iter().filter(|item| item.file == file).flat_map(|item| emptied(item)));
    for Item { tokens, .. } in all.overridden.iter().filter(|item| item.file == file) {
        edits.extend(tokens.iter().map(|token| (token.span(), String::new())));
    }
    edits.extend(all.exported.iter().filter(|statement| statement.file == file).flat_map(|s| s.edits()));
    edits.extend(all.entry.filter(|item| item.file == file).into_iter().flat_map(entered));
    for (i, token) in tokens.iter().enumerate() {
        let ahead = |n: usize| tokens.get(i + n).map_or("", |token| token.text);
        if all.language == Language::Cuda {
            edits.extend(guard(&tokens, i, &all.names).into_iter().flatten());
        }
        match token.text {
            // The kernel becomes a function that the entry inlines, and may be a template.
            "extern" if ahead(1) == "\"C\"" && holds_kernel(&tokens[i + 2..]) => match ahead(2) {
                "{" => edits.push((tokens[i + 1].span(), "\"C++\"".to_owned())),
                _ => edits.extend([(token.span(), String::new()), (tokens[i + 1].span(), String::new())]),
            },
            // A variable in a namespace with no name could not be exported.
            "namespace" if ahead(1) == "{" => {
                edits.push((token.span(), "inline namespace matog_file".to_owned()))
            }
            "extern" => edits.extend(dynamic_shared(&tokens[i..]).into_iter().flatten()),
            "#" if ahead(1) == "pragma"
                && all.idle.iter().any(|item| item.file == file && item.spans(token)) =>
            {
                let directive = tokens[i..].iter().take_while(|other| other.directive == token.directive);
                edits.extend(directive.map(|token| (token.span(), String::new())));
            }
            "#" if (ahead(1), ahead(2)) == ("pragma", "unroll") => {
                edits.extend(unrolling(&tokens[i..], all.given))
            }
            "matog" if (ahead(1), ahead(2), ahead(3)) == ("::", "Shared", "<") => {
                let arguments = split_list(&tokens[i + 4..]);
                let Some(element) = arguments.first() else { continue };
                let length = arguments.iter().map(|argument| argument.len() + 1).sum::<usize>();
                edits.push((tokens[i + 2].span(), "SharedAt".to_owned()));
                edits.push((tokens[i + 3].span(), format!("<{},", sites.len())));
                sites.push(SharedSite {
                    element: element.iter().map(|token| token.text.to_owned()).collect(),
                    rank: arguments.len() - 1,
                    name: ahead(4 + length).to_owned(),
                    position: (file.to_owned(), token.start),
                });
            }
            word if token.kind == Kind::Word && !word.is_ascii() => {
                edits.push((token.span(), in_ascii(word)))
            }
            _ => {}
        }
    }
    edits.sort_by_key(|(span, _)| (span.start, span.end));
    let mut out = String::new();
    let mut copied = 0;
    for (span, replacement) in edits {
        if span.start >= copied {
            out.extend([&text[copied..span.start], &replacement]);
            copied = span.end;
        }
    }
    out + &text[copied..]
}

/// Turns `#pragma unroll` into a macro that each backend defines. GCC takes no count that depends on a template.
fn unrolling(tokens: &[Token], numbers: &[&str]) -> Option<(Range<usize>, String)> {
    let end = tokens.iter().position(|token| token.directive != tokens[0].directive)?;
    let text = match tokens.get(3..end)? {
        [] => "MATOG_UNROLL_WHOLE".to_owned(),
        [count] if count.kind == Kind::Number || numbers.contains(&count.text) => {
            format!("MATOG_UNROLL_BY({})", count.text)
        }
        _ => return None,
    };
    let is_plain =
        matches!(tokens[end].text, "for" | "while" | "do") && tokens[0].line == tokens[end - 1].line;
    is_plain.then(|| (tokens[0].start..tokens[end - 1].span().end, text))
}

/// Whether the declaration or the block that the tokens start with has a kernel.
fn holds_kernel(tokens: &[Token]) -> bool {
    let end = match tokens.iter().position(|token| matches!(token.text, ";" | "{")) {
        Some(0) => skip_group(tokens, 0),
        end => end.unwrap_or(0),
    };
    tokens[..end].iter().any(|token| token.text == "__global__")
}

/// The edits that leave a function no parameters and no body, and a name of its own among its overloads.
fn emptied(Item { file, tokens, name }: &Item) -> Vec<(Range<usize>, String)> {
    let Some(name) = *name else { return Vec::new() };
    let body = skip_group(tokens, name + 1);
    let inside = tokens[name + 2..body - 1].iter().chain(&tokens[body + 1..(tokens.len() - 1).max(body + 1)]);
    let blanks = inside.map(|token| (token.span(), token.text.matches('\n').collect()));
    blanks
        .chain([(tokens[name].span(), format!("matog_idle_{}", Digest::of(&(file, tokens[name].start))))])
        .collect()
}

/// The edits that give a function the entry's name and parameters, and its own as variables.
fn entered(Item { tokens, name, .. }: &Item) -> Vec<(Range<usize>, String)> {
    let Some(name) = *name else { return Vec::new() };
    let body = skip_group(tokens, name + 1);
    let blanks = tokens[name + 2..body - 1].iter().map(|token| (token.span(), String::new()));
    let parts = [(name, "matog_entry"), (name + 1, "(MATOG_PARAMETERS"), (body, "{ MATOG_ARGUMENTS")];
    blanks.chain(parts.map(|(at, text)| (tokens[at].span(), text.to_owned()))).collect()
}

/// Turns `extern __shared__ T name[];` into macros that each backend defines.
fn dynamic_shared(tokens: &[Token]) -> Option<[(Range<usize>, String); 3]> {
    let end = tokens.iter().position(|token| matches!(token.text, ";" | "{"))?;
    let declaration = &tokens[..end];
    if !declaration.iter().any(|token| token.text == "__shared__") {
        return None;
    }
    let open = declaration.iter().position(|token| token.text == "[")?;
    let name = tokens[open - 1];
    let is_unsized_array = name.kind == Kind::Word && skip_group(tokens, open) == open + 2;
    if !is_unsized_array {
        return None;
    }
    Some([
        (tokens[0].span(), "MATOG_EXTERN".to_owned()),
        (name.span(), format!("MATOG_UNSIZED({})", name.text)),
        (tokens[end].span(), " MATOG_DYNAMIC_START;".to_owned()),
    ])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn shared_arrays_are_numbered() {
        let mut sites = Vec::new();
        let text = "matog::Shared<Pair<int, 2>, (A > 1 ? 2 : 1), B + 2> a;\nmatog::Shared<float, 4> b;";
        assert_eq!(
            rewrite("k.cu", text, &Edits::default(), &mut sites),
            "matog::SharedAt<0,Pair<int, 2>, (A > 1 ? 2 : 1), B + 2> a;\nmatog::SharedAt<1,float, 4> b;"
        );
        let found: Vec<_> = sites.iter().map(|s| (&*s.element[0], s.rank, &*s.name)).collect();
        assert_eq!(found, [("Pair", 2, "a"), ("float", 1, "b")]);
    }

    #[test]
    fn other_declarations_stay_as_they_are() {
        let text = "extern \"C\" int printf(const char*, ...); extern int a[]; // matog::Shared<";
        assert_eq!(rewrite("k.cu", text, &Edits::default(), &mut Vec::new()), text);
    }
}
