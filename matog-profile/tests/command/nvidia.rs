//! Old and new NVIDIA drivers, GPUs and compilers, on the simulated GPU.

use std::path::{Path, PathBuf};
use std::process::Command;

use crate::sandbox::{Outcome, PLAIN};
use crate::{Sandbox, cases, clock, sim};

cases![CASES:
    a_gpu_that_nvrtc_does_not_know_runs_ptx,
    only_a_listed_architecture_can_be_named,
    each_mismatch_is_named_with_its_cure,
    a_stub_that_hides_the_driver_is_an_error,
];
cases![WITH_NVRTC_12:
    old_gpus_run_on_driver_535,
    driver_535_times_a_profile,
    the_nvrtc_that_suits_is_found_behind_others,
    embedded_code_that_the_driver_refuses_is_compiled_again,
];

/// What the subject's elements add up to after two launches of [`PLAIN`].
const SUM: i64 = 501_500;

/// The directory of NVRTC 12.1, the oldest that matog takes. `scripts/test` fetches it.
pub fn nvrtc_12() -> Option<PathBuf> {
    std::env::var_os("MATOG_TEST_NVRTC_12").map(PathBuf::from)
}

fn nvrtc_13() -> PathBuf {
    let variables = sim::environment().unwrap();
    let (_, library) = variables.iter().find(|(name, _)| *name == "MATOG_SIM_NVRTC").unwrap();
    Path::new(library).parent().unwrap().to_owned()
}

/// A simulated machine, on which matog chooses the backend.
#[derive(Clone, Copy)]
struct Machine {
    architecture: u32,
    /// The CUDA that its driver supports, such as 12020 for 12.2.
    driver: u32,
}

impl Machine {
    /// A command with NVRTC 13.
    fn command(self, sandbox: &Sandbox, line: &str) -> Command {
        let mut command = sandbox.command(line);
        clock::restore(&mut command).envs(sim::environment().unwrap()).env_remove("MATOG_BACKEND");
        command.env("MATOG_SIM_ARCH", self.architecture.to_string());
        command.env("MATOG_SIM_DRIVER", self.driver.to_string());
        command
    }

    fn run(self, sandbox: &Sandbox, line: &str) -> Outcome {
        Outcome::of(&mut self.command(sandbox, line))
    }

    fn run_with_nvrtc_12(self, sandbox: &Sandbox, line: &str) -> Outcome {
        let directory = nvrtc_12().unwrap();
        let variables = sim::environment().unwrap();
        let (_, path) = variables.iter().find(|(name, _)| *name == "LD_LIBRARY_PATH").unwrap();
        let path = std::env::join_paths(std::env::split_paths(path).chain([directory.clone()])).unwrap();
        let mut command = self.command(sandbox, line);
        command.env("LD_LIBRARY_PATH", path).env("MATOG_SIM_NVRTC", directory.join("libnvrtc.so.12"));
        Outcome::of(&mut command)
    }

    /// Runs a command with only these directories on the library path, before the driver's. The simulator then
    /// sees no NVRTC at work, and so can run only PTX.
    fn run_with_libraries(self, sandbox: &Sandbox, line: &str, directories: &[PathBuf]) -> Outcome {
        let path = std::env::join_paths(directories.iter().chain(&sim::driver_directory())).unwrap();
        Outcome::of(self.command(sandbox, line).env("LD_LIBRARY_PATH", path))
    }
}

/// Builds a library with the name `libSTEM.so` and that version in its `SONAME`, and returns its directory.
fn unversioned_library(sandbox: &Sandbox, stem: &str, version: u32, functions: &str) -> PathBuf {
    sandbox.write("library.cpp", format!("extern \"C\" {{ {functions} }}"));
    std::fs::create_dir_all(sandbox.path("toolkit")).unwrap();
    let line =
        format!("c++ -shared -fPIC -Wl,-soname,lib{stem}.so.{version} library.cpp -o toolkit/lib{stem}.so");
    sandbox.run(&line).ends(0, &[]);
    sandbox.path("toolkit")
}

/// The directory of an NVRTC 12.0, such as a distribution's toolkit has.
fn old_toolkit(sandbox: &Sandbox) -> PathBuf {
    let mut functions = "int nvrtcVersion(int* major, int* minor) { *major = 12; *minor = 0; return 0; }
        int nvrtcGetNumSupportedArchs(int* count) { *count = 1; return 0; }
        int nvrtcGetSupportedArchs(int* architectures) { *architectures = 90; return 0; }"
        .to_owned();
    for name in ["CreateProgram", "DestroyProgram", "CompileProgram"] {
        functions += &format!("int nvrtc{name}() {{ return 11; }}");
    }
    for name in ["ProgramLog", "CUBIN", "PTX"] {
        functions +=
            &format!("int nvrtcGet{name}() {{ return 11; }} int nvrtcGet{name}Size() {{ return 11; }}");
    }
    unversioned_library(sandbox, "nvrtc", 12, &functions)
}

fn old_gpus_run_on_driver_535(sandbox: &Sandbox) {
    // All threads add to the two halves of one word. Before Volta, each has to exchange the whole word.
    sandbox.write("first.cu", "if (i < 300) atomicAdd((__half*)(notes + 1) + (i % 3 == 0), __half(1.0f));");
    sandbox.write(
        "second.cu",
        "auto counts = (__half*)(notes + 1);
        p[i].b = i == 0 ? 1000 * int(float(counts[0])) + int(float(counts[1])) : 0;",
    );
    for architecture in [50, 60, 70] {
        let machine = Machine { architecture, driver: 12020 };
        assert_eq!(
            machine.run_with_nvrtc_12(sandbox, "./subject").json()["sum"],
            400_200,
            "sm_{architecture}"
        );
    }
    Machine { architecture: 60, driver: 12020 }
        .run_with_nvrtc_12(sandbox, "matog examine cuda")
        .ends(0, &["works: Simulated GPU sm_60", "NVRTC 12."]);
}

fn driver_535_times_a_profile(sandbox: &Sandbox) {
    let machine = Machine { architecture: 60, driver: 12020 };
    sandbox.write("first.cu", "p[i].b += 1; if (V != 1) burn();");
    machine
        .run_with_nvrtc_12(sandbox, "matog profile --budget 4 -- ./subject --values 2 --len 64")
        .ends(0, &["Simulated GPU sm_60", "V=1"]);
}

fn a_gpu_that_nvrtc_does_not_know_runs_ptx(sandbox: &Sandbox) {
    let machine = Machine { architecture: 130, driver: 13000 };
    let libraries = [nvrtc_13()];
    sandbox.write("first.cu", PLAIN);
    assert_eq!(machine.run_with_libraries(sandbox, "./subject", &libraries).json()["sum"], SUM);
    machine
        .run_with_libraries(sandbox, "matog examine cuda", &libraries)
        .ends(0, &["works: Simulated GPU sm_130", "NVRTC 13.0 (PTX for compute_121)"]);
}

fn only_a_listed_architecture_can_be_named(sandbox: &Sandbox) {
    let machine = Machine { architecture: 130, driver: 13000 };
    let run = |line: &str| machine.run_with_libraries(sandbox, line, &[nvrtc_13()]);
    let refusal = ["is no architecture that this NVRTC knows", "sm_89, sm_90"];
    run("matog check absent.cu --arch sm_999").ends(2, &refusal);
    run("matog tune --embed-code --arch sm_90,sm_91").ends(2, &refusal);
    run("matog check absent.cu --arch sm_70").ends(2, &["sm_89, sm_90", "nvidia-cuda-nvrtc-cu12"]);
    run("matog check absent.cu --arch sm_90").ends(1, &["there is no such file"]);
    sandbox.write("first.cu", PLAIN);
    run("matog profile --budget 1 --embed-code -- ./subject --len 64").ends(0, &["kernels for sm_130"]);
}

fn each_mismatch_is_named_with_its_cure(sandbox: &Sandbox) {
    sandbox.write("first.cu", PLAIN);
    for (architecture, driver, parts) in [
        (70, 13000, ["NVRTC 13.0", "as old as sm_70", "pip install nvidia-cuda-nvrtc-cu12"]),
        (90, 12080, ["NVRTC 13.0", "supports CUDA 12.8", "pip install nvidia-cuda-nvrtc-cu12"]),
        (90, 12000, ["supports CUDA 12.0", "needs 12.2", "install driver 535"]),
        (37, 13000, ["sm_37", "older than sm_50", "MATOG_BACKEND=host"]),
    ] {
        let machine = Machine { architecture, driver };
        machine.run(sandbox, "./subject").ends(3, &parts);
        assert_eq!(machine.run(sandbox, "env MATOG_BACKEND=host ./subject").json()["sum"], SUM);
    }
}

fn the_nvrtc_that_suits_is_found_behind_others(sandbox: &Sandbox) {
    let machine = Machine { architecture: 130, driver: 12090 };
    let libraries = [old_toolkit(sandbox), nvrtc_13(), nvrtc_12().unwrap()];
    machine.run_with_libraries(sandbox, "matog examine cuda", &libraries).ends(0, &["works", "NVRTC 12."]);
    machine
        .run_with_libraries(sandbox, "./subject", &libraries[..2])
        .ends(3, &["toolkit/libnvrtc.so) is older than 12.1", "needs a driver for CUDA 13", "-cu12"]);
}

fn a_stub_that_hides_the_driver_is_an_error(sandbox: &Sandbox) {
    // Every function of the stub returns `CUDA_ERROR_STUB_LIBRARY`.
    let names = ["cuInit", "cuDriverGetVersion", "cuDeviceGetCount"];
    let functions = names.map(|name| format!("int {name}() {{ return 34; }}")).concat();
    let libraries = [unversioned_library(sandbox, "cuda", 1, &functions), nvrtc_13()];
    let machine = Machine { architecture: 90, driver: 13000 };
    sandbox.write("first.cu", PLAIN);
    machine
        .run_with_libraries(sandbox, "./subject", &libraries)
        .ends(3, &["toolkit/libcuda.so is a stub", "out of LD_LIBRARY_PATH"]);
    // Where the driver behind it sees no GPU, the CPU is right.
    let without_gpu = machine.run_with_libraries(sandbox, "env MATOG_SIM_INIT=100 ./subject", &libraries);
    assert_eq!(without_gpu.json()["sum"], SUM);
}

fn embedded_code_that_the_driver_refuses_is_compiled_again(sandbox: &Sandbox) {
    sandbox.write("first.cu", PLAIN);
    let tuner = Machine { architecture: 90, driver: 13000 };
    tuner.run(sandbox, "matog profile --budget 1 --embed-code -- ./subject --len 4").ends(0, &[]);
    let planned = "env MATOG_PLAN=matog.plan ./subject --len 4";
    assert_eq!(tuner.run_with_libraries(sandbox, planned, &[]).json()["sum"], 14);

    let older = Machine { driver: 12080, ..tuner };
    assert_eq!(older.run_with_nvrtc_12(sandbox, planned).json()["sum"], 14);
    let refusal = "the plan's code does not load: on sm_90 with a driver of CUDA 12.8";
    older.run(sandbox, planned).ends(3, &[refusal, "nvidia-cuda-nvrtc-cu12"]);
    older
        .run_with_nvrtc_12(sandbox, &format!("env MATOG_STRICT=true {planned}"))
        .ends(3, &[refusal, "in strict mode"]);
}
