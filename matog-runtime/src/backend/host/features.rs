//! What a CPU has, and what code for an architecture needs, in Linux's words.

use super::machine;

/// What each level of x86-64 adds to the one before.
const LEVELS: [(&str, &str); 3] = [
    ("x86-64-v2", "cx16 lahf_lm popcnt pni sse4_1 sse4_2 ssse3"),
    ("x86-64-v3", "avx avx2 bmi1 bmi2 f16c fma abm movbe xsave"),
    ("x86-64-v4", "avx512f avx512bw avx512cd avx512dq avx512vl"),
];

/// All that code for an architecture may use. For `native` that is every feature of this CPU, since a
/// compiler does not say which it took. Returns `None` if the architecture or its features are unknown.
pub(crate) fn features(architecture: &str) -> Option<Vec<String>> {
    use std::env::consts::{ARCH, OS};
    let words = match LEVELS.iter().position(|(name, _)| *name == architecture) {
        Some(level) if ARCH == "x86_64" => {
            Vec::from_iter(LEVELS[..=level].iter().map(|(_, added)| *added)).join(" ")
        }
        None if architecture == "native" => machine::cpu_features()?,
        _ => return None,
    };
    Some([ARCH, OS].into_iter().chain(words.split_whitespace()).map(str::to_owned).collect())
}
