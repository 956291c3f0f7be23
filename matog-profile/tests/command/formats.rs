//! What each released format version wrote still opens, whole. A fixture is never written again.
//!
//! Each is the result of `matog profile --dir profile -- ./subject --free --values 2 --len 100`, with the
//! kernels beside it.

use std::path::Path;

use matog_runtime::__testing::Plan;
use serde_json::json;

use crate::sandbox::Outcome;
use crate::{Sandbox, cases};

cases![CASES: a_capture_of_version_1_is_tuned, a_store_of_version_1_is_read, a_plan_of_version_1_is_followed];

const FIXTURES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/formats");
const FLAGS: &str = "--free --values 2 --len 100";

/// They are not where the tests run from the GPU bundle.
pub fn are_present() -> bool {
    Path::new(FIXTURES).is_dir()
}

fn unpack(sandbox: &Sandbox, version: u32) {
    Outcome::of(sandbox.command("cp -R").arg(format!("{FIXTURES}/{version}/.")).arg(".")).ends(0, &[]);
}

#[track_caller]
fn assert_tuned(sandbox: &Sandbox) {
    assert_eq!(sandbox.planned(FLAGS), json!({ "values": [1, 0], "conversions": 1, "sum": 20_600 }));
}

fn a_capture_of_version_1_is_tuned(sandbox: &Sandbox) {
    unpack(sandbox, 1);
    sandbox.run("rm matog.plan profile/profile.sqlite").ends(0, &[]);
    sandbox.run("matog tune --dir profile").ends(0, &[]);
    assert_tuned(sandbox);
}

fn a_store_of_version_1_is_read(sandbox: &Sandbox) {
    unpack(sandbox, 1);
    let expected = sandbox.run("cat export.json").json();
    assert_eq!(sandbox.run("matog export --dir profile").json(), expected);

    let store = rusqlite::Connection::open(sandbox.path("profile/profile.sqlite")).unwrap();
    store.pragma_update(None, "user_version", 99).unwrap();
    sandbox.run("matog export --dir profile").ends(1, &["format version 99", "upgrade matog"]);
}

fn a_plan_of_version_1_is_followed(sandbox: &Sandbox) {
    unpack(sandbox, 1);
    let path = sandbox.path("matog.plan");
    let mut plan = Plan::load(&path).unwrap();
    // The counted clock changes the device's name, so the application is asked for it.
    plan.sections[0].device.name = sandbox.run("./subject --print-device").ends(0, &[]).out;
    plan.save(&path).unwrap();
    assert_tuned(sandbox);
}
