//! One program for every backend: its kernel is written in CUDA and in OpenCL C, and one plan serves both.

use clap::Parser;
use matog::{Backend, Device, GpuArray};

#[derive(GpuArray, Clone, Copy)]
struct Item {
    weight: f32,
    parts: [f32; 7],
}

/// Gathers records in a random order, and checks the result against plain Rust
#[derive(Parser)]
pub struct Options {
    /// The number of records
    #[arg(long, default_value_t = 1 << 20)]
    items: u32,
    /// How often they are gathered
    #[arg(long, default_value_t = 20)]
    steps: u8,
}

/// Panics if the device disagrees with the reference.
pub fn run(device: &Device, options: &Options) -> matog::Result<()> {
    let mut rng = fastrand::Rng::with_seed(1);
    // Small whole numbers add up exactly.
    let mut number = || f32::from(rng.u8(..10));
    let values = Vec::from_iter(
        (0..options.items).map(|_| Item { weight: number(), parts: [(); 7].map(|()| number()) }),
    );
    let mut shuffled = Vec::from_iter(0..options.items);
    rng.shuffle(&mut shuffled);

    let source = match device.backend() {
        Backend::OpenCl => matog::source!("gather.cl"),
        _ => matog::source!("gather.cu"),
    };
    let gather = device.kernel(&source, "gather").build()?;
    let items = device.array("items", &values)?;
    let order = device.array("order", &shuffled)?;
    let mut totals = device.zeroed::<f32>("totals", values.len())?;
    for _ in 0..options.steps {
        // SAFETY: every index is below the length, and each thread writes its own total.
        unsafe { gather.launch(values.len(), (&items, &order, &mut totals)) }?;
    }

    for (total, Item { weight, parts }) in
        totals.to_vec()?.into_iter().zip(shuffled.iter().map(|&i| values[i as usize]))
    {
        assert_eq!(total, f32::from(options.steps) * weight * parts.iter().sum::<f32>());
    }
    println!("`{}` agrees with the reference; the layout is `{}`", device.backend(), items.layout());
    Ok(())
}

fn main() -> matog::Result<()> {
    let options = Options::parse();
    run(&Device::open()?, &options)
}
