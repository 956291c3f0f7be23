//! Helps to write source text.

/// Makes the next line the first of `file`, whatever characters the name has.
pub(super) fn line_marker(file: &str) -> String {
    let name = file.replace(char::is_control, " ").replace('\\', "\\\\").replace('"', "\\\"");
    format!("#line 1 \"{name}\"\n")
}

/// Appends a formatted line to a `String`.
macro_rules! emit {
    ($out:expr, $($format:tt)+) => {{
        $out.push_str(&format!($($format)+));
        $out.push('\n');
    }};
}
pub(crate) use emit;
