//! Rodinia's `srad_v1`: diffusion that removes the speckle from an image. It has no array of structs.

use matog::{Device, NonConst, Source};

use super::port::{Port, assert_close};
use super::setup::{Setup, hash_floats};

pub const PORT: Port =
    Port { directory: "rodinia/srad/srad_v1", main: "main.cu", edited: "main.cu", edits: &[] };

/// The file fixes it.
const THREADS: usize = 512;

/// The smallest image, which is stored column by column. Its sum takes two blocks, and then one.
const ROWS: usize = 30;
const COLUMNS: usize = 24;
const PIXELS: usize = ROWS * COLUMNS;
const STEPS: usize = 2;
const LAMBDA: f32 = 0.5;

/// The squared coefficient of variation, from the sums of the pixels and of their squares.
fn variation(sum: f64, squares: f64, pixels: usize) -> f64 {
    let mean = sum / pixels as f64;
    squares / pixels as f64 / (mean * mean) - 1.0
}

/// The pixels above, below, to the left and to the right. One at the rim is its own neighbour.
fn neighbours(pixel: usize) -> [usize; 4] {
    let row = pixel % ROWS;
    let column = pixel / ROWS;
    let rows = [row.saturating_sub(1), (row + 1).min(ROWS - 1), row, row];
    let columns = [column, column, column.saturating_sub(1), (column + 1).min(COLUMNS - 1)];
    std::array::from_fn(|side| columns[side] * ROWS + rows[side])
}

fn reference(levels: &[f32]) -> Vec<f64> {
    let mut image = Vec::from_iter(levels.iter().map(|&level| (f64::from(level) / 255.0).exp()));
    for _ in 0..STEPS {
        let whole = variation(image.iter().sum(), image.iter().map(|value| value * value).sum(), PIXELS);
        let slopes = |pixel: usize| neighbours(pixel).map(|other| image[other] - image[pixel]);
        let conductance = |pixel: usize| {
            let relative = slopes(pixel).map(|slope| slope / image[pixel]);
            let laplacian: f64 = relative.iter().sum();
            let gradient: f64 = relative.iter().map(|slope| slope * slope).sum();
            let local = (gradient / 2.0 - laplacian * laplacian / 16.0) / (1.0 + laplacian / 4.0).powi(2);
            (1.0 / (1.0 + (local - whole) / (whole * (1.0 + whole)))).clamp(0.0, 1.0)
        };
        let diffused = |pixel: usize| {
            let [_, below, _, right] = neighbours(pixel);
            let flows = slopes(pixel).into_iter().zip([pixel, below, pixel, right]);
            image[pixel]
                + f64::from(LAMBDA) / 4.0 * flows.map(|(slope, at)| slope * conductance(at)).sum::<f64>()
        };
        image = (0..PIXELS).map(diffused).collect();
    }
    image.into_iter().map(|value| 255.0 * value.ln()).collect()
}

pub fn run(device: &Device, source: &Source, setup: Setup) -> matog::Result<u64> {
    // The larger ones are multiples of the authors' image.
    let [rows, columns] = setup.pick([[ROWS, COLUMNS], [3 * 502, 3 * 458], [8 * 502, 8 * 458]]);
    let pixels = rows * columns;
    let kernel = |name| device.kernel(source, name).block(THREADS).build();
    let scratch = |name| device.zeroed::<f32>(name, pixels);
    let shifted = |name, len: usize, by: i32| {
        device.array(name, &Vec::from_iter((0..len as i32).map(|at| (at + by).clamp(0, len as i32 - 1))))
    };
    let mut rng = fastrand::Rng::with_seed(1);
    let levels = Vec::from_iter((0..pixels).map(|_| f32::from(rng.u8(..))));
    let mut image = device.array("image", &levels)?;
    let mut sums = scratch("sums")?;
    let mut squares = scratch("squares")?;
    let mut conductances = scratch("conductances")?;
    let mut slopes = [scratch("north")?, scratch("south")?, scratch("east")?, scratch("west")?];
    let sides = [
        shifted("above", rows, -1)?,
        shifted("below", rows, 1)?,
        shifted("right", columns, 1)?,
        shifted("left", columns, -1)?,
    ];
    let [prepare, reduce, srad, update] =
        [kernel("prepare")?, kernel("reduce")?, kernel("srad")?, kernel("srad2")?];
    let len = pixels as i64;
    let common =
        || (LAMBDA, rows as i32, columns as i32, len, <(_, _, _, _)>::from(sides.each_ref().map(NonConst)));

    // SAFETY: each kernel checks its index, every neighbour lies in the image, and each thread writes its own pixel.
    unsafe {
        kernel("extract")?.launch(pixels, (len, &mut image))?;
        for _ in 0..STEPS {
            prepare.launch(pixels, (len, NonConst(&image), &mut sums, &mut squares))?;
            let mut left = pixels;
            let mut spacing = 1;
            while left > 1 {
                reduce.launch(left, (len, left as i32, spacing as i32, &mut sums, &mut squares))?;
                left = left.div_ceil(THREADS);
                spacing *= THREADS;
            }
            let whole = variation(sums.read(0..1)?[0].into(), squares.read(0..1)?[0].into(), pixels) as f32;
            let written = <(_, _, _, _)>::from(slopes.each_mut());
            srad.launch(pixels, (common(), written, whole, &mut conductances, NonConst(&image)))?;
            let read = <(_, _, _, _)>::from(slopes.each_ref().map(NonConst));
            update.launch(pixels, (common(), read, NonConst(&conductances), &mut image))?;
        }
        kernel("compress")?.launch(pixels, (len, &mut image))?;
    }
    let image = image.to_vec()?;
    if setup.is_checked() {
        for (&actual, expected) in image.iter().zip(reference(&levels)) {
            assert_close(actual, expected, 1e-3);
        }
    }
    Ok(hash_floats(&image))
}
