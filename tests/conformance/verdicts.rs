//! Live tuning varies the block size only where that cannot matter, and keeps to what a profile found.

use std::collections::BTreeSet;
use std::sync::Mutex;

use matog::{Adapt, KernelBuilder, Reason};
use matog_runtime::__testing::*;

use crate::scripted::{Script, wait_for_compiler};
use crate::*;

cases![
    a_block_size_that_could_matter_stays_the_default,
    a_tried_block_size_starts_the_threads_of_the_default,
    a_planned_block_size_that_could_matter_needs_a_telling_profile,
    a_verified_block_size_starts_the_threads_of_the_default_at_other_sizes,
    a_profiled_kernel_runs_only_what_was_verified,
    a_kernel_leaves_the_layouts_that_its_profile_rejected,
];

/// Enough for many rounds of trials. Another block size needs no other code, so none waits for the compiler.
const PHASE: usize = 300;

/// The threads of a block along x, the blocks along x, and the bytes of shared memory.
type Seen = Arc<Mutex<BTreeSet<[u32; 3]>>>;

/// A device on which anything but the defaults is faster, and whose launches are ten times as slow in every
/// second phase.
fn tempting(target: Target, builder: DeviceBuilder, runs: bool) -> (Device, Seen) {
    let seen = Seen::default();
    let shapes = seen.clone();
    let launches = Mutex::new(0);
    let script = Script::new(move |launch| {
        let grid = launch.grid;
        shapes.lock().unwrap().insert([grid.threads[0], grid.blocks[0], grid.shared_bytes]);
        let mut launches = launches.lock().unwrap();
        *launches += 1;
        let level = if *launches / PHASE % 2 == 1 { 10.0 } else { 1.0 };
        let by_block = match grid.threads {
            [256, 1, 1] | [32, 8, 1] => 1.0,
            [512, 1, 1] => 0.25,
            _ => 0.5,
        };
        level * by_block / f64::from(1 + grid.shared_bytes)
    });
    let driver = Script { runs, ..script }.on(target.driver().unwrap());
    (builder.open_driver(driver).unwrap(), seen)
}

fn block_sizes(seen: &Seen) -> Vec<u32> {
    Vec::from_iter(BTreeSet::from_iter(seen.lock().unwrap().iter().map(|[threads, ..]| *threads)))
}

fn with_body(device: &Device, body: &str) -> KernelBuilder {
    device.kernel(&Source::new("k.cu", format!("__global__ void k(int* a, int n) {{ {body} }}")), "k")
}

const GUARDED: &str = "int i = blockIdx.x * blockDim.x + threadIdx.x; if (i < n) a[i] += 1;";

fn a_block_size_that_could_matter_stays_the_default(target: Target) {
    let sizes = |body: &str, describe: fn(KernelBuilder) -> KernelBuilder| {
        let (device, seen) = tempting(target, Device::builder(), false);
        let kernel = describe(with_body(&device, body)).build().unwrap();
        let mut a = device.zeroed::<i32>("a", 1024).unwrap();
        for _ in 0..2 * PHASE {
            unsafe { kernel.launch(1024, (&mut a, 1024)) }.unwrap();
        }
        block_sizes(&seen)
    };
    assert_eq!(sizes(GUARDED, |k| k), [64, 128, 256, 512, 1024]);
    assert_eq!(sizes(GUARDED, |k| k.grid("ceil_div(n, blockDim.x)").blocks([256, 128])), [128, 256]);
    assert_eq!(sizes(GUARDED, |k| k.grid("ceil_div(n, 256)")), [256]);
    assert_eq!(sizes(GUARDED, |k| k.grid(4).blocks([256, 128])), [256]);
    for body in [
        "a[matog::index()] = __shfl_xor_sync(~0u, n, 1);",
        "a[blockIdx.x * 256 + threadIdx.x] = 1;",
        "if (threadIdx.x == 0) atomicAdd(a, 1);",
        "a[matog::index()] = blockDim.x;",
        "a[matog::index()] = __syncthreads_count(1);",
    ] {
        assert_eq!(sizes(body, |k| k.blocks([256, 128])), [256], "{body}");
    }
}

fn a_tried_block_size_starts_the_threads_of_the_default(target: Target) {
    let (device, seen) = tempting(target, Device::builder(), true);
    let kernel = with_body(&device, "if (matog::index() >= n) atomicAdd(a, 1);").build().unwrap();
    let mut beyond = device.zeroed::<i32>("beyond", 1).unwrap();
    // The default starts 1536 threads for the first size, and 1280 for the second. The two share what is learned.
    for (threads, launches) in [(1400, 200), (1100, 20)] {
        for _ in 0..launches {
            unsafe { kernel.launch(threads, (&mut beyond, threads as i32)) }.unwrap();
        }
    }
    assert_eq!(beyond.to_vec().unwrap(), [200 * 136 + 20 * 180]);
    let shapes = Vec::from_iter(seen.lock().unwrap().iter().map(|[threads, blocks, _]| [*threads, *blocks]));
    // Whether the second size gets a trial depends on how long the other knobs' code takes to compile.
    assert!(shapes.iter().all(|[threads, blocks]| [1536, 1280].contains(&(threads * blocks))), "{shapes:?}");
    for shape in [[64, 24], [128, 12], [256, 5], [256, 6], [512, 3]] {
        assert!(shapes.contains(&shape), "{shapes:?}");
    }
}

/// A plan's file with one site for a kernel. Each choice is a layout's index, settings and seconds.
fn plan_file(
    device: &Device,
    kernel: &Kernel,
    call: &Call,
    profiled: bool,
    choices: &[(u8, Option<Settings>, f64)],
) -> tempfile::NamedTempFile {
    let choice = |(layout, settings, seconds): &(u8, Option<Settings>, f64)| Choice {
        layouts: vec![*layout],
        settings: settings.clone(),
        seconds: *seconds,
        scheduled: seconds.is_finite(),
    };
    let site = SitePlan {
        size: call.measure(),
        choices: choices.iter().map(choice).collect(),
        forecasts: vec![],
        profiled,
    };
    let planned = KernelPlan {
        name: "k".to_owned(),
        repeating: 0,
        verified_constants: Vec::new(),
        signature: call.signature(kernel.program().id),
        families: call.families(),
        sites: vec![site],
        tree: Tree::leaf(Leaf { general: vec![0], particular: vec![] }),
    };
    let schema = schema_of::<Particle>().unwrap().id;
    let section = Section {
        device: device.driver().properties().clone(),
        families: vec![Family {
            schema,
            rank: 1,
            layouts: layouts().into(),
            conversion_costs: vec![vec![1.0; 3]; 3],
        }],
        kernels: vec![planned],
        ..Section::default()
    };
    let file = tempfile::NamedTempFile::new().unwrap();
    Plan { sections: vec![section], ..Plan::default() }.save(file.path()).unwrap();
    file
}

fn call_on<T: GpuArray>(len: usize) -> Call {
    Call::on_arrays(&[len], [ArrayShape::new(schema_of::<T>().unwrap(), &[len], true)])
}

/// The default settings, but for the index of the block size.
fn with_block(device: &Device, kernel: &Kernel, block: usize) -> Option<Settings> {
    let base = kernel.program().base(&call_on::<i32>(1024), device.driver().properties()).unwrap();
    Some(Settings { block, ..base })
}

fn a_planned_block_size_that_could_matter_needs_a_telling_profile(target: Target) {
    let build = |device: &Device| {
        let source =
            Source::new("k.cu", "__global__ void k(int* a) { if (matog::index() == 0) *a = blockDim.x; }");
        device.kernel(&source, "k").build().unwrap()
    };
    let planner = target.device();
    let block = |profiled: bool, planned: usize, launched: usize| {
        let choices = [(0, with_block(&planner, &build(&planner), 1), 1.0)];
        let file = plan_file(&planner, &build(&planner), &call_on::<i32>(planned), profiled, &choices);
        let device = target.open(Device::builder().plan(file.path()).adapt(Adapt::Plan));
        let mut a = device.zeroed::<i32>("a", launched).unwrap();
        unsafe { build(&device).launch(launched, &mut a) }.unwrap();
        a.to_vec().unwrap()[0]
    };
    assert_eq!(block(false, 4096, 4096), 256, "a run learned it");
    assert_eq!(block(true, 512, 256), 64, "it was verified on a larger launch");
    assert_eq!(block(true, 64, 256), 256, "it was verified on one block");
    assert_eq!(block(true, 4096, 8192), 64, "it was verified on many blocks");
    assert_eq!(block(true, 4096, 8200), 256, "it would start fewer threads than the default");
    assert_eq!(block(true, 8200, 8200), 64, "it was verified with fewer threads than the default");
}

fn a_verified_block_size_starts_the_threads_of_the_default_at_other_sizes(target: Target) {
    let build = |device: &Device| kernel(device, "__global__ void k(int* a) { atomicAdd(a, 1); }");
    let planner = target.device();
    // The indices of 64 and 1024 threads. The default starts 1280 for this launch.
    for (block, expected) in [(1, [64, 20, 0]), (4, [256, 5, 0])] {
        let choices = [(0, with_block(&planner, &build(&planner), block), 1.0)];
        let file = plan_file(&planner, &build(&planner), &call_on::<i32>(4096), true, &choices);
        let (device, seen) = tempting(target, Device::builder().plan(file.path()).adapt(Adapt::Plan), true);
        let mut a = device.zeroed::<i32>("a", 1).unwrap();
        unsafe { build(&device).launch(1100, &mut a) }.unwrap();
        assert_eq!(a.to_vec().unwrap(), [1280]);
        assert_eq!(*seen.lock().unwrap(), BTreeSet::from([expected]));
    }
}

fn a_profiled_kernel_runs_only_what_was_verified(target: Target) {
    // The script sees `V` as the bytes of shared memory. The code is the same for each value.
    let build = |device: &Device| {
        let source = Source::new("k.cu", "__global__ void k(int* a) { a[matog::index()] = 1; }");
        device.kernel(&source, "k").parameter("V", [0, 1]).explore("V").shared_bytes("V").build().unwrap()
    };
    let planner = target.device();
    let choices = [(0, with_block(&planner, &build(&planner), 2), 0.5)];
    let file = plan_file(&planner, &build(&planner), &call_on::<i32>(1024), true, &choices);
    let run = || {
        let (device, seen) = tempting(target, Device::builder().plan(file.path()), false);
        let kernel = build(&device);
        let mut a = device.zeroed::<i32>("a", 1024).unwrap();
        for _ in 0..2 * PHASE {
            unsafe { kernel.launch(1024, &mut a) }.unwrap();
            wait_for_compiler(&device);
        }
        assert!(device.stats().decisions().iter().any(|decision| decision.reason() == Reason::Drift));
        assert_eq!(*seen.lock().unwrap(), BTreeSet::from([[128, 8, 0]]));
        device.save_plan(file.path()).unwrap();
    };
    run();
    // What that run learned after its drift is now in the plan.
    run();
    // Another device borrows the plan.
    let mut plan = Plan::load(file.path()).unwrap();
    plan.sections[0].device.name.push('!');
    plan.save(file.path()).unwrap();
    run();
}

fn a_kernel_leaves_the_layouts_that_its_profile_rejected(target: Target) {
    let text = "__global__ void k(matog::Array<Particle> auto p) { p[matog::index()].id += 1; }";
    let planner = target.device();
    let choices = [(1, None, 1.0), (0, None, f64::INFINITY)];
    let file = plan_file(&planner, &kernel(&planner, text), &call_on::<Particle>(1024), true, &choices);
    let device = target.open(Device::builder().plan(file.path()).adapt(Adapt::Plan));
    let mut p = device.array("p", &particles(1024)).unwrap();
    p.convert(&Layout::aos()).unwrap();
    unsafe { kernel(&device, text).launch(1024, &mut p) }.unwrap();
    assert_eq!((p.layout(), p.to_vec().unwrap()[9].id), (Layout::soa(), 10));
    p.pin(&Layout::aos()).unwrap();
    unsafe { kernel(&device, text).launch(1024, &mut p) }.unwrap();
    assert_eq!((p.layout(), p.to_vec().unwrap()[9].id), (Layout::aos(), 11));
}
