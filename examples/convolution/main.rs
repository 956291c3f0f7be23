//! Convolves an image with one filter after another. The filter is in constant memory, and the kernel has
//! parameters for its tile and its unrolling.

use clap::Parser;
use matog::{Device, GpuArray, Source};

/// The weights along each edge of a filter.
pub const SIDE: usize = 5;

type Filter = [[f32; SIDE]; SIDE];

/// Red, green, blue and alpha.
#[derive(GpuArray, Clone, Copy)]
pub struct Pixel {
    channels: [f32; 4],
}

/// Convolves an image, and checks the last result against plain Rust
#[derive(Parser)]
pub struct Options {
    /// The pixels along each edge of the result
    #[arg(long, default_value_t = 512, value_parser = clap::value_parser!(u16).range(1..))]
    side: u16,
    /// The number of filters
    #[arg(long, default_value_t = 32, value_parser = clap::value_parser!(u16).range(1..))]
    filters: u16,
}

/// The result's side, the image with its rim, and the filters.
pub type Input = (usize, Vec<Pixel>, Vec<Filter>);

/// Noise, and random filters.
pub fn input(options: &Options) -> Input {
    let mut rng = fastrand::Rng::with_seed(1);
    let side = usize::from(options.side);
    let image =
        (0..(side + SIDE - 1).pow(2)).map(|_| Pixel { channels: [(); 4].map(|()| rng.f32()) }).collect();
    (
        side,
        image,
        (0..options.filters).map(|_| [[(); SIDE]; SIDE].map(|row| row.map(|()| rng.f32()))).collect(),
    )
}

/// The result of the last filter.
pub fn simulate(
    device: &Device,
    source: Source,
    (side, image, filters): &Input,
) -> matog::Result<Vec<Pixel>> {
    let source = source.define("SIDE", SIDE);
    let convolve = device
        .kernel(&source, "convolve")
        .parameter("TILE", [1, 2, 4])
        .parameter("UNROLL", [SIDE as i64, 1])
        .restrict("launch.y % TILE == 0")
        .grid(["ceil_div(launch.x, blockDim.x)", "ceil_div(launch.y, blockDim.y * TILE)"])
        .build()?;
    let image = device.array_nd("image", &[side + SIDE - 1; 2], image)?;
    let mut result = device.zeroed_nd::<Pixel>("result", &[*side; 2])?;
    for filter in filters {
        device.set_symbol(&source, "filter", filter)?;
        // SAFETY: the image has the rim, the tiles divide the rows, and each thread writes its own pixels.
        unsafe { convolve.launch([*side; 2], (&image, &mut result)) }?;
    }
    result.to_vec()
}

/// Panics unless this is the result of the last filter.
pub fn check((side, image, filters): &Input, result: &[Pixel]) {
    let weights = filters[filters.len() - 1].as_flattened();
    for (i, Pixel { channels }) in result.iter().enumerate() {
        let under = |k: usize| image[(i / side + k / SIDE) * (side + SIDE - 1) + i % side + k % SIDE];
        let expected =
            [0, 1, 2, 3].map(|c| (0..SIDE * SIDE).map(|k| weights[k] * under(k).channels[c]).sum::<f32>());
        assert!(
            (0..4).all(|c| (channels[c] - expected[c]).abs() < 1e-4),
            "pixel {i} is {channels:?}, not {expected:?}"
        );
    }
    eprintln!("{} pixels agree with the reference", result.len());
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
