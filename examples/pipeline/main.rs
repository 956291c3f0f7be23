//! Streams batches through the device. Each has its own queue and array for a while, so one batch is uploaded while the
//! one before it is computed, and the one before that is downloaded.

use clap::Parser;
use matog::{Device, GpuArray};

#[derive(GpuArray, Clone, Copy, Debug, PartialEq)]
struct Grain {
    height: i32,
    speed: i32,
    id: u32,
}

/// Moves grains in batches on several queues, and checks the result against the CPU's
#[derive(Parser)]
pub struct Options {
    /// The grains in a batch
    #[arg(long, default_value_t = 1 << 20)]
    grains: usize,
    /// The batches
    #[arg(long, default_value_t = 12)]
    batches: usize,
    /// The batches that are on the device at once
    #[arg(long, default_value_t = 3, value_parser = clap::value_parser!(u8).range(1..))]
    queues: u8,
    /// The time steps
    #[arg(long, default_value_t = 100)]
    steps: u16,
}

fn settled(mut grain: Grain, steps: u16) -> Grain {
    for _ in 0..steps {
        grain.speed -= 1;
        grain.height += grain.speed;
        if grain.height < 0 {
            grain.height = -grain.height;
            grain.speed = -grain.speed / 2;
        }
    }
    grain
}

/// Panics if the result is wrong.
pub fn run(device: &Device, options: &Options) -> matog::Result<()> {
    let len = options.grains;
    let grain = |i: usize| Grain { height: (i % 1000) as i32, speed: (i % 7) as i32, id: i as u32 };
    let input = device.host_array(&Vec::from_iter((0..len * options.batches).map(grain)))?;
    let mut output = device.host_zeroed::<Grain>(input.len())?;

    let settle = device.kernel(&matog::source!("settle.cu"), "settle").build()?;
    let mut stages = Vec::new();
    for _ in 0..options.queues {
        stages.push((device.queue()?, device.zeroed::<Grain>("grains", len)?));
    }
    for batch in 0..options.batches {
        let (queue, grains) = &mut stages[batch % usize::from(options.queues)];
        let start = batch * len;
        queue.upload(grains, 0, &input, start..start + len)?;
        // SAFETY: each thread changes one grain of its own.
        unsafe { settle.launch_on(queue, len, (&mut *grains, i32::from(options.steps))) }?;
        queue.download(&mut output, start, grains, ..)?;
    }

    // Nothing has waited for the device up to here.
    for (actual, &start) in output.as_slice()?.iter().zip(input.as_slice()?) {
        assert_eq!(*actual, settled(start, options.steps));
    }
    println!("{} grains have settled as they should", output.len());
    Ok(())
}

fn main() -> matog::Result<()> {
    let options = Options::parse();
    run(&Device::open()?, &options)
}
