//! Adapts matog's headers to Windows, where `long` has 32 bits for every compiler, NVRTC included.
//!
//! The headers are edited as they go to the compiler, and hold no conditional for this. A plan knows its code by their
//! text, and so the code in existing plans is still found.

use std::borrow::Cow;

/// The header, a text in it that takes `long` for 64 bits, and what that becomes.
const EDITS: [(&str, &str, &str); 14] = [
    ("matog/standard.h", ", long)", ", long long)"),
    ("matog/standard.h", "(64, long,", "(64, long long,"),
    ("matog/standard.h", "long intptr_t", "long long intptr_t"),
    ("matog/standard.h", "long uintptr_t", "long long uintptr_t"),
    ("matog/standard.h", "long intmax_t", "long long intmax_t"),
    ("matog/standard.h", "long uintmax_t", "long long uintmax_t"),
    ("matog/standard.h", "long ssize_t", "long long ssize_t"),
    ("matog/standard.h", "##l\n", "##ll\n"),
    ("matog/standard.h", "##ul\n", "##ull\n"),
    ("matog/standard.h", " LONG_MAX 9223372036854775807l", " LONG_MAX 2147483647l"),
    ("matog/standard.h", " ULONG_MAX 18446744073709551615ul", " ULONG_MAX 4294967295ul"),
    ("matog/types.h", "<long> { using Type = long long;", "<long> { using Type = int;"),
    (
        "matog/types.h",
        "<unsigned long> { using Type = unsigned long long;",
        "<unsigned long> { using Type = unsigned;",
    ),
    ("matog/functions.h", "return abs(long(x));", "return x < 0 ? 0ull - x : x;"),
];

fn with_32_bit_long(name: &str, text: &str) -> String {
    // Git may have checked the header out with Windows' line endings.
    let mut text = text.replace("\r\n", "\n");
    for (header, old, new) in EDITS {
        if header == name {
            text = text.replace(old, new);
        }
    }
    text
}

/// A header's text as this system's compilers must see it.
pub(super) fn for_this_system<'a>(name: &str, text: &'a str) -> Cow<'a, str> {
    if cfg!(windows) { with_32_bit_long(name, text).into() } else { text.into() }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::backend::host::HEADERS;
    use crate::codegen::Unit;

    #[test]
    fn every_edit_finds_its_text() {
        let unit = Unit::internal("empty.cu", "", Vec::new(), false);
        for (header, old, new) in EDITS {
            let (_, text) = unit.headers().chain(HEADERS).find(|(name, _)| *name == header).unwrap();
            assert!(text.replace("\r\n", "\n").contains(old), "{header} lacks {old:?}");
            assert!(with_32_bit_long(header, text).contains(new), "{header} does not get {new:?}");
        }
    }
}
