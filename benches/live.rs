//! Tuning with no plan: what it gains where the data changes, and what it costs where nothing does.

use std::time::Instant;

use matog::{Adapt, Array, Device, DeviceBuilder, GpuArray, Kernel, Result, Source};
use matog_runtime::__testing::open_driver;

use matog_testing::report::{Report, median};
use matog_testing::scripted::Script;

/// A kernel reads a quarter of each of these, through an index.
#[derive(GpuArray, Clone, Copy, Default)]
struct Body {
    pos: [f32; 3],
    mass: f32,
    vel: [f32; 3],
    spin: [f32; 3],
    inertia: [f32; 6],
}

const TEXT: &str = "
__global__ void potential(matog::Array<Body> auto bodies, const unsigned* order, float* out) {
    auto i = matog::index();
    if (i >= bodies.size()) return;
    auto body = bodies[order[i]];
    out[i] = body.mass * rsqrtf(1 + body.pos[0] * body.pos[0] + body.pos[1] * body.pos[1] + body.pos[2] * body.pos[2]);
}";

const BODIES: usize = 1 << 22;

/// The launches in a phase of sorted indices and in one of random indices, and how often both come.
const PHASES: [usize; 2] = [400, 100];
const CYCLES: usize = 4;

/// Contestants take turns of this many launches, so that a machine whose speed drifts favours none.
const TURN: usize = 20;

const STEADY_SECONDS: f64 = 30.0;

struct Contestant {
    name: String,
    device: Device,
    kernel: Kernel,
    bodies: Array<Body>,
    order: Array<u32>,
    out: Array<f32>,
    seconds: f64,
}

impl Contestant {
    fn new(name: &str, builder: DeviceBuilder) -> Result<Self> {
        let device = builder.open()?;
        let bodies =
            Vec::from_iter((0..BODIES).map(|i| Body { mass: 1.0, pos: [i as f32; 3], ..Body::default() }));
        let mut this = Self {
            name: name.to_owned(),
            kernel: device.kernel(&Source::new("potential.cu", TEXT), "potential").build()?,
            bodies: device.array("bodies", &bodies)?,
            order: device.array("order", &Vec::from_iter(0..BODIES as u32))?,
            out: device.zeroed("out", BODIES)?,
            seconds: 0.0,
            device,
        };
        // The first launch compiles.
        this.run(1)?;
        Ok(Self { seconds: 0.0, ..this })
    }

    /// Adds the launches' wall time, with all that the runtime does for them.
    fn run(&mut self, launches: usize) -> Result<()> {
        let start = Instant::now();
        for _ in 0..launches {
            // SAFETY: every index is below the length, and each thread writes its own element.
            unsafe { self.kernel.launch(BODIES, (&self.bodies, &self.order, &mut self.out)) }?;
        }
        self.device.synchronize()?;
        self.seconds += start.elapsed().as_secs_f64();
        Ok(())
    }

    fn tell(&self) {
        let stats = self.device.stats();
        let counts = format!("{} conversions, {} decisions", stats.conversions(), stats.decisions().len());
        eprintln!("{:24} {:7.3} s  {counts}", self.name, self.seconds);
    }
}

fn alternate(contestants: &mut [Contestant], cycles: usize) -> Result<()> {
    let sorted = Vec::from_iter(0..BODIES as u32);
    let mut random = sorted.clone();
    fastrand::Rng::with_seed(1).shuffle(&mut random);
    for (order, launches) in [&sorted, &random].into_iter().zip(PHASES).cycle().take(2 * cycles) {
        contestants.iter_mut().try_for_each(|contestant| contestant.order.write(0, order))?;
        for _ in 0..launches / TURN {
            contestants.iter_mut().try_for_each(|contestant| contestant.run(TURN))?;
        }
    }
    Ok(())
}

/// The best fixed layout's time over that of live tuning. The fixed layouts may tune their block sizes.
fn drifting() -> Result<f64> {
    let mut contestants = vec![Contestant::new("live", Device::builder())?];
    for layout in ["aos", "soa", "aosoa32"] {
        for adapt in [Adapt::Off, Adapt::Live] {
            let builder = Device::builder().layout(layout.parse()?).adapt(adapt);
            contestants.push(Contestant::new(&format!("{layout}, {adapt:?}"), builder)?);
        }
    }
    alternate(&mut contestants, CYCLES)?;
    contestants[0].device.stats().decisions().iter().for_each(|decision| eprintln!("{decision}"));
    contestants.iter().for_each(Contestant::tell);
    let expected = contestants[1].out.to_vec()?;
    let is_close = |(a, b): (&f32, &f32)| (a - b).abs() <= 1e-5 * b.abs();
    assert!(contestants[0].out.to_vec()?.iter().zip(&expected).all(is_close));
    Ok(contestants[1..].iter().map(|fixed| fixed.seconds).fold(f64::INFINITY, f64::min)
        / contestants[0].seconds)
}

/// The time with tuning off over that with it on, for sorted indices, where the default layout is best.
fn steady() -> Result<f64> {
    let mut pair = [
        Contestant::new("steady, off", Device::builder().adapt(Adapt::Off))?,
        Contestant::new("steady, live", Device::builder())?,
    ];
    while pair[0].seconds < STEADY_SECONDS {
        pair.iter_mut().try_for_each(|contestant| contestant.run(TURN))?;
    }
    pair[1].device.stats().decisions().iter().for_each(|decision| eprintln!("{decision}"));
    pair.iter().for_each(Contestant::tell);
    Ok(pair[0].seconds / pair[1].seconds)
}

/// The speed of a kernel whose size changes at every launch, after live tuning has given it constants.
fn changing_sizes() -> Result<f64> {
    const MOST: usize = 1 << 18;
    let text =
        "__global__ void k(int* out, int n) { int i = matog::index(); if (i < n) out[i] = 7 * i % n; }";
    let launcher = |adapt| {
        let device = Device::builder().adapt(adapt).open()?;
        let kernel = device.kernel(&Source::new("k.cu", text), "k").block(256).build()?;
        let mut out = device.zeroed::<i32>("out", MOST)?;
        Result::<_>::Ok(move |sizes: &[usize]| {
            let start = Instant::now();
            for &size in sizes {
                // SAFETY: no size exceeds the array's, and each thread writes its own element.
                unsafe { kernel.launch(size, (&mut out, size as i32)) }.expect("the launch is valid");
            }
            device.synchronize().expect("the kernel does not fault");
            start.elapsed().as_secs_f64()
        })
    };
    let mut off = launcher(Adapt::Off)?;
    let mut live = launcher(Adapt::Live)?;
    live(&[MOST - 1; 50_000]);
    let same = [MOST - 1; 500];
    eprintln!(
        "at one size, live tuning has {:.2} times the speed",
        median((0..5).map(|_| off(&same) / live(&same)))
    );
    let mut rng = fastrand::Rng::with_seed(1);
    let mut seconds = [0.0; 2];
    for _ in 0..100 {
        let sizes = Vec::from_iter((0..100).map(|_| rng.usize(MOST - 1000..MOST)));
        seconds[0] += off(&sizes);
        seconds[1] += live(&sizes);
    }
    Ok(seconds[0] / seconds[1])
}

/// The nanoseconds of a settled launch with tuning off, and those that tuning adds. No kernel runs.
fn overhead() -> Result<[f64; 2]> {
    const LAUNCHES: u32 = 20_000;
    let text = "__global__ void k(matog::Array<Body> auto to, matog::Array<Body> auto from, float dt) {}";
    let launcher = |adapt| {
        let script = Script::new(|launch| if launch.layout == "soa" { 2e-5 } else { 3e-5 });
        let device = Device::builder()
            .adapt(adapt)
            .open_driver(Script { runs: false, ..script }.on(open_driver(None)?))?;
        let kernel = device.kernel(&Source::new("k.cu", text), "k").build()?;
        let mut to = device.zeroed::<Body>("to", 4096)?;
        let mut from = device.zeroed::<Body>("from", 4096)?;
        Result::<_>::Ok(move || {
            let start = Instant::now();
            for _ in 0..LAUNCHES {
                // SAFETY: the kernel does nothing.
                unsafe { kernel.launch(4096, (&mut to, &from, 0.5_f32)) }.expect("the launch is valid");
                std::mem::swap(&mut to, &mut from);
            }
            1e9 * start.elapsed().as_secs_f64() / f64::from(LAUNCHES)
        })
    };
    let mut off = launcher(Adapt::Off)?;
    let mut live = launcher(Adapt::Live)?;
    let mut rounds = Vec::from_iter((0..160).map(|_| [off(), live()]).skip(80));
    // This is a time and not a ratio, so it takes the quarter of the rounds in which the machine was fastest.
    rounds.sort_by(|a, b| (a[0] + a[1]).total_cmp(&(b[0] + b[1])));
    rounds.truncate(20);
    Ok([median(rounds.iter().map(|[off, _]| *off)), median(rounds.iter().map(|[off, live]| live - off))])
}

fn main() -> Result<()> {
    let mut report = Report::from_args();
    if report.wants("overhead") {
        let [launch, decision] = overhead()?;
        eprintln!("a launch takes {launch:.0} ns with tuning off, and its decision {decision:.0} ns more");
        report.figure("200_ns_vs_decision", 200.0 / decision, Some(1.0));
    }
    if report.wants("sizes") {
        report.figure("changing_sizes_vs_off", changing_sizes()?, Some(0.98));
    }
    if report.wants("drifting") {
        // Fills the cache of compiled kernels, as a program's first run does.
        alternate(&mut [Contestant::new("first run", Device::builder())?], 2)?;
        report.figure("drifting_vs_best_fixed", drifting()?, Some(1.2));
    }
    if report.wants("steady") {
        report.figure("steady_vs_off", steady()?, Some(0.99));
    }
    report.finish();
    Ok(())
}
