//! Parameters whose values are words, such as `float` and `double`.
//!
//! Settings, expressions and the generated code know a word by its number. A conditional before the user's text turns that
//! number into the word, so the analysis sees every word as it sees any undecided branch.

use crate::Result;
use crate::error::ensure;
use crate::file::Digest;

/// Each such parameter's name and words.
pub(crate) type Words = Vec<(String, Vec<String>)>;

const MAX_WORD_BYTES: usize = 128;

/// The number that stands for a word. Plans and stores hold it, and a JSON reader's `f64` keeps its 52 bits.
pub(crate) fn word_number(word: &str) -> i64 {
    (Digest::of_bytes(word.as_bytes()).number() >> 76) as i64
}

/// Fails unless it can only be a name, a type or a number, and so can add no statement and no directive.
pub(crate) fn check_word(parameter: &str, word: &str) -> Result<()> {
    let is_allowed = |c: char| c.is_ascii_alphanumeric() || "_ :<>,.+-*".contains(c);
    // These are other spellings of brackets, which `<::` is not.
    let has_digraph = word.replace("<::", "").contains("<:") || word.contains(":>");
    ensure!(
        word.len() <= MAX_WORD_BYTES,
        "a word of the parameter `{parameter}` has more than {MAX_WORD_BYTES} bytes"
    );
    ensure!(
        !word.trim().is_empty() && word.chars().all(is_allowed) && !has_digraph,
        "{word:?} is no word for the parameter `{parameter}`; use a name, a type or a number, and put any other code \
         in a macro of the source"
    );
    Ok(())
}

/// The directives that redefine each parameter, which is defined as the number of a word, as that word.
pub(super) fn definitions(parameters: &Words) -> String {
    let mut text = String::new();
    for (name, words) in parameters {
        for (index, word) in words.iter().enumerate() {
            let keyword = if index == 0 { "if" } else { "elif" };
            let number = word_number(word);
            text.push_str(&format!("#{keyword} {name} == {number}\n#undef {name}\n#define {name} {word}\n"));
        }
        text.push_str("#endif\n");
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_names_types_and_numbers_are_words() {
        for word in ["float", "unsigned long", "::ns::Pair<::ns::Id, 2>", "const char*", "-1.5e+3f"] {
            assert!(check_word("T", word).is_ok(), "{word}");
        }
        for word in ["", " ", "a;", "f()", "a\n#error", "a\\", "a /* b", "\"a\"", "a<:0:>", &"a".repeat(129)]
        {
            assert!(check_word("T", word).is_err(), "{word}");
        }
    }
}
