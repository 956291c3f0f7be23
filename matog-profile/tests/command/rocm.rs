//! The HIP backend's calls, on a mock of ROCm.

use crate::sandbox::{Outcome, PLAIN};
use crate::{Sandbox, cases};

cases![CASES: an_upgrade_of_rocm_compiles_again, cached_code_that_does_not_load_is_compiled_again, a_block_past_its_bounds_is_no_fault];

/// Builds the mock as a release of ROCm in the directory `rocm`.
fn install(sandbox: &Sandbox, release: &str) {
    sandbox.write("rocm.cpp", include_str!("../support/rocm.cpp"));
    std::fs::create_dir_all(sandbox.path("rocm/lib")).unwrap();
    let file = format!("libamdhip64.so.{release}");
    sandbox.run(&format!("c++ -shared -fPIC rocm.cpp -o rocm/lib/{file}")).ends(0, &[]);
    sandbox.run(&format!("ln -sf {file} rocm/lib/libamdhip64.so")).ends(0, &[]);
}

/// Runs a command with that ROCm, which is not on the loader's path.
fn run(sandbox: &Sandbox, line: &str) -> Outcome {
    let variables = [("ROCM_PATH", "rocm"), ("MATOG_BACKEND", "hip"), ("MATOG_CACHE", "cache")];
    Outcome::of(sandbox.command(line).envs(variables).env("MATOG_ADAPT", "off"))
}

fn an_upgrade_of_rocm_compiles_again(sandbox: &Sandbox) {
    let compiles = || run(sandbox, "matog examine hip").ends(0, &["launched"]).text.contains("compiled");
    install(sandbox, "6.3.1");
    assert!(compiles());
    assert!(!compiles());
    install(sandbox, "6.4.0");
    assert!(compiles());
}

fn cached_code_that_does_not_load_is_compiled_again(sandbox: &Sandbox) {
    install(sandbox, "6.3.1");
    run(sandbox, "matog examine hip").ends(0, &["compiled"]);
    let line = format!("env REFUSE_CACHED=1 {} examine hip", Sandbox::matog().display());
    run(sandbox, &line).ends(0, &["compiled", "launched"]);
}

fn a_block_past_its_bounds_is_no_fault(sandbox: &Sandbox) {
    install(sandbox, "6.3.1");
    sandbox.write("first.cu", PLAIN);
    run(sandbox, "env MOST_THREADS=32 MATOG_LAYOUT=aos ./subject")
        .ends(3, &["refused a block of [64, 1, 1] threads", "__launch_bounds__"]);
}
