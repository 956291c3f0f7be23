//! `matog replay`, `export` and `analyze`, and the searches on recorded spaces.

use std::collections::HashSet;
use std::io::Write;

use matog_profile::recorded::Recording;
use matog_profile::search::Strategy;
use matog_profile::search::nsga::{Nsga, hypervolume};
use serde_json::{Value, json};

use crate::{Sandbox, cases, spaces};

cases![CASES:
    a_search_learns_a_time_only_by_measuring_it,
    a_file_that_is_no_space_is_refused,
    an_unfinished_archive_is_read_as_far_as_it_goes,
    a_space_is_ranked_by_its_own_objective,
    ktts_json_is_replayed_and_analysed,
];
cases![WITH_SPACES:
    real_files_are_read_as_their_authors_report,
    a_cache_and_its_t4_twin_replay_alike,
    an_export_passes_the_schema_and_replays,
    analysis_reproduces_the_published_figures,
    nsga_covers_more_than_random_search,
];

/// A Kernel Tuner cache of 20 by 20 configurations.
fn cache(time: impl Fn(i64, i64) -> f64) -> String {
    let entry = |i: i64| (format!("{i}"), json!({ "x": i / 20, "y": i % 20, "time": time(i / 20, i % 20) }));
    json!({ "tune_params_keys": ["x", "y"], "cache": Value::from_iter((0..400).map(entry)) }).to_string()
}

fn link_spaces(sandbox: &Sandbox) {
    let directory = spaces::directory().unwrap().canonicalize().unwrap();
    std::os::unix::fs::symlink(directory, sandbox.path("spaces")).unwrap();
}

fn a_search_learns_a_time_only_by_measuring_it(sandbox: &Sandbox) {
    let bowl = |x: i64, y: i64| (2 + (x - 5).pow(2) + (y - 13).pow(2)) as f64;
    for strategy in ["guided", "additive", "random", "exhaustive"] {
        let line = format!("matog replay space.json --budget 45 --seed 3 --strategy {strategy} --json");
        sandbox.write("space.json", cache(bowl));
        let first = sandbox.run(&line).json();
        let trace = first["trace"].as_array().unwrap();
        let seen: HashSet<_> =
            trace.iter().map(|c| (c["x"].as_i64().unwrap(), c["y"].as_i64().unwrap())).collect();
        let best = seen.iter().map(|&(x, y)| bowl(x, y)).fold(f64::INFINITY, f64::min);
        assert_eq!((seen.len(), &first["evaluations"]), (45, &json!(45)));
        assert_eq!([&first["best_ms"], &first["optimum_ms"]], [best, 2.0]);

        sandbox.write("space.json", cache(|x, y| if seen.contains(&(x, y)) { bowl(x, y) } else { 1.0 }));
        let second = sandbox.run(&line).json();
        assert_eq!((&second["trace"], &second["optimum_ms"]), (&first["trace"], &json!(1.0)));
    }
}

fn ktts_json_is_replayed_and_analysed(sandbox: &Sandbox) {
    let result = |size: u32| {
        let status = if size == 4 { "CompilationFailed" } else { "Ok" };
        let configuration = json!([{ "Name": "SIZE", "Value": size, "ValueType": "UnsignedInt" }]);
        json!({ "KernelName": "k", "Status": status, "TotalDuration": 500 * size, "Configuration": configuration })
    };
    let results = [3, 1, 4, 2].map(result);
    let file = json!({ "Metadata": { "TimeUnit": "Microseconds" }, "Results": results });
    // As PowerShell redirects it.
    sandbox.write(
        "ktt.json",
        Vec::from_iter(format!("\u{feff}{file}").encode_utf16().flat_map(u16::to_le_bytes)),
    );
    assert_eq!(sandbox.run("matog replay ktt.json --budget 4 --json").json()["best_ms"], 0.5);
    let space = &sandbox.run("matog analyze ktt.json --json").json()["spaces"][0];
    assert_eq!([&space["configurations"], &space["failed"]], [4, 1]);
    assert_eq!(space["impact"], 2.0);
}

fn a_file_that_is_no_space_is_refused(sandbox: &Sandbox) {
    sandbox.write("space.json", cache(|_, _| 1.0));
    sandbox.write("failed.json", cache(|_, _| 1e20));
    sandbox.write("other.json", cache(|_, _| 1.0).replace("\"x\"", "\"u\"").replace("\"y\"", "\"v\""));
    sandbox.write("table.csv", "x,time\n1,2\n");
    sandbox.write("plain.json.gz", "{}");
    for (arguments, cause) in [
        ("absent.json", "absent.json: No such file"),
        ("table.csv", "table.csv: it is no Kernel Tuner cache or T4 file"),
        ("plain.json.gz", "gzip"),
        ("failed.json", "no configuration in it has a time"),
        ("space.json --prior other.json", "other.json: it shares no configuration"),
    ] {
        sandbox.run(&format!("matog replay --budget 5 {arguments}")).ends(1, &[cause]);
    }
    assert_eq!(sandbox.run("matog replay space.json --budget 999 --json").json()["evaluations"], 400);
}

fn an_unfinished_archive_is_read_as_far_as_it_goes(sandbox: &Sandbox) {
    let entry = |x| format!(r#""{x}": {{"x": {x}, "time": {x}}},"#);
    let text = format!(
        r#"{{"tune_params_keys": ["x"], "cache": {{{} "31": {{"x"#,
        String::from_iter((1..=30).map(entry))
    );
    let mut archive = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::default());
    archive.write_all(text.as_bytes()).unwrap();
    archive.flush().unwrap();
    sandbox.write("cut.json.gz", archive.get_ref());
    sandbox.run("matog replay cut.json.gz --budget 99").ends(0, &["Measured 30 of 30", "it is unfinished"]);
}

fn a_space_is_ranked_by_its_own_objective(sandbox: &Sandbox) {
    // The value has its peak at 30, and the time grows with `x`.
    let value = |x: i64| 100 - (x - 30).pow(2);
    let write = |name: &str| {
        let result = |x: i64| {
            json!({
                "configuration": { "x": x }, "invalidity": "correct", "objectives": [name],
                "times": { "runtimes": [x] }, "measurements": [{ "name": name, "value": [value(x)] }],
            })
        };
        sandbox.write("t4.json", json!({ "results": Vec::from_iter((1..=200).map(result)) }).to_string());
        let entry = |x: i64| (x.to_string(), json!({ "x": x, "time": x, name: value(x) }));
        let cache = Value::from_iter((1..=200).map(entry));
        sandbox.write(
            "cache.json",
            json!({ "tune_params_keys": ["x"], "objective": name, "cache": cache }).to_string(),
        );
    };
    for file in ["t4.json", "cache.json"] {
        let replay = |flags: &str| sandbox.run(&format!("matog replay {file} --budget 40 {flags}"));
        let found = |flags: &str| {
            let replay = replay(&format!("--json {flags}")).json();
            json!(["objective", "best", "optimum", "best_ms"].map(|key| &replay[key]))
        };
        write("GFLOP/s");
        assert_eq!(found(""), json!(["GFLOP/s", 100.0, 100.0, 30.0]));
        write("energy");
        assert_eq!(found(""), json!(["energy", -28800.0, -28800.0, 200.0]));
        write("score");
        replay("").ends(1, &["its objective is `score`", "--maximize score"]);
        assert_eq!(found("--minimize time"), json!(["time", 1.0, 1.0, 1.0]));
        replay(&format!("--maximize score --prior {file}")).ends(0, &["the highest `score` is 100"]);
        replay("--maximize speed").ends(1, &["has a value for `speed`"]);
        sandbox.run(&format!("matog analyze {file}")).ends(0, &["`score`, but is ranked by its times"]);
    }
}

fn real_files_are_read_as_their_authors_report(_: &Sandbox) {
    for (name, size, failed, optimum) in [
        ("convolution_A100", 4362, 161, 0.5536),
        ("convolution_A100.t4", 4362, 161, 0.5536),
        ("convolution_MI250X", 4362, 0, 0.6588),
        ("dedispersion_W6600", 11_130, 0, 135.0808),
        ("coulomb_RTX2080.t4", 210, 0, 0.7697),
    ] {
        let recording =
            Recording::load(&spaces::directory().unwrap().join(format!("{name}.json.gz"))).unwrap();
        let points = (0..recording.space.size()).filter_map(|position| recording.space.at(position));
        let failures = points.filter(|point| recording.time(point).is_none()).count();
        assert_eq!((recording.space.size(), failures), (size, failed), "{name}");
        assert!((recording.optimum() - optimum).abs() < 1e-4, "{name}");
    }
}

fn a_cache_and_its_t4_twin_replay_alike(sandbox: &Sandbox) {
    link_spaces(sandbox);
    let [cache, t4] = ["json", "t4.json"].map(|kind| {
        let options = "--budget 30 --seed 1 --prior spaces/convolution_A4000.json.gz --json";
        sandbox.run(&format!("matog replay spaces/convolution_A100.{kind}.gz {options}")).json()
    });
    assert_eq!((&cache["trace"], &cache["evaluations"]), (&t4["trace"], &json!(30)));
}

fn an_export_passes_the_schema_and_replays(sandbox: &Sandbox) {
    link_spaces(sandbox);
    let schema = std::fs::read(sandbox.path("spaces/t4-results.schema.json")).unwrap();
    let validator = jsonschema::validator_for(&serde_json::from_slice(&schema).unwrap()).unwrap();
    sandbox.write("second.cu", "p[i].b += 2;");
    sandbox.profile("static_assert(V != 1); p[i].b += V < 2;", "--values 3").ends(0, &[]);
    for line in ["matog export", "matog export --kernel first"] {
        let export = sandbox.run(line).json();
        validator.validate(&export).unwrap();
        sandbox.write("export.json", export.to_string());
        let replay = sandbox.run("matog replay export.json --budget 999 --json").json();
        assert_eq!(replay["evaluations"], export["results"].as_array().unwrap().len());
    }
    assert!(!validator.is_valid(&json!({ "results": [{}] })));
    sandbox.run("matog export --kernel third").ends(1, &["first, second"]);
}

fn analysis_reproduces_the_published_figures(sandbox: &Sandbox) {
    link_spaces(sandbox);
    let analyze = |kernel: &str| {
        let files = ["A100", "A4000", "MI250X", "W6600"].map(|gpu| format!("spaces/{kernel}_{gpu}.json.gz"));
        let found = sandbox.run(&format!("matog analyze --json {}", files.join(" "))).json();
        let column = |key: &str| {
            Vec::from_iter(
                found["spaces"].as_array().unwrap().iter().map(|space| space[key].as_f64().unwrap()),
            )
        };
        let impacts = Vec::from_iter(column("impact").iter().map(|impact| format!("{impact:.2}")));
        (format!("{} {:.3}", impacts.join(" "), found["portability"].as_f64().unwrap()), column("difficulty"))
    };
    for (kernel, figures, published) in [
        ("convolution", "3.31 3.24 30.12 31.90 0.838", [0.02, 0.16, 0.09, 0.09]),
        ("dedispersion", "1.06 1.13 2.38 1.36 0.976", [0.99, 0.92, 0.04, 0.25]),
    ] {
        let (found, difficulty) = analyze(kernel);
        assert_eq!(found, figures);
        assert!(
            difficulty.iter().zip(published).all(|(own, theirs)| (own - theirs).abs() < 0.015),
            "{difficulty:?}"
        );
    }
    sandbox
        .run("matog analyze spaces/coulomb_RTX2080.t4.json.gz")
        .ends(0, &["210", "0.7697", "2.2442", "2.92"]);
}

fn nsga_covers_more_than_random_search(_: &Sandbox) {
    const BUDGET: usize = 200;
    for gpu in ["A100", "A4000", "MI250X", "W6600"] {
        let recording =
            Recording::load(&spaces::directory().unwrap().join(format!("convolution_{gpu}.json.gz")))
                .unwrap();
        let space = &recording.space;
        let all = Vec::from_iter(
            (0..space.size()).filter_map(|position| recording.both_times(&space.at(position)?)),
        );
        let median = |objective: usize| {
            let mut values = Vec::from_iter(all.iter().map(|values| values[objective]));
            *values.select_nth_unstable_by(all.len() / 2, f64::total_cmp).1
        };
        let reference = [median(0), median(1)];
        let covered = |seed| {
            let mut search = Nsga::new(space, BUDGET, seed);
            let mut step = |_| {
                let point = search.ask().unwrap();
                search.tell(point.clone(), recording.both_times(&point));
                recording.both_times(&point)
            };
            let random = recording.search(Strategy::Random, BUDGET, seed, &[]);
            let random = random.told().iter().filter_map(|(point, _)| recording.both_times(point)).collect();
            [Vec::from_iter((0..BUDGET).filter_map(&mut step)), random]
                .map(|seen| hypervolume(&seen, reference) / hypervolume(&all, reference))
        };
        let [nsga, random] =
            (0..20).map(covered).fold([0.0; 2], |sums, each| [0, 1].map(|i| sums[i] + each[i] / 20.0));
        println!("{gpu}: NSGA-II covers {nsga:.3} of the front's hypervolume, and random search {random:.3}");
        assert!(nsga > random, "{gpu}: {nsga} against {random}");
    }
}
