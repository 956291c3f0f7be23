//! Accesses that conflict and that nothing orders fail on every seed. Each case also runs with its missing wait.

use cudarc::driver::sys::CUresult::*;
use cudarc::driver::{result, sys};

use crate::cases;
use crate::controls::{fails_on_every_seed, seed};
use crate::gpu::{self, APPEND, Gpu, Outcome, assert_code};

cases![
    two_kernels_write says ["a race on the allocation", "by kernel `k` in stream"],
    a_kernel_only_reads_what_a_memset_writes says ["a read by kernel `k`", "a write by the memset"],
    a_write_must_follow_every_read says ["a read by the copy", "a write by the memset"],
    a_texture_is_read says ["a read by kernel `k`", "a write by the memset"],
    a_variable_of_a_module_is_read says ["a read by kernel `k`", "a write by the upload"],
    an_event_orders_only_what_came_before_it says ["a race"],
    order_passes_through_a_third_stream says ["a race"],
    each_wait_of_the_host_orders_work says ["a race"],
    a_full_stream_orders_nothing says ["a race"],
    a_free_needs_a_wait_even_if_the_work_has_run says ["the host has not waited for a write by the memset"],
    reads_and_unused_arguments_do_not_conflict => portable,
];

fn races(program: impl Fn(Gpu, Gpu, bool) -> Outcome) {
    fails_on_every_seed(&[CUDA_ERROR_LAUNCH_FAILED], program);
}

fn order_if(is_right: bool, first: Gpu, second: Gpu) -> Outcome {
    if is_right { second.wait_for(first.record()) } else { Ok(()) }
}

const LOAD: &str = "__global__ void k(int* to, int* from, int* unused) { *to = *from; }";

fn two_kernels_write() {
    races(|first, second, is_right| {
        let kernel = first.kernel(APPEND);
        // Different parts of one allocation conflict too.
        let array = first.array(&[0_i32; 2]);
        first.launch(kernel, 1, 1, &[array, 1])?;
        order_if(is_right, first, second)?;
        second.launch(kernel, 1, 1, &[array + 4, 2])
    });
}

fn a_kernel_only_reads_what_a_memset_writes() {
    races(|first, second, is_right| {
        let [to, from] = [0_i32; 2].map(|value| first.array(&[value]));
        first.launch(first.kernel(LOAD), 1, 1, &[to, from, 0])?;
        order_if(is_right, first, second)?;
        second.memset(from, 1, 4)
    });
}

fn a_write_must_follow_every_read() {
    races(|first, second, is_right| {
        let [left, right, from] = [0_i32; 3].map(|value| first.array(&[value]));
        first.copy(left, from, 4)?;
        second.copy(right, from, 4)?;
        order_if(is_right, first, second)?;
        second.memset(from, 1, 4)
    });
}

fn a_texture_is_read() {
    races(|first, second, is_right| {
        let kernel = first
            .kernel("__global__ void k(int* to, cudaTextureObject_t t) { *to = tex1Dfetch<int>(t, 0); }");
        let [to, from] = [0_i32; 2].map(|value| first.array(&[value]));
        let mut texture = 0;
        unsafe {
            let mut resource = std::mem::MaybeUninit::<sys::CUDA_RESOURCE_DESC>::zeroed();
            let linear = &mut (*resource.as_mut_ptr()).res.linear;
            (&raw mut linear.format).write(sys::CUarray_format::CU_AD_FORMAT_SIGNED_INT32);
            linear.devPtr = from;
            linear.numChannels = 1;
            linear.sizeInBytes = 4;
            (*resource.as_mut_ptr()).resType = sys::CUresourcetype::CU_RESOURCE_TYPE_LINEAR;
            sys::cuTexObjectCreate(&mut texture, resource.as_ptr(), &std::mem::zeroed(), std::ptr::null())
                .result()?;
        }
        first.memset(from, 1, 4)?;
        order_if(is_right, first, second)?;
        second.launch(kernel, 1, 1, &[to, texture])
    });
}

fn a_variable_of_a_module_is_read() {
    races(|first, second, is_right| {
        let module = first.module("__constant__ int c; __global__ void k(int* p) { *p = c; }")?;
        let constant = unsafe { result::module::get_global(module, c"c".into()) }?.0;
        first.launch(gpu::function(module), 1, 1, &[first.array(&[0_i32])])?;
        order_if(is_right, first, second)?;
        second.upload(constant, &mut 1)
    });
}

fn an_event_orders_only_what_came_before_it() {
    races(|first, second, is_right| {
        let array = first.array(&[0_u8]);
        let early = first.record();
        first.memset(array, 1, 1)?;
        second.wait_for(if is_right { first.record() } else { early })?;
        second.memset(array, 2, 1)
    });
}

fn order_passes_through_a_third_stream() {
    races(|first, second, is_right| {
        let third = first.another_stream();
        let array = first.array(&[0_u8]);
        first.memset(array, 1, 1)?;
        order_if(is_right, first, third)?;
        second.wait_for(third.record())?;
        second.memset(array, 2, 1)
    });
}

fn poll(query: impl Fn() -> Outcome) -> Outcome {
    assert!((0..16).any(|_| query().is_ok()));
    Ok(())
}

fn each_wait_of_the_host_orders_work() {
    let waits: [fn(Gpu) -> Outcome; 5] = [
        Gpu::wait,
        |gpu| unsafe { result::event::synchronize(gpu.record()) },
        |gpu| {
            let event = gpu.record();
            poll(|| unsafe { result::event::query(event) })
        },
        |gpu| poll(|| unsafe { sys::cuStreamQuery(gpu.stream) }.result()),
        |gpu| gpu.download(&mut 0, unsafe { result::malloc_sync(4) }?),
    ];
    for wait in waits {
        races(|first, second, is_right| {
            let array = first.array(&[0_u8]);
            first.memset(array, 1, 1)?;
            // On some seeds the wait for the wrong stream runs the memset.
            wait(if is_right { first } else { second })?;
            second.memset(array, 2, 1)
        });
    }
    races(|first, second, is_right| {
        let array = first.array(&[0_u8]);
        first.memset(array, 1, 1)?;
        unsafe { result::stream::destroy(first.stream) }?;
        let third = second.another_stream();
        if is_right {
            result::ctx::synchronize()?;
        }
        third.memset(array, 2, 1)
    });
}

fn a_full_stream_orders_nothing() {
    races(|first, second, is_right| {
        let [array, other] = [0_u8; 2].map(|value| first.array(&[value]));
        first.memset(array, 1, 1)?;
        (0..1100).try_for_each(|_| first.memset(other, 1, 1))?;
        order_if(is_right, first, second)?;
        second.memset(array, 2, 1)
    });
}

fn a_free_needs_a_wait_even_if_the_work_has_run() {
    let gpu = Gpu::open();
    let array = gpu.array(&[0_u8]);
    gpu.memset(array, 1, 1).unwrap();
    seed(2);
    gpu.another_stream().wait().unwrap();
    assert_code(unsafe { result::free_sync(array) }, CUDA_ERROR_INVALID_VALUE);
    gpu.wait().unwrap();
    unsafe { result::free_sync(array) }.unwrap();
}

fn reads_and_unused_arguments_do_not_conflict() {
    let first = Gpu::open();
    let second = first.another_stream();
    let kernel = first.kernel(LOAD);
    let [left, right, from] = [0, 0, 7_i32].map(|value| first.array(&[value]));
    first.launch(kernel, 1, 1, &[left, from, right]).unwrap();
    second.launch(kernel, 1, 1, &[right, from, left]).unwrap();
    assert_eq!(first.read::<i32>(left, 1), [7]);
    assert_eq!(second.read::<i32>(right, 1), [7]);
}
