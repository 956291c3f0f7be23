//! Drops grow and split, so their array grows too: the host reserves room, and the kernel appends into it.

use clap::Parser;
use matog::{Device, GpuArray, Layout};

#[derive(GpuArray, Clone, Copy, Debug, PartialEq)]
struct Drop {
    pos: [f32; 3],
    vel: [f32; 3],
    mass: u16,
    /// Each split appends a bit, so no two are equal.
    id: u64,
}

/// Simulates drops that split, and checks the result against plain Rust
#[derive(Parser)]
pub struct Options {
    /// The drops at the start
    #[arg(long, default_value_t = 1000)]
    drops: u32,
    /// The time steps; the drops double about every five
    #[arg(long, default_value_t = 40, value_parser = clap::value_parser!(u8).range(..=64))]
    steps: u8,
    /// Convert the array to each of these layouts in turn, after each launch
    #[arg(long, value_name = "LAYOUT")]
    convert: Vec<Layout>,
}

fn reference(drops: &mut Vec<Drop>) {
    for i in 0..drops.len() {
        let drop = &mut drops[i];
        drop.mass += 1 + (drop.id % 7) as u16;
        (0..3).for_each(|d| drop.pos[d] += drop.vel[d]);
        if drop.mass >= 32 {
            drop.mass /= 2;
            drop.id *= 2;
            let mut twin = Drop { id: drop.id + 1, ..*drop };
            twin.vel[(twin.id % 3) as usize] *= -1.0;
            drops.push(twin);
        }
    }
}

/// Panics if the device disagrees with the reference.
pub fn run(device: &Device, options: &Options) -> matog::Result<()> {
    let mut rng = fastrand::Rng::with_seed(1);
    let first = u64::from(options.drops).next_power_of_two();
    let drop =
        |i| Drop { pos: [0.0; 3], vel: [(); 3].map(|()| rng.f32()), mass: rng.u16(..32), id: first + i };
    let mut expected = Vec::from_iter((0..options.drops.into()).map(drop));

    // The twins come in any order, so the tuner can compare only their number.
    let step = device.kernel(&matog::source!("split.cu"), "step").unchecked("drops").build()?;
    let mut drops = device.array("drops", &expected)?;
    let mut appended = device.zeroed::<u32>("appended", 1)?;
    let mut layouts = options.convert.iter().cycle();
    for _ in 0..options.steps {
        drops.reserve(drops.len())?;
        appended.write(0, &[0])?;
        // SAFETY: there is room for a twin of every drop, and each slot has one writer.
        unsafe { step.launch(drops.len(), (&mut drops, &mut appended)) }?;
        layouts.next().map_or(Ok(()), |layout| drops.convert(layout))?;
        drops.set_len(drops.len() + appended.to_vec()?[0] as usize)?;
        reference(&mut expected);
    }

    let mut actual = drops.to_vec()?;
    [&mut actual, &mut expected].into_iter().for_each(|drops| drops.sort_by_key(|drop| drop.id));
    assert!(actual == expected, "the drops differ from the reference");
    println!("{} drops became {}, as in the reference", options.drops, actual.len());
    Ok(())
}

fn main() -> matog::Result<()> {
    let options = Options::parse();
    run(&Device::open()?, &options)
}
