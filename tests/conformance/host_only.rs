//! What the host refuses, and the faults that it reports where a GPU would hang or lose its context.

use matog::ErrorKind::{Fault, Unsupported};

use crate::*;

cases![what_the_host_would_get_wrong_is_refused, a_gpu_only_branch_is_no_obstacle, faults_are_errors];

fn launch(target: Target, body: &str) -> matog::Result<Vec<i32>> {
    let device = target.device();
    let source = Source::new("k.cu", format!("__global__ void k(int* a) {{\n{body}\n}}"));
    let mut a = device.zeroed::<i32>("a", 1)?;
    unsafe { device.kernel(&source, "k").block(64).build()?.launch(256, &mut a) }?;
    a.to_vec()
}

fn what_the_host_would_get_wrong_is_refused(target: Target) {
    for (body, cause) in [
        ("asm(\"exit;\");", "inline PTX"),
        ("volatile int* v = a;", "`volatile`"),
        ("while (atomicAdd(a, 0) == 0);", "spins on an atomic"),
    ] {
        assert_fails(launch(target, body), Unsupported, &["k.cu:2", cause]);
    }
}

fn a_gpu_only_branch_is_no_obstacle(target: Target) {
    let body = "#ifdef __CUDA_ARCH__\nasm(\"exit;\");\n#endif\natomicAdd(a, 1);";
    assert_eq!(launch(target, body).unwrap(), [256]);
}

fn faults_are_errors(target: Target) {
    assert_fails(launch(target, "assert(matog::index() != 200);"), Fault, &["k.cu:2", "assertion failed"]);
    assert_fails(
        launch(target, "__syncthreads(); if (threadIdx.x == 9) __trap(); __syncthreads();"),
        Fault,
        &["trapped"],
    );
    assert_fails(
        launch(target, "if (threadIdx.x % 2) __syncwarp(); else __syncthreads();"),
        Fault,
        &["deadlock"],
    );
}
