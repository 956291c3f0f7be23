//! Copies read and write pinned memory when they run.

use cudarc::driver::sys::CUresult::*;

use crate::cases;
use crate::controls::fails_on_every_seed;
use crate::gpu::{Gpu, assert_code, free_pinned, pinned};

cases![
    values_pass_through_pinned_memory => portable,
    pinned_memory_is_read_and_written_late,
    pinned_memory_is_freed_only_after_a_wait says ["not waited for a queued copy", "not waited for a read by the upload"],
    two_copies_race_on_pinned_memory says ["a write by the download", "a read by the upload"],
    wrong_pinned_ranges says ["partly outside a pinned allocation of 4 bytes", "no live pinned allocation"],
];

fn values_pass_through_pinned_memory() {
    let gpu = Gpu::open();
    let array = gpu.array(&[0_i32]);
    let from = pinned(0).unwrap();
    let to = pinned(0).unwrap();
    unsafe { from.write(7) };
    gpu.upload(array, from).unwrap();
    gpu.download(to, array).unwrap();
    gpu.wait().unwrap();
    assert_eq!(unsafe { to.read() }, 7);
    free_pinned(from).unwrap();
    free_pinned(to).unwrap();
}

fn pinned_memory_is_read_and_written_late() {
    let gpu = Gpu::open();
    let array = gpu.array(&[0_i32]);
    let from = pinned(0).unwrap();
    let to = pinned(0).unwrap();
    unsafe { from.write(1) };
    gpu.upload(array, from).unwrap();
    gpu.download(to, array).unwrap();
    unsafe { from.write(2) };
    assert_eq!(unsafe { to.read() }.to_ne_bytes(), [0xa5; 4]);
    gpu.wait().unwrap();
    assert_eq!(unsafe { to.read() }, 2);
}

fn pinned_memory_is_freed_only_after_a_wait() {
    fails_on_every_seed(&[CUDA_ERROR_INVALID_VALUE], |first, second, is_right| {
        let host = pinned(0)?;
        first.upload(first.array(&[0_i32]), host)?;
        if is_right { first.wait() } else { second.wait() }?;
        free_pinned(host)
    });
}

fn two_copies_race_on_pinned_memory() {
    fails_on_every_seed(&[CUDA_ERROR_LAUNCH_FAILED], |first, second, is_right| {
        let [to, from] = [0_i32; 2].map(|value| first.array(&[value]));
        let host = pinned(0)?;
        first.download(host, from)?;
        if is_right {
            second.wait_for(first.record())?;
        }
        second.upload(to, host)
    });
}

fn wrong_pinned_ranges() {
    let gpu = Gpu::open();
    let host = pinned(0).unwrap();
    let inside = host.wrapping_byte_add(1);
    assert_code(gpu.upload(gpu.array(&[0_i32]), inside), CUDA_ERROR_INVALID_VALUE);
    assert_code(free_pinned(inside), CUDA_ERROR_INVALID_VALUE);
    free_pinned(host).unwrap();
    assert_code(free_pinned(host), CUDA_ERROR_INVALID_VALUE);
}
