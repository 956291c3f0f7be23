//! Profiles one of the [real programs](programs) on one backend, and runs it under the plan.

use std::collections::BTreeSet;
use std::ffi::OsString;

use matog_runtime::__testing::{METER_VARIABLE, Reading};
use serde_json::Value;

use crate::sandbox::{Outcome, WITHOUT_ENTRY_KNOBS};
use crate::{Sandbox, clock, corpus, programs, sim};

/// What each program prints once it has checked its result.
pub const CHECKED: &str = "agree with the reference";

pub struct Job {
    pub sandbox: Sandbox,
    /// They make a profile longer, so only the jobs whose kernels compile quickly have them.
    pub has_entry_knobs: bool,
    environment: Vec<(&'static str, OsString)>,
    target: &'static str,
}

impl Job {
    /// The target is `sim`, or the name of a backend.
    pub fn new(target: &'static str) -> Self {
        let sandbox = Sandbox::new();
        std::os::unix::fs::symlink(std::env::current_exe().unwrap(), sandbox.path(programs::COMMAND))
            .unwrap();
        let environment = if target == "sim" {
            sim::environment().expect("the simulator needs NVRTC; `scripts/test` fetches it")
        } else {
            vec![("MATOG_BACKEND", target.into())]
        };
        Self { sandbox, has_entry_knobs: false, environment, target }
    }

    /// Makes the public programs available as `corpus`.
    pub fn link_corpus(&self) {
        let corpus =
            corpus::directory().expect("MATOG_CORPUS names no directory, and ../shared/corpus is absent");
        std::os::unix::fs::symlink(corpus, self.sandbox.path("corpus")).unwrap();
    }

    /// Runs a command, which must succeed and print these parts. The simulator must find no fault in it.
    #[track_caller]
    pub fn run(&self, line: &str, parts: &[&str]) -> Outcome {
        let mut command = self.sandbox.command(line);
        command.env(WITHOUT_ENTRY_KNOBS, (!self.has_entry_knobs).to_string());
        let outcome = Outcome::of(clock::restore(&mut command).envs(self.environment.clone())).ends(0, parts);
        let is_fault = |line: &str| line.contains("matog-sim:") && !is_too_large(line);
        assert!(!outcome.text.lines().any(is_fault), "{}", outcome.text);
        outcome
    }

    /// Profiles a program, runs it under the plan, and returns the T4 results of the variants that ran.
    pub fn tune(&self, options: &str, program: &str) -> Vec<Value> {
        let program = format!("{} {program}", programs::COMMAND);
        let profile = self.run(&format!("matog profile {options} -- {program}"), &[CHECKED]);
        let mut warnings = profile.text.lines().filter(|line| line.starts_with("warning:"));
        assert!(warnings.all(is_too_large), "{}", profile.text);

        let planned = format!("env MATOG_PLAN=matog.plan MATOG_ADAPT=plan {program}");
        let report = self.run(&planned, &[CHECKED]).json();
        assert_eq!(report["backend"], self.target.replace("sim", "cuda"));
        assert!(report["launches"] != 0 && report["planned"] == report["launches"], "{report}");

        let mut results = self.run("matog export", &[]).json()["results"].as_array().unwrap().clone();
        assert!(results.iter().all(|result| result["invalidity"] != "correctness"), "{}", profile.text);
        results.retain(|result| result["invalidity"] == "correct");
        results
    }

    /// The simulator's costs are counts, so there a plan's gain is the same on every run.
    pub fn assert_gain(&self, program: &str) {
        if self.target == "sim" {
            let program = format!("{} {program}", programs::COMMAND);
            let untuned = self.cost(&format!("MATOG_ADAPT=off {program}"));
            let tuned = self.cost(&format!("MATOG_PLAN=matog.plan MATOG_ADAPT=plan {program}"));
            assert!(tuned < 0.95 * untuned, "{tuned} against {untuned}");
        }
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
pub fn values_tried(results: &[Value], knob: &str) -> usize {
    BTreeSet::from_iter(
        results.iter().filter_map(|result| result["configuration"].get(knob)).map(Value::to_string),
    )
    .len()
}
