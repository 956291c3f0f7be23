//! `__constant__` and `__device__` variables.

use matog::ErrorKind::Invalid;

use crate::*;

cases![
    modules_share_no_variable,
    a_constant_reaches_every_variant_and_kernel,
    a_device_variable_keeps_its_value_across_variants,
    a_variable_that_was_never_set_is_an_error,
    a_wrong_value_is_refused,
    variables_are_found_however_they_are_declared,
];

fn build(device: &Device, source: &Source, name: &str) -> Kernel {
    device.kernel(source, name).block(1).build().unwrap()
}

fn a_constant_reaches_every_variant_and_kernel(target: Target) {
    let device = target.device();
    let text = "__constant__ float scale[4];
        __global__ void a(matog::Array<Particle> auto p) { p[0].mass = scale[0] + scale[1] + scale[3]; }
        __global__ void b(matog::Array<Particle> auto p) { p[0].mass *= scale[0]; }";
    let source = Source::new("k.cu", text);
    let kernels = ["a", "b"].map(|name| build(&device, &source, name));
    let mut p = device.array("p", &particles(1)).unwrap();
    device.set_symbol(&source, "scale", &[0.0_f32, 10.0]).unwrap();
    for (layout, first) in layouts().iter().cycle().zip([1.0_f32, 2.0, 3.0, 4.0, 4.0]) {
        device.set_symbol(&source, "scale", &[first]).unwrap();
        p.convert(layout).unwrap();
        kernels.iter().for_each(|kernel| unsafe { kernel.launch(1, &mut p) }.unwrap());
        assert_eq!(p.to_vec().unwrap()[0].mass, (first + 10.0) * first);
    }
    assert_eq!(device.read_symbol::<f32>(&source, "scale").unwrap(), [4.0, 10.0]);
}

fn a_device_variable_keeps_its_value_across_variants(target: Target) {
    let device = target.device();
    let text = "__device__ int counts[3] = {5, 6, 7};
        __global__ void a(matog::Array<Particle> auto p) { p[0].id = ++counts[0], ++counts[2]; }
        __global__ void b(matog::Array<Particle> auto p) { counts[1] += counts[0]; }";
    let source = Source::new("k.cu", text);
    let read = || device.read_symbol::<i32>(&source, "counts").unwrap();
    assert_eq!(read(), [5, 6, 7]);
    device.set_symbol(&source, "counts", &[0]).unwrap();
    let kernels = ["a", "b"].map(|name| build(&device, &source, name));
    let mut p = device.array("p", &particles(1)).unwrap();
    for layout in layouts().iter().cycle().take(4) {
        p.convert(layout).unwrap();
        kernels.iter().for_each(|kernel| unsafe { kernel.launch(1, &mut p) }.unwrap());
    }
    assert_eq!((read(), p.to_vec().unwrap()[0].id), (vec![4, 16, 11], 4));
    device.set_symbol(&source, "counts", &[40]).unwrap();
    unsafe { kernels[0].launch(1, &mut p) }.unwrap();
    assert_eq!(read(), [41, 16, 12]);
}

fn a_variable_that_was_never_set_is_an_error(target: Target) {
    let device = target.device();
    let mut out = device.zeroed::<i32>("out", 1).unwrap();
    for space in ["__constant__", "__device__"] {
        let text = format!(
            "{space} int value, unused;
            #if 0
            {space} int absent;
            #endif
            __global__ void k(int* out) {{ int absent = 1; *out = value + absent; }}"
        );
        let source = Source::new("k.cu", text);
        let kernel = build(&device, &source, "k");
        assert_fails(unsafe { kernel.launch(1, &mut out) }, Invalid, &["`value` in k.cu:1", "never set"]);
        assert_fails(device.read_symbol::<i32>(&source, "value"), Invalid, &["never set"]);
        device.set_symbol(&source, "value", &[6]).unwrap();
        unsafe { kernel.launch(1, &mut out) }.unwrap();
        assert_eq!(out.to_vec().unwrap(), [7]);
    }
}

fn a_wrong_value_is_refused(target: Target) {
    for space in ["__constant__", "__device__"] {
        let source = Source::new(
            "k.cu",
            format!("{space} float2 v[2]; __global__ void k(float* out) {{ *out = v[0].y; }}"),
        );
        let attempt = |set: &dyn Fn(&Device) -> matog::Result<()>| {
            let device = target.device();
            set(&device)?;
            unsafe { build(&device, &source, "k").launch(1, &mut device.zeroed::<f32>("out", 1)?) }
        };
        attempt(&|device| device.set_symbol(&source, "v", &[[1.0_f32; 2]; 2])).unwrap();
        assert_fails(
            attempt(&|d| d.set_symbol(&source, "v", &[1.0_f64])),
            Invalid,
            &["consists of f32, and not of f64"],
        );
        assert_fails(
            attempt(&|d| d.set_symbol(&source, "v", &[1.0_f32; 5])),
            Invalid,
            &["16 bytes", "has 20"],
        );
        assert_fails(attempt(&|d| d.set_symbol(&source, "w", &[1])), Invalid, &["variable `w`", "it has v"]);
        assert_fails(attempt(&|d| d.set_symbol::<f32>(&source, "v", &[])), Invalid, &["no values"]);
    }
}

fn variables_are_found_however_they_are_declared(target: Target) {
    #[derive(GpuArray, Debug, PartialEq)]
    struct Mixed {
        flag: u8,
        value: f64,
    }
    let device = target.device();
    let text = r#"#include "h"
        namespace n { static __constant__ int a; }
        namespace { __device__ __align__(16) int b; }
        struct Own { unsigned char flag; double value; };
        __device__ Own own;
        __constant__ int follows = P;
        __device__ int one() { return 1; }
        typedef int (*Function)();
        __device__ Function function = one;
        __global__ void k() { own.value += n::a + b + signgam + follows + function(); }"#;
    let source = Source::new("k.cu", text).header("h", "__constant__ int signgam;");
    [("n::a", 10), ("b", 200), ("signgam", 3000)]
        .iter()
        .for_each(|(name, v)| device.set_symbol(&source, name, &[*v]).unwrap());
    device.set_symbol(&source, "own", &[Mixed { flag: 9, value: 0.5 }]).unwrap();
    for value in [40_000, 500_000] {
        unsafe {
            device.kernel(&source, "k").block(1).parameter("P", [value]).build().unwrap().launch(1, ())
        }
        .unwrap();
    }
    assert_eq!(device.read_symbol::<Mixed>(&source, "own").unwrap(), [Mixed { flag: 9, value: 546_422.5 }]);
    assert_fails(
        device.set_symbol(&source, "own", &[2.0_f32, 0.5]),
        Invalid,
        &["structs of 16 bytes", "has 8"],
    );
}

/// On the host, all modules are loaded into one process.
fn modules_share_no_variable(target: Target) {
    let text = "
        template <class T> __constant__ T scaled[2] = {T(SCALE), T(2 * SCALE)};
        template <class T> __device__ const T fixed[2] = {T(SCALE), T(3 * SCALE)};
        inline __device__ int local(int j) {
            static const int values[2] = {SCALE, 4 * SCALE};
            return values[j];
        }
        #ifdef __CUDA_ARCH__
        __constant__ int shared_name[2] = {SCALE, 5 * SCALE};
        #else
        inline __constant__ int shared_name[2] = {SCALE, 5 * SCALE};
        #endif
        __global__ void k(int* out, int j) {
            out[0] = scaled<int>[j], out[1] = fixed<int>[j], out[2] = local(j), out[3] = shared_name[j];
        }";
    let device = target.device();
    let build =
        |scale| device.kernel(&Source::new("k.cu", text).define("SCALE", scale), "k").block(1).build();
    let kernels = [1, 10].map(|scale| (scale, build(scale).unwrap()));
    let mut out = device.zeroed::<i32>("out", 4).unwrap();
    for (scale, kernel) in &kernels {
        unsafe { kernel.launch(1, (&mut out, 1)) }.unwrap();
        assert_eq!(out.to_vec().unwrap(), [2, 3, 4, 5].map(|factor| factor * scale));
    }
}
