//! The simulator poses as other cards and drivers, and takes the images that they would.

use cudarc::driver::sys::CUresult::*;
use cudarc::driver::{result, sys};

use crate::cases;
use crate::controls::set;
use crate::gpu::{self, Gpu, assert_code, compile, load};

cases![
    a_card_takes_machine_code_of_its_own_architecture says ["sm_89 does not run on sm_86", "PTX for sm_90"],
    a_newer_card_runs_ptx says ["sm_90 does not run on sm_130"],
    an_older_driver_refuses_newer_code says ["CUBIN of CUDA 13 is too new", "PTX 9.0 is too new", "PTX 8.3"],
    a_driver_may_fail_to_start,
    a_cubin_needs_its_note says ["was not noted", "neither a CUBIN nor PTX"],
];

const SOURCE: &str = "extern \"C\" __global__ void k(int* p) { *p = 7; }";

fn assert_runs(gpu: Gpu, image: &[u8]) {
    let out = gpu.array(&[0_i32]);
    gpu.launch(gpu::function(load(image).unwrap()), 1, 1, &[out]).unwrap();
    assert_eq!(gpu.read::<i32>(out, 1), [7]);
}

fn a_card_takes_machine_code_of_its_own_architecture() {
    set("MATOG_SIM_ARCH", "86");
    let gpu = Gpu::open();
    assert_runs(gpu, &compile(SOURCE, 80).0);
    for architecture in [75, 89, 90] {
        assert_code(load(&compile(SOURCE, architecture).0), CUDA_ERROR_NO_BINARY_FOR_GPU);
    }
    assert_code(load(&compile(SOURCE, 90).1), CUDA_ERROR_INVALID_PTX);
}

fn a_newer_card_runs_ptx() {
    set("MATOG_SIM_ARCH", "130");
    let gpu = Gpu::open();
    let (cubin, ptx) = compile(SOURCE, 90);
    assert_code(load(&cubin), CUDA_ERROR_NO_BINARY_FOR_GPU);
    assert_runs(gpu, &ptx);
}

fn an_older_driver_refuses_newer_code() {
    set("MATOG_SIM_DRIVER", "12020");
    let gpu = Gpu::open();
    let mut version = 0;
    unsafe { sys::cuDriverGetVersion(&mut version) }.result().unwrap();
    assert_eq!(version, 12020);
    let (cubin, ptx) = compile(SOURCE, 90);
    assert_code(load(&cubin), CUDA_ERROR_INVALID_IMAGE);
    assert_code(load(&ptx), CUDA_ERROR_UNSUPPORTED_PTX_VERSION);
    let of_version = |version| String::from_utf8_lossy(&ptx).replace(".version 9.0", version).into_bytes();
    assert_code(load(&of_version(".version 8.3")), CUDA_ERROR_UNSUPPORTED_PTX_VERSION);
    assert_runs(gpu, &of_version(".version 8.2"));
}

fn a_driver_may_fail_to_start() {
    set("MATOG_SIM_INIT", "803");
    assert_code(result::init(), CUDA_ERROR_SYSTEM_DRIVER_MISMATCH);
}

fn a_cubin_needs_its_note() {
    let notes = tempfile::tempdir().unwrap();
    set("MATOG_SIM_NOTES", notes.path().to_str().unwrap());
    let gpu = Gpu::open();
    let (cubin, _) = compile(SOURCE, 90);
    assert_runs(gpu, &cubin);
    notes.close().unwrap();
    assert_code(load(&cubin), CUDA_ERROR_INVALID_IMAGE);
    assert_code(load(b"junk\0"), CUDA_ERROR_INVALID_IMAGE);
}
