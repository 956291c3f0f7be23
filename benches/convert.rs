//! Times every pair of layout kinds beside a plain copy, both into memory that is already allocated.

use std::time::Instant;

use matog::{Array, Backend, Device, GpuArray, Layout};

use matog_testing::report::{Report, median};

const ROUNDS: usize = 5;

#[derive(GpuArray, Clone, Copy)]
struct Particle {
    pos: [f32; 3],
    vel: [f32; 3],
    mass: f32,
    id: u32,
}

/// Leaves of every width, which no layout packs without padding or shuffling.
#[derive(GpuArray, Clone, Copy)]
struct Mixed {
    time: f64,
    pos: [f32; 3],
    kind: u16,
    level: u8,
    alive: bool,
}

const KINDS: [&str; 7] = [
    "aos",
    "soa",
    "aosoa4",
    "aosoa32",
    "aosoa128",
    "aos(pos,mass)+aosoa8(vel)+soa",
    "aos@16(pos)+aos@16(vel)+soa",
];
const MIXED_KINDS: [&str; 4] = ["aos", "soa", "aosoa32", "aos(time,pos,kind)+soa"];
const BRICK_KINDS: [&str; 5] =
    ["aos", "soa", "aos bricks(4,8)", "soa bricks(4,8)", "soa align(32) offset(31)"];
const GRID_KINDS: [&str; 5] = ["aos", "soa", "aos order(1,0)", "soa order(1,0)", "soa align(32) skew(16)"];

/// The seconds of a copy, over enough repeats for the host's clock to time a GPU.
fn seconds<T: GpuArray>(device: &Device, to: &mut Array<T>, from: &Array<T>) -> matog::Result<f64> {
    let repeats = if device.backend() == Backend::Host { 1 } else { 10 };
    device.synchronize()?;
    let start = Instant::now();
    (0..repeats).try_for_each(|_| to.copy_from(from))?;
    device.synchronize()?;
    Ok(start.elapsed().as_secs_f64() / f64::from(repeats))
}

/// Each pair's speed over that of a plain copy. Padding is copied too, so the plain copy's time is the mean
/// of the two layouts' own.
fn ratios<T: GpuArray>(device: &Device, extents: &[usize], kinds: &[&str]) -> matog::Result<Vec<f64>> {
    let make = |kind: &str| {
        let array = device.zeroed_nd::<T>("subject", extents)?;
        array.convert(&kind.parse::<Layout>()?)?;
        matog::Result::Ok([array.try_clone()?, array])
    };
    let mut ratios = Vec::new();
    eprintln!("\n{} {extents:?}, from each row's layout to each column's", std::any::type_name::<T>());
    for from in kinds {
        let [source, mut twin] = make(from)?;
        eprint!("{from:32}");
        for to in kinds {
            if to == from {
                eprint!("{:>6}", "-");
                continue;
            }
            let [mut target, other] = make(to)?;
            let mut round = || {
                let plain = seconds(device, &mut twin, &source)? + seconds(device, &mut target, &other)?;
                matog::Result::Ok(plain / 2.0 / seconds(device, &mut target, &source)?)
            };
            // The first round compiles.
            round()?;
            let ratio = median((0..ROUNDS).map(|_| round()).collect::<matog::Result<Vec<_>>>()?);
            eprint!("{ratio:6.2}");
            ratios.push(ratio);
        }
        eprintln!();
    }
    Ok(ratios)
}

fn main() -> matog::Result<()> {
    let mut report = Report::from_args();
    let device = Device::open()?;
    eprintln!("{}", device.name());
    let host = device.backend() == Backend::Host;
    // No power of two, which would put every row in the same cache sets and hide a ragged edge.
    let (rows, columns) = if host { (3001, 4003) } else { (6001, 8003) };
    let groups = [
        ("regroup", ratios::<Particle>(&device, &[rows * columns], &KINDS)?),
        ("mixed", ratios::<Mixed>(&device, &[rows * columns], &MIXED_KINDS)?),
        ("reorder", ratios::<Particle>(&device, &[rows, columns], &GRID_KINDS)?),
        ("bricks", ratios::<Particle>(&device, &[rows, columns], &BRICK_KINDS)?),
    ];
    let worst = |ratios: &[f64]| ratios.iter().copied().fold(f64::INFINITY, f64::min);
    let all: Vec<_> = groups.iter().flat_map(|(_, ratios)| ratios).copied().collect();
    report.figure("worst_vs_copy", worst(&all), Some(if host { 0.7 } else { 0.9 }));
    report.figure("median_vs_copy", median(all), None);
    for (name, ratios) in groups {
        report.figure(&format!("worst_{name}_vs_copy"), worst(&ratios), None);
    }
    report.finish();
    Ok(())
}
