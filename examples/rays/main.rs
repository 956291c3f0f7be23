//! Casts rays at moving spheres, through a bounding volume hierarchy that is refitted for each frame.

use clap::Parser;
use matog::{Device, GpuArray, Source};

const STEP: f32 = 0.001;

/// A sphere. The rays need its centre and radius, and the rest only where they end.
#[derive(GpuArray, Clone, Copy, Default)]
pub struct Sphere {
    centre: [f32; 3],
    radius: f32,
    vel: [f32; 3],
    colour: [f32; 3],
    gloss: f32,
    glow: f32,
}

#[derive(GpuArray, Clone, Copy)]
struct Box {
    low: [f32; 3],
    high: [f32; 3],
}

/// Renders moving spheres, and checks the last frame against plain Rust
#[derive(Parser, Clone, Copy)]
pub struct Options {
    /// There are two to the power of this many spheres
    #[arg(long, default_value_t = 18, value_parser = clap::value_parser!(u8).range(..=28))]
    bits: u8,
    /// The pixels along each edge of a frame
    #[arg(long, default_value_t = 128, value_parser = clap::value_parser!(i32).range(1..=16384))]
    side: i32,
    /// The frames
    #[arg(long, default_value_t = 8, value_parser = clap::value_parser!(u16).range(1..))]
    frames: u16,
}

/// The options, and the spheres at the start.
pub type Input = (Options, Vec<Sphere>);

/// Orders the spheres so that each half, quarter and so on is close together. The near half comes first.
fn split(spheres: &mut [Sphere], axis: usize) {
    if spheres.len() > 1 {
        let half = spheres.len() / 2;
        spheres.select_nth_unstable_by(half, |a, b| a.centre[axis].total_cmp(&b.centre[axis]));
        spheres.chunks_mut(half).for_each(|half| split(half, (axis + 1) % 3));
    }
}

/// A cloud of spheres in the unit cube, dense enough that most rays hit one.
pub fn input(options: &Options) -> Input {
    let mut rng = fastrand::Rng::with_seed(1);
    let count = 1 << options.bits;
    let sphere = |_| Sphere {
        centre: [(); 3].map(|()| rng.f32()),
        radius: (0.5 + rng.f32()) / (count as f32).sqrt(),
        vel: [(); 3].map(|()| rng.f32() - 0.5),
        colour: [(); 3].map(|()| rng.f32()),
        gloss: rng.f32(),
        glow: rng.f32(),
    };
    let mut spheres = Vec::from_iter((0..count).map(sphere));
    split(&mut spheres, 2);
    (*options, spheres)
}

/// The last frame.
pub fn simulate(device: &Device, source: Source, (options, start): &Input) -> matog::Result<Vec<f32>> {
    let source = source.header("ray.h", include_str!("ray.h"));
    let kernel = |name| device.kernel(&source, name).build();
    let animate = kernel("animate")?;
    let bound = kernel("bound")?;
    let refit = kernel("refit")?;
    let cast = kernel("cast")?;
    let count = start.len();
    let side = options.side as usize;
    let mut spheres = device.array("spheres", start)?;
    let mut nodes = device.zeroed::<Box>("nodes", 2 * count)?;
    let mut image = device.zeroed::<f32>("image", side * side)?;
    for _ in 0..options.frames {
        // SAFETY: the heap has room for twice the spheres, whose number is a power of two. Each thread
        // writes an element of its own, and a level reads only the one below.
        unsafe {
            animate.launch(count, (&mut spheres, STEP))?;
            bound.launch(count, (&spheres, &mut nodes))?;
            for level in (0..options.bits).rev() {
                refit.launch(1 << level, (&mut nodes, 1_i32 << level))?;
            }
            cast.launch([side, side], (&spheres, &nodes, &mut image, options.side))?;
        }
    }
    image.to_vec()
}

/// Panics unless some of these pixels are what trying every sphere gives.
pub fn check((options, start): &Input, image: &[f32]) {
    let side = options.side as usize;
    let time = f64::from(options.frames) * f64::from(STEP);
    let shade = |pixel: usize| {
        let [x, y] = [pixel % side, pixel / side].map(|at| (at as f64 + 0.25) / side as f64 - 0.5);
        let direction = [x, y, 2.0].map(|d| d / (x * x + y * y + 4.0).sqrt());
        let hit = |sphere: &Sphere| {
            let to = [0, 1, 2]
                .map(|d| f64::from(sphere.centre[d]) + f64::from(sphere.vel[d]) * time - [0.5, 0.5, -2.0][d]);
            let along = (0..3).map(|d| to[d] * direction[d]).sum::<f64>();
            let radius = f64::from(sphere.radius);
            let inside = radius * radius - (to.iter().map(|to| to * to).sum::<f64>() - along * along);
            let [red, green, blue] = sphere.colour;
            let facing = (inside.sqrt() / radius) as f32;
            let shade = (0.3 * red + 0.6 * green + 0.1 * blue) * facing
                + sphere.gloss * facing * facing
                + sphere.glow;
            (inside > 0.0).then_some((along - inside.sqrt(), shade))
        };
        start.iter().filter_map(hit).min_by(|a, b| a.0.total_cmp(&b.0)).map_or(0.0, |(_, shade)| shade)
    };
    let sample = (0..image.len()).step_by((image.len() / 200) | 1);
    let count = sample.len();
    let wrong = sample.filter(|&pixel| (image[pixel] - shade(pixel)).abs() > 0.02).count();
    // Rounding decides whether a ray that grazes a sphere hits it.
    assert!(wrong <= count / 50, "{wrong} of {count} pixels differ from the reference");
    eprintln!("{} of {count} sampled pixels agree with the reference", count - wrong);
}

/// Panics if the device disagrees with the reference.
pub fn run(device: &Device, options: &Options) -> matog::Result<()> {
    let input = input(options);
    check(&input, &simulate(device, matog::source!("kernels.cu"), &input)?);
    Ok(())
}

fn main() -> matog::Result<()> {
    let options = Options::parse();
    run(&Device::open()?, &options)
}
