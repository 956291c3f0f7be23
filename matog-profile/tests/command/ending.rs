//! A program that ends while the host's compiler is at work in the background.

use matog::{Backend, Device, GpuArray, Source};

use crate::sandbox::{Outcome, eventually};
use crate::{Sandbox, cases, clock};

cases![CASES: no_ending_waits_for_a_background_compile_or_leaves_anything_behind];

/// The name under which this executable is the program.
pub const COMMAND: &str = "./ending";

/// Once `armed` exists, the next compile never ends. Like a real compiler, it has a child and a temporary file.
const COMPILER: &str = r#"#!/bin/sh
if rm "$PLACE/armed" 2>/dev/null; then
    cd "$PLACE"
    mktemp
    sleep 300 &
    touch stuck
    wait
    touch "$PLACE/waited"
    exit 1
fi
exec c++ "$@"
"#;

const KERNELS: &str = "
__global__ void push(matog::Array<Body> auto p) { if (matog::index() < p.size()) p[matog::index()].x += 1; }
__global__ void mark(int* out) { out[0] = 7; }";

#[derive(GpuArray, Clone, Copy)]
struct Body {
    x: f32,
    y: f32,
}

pub fn main() {
    let device = Device::builder().backend(Backend::Host).open().unwrap();
    let source = Source::new("kernels.cu", KERNELS);
    let push = device.kernel(&source, "push").block(64).build().unwrap();
    let mut bodies = device.zeroed::<Body>("bodies", 1 << 18).unwrap();
    // SAFETY: each thread keeps to its own element.
    let mut launch = || unsafe { push.launch(bodies.len(), &mut bodies) }.unwrap();
    launch();
    std::fs::write("armed", "").unwrap();
    let start = std::time::Instant::now();
    while !std::fs::exists("stuck").unwrap() {
        assert!(start.elapsed().as_secs() < 200, "nothing is compiled in the background");
        launch();
    }

    // This needs new code while the other compile is stuck.
    let mark = device.kernel(&source, "mark").block(1).build().unwrap();
    let mut out = device.zeroed::<i32>("out", 1).unwrap();
    // SAFETY: one thread writes the one element.
    unsafe { mark.launch(1, &mut out) }.unwrap();
    println!("marked {:?}", out.to_vec().unwrap());

    match &*std::env::args().nth(1).unwrap() {
        "drop" => {
            drop((out, mark, bodies, push, device));
            println!("{} files left", std::env::temp_dir().read_dir().unwrap().count());
        }
        "leak" => std::mem::forget(device),
        "exit" => std::process::exit(0),
        // SAFETY: this has no preconditions.
        _ => _ = unsafe { libc::raise(libc::SIGKILL) },
    }
}

fn no_ending_waits_for_a_background_compile_or_leaves_anything_behind(sandbox: &Sandbox) {
    std::os::unix::fs::symlink(std::env::current_exe().unwrap(), sandbox.path(COMMAND)).unwrap();
    sandbox.write("compiler", COMPILER);
    sandbox.run("chmod +x compiler").ends(0, &[]);
    sandbox.run("mkdir temporary").ends(0, &[]);
    let files = |directory: &str| sandbox.path(directory).read_dir().unwrap().count();
    for ending in ["drop", "leak", "exit", "kill"] {
        let mut command = sandbox.command(&format!("{COMMAND} {ending}"));
        clock::restore(&mut command);
        let places = [("PLACE", "."), ("CXX", "compiler"), ("TMPDIR", "temporary"), ("MATOG_CACHE", "cache")];
        command.envs(places.map(|(variable, name)| (variable, sandbox.path(name))));
        let outcome = Outcome::of(&mut command);
        assert!(outcome.out.contains("marked [7]"), "{ending}: {}", outcome.text);
        if ending == "kill" {
            eventually(|| sandbox.processes() == 0 && files("temporary") == 0);
        } else {
            outcome.ends(0, if ending == "drop" { &["\n0 files left"] } else { &[] });
            assert_eq!(files("temporary"), 0, "{ending}");
            eventually(|| sandbox.processes() == 0);
        }
        assert!(!sandbox.path("waited").exists(), "{ending} waited for the compiler");
        assert_eq!(files("cache"), 2, "{ending}: only the two kernels were compiled");
        std::fs::remove_file(sandbox.path("stuck")).unwrap();
    }
}
