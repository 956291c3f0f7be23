//! What the derive and a launch refuse at compile time, each with one error that points at the cause.

#[test]
fn each_mistake_gets_one_error_and_its_twin_compiles() {
    let cases = trybuild::TestCases::new();
    cases.compile_fail("tests/derive/refused/*.rs");
    cases.pass("tests/derive/accepted.rs");
}

#[test]
fn the_derive_and_the_runtime_are_pinned_to_this_version() {
    for name in ["matog-macros", "matog-runtime"] {
        let pin = format!("{name} = {{ path = \"{name}\", version = \"={}\" }}", env!("CARGO_PKG_VERSION"));
        assert!(include_str!("../Cargo.toml").contains(&pin), "{pin}");
    }
}
