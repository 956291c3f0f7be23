//! What only the `cuda` backend runs: the GPU's knobs, its conversion kernels, cooperative launches, and the
//! driver's texture objects.

use matog::{ErrorKind, Reason};
use matog_runtime::__testing::*;

use crate::groups::with_groups;
use crate::live::until;
use crate::scripted::{Script, wait_for_compiler};
use crate::*;

cases![
    each_memory_path_and_index_width_runs_its_own_code,
    the_carveout_reaches_the_driver,
    a_trial_that_needs_too_many_registers_fails_no_launch,
    every_conversion_kernel_keeps_every_element,
    a_grid_syncs_only_if_it_is_resident,
    a_kernel_that_reads_the_drivers_barrier_is_launched_cooperatively,
    a_trial_whose_grid_is_not_resident_fails_no_launch,
    texture_objects_are_kept_and_outlast_queued_work,
];

const LEN: usize = 300;

#[derive(GpuArray, Clone, Copy)]
struct Pair {
    first: u32,
    second: u32,
}

/// A kernel that reads whole elements, to which every memory path applies.
struct Reversal {
    device: Device,
    kernel: Kernel,
    call: Call,
    base: Settings,
}

impl Reversal {
    fn new(target: Target) -> Self {
        let device = target.device();
        let text = "__global__ void k(matog::Array<unsigned> auto out, matog::Array<Pair> auto in) {
            auto i = matog::index();
            if (i >= out.size()) return;
            Pair mirrored = in[in.size() - 1 - i], own = in[i];
            out[i] = mirrored.first + own.second;
        }";
        let kernel = kernel(&device, text);
        let out = ArrayShape::new(schema_of::<u32>().unwrap(), &[LEN], true);
        let input = ArrayShape::new(schema_of::<Pair>().unwrap(), &[LEN], false);
        let call = Call::on_arrays(&[LEN], [out, input]);
        let base = kernel.program().base(&call, device.driver().properties()).unwrap();
        Self { device, kernel, call, base }
    }

    /// Runs a variant, checks its result, and returns its PTX.
    fn run(&self, input_layout: &Layout, settings: Settings) -> matog::Result<String> {
        let layouts = vec![Layout::soa(), input_layout.clone()];
        let array = |i: usize| {
            RawArray::new(&self.device, "a", &self.call.arrays[i].schema, &[LEN], Some(&layouts[i]))
        };
        let out = array(0)?;
        let input = array(1)?;
        let len = LEN as u32;
        input.write_records(&Vec::from_iter(
            (0..len).flat_map(|i| [i, 1000 * i]).flat_map(u32::to_ne_bytes),
        ))?;
        unsafe { self.kernel.launch_with(&self.call, &[&out, &input], &settings) }?;
        let expected = Vec::from_iter((0..len).map(|i| len - 1 - i + 1000 * i).flat_map(u32::to_ne_bytes));
        assert!(out.records()? == expected, "{input_layout} with {settings:?}");

        let driver = self.device.driver();
        let unit =
            self.kernel.program().unit(&self.call, &Variant { layouts, settings }, driver.properties())?;
        driver.compiler()?.assembly(&unit)
    }
}

fn each_memory_path_and_index_width_runs_its_own_code(target: Target) {
    let reversal = Reversal::new(target);
    let paths = [("cached", "ld.global.nc."), ("plain", "ld.global.u32"), ("constant", "ld.const.")];
    for layout in ["soa", "aosoa8"].map(layout) {
        for (path, load) in paths {
            let [wide, narrow] = [64, 32].map(|bits| {
                let mut settings = reversal.base.clone();
                settings.set_named("index.bits", None, bits);
                for array in 0..2 {
                    settings.set_named("path", Some(array), path);
                }
                reversal.run(&layout, settings).unwrap()
            });
            assert_ne!(wide, narrow, "{layout}, {path:?}");
            for ptx in [wide, narrow] {
                let loads =
                    Vec::from_iter(paths.map(|(_, load)| load).into_iter().filter(|load| ptx.contains(load)));
                assert_eq!(loads, [load], "{layout}");
            }
        }
    }
}

/// A kernel cannot see its carveout, but the driver refuses one that is no percentage.
fn the_carveout_reaches_the_driver(target: Target) {
    let reversal = Reversal::new(target);
    let run = |percent: i64| {
        let mut settings = reversal.base.clone();
        settings.set_named("shared.carveout", None, percent);
        reversal.run(&Layout::aos(), settings)
    };
    for percent in [0, 50, 100] {
        run(percent).unwrap();
    }
    assert_fails(run(101), ErrorKind::Invalid, &["configure a kernel"]);
}

/// Each thread holds 40 doubles at once, and 1024 threads can have only 64 registers each.
fn a_trial_that_needs_too_many_registers_fails_no_launch(target: Target) {
    let text = "__global__ void k(matog::Array<double> auto rows) {
        auto first = 40 * matog::index();
        if (first >= rows.size()) return;
        double row[40];
        _Pragma(\"unroll\") for (int k = 0; k < 40; ++k) row[k] = rows[first + k];
        _Pragma(\"unroll 1\") for (int turn = 0; turn < rows.size() % 7; ++turn) {
            _Pragma(\"unroll\") for (int k = 0; k < 40; ++k) row[k] += row[(k + 1) % 40] >= 0;
        }
        _Pragma(\"unroll\") for (int k = 0; k < 40; ++k) rows[first + k] = row[k];
    }";
    let device = Device::builder().open_driver(Script::new(|_| 1e-2).on(target.driver().unwrap())).unwrap();
    let describe = || device.kernel(&Source::new("k.cu", text), "k");
    let mut rows = device.zeroed::<f64>("rows", 40 * 3).unwrap();
    let too_large = describe().block(1024).build().unwrap();
    assert_fails(unsafe { too_large.launch(1024, &mut rows) }, ErrorKind::Invalid, &["too many registers"]);

    let kernel = describe().blocks([64, 1024]).build().unwrap();
    let is_tried =
        |decision: &matog::Decision| decision.reason() == Reason::Trial && decision.change() == "block 1024";
    let mut launches = 0.0;
    let mut launches_since_trial = 0;
    until(|| {
        unsafe { kernel.launch(1024, &mut rows) }.unwrap();
        wait_for_compiler(&device);
        launches += 1.0;
        launches_since_trial += usize::from(device.stats().decisions().iter().any(is_tried));
        launches_since_trial == 50
    });
    assert_eq!(rows.to_vec().unwrap(), [launches; 40 * 3]);
}

/// The element's size picks the kernel and its tile. A test in `convert/scheme.rs` shows that these reach each.
fn every_conversion_kernel_keeps_every_element(target: Target) {
    fn convert<const WORDS: usize>(device: &Device) {
        let extents = [37, 45];
        let element = |i: usize| std::array::from_fn(|word| !((i * WORDS + word) as u64));
        let elements: Vec<[u64; WORDS]> = (0..extents[0] * extents[1]).map(element).collect();
        let array = device.array_nd("a", &extents, &elements).unwrap();
        for to in ["aos", "aos order(1,0)"] {
            array.convert(&layout(to)).unwrap();
            assert!(array.to_vec().unwrap() == elements, "{WORDS} words to {to}");
        }
    }
    let device = target.device();
    convert::<4>(&device);
    convert::<20>(&device);
    convert::<25>(&device);
}

/// In each round, every thread takes the value that a thread of another block has just left.
const ROTATION: &str = "__global__ void k(unsigned* values, unsigned n) {
    cg::grid_group grid = cg::this_grid();
    unsigned i = grid.thread_rank();
    for (int round = 0; round < 3; ++round) {
        unsigned taken = i < n ? values[(i + 70) % n] : 0;
        grid.sync();
        if (i < n) values[i] = taken + 1;
        cg::sync(grid);
    }
}";

fn a_grid_syncs_only_if_it_is_resident(target: Target) {
    // The second device has only the image that the first one leaves in the cache.
    for device in [target.device(), target.device()] {
        let build = |text: &str| device.kernel(&with_groups(text), "k").block(64).build().unwrap();
        let rotation = build(ROTATION);
        let mut values = device.array("values", &Vec::from_iter(0..300_u32)).unwrap();
        unsafe { rotation.launch(300, (&mut values, 300_u32)) }.unwrap();
        assert_eq!(values.to_vec().unwrap(), Vec::from_iter((0..300).map(|i| (i + 210) % 300 + 3)));

        let too_many = 64 * 33 * device.properties().multiprocessors();
        let outcome = unsafe { rotation.launch(too_many, (&mut values, 300_u32)) };
        assert_fails(
            outcome,
            ErrorKind::Invalid,
            &["syncs its grid", "must run at once", "device.multiprocessors"],
        );

        // This one names a sync of the grid, but never does one.
        let counting = build(
            "template <bool Syncs> __device__ void finish(cg::grid_group grid) { if (Syncs) grid.sync(); }
            __global__ void k(unsigned* size) {
                cg::grid_group grid = cg::this_grid();
                if (grid.thread_rank() == grid.size() - 1) *size = grid.size();
                finish<false>(grid);
            }",
        );
        unsafe { counting.launch(too_many, &mut values) }.unwrap();
        assert_eq!(values.to_vec().unwrap()[0] as usize, too_many);
    }
}

/// NVIDIA's header finds its barrier at this address, which only a cooperative launch sets.
fn a_kernel_that_reads_the_drivers_barrier_is_launched_cooperatively(target: Target) {
    let text = r#"__global__ void k(bool* is_set) {
        unsigned high, low;
        asm("mov.u32 %0, %%envreg1;" : "=r"(high));
        asm("mov.u32 %0, %%envreg2;" : "=r"(low));
        *is_set = (high | low) != 0;
    }"#;
    let device = target.device();
    let mut is_set = device.zeroed::<bool>("is_set", 1).unwrap();
    let kernel = device.kernel(&Source::new("k.cu", text), "k").block(1).build().unwrap();
    unsafe { kernel.launch(1, &mut is_set) }.unwrap();
    assert_eq!(is_set.to_vec().unwrap(), [true]);
}

/// No multiprocessor holds 64 blocks.
fn a_trial_whose_grid_is_not_resident_fails_no_launch(target: Target) {
    let text = "__global__ void k(unsigned* count) {
        cg::this_grid().sync();
        if (cg::this_grid().thread_rank() == 0) ++*count;
    }";
    let device = Device::builder().open_driver(Script::new(|_| 1e-2).on(target.driver().unwrap())).unwrap();
    let kernel = device.kernel(&with_groups(text), "k").block(32).parameter("EACH", [1, 64]).explore("EACH");
    let kernel = kernel.grid("EACH * device.multiprocessors").build().unwrap();
    let mut count = device.zeroed::<u32>("count", 1).unwrap();
    let is_tried =
        |decision: &matog::Decision| decision.reason() == Reason::Trial && decision.change().contains("64");
    let mut launches = 0;
    let mut launches_since_trial = 0;
    until(|| {
        unsafe { kernel.launch(32, &mut count) }.unwrap();
        wait_for_compiler(&device);
        launches += 1;
        launches_since_trial += usize::from(device.stats().decisions().iter().any(is_tried));
        launches_since_trial == 50
    });
    assert_eq!(count.to_vec().unwrap(), [launches]);
}

fn texture_objects_are_kept_and_outlast_queued_work(target: Target) {
    let device = target.device();
    let text = "__global__ void k(unsigned long long* out, cudaTextureObject_t line, int last) {
        out[0] = line;
        out[1] += tex1Dfetch<int>(line, last) + tex1Dfetch<int>(line, last + 1);
    }";
    let kernel = device.kernel(&Source::new("k.cu", text), "k").block(1).build().unwrap();
    let mut out = device.zeroed::<u64>("out", 2).unwrap();
    let mut line = device.array("line", &[1; 400]).unwrap();
    let [first, second] = [0, 1].map(|_| {
        unsafe { kernel.launch(1, (&mut out, line.texture(), 399)) }.unwrap();
        out.to_vec().unwrap()[0]
    });
    assert_eq!(first, second);

    // Each length needs another object, and there are more of them than an allocation keeps.
    for len in (1..400).rev() {
        line.set_len(len).unwrap();
        unsafe { kernel.launch(1, (&mut out, line.texture(), len as i32 - 1)) }.unwrap();
    }
    drop(line);
    assert_eq!(out.to_vec().unwrap()[1], 2 + 399);

    let wide = device.zeroed_nd::<i32>("wide", &[1, 1 << 18]).unwrap();
    let outcome = unsafe { kernel.launch(1, (&mut out, wide.texture(), 0)) };
    assert_fails(outcome, ErrorKind::Invalid, &["texture `line`", "262144 elements wide"]);
}
