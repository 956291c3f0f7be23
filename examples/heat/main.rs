//! Heat spreads through a cube. The kernel's indices are in an order that is slow for row-major arrays,
//! and the tuner finds a better order of dimensions.

use std::f32::consts::PI;

use clap::Parser;
use matog::Device;

const RATE: f32 = 0.15;

/// Diffuses heat in a cube, and checks the result against the exact solution
#[derive(Parser)]
pub struct Options {
    /// The cells along each edge
    #[arg(long, default_value_t = 130, value_parser = clap::value_parser!(u16).range(3..))]
    side: u16,
    /// The time steps
    #[arg(long, default_value_t = 50)]
    steps: u16,
}

/// Panics if the result is wrong.
pub fn run(device: &Device, options: &Options) -> matog::Result<()> {
    let side = usize::from(options.side);
    // A product of sines keeps its shape, and fades by a known factor in each step.
    let angles = [1.0, 2.0, 5.0].map(|waves| waves * PI / (side - 1) as f32);
    let fade = 1.0 - RATE * angles.iter().map(|angle| 2.0 - 2.0 * angle.cos()).sum::<f32>();
    let cell = |i: usize| [i / side / side, i / side % side, i % side];
    let heat = |i| cell(i).iter().zip(angles).map(|(&at, angle)| (at as f32 * angle).sin()).product();
    let start: Vec<f32> = (0..side.pow(3)).map(heat).collect();

    let diffuse = device.kernel(&matog::source!("diffuse.cu"), "diffuse").build()?;
    let mut from = device.array_nd("heat", &[side; 3], &start)?;
    let mut to = from.try_clone()?;
    for _ in 0..options.steps {
        // SAFETY: the arrays have the same extents, and each thread writes one inner cell of its own.
        unsafe { diffuse.launch([side - 2; 3], (&from, &mut to, RATE)) }?;
        std::mem::swap(&mut from, &mut to);
    }

    let left = fade.powi(options.steps.into());
    for (i, (actual, start)) in from.to_vec()?.into_iter().zip(start).enumerate() {
        assert!((actual - left * start).abs() < 1e-3, "cell {:?} is {actual}, not {}", cell(i), left * start);
    }
    println!("{left:.4} of the heat is left, as it should be; the layout is `{}`", from.layout());
    Ok(())
}

fn main() -> matog::Result<()> {
    let options = Options::parse();
    run(&Device::open()?, &options)
}
