//! Threads that work together: barriers, shared memory, warp operations and atomics.

use crate::*;

cases![
    a_barrier_orders_global_memory,
    raw_shared_memory_reduces_a_block,
    warps_shuffle_and_vote,
    atomics_reach_fields_in_global_and_shared_arrays,
];

fn blocked(device: &Device, text: &str, block: usize) -> matog::KernelBuilder {
    device.kernel(&Source::new("k.cu", text), "k").block(block)
}

/// With `__restrict__` on `a`, NVRTC would drop the second load.
fn a_barrier_orders_global_memory(target: Target) {
    let device = target.device();
    let text = "#define WAIT __syncthreads()
        __global__ void k(matog::Array<int> auto a, int* out) {
            int t = threadIdx.x, v = a[t];
            WAIT;
            a[t + 1] = v + 1;
            WAIT;
            out[t] = a[t];
        }";
    let mut a = device.zeroed::<i32>("a", 65).unwrap();
    let mut out = device.zeroed::<i32>("out", 64).unwrap();
    unsafe { blocked(&device, text, 64).build().unwrap().launch(64, (&mut a, &mut out)) }.unwrap();
    assert_eq!(out.to_vec().unwrap(), [&[0][..], &[1; 63]].concat());
}

fn raw_shared_memory_reduces_a_block(target: Target) {
    let device = target.device();
    let text = "__global__ void k(const int* in, int* sums, int* odd) {
        extern __shared__ int part[];
        __shared__ int first;
        int t = threadIdx.x;
        part[t] = in[matog::index()];
        if (t == 0) first = part[0];
        int count = __syncthreads_count(part[t] % 2);
        for (int half = blockDim.x / 2; half > 0; half /= 2) {
            if (t < half) part[t] += part[t + half];
            __syncthreads();
        }
        if (t == 5) sums[blockIdx.x] = part[0] - first, odd[blockIdx.x] = count;
    }";
    let kernel = blocked(&device, text, 128).shared_bytes("4 * blockDim.x").build().unwrap();
    let values = Vec::from_iter((0..128 * 9).map(|i| i * i % 101));
    let input = device.array("in", &values).unwrap();
    let [mut sums, mut odd] = [(); 2].map(|()| device.zeroed::<i32>("out", 9).unwrap());
    unsafe { kernel.launch(values.len(), (&input, &mut sums, &mut odd)) }.unwrap();
    assert_eq!(
        sums.to_vec().unwrap(),
        Vec::from_iter(values.chunks(128).map(|c| c[1..].iter().sum::<i32>()))
    );
    assert_eq!(
        odd.to_vec().unwrap(),
        Vec::from_iter(values.chunks(128).map(|c| c.iter().map(|v| v % 2).sum::<i32>()))
    );
}

fn warps_shuffle_and_vote(target: Target) {
    let device = target.device();
    let text = "__global__ void k(matog::Array<unsigned, 2> auto out) {
        unsigned t = threadIdx.x, all = ~0u;
        out(t, 0) = __shfl_sync(all, t, 3, 8);
        out(t, 1) = __shfl_up_sync(all, t, 2);
        out(t, 2) = __shfl_down_sync(all, double(t), 5, 16);
        out(t, 3) = __shfl_xor_sync(all, t, 1);
        unsigned thirds = __ballot_sync(all, t % 3 == 0);
        out(t, 4) = thirds;
        out(t, 5) = __any_sync(all, t == 40) + 2 * __all_sync(all, t < 40);
        out(t, 6) = t % 3 == 0 ? __reduce_add_sync(thirds, t) : 0;
        out(t, 7) = __match_any_sync(all, t / 4);
    }";
    let mut out = device.zeroed_nd::<u32>("out", &[64, 8]).unwrap();
    unsafe { blocked(&device, text, 64).build().unwrap().launch(64, &mut out) }.unwrap();
    for (t, row) in (0_u32..).zip(out.to_vec().unwrap().chunks(8)) {
        let thirds = || (t / 32 * 32..t / 32 * 32 + 32).filter(|other| other % 3 == 0);
        let expected = [
            t / 8 * 8 + 3,
            if t % 32 >= 2 { t - 2 } else { t },
            if t % 16 < 11 { t + 5 } else { t },
            t ^ 1,
            thirds().map(|other| 1 << (other % 32)).sum(),
            if t < 32 { 2 } else { 1 },
            if t % 3 == 0 { thirds().sum() } else { 0 },
            15 << (t % 32 / 4 * 4),
        ];
        assert_eq!(row, expected, "thread {t}");
    }
}

fn atomics_reach_fields_in_global_and_shared_arrays(target: Target) {
    #[derive(GpuArray, Clone, Copy, Debug, PartialEq)]
    struct Bin {
        count: u32,
        sum: f32,
        wide: [f64; 2],
        most: i32,
        bits: u64,
    }
    let device = target.device();
    let text = "__global__ void k(matog::Array<Bin> auto bins) {
        __shared__ matog::Shared<Bin, 4> local;
        int i = matog::index(), b = i % 4;
        if (threadIdx.x < 4) local[b] = Bin{};
        __syncthreads();
        atomicAdd(&local[b].count, 1);
        atomicAdd(&local[b].sum, 0.5f);
        atomicAdd(&bins[b].wide[i / 4 % 2], 2.0);
        atomicMax(&bins[b].most, i);
        atomicOr(&bins[b].bits, 1ull << i % 64);
        __syncthreads();
        if (threadIdx.x < 4) atomicAdd(&bins[b].count, local[b].count), atomicAdd(&bins[b].sum, local[b].sum);
    }";
    let kernel = blocked(&device, text, 64).build().unwrap();
    let bin = |b: i32| Bin {
        count: 1600,
        sum: 800.0,
        wide: [1600.0; 2],
        most: 6396 + b,
        bits: 0x1111_1111_1111_1111 << b,
    };
    for layout in layouts() {
        let mut bins = device.zeroed::<Bin>("bins", 4).unwrap();
        bins.convert(&layout).unwrap();
        unsafe { kernel.launch(6400, &mut bins) }.unwrap();
        assert_eq!(bins.to_vec().unwrap(), [0, 1, 2, 3].map(bin), "{layout}");
    }
}
