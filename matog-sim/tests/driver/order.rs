//! Work runs late, and in any order that streams and events allow.

use std::collections::BTreeSet;

use cudarc::driver::result;
use cudarc::driver::sys::CUevent_wait_flags::CU_EVENT_WAIT_DEFAULT;
use cudarc::driver::sys::CUresult::CUDA_ERROR_NOT_READY;

use crate::cases;
use crate::gpu::{Gpu, assert_code};

cases![
    an_event_passes_only_when_something_waits,
    an_upload_takes_its_bytes_at_once,
    streams_interleave_unless_an_event_orders_them,
    the_legacy_stream_orders_only_blocking_streams,
    blocks_and_warps_run_out_of_order,
];

/// Appends a digit to a number.
const APPEND: &str = "__global__ void k(int* number, int digit) { *number = *number * 10 + digit; }";

fn an_event_passes_only_when_something_waits() {
    let gpu = Gpu::open();
    let first = gpu.record();
    let second = gpu.record();
    let third = gpu.record();
    unsafe {
        assert_code(result::event::query(first), CUDA_ERROR_NOT_READY);
        result::event::synchronize(second).unwrap();
        result::event::query(first).unwrap();
        assert_code(result::event::query(third), CUDA_ERROR_NOT_READY);
        // Polling counts as waiting.
        result::event::query(third).unwrap();
    }
}

fn an_upload_takes_its_bytes_at_once() {
    let gpu = Gpu::open();
    let array = gpu.array(&[0_i32]);
    let mut staged = [1];
    unsafe { result::memcpy_htod_async(array, &staged, gpu.stream) }.unwrap();
    *std::hint::black_box(&mut staged) = [2];
    assert_eq!(gpu.read::<i32>(array, 1), [1]);
}

/// The distinct numbers that result when one stream appends 1 and 2, and then another appends 3.
fn outcomes(first: Gpu, second: Gpu, between: impl Fn()) -> Vec<i32> {
    let kernel = first.kernel(APPEND);
    let outcome = |_| {
        let number = first.array(&[0_i32]);
        first.launch(kernel, 1, 1, &[number, 1]).unwrap();
        first.launch(kernel, 1, 1, &[number, 2]).unwrap();
        between();
        second.launch(kernel, 1, 1, &[number, 3]).unwrap();
        result::ctx::synchronize().unwrap();
        first.read::<i32>(number, 1)[0]
    };
    Vec::from_iter(BTreeSet::from_iter((0..50).map(outcome)))
}

fn streams_interleave_unless_an_event_orders_them() {
    let first = Gpu::open();
    let second = Gpu::open();
    assert_eq!(outcomes(first, second, || {}), [123, 132, 312]);
    let order = || {
        unsafe { result::stream::wait_event(second.stream, first.record(), CU_EVENT_WAIT_DEFAULT) }.unwrap()
    };
    assert_eq!(outcomes(first, second, order), [123]);
}

fn the_legacy_stream_orders_only_blocking_streams() {
    let non_blocking = Gpu::open();
    let blocking = Gpu { stream: result::stream::create(result::stream::StreamKind::Default).unwrap() };
    let legacy = Gpu { stream: std::ptr::null_mut() };
    assert_eq!(outcomes(legacy, blocking, || {}), [123]);
    assert_eq!(outcomes(blocking, legacy, || {}), [123]);
    assert_eq!(outcomes(legacy, non_blocking, || {}), [123, 132, 312]);
}

fn blocks_and_warps_run_out_of_order() {
    let gpu = Gpu::open();
    let kernel = gpu.kernel(
        "__global__ void k(int* turns, int* next) {
            if (threadIdx.x % 32 == 0) turns[blockIdx.x + threadIdx.x / 32] = atomicAdd(next, 1);
        }",
    );
    for (blocks, threads) in [(20, 32), (1, 20 * 32)] {
        let turns = gpu.array(&[0_i32; 20]);
        gpu.launch(kernel, blocks, threads, &[turns, gpu.array(&[0_i32])]).unwrap();
        let mut turns = gpu.read::<i32>(turns, 20);
        assert!(!turns.is_sorted());
        turns.sort();
        assert_eq!(turns, Vec::from_iter(0..20));
    }
}
