//! The wind carries grains of dust across a weather map.

use std::time::Instant;

use matog::{Device, GpuArray};

const STEPS: usize = 50;

#[derive(GpuArray, Clone, Copy)]
struct Cell {
    wind: [f32; 3],
    rain: f32,
    temperature: f32,
    pressure: f32,
}

#[derive(GpuArray, Clone, Copy, Debug, PartialEq)]
struct Grain {
    pos: [f32; 3],
    mass: f32,
}

fn main() -> matog::Result<()> {
    run(&Device::open()?, 2048, 1_000_000)
}

/// Carries `count` grains over a map of `side` by `side` cells, and panics if the result is wrong.
pub fn run(device: &Device, side: usize, count: usize) -> matog::Result<()> {
    let mut rng = fastrand::Rng::with_seed(1);
    let cells: Vec<_> = (0..side * side).map(|_| random_cell(&mut rng)).collect();
    let grains: Vec<_> = (0..count).map(|_| random_grain(&mut rng, side)).collect();

    let air = device.array_nd("air", &[side, side], &cells)?;
    let mut dust = device.array("dust", &grains)?;
    let carry = device.kernel(&matog::source!("carry.cu"), "carry").build()?;

    let start = Instant::now();
    for _ in 0..STEPS {
        // SAFETY: each thread writes only its own grain, and checks that the grain is on the map.
        unsafe { carry.launch(count, (&air, &mut dust)) }?;
    }
    let result = dust.to_vec()?;
    let ms = start.elapsed().as_millis();
    println!("{STEPS} steps in {ms} ms; air is `{}`, dust is `{}`", air.layout(), dust.layout());

    for i in (0..count).step_by(100) {
        assert_eq!(result[i], follow(grains[i], &cells, side), "grain {i}");
    }
    println!("the result is right");
    Ok(())
}

fn random_cell(rng: &mut fastrand::Rng) -> Cell {
    let wind = [rng.f32(), rng.f32() - 0.5, rng.f32() - 0.5];
    Cell { wind, rain: 0.01 * rng.f32(), temperature: 288.0, pressure: 1013.0 }
}

fn random_grain(rng: &mut fastrand::Rng, side: usize) -> Grain {
    Grain { pos: [side as f32 * rng.f32(), side as f32 * rng.f32(), 100.0], mass: 1.0 }
}

/// The same steps for one grain, in plain Rust.
fn follow(mut grain: Grain, cells: &[Cell], side: usize) -> Grain {
    let map = 0.0..side as f32;
    for _ in 0..STEPS {
        let [x, y, _] = grain.pos;
        if map.contains(&x) && map.contains(&y) {
            let cell = cells[y as usize * side + x as usize];
            grain.pos = std::array::from_fn(|d| grain.pos[d] + cell.wind[d]);
            grain.mass *= 1.0 - cell.rain;
        }
    }
    grain
}
