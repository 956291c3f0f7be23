//! What is missing or wrong on a machine is named, with its cure.

use matog::{Backend, Device, Source};
use matog_runtime::__testing::Nvrtc;
use matog_testing::sm_90;

use crate::sandbox::{Outcome, PLAIN};
use crate::{Sandbox, cases, sim};

cases![CASES: doctor_finds_a_backend, a_missing_compiler_is_named, a_wrong_variable_is_named];
cases![WITH_NVRTC: the_timers_delay_compiles_for_a_gpu];
cases![WITHOUT_CUDA: an_unusable_gpu_is_an_error_and_no_reason_to_use_the_cpu];

pub fn has_nvrtc() -> bool {
    sm_90::Sm90::open().is_some()
}

/// Whether NVIDIA's libraries are absent, unless `LD_LIBRARY_PATH` leads to them.
pub fn lacks_cuda() -> bool {
    let sandbox = Sandbox::new();
    let found = Outcome::of(sandbox.command("matog doctor").env_remove("LD_LIBRARY_PATH")).text;
    found.contains("(libcuda.so) was not found") && found.contains("(libnvrtc.so) was not found")
}

fn doctor_finds_a_backend(sandbox: &Sandbox) {
    let nvrtc = if Nvrtc::new(90).is_ok() { "nvrtc  found" } else { "pip install" };
    sandbox.run("matog doctor").ends(0, &["host   works", nvrtc, "Programs here run on"]);
}

fn a_missing_compiler_is_named(sandbox: &Sandbox) {
    sandbox.write("first.cu", PLAIN);
    for (line, code) in [("./subject", 3), ("matog doctor", 1)] {
        for (compiler, cause) in [("absent++", "`absent++` cannot be run"), ("true", "neither GCC nor Clang")]
        {
            Outcome::of(sandbox.command(line).env("MATOG_BACKEND", "host").env("CXX", compiler))
                .ends(code, &[cause, "install g++ or clang++"]);
        }
    }
}

fn a_wrong_variable_is_named(sandbox: &Sandbox) {
    for name in ["MATOG_BACKEND", "MATOG_LAYOUT", "MATOG_ADAPT"] {
        sandbox.run(&format!("env {name}=quick ./subject")).ends(3, &[name, "`quick`"]);
    }
}

fn the_timers_delay_compiles_for_a_gpu(_: &Sandbox) {
    let driver = sm_90::Sm90::open().unwrap();
    let device = Device::builder().backend(Backend::Host).open_driver(driver.clone()).unwrap();
    let delay = device.kernel(&Source::new("delay.cu", matog_profile::DELAY), "delay").block(1);
    // SAFETY: the kernel touches no memory.
    unsafe { delay.build().unwrap().launch(1, ()) }.unwrap();
    assert!(driver.instructions().iter().any(|name| name.starts_with("CS2R")), "it reads no clock");
}

fn an_unusable_gpu_is_an_error_and_no_reason_to_use_the_cpu(sandbox: &Sandbox) {
    sandbox.run("env MATOG_BACKEND=cuda ./subject").ends(3, &["libcuda.so", "MATOG_BACKEND=host"]);
    let driver = sim::driver_directory().expect("cargo builds the simulator with the tests");
    for (init, version, code, message) in [
        (0, 12000, 3, "supports CUDA 12.0, and matog needs 12.2"),
        (0, 13000, 3, "NVRTC (libnvrtc.so) was not found"),
        (803, 13000, 3, "SYSTEM_DRIVER_MISMATCH"),
        // No GPU is visible, so the CPU is right.
        (100, 13000, 0, "sum"),
    ] {
        let machine = format!("MATOG_SIM_INIT={init} MATOG_SIM_DRIVER={version}");
        let mut subject = sandbox.command(&format!("env -u MATOG_BACKEND {machine} ./subject"));
        Outcome::of(subject.env("LD_LIBRARY_PATH", &driver)).ends(code, &[message]);
    }
}
