//! A source may be a whole program in many files, and a kernel is what it reaches after preprocessing.

use matog::ErrorKind::{Compile, File, Invalid};

use crate::*;

cases![
    a_program_is_read_from_its_files,
    a_name_means_the_argument_that_the_compiler_sees,
    a_variable_keeps_its_value_however_it_is_declared,
    host_code_that_a_kernel_needs_is_named,
];

const FILES: [(&str, &[u8]); 5] = [
    (
        "app/src/k.cu",
        b"\xef\xbb\xbf// caf\xe9\r\n#include <iostream>\r\n#include \"./../common/value.h\"\r\n#include <lib/scale.h>\r\n\
          #include \"../common/value.h\"\r\nstatic FILE* out;\r\n\
          __global__\r\n#ifdef MOST\r\n__launch_bounds__(MOST)\r\n#endif\r\n\
          void k(int* out) { *out = scaled(VALUE) + __LINE__; }\r\n\
          int main() { k<<<1, 1>>>(0); std::cout << 1; }\r\n",
    ),
    ("app/common/value.h", b"#pragma once\n#include \"base.h\"\nconstexpr int VALUE = BASE + \\\n 1;"),
    ("app/common/base.h", b"#define BASE 4"),
    ("vendor/lib/scale.h", b"#include \"base.h\"\n#ifdef __CUDACC__\n__device__ int scaled(int v) { return FACTOR * v; }\n#endif"),
    ("vendor/lib/base.h", b"#define FACTOR 100"),
];

fn first_result(device: &Device, source: &Source) -> matog::Result<i32> {
    let mut out = device.zeroed::<i32>("out", 1)?;
    unsafe { device.kernel(source, "k").block(1).build()?.launch(1, &mut out) }?;
    Ok(out.to_vec()?[0])
}

fn a_program_is_read_from_its_files(target: Target) {
    let device = target.device();
    let root = tempfile::tempdir().unwrap();
    for (name, bytes) in FILES {
        let path = root.path().join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, bytes).unwrap();
    }
    let alone = Source::file(root.path().join(FILES[0].0)).unwrap();
    assert_fails(
        first_result(&device, &alone),
        Compile,
        &["`lib/scale.h`", "k.cu:4)", "include_dir", "k.cu:11: "],
    );
    let source = alone.include_dir(root.path().join("vendor"));
    assert_eq!(first_result(&device, &source).unwrap(), 511);
    assert_fails(Source::file(root.path()), File, &["no such file"]);

    // A source keeps what it has read.
    drop(root);
    assert_eq!(first_result(&device, &source.define("BASE", 5)).unwrap(), 611);

    let text = |(name, bytes): (&'static str, &[u8])| (name, String::from_utf8_lossy(bytes).into_owned());
    let (name, main) = text(FILES[0]);
    let mut embedded = Source::new(name, main).include_dir("vendor");
    for (name, header) in FILES.map(text).into_iter().skip(1) {
        embedded = embedded.header(name, header);
    }
    assert_eq!(first_result(&device, &embedded).unwrap(), 511);
}

fn a_name_means_the_argument_that_the_compiler_sees(target: Target) {
    let device = target.device();
    let text = "#define BODY { auto i = matog::index(); if (i < n) out[i] = value; }
        #if 0
        __global__ void fill(int* out, int value, int n) BODY
        #endif
        namespace a { __global__ void fill(int* out, int value, int n) BODY }
        __global__ void fill(float* out, float value, int n) BODY
        __global__ void fill(int* out,
        #ifdef OFFSET
            int offset,
        #endif
            int n, int value) BODY
        struct A { int x; };
        struct B { int x; };
        __global__ void unclear(A* out, int n, int value) {}
        __global__ void unclear(B* out, int value, int n) {}";
    let source = Source::new("k.cu", text);
    let build = |name| device.kernel(&source, name).block(4).grid("ceil_div(n, 4)").build().unwrap();
    let fill = build("fill");
    let mut whole = device.zeroed::<i32>("whole", 20).unwrap();
    let mut real = device.zeroed::<f32>("real", 20).unwrap();
    unsafe {
        fill.launch(20, (&mut whole, 20, 1)).unwrap();
        assert_eq!(whole.to_vec().unwrap(), [1; 20]);
        fill.launch(20, (&mut real, 2.0_f32, 20)).unwrap();
        build("a::fill").launch(20, (&mut whole, 3, 20)).unwrap();
        assert_fails(
            build("unclear").launch(20, (&mut whole, 20, 1)),
            Invalid,
            &["k.cu:14 and k.cu:15", "rename one"],
        );
    }
    assert_eq!(real.to_vec().unwrap(), [2.0; 20]);
    assert_eq!(whole.to_vec().unwrap(), [3; 20]);
}

fn a_variable_keeps_its_value_however_it_is_declared(target: Target) {
    let device = target.device();
    let text = "#define COUNTERS(first, second) static __device__ unsigned first = 0; __device__ int second(int) { return 0; }
        extern __device__ unsigned c;
        extern \"C\" __device__ unsigned a = 0;
        COUNTERS(b, unused)
        namespace { __managed__ unsigned d{}; }
        __global__ void k(matog::Array<Particle> auto p) { p[0].id = ++a + 10 * ++b + 100 * ++c + 1000 * ++d; }
        __device__ unsigned c = 0;";
    let kernel = device.kernel(&Source::new("k.cu", text), "k").block(1).build().unwrap();
    let mut p = device.array("p", &particles(1)).unwrap();
    for (layout, expected) in [(Layout::soa(), 1111), (Layout::aos(), 2222)] {
        p.convert(&layout).unwrap();
        unsafe { kernel.launch(1, &mut p) }.unwrap();
        assert_eq!(p.to_vec().unwrap()[0].id, expected);
    }
}

fn host_code_that_a_kernel_needs_is_named(target: Target) {
    let device = target.device();
    for (text, cause) in [
        (
            "int noise() { return rand(); }\n__global__ void k(int* a) { *a = noise(); }",
            "since it needs `rand` in k.cu:1",
        ),
        (
            "__global__ void child() {}\n__global__ void k(int* a) { child<<<1, 1>>>(); }",
            "k.cu:2 launches a kernel",
        ),
    ] {
        let outcome = first_result(&device, &Source::new("k.cu", text));
        assert!(outcome.as_ref().is_err_and(|error| error.to_string().lines().count() <= 5), "{outcome:?}");
        assert_fails(outcome, Compile, &[cause]);
    }
}
