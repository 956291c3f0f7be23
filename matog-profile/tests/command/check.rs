//! `matog check` takes a file as it is, with no program.

use serde_json::Value;

use crate::sandbox::Outcome;
use crate::{Sandbox, cases, corpus};

cases![CASES: each_kernel_is_compiled_and_described, bad_input_is_named];
cases![WITH_HIPRTC: an_unknown_amd_architecture_is_a_usage_error];
cases![WITH_CORPUS: public_files_are_taken_as_they_are];

const FILE: &str = "#include <vector>
#include \"body.h\"
#include \"absent.h\"
namespace physics {
__global__ void held(Body* bodies, float4* forces, int n) { bodies[threadIdx.x].mass *= SCALE; }
}
__global__ void tuned(matog::Array<Body> auto bodies) { bodies[matog::index()].pos.x = bodies->weight(); }
__global__ void twice(int* a) { __syncthreads(); }
__global__ void twice(float* a) { undefined_name(); }
template <int N> __global__ void fill(int* a) { *a = N; }
int main() { std::vector<int> v; physics::held<<<1, 1>>>(nullptr, nullptr, v.size()); }
";

fn write_file(sandbox: &Sandbox) {
    sandbox.write("k.cu", FILE);
    std::fs::create_dir(sandbox.path("inc")).unwrap();
    let body = "struct Body { float3 pos; double mass; __device__ float weight() const { return mass; } };";
    sandbox.write("inc/body.h", body);
}

fn verdicts(outcome: &Outcome) -> Vec<(String, bool)> {
    let report: Value = serde_json::from_str(&outcome.out).unwrap();
    let verdict = |kernel: &Value| {
        assert_eq!(kernel["ok"] == true, kernel["error"].is_null());
        (kernel["name"].as_str().unwrap().to_owned(), kernel["ok"] == true)
    };
    report["kernels"].as_array().unwrap().iter().map(verdict).collect()
}

fn each_kernel_is_compiled_and_described(sandbox: &Sandbox) {
    write_file(sandbox);
    let parts = [
        "ok     physics::held: tunes the block size (in a profile only)",
        "keeps `bodies`, `forces` in C's layout, so write `matog::Array<Body> auto bodies`",
        "ok     tuned: tunes the layout of `bodies`, the block size and the macros",
        "error  twice: does not compile; `absent.h` (k.cu:3) could not be found",
        "k.cu:9: ",
        "the template `fill`",
        "1 of the 3 kernels in k.cu cannot be compiled for native",
    ];
    let text = sandbox.run("matog check k.cu -I inc -D SCALE=2").ends(1, &parts).text;
    assert!(text.lines().count() < 10, "{text}");
    let all = sandbox.run("matog check k.cu -Iinc -DSCALE --json").ends(1, &[]);
    assert_eq!(
        verdicts(&all),
        [("physics::held".into(), true), ("tuned".into(), true), ("twice".into(), false)]
    );
    let one = sandbox.run("matog check k.cu --kernel fill<3> --json").ends(0, &[]);
    assert_eq!(verdicts(&one), [("fill<3>".into(), true)]);
}

fn bad_input_is_named(sandbox: &Sandbox) {
    write_file(sandbox);
    assert!(
        verdicts(&sandbox.run("matog check absent.cu --json").ends(1, &["absent.cu: there is no such file"]))
            .is_empty()
    );
    sandbox.run("matog check inc/body.h").ends(1, &["has no `__global__` function"]);
    sandbox.run("matog check k.cu -I absent").ends(1, &["absent is no directory"]);
    sandbox.run("matog check absent.cu --arch abacus").ends(2, &["`abacus` is no architecture"]);
    sandbox.run("matog check absent.cu --arch sm_9").ends(2, &["sm_9 is older than"]);
    sandbox.run("matog tune --embed-code --arch native,sm90").ends(2, &["`sm90` is no architecture"]);
    sandbox.run("matog check k.cu --kernel other").ends(1, &["it has physics::held, tuned, twice, fill"]);
    sandbox.run("matog check k.cu --kernel held").ends(1, &["`body.h` (k.cu:2)", "`-I`"]);
}

fn an_unknown_amd_architecture_is_a_usage_error(sandbox: &Sandbox) {
    sandbox.run("matog check absent.cu --arch gfx999").ends(2, &["`gfx999` is no architecture"]);
    sandbox.run("matog check absent.cu --arch gfx906").ends(1, &["there is no such file"]);
}

fn public_files_are_taken_as_they_are(sandbox: &Sandbox) {
    let mut command = sandbox.command(concat!(env!("CARGO_MANIFEST_DIR"), "/../scripts/check-corpus"));
    command.arg("--command").arg(Sandbox::matog()).arg("--corpus").arg(corpus::directory().unwrap());
    command.args(["rodinia/p", "srad_v2/srad.cu", "0_Introduction/m", "Mandelbrot", "bisect_small", "Sobol"]);
    Outcome::of(&mut command).ends(0, &["sm_90: 17 of 17 kernels", "native: 17 of 17 kernels"]);
}
