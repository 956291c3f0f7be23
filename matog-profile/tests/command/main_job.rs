//! `matog profile`, and then a run under the plan, through the `cuda` backend on real programs.

use libtest_mimic::Trial;
use matog::Backend;
use matog_runtime::__testing::open_driver;

use crate::job::{CHECKED, Job, values_tried};
use crate::{corpus, programs, sim};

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
                run(&Job::new(target));
                Ok(())
            });
            trials.push(trial.with_ignored_flag(!has_target || !has_input));
        }
    }
    trials
}

fn particles_is_tuned_and_stays_right(job: &Job) {
    let program = "particles --side 7 --steps 2 --substeps 4";
    let results = job.tune("--budget 8", program);
    job.assert_gain(program);
    assert!(values_tried(&results, "grains.layout") > 1);
}

fn a_public_convolution_is_tuned_and_stays_right(job: &Job) {
    job.link_corpus();
    let program = "convolution corpus/hub/convolution_milo.json";
    let results = job.tune("--budget 10 --embed-code", program);
    job.assert_gain(program);
    for knob in ["block_size_x", "block_size_y", "tile_size_x", "tile_size_y", "read_only"] {
        assert!(values_tried(&results, knob) > 1, "{knob}");
    }
    // In strict mode only the plan's own CUBINs run.
    let strict = "env MATOG_PLAN=matog.plan MATOG_STRICT=true MATOG_CACHE=/dev/null/none";
    job.run(&format!("{strict} {} {program}", programs::COMMAND), &[CHECKED]);
}
