//! One suite, run on every backend. Where a backend is not available, its tests show as ignored.

#![expect(clippy::undocumented_unsafe_blocks, reason = "each launch is of a kernel written beside it")]

mod arrays;
mod cooperation;
mod differential;
mod driver_calls;
mod entry;
mod entry_code;
mod enums;
mod errors;
mod examples;
mod first_guess;
mod foreign_types;
mod gpu_only;
mod groups;
mod growth;
mod host_only;
mod kernels;
mod libraries;
mod live;
mod machine_code;
mod one_edit;
mod opencl;
mod plans;
mod porting;
mod properties;
mod proxies;
mod queues;
mod random;
mod random_kernel;
mod random_program;
mod regions;
mod replay;
mod rocm;
mod signatures;
mod sim_controls;
mod sources;
mod suite;
mod symbols;
mod textures;
mod timers;
mod transfers;
mod types;
mod verdicts;

use std::sync::Arc;

use libtest_mimic::{Arguments, Trial};
use matog::{Backend, Device, DeviceBuilder, GpuArray, Kernel, Layout, Source};
use matog_runtime::__testing::{Driver, open_driver};
use matog_testing::scripted;
use matog_testing::sim;
use matog_testing::sm_90;

use self::sm_90::Sm90;

#[derive(Clone, Copy, PartialEq)]
enum Target {
    Host,
    Sm90,
    Gfx90a,
    Cuda,
    /// The `cuda` backend on the simulated GPU.
    Sim,
    Hip,
    OpenCl,
}

impl Target {
    fn driver(self) -> Option<Arc<dyn Driver>> {
        match self {
            Self::Host => open_driver(Some(Backend::Host)).ok(),
            Self::Sm90 => Sm90::open().map(|driver| driver as _),
            Self::Gfx90a => Sm90::compiling_for("gfx90a").map(|driver| driver as _),
            Self::Cuda | Self::Sim => open_driver(Some(Backend::Cuda)).ok(),
            Self::Hip => open_driver(Some(Backend::Hip)).ok(),
            Self::OpenCl => open_driver(Some(Backend::OpenCl)).ok(),
        }
    }

    fn is_available(self) -> bool {
        match self {
            Self::Host => true,
            Self::Sim => sim::environment().is_some(),
            _ => self.driver().is_some(),
        }
    }

    fn open(self, builder: DeviceBuilder) -> Device {
        builder.open_driver(self.driver().unwrap()).unwrap()
    }

    /// A device that changes nothing by itself.
    fn device(self) -> Device {
        self.open(Device::builder().adapt(matog::Adapt::Off))
    }
}

type Case = (&'static str, fn(Target));

/// Lists a module's tests as `CASES`.
macro_rules! cases {
    ($($name:ident),* $(,)?) => {
        pub(crate) const CASES: &[crate::Case] = &[$((stringify!($name), $name)),*];
    };
}
use cases;

#[derive(GpuArray, Clone, Copy, Debug, Default, PartialEq)]
struct Particle {
    pos: [f32; 3],
    vel: [f32; 3],
    mass: f32,
    id: u32,
}

fn particles(len: usize) -> Vec<Particle> {
    let particle = |i: usize| {
        let x = i as f32;
        Particle { pos: [x, x + 0.25, x + 0.5], vel: [1.0, -2.0, x], mass: 1.0 + x, id: i as u32 }
    };
    (0..len).map(particle).collect()
}

fn layout(text: &str) -> Layout {
    text.parse().unwrap()
}

/// One layout of each kind that suits every struct.
fn layouts() -> [Layout; 3] {
    ["aos", "soa", "aosoa8"].map(layout)
}

/// The kernel `k` of this text.
fn kernel(device: &Device, text: &str) -> Kernel {
    device.kernel(&Source::new("k.cu", text), "k").build().unwrap()
}

/// Whichever text is in the device's language.
fn either(device: &Device, cuda: &str, opencl: &str) -> Source {
    if device.backend() == Backend::OpenCl { Source::new("k.cl", opencl) } else { Source::new("k.cu", cuda) }
}

/// The kernel `k` in the device's language.
fn twin(device: &Device, cuda: &str, opencl: &str) -> Kernel {
    device.kernel(&either(device, cuda, opencl), "k").build().unwrap()
}

#[track_caller]
fn assert_fails<T: std::fmt::Debug>(outcome: matog::Result<T>, kind: matog::ErrorKind, parts: &[&str]) {
    let error = outcome.unwrap_err();
    assert!(
        error.kind() == kind && parts.iter().all(|part| error.to_string().contains(part)),
        "{:?}: {error}",
        error.kind()
    );
}

/// Names the only target that this process may load.
const ALONE: &str = "MATOG_TEST_ALONE";

/// Runs a case in a process of its own. The simulator has to be on the library path from the start. Debian's
/// hiprtc and PoCL each bring a clang, and LLVM aborts a process that has loaded both.
fn run_alone(target: &str, case: &str) {
    let mut child = std::process::Command::new(std::env::current_exe().unwrap());
    if target == "sim" {
        child.envs(sim::environment().expect("the simulator needs NVRTC; `scripts/test` fetches it"));
        child.env("MATOG_SIM_DEVICES", "2");
        if case.ends_with("without_pools_or_peers") {
            child.envs([("MATOG_SIM_POOLS", "0"), ("MATOG_SIM_PEER", "0")]);
        }
    }
    let output = child.args(["--include-ignored", "--exact", case]).env(ALONE, target).output().unwrap();
    let text = String::from_utf8_lossy(&output.stdout) + String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success() && text.contains("1 passed"), "{text}");
}

fn main() {
    let everywhere = [
        ("arrays", arrays::CASES),
        ("cooperation", cooperation::CASES),
        ("differential", differential::CASES),
        ("entry", entry::CASES),
        ("enums", enums::CASES),
        ("errors", errors::CASES),
        ("examples", examples::CASES),
        ("foreign_types", foreign_types::CASES),
        ("groups", groups::CASES),
        ("growth", growth::CASES),
        ("one_edit", one_edit::CASES),
        ("signatures", signatures::CASES),
        ("sources", sources::CASES),
        ("porting", porting::CASES),
        ("suite", suite::CASES),
        ("regions", regions::CASES),
        ("symbols", symbols::CASES),
        ("kernels", kernels::CASES),
        ("libraries", libraries::CASES),
        ("live", live::CASES),
        ("plans", plans::CASES),
        ("properties", properties::CASES),
        ("proxies", proxies::CASES),
        ("queues", queues::CASES),
        ("replay", replay::CASES),
        ("transfers", transfers::CASES),
        ("types", types::CASES),
        ("verdicts", verdicts::CASES),
    ];
    // Each has the cases that it shares, as the starts of their names. OpenCL leaves out those that are about
    // CUDA's language, and gfx90a is only compiled, so it takes those that give its compiler something new.
    let in_opencl = "arrays growth live plans regions examples::portable properties::conversions properties::kernels \
        queues::devices transfers enums::a_kernel enums::the_least foreign_types::a_vector";
    let for_gfx90a = "entry::each examples suite symbols::a_constant properties::conversions porting::co one_edit::a_kernel \
        groups replay::one libraries::the_standard libraries::nvidia_pairs libraries::nvidia_cub libraries::glm \
        enums::a_kernel foreign_types::the_libraries";
    let with_timers = ("timers", timers::CASES);
    let with_textures = ("textures", textures::CASES);
    let no_textures = ("textures", textures::ELSEWHERE);
    let no_grid_sync = ("groups", groups::WITHOUT_GRID_SYNC);
    let for_host = [
        ("only", host_only::CASES),
        with_textures,
        ("textures", textures::ON_THE_HOST),
        ("entry", entry::ON_THE_HOST),
        ("replay", replay::ON_THE_HOST),
        ("first_guess", first_guess::CASES),
        ("foreign_types", foreign_types::ON_THE_HOST),
        no_grid_sync,
    ];
    let for_cuda = [with_timers, with_textures, ("gpu_only", gpu_only::CASES), ("entry", entry::WITH_NVRTC)];
    let for_sim = [
        &for_cuda[..],
        &[
            ("replay", replay::ON_THE_SIMULATOR),
            ("queues", queues::ON_THE_SIMULATOR),
            ("driver_calls", driver_calls::CASES),
        ],
    ]
    .concat();
    let targets: [(_, _, _, &[_]); _] = [
        ("host", Target::Host, "", &for_host),
        ("sim", Target::Sim, "", &for_sim),
        (
            "sm_90",
            Target::Sm90,
            "suite",
            &[("machine_code", machine_code::CASES), ("entry_code", entry_code::CASES)],
        ),
        (
            "gfx90a",
            Target::Gfx90a,
            for_gfx90a,
            &[("only", rocm::CASES), ("entry_code", entry_code::FOR_AMD), no_textures, no_grid_sync],
        ),
        ("cuda", Target::Cuda, "", &for_cuda),
        ("hip", Target::Hip, "", &[with_timers, no_textures, no_grid_sync]),
        ("opencl", Target::OpenCl, in_opencl, &[("only", opencl::CASES), no_textures]),
    ];
    // A script that has installed a backend names it here, so that its absence is no silent skip.
    let required = std::env::var("MATOG_TEST_REQUIRE").unwrap_or_default();
    let mut trials = Vec::new();
    let alone = std::env::var(ALONE).ok();
    for (name, target, shared, own) in targets {
        if alone.as_ref().is_some_and(|alone| alone != name) {
            continue;
        }
        let apart = alone.is_none() && matches!(target, Target::Sim | Target::Gfx90a | Target::Hip);
        let missing = !required.contains(name) && !target.is_available();
        let named = |(module, cases): (&'static str, &'static [Case])| {
            cases.iter().map(move |&(case, run)| (format!("{module}::{case}"), run))
        };
        let common = everywhere
            .into_iter()
            .flat_map(named)
            .filter(|(case, _)| shared.split(' ').any(|start| case.starts_with(start)));
        trials.extend(common.chain(own.iter().copied().flat_map(named)).map(|(case, run)| {
            let whole = format!("{name}::{case}");
            // Its 2^31 threads take the simulator minutes, so there it runs only with `--ignored`.
            let is_long = target == Target::Sim && case.contains("4_gib");
            let missing = missing || libraries::lacks_files(target, &case, &required);
            let test = move || {
                if apart {
                    run_alone(name, &whole)
                } else {
                    run(target)
                }
                Ok(())
            };
            Trial::test(format!("{name}::{case}"), test).with_ignored_flag(missing || is_long)
        }));
    }
    libtest_mimic::run(&Arguments::from_args(), trials).exit();
}
