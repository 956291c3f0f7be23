//! However a run of the tuner ends, the next one goes on from there.

use std::os::unix::process::CommandExt;
use std::process::{Child, Command};
use std::time::Duration;

use serde_json::{Value, json};

use crate::sandbox::{Outcome, eventually};
use crate::{Sandbox, cases};

cases![CASES:
    kills_at_random_moments_lose_no_finished_work,
    a_killed_tuner_takes_a_hanging_worker_with_it,
    ctrl_c_writes_the_best_plan_so_far,
    a_full_disk_keeps_what_was_measured,
    two_runs_share_a_directory,
];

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

fn kills_at_random_moments_lose_no_finished_work(sandbox: &Sandbox) {
    capture(sandbox, "");
    let (mut rng, mut known) = (fastrand::Rng::with_seed(1), Vec::new());
    for _ in 0..15 {
        let mut tuner = sandbox.command(TUNE).spawn().unwrap();
        std::thread::sleep(Duration::from_millis(rng.u64(..400)));
        tuner.kill().and_then(|()| tuner.wait()).unwrap();
        eventually(|| sandbox.processes() == 0);
        let now = configurations(sandbox);
        assert!(now.starts_with(&known));
        known = now;
    }
    finish(sandbox);
}

/// Starts a tuner, and waits until it has measured the base and has `V = 23` still to come or in hand.
fn hanging(sandbox: &Sandbox) -> Child {
    capture(sandbox, "if (V == 23) for (;;) burn();");
    let tuner = sandbox.command("matog tune --strategy exhaustive").spawn().unwrap();
    let store = sandbox.path(".matog/profile.sqlite");
    let count = || {
        let store =
            rusqlite::Connection::open_with_flags(&store, rusqlite::OpenFlags::SQLITE_OPEN_READ_ONLY)?;
        store.query_row("SELECT count(*) FROM measurements", (), |row| row.get::<_, i64>(0))
    };
    eventually(|| count().is_ok_and(|count| count > 20));
    std::thread::sleep(Duration::from_secs(1));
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
