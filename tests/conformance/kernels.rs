//! The rules of a kernel.

use matog::ErrorKind;

use crate::*;

cases![
    a_named_element_refers_and_a_typed_one_copies,
    what_would_differ_between_layouts_compiles_on_none,
    plain_cuda_runs_on_arrays_of_scalars,
    launches_cover_three_dimensions,
    restrictions_are_checked_at_each_launch,
    words_name_types_functions_and_macros,
    what_a_word_reaches_is_analysed,
    headers_defines_templates_and_other_structs_reach_the_kernel,
    vector_types_and_math_functions_work,
    every_part_of_a_source_is_in_the_cache_key,
    a_damaged_cache_entry_is_a_miss,
    touched_fields_are_found,
];

fn a_named_element_refers_and_a_typed_one_copies(target: Target) {
    let device = target.device();
    let kernel = kernel(
        &device,
        "
        __device__ float weigh(Particle q) { return q.mass; }
        __device__ void halt(auto q) { q.vel[0] = 0; }
        __global__ void k(matog::Array<Particle> auto p) {
            if (matog::index() > 0) return;
            static_assert(sizeof(matog::index()) == 8 && sizeof(p.size()) == 8 && sizeof(p.extent(0)) == 8);
            Particle copy = p[0];
            auto named = p[0];
            named.id = 50;
            copy.mass = weigh(p[3]);
            p[4] = copy;
            halt(p[0]);
            matog::swap(p[1], p[2]);
            matog::swap(p[3].pos, p[3].vel);
            p[5] = p[0];
            matog::store(p[6], matog::load(named));
        }",
    );
    let mut expected = particles(7);
    expected[4] = Particle { mass: expected[3].mass, ..expected[0] };
    expected[0].id = 50;
    expected[0].vel[0] = 0.0;
    expected.swap(1, 2);
    expected[3] = Particle { pos: expected[3].vel, vel: expected[3].pos, ..expected[3] };
    expected[5] = expected[0];
    expected[6] = expected[0];
    for layout in layouts() {
        let mut array = device.array("p", &particles(7)).unwrap();
        array.convert(&layout).unwrap();
        unsafe { kernel.launch(1, &mut array) }.unwrap();
        assert_eq!(array.to_vec().unwrap(), expected, "{layout}");
    }
}

fn what_would_differ_between_layouts_compiles_on_none(target: Target) {
    let device = target.device();
    // Each mistake, and a twin that compiles.
    let pairs = [
        ("auto t = p[0]; p[0] = p[1]; p[1] = t;", "Particle t = p[0]; p[0] = p[1]; p[1] = t;"),
        ("auto t = p[0]; t = p[1];", "auto t = p[0]; t.id = p[1].id;"),
        ("Particle& q = p[0];", "float& q = p[0].mass;"),
        ("float* x = p[0].pos;", "float* x = &p[0].pos[0];"),
        ("in[0].mass = 1;", "p[0].mass = in[0].mass;"),
        ("in[0] = p[0];", "p[0] = in[0];"),
    ];
    for layout in [Layout::aos(), Layout::soa()] {
        let [mut p, input] = [(); 2].map(|()| device.array("p", &particles(2)).unwrap());
        p.convert(&layout).and_then(|()| input.convert(&layout)).unwrap();
        let mut launch = |body: &str| {
            let text = format!(
                "__global__ void k(matog::Array<Particle> auto p, matog::Array<Particle> auto in) {{\n{body}\n}}"
            );
            unsafe { kernel(&device, &text).launch(0, (&mut p, &input)) }
        };
        for (wrong, _) in pairs {
            assert_fails(launch(wrong), ErrorKind::Compile, &["k.cu"]);
        }
        launch(&pairs.map(|(_, right)| format!("{{ {right} }}")).concat()).unwrap();
    }
}

fn plain_cuda_runs_on_arrays_of_scalars(target: Target) {
    let device = target.device();
    let saxpy = kernel(
        &device,
        r#"
        #include <stdint.h>
        extern "C" __global__ void k(size_t n, float a, const float* __restrict__ x, float y[], int64_t* low_bits) {
            for (size_t i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += gridDim.x * blockDim.x) y[i] += a * x[i];
            if (blockIdx.x + threadIdx.x == 0) *low_bits = ((uintptr_t)x | (uintptr_t)y) % 256;
        }"#,
    );
    let x = device.array("x", &Vec::from_iter((0..1000).map(|i| i as f32))).unwrap();
    let mut y = device.array("y", &[1.0_f32; 1000]).unwrap();
    let mut low_bits = device.array("bits", &[9_i64]).unwrap();
    unsafe { saxpy.launch(300, (1000_usize, 2.0_f32, &x, &mut y, &mut low_bits)) }.unwrap();
    assert_eq!(y.to_vec().unwrap(), Vec::from_iter((0..1000).map(|i| 1.0 + 2.0 * i as f32)));
    assert_eq!(low_bits.to_vec().unwrap(), [0]);
}

fn launches_cover_three_dimensions(target: Target) {
    let device = target.device();
    let kernel = kernel(
        &device,
        "__global__ void k(matog::Array<int, 3> auto a) {
        auto x = matog::index(), y = matog::index_y(), z = matog::index_z();
        if (z < a.extent(0) && y < a.extent(1) && x < a.extent(2)) a(z, y, x) += 10000 * z + 100 * y + x;
    }",
    );
    let expected = Vec::from_iter((0..5 * 9 * 70).map(|i| i / 630 * 10000 + i / 70 % 9 * 100 + i % 70));
    for text in ["soa", "soa order(2,0,1) skew(1)"] {
        let mut array = device.zeroed_nd::<i32>("a", &[5, 9, 70]).unwrap();
        array.convert(&layout(text)).unwrap();
        unsafe { kernel.launch([70, 9, 5], &mut array) }.unwrap();
        assert_eq!(array.to_vec().unwrap(), expected, "{text}");
    }
}

fn restrictions_are_checked_at_each_launch(target: Target) {
    let device = target.device();
    let source = Source::new(
        "k.cu",
        "__global__ void k(int* out, int n) {
        if (matog::index() == 0) out[0] = STEP, out[1] = blockDim.x, out[2] = gridDim.x;
    }",
    );
    let builder = device.kernel(&source, "k").parameter("STEP", [4, 3, 2]).block("32 * STEP");
    let kernel = builder.restrict("n % STEP == 0").grid("n / STEP + out.size()").build().unwrap();
    let mut out = device.zeroed::<i32>("out", 3).unwrap();
    for (n, expected) in [(8, [4, 128, 5]), (9, [3, 96, 6]), (10, [2, 64, 8]), (12, [4, 128, 6])] {
        unsafe { kernel.launch(1, (&mut out, n)) }.unwrap();
        assert_eq!(out.to_vec().unwrap(), expected);
    }
    assert_fails(
        unsafe { kernel.launch(1, (&mut out, 7)) },
        ErrorKind::Invalid,
        &["`n % STEP == 0` does not hold"],
    );
}

fn words_name_types_functions_and_macros(target: Target) {
    let device = target.device();
    let text = "#define T char
        #define FAST 1
        #define EXACT 2
        #define JOIN(a, b) a##b
        #define PASTE(a, b) JOIN(a, b)
        struct Wide { double x[3]; };
        __device__ int twice(int x) { return 2 * x; }
        __device__ int negated(int x) { return -x; }
        __device__ int of_twice() { return 10; }
        __device__ int of_negated() { return 20; }
        template <typename E> __global__ void k(int* out, int n) {
            out[0] = sizeof(T) + sizeof(E);
            out[1] = OP(n) + PASTE(of_, OP)();
        #if MODE == EXACT
            out[2] = 1;
        #else
            out[2] = 0;
        #endif
        }";
    let kernel = device
        .kernel(&Source::new("k.cu", text), "k<T>")
        .block(1)
        .word_parameter("T", ["unsigned short", "Wide"])
        .word_parameter("OP", ["twice", "negated"])
        .word_parameter("MODE", ["FAST", "EXACT"])
        .restrict("n == 1 or (T == 'Wide' and OP != 'twice' and MODE in ['EXACT'])")
        .build()
        .unwrap();
    let mut out = device.zeroed::<i32>("out", 3).unwrap();
    for (n, expected) in [(1, [4, 12, 0]), (2, [48, 18, 1])] {
        unsafe { kernel.launch(1, (&mut out, n)) }.unwrap();
        assert_eq!(out.to_vec().unwrap(), expected);
    }
}

fn what_a_word_reaches_is_analysed(target: Target) {
    let device = target.device();
    let source = Source::new("k.cu", "__device__ void nothing() {} __global__ void k() { WAIT(); }");
    let build = |words: &[&str]| device.kernel(&source, "k").word_parameter("WAIT", words).build();
    assert!(build(&["nothing"]).is_ok());
    assert_fails(build(&["nothing", "__syncthreads"]), ErrorKind::Invalid, &["must state its block size"]);
}

fn headers_defines_templates_and_other_structs_reach_the_kernel(target: Target) {
    let device = target.device();
    let text = r#"
        #include "util/twice.h"
        namespace app {
        template <class T, int N> __global__ void __launch_bounds__(THREADS) k(T* out) {
            Particle q{};
            q.mass = twice(OFFSET) + N;
            out[threadIdx.x] = q.mass;
        }
        }"#;
    let source = Source::new("odd \"name\"\\\n.cu", text)
        .header("util/twice.h", "__device__ float twice(float x) { return 2 * x; }");
    let source = source.define("OFFSET", -1.5).define("THREADS", 2).uses::<Particle>().option("--fmad=false");
    let kernel = device.kernel(&source, "app::k<double, 10>").block(2).build().unwrap();
    let mut out = device.zeroed::<f64>("out", 2).unwrap();
    unsafe { kernel.launch(2, &mut out) }.unwrap();
    assert_eq!(out.to_vec().unwrap(), [7.0; 2]);
}

fn vector_types_and_math_functions_work(target: Target) {
    let x = 0.3_f64;
    let cases = [
        ("make_float4(1, 2, x, 4).z + sizeof(float3) + alignof(double2)", x + 28.0),
        ("sqrtf(x) + rsqrtf(x) + cbrt(x)", x.sqrt() + x.sqrt().recip() + x.cbrt()),
        (
            "sinf(x) + __cosf(x) + atan2f(x, 2) + sinpif(x)",
            x.sin() + x.cos() + x.atan2(2.0) + (x * std::f64::consts::PI).sin(),
        ),
        ("expf(x) + log2(x) + powf(x, 1.5f) + exp10f(x)", x.exp() + x.log2() + x.powf(1.5) + 10_f64.powf(x)),
        ("erff(erfinvf(x)) + normcdf(normcdfinv(x))", 2.0 * x),
        ("fminf(x, NAN) + max(x, 1.0f) + min(3, 4) + __saturatef(5 * x) + fabs(-x)", 2.0 * x + 5.0),
        ("floorf(-x) + rintf(2.5f + 0 * x) + fmaf(x, 2, 1) + __float2int_rn(10 * x)", 2.0 * x + 5.0),
        ("__popc(0xf0) + __clz(1) + __ffs(8) + (__brev(1) >> 31) + __umulhi(1u << 31, 6)", 43.0),
        ("__int_as_float(__float_as_int(x) ^ 1 << 31) + __byte_perm(0x201, 0, 0x4441)", 2.0 - x),
    ];
    let body: String =
        cases.iter().enumerate().map(|(i, (text, _))| format!("out[{i}] = {text};\n")).collect();
    let device = target.device();
    let text = format!(
        "#include <math.h>\n__global__ void k(float* out, float x) {{ if (matog::index() == 0) {{ {body} }} }}"
    );
    let mut out = device.zeroed::<f32>("out", cases.len()).unwrap();
    unsafe { kernel(&device, &text).launch(1, (&mut out, x as f32)) }.unwrap();
    for ((text, expected), value) in cases.iter().zip(out.to_vec().unwrap()) {
        assert!((f64::from(value) - expected).abs() < 1e-5, "{text} is {value}, not {expected}");
    }
}

fn every_part_of_a_source_is_in_the_cache_key(target: Target) {
    mod other {
        #[derive(matog::GpuArray)]
        pub struct Particle(pub u8);
    }
    let source = |term: i32, header: i32, define: i32| {
        let text = format!(
            "#include \"h\"\n__global__ void k(int* out) {{ *out = {term} + H + D + P + sizeof(Particle); }}"
        );
        Source::new("k.cu", text).header("h", format!("#define H {header}")).define("D", define)
    };
    for (source, parameter, expected) in [
        (source(0, 0, 0).uses::<Particle>(), 0, 32),
        (source(1, 0, 0).uses::<Particle>(), 0, 33),
        (source(0, 2, 0).uses::<Particle>(), 0, 34),
        (source(0, 0, 3).uses::<Particle>(), 0, 35),
        (source(0, 0, 0).uses::<Particle>(), -4, 28),
        (source(0, 0, 0).uses::<other::Particle>(), 0, 1),
    ] {
        // A new device has only the cache on disk.
        let device = target.device();
        let kernel = device.kernel(&source, "k").block(1).parameter("P", [parameter]).build().unwrap();
        let mut out = device.zeroed::<i32>("out", 1).unwrap();
        unsafe { kernel.launch(1, &mut out) }.unwrap();
        assert_eq!(out.to_vec().unwrap(), [expected]);
    }
}

fn a_damaged_cache_entry_is_a_miss(target: Target) {
    let cache = tempfile::tempdir().unwrap();
    let run = || {
        let device = target.open(Device::builder().cache(cache.path()));
        let mut out = device.zeroed::<i32>("out", 1).unwrap();
        unsafe {
            kernel(&device, "__global__ void k(int* out) { if (!matog::index()) *out = 5; }")
                .launch(1, &mut out)
        }
        .unwrap();
        assert_eq!(out.to_vec().unwrap(), [5]);
    };
    run();
    let entry = std::fs::read_dir(&cache).unwrap().next().expect("an entry").unwrap().path();
    let inode = || std::os::unix::fs::MetadataExt::ino(&entry.metadata().unwrap());
    let whole = std::fs::read(&entry).unwrap();
    let first = inode();
    run();
    assert_eq!(inode(), first, "a sound entry is used");
    let mut flipped = whole.clone();
    flipped[whole.len() / 2] ^= 1;
    for damaged in [&whole[..whole.len() / 2], &flipped] {
        std::fs::write(&entry, damaged).unwrap();
        run();
        assert_ne!(std::fs::read(&entry).unwrap(), damaged);
    }
}

fn touched_fields_are_found(target: Target) {
    use matog_runtime::__testing::{ArrayShape, Call, schema_of};
    let device = target.device();
    let kernel = kernel(
        &device,
        "__global__ void k(matog::Array<Particle> auto out, matog::Array<Particle> auto in) {
        auto i = matog::index();
        Particle whole = in[i];
        out[i].pos[1] = whole.mass * whole.vel[2];
    }",
    );
    let shape = |writable| ArrayShape {
        schema: schema_of::<Particle>().unwrap(),
        extents: vec![256].into(),
        writable,
        spare: 0,
    };
    let call = Call::on_arrays(&[256], [shape(true), shape(false)]);
    let settings = kernel.program().base(&call, device.driver().properties()).unwrap();
    assert_eq!(kernel.touched(&call, &settings).unwrap(), [vec![1], vec![5, 6]]);
}
