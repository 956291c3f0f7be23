//! A lid drives the fluid in a cubic cavity, by the lattice Boltzmann method (D3Q19).

use clap::Parser;
use matog::{Device, GpuArray, Source};

const OMEGA: f32 = 1.6;
const SPEED: f32 = 0.05;
const WALL: u32 = 1;
const LID: u32 = 2;

/// Half of the directions but the first; each is followed by its opposite.
const HALF: [[i32; 3]; 9] =
    [[1, 0, 0], [0, 1, 0], [0, 0, 1], [1, 1, 0], [1, -1, 0], [1, 0, 1], [1, 0, -1], [0, 1, 1], [0, 1, -1]];

/// The populations of one cell, and whether it is a wall or the lid.
#[derive(GpuArray, Clone, Copy)]
pub struct Cell {
    f: [f32; 19],
    kind: u32,
}

/// Simulates a lid-driven cavity, and checks the result against plain Rust
#[derive(Parser, Clone, Copy)]
pub struct Options {
    /// The cells along each edge
    #[arg(long, default_value_t = 64, value_parser = clap::value_parser!(u16).range(6..=1024))]
    side: u16,
    /// The time steps
    #[arg(long, default_value_t = 30)]
    steps: u16,
}

/// The options, and the cells at the start.
pub type Input = (Options, Vec<Cell>);

fn direction(q: usize) -> [i32; 3] {
    if q == 0 { [0; 3] } else { HALF[(q - 1) / 2].map(|c| if q % 2 == 1 { c } else { -c }) }
}

fn equilibrium(density: f32, u: [f32; 3]) -> [f32; 19] {
    std::array::from_fn(|q| {
        let c = direction(q);
        let weight = [1.0 / 3.0, 1.0 / 18.0, 1.0 / 36.0][c.iter().filter(|&&c| c != 0).count()];
        let [flow, squared] = [c.map(|c| c as f32), u].map(|v| (0..3).map(|d| v[d] * u[d]).sum::<f32>());
        weight * density * (1.0 + 3.0 * flow + 4.5 * flow * flow - 1.5 * squared)
    })
}

/// A cell's x, y and z, and how deep inside the cube it is.
fn place(i: usize, side: usize) -> ([usize; 3], usize) {
    let at = [i % side, i / side % side, i / side / side];
    (at, at.iter().map(|&at| at.min(side - 1 - at)).min().unwrap_or(0))
}

/// Fluid at rest, within walls that are two cells thick.
pub fn input(options: &Options) -> Input {
    let side = usize::from(options.side);
    let f = equilibrium(1.0, [0.0; 3]);
    let cell = |i| match place(i, side) {
        (_, 0 | 1) => Cell { f, kind: WALL },
        ([.., z], _) => Cell { f, kind: if z == side - 3 { LID } else { 0 } },
    };
    (*options, (0..side.pow(3)).map(cell).collect())
}

/// The cells at the end.
pub fn simulate(device: &Device, source: Source, (options, start): &Input) -> matog::Result<Vec<Cell>> {
    let source = source.header("d3q19.h", include_str!("d3q19.h")).define("WALL", WALL).define("LID", LID);
    let source = source.define("OMEGA", format!("{OMEGA}f")).define("SPEED", format!("{SPEED}f"));
    let step = device.kernel(&source, "step").build()?;
    let extents = [usize::from(options.side); 3];
    let mut from = device.array_nd("cells", &extents, start)?;
    let mut to = from.try_clone()?;
    for _ in 0..options.steps {
        // SAFETY: the arrays have the same extents, and each thread writes one inner cell of its own.
        unsafe { step.launch(extents.map(|side| side - 2), (&from, &mut to)) }?;
        std::mem::swap(&mut from, &mut to);
    }
    from.to_vec()
}

/// Panics unless these cells are what becomes of the start.
pub fn check((options, start): &Input, cells: &[Cell]) {
    let side = usize::from(options.side);
    let mut expected = start.clone();
    let directions: [_; 19] = std::array::from_fn(direction);
    let offsets = directions.map(|[x, y, z]| ((z * side as i32 + y) * side as i32 + x) as isize);
    for _ in 0..options.steps {
        let before = expected.clone();
        for (i, cell) in expected.iter_mut().enumerate().filter(|(i, _)| place(*i, side).1 > 0) {
            let f: [f32; 19] = std::array::from_fn(|q| before[i.wrapping_add_signed(-offsets[q])].f[q]);
            let density: f32 = f.iter().sum();
            let u = [0, 1, 2].map(|d| (0..19).map(|q| directions[q][d] as f32 * f[q]).sum::<f32>() / density);
            let target = equilibrium(density, if cell.kind == LID { [SPEED, 0.0, 0.0] } else { u });
            cell.f = std::array::from_fn(|q| match cell.kind {
                WALL if q > 0 => f[((q - 1) ^ 1) + 1],
                WALL => f[0],
                _ => f[q] + OMEGA * (target[q] - f[q]),
            });
        }
    }
    for (i, (actual, expected)) in cells.iter().zip(&expected).enumerate() {
        let close = actual.f.iter().zip(expected.f).all(|(a, b)| (a - b).abs() < 2e-5);
        assert!(close, "cell {:?} is {:?}, not {:?}", place(i, side).0, actual.f, expected.f);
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
