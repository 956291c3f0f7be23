//! The failures that a test can ask for.

use cudarc::driver::result;
use cudarc::driver::sys::CUresult::*;

use crate::cases;
use crate::controls::{errors, fails_on_every_seed, refuse_allocations, skip_wait};
use crate::gpu::{Gpu, pinned};
use crate::graph::Graph;

cases![
    a_wait_can_be_skipped says ["a race"],
    allocations_can_be_refused,
    a_fault_that_nothing_waits_for_is_counted says ["cuDevicePrimaryCtxRelease", "was freed"],
];

fn a_wait_can_be_skipped() {
    // Of three waits only the second matters.
    for harmless in [-1, 0, 2, 3] {
        fails_on_every_seed(&[CUDA_ERROR_LAUNCH_FAILED], |first, second, is_right| {
            let array = first.array(&[0_u8]);
            skip_wait(1);
            if is_right {
                skip_wait(harmless);
            }
            second.wait_for(first.record())?;
            first.memset(array, 1, 1)?;
            second.wait_for(first.record())?;
            second.memset(array, 2, 1)?;
            first.wait_for(second.record())
        });
    }
}

fn allocations_can_be_refused() {
    let gpu = Gpu::open();
    let graph = Graph::new(gpu);
    let allocate_each_kind = || {
        [
            unsafe { result::malloc_sync(4) }.err(),
            gpu.allocate_async(4).err(),
            pinned(0).err(),
            graph.instantiate().err(),
        ]
        .map(|error| error.is_some_and(|error| error.0 == CUDA_ERROR_OUT_OF_MEMORY))
    };
    refuse_allocations(1, 2);
    assert_eq!(allocate_each_kind(), [false, true, true, false]);
    refuse_allocations(0, u64::MAX);
    assert_eq!(allocate_each_kind(), [true; 4]);
    refuse_allocations(0, 0);
    assert_eq!(allocate_each_kind(), [false; 4]);
    assert_eq!(errors(), 0);
}

fn a_fault_that_nothing_waits_for_is_counted() {
    let gpu = Gpu::open();
    let array = gpu.array(&[0_u8]);
    gpu.memset(array, 0, 1).unwrap();
    unsafe { result::free_sync(array) }.unwrap();
    assert_eq!(errors(), 0);
    unsafe { result::primary_ctx::release(0) }.unwrap();
    assert_eq!(errors(), 1);
}
