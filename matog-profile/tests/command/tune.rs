//! Tuning finds what is fast, and is not fooled or stopped by what is broken.

use serde_json::json;

use crate::sandbox::{Outcome, PLAIN};
use crate::{Sandbox, cases, clock, programs};

cases![CASES:
    a_plan_converts_between_phases_and_compare_shows_it,
    broken_variants_are_recorded_and_never_chosen,
    written_arrays_are_restored_before_every_trial,
    floats_are_compared_within_the_tolerance,
    the_user_names_the_base_or_a_reference,
    a_port_is_checked_against_its_original,
    a_base_that_proves_nothing_gets_a_warning,
    an_edit_measures_only_the_changed_kernel,
    unseen_inputs_get_the_variant_of_those_like_them,
    a_near_tie_gives_every_input_and_kernel_the_same_layout,
    a_near_tie_of_values_goes_to_the_first,
    a_variant_that_is_wrong_on_one_input_is_chosen_for_none,
    every_strategy_keeps_to_its_budget,
    a_file_that_is_no_plan_is_not_overwritten,
];

fn a_plan_converts_between_phases_and_compare_shows_it(sandbox: &Sandbox) {
    sandbox.write("second.cu", "p[i].b *= 2; if (stride != 4) burn();");
    sandbox.profile("p[i].b += 1; if (stride == 4) burn();", "--free").ends(0, &["wrote matog.plan"]);
    let planned = sandbox.planned("--free");
    let plain = sandbox.run("./subject --free").json();
    assert_eq!((&planned["sum"], &plain["sum"]), (&json!(4 * (499_500 + 2000)), &planned["sum"]));
    assert_eq!(planned["conversions"], 1);

    // Nothing is ranked from here on, and the device's time is a part of the real time.
    let mut compare = sandbox.command("matog compare --json --runs 1 -- ./subject --free");
    let compared = Outcome::of(clock::restore(&mut compare)).json();
    let runs = compared["runs"].as_array().unwrap();
    let modes = Vec::from_iter(runs.iter().map(|run| format!("{} {}", run["mode"], run["conversions"])));
    assert_eq!(modes.join(", "), r#""aos" 0, "soa" 0, "aosoa32" 0, "plan" 1, "live" 0"#);
    for [device, wall] in runs.iter().map(|run| ["seconds", "wall_seconds"].map(|k| run[k].as_f64().unwrap()))
    {
        assert!(0.0 < device && device < wall);
    }
    let [all, kernels, transfers] =
        ["seconds", "kernel_seconds", "transfer_seconds"].map(|key| runs[0][key].as_f64().unwrap());
    assert!(kernels > 0.0 && transfers > 0.0 && (kernels + transfers - all).abs() < 1e-9 * all);

    std::fs::remove_file(sandbox.path("second.cu")).unwrap();
    sandbox.write("first.cu", PLAIN);
    sandbox.run("matog compare -- ./subject --free").ends(1, &["covers none of these launches"]);
}

fn broken_variants_are_recorded_and_never_chosen(sandbox: &Sandbox) {
    let body = "
        static_assert(V != 1);
        p[i].b += V == 2 && i == 777 ? 2 : 1;
        if (V == 3) notes[1LL << 60] = 1;
        if (V == 4) for (;;) burn();
        if (V == 0) for (int k = 0; k < 10; ++k) burn();
        if (V == 5) burn();";
    sandbox.write("first.cu", body);
    sandbox.run("matog profile --timeout 1 --strategy exhaustive -- ./subject --values 6").ends(
        0,
        &["did not compile", "gave wrong output", "p[777].b", "failed to run", "did not finish in time"],
    );
    assert_eq!(sandbox.verdicts(), ["correct", "compile", "correctness", "runtime", "timeout", "correct"]);
    assert_eq!(sandbox.planned("--values 6")["values"], json!([5]));
    assert_eq!(sandbox.processes(), 0);

    // The failures are remembered, so none is run again.
    let results = sandbox.results();
    sandbox.run("matog tune --strategy exhaustive").ends(0, &["Measured 0 new", "did not finish in time"]);
    assert_eq!(sandbox.results(), results);
}

fn written_arrays_are_restored_before_every_trial(sandbox: &Sandbox) {
    // A trial on another's output would trap, and one that skips its writes would pass.
    let body = "if (p[i].b != i) __trap(); if (V != 2) atomicAdd(&p[i].b, 1);";
    sandbox.profile(body, "--values 3 --launches 1").ends(0, &[]);
    assert_eq!(sandbox.verdicts(), ["correct", "correct", "correctness"]);
}

fn floats_are_compared_within_the_tolerance(sandbox: &Sandbox) {
    let body = "const float errors[] = {0, 1e-6f, 1e-2f, 0.f / 0.f}; p[i].a *= 2 + errors[V];";
    sandbox.profile(body, "--values 4").ends(0, &[]);
    assert_eq!(sandbox.verdicts(), ["correct", "correct", "correctness", "correctness"]);
    let lenient = Sandbox::new();
    lenient.profile(body, "--values 4 --tolerance 0.1").ends(0, &[]);
    assert_eq!(lenient.verdicts(), ["correct", "correct", "correct", "correctness"]);
}

fn the_user_names_the_base_or_a_reference(sandbox: &Sandbox) {
    let body = "p[i].b += V > 0;";
    for (sandbox, flags) in [(sandbox, "--base 2"), (&Sandbox::new(), "--reference p[i].b++;")] {
        let flags = format!("--values 3 {flags}");
        sandbox.profile(body, &flags).ends(0, &["gave wrong output"]);
        assert_eq!(sandbox.verdicts(), ["correctness", "correct", "correct"]);
        assert_eq!(sandbox.planned(&flags)["sum"], 499_500 + 2000);
    }
}

fn a_port_is_checked_against_its_original(sandbox: &Sandbox) {
    std::os::unix::fs::symlink(std::env::current_exe().unwrap(), sandbox.path(programs::COMMAND)).unwrap();
    let profile =
        |field| sandbox.run(&format!("matog profile --budget 1 --dir {field} -- ./program ported {field}"));
    assert!(!profile("weight").ends(0, &["wrote matog.plan"]).text.contains("warning"));
    profile("kind").ends(1, &["wrong output", "out[0] is 1e0, not 2e0"]);
}

fn a_base_that_proves_nothing_gets_a_warning(sandbox: &Sandbox) {
    sandbox.profile("", "").ends(0, &["`first` changes no compared array"]);
    Sandbox::new().profile("p[i].a = sqrtf(-1 - i);", "").ends(0, &["`first` writes only NaN"]);
    let unsteady = "static __device__ int runs; p[i].a = atomicAdd(&runs, 1);";
    Sandbox::new().profile(unsteady, "").ends(1, &["two runs of it differ", ".unchecked(..)"]);
}

fn an_edit_measures_only_the_changed_kernel(sandbox: &Sandbox) {
    let of = |kernel: &str| sandbox.run(&format!("matog export --kernel {kernel}")).json();
    sandbox.write("second.cu", "p[i].b += 2; if (V != 1) burn();");
    sandbox.profile("p[i].b += 1; if (V != 1) burn();", "--values 2").ends(0, &[]);
    let before = of("second");
    sandbox.run("matog tune").ends(0, &["Measured 0 new variants"]);
    sandbox.profile("p[i].b += 3; if (V != 0) burn();", "--values 2").ends(0, &["Conversions"]);
    let tuned = sandbox.run("matog tune");
    assert_eq!(tuned.text.lines().filter(|line| line.trim().starts_with("first")).count(), 1);
    assert_eq!(of("second"), before);
    assert_eq!(sandbox.planned("--values 2")["values"], json!([0, 1]));
}

fn unseen_inputs_get_the_variant_of_those_like_them(sandbox: &Sandbox) {
    // A hint wants records and one value. Otherwise the best value goes by the size, and `soa` ties with all tiles.
    let body =
        "p[i].b += 1; if (notes[2] ? V != 2 || stride != 8 : V != (p.size() > 1000) || stride != 4) burn();";
    sandbox.write("first.cu", body);
    let flags = |len, hint| format!("--free --values 3 --len {len} --hint {hint}");
    for (len, hint) in [(100, 0), (300, 0), (3000, 0), (9000, 0), (200, 8), (6000, 9)] {
        sandbox.run(&format!("matog capture -- ./subject {}", flags(len, hint))).ends(0, &[]);
    }
    let parts = [
        "`first` on 6 inputs; one that is left out runs",
        "if threads < ",
        "if \"hint\" < ",
        "p.layout=aos",
        "V=2",
    ];
    sandbox.run("matog tune --strategy exhaustive").ends(0, &parts);
    for (len, hint, value) in
        [(20, 0, 0), (400, 0, 0), (2500, 0, 1), (50_000, 0, 1), (250, 20, 2), (3000, 7, 2)]
    {
        let planned = sandbox.planned(&flags(len, hint));
        assert_eq!(
            (&planned["values"], &planned["conversions"]),
            (&json!([value]), &json!(0)),
            "{len}, {hint}"
        );
    }
}

fn a_near_tie_gives_every_input_and_kernel_the_same_layout(sandbox: &Sandbox) {
    // Records and tiles are twice as fast as `soa`. One thread's work sets them apart, in a way that depends on the
    // size and on the kernel. Over all launches, that would pay for a conversion.
    let body = |wants_tiles: &str| {
        format!(
            "p[i].b += 1;
            burn();
            if ((char*)&p[128].a - (char*)&p[0].a == 128 * 4) burn();
            if (i == 0 && (stride == 8) == ({wants_tiles})) burn();
            if (i == 0) notes[0] = stride;"
        )
    };
    sandbox.write("first.cu", body("p.size() > 1000"));
    sandbox.write("second.cu", body("p.size() <= 1000"));
    let flags = |len| format!("--free --launches 50 --len {len}");
    for len in [400, 4000] {
        sandbox.run(&format!("matog capture -- ./subject {}", flags(len))).ends(0, &[]);
    }
    sandbox.run("matog tune").ends(0, &["Conversions that the plan expects in them: 0"]);
    for len in [400, 900, 1300, 4000] {
        let planned = sandbox.planned(&flags(len));
        assert_eq!(planned["values"], json!([8, 8]), "the strides at {len}");
        assert_eq!(planned["conversions"], 0, "{len}");
    }
}

fn a_near_tie_of_values_goes_to_the_first(sandbox: &Sandbox) {
    let body = "p[i].b += 1; burn(); if (V == 0 || (V == 1 && i == 0)) burn();";
    sandbox.profile(body, "--values 3").ends(0, &[]);
    assert_eq!(sandbox.planned("--values 3")["values"], json!([1]));
}

fn a_variant_that_is_wrong_on_one_input_is_chosen_for_none(sandbox: &Sandbox) {
    let body = "p[i].b += V == 1 && i == 500 ? 2 : 1; if (V != 1) burn();";
    sandbox.profile(body, "--values 2 --len 100").ends(0, &["V=1"]);
    sandbox.profile(body, "--values 2 --len 10000").ends(0, &["gave wrong output"]);
    assert_eq!(sandbox.planned("--values 2 --len 600")["values"], json!([0]));
}

fn every_strategy_keeps_to_its_budget(_: &Sandbox) {
    for limit in
        ["--seconds 0", "--budget 9", "--budget 9 --strategy additive", "--budget 9 --strategy random"]
    {
        let sandbox = Sandbox::new();
        sandbox.write("first.cu", PLAIN);
        sandbox.run(&format!("matog profile {limit} -- ./subject --values 1000")).ends(0, &[]);
        let count = sandbox.results().len();
        assert!(count <= 9 && (count == 9 || limit == "--seconds 0"), "{limit}: {count}");
    }
}

fn a_file_that_is_no_plan_is_not_overwritten(sandbox: &Sandbox) {
    sandbox.write("matog.plan", "my notes");
    sandbox.profile(PLAIN, "").ends(1, &["not a matog plan", "--plan"]);
    assert_eq!(std::fs::read_to_string(sandbox.path("matog.plan")).unwrap(), "my notes");
    sandbox.run("matog profile --plan absent/p -- ./subject").ends(1, &["cannot write absent/p"]);
}
