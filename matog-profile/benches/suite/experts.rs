//! The hand-written versions that need host code of their own.

use matog::{Array, Device, GpuArray, Layout, Result, Source};

use crate::clock::Clock;
use matog_examples::suite::{Program, Scale, options};
use matog_examples::{convolution, particles};

/// Runs a version on its input, and checks the result if asked to.
type Run = Box<dyn Fn(&Device, &Clock, bool) -> Result<()>>;

/// Each version's name, and how to run it.
pub fn experts(program: &'static Program, scale: Scale) -> Vec<(&'static str, Run)> {
    match program.name {
        "particles" => {
            let run = |is_split| -> Run {
                let input = particles::input(&options(scale.0));
                Box::new(move |device, clock, checks| {
                    let output = simulate_particles(device, clock, program, scale, &input, is_split)?;
                    checks.then(|| particles::check(&input, &output));
                    Ok(())
                })
            };
            vec![("hot and cold fields", run(true)), ("conversions", run(false))]
        }
        "convolution" => {
            let input = convolution::input(&options(scale.0));
            let run: Run = Box::new(move |device, clock, checks| {
                let output = convolve_in_tiles(device, clock, &input)?;
                checks.then(|| convolution::check(&input, &output));
                Ok(())
            });
            vec![("shared tile", run)]
        }
        _ => Vec::new(),
    }
}

/// An array in this layout. An expert would have allocated it so, and so the clock starts anew.
fn array_in<T: GpuArray>(
    device: &Device,
    clock: &Clock,
    layout: &Layout,
    extents: &[usize],
) -> Result<Array<T>> {
    let array = device.zeroed_nd("array", extents)?;
    array.convert(layout)?;
    clock.take()?;
    Ok(array)
}

/// Either keeps the solutes in records and all else in columns, or has records for the slow forces and converts them to
/// columns for the fast motion.
fn simulate_particles(
    device: &Device,
    clock: &Clock,
    program: &Program,
    scale: Scale,
    (options, start, links): &particles::Input,
    is_split: bool,
) -> Result<(Vec<particles::Grain>, Vec<f32>)> {
    let count = start.len();
    let substeps = options.substeps as f32;
    let weight = 1.0 / (options.steps as f32 * substeps);
    let [records, columns] = [0, 1].map(|hand| particles::complete(program.hand(hand, scale)));
    let (slow, grain_layout, load_layout) = match is_split {
        true => (columns.clone().define("SPLIT", 1), "aos(solutes)+soa".parse()?, Layout::soa()),
        false => (records, program.layout(0), program.layout(0)),
    };
    let interact = device.kernel(&slow, "interact").build()?;
    let kick = device.kernel(&slow, "kick").build()?;
    let gyrate = device.kernel(&columns, "gyrate").build()?;
    let sample = device.kernel(&columns, "sample").build()?;
    let mut grains = array_in(device, clock, &grain_layout, &[count])?;
    let mut loads = array_in::<particles::Load>(device, clock, &load_layout, &[count])?;
    grains.write(0, start)?;
    let bonds = device.array_nd("bonds", &[6, count], links)?;
    let mut energy = device.zeroed::<f32>("energy", count)?;
    for _ in 0..options.steps {
        grains.convert(&grain_layout)?;
        // SAFETY: as in the example, and each kernel gets the layout that it was written for.
        unsafe {
            interact.launch(count, (&grains, &bonds, &mut loads))?;
            kick.launch(count, (&mut grains, &loads, particles::STEP))?;
            if !is_split {
                grains.convert(&Layout::soa())?;
            }
            for _ in 0..options.substeps {
                gyrate.launch(count, (&mut grains, particles::FIELD, particles::STEP / substeps))?;
                sample.launch(count, (&grains, &mut energy, weight))?;
            }
        }
    }
    Ok((grains.to_vec()?, energy.to_vec()?))
}

fn convolve_in_tiles(
    device: &Device,
    clock: &Clock,
    (side, image, filters): &convolution::Input,
) -> Result<Vec<convolution::Pixel>> {
    const TILE: usize = 4;
    let source = Source::new("tiled.cu", matog_examples::suite::TILED_CONVOLUTION)
        .header("hand.h", matog_examples::suite::HAND_HEADER)
        .define("AOS", 1)
        .define("COUNT", side)
        .define("SIDE", convolution::SIDE)
        .define("TILE", TILE);
    let convolve = device.kernel(&source, "convolve").block([32, 8]).build()?;
    let mut input = array_in(device, clock, &Layout::aos(), &[side + convolution::SIDE - 1; 2])?;
    let mut result = array_in(device, clock, &Layout::aos(), &[*side; 2])?;
    input.write(0, image)?;
    for filter in filters {
        device.set_symbol(&source, "filter", filter)?;
        // SAFETY: as in the example, and both arrays are in AoS.
        unsafe { convolve.launch([*side, side / TILE], (&input, &mut result)) }?;
    }
    result.to_vec()
}
