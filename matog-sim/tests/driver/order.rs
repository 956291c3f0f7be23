//! Work runs late, and in any order that streams and events allow.

use std::collections::BTreeSet;

use cudarc::driver::sys::CUresult::CUDA_ERROR_NOT_READY;
use cudarc::driver::{result, sys};

use crate::cases;
use crate::controls::{seed, work_of};
use crate::gpu::{Gpu, assert_code};

cases![
    an_event_passes_only_when_something_waits,
    the_sixteenth_query_counts_as_waiting,
    an_upload_takes_its_bytes_at_once,
    some_seeds_run_only_what_is_awaited_and_some_all_else_first,
    a_full_stream_runs_its_oldest_work,
    streams_interleave_unless_an_event_orders_them,
    the_legacy_stream_orders_only_blocking_streams,
    blocks_and_warps_run_out_of_order,
];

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
        // The second query of an event with timing counts as waiting.
        result::event::query(third).unwrap();
    }
}

fn the_sixteenth_query_counts_as_waiting() {
    let gpu = Gpu::open();
    let array = gpu.array(&[0_u8]);
    let event = result::event::create(sys::CUevent_flags::CU_EVENT_DISABLE_TIMING).unwrap();
    let query_event = || unsafe { result::event::query(event) };
    let query_stream = || unsafe { sys::cuStreamQuery(gpu.stream) }.result();
    for query in [&query_event as &dyn Fn() -> _, &query_stream, &query_event, &query_stream] {
        query().unwrap();
        gpu.memset(array, 1, 1).unwrap();
        unsafe { result::event::record(event, gpu.stream) }.unwrap();
        let early = work_of(|| (0..15).for_each(|_| assert_code(query(), CUDA_ERROR_NOT_READY)));
        assert_eq!(early.len(), 0);
        assert_eq!(work_of(|| query().unwrap()).len(), 1);
    }
}

fn some_seeds_run_only_what_is_awaited_and_some_all_else_first() {
    let awaited = Gpu::open();
    let other = awaited.another_stream();
    let arrays = [awaited.array(&[0_u8; 2]), awaited.array(&[0_u8; 2])];
    for (number, sizes) in [(1, &[1][..]), (2, &[2, 2, 2, 1]), (4, &[1]), (5, &[2, 2, 2, 1])] {
        seed(number);
        awaited.memset(arrays[0], 0, 1).unwrap();
        (0..3).for_each(|_| other.memset(arrays[1], 0, 2).unwrap());
        let work = work_of(|| awaited.wait().unwrap());
        assert_eq!(Vec::from_iter(work.iter().map(|work| work.bytes)), sizes);
        other.wait().unwrap();
    }
}

fn a_full_stream_runs_its_oldest_work() {
    let gpu = Gpu::open();
    let array = gpu.array(&[0_u8]);
    assert_eq!(work_of(|| (0..1030).for_each(|_| gpu.memset(array, 0, 1).unwrap())).len(), 5);
}

fn an_upload_takes_its_bytes_at_once() {
    let gpu = Gpu::open();
    let array = gpu.array(&[0_i32]);
    let mut staged = [1];
    unsafe { result::memcpy_htod_async(array, &staged, gpu.stream) }.unwrap();
    *std::hint::black_box(&mut staged) = [2];
    assert_eq!(gpu.read::<i32>(array, 1), [1]);
}

/// The distinct orders, as digits, when one stream sets 1 and 2 bytes, and then another sets 3.
fn outcomes(first: Gpu, second: Gpu, between: impl Fn()) -> Vec<u64> {
    let arrays = [first.array(&[0_u8; 3]), first.array(&[0_u8; 3])];
    let program = || {
        first.memset(arrays[0], 0, 1).unwrap();
        first.memset(arrays[0], 0, 2).unwrap();
        between();
        second.memset(arrays[1], 0, 3).unwrap();
        result::ctx::synchronize().unwrap();
    };
    let outcome = |_| work_of(program).iter().fold(0, |digits, work| digits * 10 + work.bytes);
    Vec::from_iter(BTreeSet::from_iter((0..50).map(outcome)))
}

fn streams_interleave_unless_an_event_orders_them() {
    let first = Gpu::open();
    let second = Gpu::open();
    assert_eq!(outcomes(first, second, || {}), [123, 132, 312]);
    let order = || second.wait_for(first.record()).unwrap();
    assert_eq!(outcomes(first, second, order), [123]);
}

fn the_legacy_stream_orders_only_blocking_streams() {
    let non_blocking = Gpu::open();
    let blocking =
        Gpu { stream: result::stream::create(result::stream::StreamKind::Default).unwrap(), ..non_blocking };
    let legacy = Gpu { stream: std::ptr::null_mut(), ..non_blocking };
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
