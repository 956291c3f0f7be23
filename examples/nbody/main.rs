//! An existing CUDA program, tuned with its kernel file unchanged, and then with derived arrays. The guide
//! in `docs/porting.md` walks through it.

use clap::Parser;
use matog::{Device, GpuArray, Kernel, NonConst, Source};

const PHYSICS: Physics = Physics { softening: 0.01, dt: 0.01 };

/// The same as the struct in `plain.cu`.
#[derive(GpuArray, Clone, Copy)]
struct Physics {
    softening: f32,
    dt: f32,
}

#[derive(GpuArray, Clone, Copy)]
struct Place {
    x: f32,
    y: f32,
    z: f32,
    mass: f32,
}

#[derive(GpuArray, Clone, Copy)]
struct Velocity {
    x: f32,
    y: f32,
    z: f32,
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
    /// Use derived arrays
    #[arg(long)]
    derived: bool,
}

fn kernels(device: &Device, source: &Source) -> matog::Result<[Kernel; 2]> {
    device.set_symbol(source, "physics", &[PHYSICS])?;
    let accelerate = device
        .kernel(source, "accelerate")
        .parameter("TILE", [128, 64, 256])
        .parameter("BODIES_PER_THREAD", [1, 2, 4, 8])
        .block("TILE")
        .grid("ceil_div(n, TILE * BODIES_PER_THREAD)")
        .shared_bytes("16 * TILE");
    Ok([accelerate.build()?, device.kernel(source, "advance").build()?])
}

fn plain(device: &Device, start: &[[f32; 4]], options: &Options) -> matog::Result<Vec<[f32; 4]>> {
    let [accelerate, advance] = kernels(device, &matog::source!("plain.cu"))?;
    let mut pos = device.array("pos", start.as_flattened())?;
    let mut vel = device.zeroed::<f32>("vel", pos.len())?;
    for _ in 0..options.steps {
        // SAFETY: both arrays hold a `float4` for each body, and a thread writes only its own bodies.
        // `accelerate` does not write `pos`, and barriers separate the tile's writes from its reads.
        unsafe {
            accelerate.launch(start.len(), (NonConst(&pos), &mut vel, options.bodies))?;
            advance.launch(start.len(), (&mut pos, &vel, options.bodies))?;
        }
    }
    Ok(pos.to_vec()?.as_chunks().0.to_vec())
}

fn derived(device: &Device, start: &[[f32; 4]], options: &Options) -> matog::Result<Vec<[f32; 4]>> {
    let [accelerate, advance] = kernels(device, &matog::source!("derived.cu").uses::<Physics>())?;
    let places = Vec::from_iter(start.iter().map(|&[x, y, z, mass]| Place { x, y, z, mass }));
    let mut pos = device.array("pos", &places)?;
    let mut vel = device.zeroed::<Velocity>("vel", start.len())?;
    for _ in 0..options.steps {
        // SAFETY: as in `plain`.
        unsafe {
            accelerate.launch(start.len(), (&pos, &mut vel, options.bodies))?;
            advance.launch(start.len(), (&mut pos, &vel, options.bodies))?;
        }
    }
    Ok(pos.to_vec()?.into_iter().map(|Place { x, y, z, mass }| [x, y, z, mass]).collect())
}

fn reference(mut pos: Vec<[f32; 4]>, steps: u32) -> Vec<[f32; 4]> {
    let mut vel = vec![[0.0; 3]; pos.len()];
    for _ in 0..steps {
        for (own, vel) in pos.iter().zip(&mut vel) {
            for other in &pos {
                let apart = [0, 1, 2].map(|d| other[d] - own[d]);
                let squared = apart.iter().map(|x| x * x).sum::<f32>() + PHYSICS.softening;
                (0..3).for_each(|d| vel[d] += apart[d] * other[3] / (squared * squared.sqrt()) * PHYSICS.dt);
            }
        }
        pos.iter_mut().zip(&vel).for_each(|(pos, vel)| (0..3).for_each(|d| pos[d] += vel[d] * PHYSICS.dt));
    }
    pos
}

/// Panics if the device disagrees with the reference.
pub fn run(device: &Device, options: &Options) -> matog::Result<()> {
    let mut rng = fastrand::Rng::with_seed(1);
    let mass = 100.0 / options.bodies as f32;
    let start = Vec::from_iter((0..options.bodies).map(|_| [rng.f32(), rng.f32(), rng.f32(), mass]));
    let end =
        if options.derived { derived(device, &start, options) } else { plain(device, &start, options) }?;
    for (i, (actual, expected)) in end.iter().zip(reference(start, options.steps)).enumerate() {
        let close = (0..4).all(|d| (actual[d] - expected[d]).abs() < 1e-3);
        assert!(close, "body {i} is at {actual:?}, not {expected:?}");
    }
    println!("{} bodies agree with the reference", end.len());
    Ok(())
}

fn main() -> matog::Result<()> {
    let options = Options::parse();
    run(&Device::open()?, &options)
}
