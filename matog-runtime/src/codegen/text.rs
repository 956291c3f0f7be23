//! Helps to write source text.

use crate::source::Place;

/// Makes the next line the first of `file`.
pub(super) fn line_marker(file: &str) -> String {
    Place { file: file.into(), line: 1 }.marker()
}

/// Appends a formatted line to a `String`.
macro_rules! emit {
    ($out:expr, $($format:tt)+) => {{
        $out.push_str(&format!($($format)+));
        $out.push('\n');
    }};
}
pub(crate) use emit;
