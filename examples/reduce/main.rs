//! Sums an array that is on the device. Two choices are the program's own: whether to download it and add
//! it up on the CPU, and how many numbers each pass adds, which decides how many passes there are.

use clap::Parser;
use matog::{Array, Device, Kernel};

#[derive(Debug, PartialEq)]
enum Place {
    Device,
    Cpu,
}

/// Sums arrays of several lengths, and checks the results against plain Rust
#[derive(Parser)]
pub struct Options {
    /// The lengths
    #[arg(default_values_t = [200, 1 << 23], value_parser = clap::value_parser!(u32).range(1..))]
    lengths: Vec<u32>,
    /// How often each array is summed
    #[arg(long, default_value_t = 10)]
    repeats: u32,
}

/// Returns the sum, and how it was found.
fn sum(device: &Device, pass: &Kernel, numbers: &Array<u32>) -> matog::Result<(u32, String)> {
    let region = device.region("sum", numbers.len());
    let mut partial = None;
    let mut way = "on the CPU".to_owned();
    if device.choice("place", [Place::Device, Place::Cpu])? == Place::Device {
        let fan = device.choice("FAN", [2_u32, 8, 32])?;
        let mut count = numbers.len() as u32;
        let mut passes = 0;
        while count > 1 {
            let sums = count.div_ceil(fan);
            let mut out = device.zeroed::<u32>("sums", sums as usize)?;
            // SAFETY: every read is checked against the count, and each thread writes its own sum.
            unsafe { pass.launch(out.len(), (partial.as_ref().unwrap_or(numbers), &mut out, count, sums)) }?;
            partial = Some(out);
            count = sums;
            passes += 1;
        }
        way = format!("on the device in {passes} passes");
    }
    let total = partial.as_ref().unwrap_or(numbers).to_vec()?.into_iter().fold(0, u32::wrapping_add);
    region.output_values("total", &[total])?;
    Ok((total, way))
}

/// Panics if a sum is wrong.
pub fn run(device: &Device, options: &Options) -> matog::Result<()> {
    let pass = device.kernel(&matog::source!("sum.cu"), "pass").choice("FAN").block(256).build()?;
    let mut rng = fastrand::Rng::with_seed(1);
    for &length in &options.lengths {
        let values = Vec::from_iter((0..length).map(|_| rng.u32(..)));
        let numbers = device.array("numbers", &values)?;
        let expected = values.iter().copied().fold(0, u32::wrapping_add);
        for repeat in 1..=options.repeats {
            let (total, way) = sum(device, &pass, &numbers)?;
            assert_eq!(total, expected);
            if repeat == options.repeats {
                println!("{length} numbers were summed {way}");
            }
        }
    }
    Ok(())
}

fn main() -> matog::Result<()> {
    let options = Options::parse();
    run(&Device::open()?, &options)
}
