//! Kernels as people write them for nvcc.

use matog::ErrorKind::{Fault, Invalid};
use matog::NonConst;

use crate::*;

cases![
    scalars_bind_to_vectors,
    a_shared_borrow_needs_a_wrapper_to_lose_its_const,
    kernels_are_declared_in_many_ways,
    a_parameter_replaces_the_files_own_define,
    common_headers_work,
    cooperative_groups_reduce,
    a_grid_may_follow_the_device,
    slices_count_from_zero_in_every_layout,
    one_array_is_both_input_and_output,
    a_wrong_slice_is_refused,
];

fn scalars_bind_to_vectors(target: Target) {
    let device = target.device();
    let text = "#if WIDTH == 4
        typedef float4 Vector;
        #else
        typedef float2 Vector;
        #endif
        __global__ void k(Vector* out, const Vector* __restrict__ in, float3 shift) { out[1].y = in[1].x + shift.z; }";
    let input = device.array("in", &Vec::from_iter((0..8_u8).map(f32::from))).unwrap();
    for width in [2, 4] {
        let kernel = device
            .kernel(&Source::new("k.cu", text), "k")
            .block(1)
            .parameter("WIDTH", [width])
            .build()
            .unwrap();
        let mut out = device.zeroed::<f32>("out", 8).unwrap();
        unsafe { kernel.launch(1, (&mut out, &input, [0.0, 0.0, 0.5_f32])) }.unwrap();
        assert_eq!(out.to_vec().unwrap()[width as usize + 1], width as f32 + 0.5);
        let mut integers = device.zeroed::<i32>("integers", 8).unwrap();
        assert_fails(
            unsafe { kernel.launch(1, (&mut integers, &input, [0.0_f32; 3])) },
            Invalid,
            &["argument 1"],
        );
        assert_fails(unsafe { kernel.launch(1, (&mut out, &input, [0.0_f32; 4])) }, Invalid, &["argument 3"]);
    }
}

fn a_shared_borrow_needs_a_wrapper_to_lose_its_const(target: Target) {
    let device = target.device();
    let kernel =
        kernel(&device, "__global__ void k(int* out, int* in) { if (matog::index() == 0) *out = *in; }");
    let mut out = device.zeroed::<i32>("out", 1).unwrap();
    let input = device.array("in", &[4, 5]).unwrap();
    assert_fails(
        unsafe { kernel.launch(1, (&mut out, &input)) },
        Invalid,
        &["argument 2", "`matog::NonConst`"],
    );
    unsafe { kernel.launch(1, (&mut out, NonConst(&input))) }.unwrap();
    assert_eq!(out.to_vec().unwrap(), [4]);
    unsafe { kernel.launch(1, (&mut out, NonConst(input.slice(1..).unwrap()))) }.unwrap();
    assert_eq!(out.to_vec().unwrap(), [5]);
}

fn kernels_are_declared_in_many_ways(target: Target) {
    let device = target.device();
    for (name, text) in [
        ("k", r#"extern "C" { __global__ void k(matog::Array<int> auto out) { out[0] = 7; } }"#),
        ("k", r#"extern "C" void __launch_bounds__(32) __global__ k(matog::Array<int> auto out) { out[0] = 7; }"#),
        ("k", "namespace { static __global__ void k(int* out) { *out = 7; } }"),
        (
            "n::k<int, 3, true>",
            "namespace n { template <class T, unsigned N, bool B, int Most = N * 32>
             __global__ void __launch_bounds__(Most, sizeof(T) / 4) k(T* out) { *out = N + 4 * B; } }",
        ),
        (
            "k<int>",
            "template <class T> struct Dynamic { __device__ operator T*() { extern __shared__ int raw[]; return (T*)raw; } };
             template <class T> __global__ void k(T* out) { T* s = Dynamic<T>(); s[1] = 7; *out = s[1]; }",
        ),
    ] {
        let mut out = device.zeroed::<i32>("out", 1).unwrap();
        let source = Source::new("k.cu", text).option("--use_fast_math");
        unsafe { device.kernel(&source, name).block(1).shared_bytes("8").build().unwrap().launch(1, &mut out) }.unwrap();
        assert_eq!(out.to_vec().unwrap(), [7], "{text}");
    }
}

fn a_parameter_replaces_the_files_own_define(target: Target) {
    let device = target.device();
    let text = "#include \"h\"\n#define A 1 + \\\n 2\n#define C 300\n__global__ void k(int* out) { *out = A + B + C + __LINE__; }";
    let source = Source::new("k.cu", text).header("h", "#define B 9").define("B", 20);
    let mut out = device.zeroed::<i32>("out", 1).unwrap();
    unsafe {
        device.kernel(&source, "k").block(1).parameter("A", [4000]).build().unwrap().launch(1, &mut out)
    }
    .unwrap();
    assert_eq!(out.to_vec().unwrap(), [4325]);
}

fn common_headers_work(target: Target) {
    let device = target.device();
    let headers = "algorithm cmath cstdint cstdlib cstring limits type_traits utility stdlib.h cuComplex.h \
                   math_constants.h cuda_runtime_api.h cuda/std/limits";
    let facts = [
        "std::numeric_limits<std::int16_t>::max() == 32767 && std::numeric_limits<int>::min() == INT_MIN",
        "cuda::std::numeric_limits<float>::lowest() == -FLT_MAX && std::numeric_limits<uint>::max() == UINT32_MAX",
        "std::is_same<std::conditional_t<std::is_signed_v<char>, int, float>, int>::value",
        "std::max(2, 3) == 3 && std::clamp(9.f, 0.f, 1.f) == 1 && std::sqrt(16.f) == 4 && std::abs(-2) == 2",
        "cuCimagf(cuCmulf(make_cuComplex(1, 2), make_cuComplex(3, 4))) == 10",
        "fabs(cuCreal(cuCdiv(make_cuDoubleComplex(-5, 10), make_cuDoubleComplex(3, 4))) - 1) < 1e-12",
        "CUDART_PI_F > 3.14f && CUDART_INF_F > FLT_MAX",
        "[] { int a = 1, b = 2; std::swap(a, b); using namespace std; return min(a, 5) == 2; }()",
    ];
    let includes: String = headers.split(' ').map(|name| format!("#include <{name}>\n")).collect();
    let body: String = facts.iter().map(|fact| format!("*out++ = {fact};\n")).collect();
    let mut out = device.zeroed::<bool>("out", facts.len()).unwrap();
    let source = Source::new("k.cu", format!("{includes}__global__ void k(bool* out) {{ {body} }}"));
    unsafe { device.kernel(&source, "k").block(1).build().unwrap().launch(1, &mut out) }.unwrap();
    assert_eq!(out.to_vec().unwrap(), facts.map(|_| true));
}

fn cooperative_groups_reduce(target: Target) {
    let device = target.device();
    let text = "#include <cooperative_groups.h>
        #include <cooperative_groups/reduce.h>
        namespace cg = cooperative_groups;
        __global__ void k(int* out) {
            cg::thread_block block = cg::this_thread_block();
            cg::thread_block_tile<16> tile = cg::tiled_partition<16>(block);
            __shared__ int sums[4];
            int sum = cg::reduce(tile, int(block.thread_rank()), cg::plus<int>());
            unsigned odd = tile.ballot(tile.thread_rank() % 2);
            if (tile.thread_rank() == 0) sums[tile.meta_group_rank()] = sum + odd;
            cg::sync(block);
            if (block.thread_rank() < 4) out[block.thread_rank()] = sums[3 - block.thread_rank()];
        }";
    let mut out = device.zeroed::<i32>("out", 4).unwrap();
    unsafe {
        device.kernel(&Source::new("k.cu", text), "k").block([8, 8]).build().unwrap().launch([8, 8], &mut out)
    }
    .unwrap();
    assert_eq!(out.to_vec().unwrap(), [888, 632, 376, 120].map(|sum| sum + 0xaaaa));
}

fn a_grid_may_follow_the_device(target: Target) {
    let device = target.device();
    let source = Source::new("k.cu", "__global__ void k(unsigned* out) { atomicAdd(out, 1); }");
    let kernel =
        device.kernel(&source, "k").block("warpSize").grid("3 * device.multiprocessors").build().unwrap();
    let mut out = device.zeroed::<u32>("out", 1).unwrap();
    let properties = device.properties();
    unsafe { kernel.launch(1, &mut out) }.unwrap();
    assert_eq!(out.to_vec().unwrap()[0] as usize, 3 * properties.multiprocessors() * properties.warp_size());
}

const COPY: &str = "__global__ void k(matog::Array<Particle> auto to, matog::Array<Particle> auto from) {
    auto i = matog::index();
    if (i < to.size()) to[i] = from[from.size() - 1 - i], to[i].mass = -1;
}";

fn slices_count_from_zero_in_every_layout(target: Target) {
    let device = target.device();
    let copy =
        device.kernel(&Source::new("k.cu", COPY), "k").restrict("to.size() == from.size()").build().unwrap();
    for layout in layouts() {
        let mut expected = particles(100);
        let mut p = device.array("p", &expected).unwrap();
        p.convert(&layout).unwrap();
        let (front, back) = p.split_at_mut(45).unwrap();
        let mut to = front.slice_mut(3..33).unwrap();
        let from = back.slice_mut(2..32).unwrap();
        unsafe { copy.launch(30, (&mut to, from)) }.unwrap();
        (0..30).for_each(|i| expected[3 + i] = Particle { mass: -1.0, ..expected[76 - i] });
        assert_eq!(p.to_vec().unwrap(), expected);
    }
}

fn one_array_is_both_input_and_output(target: Target) {
    let device = target.device();
    let text = "__global__ void k(const int* in, int* out) { out[1] = in[0] + 1; out[2] = in[1] + 1; out[3] = in[2] + 1; }";
    let kernel = device.kernel(&Source::new("k.cu", text), "k").block(1).build().unwrap();
    let mut numbers = device.array("numbers", &[5, 0, 0, 0]).unwrap();
    unsafe { kernel.launch(1, numbers.alias()) }.unwrap();
    assert_eq!(numbers.to_vec().unwrap(), [5, 6, 7, 8]);

    let text = "__global__ void k(matog::Array<int> auto in, int* out) { in[0] = 1; }";
    let kernel = device.kernel(&Source::new("k.cu", text), "k").block(1).build().unwrap();
    assert_fails(unsafe { kernel.launch(1, numbers.alias()) }, matog::ErrorKind::Compile, &["`&mut`"]);
}

fn a_wrong_slice_is_refused(target: Target) {
    let device = target.device();
    let mut x = device.zeroed::<f32>("x", 12).unwrap();
    assert_fails(x.slice(4..13), Invalid, &["array `x`", "4..13 is outside its 12"]);
    assert_fails(x.slice(4..).unwrap().slice(..9), Invalid, &["0..9 is outside its 8"]);
    assert_fails(x.split_at_mut(13), Invalid, &["outside"]);
    assert_fails(device.zeroed_nd::<f32>("y", &[2, 2]).unwrap().slice(..), Invalid, &["2 dimensions"]);
    let source = Source::new("k.cu", "__global__ void k(float4* x) { *x = make_float4(1, 2, 3, 4); }");
    let kernel = device.kernel(&source, "k").block(1).build().unwrap();
    unsafe { kernel.launch(1, x.slice_mut(4..).unwrap()) }.unwrap();
    assert_eq!(x.read(3..9).unwrap(), [0.0, 1.0, 2.0, 3.0, 4.0, 0.0]);
    // A fault on a GPU would take the other tests with it.
    if !matches!(target, Target::Cuda | Target::Sim | Target::Hip) {
        assert_fails(unsafe { kernel.launch(1, x.slice_mut(1..).unwrap()) }, Fault, &["whole vector"]);
    }
}
