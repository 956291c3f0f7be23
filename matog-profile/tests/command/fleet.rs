//! Shards, several devices in one plan, and `matog analyze` on profiles.

use matog::Backend;
use matog_runtime::__testing::{Plan, open_driver};
use serde_json::json;

use crate::sandbox::{Outcome, PLAIN};
use crate::{Sandbox, cases};

cases![CASES: shards_split_the_work_and_merge_into_one_plan, other_captures_are_not_merged];
cases![WITH_OPENCL: one_plan_serves_host_and_opencl];

pub fn has_opencl() -> bool {
    open_driver(Some(Backend::OpenCl)).is_ok()
}

fn shards_split_the_work_and_merge_into_one_plan(sandbox: &Sandbox) {
    sandbox.write("first.cu", "p[i].b += 1; if (V != 5) burn();");
    sandbox.run("matog capture -- ./subject --values 8").ends(0, &[]);
    sandbox.run("cp -R .matog whole").ends(0, &[]);
    sandbox.run("matog tune --shard 0/2").ends(2, &["from 1 to N"]);
    let start = |shard| {
        sandbox.command(&format!("matog tune --strategy exhaustive --shard {shard}/2")).spawn().unwrap()
    };
    for shard in [1, 2].map(start) {
        Outcome::from(shard.wait_with_output().unwrap()).ends(0, &["matog merge"]);
    }
    assert!(!sandbox.path("matog.plan").exists() && !sandbox.path(".matog/profile.sqlite").exists());
    let mut files =
        Vec::from_iter(sandbox.path(".matog/shards").read_dir().unwrap().map(|file| file.unwrap().path()));
    files.sort();
    let open = |path: &std::path::Path| rusqlite::Connection::open(path).unwrap();
    let counts = files
        .iter()
        .map(|file| open(file).query_row("SELECT count(*) FROM measurements", (), |row| row.get(0)).unwrap());
    let counts: Vec<i64> = counts.collect();
    assert!(
        counts.iter().sum::<i64>() == 9 && counts.iter().all(|&count| count < 8),
        "{counts:?}; only the base is in both"
    );

    sandbox.run("cp -R .matog half").ends(0, &[]);
    sandbox
        .run(&format!("matog merge --dir half {}", files[0].display()))
        .ends(0, &["shard 2/2 is not among"]);
    let merged = |words: &str| {
        let _ = std::fs::remove_file(sandbox.path("matog.plan"));
        sandbox.run(&format!("matog merge {words}")).ends(0, &["V=5"]);
        std::fs::read(sandbox.path("matog.plan")).unwrap()
    };
    let plan = merged("");
    let results = sandbox.results();
    assert_eq!(sandbox.planned("--values 8")["values"], json!([5]));
    assert!(merged("") == plan && sandbox.results() == results && results.len() == 8);

    // The same measurements, put into one store by hand and in the other order.
    std::fs::copy(&files[1], sandbox.path("whole/profile.sqlite")).unwrap();
    let whole = open(&sandbox.path("whole/profile.sqlite"));
    whole.execute("ATTACH ?1 AS other", [files[0].to_str()]).unwrap();
    whole.execute("ATTACH ?1 AS merged", [sandbox.path(".matog/profile.sqlite").to_str()]).unwrap();
    // What both shards measured counts once, as the merge took it.
    let rows = "REPLACE INTO facts SELECT * FROM merged.facts
            WHERE key IN (SELECT key FROM main.facts INTERSECT SELECT key FROM other.facts);
        INSERT OR IGNORE INTO facts SELECT * FROM other.facts;
        INSERT OR IGNORE INTO measurements SELECT * FROM other.measurements;
        REPLACE INTO measurements SELECT * FROM merged.measurements WHERE value ->> '$.configuration.V' = 0;";
    whole.execute_batch(rows).unwrap();
    assert!(merged("--dir whole") == plan);
}

fn other_captures_are_not_merged(sandbox: &Sandbox) {
    sandbox.profile(PLAIN, "").ends(0, &[]);
    sandbox.run("matog profile --dir other -- ./subject --len 5").ends(0, &[]);
    let results = sandbox.results();
    sandbox.run("matog merge other").ends(1, &["other captures", "nothing is merged"]);
    sandbox.run("matog merge absent.sqlite").ends(1, &["absent.sqlite does not exist"]);
    sandbox.run("matog merge --dir new other").ends(1, &["a copy of it with --dir"]);
    sandbox.run("matog tune --point 3").ends(1, &["no front has a point `3`", "--objective"]);
    sandbox.run("matog merge first.cu").ends(1, &["first.cu"]);
    assert_eq!(sandbox.results(), results);
}

fn one_plan_serves_host_and_opencl(sandbox: &Sandbox) {
    let on = |backend: &str, line: &str| Outcome::of(sandbox.command(line).env("MATOG_BACKEND", backend));
    let flags = "--free --values 2";
    let backends = [("host", 0), ("opencl", 1)];
    sandbox.write("first.cu", "p[i].b += 1; if (stride != 8 || V != 0) burn();");
    sandbox.write("first.cl", "*p_b(p, i) += 1; if (stride != 8 || V != 1) BURN;");
    sandbox.write("second.cu", "p[i].b *= 2; if (stride == 8) burn();");
    sandbox.write("second.cl", "*p_b(p, i) *= 2; if (stride == 8) BURN;");
    for (backend, _) in backends {
        on(backend, &format!("matog profile --budget 8 -- ./subject {flags}")).ends(0, &["p.layout=aos"]);
    }
    assert_eq!(Plan::load(&sandbox.path("matog.plan")).unwrap().sections.len(), 2);
    for (backend, value) in backends {
        let report = on(
            backend,
            &format!("env MATOG_PLAN=matog.plan MATOG_ADAPT=plan MATOG_STRICT=true ./subject {flags}"),
        )
        .json();
        assert_eq!(
            [&report["values"][0], &report["conversions"], &report["sum"]],
            [value, 1, 2_006_000],
            "{backend}"
        );
    }
    assert_eq!(sandbox.run("matog report --json").json()["devices"].as_array().unwrap().len(), 2);
    let spaces = sandbox.run("matog analyze .matog --json").json()["spaces"].as_array().unwrap().clone();
    assert!(
        spaces.len() == 4 && spaces.iter().any(|space| space["impact"].as_f64() > Some(3.0)),
        "{spaces:?}"
    );
}
