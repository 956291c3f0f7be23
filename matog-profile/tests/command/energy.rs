//! Objectives other than time, on a made-up RAPL counter.

use serde_json::json;

use crate::sandbox::{Outcome, PLAIN};
use crate::{Sandbox, cases};

cases![ON_THE_HOST: without_a_sensor_energy_is_an_error, a_plan_is_made_from_any_point_of_the_front];

fn matog(sandbox: &Sandbox, words: &str) -> Outcome {
    sandbox.run(&format!("env MATOG_POWERCAP=zones {} {words}", Sandbox::matog().display()))
}

/// A counter that the counted clock drives. It draws 10 watts, and wraps around.
fn add_counter(sandbox: &Sandbox) {
    std::fs::create_dir_all(sandbox.path("zones/intel-rapl:0")).unwrap();
    for (file, text) in [("name", "package-0\n"), ("max_energy_range_uj", "3000000"), ("energy_uj", "0")] {
        sandbox.write(&format!("zones/intel-rapl:0/{file}"), text);
    }
}

fn without_a_sensor_energy_is_an_error(sandbox: &Sandbox) {
    sandbox.write("first.cu", PLAIN);
    matog(sandbox, "profile --objective energy -- ./subject")
        .ends(1, &["energy needs Linux's RAPL", "zones has no package"]);
    matog(sandbox, "profile --within 5 -- ./subject").ends(1, &["--within needs"]);
    assert!(!sandbox.path("matog.plan").exists());
}

fn a_plan_is_made_from_any_point_of_the_front(sandbox: &Sandbox) {
    sandbox.write("first.cu", "p[i].b += 1; if (V != 1) burn();");
    add_counter(sandbox);
    matog(sandbox, "profile --objective energy -- ./subject --values 4").ends(0, &["V=1"]);
    let joules = |v: i64| {
        let result = sandbox.results().into_iter().find(|result| result["configuration"]["V"] == v).unwrap();
        result["measurements"][1]["value"].as_f64().unwrap()
    };
    assert!(joules(1) > 0.0 && joules(0) > 3.0 * joules(1), "{} and {}", joules(0), joules(1));

    // One counter cannot make variants differ in power, so the store is given figures that do.
    let store = rusqlite::Connection::open(sandbox.path(".matog/profile.sqlite")).unwrap();
    for (v, ms, joules) in [(0, 2.0, 9.0), (1, 1.0, 8.0), (2, 1.04, 6.0), (3, 3.0, 4.0)] {
        let set = "json_set(value, '$.joules', ?2, '$.outcome.Ok.rounds', json(?3))";
        let rounds = json!(vec![[ms / 1e3, 2e-3]; 20]);
        let update =
            format!("UPDATE measurements SET value = {set} WHERE value ->> '$.configuration.V' = ?1");
        assert_eq!(store.execute(&update, (v, joules, rounds.to_string())).unwrap(), 1);
    }
    for (goal, value) in
        [("energy", 3), ("energy --within 5%", 2), ("power", 3), ("edp", 2), ("time,energy", 1)]
    {
        matog(sandbox, &format!("tune --objective {goal}")).ends(0, &["Measured 0 new"]);
        assert_eq!(sandbox.planned("--values 4")["values"][0], value, "{goal}");
    }
    let report = sandbox.run("matog report --json --html page.html").json();
    let front = report["devices"][0]["kernels"][0]["front"].as_array().unwrap().clone();
    assert_eq!(Vec::from_iter(front.iter().map(|point| &point["configuration"]["V"])), [1, 2, 3]);
    assert!(std::fs::read_to_string(sandbox.path("page.html")).unwrap().contains("time and energy"));
    for point in front {
        sandbox
            .run(&format!(
                "env CXX=absent {} tune --point {}",
                Sandbox::matog().display(),
                point["id"].as_str().unwrap()
            ))
            .ends(0, &[]);
        // Left to itself, the runtime would look for something faster.
        let live = sandbox.run("env MATOG_PLAN=matog.plan ./subject --values 4 --launches 300").json();
        assert_eq!(live["values"][0], point["configuration"]["V"]);
    }
    sandbox.run("matog tune --point abc").ends(1, &["no front has a point `abc`"]);
}
