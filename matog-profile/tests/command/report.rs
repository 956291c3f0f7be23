//! `matog report`.

use crate::sandbox::Outcome;
use crate::{Sandbox, cases};

cases![CASES: a_report_gives_shares_gains_and_failures];
cases![WITH_CHROMIUM: the_page_renders_and_names_stay_text];

const NAME: &str = "</script></text><script>document.title='run'</script><img/src=x>";

pub fn has_chromium() -> bool {
    std::process::Command::new("chromium").arg("--version").output().is_ok()
}

fn profile(sandbox: &Sandbox) {
    sandbox.write("second.cu", "burn(); if (stride == 8) burn(); p[i].b *= 2;");
    let first = "if (stride != 8) burn(); p[i].b += V == 1 ? 2 : 1;";
    sandbox.profile(first, &format!("--free --values 2 --launches 5 --name {NAME}")).ends(0, &[]);
}

fn a_report_gives_shares_gains_and_failures(sandbox: &Sandbox) {
    sandbox.run("matog report").ends(1, &["holds no capture"]);
    profile(sandbox);
    sandbox
        .run("matog report")
        .ends(0, &["share", "p.layout=aos", "±", "Failed variants of `first`", "gave wrong output: p[0].b"]);
    let report = sandbox.run("matog report --json").json();
    let kernels = report["devices"][0]["kernels"].as_array().unwrap();
    let first = kernels.iter().find(|kernel| kernel["name"] == "first").unwrap();
    assert!(
        first["gain"].as_f64().unwrap() > 3.0
            && first["choice"]["V"] == 0
            && first["failed"][0]["configuration"]["V"] == 1
    );
    assert!((kernels.iter().map(|kernel| kernel["share"].as_f64().unwrap()).sum::<f64>() - 1.0).abs() < 1e-9);
    sandbox.run("matog report --html absent/page.html").ends(1, &["cannot write absent/page.html"]);
}

fn the_page_renders_and_names_stay_text(sandbox: &Sandbox) {
    profile(sandbox);
    sandbox.run("matog report --html page.html").ends(0, &[]);
    let flags = "--headless --no-sandbox --disable-gpu --no-first-run --disable-background-networking --user-data-dir=browser";
    let page =
        Outcome::of(sandbox.command(&format!("chromium {flags} --dump-dom")).arg(sandbox.path("page.html")))
            .ends(0, &[])
            .out;
    for part in [
        "<title>matog report",
        "Layouts over time",
        "first(p)",
        "p.layout",
        "predicted ms",
        "class=\"memory\"",
        "&lt;/script&gt;",
    ] {
        assert!(page.contains(part), "no {part}");
    }
    assert!(
        ["<script", "<img", "href=", "url("].iter().all(|part| !page.contains(part))
            && page.matches("<svg").count() >= 6
    );
}
