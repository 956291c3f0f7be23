//! Tuning measures no more than it must, and says why a layout is slow.

use serde_json::json;

use crate::job::Job;
use crate::sandbox::{Outcome, PLAIN, WITHOUT_ENTRY_KNOBS};
use crate::{Sandbox, cases};

cases![CASES:
    a_parameter_that_gains_a_value_keeps_what_was_measured,
    the_report_says_how_many_moved_bytes_are_useful,
    a_copy_starts_in_the_layout_of_its_original,
    when_the_time_is_up_only_what_was_checked_is_planned,
];

cases![ON_THE_HOST:
    a_long_launch_is_screened_and_its_winner_runs_whole,
    a_change_that_gains_nothing_is_undone,
];

cases![ON_THE_SIMULATOR: a_loan_is_scheduled_for, a_variant_that_spills_is_reported_as_such];

fn a_parameter_that_gains_a_value_keeps_what_was_measured(sandbox: &Sandbox) {
    let body = "p[i].b += 1; if (V != 4) burn();";
    sandbox.write("values", "4");
    sandbox.profile(body, "").ends(0, &["Measured 4 new variants (1 in replaying, 3 in searching)"]);
    sandbox.write("values", "5");
    sandbox.profile(body, "").ends(0, &["Measured 1 new variants (1 in searching)", "V=4"]);
    assert_eq!(sandbox.planned("")["values"], json!([4]));
}

fn the_report_says_how_many_moved_bytes_are_useful(sandbox: &Sandbox) {
    // Records are fastest here, though half of what they move is of no use.
    sandbox
        .profile("p[i].b += 1; if (stride != 8) burn();", "--free --len 1024")
        .ends(0, &["useful", "of copy"]);
    let report = sandbox.run("matog report --json").json();
    let kernel = &report["devices"][0]["kernels"][0];
    let bytes = |key: &str| (kernel["memory"][key].as_f64().unwrap() / 1024.0).round();
    assert_eq!(["useful_bytes", "default_bytes", "plan_bytes"].map(bytes), [8.0, 8.0, 16.0]);
    assert_eq!(kernel["memory"]["patterns"]["p"], "own");
    assert!(kernel["memory"]["bandwidth_share"].as_f64().unwrap() > 0.0);
    assert_eq!((&kernel["predicted_ms"], &kernel["fastest_ms"]), (&kernel["default_ms"], &kernel["plan_ms"]));
}

fn a_copy_starts_in_the_layout_of_its_original(sandbox: &Sandbox) {
    sandbox.write("second.cu", "p[i].b *= 2; if (stride != 8) burn();");
    let flags = "--free --clone";
    sandbox.profile("p[i].b += 1; if (stride != 4) burn();", flags).ends(0, &["the plan expects in them: 1"]);
    assert_eq!(sandbox.planned(flags)["conversions"], 1);
}

fn when_the_time_is_up_only_what_was_checked_is_planned(sandbox: &Sandbox) {
    // Its deadline would pass after 3 s, and there are a thousand such variants.
    sandbox.write("first.cu", "p[i].b += 1; if (V != 0) for (;;) burn();");
    sandbox
        .run("matog profile --seconds 2 -- ./subject --values 1000")
        .ends(0, &["the time ran out", "wrote matog.plan"]);
    assert_eq!((sandbox.planned("--values 1000")["values"].clone(), sandbox.processes()), (json!([0]), 0));

    sandbox.profile(PLAIN, "").ends(0, &[]);
    let plan = std::fs::read(sandbox.path("matog.plan")).unwrap();
    sandbox.run("matog profile --seconds 0 --dir other -- ./subject").ends(0, &["the time ran out"]);
    assert_eq!(std::fs::read(sandbox.path("matog.plan")).unwrap(), plan);
}

fn a_long_launch_is_screened_and_its_winner_runs_whole(sandbox: &Sandbox) {
    // The subject's `burn` is an atomic, with which every launch would run whole. A part lies in the grid's middle, where 1 is
    // fastest but wrong elsewhere, 2 is fast but slow elsewhere, and 4 is too slow for its fault to be looked for.
    sandbox.write("prelude.cu", "#define atomicAdd(...) void()\n");
    let body = "
        const bool is_outside = i < 10000;
        p[i].b += is_outside && (V == 1 || V == 4) ? 2 : 1;
        const int costs[] = {4, 1, is_outside ? 20 : 2, 3, 5};
        for (int k = 0; k < costs[V]; ++k) burn();";
    let flags = "--values 5 --len 40000 --launches 1";
    sandbox.profile(body, flags).ends(0, &["V=3"]);
    assert_eq!(sandbox.verdicts(), ["correct", "correctness", "correct", "correct", "correct"]);
    assert_eq!(sandbox.planned(flags)["values"], json!([3]));
}

fn a_change_that_gains_nothing_is_undone(sandbox: &Sandbox) {
    // Records gain too, since they need no conversion on their way to and from the host.
    sandbox.write("first.cu", "p[i].b += 1; if (V != 1) burn();");
    let mut command =
        sandbox.command("matog profile --strategy random --budget 12 -- ./subject --free --values 2");
    Outcome::of(command.env(WITHOUT_ENTRY_KNOBS, "false")).ends(0, &["%  V=1  p.layout=aos\n"]);
}

fn a_loan_is_scheduled_for(_: &Sandbox) {
    let job = Job::new("sim");
    for name in ["first.cu", "second.cu"] {
        job.sandbox
            .write(name, "p[i].b += 1; if (stride != 8 || (char*)&p[4].a - (char*)&p[0].a != 32) burn();");
    }
    let subject = "./subject --free --len 64 --lend aosoa4";
    // Both kernels want records, so the array goes to the loan's layout and back.
    job.run(&format!("matog profile -- {subject}"), &["the plan expects in them: 2"]);
    assert_eq!(
        job.run(&format!("env MATOG_PLAN=matog.plan MATOG_ADAPT=plan {subject}"), &[]).json()["conversions"],
        2
    );
}

fn a_variant_that_spills_is_reported_as_such(_: &Sandbox) {
    let mut job = Job::new("sim");
    job.has_entry_knobs = true;
    // All values are live in the loop, and they do not fit in 32 registers.
    let body = "
        float v[56];
        #pragma unroll
        for (int j = 0; j < 56; ++j) v[j] = p[i].a + j;
        #pragma unroll 1
        for (int round = 0; round < notes[2]; ++round) {
            #pragma unroll
            for (int j = 0; j < 56; ++j) v[j] *= v[(j + 1) % 56];
        }
        #pragma unroll
        for (int j = 0; j < 56; ++j) p[i].b += v[j];";
    job.sandbox.write("first.cu", body);
    let profile =
        job.run("matog profile -- ./subject --len 32", &["spilled too many registers", "launch.bounds=32"]);
    let report = job.run("matog report", &["spilled too many registers"]);
    assert!(!profile.text.contains("did not compile") && !report.text.contains("did not compile"));
}
