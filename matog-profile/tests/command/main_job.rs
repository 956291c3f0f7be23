//! `matog profile`, and then a run under the plan, through the `cuda` backend on real programs.

use std::collections::BTreeSet;
use std::ffi::OsString;

use libtest_mimic::Trial;
use matog::Backend;
use matog_runtime::__testing::{METER_VARIABLE, Reading, open_driver};
use serde_json::Value;

use crate::sandbox::Outcome;
use crate::{Sandbox, clock, corpus, programs, sim};

/// What each program prints once it has checked its result.
const CHECKED: &str = "agree with the reference";

/// The tests on the simulator, and the same on a real GPU.
pub fn trials(is_required: impl Fn(&'static str) -> bool) -> Vec<Trial> {
    let has_simulator = is_required("sim") || sim::environment().is_some();
    let has_gpu = is_required("cuda") || open_driver(Some(Backend::Cuda)).is_ok();
    let has_corpus = is_required("corpus") || corpus::directory().is_some();
    let cases: [(_, fn(&Job), _); 2] = [
        ("particles_is_tuned_and_stays_right", particles_is_tuned_and_stays_right, true),
        (
            "a_public_convolution_is_tuned_and_stays_right",
            a_public_convolution_is_tuned_and_stays_right,
            has_corpus,
        ),
    ];
    let mut trials = Vec::new();
    for (target, has_target) in [("sim", has_simulator), ("cuda", has_gpu)] {
        for (name, run, has_input) in cases {
            let trial = Trial::test(format!("{target}::main_job::{name}"), move || {
                run(&Job::new(target == "sim"));
                Ok(())
            });
            trials.push(trial.with_ignored_flag(!has_target || !has_input));
        }
    }
    trials
}

struct Job {
    sandbox: Sandbox,
    environment: Vec<(&'static str, OsString)>,
    is_simulated: bool,
}

impl Job {
    fn new(is_simulated: bool) -> Self {
        let sandbox = Sandbox::new();
        std::os::unix::fs::symlink(std::env::current_exe().unwrap(), sandbox.path(programs::COMMAND))
            .unwrap();
        let environment = if is_simulated {
            sim::environment().expect("the simulator needs NVRTC; `scripts/test` fetches it")
        } else {
            vec![("MATOG_BACKEND", "cuda".into())]
        };
        Self { sandbox, environment, is_simulated }
    }

    /// Runs a command, which must succeed and print these parts. The simulator must find no fault in it.
    #[track_caller]
    fn run(&self, line: &str, parts: &[&str]) -> Outcome {
        let mut command = self.sandbox.command(line);
        let outcome = Outcome::of(clock::restore(&mut command).envs(self.environment.clone())).ends(0, parts);
        let is_fault = |line: &str| line.contains("matog-sim:") && !is_too_large(line);
        assert!(!outcome.text.lines().any(is_fault), "{}", outcome.text);
        outcome
    }

    /// Profiles a program, runs it under the plan, and returns the T4 results of the variants that ran.
    fn tune(&self, options: &str, program: &str) -> Vec<Value> {
        let program = format!("{} {program}", programs::COMMAND);
        let profile = self.run(&format!("matog profile {options} -- {program}"), &[CHECKED]);
        let mut warnings = profile.text.lines().filter(|line| line.starts_with("warning:"));
        assert!(warnings.all(is_too_large), "{}", profile.text);

        let planned = format!("env MATOG_PLAN=matog.plan MATOG_ADAPT=plan {program}");
        let report = self.run(&planned, &[CHECKED]).json();
        assert_eq!(report["backend"], "cuda");
        assert!(report["launches"] != 0 && report["planned"] == report["launches"], "{report}");
        // The simulator's costs are counts, so there the plan's gain is the same on every run.
        if self.is_simulated {
            let untuned = self.cost(&format!("MATOG_ADAPT=off {program}"));
            let tuned = self.cost(&format!("MATOG_PLAN=matog.plan MATOG_ADAPT=plan {program}"));
            assert!(tuned < 0.95 * untuned, "{tuned} against {untuned}:\n{}", profile.text);
        }

        let mut results = self.run("matog export", &[]).json()["results"].as_array().unwrap().clone();
        assert!(results.iter().all(|result| result["invalidity"] != "correctness"), "{}", profile.text);
        results.retain(|result| result["invalidity"] == "correct");
        results
    }

    /// What the device's events add up to in one run of a program, with the variables before it.
    fn cost(&self, line: &str) -> f64 {
        let readings = tempfile::tempdir().unwrap();
        self.run(&format!("env {METER_VARIABLE}={} {line}", readings.path().display()), &[CHECKED]);
        let files = std::fs::read_dir(&readings).unwrap();
        files.map(|file| Reading::load(&file.unwrap().path()).unwrap().seconds).sum()
    }
}

/// Whether a message is about a variant that needs more than a GPU has. A search meets some, and must go on.
fn is_too_large(message: &str) -> bool {
    message.contains("registers") || message.contains("too much shared data")
}

/// How many values of a knob were measured.
fn values_tried(results: &[Value], knob: &str) -> usize {
    BTreeSet::from_iter(
        results.iter().filter_map(|result| result["configuration"].get(knob)).map(Value::to_string),
    )
    .len()
}

fn particles_is_tuned_and_stays_right(job: &Job) {
    let results = job.tune("--budget 4", "particles --side 7 --steps 2 --substeps 4");
    assert!(values_tried(&results, "grains.layout") > 1);
}

fn a_public_convolution_is_tuned_and_stays_right(job: &Job) {
    let corpus =
        corpus::directory().expect("MATOG_CORPUS names no directory, and ../shared/corpus is absent");
    std::os::unix::fs::symlink(corpus.join("hub"), job.sandbox.path("hub")).unwrap();
    let program = "convolution hub/convolution_milo.json";
    let results = job.tune("--budget 10 --embed-code", program);
    for knob in ["block_size_x", "block_size_y", "tile_size_x", "tile_size_y", "read_only"] {
        assert!(values_tried(&results, knob) > 1, "{knob}");
    }
    // In strict mode only the plan's own CUBINs run.
    let strict = "env MATOG_PLAN=matog.plan MATOG_STRICT=true MATOG_CACHE=/dev/null/none";
    job.run(&format!("{strict} {} {program}", programs::COMMAND), &[CHECKED]);
}
