//! A bitonic sort of a table's rows by two of their columns. Every pass reads the keys, and moves the other
//! columns only where two rows are out of order.

use clap::Parser;
use matog::{Device, GpuArray, Source};

/// A row, which sorts by `key` and then by `stamp`.
#[derive(GpuArray, Clone, Copy, PartialEq)]
pub struct Row {
    key: u32,
    stamp: u32,
    values: [f32; 6],
}

/// Sorts a table, and checks the result against plain Rust
#[derive(Parser)]
pub struct Options {
    /// The table has two to the power of this many rows
    #[arg(long, default_value_t = 18, value_parser = clap::value_parser!(u8).range(..=30))]
    bits: u8,
}

/// The unsorted rows.
pub type Input = Vec<Row>;

/// Rows of which a few share each key.
pub fn input(options: &Options) -> Input {
    let mut rng = fastrand::Rng::with_seed(1);
    let count = 1_u32 << options.bits;
    (0..count)
        .map(|stamp| Row { key: rng.u32(..=count / 4), stamp, values: [(); 6].map(|()| rng.f32()) })
        .collect()
}

/// The sorted rows.
pub fn simulate(device: &Device, source: Source, table: &Input) -> matog::Result<Vec<Row>> {
    let pass = device.kernel(&source, "pass").build()?;
    let mut rows = device.array("rows", table)?;
    for run in 1..=table.len().ilog2() {
        for distance in (0..run).rev() {
            // SAFETY: the length is a power of two, and each row is in one pair.
            unsafe { pass.launch(table.len() / 2, (&mut rows, 1_u32 << run, 1_u32 << distance)) }?;
        }
    }
    rows.to_vec()
}

/// Panics unless these are the table's rows in order.
pub fn check(table: &Input, rows: &[Row]) {
    let mut expected = table.clone();
    expected.sort_by_key(|row| (row.key, row.stamp));
    assert!(rows == expected, "the rows are not those of the table in order");
    eprintln!("{} rows agree with the reference", rows.len());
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
