//! Splits an expression into tokens.

use anyhow::{Context, Result, ensure};

use super::value::Value;

const MAX_BYTES: usize = 16 << 10;
const MAX_QUOTED_BYTES: usize = 128;

/// The tokens of two characters.
const PAIRS: [&str; 8] = ["**", "//", "<<", ">>", "<=", ">=", "==", "!="];

pub(super) fn is_name(token: &str) -> bool {
    token.starts_with(|first: char| first == '_' || first.is_ascii_alphabetic())
}

fn is_number(text: &str) -> bool {
    text.strip_prefix('.').unwrap_or(text).starts_with(|first: char| first.is_ascii_digit())
}

fn is_in_word(c: char) -> bool {
    c == '_' || c.is_ascii_alphanumeric()
}

fn number_len(text: &str) -> usize {
    let is_hexadecimal = text.starts_with("0x") || text.starts_with("0X");
    let is_exponent_sign =
        |at: usize, c| matches!(c, '+' | '-') && !is_hexadecimal && text[..at].ends_with(['e', 'E']);
    let end = text.char_indices().find(|&(at, c)| !is_in_word(c) && c != '.' && !is_exponent_sign(at, c));
    end.map_or(text.len(), |(at, _)| at)
}

pub(super) fn lex(text: &str) -> Result<Vec<&str>> {
    ensure!(text.len() <= MAX_BYTES, "it has more than {} KiB, which is the limit", MAX_BYTES >> 10);
    let mut tokens = Vec::new();
    let mut rest = text.trim_start();
    while let Some(first) = rest.chars().next() {
        let len = match first {
            '#' => rest.find('\n').unwrap_or(rest.len()),
            '"' | '\'' => rest[1..].find(first).context("a quote is not closed")? + 2,
            _ if is_number(rest) => number_len(rest),
            _ if is_name(rest) => rest.find(|c| !is_in_word(c)).unwrap_or(rest.len()),
            _ if PAIRS.iter().any(|pair| rest.starts_with(pair)) => 2,
            _ => first.len_utf8(),
        };
        if first != '#' {
            tokens.push(&rest[..len]);
        }
        rest = rest[len..].trim_start();
    }
    Ok(tokens)
}

fn number(token: &str) -> Option<Value> {
    let digits = token.replace('_', "").to_lowercase();
    for (prefix, radix) in [("0x", 16), ("0o", 8), ("0b", 2)] {
        if let Some(rest) = digits.strip_prefix(prefix) {
            return i64::from_str_radix(rest, radix).ok().map(Value::Integer);
        }
    }
    if digits.contains(['.', 'e']) {
        return digits.parse().ok().filter(|number: &f64| number.is_finite()).map(Value::Float);
    }
    digits.parse().ok().map(Value::Integer)
}

/// The value of a token, if it is a literal.
pub(super) fn literal(token: &str) -> Result<Option<Value>> {
    Ok(Some(match token {
        "True" | "true" => true.into(),
        "False" | "false" => false.into(),
        _ if is_number(token) => {
            number(token).with_context(|| format!("`{token}` is no number of 64 bits"))?
        }
        _ if token.starts_with(['"', '\'']) => {
            let text = &token[1..token.len() - 1];
            ensure!(
                text.len() <= MAX_QUOTED_BYTES,
                "a string has more than {MAX_QUOTED_BYTES} bytes, which is the limit"
            );
            let is_special = |c: char| c.is_control() || "\\\"'".contains(c);
            ensure!(!text.contains(is_special), "{text:?} has a backslash, a quote or a control character");
            Value::Text(text.into())
        }
        _ => return Ok(None),
    }))
}
