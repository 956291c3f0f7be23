//! The headers that a kernel may include: matog's stand-ins, NVIDIA's libraries, and glm.

use std::cell::RefCell;
use std::path::Path;

use half::f16;
use matog::ErrorKind;
use matog_runtime::__testing::{Unit, check_kernel};

use crate::*;

cases![
    the_standard_headers_are_the_same_everywhere,
    the_device_built_ins_give_cudas_answers,
    a_header_for_another_target_is_not_missed,
    what_only_a_stand_in_takes_still_works,
    nvidia_pairs_of_halves_work,
    nvidia_cub_works_in_every_variant_or_is_refused,
    nvidia_random_numbers_and_atomics_work_or_are_refused,
    nvidia_matrix_operations_compile_or_are_refused,
    glm_works_on_arrays_of_three_floats,
];

/// Whether a case needs files that this machine lacks, and that `required` does not name.
pub(crate) fn lacks_files(target: Target, case: &str, required: &str) -> bool {
    if case.starts_with("libraries::glm") {
        return !required.contains("glm") && !Path::new("/usr/include/glm/glm.hpp").exists();
    }
    let library_path = std::env::var_os("LD_LIBRARY_PATH").unwrap_or_default();
    let has_headers = |directory: &Path| directory.join("../include/curand_kernel.h").exists();
    case.starts_with("libraries::nvidia")
        && is_cuda(target)
        && !required.contains("headers")
        && !std::env::split_paths(&library_path).any(|directory| has_headers(&directory))
}

fn is_cuda(target: Target) -> bool {
    matches!(target, Target::Cuda | Target::Sim)
}

fn kernel_of(device: &Device, text: &str, block: usize) -> Kernel {
    device.kernel(&Source::new("k.cu", text), "k").block(block).build().unwrap()
}

/// The PTX of the kernel `k`, which is not loaded.
fn ptx_of(device: &Device, text: &str) -> String {
    let driver = device.driver();
    let ptx = RefCell::new(String::new());
    let compile = |unit: &Unit| driver.compiler()?.assembly(unit).map(|text| ptx.replace(text).into_bytes());
    check_kernel(&Source::new("k.cu", text), "k", driver.properties(), &compile).unwrap();
    ptx.into_inner()
}

/// Runs one thread, which is given 3 as `n` and `x`, and fails on the first of the conditions that does not hold.
#[track_caller]
fn assert_all(target: Target, start: &str, statements: &str, conditions: &[&str]) {
    let checks = conditions.iter().enumerate().map(|(at, condition)| format!("holds[{at}] = {condition};\n"));
    let checks = String::from_iter(checks);
    let text =
        format!("{start}\n__global__ void k(bool* holds, int n, float x) {{\n{statements}\n{checks}}}");
    let device = target.device();
    let mut holds = device.zeroed::<bool>("holds", conditions.len()).unwrap();
    unsafe { kernel_of(&device, &text, 1).launch(1, (&mut holds, 3, 3.0_f32)) }.unwrap();
    for (condition, holds) in conditions.iter().zip(holds.to_vec().unwrap()) {
        assert!(holds, "{condition}");
    }
}

fn the_standard_headers_are_the_same_everywhere(target: Target) {
    let start = "#define T short
        #include <algorithm>
        #include <array>
        #include <cuda.h>
        #include <cuda/std/limits>
        #include <numeric>
        struct S { char a; T b[2]; };";
    let statements = "std::array<int, 3> all{n, 1, 2};
        auto [first, second, third] = all;
        auto [low, high] = std::make_pair(std::min({n, 2, 7}), std::move(x));";
    let conditions = [
        "INT16_MAX - INT8_MAX + UINT64_C(1) == 32641 && INT64_MIN < 0 && UINT_LEAST16_MAX == 65535",
        "offsetof(S, b) == 2 && CUDA_VERSION >= 12000 && sizeof(CUdeviceptr) == 8",
        "make_cudaExtent(1, 2, n).depth == 3 && sizeof(cudaPitchedPtr) == 32",
        "first == 3 && third == 2 && low == 2 && high == 3",
        "std::accumulate(all.begin(), all.end(), 0) == 6 && *std::min_element(all.begin(), all.end()) == 1",
        "std::lower_bound(all.begin() + 1, all.end(), 2) == &all[2]",
        "std::numeric_limits<T>::lowest() == -32768 && std::numeric_limits<float>::digits == 24",
        "cuda::std::numeric_limits<double>::infinity() > DBL_MAX && std::fpclassify(x) == FP_NORMAL",
        "std::is_same_v<std::common_type_t<T, float>, float> && std::is_same_v<std::make_unsigned_t<T>, uint16_t>",
        "std::is_same_v<std::decay_t<const T (&)[2]>, const T*> && std::is_trivially_copyable_v<S>",
        "std::sqrt(n + 1) == 2 && fmod(x, 2.0) == 1 && std::is_same_v<decltype(std::sqrt(x)), float>",
    ];
    assert_all(target, start, statements, &conditions);
}

fn the_device_built_ins_give_cudas_answers(target: Target) {
    let start = "struct Shape { virtual __device__ int sides() = 0; virtual __device__ ~Shape() {} };
        struct Polygon : Shape { int n; __device__ Polygon(int n) : n(n) {} __device__ int sides() { return n; } };
        #if __CUDA_ARCH__ < 600
        __device__ double atomicAdd(double* sum, double value) { return (*sum += value) - value; }
        #endif";
    let statements = "alignas(Polygon) char room[sizeof(Polygon)];";
    let mut conditions = vec![
        "(new (room) Polygon(n))->n == 3",
        "__fdiv_ru(1, x) > __fdiv_rd(1, x) && __fdiv_rz(-1, x) == -__fdiv_rd(1, x) && 1 / x == __fdiv_ru(1, x)",
        "__int2float_rz(0x7fffff00 + 80 * n) == 0x7fffff80",
        "__hiloint2double(__double2hiint(x), __double2loint(x)) == 3",
        "__rhadd(n, 4) == 4 && __funnelshift_rc(1, 2, 20 * n) == 2",
    ];
    // The simulator has no heap, no clock and no packed arithmetic.
    if target != Target::Sim {
        conditions.extend([
            "[&] { Shape* shape = new Polygon(n); int sides = shape->sides(); delete shape; return sides; }() == 3",
            "[&] { auto sum = (double*)malloc(8); *sum = 1; atomicAdd(sum, x); x = *sum; free(sum); return x; }() == 4",
            "[] { long long before = clock64(); clock_t now = clock(); return clock64() >= before; }()",
        ]);
    }
    if matches!(target, Target::Host | Target::Cuda) {
        conditions.extend([
            "__vaddus4(0x01fe0000 + n, 0x01050001) == 0x02ff0004 && __vsadu4(0x0100 + n, 0x0501) == 6",
            "__vcmpgts2(0xffff0000 + n, 1) == 0xffff && __dp4a(0xff00 + n, 0x0202, 10) == 14",
        ]);
    }
    assert_all(target, start, statements, &conditions);
}

fn a_header_for_another_target_is_not_missed(target: Target) {
    let start = "#if __CUDA_ARCH__ >= 9000
        #include <cuda/of_the_future>
        __device__ int twice(int n) { return cuda::twice(n); }
        #else
        __device__ int twice(int n) { return 2 * n; }
        #endif";
    assert_all(target, start, "", &["twice(n) == 6"]);
    if is_cuda(target) {
        let device = target.device();
        let text = "#include <cuda/of_the_future>\n__global__ void k(int n) { cuda::twice(n); }";
        let advice = ["<cuda/of_the_future> was not found", "CUDA_HOME", "nvidia-cuda-cccl", "k.cu:2"];
        assert_fails(kernel_of(&device, text, 1).compile(1, 1), ErrorKind::Compile, &advice);
    }
}

fn what_only_a_stand_in_takes_still_works(target: Target) {
    // With NVIDIA's `__half`, this product is ambiguous.
    assert_all(target, "#include <cuda_fp16.h>", "", &["half(x) * 0.5f == 1.5f"]);
}

fn nvidia_pairs_of_halves_work(target: Target) {
    #[derive(GpuArray, Clone, Copy, Debug, PartialEq)]
    struct Sample {
        left: f16,
        right: f16,
    }
    let text = "#include <cuda_fp16.h>
        #include <stdint.h>
        __global__ void k(matog::Array<Sample> auto samples, half gain) {
            const int64_t i = matog::index();
            half2 both = __halves2half2(samples[i].left, samples[i].right);
            both = __hfma2(both, __half2half2(gain), __floats2half2_rn(1, 2));
            samples[i].left = __high2half(both);
            samples[i].right = __low2half(both);
        }";
    let sample = |left: f32, right: f32| Sample { left: f16::from_f32(left), right: f16::from_f32(right) };
    let device = target.device();
    if target == Target::Sim {
        // The simulator has no arithmetic on pairs.
        let text = format!("#include <cuda_fp16.h>\nstruct Sample {{ half left, right; }};\n{text}");
        let plain = text.replace("matog::Array<Sample> auto", "Sample*");
        return assert!(ptx_of(&device, &plain).contains("fma.rn.f16x2"));
    }
    let mut samples = device.array("samples", &[sample(1.0, 2.0), sample(-3.0, 0.5)]).unwrap();
    unsafe { kernel_of(&device, text, 2).launch(2, (&mut samples, f16::from_f32(3.0))) }.unwrap();
    assert_eq!(samples.to_vec().unwrap(), [sample(8.0, 4.0), sample(3.5, -8.0)]);
}

fn nvidia_cub_works_in_every_variant_or_is_refused(target: Target) {
    let text = "#include <cub/cub.cuh>
        #include <cstdint>
        using namespace cub;
        __global__ void k(matog::Array<Particle> auto p, uint64_t* total) {
            __shared__ BlockScan<uint32_t, 64>::TempStorage for_scan;
            __shared__ BlockReduce<uint64_t, 64>::TempStorage for_sum;
            uint32_t& id = p[threadIdx.x].id;
            const uint64_t sum = BlockReduce<uint64_t, 64>(for_sum).Sum(id);
            BlockScan<uint32_t, 64>(for_scan).InclusiveSum(id, id);
            if (threadIdx.x == 0) *total = sum;
        }";
    // The second layout precompiles the headers, and the third uses them.
    let device = target.device();
    let kernel = kernel_of(&device, text, 64);
    for layout in layouts() {
        let mut array = device.array("p", &particles(64)).unwrap();
        array.pin(&layout).unwrap();
        let mut total = device.zeroed::<u64>("total", 1).unwrap();
        let outcome = unsafe { kernel.launch(64, (&mut array, &mut total)) };
        if !is_cuda(target) {
            return assert_fails(outcome, ErrorKind::Unsupported, &["<cub/cub.cuh>", "k.cu:3"]);
        }
        outcome.unwrap();
        let ids = Vec::from_iter(array.to_vec().unwrap().iter().map(|particle| particle.id));
        assert_eq!(ids, Vec::from_iter((0..64).map(|i| i * (i + 1) / 2)));
        assert_eq!(total.to_vec().unwrap(), [2016]);
    }
}

fn nvidia_random_numbers_and_atomics_work_or_are_refused(target: Target) {
    let text = "#include <cooperative_groups.h>
        #include <cuda/atomic>
        #include <curand_kernel.h>
        __global__ void k(unsigned* out) {
            curandStatePhilox4_32_10_t state;
            curand_init(0, 0, 0, &state);
            const unsigned rank = cooperative_groups::this_grid().thread_rank();
            if (rank == 0) out[0] = curand(&state);
            cuda::atomic_ref<unsigned, cuda::thread_scope_device>(out[1]).fetch_add(rank, cuda::memory_order_relaxed);
        }";
    let device = target.device();
    let mut out = device.zeroed::<u32>("out", 2).unwrap();
    let outcome = unsafe { kernel_of(&device, text, 32).launch(64, &mut out) };
    if !is_cuda(target) {
        return assert_fails(outcome, ErrorKind::Unsupported, &["<curand_kernel.h>", "k.cu:5"]);
    }
    outcome.unwrap();
    // The first is the known answer of Philox for a key and a counter of zero.
    assert_eq!(out.to_vec().unwrap(), [0x6627_e8d5, 2016]);
}

fn nvidia_matrix_operations_compile_or_are_refused(target: Target) {
    let text = "#include <mma.h>
        using namespace nvcuda;
        __global__ void k(const half* a, float* out) {
            wmma::fragment<wmma::matrix_a, 16, 16, 16, half, wmma::row_major> left;
            wmma::fragment<wmma::matrix_b, 16, 16, 16, half, wmma::row_major> right;
            wmma::fragment<wmma::accumulator, 16, 16, 16, float> sum;
            wmma::load_matrix_sync(left, a, 16);
            wmma::load_matrix_sync(right, a, 16);
            wmma::fill_fragment(sum, 0.0f);
            wmma::mma_sync(sum, left, right, sum);
            wmma::store_matrix_sync(out, sum, 16, wmma::mem_row_major);
        }";
    let device = target.device();
    let ones = device.array("a", &[f16::ONE; 256]).unwrap();
    let mut out = device.zeroed::<f32>("out", 256).unwrap();
    let kernel = kernel_of(&device, text, 32);
    match target {
        Target::Cuda => {
            unsafe { kernel.launch(32, (&ones, &mut out)) }.unwrap();
            assert_eq!(out.to_vec().unwrap(), [16.0; 256]);
        }
        // The simulator has no tensor cores, and refuses to load such code.
        Target::Sim => assert!(ptx_of(&device, text).contains("wmma.mma.sync")),
        _ => assert_fails(kernel.compile(32, (&ones, &mut out)), ErrorKind::Unsupported, &["<mma.h>"]),
    }
}

fn glm_works_on_arrays_of_three_floats(target: Target) {
    let text = "#include <glm/glm.hpp>
        #include <glm/gtc/quaternion.hpp>
        #include <glm/gtc/type_ptr.hpp>
        __global__ void k(glm::vec3* points, const float* shift) {
            glm::vec3& point = points[threadIdx.x];
            const glm::quat half_turn(0, 0, 0, 1);
            const glm::mat3 doubling = glm::inverse(glm::mat3(0.5f));
            point = doubling * (half_turn * point) + glm::normalize(glm::make_vec3(shift));
            glm::value_ptr(point)[2] += glm::dot(point, glm::vec3(1, 0, 0));
        }";
    let device = target.device();
    let shift = device.array("shift", &[0.0_f32, 4.0, 0.0]).unwrap();
    let plain = Source::new("k.cu", text).include_dir("/usr/include");
    for source in [plain.clone(), plain.define("GLM_FORCE_CUDA", 1)] {
        let kernel = device.kernel(&source, "k").block(2).build().unwrap();
        let mut points = device.array("points", &[[1.0_f32, 2.0, 3.0], [-4.0, 0.0, 1.0]]).unwrap();
        unsafe { kernel.launch(2, (&mut points, &shift)) }.unwrap();
        assert_eq!(points.to_vec().unwrap(), [[-2.0, -3.0, 4.0], [8.0, 1.0, 10.0]]);
    }
}
