//! The runtime with no plan, on a clock that follows a script.

use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};

use matog::{Adapt, Array, ErrorKind, KernelBuilder, Reason};

use crate::scripted::{Launch, Script, wait_for_compiler};
use crate::*;

cases![
    the_best_layout_and_block_are_found_and_saved,
    the_layout_follows_the_data,
    only_an_allowed_parameter_is_explored,
    a_limit_and_the_other_modes_are_kept_to,
    short_lived_arrays_start_in_the_best_layout,
    threads_conversions_and_failures_change_no_result,
    a_saved_plan_overwrites_only_its_own_part_of_a_plan,
];

pub const LEN: usize = 1000;

/// Each kernel counts its launches in `id`.
const TEXT: &str = "
    __device__ void count(auto p) {
        static_assert(V != 3);
        auto i = matog::index();
        if (i < p.size()) p[i].id += 1;
    }
    __global__ void first(matog::Array<Particle> auto p) { count(p); }
    __global__ void second(matog::Array<Particle> auto p) { count(p); }";

const OPENCL: &str = "
    #define COUNT _Static_assert(V != 3, \"\"); long i = get_global_id(0); if (i < p.size) *p_id(p, i) += 1;
    __kernel void first(matog_array(Particle) p) { COUNT }
    __kernel void second(matog_array(Particle) p) { COUNT }";

fn live(target: Target, script: Script) -> Device {
    Device::builder().open_driver(script.on(target.driver().unwrap())).unwrap()
}

/// A script sees `V` as the bytes of shared memory.
fn describe(device: &Device, name: &str) -> KernelBuilder {
    device.kernel(&either(device, TEXT, OPENCL), name).parameter("V", 0..4).shared_bytes("V")
}

/// 4 ms, or 1 in this layout.
fn favouring(layout: &str, launch: &Launch) -> f64 {
    if launch.layout == layout { 1e-3 } else { 4e-3 }
}

/// Steps until something holds.
#[track_caller]
pub fn until(mut step: impl FnMut() -> bool) {
    assert!((0..100_000).any(|_| step()), "it does not happen");
}

/// An array, which is checked to have been through each launch exactly once.
pub struct Counted {
    device: Device,
    pub array: Array<Particle>,
    launches: u32,
}

impl Counted {
    pub fn new(device: &Device) -> Self {
        Self { device: device.clone(), array: device.array("p", &particles(LEN)).unwrap(), launches: 0 }
    }

    /// Notes a launch on the array, and waits for any code that it has asked for.
    pub fn count_launch(&mut self) {
        self.launches += 1;
        wait_for_compiler(&self.device);
    }

    /// Launches, and says whether the array was in this layout for it.
    fn runs_in(&mut self, kernel: &Kernel, name: &str) -> bool {
        unsafe { kernel.launch(LEN, &mut self.array) }.unwrap();
        self.count_launch();
        self.array.layout().to_string() == name
    }

    /// Launches until the array stays in this layout.
    #[track_caller]
    fn settle(&mut self, kernel: &Kernel, name: &str) {
        until(|| (0..30).all(|_| self.runs_in(kernel, name)));
    }

    #[track_caller]
    pub fn check(self) {
        let expected = particles(LEN).into_iter().map(|p| Particle { id: p.id + self.launches, ..p });
        assert_eq!(self.array.to_vec().unwrap(), Vec::from_iter(expected));
    }
}

fn has_decided(device: &Device, reason: Reason, change: &str) -> bool {
    device
        .stats()
        .decisions()
        .iter()
        .any(|decision| decision.reason() == reason && decision.change().contains(change))
}

fn the_best_layout_and_block_are_found_and_saved(target: Target) {
    let latest = Arc::new(Mutex::new(("", 0)));
    let seen = latest.clone();
    let script = Script::new(move |launch| {
        *seen.lock().unwrap() = (launch.layout, launch.grid.threads[0]);
        favouring("aos", launch) * if launch.grid.threads[0] == 128 { 0.5 } else { 1.0 }
    });
    let device = live(target, script.clone());
    let first = describe(&device, "first").build().unwrap();
    let mut p = Counted::new(&device);
    until(|| (0..30).all(|_| p.runs_in(&first, "aos") && *latest.lock().unwrap() == ("aos", 128)));
    p.check();

    let stats = device.stats();
    let trial = stats.decisions().iter().find(|decision| decision.change() == "`p` from soa to aos").unwrap();
    assert_eq!((trial.kernel(), trial.reason()), (Some("first"), Reason::Trial));
    assert!(trial.cost() > 0.0 && (1..stats.launches()).contains(&trial.launch()));
    let adoption = stats.decisions().iter().find(|decision| decision.reason() == Reason::Faster).unwrap();
    assert!(
        adoption.saving() > 0.0 && adoption.to_string().contains("`first`: block 128, V = 0 (Faster; saves")
    );

    let file = tempfile::NamedTempFile::new().unwrap();
    device.save_plan(&file).unwrap();
    let builder = Device::builder().plan(file.path()).adapt(Adapt::Plan);
    let next = builder.open_driver(script.on(target.driver().unwrap())).unwrap();
    assert!(Counted::new(&next).runs_in(&describe(&next, "first").build().unwrap(), "aos"));
    assert_eq!(
        (*latest.lock().unwrap(), next.stats().conversions(), next.stats().planned_launches()),
        (("aos", 128), 0, 1)
    );
}

fn the_layout_follows_the_data(target: Target) {
    let random = Arc::new(AtomicBool::new(false));
    let is_random = random.clone();
    let seconds = move |launch: &Launch| {
        if is_random.load(Relaxed) { 10.0 * favouring("aos", launch) } else { favouring("soa", launch) }
    };
    let device = live(target, Script::new(seconds));
    let first = describe(&device, "first").block(256).build().unwrap();
    let mut p = Counted::new(&device);
    for (is_random, best) in [(false, "soa"), (true, "aos")].repeat(3) {
        random.store(is_random, Relaxed);
        p.settle(&first, best);
    }
    assert!(has_decided(&device, Reason::Drift, "40.00 times as long, which is new"));
    assert!(
        has_decided(&device, Reason::Drift, "as they did before")
            && has_decided(&device, Reason::Loss, "to aos")
    );
    p.check();
}

fn only_an_allowed_parameter_is_explored(target: Target) {
    // Which values each kernel has run with, as bits. The value 3 would be fastest, and does not compile.
    let seen = Arc::new([0, 0].map(AtomicUsize::new));
    let values = seen.clone();
    let device = live(
        target,
        Script::new(move |launch| {
            values[usize::from(launch.kernel == "second")].fetch_or(1 << launch.grid.shared_bytes, Relaxed);
            1e-2 / f64::from(1 << launch.grid.shared_bytes)
        }),
    );
    let first = describe(&device, "first").block(64);
    let second = describe(&device, "second").block(64).explore("V");
    let kernels = [first, second].map(|builder| builder.build().unwrap());
    let mut p = Counted::new(&device);
    p.array.pin(&Layout::soa()).unwrap();
    let mut both = || kernels.iter().all(|kernel| p.runs_in(kernel, "soa"));
    until(|| both() && has_decided(&device, Reason::Faster, "V = 2"));
    assert!((0..2000).all(|_| both()));
    assert_eq!(seen.each_ref().map(|bits| bits.load(Relaxed)), [0b1, 0b111]);
    p.check();
    assert_fails(
        describe(&device, "first").explore("W").build(),
        ErrorKind::Invalid,
        &["no parameter `W` to explore"],
    );
}

fn a_limit_and_the_other_modes_are_kept_to(target: Target) {
    let script =
        Script::new(|launch| favouring("aos", launch) * if launch.layout == "soa" { 2.0 } else { 1.0 });
    let device = live(target, script.clone());
    let first = describe(&device, "first").block(256).build().unwrap();
    let mut p = Counted::new(&device);
    p.array.limit(&[Layout::soa(), layout("aosoa32")]).unwrap();
    p.settle(&first, "aosoa32");
    assert!((0..2000).all(|_| !p.runs_in(&first, "aos")));
    p.array.unpin();
    p.settle(&first, "aos");
    p.check();
    for adapt in [Adapt::Off, Adapt::Plan] {
        let device =
            Device::builder().adapt(adapt).open_driver(script.clone().on(target.driver().unwrap())).unwrap();
        let first = describe(&device, "first").build().unwrap();
        let mut p = Counted::new(&device);
        assert!((0..1000).all(|_| p.runs_in(&first, "soa")) && device.stats().decisions().is_empty());
    }
}

fn short_lived_arrays_start_in_the_best_layout(target: Target) {
    // No array lives long enough to lose the cost of a conversion.
    let device = live(target, Script::new(|launch| favouring("aos", launch) / 1000.0));
    let first = describe(&device, "first").block(256).build().unwrap();
    let first_layout = || {
        let mut scratch = device.zeroed::<Particle>("scratch", 1 << 16).unwrap();
        let layout = scratch.layout();
        for _ in 0..50 {
            unsafe { first.launch(1, &mut scratch) }.unwrap();
            wait_for_compiler(&device);
        }
        layout
    };
    until(|| (0..10).all(|_| first_layout() == Layout::aos()));
    assert!(has_decided(&device, Reason::Faster, "arrays named `scratch` start in aos"));
    assert_eq!(device.zeroed::<Particle>("other", 1 << 16).unwrap().layout(), Layout::soa());
}

/// Retries what fails for want of memory, which must have changed nothing.
fn persist<T>(mut attempt: impl FnMut() -> matog::Result<T>) -> T {
    loop {
        match attempt() {
            Ok(value) => return value,
            Err(error) => assert_eq!(error.kind(), ErrorKind::OutOfMemory, "{error}"),
        }
    }
}

fn threads_conversions_and_failures_change_no_result(target: Target) {
    const MIX: &str = "__global__ void k(matog::Array<Particle> auto own, matog::Array<Particle> auto shared, unsigned turn) {
        auto i = matog::index();
        if (i >= own.size()) return;
        Particle other = shared[(i * 7 + turn) % shared.size()];
        own[i].id = own[i].id * 3 + other.id + turn;
        own[i].pos[turn % 3] = other.mass;
    }";
    const MIX_IN_OPENCL: &str =
        "__kernel void k(matog_array(Particle) own, matog_array(Particle) shared, uint turn) {
        long i = get_global_id(0);
        if (i >= own.size) return;
        Particle other = load_shared(shared, (i * 7 + turn) % shared.size);
        *own_id(own, i) = *own_id(own, i) * 3 + other.id + turn;
        *own_pos(own, i, turn % 3) = other.mass;
    }";
    let launches = AtomicUsize::new(0);
    let refusals = Arc::new(AtomicUsize::new(0));
    let dice = Mutex::new(fastrand::Rng::with_seed(1));
    let refused = refusals.clone();
    // The best layout and the level of the times change every 200 launches.
    let mut script = Script::new(move |launch| {
        let era = launches.fetch_add(1, Relaxed) / 200 % 2;
        favouring(["aos", "soa"][era], launch) * [100.0, 1000.0][era]
    });
    script.refuses = Arc::new(move || {
        (dice.lock().unwrap().u8(..10) < 7).then(|| refused.fetch_add(1, Relaxed)).is_some()
    });
    let device = live(target, script);
    let fixed = target.open(Device::builder().layout(Layout::aos()));
    let build = |device: &Device| {
        device.kernel(&either(device, MIX, MIX_IN_OPENCL), "k").blocks([64, 128]).build().unwrap()
    };
    let kernel = build(&device);
    let fixed_kernel = build(&fixed);
    let (shared, fixed_shared) = (
        persist(|| device.array("shared", &particles(LEN))),
        fixed.array("shared", &particles(LEN)).unwrap(),
    );
    let life = |rng: &mut fastrand::Rng| {
        let start = particles(rng.usize(1..4 * LEN));
        let (mut own, mut expected) =
            (persist(|| device.array("own", &start)), fixed.array("own", &start).unwrap());
        for turn in 0..40_u32 {
            if let Some(array) = [&own, &shared].get(rng.usize(..20)) {
                let outcome = array.convert(&[Layout::aos(), Layout::soa()][rng.usize(..2)]);
                assert!(
                    outcome.is_ok() || outcome.is_err_and(|error| error.kind() == ErrorKind::OutOfMemory)
                );
            }
            unsafe { kernel.launch(start.len(), (&mut own, &shared, turn)) }.unwrap();
            unsafe { fixed_kernel.launch(start.len(), (&mut expected, &fixed_shared, turn)) }.unwrap();
        }
        assert!(persist(|| own.to_vec()) == expected.to_vec().unwrap());
        // Launches within a life still race with the compiler.
        wait_for_compiler(&device);
    };
    let is_stressed = || {
        let conversions = device
            .stats()
            .decisions()
            .iter()
            .filter(|decision| decision.change().contains("` from "))
            .count();
        conversions >= 20 && refusals.load(Relaxed) >= 100
    };
    std::thread::scope(|scope| {
        for seed in 0..4 {
            let mut rng = fastrand::Rng::with_seed(seed);
            scope.spawn(move || until(|| (life(&mut rng), is_stressed()).1));
        }
    });
    assert!(persist(|| shared.to_vec()) == particles(LEN));
}

fn a_saved_plan_overwrites_only_its_own_part_of_a_plan(target: Target) {
    use matog_runtime::__testing::{Plan, Properties, Section};

    let device = live(target, Script::new(|_| 1e-6));
    let file = tempfile::NamedTempFile::new().unwrap();
    let first = describe(&device, "first").build().unwrap();
    let mut p = Counted::new(&device);
    assert!((0..20).all(|_| p.runs_in(&first, "soa")));
    std::fs::write(&file, "my notes").unwrap();
    assert_fails(device.save_plan(&file), ErrorKind::File, &["not a matog plan"]);
    assert_eq!(std::fs::read(&file).unwrap(), b"my notes");
    assert_fails(device.save_plan("absent/p.plan"), ErrorKind::File, &["absent/p.plan"]);

    let another = Properties { name: "another".to_owned(), ..Properties::default() };
    Plan { sections: vec![Section { device: another, ..Section::default() }], ..Plan::default() }
        .save(file.path())
        .unwrap();
    device.save_plan(&file).unwrap();
    // A device that has learned nothing takes nothing away.
    target.device().save_plan(&file).unwrap();
    let sections = Plan::load(file.path()).unwrap().sections;
    assert_eq!(
        Vec::from_iter(sections.iter().map(|s| (&*s.device.name, s.kernels.len()))),
        [("another", 0), (device.name(), 1)]
    );
}
