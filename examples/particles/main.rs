//! A crystal of soft, charged grains in a strong magnetic field, with two time scales.
//!
//! Each step computes the bonds' slow forces and diffusion once, which gathers whole records from all over memory. It
//! then follows the fast gyration in many small steps, which stream over a few fields. No one layout
//! suits both phases.

mod reference;

use clap::Parser;
use matog::{Device, GpuArray, Source};

/// The time of one step.
pub const STEP: f32 = 0.05;
/// The magnetic field.
pub const FIELD: f32 = 400.0;
const STIFFNESS: f32 = 10.0;
const DAMPING: f32 = 0.1;
const SOLUTES: usize = 24;

/// Keeps the force finite where a grain at the surface is bonded to itself, in place of a neighbour.
const SOFTENING: f32 = 1e-6;

/// One grain.
#[derive(GpuArray, Clone, Copy)]
pub struct Grain {
    pos: [f32; 3],
    vel: [f32; 3],
    mass: f32,
    charge: f32,
    /// The concentration of each substance, which diffuses along the bonds.
    solutes: [f32; SOLUTES],
}

/// What a grain's bonds do to it.
#[derive(GpuArray, Clone, Copy, Default)]
pub struct Load {
    force: [f32; 3],
    uptake: [f32; SOLUTES],
}

/// Simulates a crystal of charged grains, and checks the result against plain Rust
#[derive(Parser, Clone, Copy)]
pub struct Options {
    /// The grains along each edge of the cube
    #[arg(long, default_value_t = 64, value_parser = clap::value_parser!(u32).range(1..=1024))]
    side: u32,
    /// How often the bonds' forces are computed
    #[arg(long, default_value_t = 4)]
    pub steps: u32,
    /// The small steps within each step
    #[arg(long, default_value_t = 40, value_parser = clap::value_parser!(u32).range(1..))]
    pub substeps: u32,
}

/// The options, the grains, and for each of six directions the grain that each is bonded to.
pub type Input = (Options, Vec<Grain>, Vec<u32>);

/// A crystal whose grains are in a random order.
pub fn input(options: &Options) -> Input {
    let side = options.side as usize;
    let count = side.pow(3);
    let mut rng = fastrand::Rng::with_seed(1);
    let mut sites = Vec::from_iter(0..count);
    rng.shuffle(&mut sites);
    let mut occupants = vec![0; count];
    sites.iter().zip(0..).for_each(|(&site, grain)| occupants[site] = grain);
    let strides = [1, side, side * side];
    let mut around = |middle: f32, spread: f32| middle + spread * (2.0 * rng.f32() - 1.0);
    let grain = |site: &usize| Grain {
        pos: strides.map(|stride| around((site / stride % side) as f32, 0.1)),
        vel: [(); 3].map(|()| around(0.0, 1.0)),
        mass: around(1.0, 0.3),
        charge: around(0.2, 0.1),
        solutes: [(); SOLUTES].map(|()| around(1.0, 0.5)),
    };
    let mut bonds = Vec::new();
    for stride in strides {
        bonds.extend(sites.iter().map(|&s| occupants[if s / stride % side > 0 { s - stride } else { s }]));
        bonds.extend(
            sites.iter().map(|&s| occupants[if s / stride % side + 1 < side { s + stride } else { s }]),
        );
    }
    (*options, sites.iter().map(grain).collect(), bonds)
}

/// The kernels with the constants that they name.
pub fn complete(source: Source) -> Source {
    let constants = [("SOFTENING", SOFTENING), ("STIFFNESS", STIFFNESS), ("DAMPING", DAMPING)];
    let source = source.define("SOLUTES", SOLUTES).uses::<Load>();
    constants.into_iter().fold(source, |source, (name, value)| source.define(name, format!("{value:e}f")))
}

/// The grains at the end, and the mean energy of each.
pub fn simulate(
    device: &Device,
    source: Source,
    (options, start, links): &Input,
) -> matog::Result<(Vec<Grain>, Vec<f32>)> {
    let count = start.len();
    let substeps = options.substeps as f32;
    let weight = 1.0 / (options.steps as f32 * substeps);

    let source = complete(source);
    let kernel = |name| device.kernel(&source, name).build();
    let interact = kernel("interact")?;
    let kick = kernel("kick")?;
    let gyrate = kernel("gyrate")?;
    let sample = kernel("sample")?;
    let mut grains = device.array("grains", start)?;
    let bonds = device.array_nd("bonds", &[6, count], links)?;
    let mut loads = device.zeroed::<Load>("loads", count)?;
    let mut energy = device.zeroed::<f32>("energy", count)?;
    for _ in 0..options.steps {
        // SAFETY: all arrays have an element for each grain, every bond names a grain, and each thread
        // writes only its own elements, of arrays that no other thread reads.
        unsafe {
            interact.launch(count, (&grains, &bonds, &mut loads))?;
            kick.launch(count, (&mut grains, &loads, STEP))?;
            for _ in 0..options.substeps {
                gyrate.launch(count, (&mut grains, FIELD, STEP / substeps))?;
                sample.launch(count, (&grains, &mut energy, weight))?;
            }
        }
    }
    Ok((grains.to_vec()?, energy.to_vec()?))
}

/// Panics unless these grains and energies are what becomes of the start.
pub fn check((options, start, links): &Input, (grains, energy): &(Vec<Grain>, Vec<f32>)) {
    reference::check(start.clone(), links, options, grains, energy);
    let mean = energy.iter().map(|&energy| f64::from(energy)).sum::<f64>() / grains.len() as f64;
    eprintln!("{} grains agree with the reference; their mean energy along x is {mean:.4}", grains.len());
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
