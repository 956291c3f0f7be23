//! However a run of the tuner ends, the next one goes on from there.

use std::os::unix::process::CommandExt;
use std::process::{Child, Command};
use std::time::Duration;

use serde_json::{Value, json};

use crate::sandbox::{Outcome, eventually};
use crate::{Sandbox, cases, clock};

cases![CASES:
    kills_at_random_moments_lose_no_finished_work,
    a_killed_tuner_takes_a_hanging_worker_with_it,
    ctrl_c_writes_the_best_plan_so_far,
    a_full_disk_keeps_what_was_measured,
    two_runs_share_a_directory,
];
cases![ON_THE_HOST: under_a_time_limit_the_best_variant_is_checked_before_the_search];

const TUNE: &str = "matog tune --budget 24";
const FLAGS: &str = "--values 24";

/// Only `V = 7` is fast.
fn capture(sandbox: &Sandbox, more: &str) {
    sandbox.write("first.cu", format!("p[i].b += 1; if (V != 7) burn(); {more}"));
    sandbox.run(&format!("matog capture -- ./subject {FLAGS}")).ends(0, &[]);
}

/// Makes writing past this size fail, as on a full disk.
pub fn with_file_limit(command: &mut Command, bytes: u64) -> &mut Command {
    // SAFETY: between fork and exec this makes two system calls, and touches only its own stack.
    unsafe {
        command.pre_exec(move || {
            libc::signal(libc::SIGXFSZ, libc::SIG_IGN);
            libc::setrlimit(libc::RLIMIT_FSIZE, &libc::rlimit { rlim_cur: bytes, rlim_max: bytes });
            Ok(())
        })
    }
}

fn configurations(sandbox: &Sandbox) -> Vec<Value> {
    sandbox.results().iter().map(|result| result["configuration"].clone()).collect()
}

/// Tunes to the end, which must measure only what is missing.
#[track_caller]
fn finish(sandbox: &Sandbox) {
    let before = configurations(sandbox);
    let outcome = sandbox.run(TUNE);
    let after = configurations(sandbox);
    outcome.ends(0, &[&format!("Measured {} new variants", after.len() - before.len())]);
    assert!(after.len() >= 24 && after.starts_with(&before));
    assert!(sandbox.verdicts().iter().all(|verdict| verdict == "correct"));
    assert_eq!(sandbox.planned(FLAGS)["values"], json!([7]));
}

/// The number of measurements in the store, which a tuner may be writing.
fn stored(sandbox: &Sandbox) -> i64 {
    let flags = rusqlite::OpenFlags::SQLITE_OPEN_READ_ONLY;
    let store = rusqlite::Connection::open_with_flags(sandbox.path(".matog/profile.sqlite"), flags);
    let count =
        store.and_then(|store| store.query_row("SELECT count(*) FROM measurements", (), |row| row.get(0)));
    count.unwrap_or(0)
}

fn kills_at_random_moments_lose_no_finished_work(sandbox: &Sandbox) {
    capture(sandbox, "");
    let mut rng = fastrand::Rng::with_seed(1);
    let mut known = Vec::new();
    // The kills follow the tuner's progress, so that they are spread over its work at any speed.
    for progress in (0..=24).step_by(2) {
        let mut tuner = sandbox.command(TUNE).spawn().unwrap();
        eventually(|| stored(sandbox) >= progress);
        std::thread::sleep(Duration::from_millis(rng.u64(..40)));
        tuner.kill().and_then(|()| tuner.wait()).unwrap();
        eventually(|| sandbox.processes() == 0);
        let now = configurations(sandbox);
        assert!(now.starts_with(&known) && now.len() as i64 >= progress);
        known = now;
    }
    finish(sandbox);
}

/// On the CPU it says that it hangs, and uses no CPU time, so that its deadline does not pass meanwhile.
const HANG: &str = r#"
extern "C" int creat(const char*, unsigned), pause();
__device__ void hang(int* notes) {
#if defined(__CUDA_ARCH__) || defined(__HIP_DEVICE_COMPILE__)
    for (;;) atomicAdd(notes + 1, 1);
#else
    creat("hanging", 0600);
    for (;;) pause();
#endif
}"#;

/// Starts a tuner, and waits until it hangs in `V = 23`, which comes last. `V = 9` is faster than `V = 7`, and is
/// wrong in the first launch, which is not the one that is timed.
fn hanging(sandbox: &Sandbox) -> Child {
    sandbox.write("prelude.cu", HANG);
    let body = "
        p[i].b += V == 9 && p[i].b == i ? 2 : 1;
        if (V != 9) burn();
        if (V != 9 && V != 7) for (int k = 0; k < 10; ++k) burn();
        if (V == 23) hang(notes);";
    sandbox.write("first.cu", body);
    sandbox.run(&format!("matog capture -- ./subject {FLAGS}")).ends(0, &[]);
    let tuner = sandbox.command("matog tune --strategy exhaustive").spawn().unwrap();
    eventually(|| if *clock::IS_HOST { sandbox.path("hanging").exists() } else { stored(sandbox) > 20 });
    tuner
}

fn a_killed_tuner_takes_a_hanging_worker_with_it(sandbox: &Sandbox) {
    let mut tuner = hanging(sandbox);
    assert!(sandbox.processes() >= 2);
    tuner.kill().and_then(|()| tuner.wait()).unwrap();
    eventually(|| sandbox.processes() == 0);
}

fn ctrl_c_writes_the_best_plan_so_far(sandbox: &Sandbox) {
    let tuner = hanging(sandbox);
    // SAFETY: `kill` has no preconditions, and the child has not been reaped.
    unsafe { libc::kill(tuner.id() as i32, libc::SIGINT) };
    Outcome::from(tuner.wait_with_output().unwrap()).ends(130, &["best plan so far"]);
    assert_eq!(sandbox.processes(), 0);
    assert_eq!(sandbox.planned(FLAGS)["values"], json!([7]));
}

fn under_a_time_limit_the_best_variant_is_checked_before_the_search(sandbox: &Sandbox) {
    // Records are found to be fast before the search, whose first variant hangs. No run comes near its limit.
    sandbox.write("prelude.cu", HANG);
    sandbox.write("first.cu", "p[i].b += 1; if (stride != 8) burn(); if (V == 1) hang(notes);");
    sandbox.run("matog capture -- ./subject --free --values 2").ends(0, &[]);
    let plan_from_killed_search = |options: &str| {
        let mut tuner = sandbox.command(&format!("matog tune {options}")).spawn().unwrap();
        eventually(|| sandbox.path("hanging").exists());
        tuner.kill().and_then(|()| tuner.wait()).unwrap();
        eventually(|| sandbox.processes() == 0);
        let merged = sandbox.run("matog merge").ends(0, &[]).text;
        sandbox.run("rm hanging .matog/profile.sqlite").ends(0, &[]);
        merged
    };
    let unlimited = plan_from_killed_search("");
    assert!(unlimited.contains("passed over") && !unlimited.contains("p.layout=aos"), "{unlimited}");
    let limited = plan_from_killed_search("--seconds 1000000");
    assert!(!limited.contains("passed over") && limited.contains("p.layout=aos"), "{limited}");
}

fn a_full_disk_keeps_what_was_measured(sandbox: &Sandbox) {
    capture(sandbox, "");
    // This compiles every variant, so that only the store has yet to grow.
    finish(sandbox);
    let store = sandbox.path(".matog/profile.sqlite");
    let whole = store.metadata().unwrap().len();
    std::fs::remove_file(store).unwrap();
    Outcome::of(with_file_limit(&mut sandbox.command(TUNE), whole - 8192))
        .ends(1, &["earlier ones are kept"]);
    assert!(!sandbox.results().is_empty());
    finish(sandbox);
}

fn two_runs_share_a_directory(sandbox: &Sandbox) {
    capture(sandbox, "");
    let tuners = [(); 2].map(|()| sandbox.command(TUNE).spawn().unwrap());
    let outcomes = tuners.map(|tuner| Outcome::from(tuner.wait_with_output().unwrap()).ends(0, &[]));
    assert_eq!(outcomes.iter().filter(|outcome| outcome.text.contains("Measured 0 new")).count(), 1);
    finish(sandbox);
}
