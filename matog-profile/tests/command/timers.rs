//! Live tuning by the timers of the backends that run on the CPU, with no script in between.

use crate::sandbox::Outcome;
use crate::{Sandbox, cases};

cases![ON_THE_HOST: the_hosts_lead_to_the_best_layout];
cases![WITH_OPENCL: opencls_lead_to_the_best_layout];

fn assert_settles_in_aos(sandbox: &Sandbox, backend: &str) {
    let mut subject = sandbox.command("./subject --free --launches 1000000 --until aos");
    let report = Outcome::of(subject.env("MATOG_BACKEND", backend)).json();
    let launches = report["launches"].as_i64().unwrap();
    assert!(launches < 1_000_000, "it never settled");
    assert_eq!(report["sum"], 499_500 + 1000 * launches);
}

fn the_hosts_lead_to_the_best_layout(sandbox: &Sandbox) {
    sandbox.write("first.cu", "p[i].b += 1; if (stride != 8) burn();");
    assert_settles_in_aos(sandbox, "host");
}

fn opencls_lead_to_the_best_layout(sandbox: &Sandbox) {
    // Its events count nothing but the burning.
    sandbox.write("first.cl", "*p_b(p, i) += 1; if (stride != 8 || i == 0) BURN;");
    assert_settles_in_aos(sandbox, "opencl");
}
