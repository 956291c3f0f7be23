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

/// The punctuators of more than one character, the longest first.
const PUNCTUATORS: [&str; 27] = [
    "<<=", ">>=", "<=>", "...", "->*", "::", "##", "->", "<<", ">>", "<=", ">=", "==", "!=", "&&", "||",
    "++", "--", "+=", "-=", "*=", "/=", "%=", "&=", "|=", "^=", ".*",
];

/// What may stand before the quote of a literal.
const ENCODINGS: [&str; 5] = ["u8", "u", "U", "L", ""];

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

/// The tokens of a text whose [continued lines](join_continued_lines) are joined.
pub(crate) fn tokenize(text: &str) -> Vec<Token<'_>> {
    tokenize_up_to(text, usize::MAX)
}

/// The first tokens of such a text.
pub(crate) fn tokenize_up_to(text: &str, most: usize) -> Vec<Token<'_>> {
    let mut tokens = Vec::new();
    let mut start = 0;
    let mut line = 1;
    let mut directive = None;
    let mut line_is_blank = true;
    while let Some(first) = text[start..].chars().next().filter(|_| tokens.len() < most) {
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

/// A file's text with each continued line joined to the one before. Empty lines follow it in their place, so
/// that all later lines keep their numbers.
pub(crate) fn join_continued_lines(text: &str) -> String {
    let mut joined = String::with_capacity(text.len() + 1);
    let mut owed_lines = 0;
    for line in text.lines().flat_map(|line| line.split('\r')) {
        owed_lines += 1;
        match line.trim_end_matches([' ', '\t']).strip_suffix('\\') {
            Some(start) => joined.push_str(start),
            None => {
                joined.push_str(line);
                joined.extend(std::iter::repeat_n('\n', std::mem::take(&mut owed_lines)));
            }
        }
    }
    joined
}

/// The kind and length of what `rest` starts with. Space and comments have no kind.
fn next(rest: &str, first: char) -> (Option<Kind>, usize) {
    if first.is_whitespace() {
        (None, first.len_utf8())
    } else if rest.starts_with("//") {
        (None, rest.find('\n').unwrap_or(rest.len()))
    } else if rest.starts_with("/*") {
        (None, through(rest, "*/", 2))
    } else if let Some(len) = literal(rest) {
        (Some(Kind::Quoted), len)
    } else if rest.strip_prefix('.').unwrap_or(rest).starts_with(|c: char| c.is_ascii_digit()) {
        (Some(Kind::Number), number(rest))
    } else if in_word(first) {
        (Some(Kind::Word), rest.find(|c| !in_word(c)).unwrap_or(rest.len()))
    } else {
        let long = PUNCTUATORS.iter().find(|punctuator| rest.starts_with(**punctuator));
        (Some(Kind::Punctuation), long.map_or(first.len_utf8(), |punctuator| punctuator.len()))
    }
}

/// The length of `text` up to and including the first `end` after `from`, or all of it.
fn through(text: &str, end: &str, from: usize) -> usize {
    text[from..].find(end).map_or(text.len(), |at| from + at + end.len())
}

/// The length of a number as the preprocessor reads it, such as `1'000u` or `1e-3f`.
fn number(rest: &str) -> usize {
    let mut previous = '0';
    for (at, c) in rest.char_indices() {
        let is_sign = matches!(c, '+' | '-') && matches!(previous, 'e' | 'E' | 'p' | 'P');
        let is_separator = c == '\'' && rest[at + 1..].starts_with(in_word);
        if !in_word(c) && c != '.' && !is_sign && !is_separator {
            return at;
        }
        previous = c;
    }
    rest.len()
}

/// The length of the string or character literal that `rest` starts with, if any.
fn literal(rest: &str) -> Option<usize> {
    let unprefixed = ENCODINGS.iter().find_map(|encoding| rest.strip_prefix(encoding))?;
    let prefix = rest.len() - unprefixed.len();
    if let Some(raw) = unprefixed.strip_prefix("R\"") {
        // C++ allows a delimiter of up to 16 characters.
        let open = raw.bytes().take(17).position(|byte| byte == b'(')?;
        return Some(through(rest, &format!("){}\"", &raw[..open]), prefix + 2));
    }
    let quote = unprefixed.chars().next().filter(|c| matches!(c, '"' | '\''))?;
    Some(prefix + quoted(unprefixed, quote))
}

/// The length of a literal. One that is not closed ends with its line.
fn quoted(rest: &str, quote: char) -> usize {
    let mut characters = rest.char_indices().skip(1);
    while let Some((at, c)) = characters.next() {
        match c {
            '\\' if !rest[at + 1..].starts_with('\n') => drop(characters.next()),
            '\n' => return at,
            _ if c == quote => return at + 1,
            _ => {}
        }
    }
    rest.len()
}

/// The text of the token at an index, which is empty beyond the end.
pub(crate) fn text_at<'a>(tokens: &[Token<'a>], at: usize) -> &'a str {
    tokens.get(at).map_or("", |token| token.text)
}

/// The tokens' texts, with a space between each two.
pub(crate) fn spell(tokens: &[Token]) -> String {
    Vec::from_iter(tokens.iter().map(|token| token.text)).join(" ")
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
        assert_eq!(texts(&join_continued_lines("a /* asm */ b // asm \\\n asm\nc")), ["a", "b", "c"]);
        assert_eq!(texts("u8'a' L\"b\" u+=.5e-3f-1"), ["u8'a'", "L\"b\"", "u", "+=", ".5e-3f", "-", "1"]);
        assert_eq!(
            texts(r#"f("\" asm", '"', 1'000)"#),
            ["f", "(", r#""\" asm""#, ",", "'\"'", ",", "1'000", ")"]
        );
        assert_eq!(texts(r#"R"x( )" asm )x" é"#), [r#"R"x( )" asm )x""#, "é"]);
    }

    #[test]
    fn a_directive_runs_to_its_last_continued_line() {
        let text = join_continued_lines("a\r\n #def\\\nine B \\ \r\n c\r\nd");
        let tokens = tokenize(&text);
        let seen: Vec<_> = tokens.iter().map(|t| (t.text, t.line, t.directive.is_some())).collect();
        let expected = [
            ("a", 1, false),
            ("#", 2, true),
            ("define", 2, true),
            ("B", 2, true),
            ("c", 2, true),
            ("d", 5, false),
        ];
        assert_eq!(seen, expected);
    }
}
