//! What C++ calls the things that Rust has named.

use crate::source::tokens::in_ascii;

/// Rust names that mean something else in C++ or CUDA.
const RESERVED: &str = "NULL alignas alignof and and_eq asm auto bitand bitor bool break case catch char \
    char8_t char16_t char32_t class co_await co_return co_yield compl concept const const_cast consteval \
    constexpr constinit continue decltype default delete do double dynamic_cast else enum explicit export \
    extern false float for friend goto if inline int long mutable namespace new noexcept not not_eq nullptr \
    operator or or_eq private protected public register reinterpret_cast requires return short signed \
    sizeof static static_assert static_cast struct switch template this thread_local throw true try \
    typedef typeid typename typeof union unsigned using virtual void volatile wchar_t while xor xor_eq";

/// The C++ name of a type, a field or a variant: `_0` for a tuple's first, and `class_` for `class`.
///
/// A name that is reserved but for its trailing underscores gains one too, so no two names meet.
pub(super) fn identifier(name: &str) -> String {
    let name = &in_ascii(name);
    let stem = name.trim_end_matches('_');
    if name.starts_with(|c: char| c.is_ascii_digit()) {
        format!("_{name}")
    } else if is_reserved(stem) || stem.to_lowercase().starts_with("matog") {
        format!("{name}_")
    } else {
        name.to_owned()
    }
}

pub(super) fn is_reserved(name: &str) -> bool {
    RESERVED.split(' ').any(|word| word == name)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn distinct_names_stay_distinct() {
        let names = ["index", "class", "class_", "0", "matog_at", "MATOG_INLINE"].map(identifier);
        assert_eq!(names, ["index", "class_", "class__", "_0", "matog_at_", "MATOG_INLINE_"]);
    }
}
