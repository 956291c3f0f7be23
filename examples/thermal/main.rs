//! A chip warms up: a stencil in two dimensions, through tiles in shared memory.

use clap::Parser;
use matog::{Device, GpuArray, Source};

const SPREAD: f32 = 0.2;
const COOLING: f32 = 0.01;

/// The degrees above the room's, and how many a step adds.
#[derive(GpuArray, Clone, Copy)]
pub struct Cell {
    temperature: f32,
    power: f32,
}

/// Simulates the heat in a chip, and checks the result against plain Rust
#[derive(Parser, Clone, Copy)]
pub struct Options {
    /// The cells along each edge
    #[arg(long, default_value_t = 192, value_parser = clap::value_parser!(u16).range(1..=32768))]
    side: u16,
    /// The time steps
    #[arg(long, default_value_t = 20)]
    steps: u16,
}

/// The options, and the cells at the start.
pub type Input = (Options, Vec<Cell>);

/// A chip with a few hot spots.
pub fn input(options: &Options) -> Input {
    let mut rng = fastrand::Rng::with_seed(1);
    let cell = |_| Cell { temperature: 10.0 * rng.f32(), power: rng.f32().powi(8) };
    (*options, (0..usize::from(options.side).pow(2)).map(cell).collect())
}

/// The cells at the end.
pub fn simulate(device: &Device, source: Source, (options, start): &Input) -> matog::Result<Vec<Cell>> {
    let source = source.define("SPREAD", format!("{SPREAD}f")).define("COOLING", format!("{COOLING}f"));
    let step = device.kernel(&source, "step").blocks([[16, 16], [32, 8], [32, 4], [8, 8]]).build()?;
    let extents = [usize::from(options.side); 2];
    let mut from = device.array_nd("cells", &extents, start)?;
    let mut to = from.try_clone()?;
    for _ in 0..options.steps {
        // SAFETY: indices are clamped, each thread writes its own cell, and a barrier follows the tile's writes.
        unsafe { step.launch(extents, (&from, &mut to)) }?;
        std::mem::swap(&mut from, &mut to);
    }
    from.to_vec()
}

/// Panics unless these cells are what becomes of the start.
pub fn check((options, start): &Input, cells: &[Cell]) {
    let side = usize::from(options.side);
    let mut expected = Vec::from_iter(start.iter().map(|cell| cell.temperature));
    for _ in 0..options.steps {
        let at = |y: usize, x: usize| expected[y.min(side - 1) * side + x.min(side - 1)];
        let next = |i: usize| {
            let y = i / side;
            let x = i % side;
            let own = expected[i];
            let around =
                at(y, x.saturating_sub(1)) + at(y, x + 1) + at(y.saturating_sub(1), x) + at(y + 1, x);
            own + start[i].power + SPREAD * (around - 4.0 * own) - COOLING * own
        };
        expected = (0..side * side).map(next).collect();
    }
    for (i, (Cell { temperature, .. }, expected)) in cells.iter().zip(expected).enumerate() {
        assert!((temperature - expected).abs() < 1e-3, "cell {i} is at {temperature}, not {expected}");
    }
    eprintln!("{} cells agree with the reference", cells.len());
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
