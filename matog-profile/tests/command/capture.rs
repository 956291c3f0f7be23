//! Captures are bounded, and never harm the application or an earlier capture.

use std::path::Path;

use crate::sandbox::{Outcome, PLAIN};
use crate::{Sandbox, cases};

cases![CASES:
    a_command_that_fails_or_launches_nothing_is_an_error,
    a_capture_is_bounded_whatever_the_launches,
    a_launch_that_does_not_fit_is_reported_as_untuned,
    a_full_disk_stops_the_capture_and_not_the_application,
    runs_with_other_inputs_add_up,
    a_damaged_capture_is_named,
];

fn bytes(path: &Path) -> u64 {
    match path.read_dir() {
        Ok(entries) => entries.map(|entry| bytes(&entry.unwrap().path())).sum(),
        Err(_) => path.metadata().unwrap().len(),
    }
}

fn a_command_that_fails_or_launches_nothing_is_an_error(sandbox: &Sandbox) {
    sandbox.run("matog tune").ends(1, &[".matog holds no capture"]);
    sandbox.run("matog compare -- ./subject").ends(1, &["run `matog profile` first"]);
    sandbox.run("matog profile -- ./absent").ends(1, &["cannot run `./absent`"]);
    sandbox.run("matog profile -- true").ends(1, &["`true` launched no kernel"]);
    sandbox.run("matog profile -- ./subject").ends(1, &["`./subject` launched no kernel"]);
    sandbox.write("second.cu", "nonsense");
    sandbox.profile(PLAIN, "").ends(1, &["subject.cu", "`./subject` failed (exit status: 3)"]);
    assert_eq!(bytes(&sandbox.path(".matog/runs")), 0);
    assert!(!sandbox.path("matog.plan").exists());
}

fn a_capture_is_bounded_whatever_the_launches(sandbox: &Sandbox) {
    sandbox.write("first.cu", PLAIN);
    sandbox.write("second.cu", PLAIN);
    sandbox.run("matog capture --max-bytes 25000 -- ./subject --launches 20000").ends(0, &["40000 launch"]);
    // The rest is the kernels' text, the trace and the names of the format's entries.
    let captured = bytes(&sandbox.path(".matog"));
    assert!(captured < 25_000 + 4000, "{captured}");
    sandbox.run("matog tune").ends(0, &["first", "second", "20000"]);
}

fn a_launch_that_does_not_fit_is_reported_as_untuned(sandbox: &Sandbox) {
    sandbox.write("first.cu", PLAIN);
    sandbox.run("matog profile --max-bytes 100 -- ./subject").ends(1, &["raise --max-bytes", "is not tuned"]);
}

fn a_full_disk_stops_the_capture_and_not_the_application(sandbox: &Sandbox) {
    sandbox.write("first.cu", PLAIN);
    let mut command = sandbox.command("matog capture -- ./subject --len 1000000");
    Outcome::of(crate::resume::with_file_limit(&mut command, 1 << 20))
        .ends(0, &["\"sum\":500001500000", "`first` was not sampled", "too large"]);
}

fn runs_with_other_inputs_add_up(sandbox: &Sandbox) {
    let body = "p[i].b += 1; if (V != (p.size() > 1000)) burn();";
    for len in [300, 3000, 3000] {
        sandbox.profile(body, &format!("--values 2 --len {len}")).ends(0, &[]);
    }
    assert_eq!(sandbox.path(".matog/runs").read_dir().unwrap().count(), 2);
    let value = |len| sandbox.planned(&format!("--values 2 --len {len}"))["values"][0].clone();
    assert_eq!([200, 5000].map(value), [0, 1]);
}

fn a_damaged_capture_is_named(sandbox: &Sandbox) {
    sandbox.write("first.cu", PLAIN);
    sandbox.run("matog capture -- ./subject --launches 1").ends(0, &[]);
    let entries = |path: &Path| path.read_dir().unwrap().map(|entry| entry.unwrap().path());
    let device = entries(&sandbox.path(".matog/runs/1")).find(|path| path.is_dir()).unwrap();
    for file in entries(&device) {
        let whole = std::fs::read(&file).unwrap();
        std::fs::write(&file, &whole[..whole.len() - 1]).unwrap();
        sandbox.run("matog tune").ends(1, &[file.file_name().unwrap().to_str().unwrap(), "truncated"]);
        std::fs::write(&file, whole).unwrap();
    }
    sandbox.run("matog tune").ends(0, &["wrote matog.plan"]);
}
