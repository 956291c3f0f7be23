//! What the derive and a launch refuse at compile time, each with one error that points at the cause.

#[expect(dead_code, reason = "these are the mistakes' twins, which only have to compile")]
#[path = "derive/accepted.rs"]
mod accepted;

#[test]
fn each_mistake_gets_one_error() {
    trybuild::TestCases::new().compile_fail("tests/derive/refused/*.rs");
}

#[test]
fn the_derive_and_the_runtime_are_pinned_to_this_version() {
    for name in ["matog-macros", "matog-runtime"] {
        let pin = format!("{name} = {{ path = \"{name}\", version = \"={}\" }}", env!("CARGO_PKG_VERSION"));
        assert!(include_str!("../Cargo.toml").contains(&pin), "{pin}");
    }
}
