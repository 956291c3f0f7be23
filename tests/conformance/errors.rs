//! Bad input gets an error that names the cause, and changes nothing.

use matog::ErrorKind::{Compile, Invalid, OutOfMemory};

use crate::*;

cases![
    a_wrong_argument_is_named,
    a_compile_error_shows_the_users_line,
    a_wrong_declaration_is_named,
    other_kernels_in_the_file_need_nothing_declared,
    a_wrong_description_fails_to_build,
    an_impossible_launch_is_refused,
    an_impossible_array_is_refused,
    an_array_of_another_device_is_refused,
];

fn a_wrong_argument_is_named(target: Target) {
    let device = target.device();
    let source = Source::new(
        "drift.cu",
        "__global__ void drift(matog::Array<Particle, 1> auto p, float dt,\nunsigned* ids) {}",
    );
    let drift = device.kernel(&source.uses::<Particle>(), "drift").build().unwrap();
    let p = device.array("p", &particles(4)).unwrap();
    let grid = device.array_nd("p", &[2, 2], &particles(4)).unwrap();
    let mut ids = device.zeroed::<u32>("ids", 4).unwrap();
    let mut signed = device.zeroed::<i32>("ids", 4).unwrap();
    unsafe {
        assert_eq!(
            drift.launch(4, (&p, 0.5, &mut ids)).unwrap_err().to_string(),
            "kernel `drift`: argument 2 is f64 in Rust but `float dt` in drift.cu:1; pass an f32"
        );
        assert_fails(drift.launch(4, (&p, 1_u32, &mut ids)), Invalid, &["argument 2 is u32"]);
        assert_fails(drift.launch(4, (&p, 0.5_f32)), Invalid, &["gives 2 arguments, but it takes 3"]);
        assert_fails(
            drift.launch(4, (&p, 0.5_f32, &ids)),
            Invalid,
            &["`unsigned* ids` in drift.cu:2", "`&mut`"],
        );
        assert_fails(
            drift.launch(4, (&p, 0.5_f32, &mut signed)),
            Invalid,
            &["argument 3 is &mut Array<i32>"],
        );
        assert_fails(drift.launch(4, (&p, 0.5_f32, 0_u64)), Invalid, &["argument 3 is u64"]);
        assert_fails(drift.launch(4, (&signed, 0.5_f32, &mut ids)), Invalid, &["argument 1 is &Array<i32>"]);
        assert_fails(
            drift.launch(4, (&grid, 0.5_f32, &mut ids)),
            Invalid,
            &["argument 1 is 2-D &Array<Particle>"],
        );
        assert_fails(drift.launch(4, (&p, 0.5_f32, [1_u32])), Invalid, &["cannot pass an array by value"]);
        drift.launch(4, (&p, 0.5_f32, &mut ids)).unwrap();
    }
    assert_eq!(device.stats().launches(), 1);
}

fn a_compile_error_shows_the_users_line(target: Target) {
    let device = target.device();
    let p = device.array("p", &particles(4)).unwrap();
    let fails = |before: &str, body: &str, parts: &[&str]| {
        let text = format!("{before}\n__global__ void k(matog::Array<Particle> auto p) {{\n{body}\n}}");
        assert_fails(unsafe { kernel(&device, &text).launch(4, &p) }, Compile, parts);
    };
    fails("", "float x = p[0].charge;", &["kernel `k`", "k.cu:3", "charge"]);
    fails("", "Cell c;", &["k.cu:3", ".uses::<Cell>()"]);
    fails("", "Q q;", &["k.cu:3", ".uses::<Q>()"]);
    fails("", "int n = PER;", &["k.cu:3", "`.define` it"]);
    fails("", "p[0].mass = 1;", &["k.cu:3", "`&mut`"]);
    fails("#error stop", "", &["k.cu:1", "stop"]);
    fails("#include \"absent.h\"", "helper();", &["k.cu:1", "absent.h"]);
}

fn a_wrong_declaration_is_named(target: Target) {
    let device = target.device();
    let p = device.array("p", &particles(4)).unwrap();
    for (parameter, cause) in [
        ("matog::Array<Particle> p", "`matog::Array<Particle> p` in k.cu:1 lacks `auto` before `p`"),
        (
            "matog::Array<Cell> auto p",
            "argument 1 is &Array<Particle> in Rust but `matog::Array<Cell> auto p`",
        ),
    ] {
        let kernel = kernel(&device, &format!("__global__ void k({parameter}) {{ float x = p.size(); }}"));
        assert_fails(unsafe { kernel.launch(4, &p) }, Invalid, &[cause]);
    }
}

fn other_kernels_in_the_file_need_nothing_declared(target: Target) {
    let device = target.device();
    let text = "
        extern \"C\" __global__ void other(matog::Array<Cell> auto c) {
            __shared__ matog::Shared<Cell, PER> tile;
        #define STEP 5
        }
        __global__ void twin(Cell c) {}
        __global__ void twin(Wall w) {}
        __global__ void k(int* out) { out[0] = STEP * __LINE__; }";
    let mut out = device.zeroed::<i32>("out", 1).unwrap();
    unsafe { device.kernel(&Source::new("k.cu", text), "k").block(1).build().unwrap().launch(1, &mut out) }
        .unwrap();
    assert_eq!(out.to_vec().unwrap(), [40]);
}

fn a_wrong_description_fails_to_build(target: Target) {
    let device = target.device();
    let source =
        Source::new("k.cu", "__global__ void k(int n) {} __global__ void waits() { __syncthreads(); }");
    let k = || device.kernel(&source, "k");
    for (builder, cause) in [
        (device.kernel(&source, "absent"), "it has k, waits"),
        (device.kernel(&source, "waits"), "must state its block size"),
        (k().parameter("A", []), "`A` has no values"),
        (k().parameter("A;", [1]), "no name for a parameter"),
        (k().parameter("A", 0..), "more than 1024 values"),
        (k().parameter("A", [1]).base("A", 2), "`A = 2` is no value"),
        (k().restrict("m > 1"), "`m` is unknown"),
        (k().parameter("TILE", [1]).restrict("TILE == 1 || TIEL > 1"), "`TIEL` is unknown"),
        (k().word_parameter("T", [""; 0]), "`T` has no values"),
        (k().word_parameter("T", ["int; int x"]), "no word for the parameter `T`"),
        (k().word_parameter("T", ["int"]).restrict("T == 'itn'"), "`itn` is no value of `T`"),
        (k().word_parameter("T", ["int"]).block("T"), "`T` is a word"),
        (k().block([1, 1, 1, 1]), "1 to 3 dimensions"),
        (k().blocks([0_usize; 0]), "1 to 3 dimensions"),
        (k().block("blockDim.x"), "depends on itself"),
        (k().tolerance("m", 0.1), "no argument named `m`"),
        (k().tolerance("n", f64::NAN), "0 or more"),
    ] {
        assert_fails(builder.build(), Invalid, &["kernel `", cause]);
    }
}

fn an_impossible_launch_is_refused(target: Target) {
    let device = target.device();
    let source = Source::new("k.cu", "__global__ void k(float x) {}");
    let k = || device.kernel(&source, "k");
    for (builder, size, cause) in [
        (k().block(0), 1, "1 to 1024"),
        (k().block([64, 32]), 1, "1 to 1024"),
        (k(), usize::MAX, "outside the limits"),
        (k().grid("-1"), 1, "outside the limits"),
        (k().shared_bytes("1 << 20"), 1, "dynamic shared memory"),
        (k().restrict("x > 0"), 1, "argument 1 to be an integer"),
    ] {
        assert_fails(unsafe { builder.build().unwrap().launch(size, 1.0_f32) }, Invalid, &[cause]);
    }
}

fn an_impossible_array_is_refused(target: Target) {
    let device = target.device();
    assert_fails(
        device.zeroed::<Particle>("big", 1 << 45),
        OutOfMemory,
        &["array `big`", "too little memory"],
    );
    assert_fails(device.zeroed_nd::<u8>("a", &[1 << 32, 1 << 32]), Invalid, &["overflows"]);
    assert_fails(device.array_nd("a", &[usize::MAX, 2], &[0_u8]), Invalid, &["overflows"]);
    assert_fails(device.zeroed_nd::<u8>("a", &[1; 5]), Invalid, &["1 to 4 dimensions"]);
    assert_fails(device.array_nd("a", &[2, 3], &[0_u8; 5]), Invalid, &["need 6 values, not 5"]);
    assert_fails(device.zeroed::<[f32; 513]>("a", 1), Invalid, &["513 leaves", "limit is 512"]);

    let mut p = device.array("p", &particles(4)).unwrap();
    assert_fails(p.read(2..usize::MAX), Invalid, &["outside its 4 elements"]);
    assert_fails(p.write(3, &particles(2)), Invalid, &["3..5 is outside"]);
    assert_fails(p.write(usize::MAX, &particles(2)), Invalid, &["outside"]);
    assert_fails(p.convert(&layout("aos(charge)+soa")), Invalid, &["no field `charge`"]);
    assert_fails(p.limit(&[]), Invalid, &["at least one"]);
    assert_fails(p.copy_from(&device.zeroed("short", 3).unwrap()), Invalid, &["[4]", "`short` are [3]"]);
    assert_eq!(p.to_vec().unwrap(), particles(4));
}

fn an_array_of_another_device_is_refused(target: Target) {
    let device = target.device();
    let mut foreign = target.device().zeroed::<i32>("foreign", 1).unwrap();
    let kernel = kernel(&device, "__global__ void k(int* a) {}");
    assert_fails(
        unsafe { kernel.launch(1, &mut foreign) },
        Invalid,
        &["`foreign` belongs to another device"],
    );
    let mut own = device.zeroed::<i32>("own", 1).unwrap();
    let other = target.device();
    let queue = other.queue().unwrap();
    let mut host = other.host_zeroed(1).unwrap();
    assert_fails(
        unsafe { kernel.launch_on(&queue, 1, &mut own) },
        Invalid,
        &["the queue belongs to another"],
    );
    assert_fails(queue.upload(&mut own, 0, &host, ..), Invalid, &["`own`", "the queue belongs to another"]);
    let download = device.default_queue().download(&mut host, 0, &own, ..);
    assert_fails(download, Invalid, &["`own`", "host array was made by another device"]);
}
