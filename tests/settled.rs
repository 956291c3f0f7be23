//! What launches take from the heap. The allocator is the whole process's, so this has an executable of its own.

#![expect(clippy::undocumented_unsafe_blocks, reason = "each launch is of a kernel written beside it")]

use allocation_counter::measure;
use matog::{Adapt, Backend, Device, DeviceBuilder, GpuArray, Source};
use matog_runtime::__testing::open_driver;

use matog_testing::scripted::{Script, wait_for_compiler};

#[derive(GpuArray, Clone, Copy)]
struct Cell {
    heat: [f32; 3],
    kind: u8,
}

const TEXT: &str = "
    __global__ void plain(matog::Array<Cell> auto cells, const float* weights, Cell value, int n) {
        auto i = matog::index();
        if (i < n) cells[i].heat[0] += weights[0] * value.heat[1];
    }
    __global__ void waits(matog::Array<Cell, 2> auto grid, matog::Array<Cell> auto tile) {
        tile[threadIdx.x] = grid[threadIdx.x];
        __syncthreads();
        grid[threadIdx.x] = tile[blockDim.x - 1 - threadIdx.x];
    }";

fn open(builder: DeviceBuilder, script: Script) -> Device {
    builder.open_driver(script.on(open_driver(Some(Backend::Host)).unwrap())).unwrap()
}

#[test]
fn a_settled_launch_allocates_nothing() {
    let plan = tempfile::NamedTempFile::new().unwrap();
    let planned = || Device::builder().plan(plan.path());
    for builder in
        [Device::builder(), planned(), planned().adapt(Adapt::Plan), Device::builder().adapt(Adapt::Off)]
    {
        // Long enough in all for some timings, and too short for a trial.
        let device = open(builder, Script::new(|_| 2e-5));
        let source = Source::new("k.cu", TEXT);
        let plain =
            device.kernel(&source, "plain").blocks([256, 32]).restrict("blockDim.x < n").build().unwrap();
        let waits = device.kernel(&source, "waits").block(8).shared::<Cell>("blockDim.x").build().unwrap();
        let mut cells = device.zeroed::<Cell>("cells", 200).unwrap();
        let weights = device.array("w", &[1.0_f32]).unwrap();
        let mut grid = device.zeroed_nd::<Cell>("grid", &[2, 4]).unwrap();
        let mut launch = |turn: i32| unsafe {
            device.observe("turn", turn);
            let value = Cell { heat: [1.0; 3], kind: 0 };
            let n = 128 + turn % 64;
            plain.launch(n as usize, (&mut cells, &weights, value, n)).unwrap();
            waits.launch(8, &mut grid).unwrap();
            wait_for_compiler(&device);
        };
        assert!(measure(|| (0..100).for_each(&mut launch)).count_total > 0);
        assert_eq!(measure(|| (0..1000).for_each(&mut launch)).count_total, 0);
        assert_eq!(cells.read(..1).unwrap()[0].heat[0], 1100.0);
        device.save_plan(&plan).unwrap();
    }
}

#[test]
fn memory_stays_flat_over_launches_of_varying_sizes() {
    let script = Script::new(|launch| {
        let threads = f64::from(launch.grid.blocks[0]) * f64::from(launch.grid.threads[0]);
        1e-4 + threads * if launch.layout == "aos" { 1e-7 } else { 2e-7 }
    });
    let device = open(Device::builder(), Script { runs: false, ..script });
    let source = Source::new("k.cu", TEXT);
    let plain = device.kernel(&source, "plain").build().unwrap();
    let mut arrays = Vec::from_iter((0..12).map(|power| device.zeroed::<Cell>("cells", 1 << power).unwrap()));
    let weights = device.array("w", &[1.0_f32]).unwrap();
    let mut rng = fastrand::Rng::with_seed(1);
    let mut launch = |_| {
        let cells = &mut arrays[rng.usize(..12)];
        let threads = (20.0 * rng.f64()).exp2() as usize;
        unsafe { plain.launch(threads, (cells, &weights, Cell { heat: [1.0; 3], kind: 0 }, 0)) }.unwrap();
        wait_for_compiler(&device);
    };
    (0..1_000_000).for_each(&mut launch);
    let growth = measure(|| (0..2_000_000).for_each(&mut launch)).bytes_current;
    // Decisions and their text differ in size, and a late trial may add a variant.
    assert!(growth < 200_000, "{growth} bytes");
    assert!(device.stats().conversions() > 0 && device.stats().decisions().len() <= 1024);
}
