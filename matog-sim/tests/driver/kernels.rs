//! Plain kernels with known results.

use cudarc::driver::result;

use crate::cases;
use crate::gpu::Gpu;

cases![
    every_thread_of_a_grid_runs_once,
    matrices_are_multiplied_through_shared_tiles,
    lanes_take_their_own_branches_loops_and_calls,
    vectors_local_arrays_and_narrow_values_go_through_memory,
    warps_exchange_values_in_divergent_code,
    barriers_count_and_let_threads_exit,
    atomics_lose_no_update,
    variables_start_at_their_initial_values,
];

/// Runs one block of a kernel whose only argument is its output, which starts as zeros.
fn output(source: &str, threads: u32, len: usize) -> Vec<i32> {
    let gpu = Gpu::open();
    let out = gpu.array(&vec![0_i32; len]);
    gpu.launch(gpu.kernel(source), 1, threads, &[out]).unwrap();
    gpu.read(out, len)
}

fn every_thread_of_a_grid_runs_once() {
    let gpu = Gpu::open();
    let kernel = gpu.kernel(
        "__global__ void k(int* out) {
            int block = (blockIdx.z * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x;
            int thread = (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x;
            int i = block * blockDim.x * blockDim.y * blockDim.z + thread;
            out[i] += i + 1;
        }",
    );
    let len = 30 * 105;
    let out = gpu.array(&vec![0_i32; len]);
    gpu.launch_shaped(kernel, [3, 2, 5], [7, 5, 3], 0, &[out]).unwrap();
    assert_eq!(gpu.read::<i32>(out, len), Vec::from_iter(1..=len as i32));
}

fn matrices_are_multiplied_through_shared_tiles() {
    const N: usize = 24;
    let gpu = Gpu::open();
    let kernel = gpu.kernel(
        "__global__ void k(float* c, const float* __restrict__ a, const float* b, int n) {
            __shared__ float left[8][8];
            extern __shared__ float right[];
            int x = threadIdx.x, y = threadIdx.y, row = blockIdx.y * 8 + y, column = blockIdx.x * 8 + x;
            float sum = 0;
            for (int start = 0; start < n; start += 8) {
                left[y][x] = a[row * n + start + x];
                right[y * 8 + x] = b[(start + y) * n + column];
                __syncthreads();
                for (int i = 0; i < 8; ++i) sum += left[y][i] * right[i * 8 + x];
                __syncthreads();
            }
            c[row * n + column] = sum;
        }",
    );
    let a = Vec::from_iter((0..N * N).map(|i| (i * 7 % 11) as f32 - 5.0));
    let b = Vec::from_iter((0..N * N).map(|i| (i * 5 % 13) as f32));
    let c = gpu.array(&[0_f32; N * N]);
    gpu.launch_shaped(kernel, [3, 3, 1], [8, 8, 1], 256, &[c, gpu.array(&a), gpu.array(&b), N as u64])
        .unwrap();
    let product = |i: usize| (0..N).map(|k| a[i / N * N + k] * b[k * N + i % N]).sum::<f32>();
    assert_eq!(gpu.read::<f32>(c, N * N), Vec::from_iter((0..N * N).map(product)));
}

fn lanes_take_their_own_branches_loops_and_calls() {
    let source = "
        struct Pair { int low; short high; };
        __noinline__ int collatz(int n) {
            int steps = 0;
            for (; n != 1; ++steps) n = n % 2 ? 3 * n + 1 : n / 2;
            return steps;
        }
        __noinline__ Pair both(Pair p) { return {collatz(p.low), short(-collatz(p.high))}; }
        __noinline__ int twice(int n) { return 2 * n; }
        __device__ int (*table[2])(int) = {collatz, twice};
        __global__ void k(int* out) {
            int t = threadIdx.x;
            Pair steps = both({t + 1, 27});
            out[t] = steps.low + steps.high;
            out[8 + t] = table[t % 2](t + 1);
            switch (t) {
                case 0: atomicAdd(out + 16, 5); break;
                case 1: atomicMax(out + 17, 6); break;
                case 2: atomicOr(out + 18, 7);
                case 3: atomicSub(out + 19, 8); break;
                case 4: atomicExch(out + 20, 9); break;
                case 5: atomicXor(out + 21, 10); break;
                case 6: return;
            }
            atomicAdd(out + 22, 1);
        }";
    let out = output(source, 8, 23);
    assert_eq!(out[..8], [0, 1, 7, 2, 5, 8, 16, 3].map(|steps| steps - 111));
    assert_eq!(out[8..16], [0, 4, 7, 8, 5, 12, 16, 16]);
    assert_eq!(out[16..], [5, 6, 7, -16, 9, 10, 7]);
}

fn vectors_local_arrays_and_narrow_values_go_through_memory() {
    let gpu = Gpu::open();
    let kernel = gpu.kernel(
        "__noinline__ int at(const signed char* bytes, int i) { return bytes[i]; }
        __global__ void k(int4* out, const char4* bytes, const ushort2* words) {
            int t = threadIdx.x;
            char4 b = bytes[t];
            ushort2 w = words[t];
            signed char own[4] = {b.x, b.y, b.z, b.w};
            __shared__ signed char common[4];
            common[t] = b.w;
            __syncthreads();
            out[t] = make_int4(own[3 - t], w.x + w.y, at(own, t), at(common, 3 - t));
        }",
    );
    let bytes: [i8; 16] = std::array::from_fn(|i| 5 - i as i8);
    let out = gpu.array(&[0_i32; 16]);
    gpu.launch(kernel, 1, 4, &[out, gpu.array(&bytes), gpu.array(&[65535_u16, 1, 2, 3, 40000, 40000, 0, 9])])
        .unwrap();
    let expected = [[2, 65536, 5, -10], [-1, 5, 0, -6], [-4, 80000, -5, -2], [-7, 9, -10, 2]];
    assert_eq!(gpu.read::<[i32; 4]>(out, 4), expected);
}

fn warps_exchange_values_in_divergent_code() {
    let source = "__global__ void k(int* out) {
        __shared__ int box[32];
        int t = threadIdx.x, sum = t, same;
        for (int step = 1; step < 32; step *= 2) {
            int below = __shfl_up_sync(~0u, sum, step);
            if (t >= step) sum += below;
        }
        out[t] = sum;
        if (t < 16) {
            box[t] = __shfl_xor_sync(0xffff, t, 15);
            __syncwarp();
            out[32 + t] = box[t + 16];
        } else {
            box[t] = __ballot_sync(0xffff0000, t % 4 == 0) >> 16;
            __syncwarp();
            out[32 + t] = box[t - 16];
        }
        out[64 + t] = __match_all_sync(0xffu << (t & 24), t < 12, &same) != 0 && same;
    }";
    let out = output(source, 32, 96);
    assert_eq!(out[..32], Vec::from_iter((0..32).map(|t| t * (t + 1) / 2)));
    assert_eq!(out[32..48], [0x1111; 16]);
    assert_eq!(out[48..64], Vec::from_iter((0..16).rev()));
    assert_eq!(out[64..], [[1; 8], [0; 8], [1; 8], [1; 8]].concat());
}

fn barriers_count_and_let_threads_exit() {
    let source = "__global__ void k(int* out) {
        int t = threadIdx.x;
        out[0] = __syncthreads_count(t % 3 == 0);
        out[1] = __syncthreads_and(t < 99) + 2 * __syncthreads_and(t < 100);
        out[2] = __syncthreads_or(t == 99) + 2 * __syncthreads_or(t == 100);
        if (t >= 40) return;
        if (t == 39) out[3] = 7;
        __syncthreads();
        if (t == 0) out[4] = out[3];
    }";
    assert_eq!(output(source, 100, 5), [34, 2, 1, 7, 7]);
}

fn atomics_lose_no_update() {
    let source = "__global__ void k(int* out) {
        int t = threadIdx.x;
        atomicMin(out, -t);
        atomicMax((unsigned*)out + 1, -t);
        atomicInc((unsigned*)out + 2, 6);
        atomicDec((unsigned*)out + 3, 6);
        atomicAdd((float*)out + 4, 0.5f);
        for (int old = 0, seen; (seen = atomicCAS(out + 5, old, old + t)) != old;) old = seen;
        atomicAdd((unsigned long long*)out + 3, 1ull << 31);
    }";
    assert_eq!(output(source, 100, 8), [-99, -1, 2, 5, 50_f32.to_bits() as i32, 4950, 0, 50]);
}

fn variables_start_at_their_initial_values() {
    let gpu = Gpu::open();
    let source = "
        __constant__ short weights[4] = {3, -4};
        __device__ int totals[4] = {100};
        __device__ int* last = totals + 3;
        __global__ void k() { totals[threadIdx.x] += weights[threadIdx.x]; *last = 9; }";
    let module = gpu.module(source).unwrap();
    gpu.launch(crate::gpu::function(module), 1, 3, &[]).unwrap();
    let (totals, bytes) = unsafe { result::module::get_global(module, c"totals".into()) }.unwrap();
    assert_eq!(gpu.read::<i32>(totals, bytes / 4), [103, -4, 0, 9]);
}
