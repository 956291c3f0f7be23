//! Reads JSON as Python writes it, and as an interrupted writer leaves it.

use serde::de::DeserializeOwned;

/// What Python's `json` writes for the floats that JSON lacks.
const NOT_FINITE: [&[u8]; 3] = [b"NaN", b"Infinity", b"-Infinity"];

/// A record is an item of a member of the top object, as in `cache` and `results`.
const RECORD_DEPTH: usize = 2;

pub(super) struct Parsed<T> {
    pub value: T,
    /// The text ends early, so the value has only the records that are whole.
    pub is_cut: bool,
}

/// Standard JSON, perhaps unfinished.
#[derive(Default)]
struct Standard {
    text: Vec<u8>,
    /// The length up to the end of the last whole record, or of something outside any record.
    whole_len: usize,
    /// The brackets that are still to be closed there, from the outermost inwards.
    closers: Vec<u8>,
}

/// `NaN` and the infinities become strings, so they are told apart, but are no numbers.
fn standardise(bytes: &[u8]) -> Standard {
    let mut standard = Standard { text: Vec::with_capacity(bytes.len()), ..Standard::default() };
    let mut closers = Vec::new();
    let mut rest = bytes;
    while let Some(&first) = rest.first() {
        if matches!(first, b'N' | b'I' | b'-') {
            if let Some(word) = NOT_FINITE.iter().find(|word| rest.starts_with(word)) {
                standard.text.extend([b"\"", *word, b"\""].concat());
                rest = &rest[word.len()..];
                continue;
            }
            if NOT_FINITE.iter().any(|word| word.starts_with(rest)) {
                break;
            }
        }
        let (token, after) = rest.split_at(if first == b'"' { string_len(rest) } else { 1 });
        standard.text.extend_from_slice(token);
        rest = after;
        match first {
            b'{' => closers.push(b'}'),
            b'[' => closers.push(b']'),
            b'}' | b']' => {
                closers.pop();
                if closers.len() <= RECORD_DEPTH {
                    standard.whole_len = standard.text.len();
                    standard.closers.clone_from(&closers);
                }
            }
            _ => {}
        }
    }
    standard
}

/// The length of the string that the bytes start with, which may lack its end.
fn string_len(bytes: &[u8]) -> usize {
    let mut at = 1;
    while let Some(&byte) = bytes.get(at) {
        match byte {
            b'"' => return at + 1,
            b'\\' => at += 2,
            _ => at += 1,
        }
    }
    bytes.len()
}

/// Only a missing end is forgiven. Damage anywhere else is an error.
pub(super) fn parse<T: DeserializeOwned>(bytes: &[u8]) -> serde_json::Result<Parsed<T>> {
    let (decoded, ..) = encoding_rs::UTF_8.decode(bytes);
    let mut bytes = decoded.as_bytes();
    // After a crash, a file system may show zeros for what was never written. And a number that stops at
    // its point or exponent would be taken for damage.
    while let [start @ .., 0 | b'\n' | b'\r' | b'.' | b'e' | b'E' | b'+' | b'-'] = bytes {
        bytes = start;
    }
    let Standard { mut text, whole_len, closers } = standardise(bytes);
    match serde_json::from_slice(&text) {
        Err(error) if error.is_eof() && whole_len > 0 => {
            text.truncate(whole_len);
            text.extend(closers.iter().rev());
            Ok(Parsed { value: serde_json::from_slice(&text)?, is_cut: true })
        }
        outcome => Ok(Parsed { value: outcome?, is_cut: false }),
    }
}
