//! The few edits that a kernel's text needs before it is compiled. They apply to the text as it was written, in the
//! definitions of macros too. None moves a line.

use std::ops::Range;

use super::description::Language;
use super::guards::{arrow, guard};
use super::operands::Names;
use super::tokens::{Kind, Token, in_ascii, skip_group, split_list, tokenize};

/// A `matog::Shared<T, ..>` in the text. Each has a layout of its own.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct SharedSite {
    /// The words of the element type, such as `Cell` or `unsigned int`.
    pub element: Vec<String>,
    pub rank: usize,
    /// The variable's name, if one follows.
    pub name: String,
}

#[derive(Default)]
pub(super) struct Options<'a> {
    pub language: Language,
    /// The macros that are numbers.
    pub numbers: &'a [&'a str],
    /// The kernel may be given a `matog::Array`.
    pub takes_arrays: bool,
}

/// Returns the text to compile, and its shared arrays in the order of the numbers that it gives them.
pub(super) fn rewrite(text: &str, options: &Options) -> (String, Vec<SharedSite>) {
    let tokens = tokenize(text);
    let names = Names::of(&tokens);
    let mut sites = Vec::new();
    let mut edits = Vec::new();
    for (i, token) in tokens.iter().enumerate() {
        let ahead = |n: usize| tokens.get(i + n).map_or("", |token| token.text);
        if options.language == Language::Cuda {
            edits.extend(guard(&tokens, i, &names).into_iter().flatten());
        }
        if options.takes_arrays {
            edits.extend(arrow(&tokens, i, &names).into_iter().flatten());
        }
        match token.text {
            // A variable in a namespace with no name could not be exported.
            "namespace" if ahead(1) == "{" => {
                edits.push((token.span(), "inline namespace matog_file".to_owned()))
            }
            "extern" => edits.extend(dynamic_shared(&tokens, i).into_iter().flatten()),
            "#" if (ahead(1), ahead(2)) == ("pragma", "unroll") => {
                edits.extend(unrolling(&tokens[i..], options.numbers))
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
    (out + &text[copied..], sites)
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

/// Turns `extern __shared__ T name[];` into macros that each backend defines. `at` is the index of its `extern`.
fn dynamic_shared(tokens: &[Token], at: usize) -> Option<[(Range<usize>, String); 3]> {
    let follows_shared = at > 0 && tokens[at - 1].text == "__shared__";
    let tokens = &tokens[at..];
    let end = tokens.iter().position(|token| matches!(token.text, ";" | "{"))?;
    let declaration = &tokens[..end];
    if !follows_shared && !declaration.iter().any(|token| token.text == "__shared__") {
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
        let text = "matog::Shared<Pair<int, 2>, (A > 1 ? 2 : 1), B + 2> a;\nmatog::Shared<float, 4> b;";
        let (rewritten, sites) = rewrite(text, &Options::default());
        assert_eq!(
            rewritten,
            "matog::SharedAt<0,Pair<int, 2>, (A > 1 ? 2 : 1), B + 2> a;\nmatog::SharedAt<1,float, 4> b;"
        );
        let found: Vec<_> = sites.iter().map(|s| (&*s.element[0], s.rank, &*s.name)).collect();
        assert_eq!(found, [("Pair", 2, "a"), ("float", 1, "b")]);
    }

    #[test]
    fn other_declarations_stay_as_they_are() {
        let text = "extern \"C\" int printf(const char*, ...); extern int a[]; // matog::Shared<";
        assert_eq!(rewrite(text, &Options::default()).0, text);
    }
}
