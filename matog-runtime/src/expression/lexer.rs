//! Splits an expression into tokens, and tells C's `//` comment from Python's `//` division.

use super::names::{KEYWORDS, Names, TRUTH_VALUES, is_in_word};
use crate::error::ensure;
use crate::{Error, Result};

/// Keeps parsing, evaluating and dropping far from the end of the stack.
const MAX_TOKENS: usize = 512;

/// The tokens of two characters.
const PAIRS: [&str; 12] = ["<<", ">>", "<=", ">=", "==", "!=", "&&", "||", "**", "//", "/*", "\\\n"];

/// The punctuation of either language, which includes a pasted `p["name"]`.
const PUNCTUATION: &str = "+-*/%<>=!&|^~?:,.()[]{}\"";

pub(super) struct Lexed<'a> {
    pub tokens: Vec<&'a str>,
    /// A token that shows the text to be Python, if there is one.
    pub python: Option<&'a str>,
}

pub(super) fn is_number(token: &str) -> bool {
    token.starts_with(|first: char| first.is_ascii_digit())
}

pub(super) fn is_word(token: &str) -> bool {
    token.starts_with(is_in_word) && !is_number(token)
}

pub(super) fn is_quoted(token: &str) -> bool {
    token.len() > 1 && token.starts_with(['"', '\''])
}

/// The length of the word in quotes that a text starts with. Without a parameter that has words, a quote is only prose.
fn quoted_len(text: &str, names: &Names) -> Option<usize> {
    let quote = text.chars().next().filter(|first| ['"', '\''].contains(first) && !names.words.is_empty())?;
    let end = text[1..].find([quote, '\n'])?;
    text[1 + end..].starts_with(quote).then_some(end + 2)
}

/// The token that a text starts with. The text is not empty, and starts with no space.
fn first_token<'a>(text: &'a str, names: &Names) -> &'a str {
    let len = if let Some(len) = quoted_len(text, names) {
        len
    } else if is_number(text) {
        text.find(|c| !is_in_word(c) && c != '.' && c != '\'').unwrap_or(text.len())
    } else if is_word(text) {
        text.find(|c| !is_in_word(c)).unwrap_or(text.len())
    } else if PAIRS.iter().any(|pair| text.starts_with(pair)) {
        2
    } else {
        text.chars().next().map_or(0, char::len_utf8)
    };
    &text[..len]
}

fn is_operand(token: &str, names: &Names) -> bool {
    is_quoted(token) || token.starts_with(is_in_word) && (!KEYWORDS.contains(&token) || names.has(token))
}

fn ends_operand(token: &str, names: &Names) -> bool {
    is_operand(token, names) || token == ")" || token == "]"
}

/// Whether a token exists only in Python. `follows_operand` is about the token before it.
fn is_python(token: &str, follows_operand: bool, names: &Names) -> bool {
    match token {
        "//" | "**" => true,
        // Of all the keywords, only this one is also a common name for an argument.
        "in" if follows_operand => true,
        "True" | "False" => !names.has(token),
        _ => KEYWORDS.contains(&token) && !names.has(token),
    }
}

/// Whether a token and the text after it are `++name` or `--name`.
fn is_increment(token: &str, rest: &str) -> bool {
    ["-", "+"].contains(&token) && rest.starts_with(token) && is_word(rest[1..].trim_start())
}

pub(super) fn lex<'a>(text: &'a str, names: &Names) -> Result<Lexed<'a>> {
    let in_text = |error: Error| error.context(format_args!("in `{text}`"));
    let mut lexed = Lexed { tokens: Vec::new(), python: None };
    let mut rest = text.trim_start();
    while !rest.is_empty() {
        let token = first_token(rest, names);
        rest = &rest[token.len()..];
        let line = rest.split('\n').next().unwrap_or_default();
        match token {
            "\\\n" => {}
            "\\" if line == "\r" => {}
            "/*" => {
                let Some((_, after_comment)) = rest.split_once("*/") else {
                    return Err(Error::invalid(format_args!("in `{text}`: a `/*` comment has no `*/`")));
                };
                rest = after_comment;
            }
            "#" => {
                lexed.python = Some(token);
                rest = &rest[line.len()..];
            }
            "//" if is_comment(&lexed.tokens, line, names).map_err(in_text)? => rest = &rest[line.len()..],
            _ => {
                let follows_operand = lexed.tokens.last().is_some_and(|last| ends_operand(last, names));
                if is_python(token, follows_operand, names) {
                    lexed.python = Some(token);
                }
                // C and Python agree on what `--n` is only where it follows an operand, as in `a--n`.
                ensure!(
                    follows_operand || !is_increment(token, rest),
                    "in `{text}`: `{token}{token}` cannot change a value here; write `x {token} 1` for that, or \
                     else `{token}({token}x)`"
                );
                lexed.tokens.push(token);
                ensure!(lexed.tokens.len() <= MAX_TOKENS, "an expression has at most {MAX_TOKENS} tokens");
            }
        }
        rest = rest.trim_start();
    }
    Ok(lexed)
}

/// The tokens of a line up to anything that may start a comment, and the text from there on.
fn split_at_comment<'a>(line: &'a str, names: &Names) -> (Vec<&'a str>, &'a str) {
    let mut tokens = Vec::new();
    let mut rest = line.trim_start();
    while !rest.is_empty() {
        let token = first_token(rest, names);
        if ["//", "/*", "#"].contains(&token) {
            break;
        }
        tokens.push(token);
        rest = rest[token.len()..].trim_start();
    }
    (tokens, rest)
}

/// Whether a `//` between these tokens and the rest of its line starts a comment, and so is no division.
fn is_comment(before: &[&str], line: &str, names: &Names) -> Result<bool> {
    let Some(&dividend) = before.last() else { return Ok(true) };
    if !ends_operand(dividend, names) {
        return Ok(true);
    }
    let (after, rest) = split_at_comment(line, names);
    if after.is_empty() {
        return Ok(!rest.starts_with("/*"));
    }
    if is_no_expression(&after, names) {
        return Ok(true);
    }
    let ambiguous = || {
        Error::invalid(format_args!(
            "`//{}` may be a comment or a division; write `/* .. */` for a comment, or `/` to divide",
            line.trim_end()
        ))
    };
    // As in `49152 // 48 * 1024`, where the comment says how the number came about.
    let is_arithmetic = |token: &&str| is_number(token) || ["*", "+", "<<"].contains(token);
    if is_number(dividend) && after.len() > 1 && after.iter().all(is_arithmetic) {
        return Err(ambiguous());
    }
    let is_prose = |token: &&str| is_plain_word(token) || [",", ":", "."].contains(token);
    if !after.iter().all(is_prose) || after[0] == "launch" || after[0] == "device" {
        return Ok(false);
    }
    if names.are_undeclared {
        let is_named = after[0] == "size" || before.contains(&after[0]);
        return if is_named { Ok(false) } else { Err(ambiguous()) };
    }
    if names.has(after[0]) {
        return Ok(false);
    }
    // A mistyped name must not turn a division into a comment.
    if after[0].len() < 3 || names.all().any(|name| is_alike(name, after[0])) {
        return Err(ambiguous());
    }
    Ok(true)
}

/// Whether these tokens could not follow an operator in either language.
fn is_no_expression(tokens: &[&str], names: &Names) -> bool {
    let starts_operand = is_operand(tokens[0], names) || ["(", "-", "+", "~", "!"].contains(&tokens[0]);
    let is_foreign = |token: &&str| {
        !is_quoted(token) && !token.starts_with(|c| is_in_word(c) || PUNCTUATION.contains(c) || c == '\\')
    };
    let is_subscript = tokens.contains(&"[");
    let lacks_operator = |pair: &[&str]| {
        ends_operand(pair[0], names) && is_operand(pair[1], names) && !KEYWORDS.contains(&pair[1])
    };
    let is_label = tokens.get(1) == Some(&":") && !names.has(tokens[0]) && is_word(tokens[0]);
    let has_foreign_token = !is_subscript && tokens.iter().any(is_foreign);
    !starts_operand || is_label || has_foreign_token || tokens.windows(2).any(lacks_operator)
}

/// Whether it is spelt as the words of a sentence are, unlike `block_size_x`, `blockDim` or `TILE`.
fn is_plain_word(token: &str) -> bool {
    token.starts_with(char::is_alphabetic)
        && token.chars().skip(1).all(|c| c.is_alphabetic() && !c.is_uppercase())
        && !TRUTH_VALUES.contains(&token)
}

/// Whether a word may be meant for a name: one starts with the other, or they differ in one place.
fn is_alike(name: &str, word: &str) -> bool {
    let name = Vec::from_iter(name.to_lowercase().chars());
    let word = Vec::from_iter(word.to_lowercase().chars());
    let shorter = name.len().min(word.len());
    let prefix = name.iter().zip(&word).take_while(|(a, b)| a == b).count();
    let suffix = name.iter().rev().zip(word.iter().rev()).take_while(|(a, b)| a == b).count();
    shorter >= 3 && (prefix == shorter || prefix + suffix + 2 >= name.len().max(word.len()))
}
