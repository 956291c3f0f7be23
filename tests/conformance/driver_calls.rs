//! What the runtime asks of the driver, by the simulated GPU's log: which waits, which overlap, and which graphs.

use clap::Parser;
use matog::{Adapt, Array, Result};

use crate::sim_controls::{self, Log};
use crate::*;

cases![
    every_wait_between_queues_is_needed,
    one_queue_records_and_awaits_nothing,
    the_pipeline_overlaps_both_transfers_and_its_kernels,
    readers_overlap_and_a_writer_waits,
    a_long_transfer_overlaps_its_conversions,
    queued_transfers_and_drops_never_wait,
    queued_transfers_and_drops_never_wait_without_pools_or_peers,
    a_field_crosses_the_link_alone,
    a_variable_stays_in_its_module,
    a_settled_step_is_one_graph_launch,
    a_step_settles_under_live_tuning,
    a_refused_graph_changes_no_result,
    a_timed_launch_runs_alone,
    a_shortage_waits_for_queued_frees,
    closed_queues_are_finished_and_their_places_taken,
    pinned_memory_is_not_reused_or_freed_under_a_copy,
    a_texture_outlives_the_launches_of_every_queue,
    gpus_copy_straight_to_each_other,
];

const LEN: usize = 2000;

const TEXT: &str = "
    __constant__ float scale;
    __device__ int launches = 0;
    __global__ void weigh(matog::Array<Particle> auto to, matog::Array<Particle> auto from, float more) {
        auto i = matog::index();
        if (i < to.size()) to[i].mass = from[i].mass * scale + more;
    }
    __global__ void count() { ++launches; }
    __global__ void count_twice() { launches += 2; }";

/// A device with a kernel that has run once, and two arrays whose masses are 1, 2, and so on.
struct Bench {
    device: Device,
    source: Source,
    weigh: Kernel,
    a: Array<Particle>,
    b: Array<Particle>,
}

impl Bench {
    fn on(device: Device) -> Self {
        let source = Source::new("k.cu", TEXT);
        device.set_symbol(&source, "scale", &[1.0_f32]).unwrap();
        let weigh = device.kernel(&source, "weigh").block(64).build().unwrap();
        let a = device.array("a", &particles(LEN)).unwrap();
        let mut b = a.try_clone().unwrap();
        unsafe { weigh.launch(LEN, (&mut b, &a, 0.0_f32)) }.unwrap();
        device.synchronize().unwrap();
        Self { device, source, weigh, a, b }
    }

    fn new(target: Target) -> Self {
        Self::on(target.open(Device::builder().adapt(Adapt::Off).chunk_bytes(LEN * 32 / 4)))
    }

    fn counter(&self, name: &str) -> Kernel {
        let kernel = self.device.kernel(&self.source, name).block(1).build().unwrap();
        unsafe { kernel.launch(1, ()) }.unwrap();
        self.device.synchronize().unwrap();
        kernel
    }

    /// Adds `more` to the masses, `count` times over, as the arrays take turns.
    fn weigh_in_turns(&mut self, count: usize, more: f32) -> Result<()> {
        for _ in 0..count {
            unsafe { self.weigh.launch(LEN, (&mut self.b, &self.a, more)) }?;
            std::mem::swap(&mut self.a, &mut self.b);
        }
        Ok(())
    }

    fn first_mass(&self) -> f32 {
        self.a.read_field("mass", ..1).unwrap()[0]
    }
}

/// Work on a device that has a second queue, which has waited for all that came before it.
type Scenario = fn(&mut Bench, &matog::Queue, &mut Bench) -> Result<()>;

const SCENARIOS: &[(&str, Scenario)] = &[
    ("a read after a write", |Bench { weigh, a, b, .. }, side, _| unsafe {
        weigh.launch(LEN, (&mut *b, &*a, 1.0_f32))?;
        let mut c = b.try_clone()?;
        weigh.launch_on(side, LEN, (&mut c, &*b, 1.0_f32))
    }),
    ("a write after a read", |Bench { weigh, a, b, .. }, side, _| unsafe {
        weigh.launch_on(side, LEN, (&mut *b, &*a, 1.0_f32))?;
        let (input, output) = a.alias();
        weigh.launch(LEN, (output, input, 1.0_f32))
    }),
    ("a new queue after work on the only one", |_, _, Bench { device, weigh, a, b, .. }| unsafe {
        weigh.launch(LEN, (&mut *b, &*a, 1.0_f32))?;
        weigh.launch_on(&device.queue()?, LEN, (&mut *a, &*b, 1.0_f32))
    }),
    ("a free after a read", |Bench { weigh, a, b, .. }, side, _| {
        unsafe { weigh.launch_on(side, LEN, (&mut *b, &*a, 1.0_f32)) }?;
        let mut last_reader = a.try_clone()?;
        unsafe { weigh.launch(LEN, (&mut last_reader, &*a, 1.0_f32)) }?;
        a.set_len(1)?;
        a.shrink_to_fit()
    }),
    ("a variable in two modules", |bench, side, _| unsafe {
        let [once, twice] = ["count", "count_twice"].map(|name| bench.counter(name));
        once.launch(1, ())?;
        twice.launch_on(side, 1, ())
    }),
    ("a constant that is set under a launch", |Bench { device, source, weigh, a, b }, side, _| unsafe {
        weigh.launch_on(side, LEN, (&mut *b, &*a, 1.0_f32))?;
        device.set_symbol(source, "scale", &[3.0_f32])?;
        weigh.launch(LEN, (&mut device.zeroed::<Particle>("c", LEN)?, &*a, 1.0_f32))
    }),
    ("a host array on two queues", |Bench { device, a, b, .. }, side, _| {
        let mut host = device.host_zeroed(10)?;
        side.download(&mut host, 0, a, ..10)?;
        device.default_queue().upload(b, 0, &host, ..)
    }),
    ("an upload of several chunks", |_, _, Bench { weigh, a, b, .. }| {
        a.write(0, &particles(LEN))?;
        unsafe { weigh.launch(LEN, (&mut *b, &*a, 1.0_f32)) }
    }),
    ("a download of several chunks", |_, _, Bench { device, a, b, .. }| {
        device.default_queue().download(&mut device.host_zeroed(LEN)?, 0, a, ..)?;
        // These take the download's staging buffers.
        let mut others = [device.zeroed::<u8>("c", LEN * 8)?, device.zeroed::<u8>("d", LEN * 8)?];
        others.iter_mut().try_for_each(|other| other.fill(0)).and(b.fill(Particle::default()))
    }),
    ("a closed queue", |_, _, Bench { device, weigh, a, b, .. }| {
        b.fill(Particle::default())?;
        unsafe { weigh.launch_on(&device.queue()?, LEN, (&mut *b, &*a, 1.0_f32)) }?;
        b.fill(Particle::default())
    }),
    ("a copy between GPUs", |Bench { a, .. }, _, Bench { b, .. }| {
        a.fill(Particle::default())?;
        b.copy_from(a)?;
        a.fill(Particle::default())
    }),
    ("a step and another queue", |Bench { device, weigh, a, b, .. }, side, _| {
        device.graph().run(|| unsafe {
            weigh.launch(LEN, (&mut *b, &*a, 1.0_f32))?;
            weigh.launch_on(side, LEN, (&mut *a, &*b, 1.0_f32))?;
            weigh.launch(LEN, (&mut *b, &*a, 1.0_f32))
        })
    }),
];

/// Returns the number of the scenario's waits, and whether it went wrong.
fn run_scenario(target: Target, scenario: Scenario, skipped: Option<usize>) -> (usize, bool) {
    let errors = sim_controls::errors();
    let mut bench = Bench::new(target);
    let mut other =
        Bench::on(queues::second_device(target, Device::builder().adapt(Adapt::Off).chunk_bytes(LEN * 8)));
    let side = bench.device.queue().unwrap();
    let mut first = bench.device.zeroed::<Particle>("first", 1).unwrap();
    unsafe { bench.weigh.launch_on(&side, 1, (&mut first, &bench.a, 0.0_f32)) }.unwrap();
    bench.device.synchronize().unwrap();

    let mut outcome = Ok(());
    sim_controls::skip_wait(skipped);
    let log = Log::of(|| outcome = scenario(&mut bench, &side, &mut other));
    sim_controls::skip_wait(None);
    let outcome = outcome.and(bench.device.synchronize()).and(other.device.synchronize());
    drop((bench, other, side, first));
    (log.count("cuStreamWaitEvent"), outcome.is_err() || sim_controls::errors() > errors)
}

fn every_wait_between_queues_is_needed(target: Target) {
    let mut needless = Vec::new();
    for &(name, scenario) in SCENARIOS {
        let (waits, has_failed) = run_scenario(target, scenario, None);
        assert!(waits > 0 && !has_failed, "{name}: {waits} waits");
        for wait in 0..waits {
            if !run_scenario(target, scenario, Some(wait)).1 {
                needless.push(format!("{name}: wait {wait} of {waits}"));
            }
        }
    }
    // The link starts by waiting for all earlier work, which an upload needs. A download's next wait includes that.
    assert_eq!(needless, ["a download of several chunks: wait 0 of 8"]);
}

fn one_queue_records_and_awaits_nothing(target: Target) {
    // Its arrays were uploaded in several chunks, and so over a second stream.
    let mut bench = Bench::new(target);
    let log = Log::of(|| bench.weigh_in_turns(10, 1.0).unwrap());
    assert_eq!(log.calls, ["cuLaunchKernel"; 10]);
}

fn the_pipeline_overlaps_both_transfers_and_its_kernels(target: Target) {
    let log = |adapt, queues| {
        let device = target.open(Device::builder().adapt(adapt).layout(Layout::aos()));
        let options = Parser::parse_from(["pipeline", "--grains=2000", "--batches=60", "--steps=3", queues]);
        Log::of(|| matog_examples::pipeline::run(&device, &options).unwrap())
    };
    let overlaps = |log: &Log| {
        [("upload", "kernel"), ("download", "kernel"), ("upload", "download")]
            .map(|(a, b)| log.overlapping(a, b))
    };
    assert_eq!(overlaps(&log(Adapt::Off, "--queues=1")), [0; 3]);
    for adapt in [Adapt::Off, Adapt::Live] {
        let counts = overlaps(&log(adapt, "--queues=3"));
        assert!(counts[0] >= 30 && counts[1] >= 30 && counts[2] > 0, "{adapt:?}: {counts:?}");
    }
}

fn readers_overlap_and_a_writer_waits(target: Target) {
    let Bench { device, source, weigh, mut a, mut b } = Bench::new(target);
    device.set_symbol(&source, "scale", &[2.0_f32]).unwrap();
    let mut c = a.try_clone().unwrap();
    unsafe { weigh.launch(LEN, (&mut c, &a, 0.0_f32)) }.unwrap();
    let side = device.queue().unwrap();
    device.synchronize().unwrap();
    let log = Log::of(|| unsafe {
        weigh.launch(LEN, (&mut b, &a, 1.0_f32)).unwrap();
        weigh.launch_on(&side, LEN, (&mut c, &a, 2.0_f32)).unwrap();
        weigh.launch(LEN, (&mut a, &b, 3.0_f32)).unwrap();
        device.synchronize().unwrap();
    });
    assert_eq!((log.work.len(), log.overlapping("kernel", "kernel")), (3, 2));
    assert_eq!([&a, &c].map(|array| array.read(..1).unwrap()[0].mass), [9.0, 4.0]);
}

fn a_long_transfer_overlaps_its_conversions(target: Target) {
    let Bench { device, mut a, .. } = Bench::new(target);
    let values = particles(LEN);
    a.write(0, &values).and_then(|()| device.synchronize()).unwrap();
    let upload = Log::of(|| a.write(0, &values).and_then(|()| device.synchronize()).unwrap());
    let download = Log::of(|| assert_eq!(a.to_vec().unwrap(), values));
    for (log, kind) in [(&upload, "upload"), (&download, "download")] {
        assert_eq!((log.of_kind(kind).len(), log.overlapping(kind, "kernel")), (4, 3), "{:?}", log.work);
        // The pinned buffers and the stream are those of an earlier transfer.
        assert_eq!(log.count("Alloc") + log.count("cuStreamCreate"), 0, "{:?}", log.calls);
    }
}

fn queued_transfers_and_drops_never_wait(target: Target) {
    let Bench { device, weigh, mut a, b, .. } = Bench::new(target);
    let side = device.queue().unwrap();
    let from = device.host_array(&particles(LEN)).unwrap();
    let mut to = device.host_zeroed(LEN).unwrap();
    // It is too large to be kept for reuse.
    let large = device.zeroed::<u8>("large", 70 << 20).unwrap();
    let log = Log::of(|| {
        side.upload(&mut a, 0, &from, ..).unwrap();
        unsafe { weigh.launch_on(&side, LEN, (&mut a, &b, 1.0_f32)) }.unwrap();
        side.download(&mut to, 0, &a, ..).unwrap();
        drop((a, b, large, from, side));
    });
    assert_eq!((log.count("Synchronize"), log.work.len()), (0, 0), "{:?}", log.calls);
    let has_pools = device.cuda_stream().unwrap().context().has_async_alloc();
    assert_eq!(log.count("cuMemFree"), log.count("cuMemFreeAsync"));
    assert_eq!(log.count("cuMemFree") > 0, has_pools);
    assert!(!to.is_ready().unwrap());

    let log = Log::of(|| device.synchronize().unwrap());
    assert_eq!((log.count("cuMemFreeHost"), log.count("cuMemFree") > 1), (1, !has_pools));
    assert_eq!(to.as_slice().unwrap()[0].mass, 2.0);
}

use queued_transfers_and_drops_never_wait as queued_transfers_and_drops_never_wait_without_pools_or_peers;

fn a_field_crosses_the_link_alone(target: Target) {
    let Bench { a, .. } = Bench::new(target);
    for (layout, kernels) in [(Layout::soa(), 0), (Layout::aos(), 1)] {
        a.convert(&layout).unwrap();
        a.read_field::<f32>("mass", ..).unwrap();
        let log = Log::of(|| drop(a.read_field::<f32>("mass", ..).unwrap()));
        let moved: usize = log.work.iter().map(|work| work.bytes).sum();
        assert_eq!((moved, log.of_kind("kernel").len()), (4 * LEN, kernels));
    }
}

fn a_variable_stays_in_its_module(target: Target) {
    let bench = Bench::new(target);
    let [once, twice] = ["count", "count_twice"].map(|name| bench.counter(name));
    let copies = |kernels: &[&Kernel]| {
        Log::of(|| kernels.iter().for_each(|kernel| unsafe { kernel.launch(1, ()) }.unwrap())).count("Memcpy")
    };
    assert_eq!(copies(&[&twice; 10]), 0);
    assert_eq!(copies(&[&once, &once, &twice]), 2);
    drop((once, twice));
    assert_eq!(bench.device.read_symbol::<i32>(&bench.source, "launches").unwrap(), [27]);
}

fn a_settled_step_is_one_graph_launch(target: Target) {
    let mut bench = Bench::new(target);
    let mut graph = bench.device.graph();
    let mut cleared = bench.device.zeroed::<i32>("cleared", 5).unwrap();
    let mut copied = cleared.try_clone().unwrap();
    let mut step = |bench: &mut Bench, count, more| {
        let step = || cleared.fill(0).and(copied.copy_from(&cleared)).and(bench.weigh_in_turns(count, more));
        Log::of(|| graph.run(step).unwrap())
    };
    for count in [100, 3] {
        let warming: usize = (0..3).map(|_| step(&mut bench, count, 1.0).count("cuGraphInstantiate")).sum();
        assert_eq!(warming, 1);
    }
    // The third step of 3 has left the arrays swapped.
    let updates = ["cuGraphExecKernelNodeSetParams"; 100];
    assert_eq!(step(&mut bench, 100, 1.0).calls, [&updates[..], &["cuGraphLaunch"]].concat());
    assert_eq!(step(&mut bench, 100, 1.0).calls, ["cuGraphLaunch"]);
    assert_eq!(step(&mut bench, 100, 2.0).calls, [&updates[..], &["cuGraphLaunch"]].concat());

    bench.a.convert(&Layout::aos()).unwrap();
    let rebuilding: usize = (0..4).map(|_| step(&mut bench, 100, 1.0).count("cuGraphInstantiate")).sum();
    assert_eq!((rebuilding, step(&mut bench, 100, 1.0).calls), (1, vec!["cuGraphLaunch".to_owned()]));
    assert_eq!(bench.first_mass(), 1.0 + 309.0 + 400.0 + 500.0);
}

fn a_step_settles_under_live_tuning(target: Target) {
    let mut bench = Bench::on(target.open(Device::builder()));
    let mut graph = bench.device.graph();
    let mut step = || {
        graph.run(|| bench.weigh_in_turns(4, 1.0)).unwrap();
        scripted::wait_for_compiler(&bench.device);
        bench.device.synchronize().unwrap();
    };
    (0..150).for_each(|_| step());
    let alone =
        (0..100).filter(|_| Log::of(&mut step).calls == ["cuGraphLaunch", "cuStreamSynchronize"]).count();
    assert!(alone >= 90, "{alone}");
    assert_eq!(bench.first_mass(), 1001.0);
}

fn a_refused_graph_changes_no_result(target: Target) {
    let mut bench = Bench::new(target);
    let mut graph = bench.device.graph();
    sim_controls::refuse_allocations(0, 1);
    let log = Log::of(|| (0..40).try_for_each(|_| graph.run(|| bench.weigh_in_turns(2, 1.0))).unwrap());
    assert_eq!((log.count("cuGraphInstantiate"), graph.replays(), bench.first_mass()), (2, 6, 81.0));
}

fn a_timed_launch_runs_alone(target: Target) {
    let Bench { device, weigh, mut a, mut b, .. } = Bench::on(target.open(Device::builder()));
    let side = device.queue().unwrap();
    let input = a.try_clone().unwrap();
    let mut host = device.host_zeroed::<i32>(1).unwrap();
    let unrelated = device.zeroed::<i32>("unrelated", 1).unwrap();
    device.synchronize().unwrap();
    // The first launches of a site are all timed, and later ones seldom.
    let log = Log::of(|| {
        side.download(&mut host, 0, &unrelated, ..).unwrap();
        unsafe { weigh.launch(LEN, (&mut a, &input, 1.0_f32)) }.unwrap();
        side.download(&mut host, 0, &unrelated, ..).unwrap();
        device.synchronize().unwrap();
    });
    assert_eq!((log.work.len(), log.overlapping("download", "kernel")), (3, 0));

    let mut both = |count| {
        Log::of(|| {
            for _ in 0..count {
                unsafe { weigh.launch(LEN, (&mut a, &input, 1.0_f32)) }.unwrap();
                unsafe { weigh.launch_on(&side, LEN, (&mut b, &input, 1.0_f32)) }.unwrap();
            }
            device.synchronize().unwrap();
        })
    };
    (0..20).for_each(|_| drop(both(2)));
    assert!(both(20).overlapping("kernel", "kernel") >= 36);
}

fn gpus_copy_straight_to_each_other(target: Target) {
    let Bench { a, .. } = Bench::new(target);
    let other = queues::second_device(target, Device::builder().adapt(Adapt::Off));
    for layout in layouts() {
        let mut copy = other.zeroed::<Particle>("copy", LEN).unwrap();
        copy.convert(&layout).unwrap();
        let queued = Log::of(|| copy.copy_from(&a).unwrap());
        let run = Log::of(|| other.synchronize().unwrap());
        assert_eq!(queued.count("Synchronize"), 0);
        let crossed: usize = run.of_kind("peer_copy").iter().map(|work| work.bytes).sum();
        assert!(crossed >= 32 * LEN && run.of_kind("download").is_empty(), "{:?}", run.work);
        assert_eq!(copy.to_vec().unwrap(), particles(LEN));
        // A halo crosses at once, however many columns it has.
        assert_eq!(Log::of(|| copy.copy_range_from(0, &a, 5..9).unwrap()).count("Peer"), 1);
    }
}

fn closed_queues_are_finished_and_their_places_taken(target: Target) {
    let Bench { device, weigh, mut a, mut b, .. } = Bench::new(target);
    sim_controls::seed(1);
    // With this many open, a new queue takes the place of a closed one whose work has not finished.
    let _open = Vec::from_iter((0..64).map(|_| device.queue().unwrap()));
    let log = Log::of(|| {
        for _ in 0..100 {
            unsafe { weigh.launch_on(&device.queue().unwrap(), 1, (&mut b, &a, 1.0_f32)) }.unwrap();
            std::mem::swap(&mut a, &mut b);
        }
        device.synchronize().unwrap();
    });
    assert_eq!((log.of_kind("kernel").len(), a.read(..1).unwrap()[0].mass), (100, 101.0));
}

fn pinned_memory_is_not_reused_or_freed_under_a_copy(target: Target) {
    sim_controls::seed(1);
    let device = target.open(Device::builder().chunk_bytes(400));
    let values = Vec::from_iter(0..10_000);
    let mut numbers = device.array("numbers", &values).unwrap();
    assert_eq!(numbers.to_vec().unwrap(), values);
    device.default_queue().upload(&mut numbers, 0, &device.host_array(&values).unwrap(), ..).unwrap();
    // The context outlives the device, so that work which is left would run and fault.
    let stream = device.cuda_stream().unwrap().clone();
    drop((device, numbers));
    stream.synchronize().unwrap();
    assert_eq!(sim_controls::errors(), 0);
}

fn a_texture_outlives_the_launches_of_every_queue(target: Target) {
    sim_controls::seed(1);
    let device = target.device();
    let text = "__global__ void k(int* sum, cudaTextureObject_t t) { *sum += tex1Dfetch<int>(t, 0); }";
    let source = Source::new("k.cu", text);
    let fetch = device.kernel(&source, "k").block(1).build().unwrap();
    let side = device.queue().unwrap();
    let mut graph = side.graph();
    let mut ones = device.array("ones", &[1; 1000]).unwrap();
    let mut sum = device.zeroed::<i32>("sum", 1).unwrap();
    // Each length has an object of its own, and an array keeps fewer than these.
    let step = graph.run(|| {
        for len in 1..=300 {
            ones.set_len(len)?;
            unsafe { fetch.launch_on(&side, 1, (&mut sum, ones.texture())) }?;
        }
        ones.set_len(1)?;
        ones.shrink_to_fit()
    });
    step.unwrap();
    device.zeroed::<i32>("next", 100_000).unwrap();
    unsafe { fetch.launch_on(&side, 1, (&mut sum, ones.texture())) }.unwrap();
    drop((fetch, graph));
    assert_eq!((sum.to_vec().unwrap(), sim_controls::errors()), (vec![301], 0));
}

fn a_shortage_waits_for_queued_frees(target: Target) {
    let device = target.device();
    drop(device.zeroed::<u8>("spare", 1000).unwrap());
    sim_controls::refuse_allocations(0, 1);
    let log = Log::of(|| drop(device.zeroed::<u8>("small", 10).unwrap()));
    assert_eq!(
        log.calls[..4],
        ["cuMemFreeAsync", "cuMemAllocAsync", "cuStreamSynchronize", "cuMemAllocAsync"]
    );
}
