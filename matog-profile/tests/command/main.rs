//! Runs the `matog` command as a user does. This executable is also the application that it profiles.

mod blame;
mod capture;
mod check;
mod choices;
mod chooser;
mod clock;
mod cluster;
#[path = "../support/corpus.rs"]
mod corpus;
mod deploy;
mod effort;
mod ending;
mod energy;
mod fleet;
mod formats;
mod gpus;
mod job;
mod machine;
mod main_job;
mod nvidia;
mod pipes;
mod programs;
#[path = "../support/public/mod.rs"]
mod public;
mod public_programs;
mod recorded;
mod report;
mod resume;
mod rocm;
mod samples;
mod sandbox;
#[path = "../support/spaces.rs"]
mod spaces;
mod subject;
mod t1;
mod textures;
mod timers;
mod tune;
mod types;

use libtest_mimic::{Arguments, Trial};
use matog_testing::sim;

use self::sandbox::Sandbox;

type Case = (&'static str, fn(&Sandbox));

/// Lists tests, each of which gets a sandbox of its own.
macro_rules! cases {
    ($list:ident: $($name:ident),* $(,)?) => {
        pub(crate) const $list: &[crate::Case] = &[$((stringify!($name), $name)),*];
    };
}
use cases;

fn main() {
    if std::env::args_os().next().is_some_and(|name| name == subject::COMMAND) {
        return subject::main();
    }
    if std::env::args_os().next().is_some_and(|name| name == chooser::COMMAND) {
        return chooser::main();
    }
    if std::env::args_os().next().is_some_and(|name| name == ending::COMMAND) {
        return ending::main();
    }
    if std::env::args_os().next().is_some_and(|name| name == programs::COMMAND) {
        return programs::main();
    }
    let is_host = *clock::IS_HOST;
    // A script that has installed something names it here, so that its absence is no silent skip.
    let is_required = |name| std::env::var("MATOG_TEST_REQUIRE").is_ok_and(|names| names.contains(name));
    let has_sim = is_required("sim") || sim::environment().is_some();
    let has_checkout_and_corpus = formats::are_present() && corpus::directory().is_some();
    let has_corpus = is_required("corpus") || corpus::directory().is_some();
    let groups = [
        ("blame", blame::CASES, true),
        ("blame", blame::ON_THE_HOST, is_host),
        ("check", check::CASES, true),
        ("check", check::WITH_HIPRTC, is_required("gfx90a")),
        (
            "check",
            check::WITH_CORPUS,
            is_required("corpus") || has_checkout_and_corpus && machine::has_nvrtc(),
        ),
        ("choices", choices::CASES, true),
        ("cluster", cluster::CASES, true),
        ("effort", effort::CASES, true),
        ("effort", effort::ON_THE_HOST, is_host),
        ("effort", effort::ON_THE_SIMULATOR, has_sim),
        ("ending", ending::CASES, is_host),
        ("energy", energy::ON_THE_HOST, is_host),
        ("fleet", fleet::CASES, true),
        ("fleet", fleet::WITH_OPENCL, is_required("opencl") || fleet::has_opencl()),
        ("gpus", gpus::CASES, has_sim),
        ("report", report::CASES, true),
        ("report", report::WITH_CHROMIUM, is_required("chromium") || report::has_chromium()),
        ("capture", capture::CASES, true),
        ("deploy", deploy::CASES, true),
        ("deploy", deploy::ON_THE_HOST, is_host),
        ("deploy", deploy::WITH_NVRTC, machine::has_nvrtc()),
        ("formats", formats::CASES, formats::are_present()),
        ("machine", machine::CASES, true),
        ("machine", machine::WITH_NVRTC, machine::has_nvrtc()),
        ("machine", machine::WITHOUT_CUDA, machine::lacks_cuda() && sim::driver_directory().is_some()),
        ("nvidia", nvidia::CASES, has_sim),
        ("nvidia", nvidia::WITH_NVRTC_12, has_sim && nvidia::nvrtc_12().is_some()),
        ("pipes", pipes::CASES, true),
        ("recorded", recorded::CASES, true),
        ("recorded", recorded::WITH_SPACES, is_required("spaces") || spaces::directory().is_some()),
        ("resume", resume::CASES, true),
        ("resume", resume::ON_THE_HOST, is_host),
        ("rocm", rocm::CASES, true),
        ("samples", samples::CASES, true),
        ("t1", t1::CASES, true),
        ("t1", t1::WITH_CORPUS, has_corpus),
        ("t1", t1::WITH_CORPUS_ON_THE_SIMULATOR, has_corpus && has_sim),
        ("textures", textures::CASES, true),
        ("types", types::CASES, true),
        ("timers", timers::ON_THE_HOST, is_host),
        ("timers", timers::WITH_OPENCL, is_required("opencl") || fleet::has_opencl()),
        ("tune", tune::CASES, true),
    ];
    let trials = groups.into_iter().flat_map(|(module, cases, can_run)| {
        cases.iter().map(move |&(name, run)| {
            let test = move || {
                run(&Sandbox::new());
                Ok(())
            };
            Trial::test(format!("{module}::{name}"), test).with_ignored_flag(!can_run)
        })
    });
    let trials = trials.chain(main_job::trials(is_required)).chain(public_programs::trials(is_required));
    libtest_mimic::run(&Arguments::from_args(), trials.collect()).exit();
}
