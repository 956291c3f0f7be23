//! A planted fault of each kind that the simulator catches. Where it can, a case first does the nearest right thing.

use cudarc::driver::result;
use cudarc::driver::sys::CUresult::{self, *};

use crate::cases;
use crate::gpu::{self, Gpu, assert_code};

cases![
    a_store_past_the_end says ["kernel `k`", "`st.global", "lane 8", "offset 256 are outside an allocation of 256"],
    a_load_before_the_start says ["offset -4 are outside an allocation"],
    a_null_pointer says ["address 0x0 is in no allocation"],
    a_misaligned_vector says ["misaligned for 16 bytes"],
    a_stray_shared_access says ["outside a shared variable of 32 bytes"],
    too_little_dynamic_shared_memory says ["outside a shared variable of 4 bytes"],
    a_stray_local_access says ["outside a thread's local memory"],
    a_store_to_constant_memory says ["is in constant memory"],
    a_divergent_barrier says ["a divergent barrier"],
    a_shuffle_that_lanes_never_reach says ["a divergent warp operation"],
    a_lane_outside_its_own_mask says ["lane 16 is not in its own mask"],
    a_failed_assertion says ["an assertion failed"],
    a_trap says ["trapped"],
    a_buffer_freed_under_a_queued_kernel says ["an allocation that was freed"],
    a_buffer_freed_under_a_queued_transfer says ["a queued transfer", "freed"],
    a_module_unloaded_under_a_queued_kernel says ["unloaded before it ran"],
    wrong_ranges_and_handles says ["outside an allocation", "overlap", "no live allocation", "no live event", "no live stream"],
    a_call_with_no_context says ["cuInit has not", "no context is current", "context was released"],
    a_launch_past_its_bounds says ["bound of 64 threads", "a grid of [1, 65536, 1]", "a block of [1, 1, 65]", "49153 bytes"],
    a_block_that_needs_too_many_registers says ["more registers"],
    an_unknown_instruction says ["`pmevent`", "`min.NaN.f32`", "`fib` recursively"],
    fresh_memory_holds_junk,
];

/// A kernel over 64 integers and a number, which runs with `right` and faults with `wrong`.
fn faults(body: &str, right: i32, wrong: i32, code: CUresult) {
    let gpu = Gpu::open();
    let kernel = gpu.kernel(&format!("__global__ void k(int* p, int n) {{ int t = threadIdx.x; {body} }}"));
    let array = gpu.array(&[0_i32; 64]);
    let launch = |n: i32| gpu.launch_shaped(kernel, [1; 3], [64, 1, 1], 4, &[array, n as u64]);
    launch(right).unwrap();
    gpu.wait().unwrap();
    launch(wrong).unwrap();
    assert_code(gpu.wait(), code);
    // The context stays lost.
    assert_code(launch(right), code);
}

fn a_store_past_the_end() {
    faults("if (t < 9) p[t + n] = 1;", 55, 56, CUDA_ERROR_ILLEGAL_ADDRESS);
}

fn a_load_before_the_start() {
    faults("p[1] = p[n];", 0, -1, CUDA_ERROR_ILLEGAL_ADDRESS);
}

fn a_null_pointer() {
    faults("*(int*)((long long)p * n) = 1;", 1, 0, CUDA_ERROR_ILLEGAL_ADDRESS);
}

fn a_misaligned_vector() {
    faults("((int4*)p)[8] = *(int4*)(p + n);", 4, 2, CUDA_ERROR_MISALIGNED_ADDRESS);
}

fn a_stray_shared_access() {
    let body = "__shared__ int a[8], b[8]; a[t % 8] = b[t % 8] = t; __syncthreads(); p[t] = a[n] + b[t % 7];";
    faults(body, 7, 8, CUDA_ERROR_ILLEGAL_ADDRESS);
}

fn too_little_dynamic_shared_memory() {
    faults("extern __shared__ int s[]; s[n] = 1;", 0, 1, CUDA_ERROR_ILLEGAL_ADDRESS);
}

fn a_stray_local_access() {
    faults("int own[16] = {}; own[t % 16] = 1; p[t] = own[n];", 15, 16, CUDA_ERROR_ILLEGAL_ADDRESS);
}

fn a_store_to_constant_memory() {
    let gpu = Gpu::open();
    let module = gpu.module("__constant__ int c; __global__ void k(int* p) { *p = c + 1; }").unwrap();
    let constant = unsafe { result::module::get_global(module, c"c".into()) }.unwrap().0;
    gpu.launch(gpu::function(module), 1, 1, &[constant]).unwrap();
    assert_code(gpu.wait(), CUDA_ERROR_ILLEGAL_ADDRESS);
}

fn a_divergent_barrier() {
    let body = "if (t < n) { p[t] = 1; __syncthreads(); atomicAdd(p, 1); }
                else { atomicOr(p + t, 2); __syncthreads(); p[t] = 3; }";
    faults(body, 64, 32, CUDA_ERROR_ILLEGAL_INSTRUCTION);
}

fn a_shuffle_that_lanes_never_reach() {
    let body = "if (t < n) p[t] = __shfl_sync(~0u, t, 0); __syncthreads();";
    faults(body, 32, 16, CUDA_ERROR_ILLEGAL_INSTRUCTION);
}

fn a_lane_outside_its_own_mask() {
    faults("p[t] = __any_sync(n, t);", -1, 0xffff, CUDA_ERROR_ILLEGAL_INSTRUCTION);
}

fn a_failed_assertion() {
    faults("assert(t != n);", 64, 63, CUDA_ERROR_ASSERT);
}

fn a_trap() {
    faults("if (t == n) __trap();", 64, 63, CUDA_ERROR_LAUNCH_FAILED);
}

const STORE: &str = "__global__ void k(int* p) { *p = 1; }";

fn a_buffer_freed_under_a_queued_kernel() {
    let gpu = Gpu::open();
    let array = gpu.array(&[0_i32]);
    gpu.launch(gpu.kernel(STORE), 1, 1, &[array]).unwrap();
    unsafe { result::free_sync(array) }.unwrap();
    // A new allocation of the same size must not take its place.
    unsafe { result::malloc_sync(4) }.unwrap();
    assert_code(gpu.wait(), CUDA_ERROR_ILLEGAL_ADDRESS);
}

fn a_buffer_freed_under_a_queued_transfer() {
    let gpu = Gpu::open();
    let array = gpu.array(&[0_i32]);
    unsafe { result::memset_d8_async(array, 0, 4, gpu.stream) }.unwrap();
    unsafe { result::free_sync(array) }.unwrap();
    assert_code(gpu.wait(), CUDA_ERROR_ILLEGAL_ADDRESS);
}

fn a_module_unloaded_under_a_queued_kernel() {
    let gpu = Gpu::open();
    let module = gpu.module(STORE).unwrap();
    gpu.launch(gpu::function(module), 1, 1, &[gpu.array(&[0_i32])]).unwrap();
    unsafe { result::module::unload(module) }.unwrap();
    assert_code(gpu.wait(), CUDA_ERROR_LAUNCH_FAILED);
}

fn wrong_ranges_and_handles() {
    let gpu = Gpu::open();
    let array = gpu.array(&[0_u8; 8]);
    let event = gpu.record();
    unsafe {
        assert_code(result::memcpy_htod_async(array, &[0_u8; 9], gpu.stream), CUDA_ERROR_INVALID_VALUE);
        result::memcpy_dtod_async(array + 4, array, 4, gpu.stream).unwrap();
        assert_code(result::memcpy_dtod_async(array + 3, array, 4, gpu.stream), CUDA_ERROR_INVALID_VALUE);
        gpu.wait().unwrap();
        result::free_sync(array).unwrap();
        assert_code(result::free_sync(array), CUDA_ERROR_INVALID_VALUE);
        assert_code(result::malloc_sync(1 << 40), CUDA_ERROR_OUT_OF_MEMORY);
        result::event::destroy(event).unwrap();
        assert_code(result::event::query(event), CUDA_ERROR_INVALID_HANDLE);
        result::stream::destroy(gpu.stream).unwrap();
    }
    assert_code(gpu.wait(), CUDA_ERROR_INVALID_HANDLE);
}

fn a_call_with_no_context() {
    let allocate = || unsafe { result::malloc_sync(4) };
    assert_code(allocate(), CUDA_ERROR_NOT_INITIALIZED);
    Gpu::open();
    allocate().unwrap();
    assert_code(std::thread::spawn(allocate).join().unwrap(), CUDA_ERROR_INVALID_CONTEXT);
    unsafe { result::primary_ctx::release(0) }.unwrap();
    assert_code(allocate(), CUDA_ERROR_CONTEXT_IS_DESTROYED);
}

fn a_launch_past_its_bounds() {
    let gpu = Gpu::open();
    let kernel = gpu.kernel("__global__ void __launch_bounds__(64) k() {}");
    gpu.launch_shaped(kernel, [1, 65535, 1], [1, 1, 64], 49152, &[]).unwrap();
    for (blocks, threads, shared_bytes) in [
        ([1, 1, 1], [13, 5, 1], 0),
        ([1, 65536, 1], [1, 1, 1], 0),
        ([0, 1, 1], [1, 1, 1], 0),
        ([1, 1, 1], [1, 1, 65], 0),
        ([1, 1, 1], [1, 1, 1], 49153),
    ] {
        assert_code(gpu.launch_shaped(kernel, blocks, threads, shared_bytes, &[]), CUDA_ERROR_INVALID_VALUE);
    }
}

fn a_block_that_needs_too_many_registers() {
    let gpu = Gpu::open();
    // 80 values are live at once, and 1024 threads can have only 64 registers each.
    let kernel = gpu.kernel(
        "__global__ void k(volatile int* p) {
            int values[80];
            _Pragma(\"unroll\") for (int i = 0; i < 80; ++i) values[i] = p[i];
            _Pragma(\"unroll\") for (int i = 0; i < 80; ++i) p[i] = values[79 - i];
        }",
    );
    let array = gpu.array(&[0_i32; 80]);
    gpu.launch(kernel, 1, 512, &[array]).unwrap();
    assert_code(gpu.launch(kernel, 1, 1024, &[array]), CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES);
}

fn an_unknown_instruction() {
    let gpu = Gpu::open();
    for source in [
        "__global__ void k() { asm volatile(\"pmevent 1;\"); }",
        "__global__ void k(float* p) { asm(\"min.NaN.f32 %0, %1, %2;\" : \"=f\"(p[0]) : \"f\"(p[1]), \"f\"(p[2])); }",
        "extern \"C\" __noinline__ int fib(int n) { return n < 2 ? n : fib(n - 1) + fib(n - 2); }
         __global__ void k(int* p) { *p = fib(*p); }",
    ] {
        assert_code(gpu.module(source), CUDA_ERROR_INVALID_PTX);
    }
}

fn fresh_memory_holds_junk() {
    let gpu = Gpu::open();
    let fresh = unsafe { result::malloc_sync(64) }.unwrap();
    assert!(!gpu.read::<u8>(fresh, 64).contains(&0));
    let kernel =
        gpu.kernel("__global__ void k(int* p) { volatile __shared__ int s; p[blockIdx.x] = s; s = 0; }");
    let seen = gpu.array(&[0_i32; 4]);
    gpu.launch(kernel, 4, 1, &[seen]).unwrap();
    assert!(!gpu.read::<i32>(seen, 4).contains(&0));
}
