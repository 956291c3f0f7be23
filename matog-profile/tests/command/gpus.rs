//! Tuning on a machine with several GPUs, which are simulated.

use std::collections::BTreeSet;

use matog_runtime::__testing::Plan;
use serde_json::{Value, json};

use crate::sandbox::Outcome;
use crate::{Sandbox, cases, clock, sim};

cases![CASES:
    like_gpus_share_the_work_and_choose_as_one_does,
    an_unlike_gpu_and_one_without_a_site_are_left_alone,
    each_model_that_was_captured_is_tuned_for,
    a_capture_from_another_machine_is_tuned_for_gpu_0,
    a_gpu_that_cannot_be_opened_is_left_out,
    a_gpu_that_fails_costs_no_variant,
    a_resumed_run_keeps_each_site_on_its_gpu,
    a_program_on_two_gpus_is_profiled_and_compared,
    doctor_lists_every_gpu,
];

const FAILING_GPU: &str = include_str!("../support/failing_gpu.cpp");

/// The compute capabilities of a machine's GPUs.
const ONE: &str = "90";
const THREE: &str = "90,90,90";

const SUBJECT: &str = "./subject --values 3 --len 32 --launches 1";

/// Runs a command on a machine with these GPUs. Also returns those that ran a kernel.
fn run(sandbox: &Sandbox, gpus: &str, line: &str) -> (Outcome, Vec<usize>) {
    sandbox.write("log", "");
    let mut command = sandbox.command(line);
    clock::restore(&mut command).envs(sim::environment().unwrap());
    command.env("MATOG_SIM_ARCH", gpus).env("MATOG_SIM_LOG", sandbox.path("log"));
    let outcome = Outcome::of(&mut command);
    let log = std::fs::read_to_string(sandbox.path("log")).unwrap();
    let kernels = log.lines().filter_map(|line| line.strip_prefix("work kernel "));
    let used = BTreeSet::from_iter(kernels.map(|fields| fields.split(' ').next().unwrap().parse().unwrap()));
    (outcome, Vec::from_iter(used))
}

/// Runs a command, which must succeed and print these parts. Returns the GPUs that ran a kernel.
#[track_caller]
fn gpus_used(sandbox: &Sandbox, gpus: &str, line: &str, parts: &[&str]) -> Vec<usize> {
    let (outcome, used) = run(sandbox, gpus, line);
    outcome.ends(0, parts);
    used
}

/// The first kernel is fastest with `V = 1`, and the second with `V = 2`.
fn write_kernels(sandbox: &Sandbox) {
    sandbox.write("first.cu", "p[i].b += 1; if (V != 1) burn();");
    sandbox.write("second.cu", "p[i].b *= 2; if (V != 2) burn();");
}

/// Captures both kernels on two inputs, which makes four sites.
fn capture_four_sites(sandbox: &Sandbox, flags: &str) {
    write_kernels(sandbox);
    for hint in [1, 4] {
        gpus_used(sandbox, ONE, &format!("matog capture -- {SUBJECT} --hint {hint} {flags}"), &[]);
    }
}

#[track_caller]
fn assert_best_values_are_planned(sandbox: &Sandbox) {
    let line = format!("env MATOG_PLAN=matog.plan MATOG_ADAPT=plan MATOG_STRICT=true {SUBJECT} --hint 1");
    assert_eq!(run(sandbox, ONE, &line).0.json()["values"], json!([1, 2]));
}

/// The command that tunes while this GPU fails.
fn tune_with_failing(sandbox: &Sandbox, gpu: usize, variables: &str) -> String {
    if !sandbox.path("failing.so").exists() {
        sandbox.write("failing.cpp", FAILING_GPU);
        sandbox.run("c++ -shared -fPIC failing.cpp -o failing.so -ldl").ends(0, &[]);
    }
    let library = sandbox.path("failing.so");
    format!(
        "env LD_PRELOAD={} FAILING_GPU={gpu} {variables} {} tune",
        library.display(),
        Sandbox::matog().display()
    )
}

fn kernels(sandbox: &Sandbox, directory: &str) -> Vec<Value> {
    let report = sandbox.run(&format!("matog report --json --dir {directory}")).json();
    report["devices"][0]["kernels"].as_array().unwrap().clone()
}

fn like_gpus_share_the_work_and_choose_as_one_does(sandbox: &Sandbox) {
    capture_four_sites(sandbox, "--free");
    sandbox.run("cp -R .matog alone").ends(0, &[]);
    assert_eq!(gpus_used(sandbox, THREE, "matog tune", &["on 3 GPUs, and wrote"]), [0, 1, 2]);
    assert_eq!(gpus_used(sandbox, ONE, "matog tune --dir alone --plan alone.plan", &["), and wrote"]), [0]);
    let choices = |directory| {
        let choice = |kernel: &Value| ["name", "choice", "plan_ms"].map(|key| kernel[key].clone());
        Vec::from_iter(kernels(sandbox, directory).iter().map(choice))
    };
    assert_eq!(choices(".matog").len(), 4);
    assert_eq!(choices(".matog"), choices("alone"));
    assert_best_values_are_planned(sandbox);
}

fn an_unlike_gpu_and_one_without_a_site_are_left_alone(sandbox: &Sandbox) {
    write_kernels(sandbox);
    let profile = format!("matog profile -- {SUBJECT}");
    assert_eq!(gpus_used(sandbox, "90,86,90,90", &profile, &["on 2 of 3 GPUs"]), [0, 2]);
}

fn planned_models(sandbox: &Sandbox) -> BTreeSet<String> {
    let plan = Plan::load(&sandbox.path("matog.plan")).unwrap();
    plan.sections.into_iter().map(|section| section.device.architecture).collect()
}

fn each_model_that_was_captured_is_tuned_for(sandbox: &Sandbox) {
    let machine = "90,86,80";
    write_kernels(sandbox);
    let profile = |devices: &str| format!("matog profile --budget 3 -- {SUBJECT} --devices {devices}");
    assert_eq!(gpus_used(sandbox, machine, &profile("1"), &["tuning for Simulated GPU sm_86"]), [1]);
    assert_eq!(Vec::from_iter(planned_models(sandbox)), ["sm_86"]);

    sandbox.run("rm -r .matog matog.plan").ends(0, &[]);
    assert_eq!(gpus_used(sandbox, machine, &profile("0,1"), &[]), [0, 1]);
    assert_eq!(Vec::from_iter(planned_models(sandbox)), ["sm_86", "sm_90"]);
    let strict = format!("env MATOG_PLAN=matog.plan MATOG_STRICT=true {SUBJECT} --devices 0,1");
    gpus_used(sandbox, machine, &strict, &[]);
}

fn a_capture_from_another_machine_is_tuned_for_gpu_0(sandbox: &Sandbox) {
    write_kernels(sandbox);
    gpus_used(sandbox, "80", &format!("matog capture -- {SUBJECT}"), &[]);
    let warning = "`Simulated GPU sm_86` is not tuned for";
    assert_eq!(gpus_used(sandbox, "90,86", "matog tune --budget 1", &[warning]), [0]);
}

fn a_gpu_that_cannot_be_opened_is_left_out(sandbox: &Sandbox) {
    capture_four_sites(sandbox, "");
    sandbox.write("broken", "");
    for (gpu, others) in [(0, [1, 2]), (2, [0, 1])] {
        let warning = format!("warning: tuning goes on without GPU {gpu}: CUDA could not open");
        let tune = tune_with_failing(sandbox, gpu, "");
        assert_eq!(gpus_used(sandbox, THREE, &tune, &[&warning, "on 2 of 3 GPUs"]), others);
        assert_best_values_are_planned(sandbox);
        sandbox.run("rm matog.plan .matog/profile.sqlite").ends(0, &[]);
    }
}

fn a_gpu_that_fails_costs_no_variant(sandbox: &Sandbox) {
    capture_four_sites(sandbox, "");
    // It fails in the search, with a variant that is the best of one kernel.
    let tune = tune_with_failing(sandbox, 1, r#"FAILING_REQUEST="parameters":[2]"#);
    let (outcome, used) = run(sandbox, THREE, &tune);
    let text = outcome.ends(0, &["warning: tuning goes on without GPU 1", "on 3 GPUs"]).text;
    assert_eq!(used, [0, 1, 2]);
    assert_eq!(text.matches("warning").count(), 1, "{text}");
    assert_eq!(sandbox.verdicts(), ["correct"; 3]);
    assert_best_values_are_planned(sandbox);
}

fn a_resumed_run_keeps_each_site_on_its_gpu(sandbox: &Sandbox) {
    // The first kernel is the only site at first, and so gets GPU 0. The costlier second one would take that from it.
    sandbox.write("first.cu", "p[i].b += 1; if (V != 1) burn();");
    let profile = format!("matog profile -- {SUBJECT} --hint 1");
    assert_eq!(gpus_used(sandbox, THREE, &profile, &["on 1 of 3 GPUs"]), [0]);
    sandbox.write("second.cu", "p[i].b *= 2; if (V != 2) { burn(); burn(); }");
    gpus_used(sandbox, THREE, &format!("matog capture -- {SUBJECT} --hint 1"), &[]);
    for tune in ["matog tune --budget 2", "matog tune"] {
        assert_eq!(gpus_used(sandbox, THREE, tune, &["on 1 of 3 GPUs"]), [1]);
    }
    assert_best_values_are_planned(sandbox);
    for gpus in [THREE, ONE] {
        assert!(gpus_used(sandbox, gpus, "matog tune", &["Measured 0 new"]).is_empty());
    }
}

fn a_program_on_two_gpus_is_profiled_and_compared(sandbox: &Sandbox) {
    write_kernels(sandbox);
    let subject = format!("{SUBJECT} --devices 1,2");
    gpus_used(sandbox, THREE, &format!("matog profile -- {subject}"), &["captured 4 launch(es)"]);
    let launches = Vec::from_iter(kernels(sandbox, ".matog").iter().map(|kernel| kernel["launches"].clone()));
    assert_eq!(launches, [2, 2]);

    let seconds = |subject: &str| {
        let runs = run(sandbox, THREE, &format!("matog compare --runs 1 --json -- {subject}")).0.json();
        assert_eq!(runs["runs"][3]["mode"], "plan");
        runs["runs"][3]["kernel_seconds"].as_f64().unwrap()
    };
    assert!((seconds(&subject) / seconds(SUBJECT) - 2.0).abs() < 0.01);
}

fn doctor_lists_every_gpu(sandbox: &Sandbox) {
    let parts = [
        "cuda   device 0 works: Simulated GPU sm_90",
        "cuda   device 1 works: Simulated GPU sm_86",
        "host   works",
    ];
    assert_eq!(gpus_used(sandbox, "90,86", "matog doctor", &parts), [0, 1]);
}
