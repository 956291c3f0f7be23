//! An existing CUDA program, tuned with its file unchanged, and then with the edits that let its layout be tuned. The
//! guide in `docs/porting.md` walks through it.

use clap::Parser;
use matog::{Device, GpuArray, KernelBuilder, Source};

const PHYSICS: Physics = Physics { softening: 0.01, dt: 0.01 };

/// Each has the fields of the struct of its name in `nbody.cu`.
#[derive(GpuArray, Clone, Copy)]
struct Physics {
    softening: f32,
    dt: f32,
}

#[derive(GpuArray, Clone, Copy)]
struct Body {
    pos: [f32; 3],
    mass: f32,
    vel: [f32; 3],
}

/// Simulates gravity between all pairs of bodies, and checks the result against plain Rust
#[derive(Parser)]
pub struct Options {
    /// The number of bodies
    #[arg(long, default_value_t = 2048, value_parser = clap::value_parser!(i32).range(1..=1 << 24))]
    bodies: i32,
    /// The time steps
    #[arg(long, default_value_t = 4)]
    steps: u32,
    /// Edit the kernels to take a `matog::Array`, whose layout can be tuned
    #[arg(long)]
    derived: bool,
}

/// The file after the edits, which a real port would make in the file itself.
fn edited() -> Source {
    let text = include_str!("nbody.cu").replace("(Body* bodies", "(matog::Array<Body> auto bodies");
    Source::new("nbody.cu", text.replace("Body* body =", "auto body ="))
}

fn describe_accelerate(device: &Device, source: &Source) -> KernelBuilder {
    device
        .kernel(source, "accelerate")
        .parameter("TILE", [128, 64, 256])
        .parameter("BODIES_PER_THREAD", [1, 2, 4, 8])
        .block("TILE")
        .grid("ceil_div(n, TILE * BODIES_PER_THREAD)")
        .shared_bytes("16 * TILE")
}

fn simulate(device: &Device, start: &[Body], options: &Options) -> matog::Result<Vec<Body>> {
    let original = matog::source!("nbody.cu");
    let source = if options.derived { edited() } else { original.clone() };
    device.set_symbol(&source, "physics", &[PHYSICS])?;
    let mut accelerate = describe_accelerate(device, &source);
    if options.derived {
        accelerate = accelerate.reference(&describe_accelerate(device, &original).build()?);
    }
    let accelerate = accelerate.build()?;
    let advance = device.kernel(&source, "advance").build()?;

    let mut bodies = device.array("bodies", start)?;
    for _ in 0..options.steps {
        // SAFETY: both kernels check their indices, and a thread writes only its own bodies. `accelerate` writes no
        // field that another thread uses, and barriers separate the tile's writes from its reads.
        unsafe {
            accelerate.launch(start.len(), (&mut bodies, options.bodies))?;
            advance.launch(start.len(), (&mut bodies, options.bodies))?;
        }
    }
    bodies.to_vec()
}

fn reference(mut bodies: Vec<Body>, steps: u32) -> Vec<Body> {
    for _ in 0..steps {
        let before = bodies.clone();
        for own in &mut bodies {
            for other in &before {
                let apart = [0, 1, 2].map(|d| other.pos[d] - own.pos[d]);
                let squared = apart.iter().map(|x| x * x).sum::<f32>() + PHYSICS.softening;
                for (vel, apart) in own.vel.iter_mut().zip(apart) {
                    *vel += apart * other.mass / (squared * squared.sqrt()) * PHYSICS.dt;
                }
            }
            for (pos, vel) in own.pos.iter_mut().zip(own.vel) {
                *pos += vel * PHYSICS.dt;
            }
        }
    }
    bodies
}

/// Panics if the device disagrees with the reference.
pub fn run(device: &Device, options: &Options) -> matog::Result<()> {
    let mut rng = fastrand::Rng::with_seed(1);
    let mass = 100.0 / options.bodies as f32;
    let body = |_| Body { pos: [rng.f32(), rng.f32(), rng.f32()], mass, vel: [0.0; 3] };
    let start = Vec::from_iter((0..options.bodies).map(body));
    let end = simulate(device, &start, options)?;
    for (i, (actual, expected)) in end.iter().zip(reference(start, options.steps)).enumerate() {
        let is_close = (0..3).all(|d| (actual.pos[d] - expected.pos[d]).abs() < 1e-3);
        assert!(is_close, "body {i} is at {:?}, not {:?}", actual.pos, expected.pos);
    }
    println!("{} bodies agree with the reference", end.len());
    Ok(())
}

fn main() -> matog::Result<()> {
    let options = Options::parse();
    run(&Device::open()?, &options)
}
