//! What the derive and a launch refuse at compile time, each with one error that points at the cause.

#[expect(dead_code, reason = "these are the mistakes' twins, which only have to compile")]
#[path = "derive/accepted.rs"]
mod accepted;
#[path = "derive/rustc.rs"]
mod rustc;

use std::path::Path;

/// A refused file has this on the line of its error, and after it a part of matog's own message.
const EXPECTED: &str = "// error: ";

#[test]
fn each_mistake_gets_one_error() {
    let files = Vec::from_iter(std::fs::read_dir("tests/derive/refused").unwrap());
    assert!(!files.is_empty());
    for file in files {
        let path = file.unwrap().path();
        let text = std::fs::read_to_string(&path).unwrap();
        let mut lines = text.lines().zip(1..);
        let marked = lines.find_map(|(text, line)| Some((text.split_once(EXPECTED)?.1, line)));
        let (message, line) = marked.expect("the file marks its error");
        let errors = rustc::errors(&path, "matog");
        let is_right = matches!(&errors[..], [only] if only.line == line && only.message.contains(message));
        assert!(is_right, "{}:{line} should have the only error, \"{message}\": {errors:#?}", path.display());
    }
}

#[test]
fn both_derives_work_through_a_re_export() {
    let errors = rustc::errors(Path::new("tests/derive/re_exported.rs"), "renamed");
    assert!(errors.is_empty(), "{errors:#?}");
}

#[test]
fn the_derive_and_the_runtime_are_pinned_to_this_version() {
    for name in ["matog-macros", "matog-runtime"] {
        let pin = format!("{name} = {{ path = \"{name}\", version = \"={}\" }}", env!("CARGO_PKG_VERSION"));
        assert!(include_str!("../Cargo.toml").contains(&pin), "{pin}");
    }
}
