//! Kernels in OpenCL C.

use matog::ErrorKind::{Compile, Invalid, Unsupported};

use crate::*;

cases![
    an_existing_kernel_runs_unchanged,
    slices_values_and_spare_room_reach_the_accessors,
    a_loop_that_never_waits_stays_near_the_device,
    a_wide_struct_needs_no_more_arguments_than_every_device_has,
    each_mistake_names_its_cause,
    only_an_application_that_asks_for_it_builds_the_backend,
];

fn an_existing_kernel_runs_unchanged(target: Target) {
    let device = target.device();
    let text = r#"#include "scale.h"
        #define WIDTH 1
        __kernel void other(__global Missing* x) {}
        __kernel __attribute__((reqd_work_group_size(WIDTH, 1, 1)))
        void k(__global const float4* restrict in, __local float* first, __constant int* bias, __local int* second,
               __global float* out, const uint n) {
            __local float fixed[WIDTH];
            const int t = get_local_id(0);
            first[t] = in[t].y, second[t] = t, fixed[t] = n;
            barrier(CLK_LOCAL_MEM_FENCE);
            out[t] = scale(first[WIDTH - 1 - t]) + second[WIDTH - 1 - t] + fixed[0] + *bias;
        }"#;
    let source = Source::new("k.cl", text)
        .header("scale.h", "float scale(float x) { return 100 * x; }")
        .option("-cl-mad-enable");
    let builder = device.kernel(&source, "k").parameter("WIDTH", [2]).block("WIDTH");
    let kernel = builder.shared_bytes("4 * WIDTH").shared::<i32>("WIDTH").build().unwrap();
    let input = device.array("in", &Vec::from_iter((0..8_u8).map(f32::from))).unwrap();
    let bias = device.array("bias", &[10]).unwrap();
    let mut out = device.zeroed::<f32>("out", 2).unwrap();
    unsafe { kernel.launch(2, (&input, &bias, &mut out, 3000_u32)) }.unwrap();
    assert_eq!(out.to_vec().unwrap(), [3511.0, 3110.0]);
}

fn slices_values_and_spare_room_reach_the_accessors(target: Target) {
    let device = target.device();
    let text =
        "kernel void k(matog_array(Particle) to, matog_array(Particle) from, Particle extra, float2 shift) {
        long i = get_global_id(0);
        if (i >= to.size) return;
        Particle p = load_from(from, from.size - 1 - i);
        p.mass = extra.vel[1] + shift.y, p.id = from.capacity;
        store_to(to, i, p);
    }";
    let kernel = device.kernel(&Source::new("k.cl", text), "k").build().unwrap();
    for layout in layouts() {
        let mut expected = particles(50);
        let mut p = device.array("p", &expected).unwrap();
        p.convert(&layout).and_then(|()| p.reserve(1)).unwrap();
        let (from, to) = p.alias();
        unsafe { kernel.launch(10, (to.slice_mut(3..13).unwrap(), from, expected[0], [0.0, 0.5_f32])) }
            .unwrap();
        (0..10).for_each(|i| expected[3 + i] = Particle { mass: -1.5, id: 100, ..expected[49 - i] });
        assert_eq!(p.to_vec().unwrap(), expected);
    }
}

fn a_loop_that_never_waits_stays_near_the_device(target: Target) {
    let driver = target.driver().unwrap();
    let device = Device::builder().adapt(matog::Adapt::Off).open_driver(driver.clone()).unwrap();
    let text = "kernel void k(global uint* sum, uint turns) { while (turns--) atomic_inc(sum); }";
    let kernel = device.kernel(&Source::new("k.cl", text), "k").block(1).build().unwrap();
    let mut sum = device.zeroed::<u32>("sum", 1).unwrap();
    unsafe { kernel.launch(1, (&mut sum, 20_000_000_u32)) }.unwrap();
    let slow = driver.stream().mark().unwrap();
    (0..200).for_each(|_| unsafe { kernel.launch(1, (&mut sum, 1_u32)) }.unwrap());
    assert!(driver.has_passed(&slow).unwrap());
    assert_eq!(sum.to_vec().unwrap(), [20_000_200]);
}

fn a_wide_struct_needs_no_more_arguments_than_every_device_has(target: Target) {
    #[derive(GpuArray, Clone, Copy, Debug, PartialEq)]
    struct Wide {
        a: [i32; 32],
        b: [i32; 32],
        c: [i32; 32],
        d: [i32; 32],
        e: [i32; 32],
    }
    let device = target.device();
    // PoCL takes more arguments than it promises, so the kernel counts its own.
    let text = "#define QUOTE(...) #__VA_ARGS__
        #define EXPANDED(...) QUOTE(__VA_ARGS__)
        constant char list[] = EXPANDED(MATOG_PARAMETERS);
        kernel void k(matog_array(Wide) w, global int* arguments) {
            long i = get_global_id(0);
            if (i >= w.size) return;
            for (int k = 0; k < 32; ++k) *w_e(w, i, k) = *w_a(w, i, k) + *w_d(w, i, 31 - k);
            if (i > 0) return;
            *arguments = 1;
            for (int k = 0; list[k]; ++k) *arguments += list[k] == ',';
        }";
    let kernel = device.kernel(&Source::new("k.cl", text), "k").build().unwrap();
    let wide = |i: i32| {
        let field = |start: i32| std::array::from_fn(|k| 1000 * i + start + k as i32);
        Wide { a: field(0), b: field(100), c: field(200), d: field(300), e: field(400) }
    };
    let mut array = device.array("w", &Vec::from_iter((0..5).map(wide))).unwrap();
    array.convert(&Layout::soa()).unwrap();
    let mut arguments = device.zeroed::<i32>("arguments", 1).unwrap();
    unsafe { kernel.launch(5, (&mut array, &mut arguments)) }.unwrap();
    let expected = Vec::from_iter((0..5).map(|i| Wide { e: [2000 * i + 331; 32], ..wide(i) }));
    assert_eq!(array.to_vec().unwrap(), expected);
    // A pointer and a frame for each array, and the local memory.
    assert_eq!(arguments.to_vec().unwrap(), [5]);
}

fn each_mistake_names_its_cause(target: Target) {
    let device = target.device();
    let p = device.array("p", &particles(1)).unwrap();
    let mut x = device.zeroed::<f32>("x", 1).unwrap();
    let build = |body: &str| {
        let text =
            format!("__kernel void k(matog_array(Particle) p, __global float* x,\nfloat dt) {{ {body} }}");
        device.kernel(&Source::new("k.cl", text), "k").build().unwrap()
    };
    let kernel = build("");
    let mut integers = device.zeroed::<i32>("i", 1).unwrap();
    unsafe {
        assert_fails(
            kernel.launch(1, (&p, &mut x, 1.0_f64)),
            Invalid,
            &["argument 3 is f64", "`float dt` in k.cl:2"],
        );
        assert_fails(
            kernel.launch(1, (&p, &mut integers, 1.0_f32)),
            Invalid,
            &["argument 2 is &mut Array<i32>"],
        );
        assert_fails(kernel.launch(1, (&p, &x, 1.0_f32)), Invalid, &["argument 2", "`&mut`"]);
        assert_fails(kernel.launch(1, (&p, &p, 1.0_f32)), Invalid, &["`matog_array(Element) name`"]);
        assert_fails(kernel.launch(1, (&p, &mut x)), Invalid, &["gives 2 arguments, but it takes 3"]);
        assert_fails(build("*p_mass(p, 0) = 1;").launch(1, (&p, &mut x, 1.0_f32)), Compile, &["k.cl:2"]);
    }
    let cuda = device.kernel(&Source::new("k.cu", "__global__ void k() {}"), "k").build();
    assert_fails(cuda, Unsupported, &["k.cu is not in the language of the backend `opencl`"]);
}

fn only_an_application_that_asks_for_it_builds_the_backend(_: Target) {
    let tree = |features: &str| {
        let mut cargo = std::process::Command::new(env!("CARGO"));
        cargo.args([
            "tree",
            "--offline",
            "-p",
            "matog",
            "-e",
            "normal",
            "-f",
            "{p} {f}",
            "--features",
            features,
        ]);
        String::from_utf8(cargo.current_dir(env!("CARGO_MANIFEST_DIR")).output().unwrap().stdout).unwrap()
    };
    let plain = tree("");
    let full = tree("hip,opencl");
    assert!(
        plain.contains("cudarc")
            && ["opencl", "cl3", "hip"].iter().all(|name| full.contains(name) && !plain.contains(name))
    );
}
