//! What each released format version wrote still opens, whole. A fixture is never written again.
//!
//! Each is the result of `matog profile --dir profile -- ./subject --free --values 2 --len 100`, with the
//! kernels beside it. `2-types` has the enums, vectors and words that version 2 can also hold. It is of
//! `matog tune --t1 scale.json` and of `./program melt`.

use std::path::Path;

use matog_runtime::__testing::Plan;
use serde_json::{Value, json};

use crate::sandbox::Outcome;
use crate::{Sandbox, cases};

cases![CASES:
    a_capture_of_version_1_is_tuned,
    a_capture_of_version_2_is_tuned,
    a_store_of_version_1_is_read,
    a_store_of_version_2_is_read,
    a_plan_of_version_1_is_followed,
    a_plan_of_version_2_is_followed,
    a_store_of_version_1_is_upgraded_by_a_command_that_writes,
    a_store_of_a_later_version_is_refused,
    enums_vectors_and_words_of_version_2_are_read,
];

const FIXTURES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/formats");
const FLAGS: &str = "--free --values 2 --len 100";

/// They are not where the tests run from the GPU bundle.
pub fn are_present() -> bool {
    Path::new(FIXTURES).is_dir()
}

fn unpack(sandbox: &Sandbox, version: impl std::fmt::Display) {
    Outcome::of(sandbox.command("cp -R").arg(format!("{FIXTURES}/{version}/.")).arg(".")).ends(0, &[]);
}

#[track_caller]
fn assert_tuned(sandbox: &Sandbox) {
    assert_eq!(sandbox.planned(FLAGS), json!({ "values": [1, 0], "conversions": 1, "sum": 20_600 }));
}

fn store(sandbox: &Sandbox) -> rusqlite::Connection {
    rusqlite::Connection::open(sandbox.path("profile/profile.sqlite")).unwrap()
}

fn capture_is_tuned(sandbox: &Sandbox, version: u32) {
    unpack(sandbox, version);
    sandbox.run("rm matog.plan profile/profile.sqlite").ends(0, &[]);
    sandbox.run("matog tune --dir profile").ends(0, &[]);
    assert_tuned(sandbox);
}

fn store_is_read(sandbox: &Sandbox, version: u32) {
    unpack(sandbox, version);
    let expected = sandbox.run("cat export.json").json();
    assert_eq!(sandbox.run("matog export --dir profile").json(), expected);
    // A report measures nothing, so it needs the keys of the capture's launches to match those in the store.
    sandbox.run("matog report --dir profile").ends(0, &["first", "V=1"]);
}

fn plan_is_followed(sandbox: &Sandbox, version: u32) {
    unpack(sandbox, version);
    let path = sandbox.path("matog.plan");
    let mut plan = Plan::load(&path).unwrap();
    // The counted clock changes the device's name, so the application is asked for it.
    plan.sections[0].device.name = sandbox.run("./subject --print-device").ends(0, &[]).out;
    plan.save(&path).unwrap();
    assert_tuned(sandbox);
}

fn a_capture_of_version_1_is_tuned(sandbox: &Sandbox) {
    capture_is_tuned(sandbox, 1);
}

fn a_capture_of_version_2_is_tuned(sandbox: &Sandbox) {
    capture_is_tuned(sandbox, 2);
}

fn a_store_of_version_1_is_read(sandbox: &Sandbox) {
    store_is_read(sandbox, 1);
}

fn a_store_of_version_2_is_read(sandbox: &Sandbox) {
    store_is_read(sandbox, 2);
}

fn a_plan_of_version_1_is_followed(sandbox: &Sandbox) {
    plan_is_followed(sandbox, 1);
}

fn a_plan_of_version_2_is_followed(sandbox: &Sandbox) {
    plan_is_followed(sandbox, 2);
}

fn a_store_of_version_1_is_upgraded_by_a_command_that_writes(sandbox: &Sandbox) {
    unpack(sandbox, 1);
    let outcomes = || {
        let query = "SELECT json_group_array(value -> 'outcome' ORDER BY rowid) FROM measurements";
        let list: String = store(sandbox).query_row(query, (), |row| row.get(0)).unwrap();
        serde_json::from_str::<Vec<Value>>(&list).unwrap()
    };
    let before = outcomes();
    sandbox.run("matog tune --dir profile").ends(0, &[]);
    assert_eq!(store(sandbox).pragma_query_value(None, "user_version", |row| row.get(0)), Ok(2));
    assert!(before.len() > 10 && before.iter().all(Value::is_object));
    assert_eq!(outcomes()[..before.len()], before);
}

fn a_store_of_a_later_version_is_refused(sandbox: &Sandbox) {
    unpack(sandbox, 1);
    store(sandbox).pragma_update(None, "user_version", 99).unwrap();
    sandbox.run("matog export --dir profile").ends(1, &["format version 99", "upgrade matog"]);
}

fn enums_vectors_and_words_of_version_2_are_read(sandbox: &Sandbox) {
    unpack(sandbox, "2-types");
    let expected = sandbox.run("cat export.json").json();
    assert!(expected.to_string().contains("long long"));
    assert_eq!(sandbox.run("matog export --dir profile").json(), expected);
    let section = || Plan::load(&sandbox.path("matog.plan")).unwrap().sections.pop().unwrap();
    let planned = section();
    sandbox.run("rm matog.plan profile/profile.sqlite").ends(0, &[]);
    sandbox.run("matog tune --dir profile --budget 2").ends(0, &["melt", "scale"]);
    let tuned = section();
    assert_eq!(planned.kernels.iter().filter(|kernel| tuned.kernel(kernel.signature).is_some()).count(), 2);
}
