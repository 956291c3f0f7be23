//! A program that reads a texture, from its capture to its plan.

use crate::{Sandbox, cases};

cases![CASES: a_texture_is_captured_and_replayed];

/// The wrong variant differs only if the replay has the image's contents.
fn a_texture_is_captured_and_replayed(sandbox: &Sandbox) {
    std::os::unix::fs::symlink(std::env::current_exe().unwrap(), sandbox.path(crate::programs::COMMAND))
        .unwrap();
    sandbox.run("matog profile --budget 4 -- ./program blur").ends(0, &[]);
    let results = sandbox.results();
    let verdict = |wrong: i64| {
        let result = results.iter().find(|result| result["configuration"]["WRONG"] == wrong);
        result.unwrap()["invalidity"].as_str().unwrap()
    };
    assert_eq!([verdict(0), verdict(1)], ["correct", "correctness"]);
    let planned = sandbox.run("env MATOG_PLAN=matog.plan MATOG_ADAPT=plan ./program blur").json();
    assert_eq!(planned["planned"], 2);
}
