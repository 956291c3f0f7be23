//! Counts the brighter stars near each star, through a tile of structs in shared memory. The tuner
//! chooses the tile's layout.

use clap::Parser;
use matog::{Device, GpuArray};

const REACH: i32 = 500;

#[derive(GpuArray, Clone, Copy)]
struct Star {
    x: i32,
    y: i32,
    brightness: f32,
    colour: f32,
    id: u32,
}

/// Counts close pairs of stars, and checks the result against plain Rust
#[derive(Parser)]
pub struct Options {
    /// The number of stars
    #[arg(long, default_value_t = 8192)]
    stars: u32,
}

/// Panics if the device disagrees with the reference.
pub fn run(device: &Device, options: &Options) -> matog::Result<()> {
    let mut rng = fastrand::Rng::with_seed(1);
    let star = |id| Star {
        x: rng.i32(0..10_000),
        y: rng.i32(0..10_000),
        brightness: rng.f32(),
        colour: rng.f32(),
        id,
    };
    let sky: Vec<_> = (0..options.stars).map(star).collect();

    let count = device.kernel(&matog::source!("count.cu"), "count").blocks([128, 64, 256]).build()?;
    let stars = device.array("stars", &sky)?;
    let mut near = device.zeroed::<i32>("near", sky.len())?;
    // SAFETY: each thread writes its own count, and barriers separate the tile's writes from its reads.
    unsafe { count.launch(sky.len(), (&stars, &mut near, REACH)) }?;

    let near = near.to_vec()?;
    for (own, &found) in sky.iter().zip(&near) {
        let close = |other: &&Star| (other.x - own.x).pow(2) + (other.y - own.y).pow(2) <= REACH * REACH;
        let expected = sky.iter().filter(close).filter(|other| other.brightness > own.brightness).count();
        assert_eq!(found as usize, expected, "near star {}", own.id);
    }
    println!("{} close pairs, as in the reference", near.iter().map(|&n| i64::from(n)).sum::<i64>());
    Ok(())
}

fn main() -> matog::Result<()> {
    let options = Options::parse();
    run(&Device::open()?, &options)
}
