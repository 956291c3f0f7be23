//! A variant that is wrong on only some launches is never planned.

use serde_json::json;

use crate::sandbox::PLAIN;
use crate::{Sandbox, cases};

cases![CASES:
    no_phase_of_a_cycle_in_the_data_hides,
    a_value_that_appears_once_and_late_is_checked,
    a_fault_that_many_variants_share_rules_them_all_out,
    a_merge_takes_only_variants_that_were_checked_on_every_sample,
    no_layout_borrows_settings_that_were_wrong_in_it,
    a_kernel_that_is_unsteady_in_one_launch_is_told_the_cure,
    too_few_samples_get_a_warning,
];

/// The sum of `b` over the subject's 100 elements, if each launch adds 1.
fn sum(launches: i64) -> i64 {
    4950 + 100 * launches
}

fn no_phase_of_a_cycle_in_the_data_hides(sandbox: &Sandbox) {
    // From the 20th launch on, each of the values 1 to 7 is wrong in one phase of a cycle of seven.
    let body = "
        int launch = p[i].b - i;
        p[i].b += launch >= 20 && launch % 7 == V - 1 ? 2 : 1;
        if (V == 0 || V == 8) burn();
        if (V == 0) burn();";
    sandbox.write("first.cu", body);
    let flags = "--len 100 --values 9 --launches 100";
    sandbox
        .run(&format!("matog profile --strategy exhaustive -- ./subject {flags}"))
        .ends(0, &["wrong output"]);
    assert_eq!(sandbox.verdicts(), [&["correct"][..], &["correctness"; 7], &["correct"]].concat());
    assert_eq!(sandbox.planned(flags), json!({ "values": [8], "conversions": 0, "sum": sum(100) }));
}

fn a_value_that_appears_once_and_late_is_checked(sandbox: &Sandbox) {
    let flags = "--len 100 --values 2 --launches 400 --mark 333";
    sandbox.profile("p[i].b += V == 1 && mark.is_due ? 2 : 1; if (V == 0) burn();", flags).ends(0, &[]);
    assert_eq!(sandbox.verdicts(), ["correct", "correctness"]);
    assert_eq!(sandbox.planned(flags)["sum"], sum(400));
    // The counter beside it, which never repeats, has left few samples.
    let run = sandbox.path(".matog/runs/1").read_dir().unwrap().map(|entry| entry.unwrap().path());
    let capture =
        run.filter(|path| path.is_dir()).map(|path| matog_runtime::__testing::Capture::load(&path).unwrap());
    assert_eq!(Vec::from_iter(capture.map(|capture| capture.sites[0].samples.len())), [11]);
}

fn a_fault_that_many_variants_share_rules_them_all_out(sandbox: &Sandbox) {
    let flags = "--len 100 --free --values 2 --launches 3";
    sandbox.write("first.cu", "p[i].b += V == 1 && p[i].b == i + 1 ? 2 : 1; if (V == 0) burn();");
    sandbox.run(&format!("matog profile --strategy exhaustive -- ./subject {flags}")).ends(0, &[]);
    assert_eq!(sandbox.verdicts(), ["correct", "correctness"]);
    for layout in ["", "aos", "aosoa32"] {
        let line = format!("env MATOG_PLAN=matog.plan MATOG_LAYOUT={layout} ./subject {flags}");
        assert_eq!(sandbox.run(&line).json()["sum"], sum(3), "{layout}");
    }
}

fn a_merge_takes_only_variants_that_were_checked_on_every_sample(sandbox: &Sandbox) {
    let flags = "--len 100 --values 2 --launches 3";
    sandbox.write("first.cu", "p[i].b += 1; if (V == 0) burn();");
    sandbox.run(&format!("matog capture -- ./subject {flags}")).ends(0, &[]);
    sandbox.run("matog tune --shard 1/1").ends(0, &[]);
    sandbox.run("matog merge").ends(0, &["V=1"]);

    // The shard is made to look as if it had been killed between its search and its checks. A check that has
    // passed is a fact with no value.
    let shard = sandbox.path(".matog/shards").read_dir().unwrap().next().unwrap().unwrap().path();
    let store = rusqlite::Connection::open(shard).unwrap();
    assert!(store.execute("DELETE FROM facts WHERE value = 'null'", ()).unwrap() >= 3);
    std::fs::remove_file(sandbox.path(".matog/profile.sqlite")).unwrap();
    sandbox.run("matog merge").ends(0, &["have not been checked on every sample"]);
    assert_eq!(sandbox.planned(flags)["values"], json!([0]));
    sandbox.run("matog tune").ends(0, &["Measured 0 new", "V=1"]);
}

fn no_layout_borrows_settings_that_were_wrong_in_it(sandbox: &Sandbox) {
    // `aos` with `V = 1` is best. Next comes `aosoa8`, where that value is wrong.
    let body = "
        bool is_tiled = (char*)&p[8].a - (char*)&p[7].a == 36;
        p[i].b += V == 1 && is_tiled ? 2 : 1;
        if (V == 0 || stride != 8) burn();
        if (!is_tiled && (V == 0 || stride != 8)) burn();";
    let flags = "--len 100 --free --values 2";
    sandbox.write("first.cu", body);
    let profile = format!("matog profile --strategy exhaustive -- ./subject {flags}");
    sandbox.run(&profile).ends(0, &["V=1  p.layout=aos\n", "wrong output"]);
    let tiled = sandbox.run(&format!("env MATOG_PLAN=matog.plan MATOG_LAYOUT=aosoa8 ./subject {flags}"));
    assert_eq!(tiled.json()["sum"], sum(2));
}

fn a_kernel_that_is_unsteady_in_one_launch_is_told_the_cure(sandbox: &Sandbox) {
    let body = "static __device__ int runs; if (p[i].b == i) p[i].a = atomicAdd(&runs, 1); p[i].b += 1;";
    sandbox.profile(body, "").ends(1, &["differs between two runs of one of its samples", ".unchecked(..)"]);
}

fn too_few_samples_get_a_warning(sandbox: &Sandbox) {
    sandbox.write("first.cu", PLAIN);
    let capture =
        |bytes| sandbox.run(&format!("matog capture --max-bytes {bytes} -- ./subject --launches 200"));
    capture(40_000).ends(0, &["`first` lacks samples", "raise --max-bytes"]);
    // There is room for one window of arrays of 8000 bytes, and not for two.
    assert!(!capture(70_000).ends(0, &[]).text.contains("warning"));
}
