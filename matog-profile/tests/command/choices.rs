//! Tuning the program's own choices.

use serde_json::json;

use crate::{Sandbox, cases};

cases![CASES: each_input_gets_its_best_right_value, the_trials_keep_to_their_budget];

fn each_input_gets_its_best_right_value(sandbox: &Sandbox) {
    let said =
        ["Region `sum` of size 100", "gave wrong output: out[0] is", "failed to run", "a planted crash"];
    sandbox.run("matog profile --budget 2 -- ./chooser 100").ends(0, &said);
    let outcome = sandbox
        .run("matog profile --budget 2 --embed-code -- ./chooser 10000")
        .ends(0, &["of size 100:", "of size 10000:"]);
    assert!(!outcome.text.contains("GROUPS=8"), "{}", outcome.text);
    let run = |variables| sandbox.run(&format!("env {variables} ./chooser 50 20000")).json();
    assert_eq!(run("MATOG_PLAN=matog.plan MATOG_STRICT=true"), json!(["2: 1225", "4: 199990000"]));
    for variables in ["", "MATOG_PLAN=matog.plan MATOG_ADAPT=off MATOG_STRICT=true"] {
        assert_eq!(run(variables), json!(["1: 1225", "1: 199990000"]));
    }
    sandbox.run("matog tune --budget 2").ends(0, &[]);
    assert_eq!(run("MATOG_PLAN=matog.plan")[1], "4: 199990000");
    let report = sandbox.run("matog report --json").json();
    assert_eq!(report["devices"][0]["regions"][1]["tried"][0]["choices"], json!({ "GROUPS": "4" }));
}

fn the_trials_keep_to_their_budget(sandbox: &Sandbox) {
    let outcome = sandbox.run("matog profile --trials 2 -- ./chooser 100").ends(0, &[]);
    assert_eq!(outcome.text.matches("running again").count(), 2);
    let misspelt = sandbox.run("matog profile --trials 2 --dir other -- ./chooser 13");
    let text = misspelt.ends(0, &["not tuned", "names `GROPUS`", "did you mean `GROUPS`?"]).text;
    assert!(!text.contains("Region `sum`") && !text.contains("running again"), "{text}");
    sandbox.run("matog capture -- ./chooser 100").ends(0, &["only `matog profile`"]);
}
