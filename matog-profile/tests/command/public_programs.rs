//! Public programs run from their unchanged files, and are tuned after a few edits.

use libtest_mimic::Trial;
use matog::Backend;
use matog_runtime::__testing::open_driver;

use crate::job::{CHECKED, Job, values_tried};
use crate::{corpus, programs, sim};

/// Each program, the lines that deriving its arrays changes, and an array whose layout is then tuned.
const EXPECTED: [(&str, usize, &str); 6] = [
    ("lavaMD", 6, "d_rv_gpu"),
    ("nn", 2, "d_locations"),
    ("streamcluster", 1, "p"),
    ("srad_v1", 0, ""),
    ("bfs", 1, "g_graph_nodes"),
    ("particles", 10, "oldPos"),
];

pub fn trials(is_required: impl Fn(&'static str) -> bool) -> Vec<Trial> {
    let has_corpus = is_required("corpus") || corpus::directory().is_some();
    let has_simulator = is_required("sim") || sim::environment().is_some();
    let has_gpu = is_required("cuda") || open_driver(Some(Backend::Cuda)).is_ok();
    let mut trials = Vec::new();
    for (target, has_target) in [("host", true), ("sim", has_simulator), ("cuda", has_gpu)] {
        for (name, lines, array) in EXPECTED {
            let trial = Trial::test(format!("{target}::public_programs::{name}"), move || {
                runs_and_is_tuned(target, name, lines, array);
                Ok(())
            });
            trials.push(trial.with_ignored_flag(!has_target || !has_corpus));
        }
        let trial = Trial::test(format!("{target}::public_programs::a_plan_needs_no_headers"), move || {
            a_capture_and_a_plan_hold_the_headers(&Job::new(target));
            Ok(())
        });
        trials.push(trial.with_ignored_flag(!has_target || !has_corpus));
    }
    trials
}

fn runs_and_is_tuned(target: &'static str, name: &str, lines: usize, array: &str) {
    let mut job = Job::new(target);
    job.has_entry_knobs = ["nn", "bfs"].contains(&name);
    job.link_corpus();
    let run = |form: &str, changed: usize| {
        let line = format!("env MATOG_ADAPT=off {} public corpus {name} {form}", programs::COMMAND);
        job.run(&line, &[CHECKED, &format!("with {changed} lines changed")]);
    };
    run("unchanged", 0);
    if lines == 0 {
        return;
    }
    run("derived", lines);
    // The CPU compiles several times more slowly, and profiles as the others do.
    if target != "host" || lines == 1 {
        let results = job.tune("--budget 3", &format!("public corpus {name} derived"));
        assert!(values_tried(&results, &format!("{array}.layout")) > 1, "{results:?}");
    }
}

/// The arrays are held in C's layout, the tuner finds no file, and the program finds no include directory.
fn a_capture_and_a_plan_hold_the_headers(job: &Job) {
    let corpus = corpus::directory().unwrap();
    for part in ["rodinia/lavaMD/kernel", "rodinia/lavaMD/util"] {
        job.run("mkdir -p corpus/rodinia/lavaMD", &[]);
        job.run(&format!("cp -R {} corpus/{part}", corpus.join(part).display()), &[]);
    }
    job.run(&format!("cp {} corpus/rodinia/lavaMD", corpus.join("rodinia/lavaMD/main.h").display()), &[]);
    let program = format!("{} public corpus lavaMD unchanged", programs::COMMAND);
    job.run(&format!("matog capture -- {program}"), &[CHECKED]);
    job.run("mv corpus moved", &[]);
    job.run("matog tune --budget 1 --embed-code", &["kernel_gpu_cuda"]);
    job.run("mv moved corpus", &[]);
    job.run("rm -r corpus/rodinia/lavaMD/util", &[]);

    // Neither a comment nor an edit to the host code makes the kernel unplanned.
    let main = job.sandbox.path("corpus/rodinia/lavaMD/kernel/kernel_gpu_cuda.cu");
    let text = std::fs::read_to_string(&main).unwrap();
    std::fs::remove_file(&main).unwrap();
    std::fs::write(main, format!("// One more line.\nint on_the_host() {{ return 1; }}\n{text}")).unwrap();
    let strict = "env MATOG_PLAN=matog.plan MATOG_STRICT=true MATOG_CACHE=/dev/null/none";
    let report = job.run(&format!("{strict} {program}"), &[CHECKED]).json();
    assert_eq!(report["planned"], 1);
}
