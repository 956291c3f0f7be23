//! Edits that keep a kernel from seeing a proxy's own bytes.
//!
//! A proxy can overload `&` and its conversions, but not `sizeof` or a cast that reinterprets it. So those are
//! wrapped in macros of `guards.h`, which leave every other operand as it is.

use std::ops::Range;

use super::operands::{Names, Operand, operand_end};
use super::tokens::{Kind, Token, in_ascii, skip_group, text_at};

type Edit = (Range<usize>, String);

/// What may follow the parameters of a function, and so is no operand of a cast.
const SPECIFIERS: [&str; 10] = [
    "asm",
    "const",
    "constexpr",
    "final",
    "mutable",
    "noexcept",
    "override",
    "requires",
    "throw",
    "volatile",
];

/// The edits for a `sizeof`, an `alignof`, a cast or a `std::move` that starts at token `at`.
///
/// Each edit replaces a token, so that it is dropped along with code that is removed.
pub(super) fn guard(tokens: &[Token], at: usize, names: &Names) -> Option<Vec<Edit>> {
    let rest = &tokens[at..];
    let follows_name = at > 0 && is_function_name(&tokens[at - 1]);
    let edits = match rest[0].text {
        "sizeof" => measurement(rest, "MATOG_SIZEOF", names, directive(tokens, at)),
        "alignof" | "__alignof__" => measurement(rest, "MATOG_ALIGNOF", names, directive(tokens, at)),
        "reinterpret_cast" => reinterpret_cast(rest),
        "std" => move_of_name(rest),
        "(" if !follows_name => reference_cast(rest),
        _ => None,
    }?;
    // Not every compiler expands a macro in a pragma.
    let is_in_pragma = text_at(directive(tokens, at), 1) == "pragma";
    if is_in_pragma { None } else { Some(edits) }
}

/// The edits that turn a `p->field` that starts at token `at` into `(*p).field`.
///
/// An arrow always leads to a named object. So a field that is itself a proxy could not be read or assigned whole.
pub(super) fn arrow(tokens: &[Token], at: usize, names: &Names) -> Option<Vec<Edit>> {
    let before = at.checked_sub(1).map(|before| &tokens[before]);
    let is_continued = before.is_some_and(|before| matches!(before.text, "." | "->" | "::" | "##" | "#"));
    let first = &tokens[at];
    if is_continued || first.directive.is_some() {
        return None;
    }
    let is_call =
        before.is_some_and(|before| is_function_name(before) || matches!(before.text, ")" | "]" | ">"));
    let end = match first.text {
        "(" if !is_call => skip_group(tokens, at),
        name if names.is_value(name) => at + 1,
        _ => return None,
    };
    let sign = tokens.get(end).filter(|sign| sign.text == "->" && is_unbroken(&tokens[at..=end]))?;
    let opening = format!("(*{}", in_ascii(first.text));
    Some(vec![(first.span(), opening), (sign.span(), ").".to_owned())])
}

/// The tokens of the directive that token `at` lies in, up to that token.
fn directive<'a, 'b>(tokens: &'b [Token<'a>], at: usize) -> &'b [Token<'a>] {
    let Some(offset) = tokens[at].directive else { return &[] };
    &tokens[tokens.partition_point(|token| token.start < offset)..at]
}

fn is_function_name(token: &Token) -> bool {
    token.kind == Kind::Word && !matches!(token.text, "return" | "else" | "do")
}

/// Whether the tokens lie in one directive, or in none.
fn is_unbroken(tokens: &[Token]) -> bool {
    tokens.iter().all(|token| token.directive == tokens[0].directive)
}

/// Appends text to a token.
fn append(token: &Token, text: &str) -> Edit {
    (token.span(), in_ascii(token.text) + text)
}

/// The end of the operand at `start`, unless a directive interrupts it.
fn unbroken_operand_end(tokens: &[Token], start: usize) -> Option<usize> {
    operand_end(tokens, start).filter(|&end| is_unbroken(&tokens[..end]))
}

/// Whether an expression that seems to end before token `end` may go on.
fn may_continue(tokens: &[Token], end: usize) -> bool {
    let Some(next) = tokens.get(end).filter(|next| next.directive == tokens[0].directive) else {
        return false;
    };
    let is_increment = matches!(next.text, "++" | "--");
    let is_template = next.text == "<" && tokens[end - 1].kind == Kind::Word;
    next.kind != Kind::Punctuation || is_increment || is_template || matches!(next.text, "{" | "##")
}

/// `sizeof(x)` or `sizeof x`.
fn measurement(tokens: &[Token], name: &str, names: &Names, directive: &[Token]) -> Option<Vec<Edit>> {
    let end = unbroken_operand_end(tokens, 1)?;
    let is_bracketed = tokens[1].text == "(" && end == skip_group(tokens, 1);
    if !is_bracketed && may_continue(tokens, end) {
        return None;
    }
    let kind =
        if is_bracketed { names.classify(tokens.get(2..end - 1)?, directive)? } else { Operand::Value };
    let opening = match kind {
        Operand::Type => format!("{name}(MATOG_TYPE, "),
        Operand::Value => format!("{name}(decltype, "),
    };
    let rest = if is_bracketed { (tokens[1].span(), String::new()) } else { append(&tokens[end - 1], ")") };
    Some(vec![(tokens[0].span(), opening), rest])
}

/// `reinterpret_cast<T>(x)`.
fn reinterpret_cast(tokens: &[Token]) -> Option<Vec<Edit>> {
    let mut depth = 0;
    let mut open = 1;
    while open == 1 || depth > 0 {
        match tokens.get(open)?.text {
            "<" => depth += 1,
            ">" => depth -= 1,
            ">>" => depth -= 2,
            _ => {}
        }
        open = skip_group(tokens, open);
    }
    // An operand that is cast to a pointer is a pointer or a number.
    let is_to_pointer = tokens[open - 2].text == "*" && tokens[open - 1].text == ">";
    if is_to_pointer || text_at(tokens, open) != "(" || !is_unbroken(&tokens[..skip_group(tokens, open)]) {
        return None;
    }
    Some(vec![(tokens[open].span(), " MATOG_REINTERPRETED(".to_owned())])
}

/// `std::move(x)`.
fn move_of_name(tokens: &[Token]) -> Option<Vec<Edit>> {
    let is_move = (1..4).map(|at| text_at(tokens, at)).eq(["::", "move", "("]);
    let is_whole = is_move && text_at(tokens, unbroken_operand_end(tokens, 4)?) == ")";
    is_whole.then(|| vec![(tokens[3].span(), " MATOG_MOVED(".to_owned())])
}

/// `(T&)x`, which reinterprets `x` if it cannot convert it.
fn reference_cast(tokens: &[Token]) -> Option<Vec<Edit>> {
    let start = skip_group(tokens, 0);
    let ty = Vec::from_iter(tokens.get(1..start - 1)?.iter().map(|token| token.text));
    let is_to_array = ty.ends_with(&["]"]) && ty.windows(4).any(|part| part == ["(", "&", ")", "["]);
    let is_to_reference = ty.len() > 1 && matches!(ty.last(), Some(&("&" | "&&")));
    if !is_to_array && !is_to_reference {
        return None;
    }
    let end = unbroken_operand_end(tokens, start)?;
    let first = tokens[start].text;
    let is_macro = end == start + 1 && !first.contains(char::is_lowercase);
    if is_macro || first.starts_with("__") || SPECIFIERS.contains(&first) || may_continue(tokens, end) {
        return None;
    }
    let ty = in_ascii(&ty.join(" "));
    Some(vec![append(&tokens[start - 1], &format!("MATOG_CAST(({ty}), ")), append(&tokens[end - 1], ")")])
}

#[cfg(test)]
mod tests {
    use super::super::rewrite::{Options, rewrite};

    const DECLARATIONS: &str =
        "typedef float Row[3]; template <class T> void f(auto p, T q, const float3) { int both; }
        struct both {};\n";

    fn guarded(text: &str) -> String {
        let text = format!("{DECLARATIONS}{text}");
        let options = Options { takes_arrays: true, ..Options::default() };
        rewrite(&text, &options).0.split_off(DECLARATIONS.len())
    }

    #[test]
    fn operands_that_may_be_proxies_are_wrapped() {
        for (text, expected) in [
            (
                "sizeof(p[0]) / sizeof a->b[0];",
                "MATOG_SIZEOF(decltype, p[0]) / MATOG_SIZEOF(decltype,  a->b[0]);",
            ),
            ("sizeof(a)[0] + sizeof(*a)", "MATOG_SIZEOF(decltype, (a)[0]) + MATOG_SIZEOF(decltype, *a)"),
            ("sizeof(q) + sizeof(Row)", "MATOG_SIZEOF(decltype, q) + MATOG_SIZEOF(MATOG_TYPE, Row)"),
            ("std::move(q.a); std::move(a, b, c);", "std::move MATOG_MOVED(q.a); std::move(a, b, c);"),
            ("q->a = (p + 1)->a + f(q)->b + q->c->d;", "(*q).a = (*(p + 1)).a + f(q)->b + (*q).c->d;"),
            ("alignof(T)", "MATOG_ALIGNOF(MATOG_TYPE, T)"),
            (
                "#define N(p) sizeof(p)\nint n = N(T);",
                "#define N(p) MATOG_SIZEOF(MATOG_TYPE, p)\nint n = N(T);",
            ),
            (
                "#define N(a, T) sizeof(T)\n#define M(b) N(1, b)\nint n = M(q);",
                "#define N(a, T) MATOG_SIZEOF(decltype, T)\n#define M(b) N(1, b)\nint n = M(q);",
            ),
            ("reinterpret_cast<V<T>&>(p[0]).x", "reinterpret_cast<V<T>&> MATOG_REINTERPRETED(p[0]).x"),
            ("return (const V&)p[i].a * 2;", "return (const V&)MATOG_CAST((const V &), p[i].a) * 2;"),
            ("((T(&)[2])(q))[0]", "((T(&)[2])MATOG_CAST((T ( & ) [ 2 ]), (q)))[0]"),
        ] {
            assert_eq!(guarded(text), expected);
        }
    }

    #[test]
    fn what_only_looks_alike_stays() {
        for text in [
            "sizeof...(I); sizeof \"text\"; sizeof f<int>(); sizeof T{}; sizeof i++;",
            "sizeof(float3) + sizeof(int[2]) + sizeof(Row[2]) + sizeof(T*) + sizeof(both) + sizeof(void(*)(int));",
            "#define N(a) sizeof(a)\nint n = N(T) + N(q);",
            "template <Integral U, int N> int size = sizeof(U);",
            "float first[2], Row[3]; int n = sizeof(Row);",
            "#define q float\nsizeof(q);",
            "#pragma unroll sizeof(T)\nfor (;;);",
            "#define SIZE sizeof\n(a);",
            "sizeof(\n#if A\nint\n#else\nchar\n#endif\n)",
            "reinterpret_cast<float*>(a); reinterpret_cast",
            "void f(int&) NEVER_THROWS; void (&g)(int); void h(void (&)(int));",
            "S& operator=(const S&) noexcept(true); bool operator()(S&&) const; S& operator+(S&) API;",
            "[](int&) mutable {}; (T&)(U)x;",
        ] {
            assert_eq!(guarded(text), text);
        }
    }
}
