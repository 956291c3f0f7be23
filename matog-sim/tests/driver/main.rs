//! Checks the simulator through the driver's API, with no part of matog. Each case has a process of its own,
//! since a fault ends its context.

#![expect(clippy::undocumented_unsafe_blocks, reason = "each call is on handles and kernels made beside it")]

mod controls;
mod counts;
mod expressions;
mod faults;
mod gpu;
mod graph;
mod graphs;
mod injection;
mod kernels;
mod log;
mod machines;
mod order;
mod peers;
mod pinned;
mod pools;
mod races;

use std::process::Command;

use libtest_mimic::{Arguments, Failed, Trial};
use matog_testing::sim;

/// Names the case that this process runs.
const ALONE: &str = "MATOG_TEST_ALONE";

#[derive(Clone, Copy)]
struct Case {
    name: &'static str,
    run: fn(),
    /// What the simulator must say. If that is nothing, it must be silent.
    says: &'static [&'static str],
    /// It uses nothing of the simulator's own, and makes no mistake.
    is_portable: bool,
}

/// Lists a module's tests as `CASES`, each with what the simulator must say, or whether a real GPU can run it.
macro_rules! cases {
    ($($name:ident $(says $says:expr)? $(=> $portable:ident)?),* $(,)?) => {
        pub const CASES: &[crate::Case] =
            &[$(crate::Case { name: stringify!($name), run: $name, says: cases!(@ $($says)?), is_portable: cases!(# $($portable)?) }),*];
    };
    (#) => { false };
    (# portable) => { true };
    (@) => { &[] };
    (@ $says:expr) => { &$says };
}
use cases;

fn run_alone(case: Case, is_simulated: bool) -> Result<(), Failed> {
    let mut child = Command::new(std::env::current_exe()?);
    if is_simulated {
        child.envs(sim::environment().ok_or("the simulator needs NVRTC; `scripts/test` fetches it")?);
    }
    let output = child.env(ALONE, case.name).output()?;
    let said = String::from_utf8_lossy(&output.stderr);
    let is_right =
        case.says.iter().all(|part| said.contains(part)) && case.says.is_empty() == said.is_empty();
    if output.status.success() && is_right {
        return Ok(());
    }
    Err(format!("{}; wanted {:?} in:\n{said}", output.status, case.says).into())
}

fn main() {
    let modules = [
        ("counts", counts::CASES),
        ("expressions", expressions::CASES),
        ("faults", faults::CASES),
        ("graphs", graphs::CASES),
        ("injection", injection::CASES),
        ("kernels", kernels::CASES),
        ("log", log::CASES),
        ("machines", machines::CASES),
        ("order", order::CASES),
        ("peers", peers::CASES),
        ("pinned", pinned::CASES),
        ("pools", pools::CASES),
        ("races", races::CASES),
    ];
    if let Ok(name) = std::env::var(ALONE) {
        let mut cases = modules.iter().flat_map(|(_, cases)| cases.iter());
        return (cases.find(|case| case.name == name).unwrap().run)();
    }
    let required = std::env::var("MATOG_TEST_REQUIRE").unwrap_or_default();
    let has_simulator = required.contains("sim") || sim::environment().is_some();
    let has_gpu = required.contains("cuda") || gpu::is_present();
    let mut trials = Vec::new();
    for (module, cases) in modules {
        for &case in cases {
            let simulated =
                Trial::test(format!("sim::{module}::{}", case.name), move || run_alone(case, true));
            trials.push(simulated.with_ignored_flag(!has_simulator));
            // On a real GPU these show whether the expected results are right.
            if case.is_portable || matches!(module, "expressions" | "kernels") {
                let real =
                    Trial::test(format!("cuda::{module}::{}", case.name), move || run_alone(case, false));
                trials.push(real.with_ignored_flag(!has_gpu));
            }
        }
    }
    libtest_mimic::run(&Arguments::from_args(), trials).exit();
}
