//! Events report 1000 for a launch or a transfer, 10 for each instruction of a warp, and 20 for each sector.

use cudarc::driver::result;
use cudarc::driver::sys::{self, CUevent};

use crate::cases;
use crate::gpu::{self, Gpu};

cases![
    sectors_follow_the_stride,
    a_copy_costs_the_sectors_that_it_reads_and_writes,
    diverged_lanes_run_apart_and_reconverge,
];

/// The cost between two events around some work.
fn cost(gpu: Gpu, work: impl FnOnce() -> gpu::Outcome) -> u64 {
    type Elapsed = unsafe extern "C" fn(&mut f32, CUevent, CUevent) -> sys::CUresult;
    let start = gpu.record();
    work().unwrap();
    let end = gpu.record();
    gpu.wait().unwrap();
    let mut milliseconds = 0.0;
    // cudarc would call a newer function than driver 535 has.
    let elapsed = unsafe { sys::culib().get::<Elapsed>("cuEventElapsedTime") }.unwrap();
    unsafe { elapsed(&mut milliseconds, start, end) }.result().unwrap();
    (f64::from(milliseconds) * 1e6).round() as u64
}

fn sectors_follow_the_stride() {
    let gpu = Gpu::open();
    let kernel = gpu
        .kernel("__global__ void k(int* p, int stride, int first) { p[first + threadIdx.x * stride] = 1; }");
    let array = gpu.array(&[0_i32; 1024]);
    let cost_of =
        |stride: i32, first: u64| cost(gpu, || gpu.launch(kernel, 1, 32, &[array, stride as u64, first]));
    let one_sector = cost_of(0, 0);
    for (stride, first, sectors) in [(1, 0, 4), (1, 1, 5), (-1, 31, 4), (2, 0, 8), (8, 0, 32), (32, 0, 32)] {
        assert_eq!(cost_of(stride, first) - one_sector, 20 * (sectors - 1), "stride {stride} from {first}");
    }
}

fn a_copy_costs_the_sectors_that_it_reads_and_writes() {
    let gpu = Gpu::open();
    let to = gpu.array(&[0_u8; 320]);
    let from = gpu.array(&[0_u8; 320]);
    assert_eq!(cost(gpu, || unsafe { result::memcpy_dtod_async(to, from, 320, gpu.stream) }), 1000 + 20 * 20);
}

/// One arm of the branch lies after the join, where a compiler puts code that seldom runs.
const BRANCHES: &str = "
.version 8.0
.target sm_90
.address_size 64
.visible .entry k(.param .u64 out, .param .u32 split) {
    .reg .pred %p; .reg .b32 %t, %v; .reg .b64 %a;
    ld.param.u64 %a, [out];
    ld.param.u32 %v, [split];
    mov.u32 %t, %tid.x;
    setp.lt.u32 %p, %t, %v;
    @%p bra aside;
    mov.u32 %v, 1;
join:
    mad.wide.u32 %a, %t, 4, %a;
    st.global.u32 [%a], %v;
    ret;
aside:
    mov.u32 %v, 2;
    bra join;
}\0";

fn diverged_lanes_run_apart_and_reconverge() {
    let gpu = Gpu::open();
    let kernel = gpu::function(gpu::load(BRANCHES.as_bytes()).unwrap());
    let array = gpu.array(&[0_i32; 32]);
    for (split, instructions) in [(0, 9), (32, 10), (3, 11)] {
        let cost = cost(gpu, || gpu.launch(kernel, 2, 32, &[array, split]));
        assert_eq!(cost, 1000 + 2 * (10 * instructions + 20 * 4), "split at {split}");
        assert_eq!(
            gpu.read::<i32>(array, 32),
            Vec::from_iter((0..32).map(|t| if t < split { 2 } else { 1 }))
        );
    }
}
