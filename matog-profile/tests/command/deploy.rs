//! Programs that bring variables and slices, and plans that bring their code.

use matog_runtime::__testing::Plan;
use serde_json::json;

use crate::sandbox::{Outcome, PLAIN, WITHOUT_ENTRY_KNOBS};
use crate::{Sandbox, cases};

cases![CASES:
    variables_slices_and_spare_room_are_captured,
    a_plan_with_code_needs_no_compiler_and_no_cache,
    a_layout_that_the_plan_has_no_code_for_is_passed_over,
    strict_mode_refuses_a_plan_that_does_not_match,
];
cases![ON_THE_HOST: code_for_another_cpu_is_never_loaded, special_code_is_embedded_with_the_general_code_behind_it];
cases![WITH_NVRTC: code_is_embedded_for_gpus_that_are_not_here];

/// The first is fast only in `aos`, and the second only in other layouts. Each has one fast value of `V`.
const BODIES: [(&str, &str); 2] = [
    ("first.cu", "if (stride != 8 || V != 1) burn(); p[i].b += 1;"),
    ("second.cu", "if (stride == 8 || V != 0) burn(); p[i].b *= 2;"),
];
const FLAGS: &str = "--free --values 2 --len 100";

fn embed(sandbox: &Sandbox, options: &str) {
    BODIES.iter().for_each(|(name, body)| sandbox.write(name, body));
    sandbox
        .run(&format!("matog profile --embed-code {options} -- ./subject {FLAGS}"))
        .ends(0, &["compiling"]);
}

/// Runs the subject under the plan, on a machine with no compiler and nowhere to cache.
fn bare(sandbox: &Sandbox, variables: &[(&str, &str)]) -> Outcome {
    let mut command = sandbox.command(&format!("./subject {FLAGS}"));
    command
        .env_remove("CXX")
        .env_remove("LD_LIBRARY_PATH")
        .env("PATH", "/nonexistent")
        .env("MATOG_CACHE", "/dev/null/x");
    Outcome::of(command.env("MATOG_PLAN", "matog.plan").envs(variables.iter().copied()))
}

#[track_caller]
fn assert_runs_as_tuned(sandbox: &Sandbox) {
    let tuned = json!({ "values": [1, 0], "conversions": 1, "sum": 20_600 });
    for variables in [&[][..], &[("MATOG_STRICT", "true")], &[("MATOG_ADAPT", "plan")]] {
        assert_eq!(bare(sandbox, variables).json(), tuned);
    }
}

fn variables_slices_and_spare_room_are_captured(sandbox: &Sandbox) {
    // With `step` unset, or the slice at 0, all three would agree.
    let body =
        "p[i].b += (V == 1 ? 2 : 1) * step; if (i == 0) total += V == 2 ? p[0].a : 0; if (V != 3) burn();";
    sandbox.profile(body, "--values 4 --step 3").ends(0, &["wrong output"]);
    assert_eq!(sandbox.verdicts(), ["correct", "correctness", "correctness", "correct"]);
    assert_eq!(
        sandbox.planned("--values 4 --step 3"),
        json!({ "values": [3], "sum": 505_494, "conversions": 0 })
    );
}

fn a_plan_with_code_needs_no_compiler_and_no_cache(sandbox: &Sandbox) {
    embed(sandbox, "");
    assert_runs_as_tuned(sandbox);
    for variable in [("MATOG_ADAPT", "off"), ("MATOG_LAYOUT", "aosoa32")] {
        assert_eq!(bare(sandbox, &[variable]).json()["sum"], 20_600);
    }
    // It has no code for a layout that the program moves to, and so moves back.
    let mut plan = Plan::load(&sandbox.path("matog.plan")).unwrap();
    plan.sections[0].kernels.retain(|kernel| kernel.name == "first");
    let whole = plan.code[0].images.clone();
    let mut retreats = 0;
    for key in whole.keys() {
        plan.code[0].images =
            whole.iter().filter(|(other, _)| *other != key).map(|(k, v)| (*k, v.clone())).collect();
        plan.save(&sandbox.path("matog.plan")).unwrap();
        match bare(sandbox, &[]) {
            outcome if outcome.text.contains("the plan lacks this code") => {}
            outcome => {
                let report = outcome.json();
                assert_eq!(report["sum"], 20_600);
                retreats += report["conversions"].as_u64().unwrap();
            }
        }
    }
    assert!(retreats > 0);

    sandbox.write("first.cu", PLAIN);
    bare(sandbox, &[]).ends(3, &["the plan lacks this code"]);
}

fn special_code_is_embedded_with_the_general_code_behind_it(sandbox: &Sandbox) {
    let body = r#"auto n = p.size(); p[i].b += 1; if (!__builtin_constant_p(n)) burn(); else if (i == 0) printf("special\n");"#;
    sandbox.write("first.cu", body);
    let mut profile = sandbox.command("matog profile --embed-code -- ./subject --len 100");
    Outcome::of(profile.env_remove(WITHOUT_ENTRY_KNOBS)).ends(0, &["constants=integers"]);
    for (len, special_launches, sum) in [(100, 2, "5150"), (101, 0, "5252")] {
        let mut command = sandbox.command(&format!("./subject --len {len}"));
        command.env("MATOG_PLAN", "matog.plan").env("MATOG_STRICT", "true");
        let outcome = Outcome::of(&mut command).ends(0, &[sum]);
        assert_eq!(outcome.text.matches("special\n").count(), special_launches);
    }
}

fn a_layout_that_the_plan_has_no_code_for_is_passed_over(sandbox: &Sandbox) {
    embed(sandbox, "");
    let mut plan = Plan::load(&sandbox.path("matog.plan")).unwrap();
    let section = &mut plan.sections[0];
    // A layout that nothing was compiled for looks best for `second`.
    let family = section.families.iter_mut().find(|family| family.layouts.len() > 1).unwrap();
    family.layouts.push("aosoa4(a)+aosoa8(b)".parse().unwrap());
    let count = family.layouts.len();
    family.conversion_costs = vec![vec![0.0; count]; count];
    let second = section.kernels.iter_mut().find(|kernel| kernel.name == "second").unwrap();
    for forecast in &mut second.sites[0].forecasts[0] {
        forecast.costs = forecast.costs.iter().map(|cost| cost + 1e-6).chain([0.0]).collect();
    }
    plan.save(&sandbox.path("matog.plan")).unwrap();
    assert_runs_as_tuned(sandbox);
}

fn strict_mode_refuses_a_plan_that_does_not_match(sandbox: &Sandbox) {
    let strict = |rest: &str| sandbox.run(&format!("env MATOG_STRICT=true {rest} ./subject {FLAGS}"));
    strict("").ends(3, &["strict mode needs a plan"]);
    embed(sandbox, "");
    strict("MATOG_PLAN=matog.plan").ends(0, &[]);
    strict("MATOG_PLAN=matog.plan MATOG_LAYOUT=aosoa4")
        .ends(3, &["in strict mode, the plan lacks this code"]);
    sandbox.write("second.cu", PLAIN);
    strict("MATOG_PLAN=matog.plan").ends(3, &["kernel `second`: in strict mode, the plan must cover"]);

    let mut plan = Plan::load(&sandbox.path("matog.plan")).unwrap();
    plan.sections[0].device.name = "another".to_owned();
    plan.save(&sandbox.path("matog.plan")).unwrap();
    strict("MATOG_PLAN=matog.plan").ends(3, &["but it is for `another`"]);
}

fn code_for_another_cpu_is_never_loaded(sandbox: &Sandbox) {
    sandbox.run("matog profile --embed-code --arch z80 -- ./subject").ends(2, &["`z80` is no architecture"]);
    embed(sandbox, if cfg!(target_arch = "x86_64") { "--arch x86-64-v2" } else { "" });
    bare(sandbox, &[]).ends(0, &[]);
    let mut plan = Plan::load(&sandbox.path("matog.plan")).unwrap();
    plan.code[0].features.push("avx9000".to_owned());
    plan.save(&sandbox.path("matog.plan")).unwrap();
    bare(sandbox, &[]).ends(3, &["does not run here", "install g++"]);
    assert_eq!(sandbox.planned(FLAGS)["sum"], 20_600);
}

fn code_is_embedded_for_gpus_that_are_not_here(sandbox: &Sandbox) {
    sandbox.write("first.cu", PLAIN);
    sandbox.run("matog profile --embed-code --arch sm_80,sm_90 -- ./subject").ends(0, &[]);
    let code = Plan::load(&sandbox.path("matog.plan")).unwrap().code;
    assert_eq!(Vec::from_iter(code.iter().map(|bundle| &*bundle.architecture)), ["sm_80", "sm_90"]);
    assert!(code[0].images.keys().eq(code[1].images.keys()) && code[0].images.len() >= 10);
    assert!(
        code[0]
            .images
            .iter()
            .all(|(key, image)| image.starts_with(b"\x7fELF") && *image != code[1].images[key])
    );
}
