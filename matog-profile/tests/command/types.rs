//! A program with a library's vectors and an enum, from its capture to its plan.

use crate::{Sandbox, cases};

cases![CASES: vectors_and_enums_are_captured_and_replayed];

fn vectors_and_enums_are_captured_and_replayed(sandbox: &Sandbox) {
    std::os::unix::fs::symlink(std::env::current_exe().unwrap(), sandbox.path(crate::programs::COMMAND))
        .unwrap();
    sandbox.run("matog profile --budget 3 -- ./program melt").ends(0, &[]);
    let results = sandbox.results();
    assert!(
        results.len() > 1 && results.iter().all(|result| result["invalidity"] == "correct"),
        "{results:?}"
    );
    let planned = sandbox.run("env MATOG_PLAN=matog.plan MATOG_ADAPT=plan ./program melt").json();
    assert_eq!(planned["planned"], 1);
}
