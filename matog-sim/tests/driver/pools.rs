//! Allocations and frees that are ordered in a stream.

use cudarc::driver::result;
use cudarc::driver::sys::CUdevice_attribute::CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED;
use cudarc::driver::sys::CUresult::*;

use crate::cases;
use crate::controls::{fails_on_every_seed, set};
use crate::gpu::{APPEND, Gpu, assert_code};

cases![
    a_stream_allocates_uses_and_frees_without_a_wait => portable,
    a_use_must_follow_the_allocation says ["a write by cuMemAllocAsync"],
    a_use_must_precede_the_free says ["a write by cuMemFreeAsync", "freed by cuMemFreeAsync in stream"],
    nothing_is_queued_after_the_free says ["freed by cuMemFreeAsync"],
    bytes_return_when_the_free_has_run,
    a_device_may_have_no_pools says ["no memory pools"],
];

fn has_pools() -> bool {
    unsafe { result::device::get_attribute(0, CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED) }.unwrap() == 1
}

fn a_stream_allocates_uses_and_frees_without_a_wait() {
    let gpu = Gpu::open();
    assert!(has_pools());
    let kernel = gpu.kernel(APPEND);
    let out = gpu.array(&[0_i32]);
    let array = gpu.allocate_async(4).unwrap();
    gpu.upload(array, &mut 1).unwrap();
    gpu.launch(kernel, 1, 1, &[array, 2]).unwrap();
    gpu.copy(out, array, 4).unwrap();
    gpu.free_async(array).unwrap();
    assert_eq!(gpu.read::<i32>(out, 1), [12]);
}

fn a_use_must_follow_the_allocation() {
    fails_on_every_seed(&[CUDA_ERROR_LAUNCH_FAILED], |first, second, is_right| {
        let array = first.allocate_async(1)?;
        if is_right {
            second.wait_for(first.record())?;
        }
        second.memset(array, 0, 1)
    });
}

fn a_use_must_precede_the_free() {
    fails_on_every_seed(
        &[CUDA_ERROR_LAUNCH_FAILED, CUDA_ERROR_ILLEGAL_ADDRESS],
        |first, second, is_right| {
            let array = first.allocate_async(1)?;
            first.wait()?;
            second.memset(array, 0, 1)?;
            if is_right {
                first.wait_for(second.record())?;
            }
            first.free_async(array)?;
            first.wait()
        },
    );
}

fn nothing_is_queued_after_the_free() {
    let gpu = Gpu::open();
    let array = gpu.allocate_async(1).unwrap();
    gpu.free_async(array).unwrap();
    assert_code(gpu.memset(array, 0, 1), CUDA_ERROR_INVALID_VALUE);
    assert_code(gpu.free_async(array), CUDA_ERROR_INVALID_VALUE);
    assert_code(unsafe { result::free_sync(array) }, CUDA_ERROR_INVALID_VALUE);
    gpu.wait().unwrap();
}

fn bytes_return_when_the_free_has_run() {
    let gpu = Gpu::open();
    let available = || result::mem_get_info().unwrap().0;
    let before = available();
    gpu.free_async(gpu.allocate_async(1000).unwrap()).unwrap();
    assert_eq!(available(), before - 1000);
    gpu.wait().unwrap();
    assert_eq!(available(), before);
}

fn a_device_may_have_no_pools() {
    set("MATOG_SIM_POOLS", "0");
    let gpu = Gpu::open();
    assert!(!has_pools());
    assert_code(gpu.allocate_async(1), CUDA_ERROR_NOT_SUPPORTED);
    assert_code(gpu.free_async(gpu.array(&[0_u8])), CUDA_ERROR_NOT_SUPPORTED);
}
