//! Several GPUs, what they may share, and copies between them.

use cudarc::driver::sys::CUresult::*;
use cudarc::driver::{result, sys};

use crate::cases;
use crate::controls::{seed, set, work_of};
use crate::gpu::{APPEND, Gpu, Outcome, assert_code, compile, load, pinned};

cases![
    like_gpus_have_their_own_uuids says ["there is no device 3"],
    unlike_gpus_take_their_own_code says ["sm_90 does not run on sm_86"],
    a_context_uses_nothing_of_another says ["no live stream", "no live function", "an event of another context", "memory of another context", "is not portable"],
    a_kernel_cannot_reach_another_gpu says ["kernel `k`", "memory of another context, that of GPU 0"],
    a_fault_ends_one_context_until_it_is_released says ["is in no allocation", "was freed"],
    a_peer_copy_needs_an_event says ["a read by the peer_copy_through_host", "of GPU 1", "a write by the memset", "of GPU 0"],
    work_outlasts_the_context_that_it_waits_for,
    a_copy_is_direct_only_with_access_to_that_memory,
    a_peer_copy_names_the_right_contexts says ["memory of another context"],
    a_machine_may_have_no_peer_access says ["GPU 0 cannot access the memory of GPU 1"],
];

/// The second one's context is current.
fn two_gpus() -> (Gpu, Gpu) {
    set("MATOG_SIM_DEVICES", "2");
    (Gpu::open_device(0), Gpu::open_device(1))
}

/// Queues a copy of one integer from another GPU.
fn fetch(gpu: Gpu, to: u64, owner: Gpu, from: u64) -> Outcome {
    unsafe { sys::cuMemcpyPeerAsync(to, gpu.context, from, owner.context, 4, gpu.stream) }.result()
}

fn can_access_peer(device: i32, peer: i32) -> bool {
    let mut answer = -1;
    unsafe { sys::cuDeviceCanAccessPeer(&mut answer, device, peer) }.result().unwrap();
    answer == 1
}

fn enable_access(owner: Gpu) -> Outcome {
    unsafe { sys::cuCtxEnablePeerAccess(owner.context, 0) }.result()
}

fn enable_pool_access(device: i32, owner: i32) -> Outcome {
    let mut pool = std::ptr::null_mut();
    let mut default = std::ptr::null_mut();
    unsafe { sys::cuDeviceGetMemPool(&mut pool, owner) }.result()?;
    unsafe { sys::cuDeviceGetDefaultMemPool(&mut default, owner) }.result()?;
    assert_eq!(pool, default);
    let location =
        sys::CUmemLocation { type_: sys::CUmemLocationType::CU_MEM_LOCATION_TYPE_DEVICE, id: device };
    let flags = sys::CUmemAccess_flags::CU_MEM_ACCESS_FLAGS_PROT_READWRITE;
    unsafe { sys::cuMemPoolSetAccess(pool, &sys::CUmemAccessDesc { location, flags }, 1) }.result()
}

fn like_gpus_have_their_own_uuids() {
    set("MATOG_SIM_DEVICES", "3");
    result::init().unwrap();
    assert_eq!(result::device::get_count().unwrap(), 3);
    let [a, b, c] = [0, 1, 2].map(|device| result::device::get_uuid(device).unwrap().bytes);
    assert!(a != b && b != c && a != c);
    assert_eq!(result::device::get_name(0).unwrap(), result::device::get_name(2).unwrap());
    assert_code(result::device::get(3), CUDA_ERROR_INVALID_DEVICE);
}

fn unlike_gpus_take_their_own_code() {
    set("MATOG_SIM_ARCH", "90,86,80");
    let (cubin, _) = compile("extern \"C\" __global__ void k() {}", 90);
    Gpu::open_device(0);
    load(&cubin).unwrap();
    Gpu::open_device(1);
    assert_code(load(&cubin), CUDA_ERROR_NO_BINARY_FOR_GPU);
    assert!(!can_access_peer(0, 1));
    assert!(can_access_peer(1, 2));
}

fn a_context_uses_nothing_of_another() {
    let (first, second) = two_gpus();
    let own = second.array(&[0_i32]);
    first.bind();
    let foreign = first.array(&[0_i32]);
    let kernel = first.kernel(APPEND);
    let event = first.record();
    let host = pinned(0).unwrap();
    let portable = pinned(sys::CU_MEMHOSTALLOC_PORTABLE).unwrap();
    second.bind();
    assert_code(first.memset(own, 0, 4), CUDA_ERROR_INVALID_HANDLE);
    assert_code(second.launch(kernel, 1, 1, &[own, 1]), CUDA_ERROR_INVALID_HANDLE);
    assert_code(unsafe { result::event::record(event, second.stream) }, CUDA_ERROR_INVALID_HANDLE);
    assert_code(second.copy(own, foreign, 4), CUDA_ERROR_INVALID_VALUE);
    assert_code(second.free_async(foreign), CUDA_ERROR_INVALID_VALUE);
    assert_code(unsafe { result::free_sync(foreign) }, CUDA_ERROR_INVALID_VALUE);
    assert_code(second.upload(own, host), CUDA_ERROR_INVALID_VALUE);
    second.upload(own, portable).unwrap();
    second.wait_for(event).unwrap();
    second.wait().unwrap();
}

fn a_kernel_cannot_reach_another_gpu() {
    let (first, second) = two_gpus();
    let foreign = first.bind().array(&[0_i32]);
    second.bind().launch(second.kernel(APPEND), 1, 1, &[foreign, 1]).unwrap();
    assert_code(second.wait(), CUDA_ERROR_ILLEGAL_ADDRESS);
}

fn a_fault_ends_one_context_until_it_is_released() {
    let (first, second) = two_gpus();
    let lost = second.array(&[0_i32]);
    second.launch(second.kernel(APPEND), 1, 1, &[0, 1]).unwrap();
    // The fault comes during the other GPU's wait.
    seed(2);
    let kept = first.bind().array(&[7_i32]);
    assert_code(second.bind().memset(lost, 0, 4), CUDA_ERROR_ILLEGAL_ADDRESS);

    unsafe { result::primary_ctx::release(1) }.unwrap();
    let fresh = Gpu::open_device(1);
    let (available, total) = result::mem_get_info().unwrap();
    assert_eq!(available, total);
    assert_code(fresh.memset(lost, 0, 4), CUDA_ERROR_INVALID_VALUE);
    fresh.wait().unwrap();
    assert_eq!(first.bind().read::<i32>(kept, 1), [7]);
}

fn a_peer_copy_needs_an_event() {
    let (first, second) = two_gpus();
    let to = second.array(&[0_i32]);
    let from = first.bind().array(&[0_i32]);
    for number in 0..6 {
        seed(number.into());
        first.bind().memset(from, number, 4).unwrap();
        let written = first.record();
        second.bind().wait_for(written).unwrap();
        fetch(second, to, first, from).unwrap();
        assert_eq!(second.read::<u8>(to, 4), [number; 4]);
    }
    first.bind().memset(from, 0, 4).unwrap();
    fetch(second.bind(), to, first, from).unwrap();
    assert_code(second.wait(), CUDA_ERROR_LAUNCH_FAILED);
}

fn work_outlasts_the_context_that_it_waits_for() {
    let (first, second) = two_gpus();
    let array = second.array(&[0_u8]);
    let event = first.bind().record();
    second.bind().wait_for(event).unwrap();
    second.memset(array, 7, 1).unwrap();
    unsafe { result::primary_ctx::release(0) }.unwrap();
    assert_eq!(second.read::<u8>(array, 1), [7]);
}

/// The kind that the log gives a copy from another GPU.
fn route(gpu: Gpu, owner: Gpu, is_pooled: bool) -> String {
    owner.bind();
    let from = if is_pooled { owner.allocate_async(4).unwrap() } else { owner.array(&[0_i32]) };
    owner.upload(from, &mut 7).unwrap();
    owner.wait().unwrap();
    let to = gpu.bind().array(&[0_i32]);
    fetch(gpu, to, owner, from).unwrap();
    let work = work_of(|| assert_eq!(gpu.read::<i32>(to, 1), [7]));
    assert_eq!((work[0].stream, work[0].bytes), (gpu.stream as u64, 4));
    format!("{} {}", work[0].kind, work[0].gpu)
}

fn a_copy_is_direct_only_with_access_to_that_memory() {
    let (first, second) = two_gpus();
    assert!(can_access_peer(1, 0));
    assert!(!can_access_peer(1, 1));
    assert_eq!(route(second, first, false), "peer_copy_through_host 1");
    enable_access(first).unwrap();
    assert_code(enable_access(first), CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED);
    assert_eq!(route(second, first, false), "peer_copy 1");
    assert_eq!(route(second, first, true), "peer_copy_through_host 1");
    enable_pool_access(0, 1).unwrap();
    assert_eq!(route(first, second, true), "peer_copy 0");
    assert_eq!(route(first, second, false), "peer_copy_through_host 0");

    unsafe { result::primary_ctx::release(0) }.unwrap();
    assert_eq!(route(second, Gpu::open_device(0), false), "peer_copy_through_host 1");
}

fn a_peer_copy_names_the_right_contexts() {
    let (first, second) = two_gpus();
    let [to, from] = [0_i32; 2].map(|value| second.array(&[value]));
    fetch(second, to, second, from).unwrap();
    assert_code(fetch(second, to, first, from), CUDA_ERROR_INVALID_VALUE);
}

fn a_machine_may_have_no_peer_access() {
    set("MATOG_SIM_PEER", "0");
    let (first, second) = two_gpus();
    assert!(!can_access_peer(0, 1));
    assert_eq!(route(first, second, false), "peer_copy_through_host 0");
    assert_code(enable_access(second), CUDA_ERROR_PEER_ACCESS_UNSUPPORTED);
    assert_code(enable_pool_access(0, 1), CUDA_ERROR_INVALID_DEVICE);
}
