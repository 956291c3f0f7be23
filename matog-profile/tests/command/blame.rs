//! A failure of the machine is never kept as a variant's verdict.

use std::os::unix::fs::PermissionsExt;

use serde_json::json;

use crate::sandbox::Outcome;
use crate::{Sandbox, cases};

cases![CASES: an_older_store_keeps_only_the_failures_that_were_the_variants];
cases![ON_THE_HOST:
    a_worker_that_is_killed_once_is_asked_again,
    a_variant_whose_worker_is_always_killed_is_left_to_the_next_run,
    a_worker_that_gets_no_cpu_time_has_not_hung,
    a_killed_compiler_is_no_compile_error,
    a_rerun_that_is_killed_is_repeated,
];

/// Only the last value of `V` is fast. `more` may call the C library.
fn capture(sandbox: &Sandbox, values: u32, more: &str) {
    let prelude = r#"extern "C" { int raise(int), unlink(const char*), access(const char*, int), poll(void*, long, int); }"#;
    sandbox.write("prelude.cu", if more.is_empty() { "" } else { prelude });
    sandbox
        .write("first.cu", format!("p[i].b += 1; if (V != {values} - 1) burn(); if (i == 0) {{ {more} }}"));
    sandbox.run(&format!("matog capture -- ./subject --values {values}")).ends(0, &[]);
}

/// Tunes, which must find nothing wrong with any value.
#[track_caller]
fn assert_all_run(sandbox: &Sandbox, values: usize, outcome: Outcome) {
    let outcome = outcome.ends(0, &[&format!("V={}", values - 1)]);
    assert!(!outcome.text.contains("warning"), "{}", outcome.text);
    assert_eq!(sandbox.verdicts(), vec!["correct"; values]);
}

fn a_worker_that_is_killed_once_is_asked_again(sandbox: &Sandbox) {
    let files = ["0", "1", "2"];
    let more = format!(
        r#"const char name[] = {{'0' + V, 0}}; const int signals[] = {{{}, {}, {}}};
        if (unlink(name) == 0) raise(signals[V]);"#,
        libc::SIGKILL,
        libc::SIGTERM,
        libc::SIGHUP
    );
    capture(sandbox, 3, &more);
    files.iter().for_each(|name| sandbox.write(name, ""));
    assert_all_run(sandbox, 3, sandbox.run("matog tune"));
    assert!(files.iter().all(|name| !sandbox.path(name).exists()));
}

fn a_variant_whose_worker_is_always_killed_is_left_to_the_next_run(sandbox: &Sandbox) {
    capture(sandbox, 2, r#"if (V == 1 && access("short", 0) == 0) raise(9);"#);
    sandbox.write("short", "");
    sandbox.run("matog tune").ends(0, &["could not be measured this time", "SIGKILL"]);
    assert_eq!(sandbox.verdicts(), ["correct"]);
    assert_eq!(sandbox.planned("--values 2")["values"], json!([0]));
    std::fs::remove_file(sandbox.path("short")).unwrap();
    assert_all_run(sandbox, 2, sandbox.run("matog tune"));
}

fn a_worker_that_gets_no_cpu_time_has_not_hung(sandbox: &Sandbox) {
    capture(sandbox, 2, r#"if (V == 1 && unlink("busy") == 0) poll(0, 0, 1500);"#);
    sandbox.write("busy", "");
    assert_all_run(sandbox, 2, sandbox.run("matog tune --timeout 1"));
    assert!(!sandbox.path("busy").exists());
}

fn a_killed_compiler_is_no_compile_error(sandbox: &Sandbox) {
    capture(sandbox, 2, "");
    // It stands between the compiler and the programs that it starts, and dies in place of one.
    let wrapper = r#"#!/bin/sh
        if [ -e "$SHORT" ] && grep -qs "define V 1" ../unit.cpp; then
            echo "c++: fatal error: Terminated signal terminated program cc1plus" >&2
            exit 1
        fi
        exec "$@""#;
    sandbox.write("wrapper", wrapper);
    std::fs::set_permissions(sandbox.path("wrapper"), PermissionsExt::from_mode(0o755)).unwrap();
    let tune = || {
        let mut command = sandbox.command("matog tune");
        let (_, compiler) = command.get_envs().find(|(name, _)| *name == "CXX").unwrap();
        let wrapped = format!("{} {}", sandbox.path("wrapper").display(), compiler.unwrap().display());
        command
            .env("CXX", wrapped)
            .env("MATOG_CACHE", sandbox.path("cache"))
            .env("SHORT", sandbox.path("short"));
        Outcome::of(&mut command)
    };
    sandbox.write("short", "");
    tune().ends(0, &["could not be measured this time", "Terminated signal"]);
    std::fs::remove_file(sandbox.path("short")).unwrap();
    assert_all_run(sandbox, 2, tune());
}

fn a_rerun_that_is_killed_is_repeated(sandbox: &Sandbox) {
    sandbox.write("kill-2", "");
    let outcome = sandbox.run("matog profile --budget 1 -- ./chooser 100").ends(0, &[]);
    assert!(!sandbox.path("kill-2").exists() && !outcome.text.contains("SIGKILL"), "{}", outcome.text);
    assert_eq!(sandbox.run("env MATOG_PLAN=matog.plan ./chooser 100").json(), json!(["2: 4950"]));
}

fn an_older_store_keeps_only_the_failures_that_were_the_variants(sandbox: &Sandbox) {
    let failures = [
        ("Fault", "the worker died (signal: 9 (SIGKILL))"),
        ("Fault", "the worker died (signal: 11 (SIGSEGV))"),
        ("Fault", "too little memory for 8000 bytes: CUDA could not allocate: CUDA_ERROR_OUT_OF_MEMORY"),
        ("Compile", "c++: fatal error: Terminated signal terminated program cc1plus"),
        ("Compile", "subject.cu:10:5: error: static assertion failed"),
        ("Hang", "stopped after 3.0s"),
        ("Fault", "the worker died (signal: 15 (SIGTERM))"),
    ];
    let verdicts = ["correct", "runtime", "correct", "correct", "compile", "correct", "correct"];
    capture(sandbox, 7, "");
    sandbox.run("matog tune --strategy exhaustive").ends(0, &[]);
    sandbox.run("cp -R .matog sound").ends(0, &[]);
    let store = rusqlite::Connection::open(sandbox.path(".matog/profile.sqlite")).unwrap();
    for (value, (kind, message)) in (0..).zip(failures) {
        let outcome = json!({ "Err": { "kind": kind, "message": message } }).to_string();
        let update = "UPDATE measurements SET value = json_set(value, '$.outcome', json(?2))
            WHERE value ->> '$.configuration.V' = ?1";
        assert_eq!(store.execute(update, (value, outcome)).unwrap(), 1);
    }
    sandbox.run("cp -R .matog old").ends(0, &[]);
    sandbox.run("matog tune --strategy exhaustive").ends(0, &["Measured 5 new", "V=6"]);
    assert_eq!(sandbox.verdicts(), verdicts);

    // In a merge, such a failure gives way to a timing.
    sandbox.run("rm -r .matog").ends(0, &[]);
    sandbox.run("mv old .matog").ends(0, &[]);
    sandbox.run("matog merge sound").ends(0, &["V=6"]);
    assert_eq!(sandbox.verdicts(), verdicts);
}
