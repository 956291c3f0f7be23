//! k-means on data sets of three shapes, with one generic struct. The device assigns the points, and the host
//! moves the centres.

use clap::Parser;
use matog::{Device, GpuArray, Source};

#[derive(GpuArray, Clone, Copy)]
struct Point<const D: usize> {
    at: [f32; D],
}

/// Clusters points of 2, 8 and 32 dimensions, and checks the result against plain Rust
#[derive(Parser, Clone, Copy)]
pub struct Options {
    /// The coordinates in each data set
    #[arg(long, default_value_t = 1 << 21, value_parser = clap::value_parser!(u32).range(1024..))]
    numbers: u32,
    /// How often the points are assigned
    #[arg(long, default_value_t = 6)]
    rounds: u16,
}

/// The options, and the coordinates that each data set cuts into points.
pub type Input = (Options, Vec<f32>);

/// Coordinates in three bands.
pub fn input(options: &Options) -> Input {
    let mut rng = fastrand::Rng::with_seed(1);
    (*options, (0..options.numbers).map(|_| f32::from(rng.u8(..3)) + 0.5 * rng.f32()).collect())
}

fn points<const D: usize>(numbers: &[f32]) -> Vec<Point<D>> {
    numbers.as_chunks().0.iter().map(|&at| Point { at }).collect()
}

fn squared<const D: usize>(a: &Point<D>, b: &Point<D>) -> f32 {
    a.at.iter().zip(b.at).map(|(a, b)| (a - b) * (a - b)).sum()
}

/// Lloyd's algorithm. Returns the mean squared distance from a point to its centre.
fn lloyd<const D: usize>(
    points: &[Point<D>],
    clusters: usize,
    rounds: u16,
    mut assign: impl FnMut(&[Point<D>]) -> matog::Result<Vec<i32>>,
) -> matog::Result<f64> {
    let mut centres = points[..clusters].to_vec();
    let mut labels = vec![0; points.len()];
    for _ in 0..rounds {
        labels = assign(&centres)?;
        let mut sums = vec![([0.0; D], 0.0); clusters];
        for (point, &label) in points.iter().zip(&labels) {
            let (sum, count) = &mut sums[label as usize];
            sum.iter_mut().zip(point.at).for_each(|(sum, at)| *sum += f64::from(at));
            *count += 1.0;
        }
        for (centre, (sum, count)) in centres.iter_mut().zip(sums).filter(|(_, (_, count))| *count > 0.0) {
            centre.at = sum.map(|sum| (sum / count) as f32);
        }
    }
    let distances = points.iter().zip(labels).map(|(point, label)| squared(point, &centres[label as usize]));
    Ok(distances.map(f64::from).sum::<f64>() / points.len() as f64)
}

fn cluster<const D: usize>(
    device: &Device,
    source: &Source,
    (options, numbers): &Input,
    clusters: usize,
) -> matog::Result<f64> {
    let source = source.clone().define("DIMENSIONS", D).define("CLUSTERS", clusters);
    let assign = device.kernel(&source, "assign").build()?;
    let values = points::<D>(numbers);
    let points = device.array("points", &values)?;
    let mut centres = device.zeroed::<Point<D>>("centres", clusters)?;
    let mut labels = device.zeroed::<i32>("labels", values.len())?;
    lloyd(&values, clusters, options.rounds, |moved| {
        centres.write(0, moved)?;
        // SAFETY: there are that many centres and a label for each point, and each thread writes its own.
        unsafe { assign.launch(points.len(), (&points, &centres, &mut labels)) }?;
        labels.to_vec()
    })
}

fn reference<const D: usize>((options, numbers): &Input, clusters: usize) -> f64 {
    let points = points::<D>(numbers);
    let nearest = |point, centres: &[Point<D>]| {
        let distances = centres.iter().map(|centre| squared(point, centre)).zip(0..);
        distances.min_by(|a, b| a.0.total_cmp(&b.0)).map_or(0, |(_, label)| label)
    };
    lloyd(&points, clusters, options.rounds, |centres| {
        Ok(points.iter().map(|point| nearest(point, centres)).collect())
    })
    .expect("the reference cannot fail")
}

/// For each data set, the mean squared distance from a point to its centre.
pub fn simulate(device: &Device, source: Source, input: &Input) -> matog::Result<Vec<f64>> {
    Ok(vec![
        cluster::<2>(device, &source, input, 9)?,
        cluster::<8>(device, &source, input, 16)?,
        cluster::<32>(device, &source, input, 5)?,
    ])
}

/// Panics unless these are the reference's distances.
pub fn check(input: &Input, distances: &[f64]) {
    let expected = [reference::<2>(input, 9), reference::<8>(input, 16), reference::<32>(input, 5)];
    let close =
        distances.iter().zip(expected).all(|(actual, expected)| (actual / expected - 1.0).abs() < 1e-4);
    assert!(close, "the mean squared distances are {distances:?}, not {expected:?}");
    eprintln!("three clusterings agree with the reference");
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
