//! Splits CUDA source into tokens, without comments. Nothing is expanded.

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Kind {
    Word,
    Number,
    Quoted,
    Punctuation,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Token<'a> {
    pub kind: Kind,
    pub text: &'a str,
    /// The byte offset of `text`.
    pub start: usize,
    pub line: usize,
    /// For a token of a preprocessor directive, the offset of that directive's `#`.
    pub directive: Option<usize>,
}

impl Token<'_> {
    pub fn span(&self) -> std::ops::Range<usize> {
        self.start..self.start + self.text.len()
    }
}

const PAIRS: [&str; 11] = ["::", "##", "->", "<<", ">>", "<=", ">=", "==", "!=", "&&", "||"];

fn in_word(c: char) -> bool {
    c == '_' || c.is_alphanumeric()
}

/// Whether `text` is one C++ identifier.
pub(crate) fn is_identifier(text: &str) -> bool {
    text.starts_with(|c: char| !c.is_ascii_digit()) && text.chars().all(in_word)
}

/// An identifier in ASCII, which is all that NVRTC reads.
pub(crate) fn in_ascii(word: &str) -> String {
    word.chars()
        .map(|c| if c.is_ascii() { c.to_string() } else { format!("\\U{:08x}", u32::from(c)) })
        .collect()
}

pub(crate) fn tokenize(text: &str) -> Vec<Token<'_>> {
    let mut tokens = Vec::new();
    let mut start = 0;
    let mut line = 1;
    let mut directive = None;
    let mut line_is_blank = true;
    while let Some(first) = text[start..].chars().next() {
        let rest = &text[start..];
        let (kind, len) = next(rest, first);
        if first == '\n' {
            directive = None;
            line_is_blank = true;
        }
        if let Some(kind) = kind {
            if std::mem::take(&mut line_is_blank) && first == '#' {
                directive = Some(start);
            }
            tokens.push(Token { kind, text: &rest[..len], start, line, directive });
        }
        line += rest[..len].matches('\n').count();
        start += len;
    }
    tokens
}

/// The length of the line continuation that `text` starts with.
fn continuation(text: &str) -> Option<usize> {
    ["\\\n", "\\\r\n"].into_iter().find(|form| text.starts_with(form)).map(str::len)
}

/// The kind and length of what `rest` starts with. Space and comments have no kind.
fn next(rest: &str, first: char) -> (Option<Kind>, usize) {
    let until =
        |end: &str, from: usize| rest[from..].find(end).map_or(rest.len(), |at| from + at + end.len());
    if let Some(len) = continuation(rest) {
        (None, len)
    } else if first.is_whitespace() {
        (None, first.len_utf8())
    } else if rest.starts_with("//") {
        let mut ends = rest.match_indices('\n').map(|(at, _)| at);
        let end = ends.find(|&at| !rest[..at].trim_end_matches('\r').ends_with('\\'));
        (None, end.unwrap_or(rest.len()))
    } else if rest.starts_with("/*") {
        (None, until("*/", 2))
    } else if let Some((delimiter, _)) = rest.strip_prefix("R\"").and_then(|r| r.split_once('(')) {
        (Some(Kind::Quoted), until(&format!("){delimiter}\""), 2))
    } else if first == '"' || first == '\'' {
        (Some(Kind::Quoted), quoted(rest, first))
    } else if first.is_ascii_digit() {
        let end = rest.find(|c| !in_word(c) && c != '.' && c != '\'');
        (Some(Kind::Number), end.unwrap_or(rest.len()))
    } else if in_word(first) {
        (Some(Kind::Word), rest.find(|c| !in_word(c)).unwrap_or(rest.len()))
    } else {
        let pair = PAIRS.iter().any(|pair| rest.starts_with(pair));
        (Some(Kind::Punctuation), if pair { 2 } else { first.len_utf8() })
    }
}

/// The length of a literal. One that is not closed ends with its line.
fn quoted(rest: &str, quote: char) -> usize {
    let mut characters = rest.char_indices().skip(1);
    while let Some((at, c)) = characters.next() {
        match c {
            '\\' => drop(characters.next()),
            '\n' => return at,
            _ if c == quote => return at + 1,
            _ => {}
        }
    }
    rest.len()
}

/// The index just past the bracket that closes the one at `open`, or the end.
pub(crate) fn skip_group(tokens: &[Token], open: usize) -> usize {
    let mut depth = 0;
    for (i, token) in tokens.iter().enumerate().skip(open) {
        match token.text {
            "(" | "[" | "{" => depth += 1,
            ")" | "]" | "}" => depth -= 1,
            _ => {}
        }
        if depth <= 0 {
            return i + 1;
        }
    }
    tokens.len()
}

/// Splits at the commas that no bracket encloses, and stops at a `>` that closes none.
pub(crate) fn split_list<'a, 'b>(tokens: &'b [Token<'a>]) -> Vec<&'b [Token<'a>]> {
    let mut items = Vec::new();
    let mut start = 0;
    let mut i = 0;
    let mut angles = 0;
    while i < tokens.len() {
        match tokens[i].text {
            "<" => angles += 1,
            ">" => angles -= 1,
            ">>" => angles -= 2,
            "," if angles == 0 => items.push(&tokens[std::mem::replace(&mut start, i + 1)..i]),
            _ => {}
        }
        if angles < 0 {
            break;
        }
        i = skip_group(tokens, i);
    }
    if start < i {
        items.push(&tokens[start..i]);
    }
    items
}

#[cfg(test)]
mod tests {
    use super::*;

    fn texts(text: &str) -> Vec<&str> {
        tokenize(text).iter().map(|token| token.text).collect()
    }

    #[test]
    fn comments_and_literals_hide_their_words() {
        assert_eq!(texts("a /* asm */ b // asm \\\n asm\nc"), ["a", "b", "c"]);
        assert_eq!(
            texts(r#"f("\" asm", '"', 1'000)"#),
            ["f", "(", r#""\" asm""#, ",", "'\"'", ",", "1'000", ")"]
        );
        assert_eq!(texts(r#"R"x( )" asm )x" é"#), [r#"R"x( )" asm )x""#, "é"]);
    }

    #[test]
    fn a_directive_runs_to_its_last_continued_line() {
        let tokens = tokenize("a\r\n #define B \\\r\n c\r\nd");
        let seen: Vec<_> = tokens.iter().map(|t| (t.text, t.line, t.directive.is_some())).collect();
        let expected = [
            ("a", 1, false),
            ("#", 2, true),
            ("define", 2, true),
            ("B", 2, true),
            ("c", 3, true),
            ("d", 4, false),
        ];
        assert_eq!(seen, expected);
    }
}
