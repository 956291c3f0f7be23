//! Splits PTX into words, strings and punctuation.

/// Directives for debuggers. They end with their line, and not with a semicolon.
const LINE_DIRECTIVES: [&str; 2] = [".loc", ".file"];

pub fn tokens(text: &str) -> Vec<&str> {
    let mut tokens = Vec::new();
    let mut rest = text.trim_start();
    while let Some(first) = rest.chars().next() {
        let past = |end: &str| rest[1..].find(end).map_or(rest.len(), |at| 1 + at + end.len());
        let word = &rest[..word_length(rest)];
        let length = if rest.starts_with("//") || LINE_DIRECTIVES.contains(&word) {
            past("\n")
        } else if rest.starts_with("/*") {
            past("*/")
        } else {
            let length = if first == '"' { past("\"") } else { word.len().max(first.len_utf8()) };
            tokens.push(&rest[..length]);
            length
        };
        rest = rest[length..].trim_start();
    }
    tokens
}

/// A word includes its dots and double colons, as in `ld.shared::cta.u32`.
fn word_length(text: &str) -> usize {
    let mut length = 0;
    loop {
        match text.as_bytes()[length..] {
            [b':', b':', ..] => length += 2,
            [byte, ..] if byte.is_ascii_alphanumeric() || b"_$%.".contains(&byte) => length += 1,
            _ => return length,
        }
    }
}

/// An integer, or the bits of a float such as `0f3F800000`.
pub fn number(token: &str) -> Option<u64> {
    let token = token.trim_end_matches('U');
    match token.split_at_checked(2) {
        Some(("0x" | "0X" | "0f" | "0F" | "0d" | "0D", digits)) => u64::from_str_radix(digits, 16).ok(),
        Some(("0b" | "0B", digits)) => u64::from_str_radix(digits, 2).ok(),
        _ if token.starts_with('0') => u64::from_str_radix(token, 8).ok(),
        _ => token.parse().ok(),
    }
}
