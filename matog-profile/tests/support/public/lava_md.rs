//! Rodinia's `lavaMD`: the potential and the force on the particles of each box, from that box and its neighbours.

use matog::{Device, GpuArray, NonConst, Source};

use super::port::{Port, assert_close};
use super::setup::{Setup, hash};

pub const PORT: Port = Port {
    directory: "rodinia/lavaMD/kernel",
    main: "kernel_gpu_cuda_wrapper.cu",
    edited: "kernel_gpu_cuda.cu",
    edits: &[
        ("box_str* d_", "matog::Array<box_str> auto d_"),
        ("FOUR_VECTOR* d_", "matog::Array<FOUR_VECTOR> auto d_"),
        ("FOUR_VECTOR* rA", "auto rA = d_rv_gpu"),
        ("FOUR_VECTOR* fA", "auto fA = d_fv_gpu"),
        ("FOUR_VECTOR* rB", "auto rB = d_rv_gpu"),
    ],
};

/// The file fixes both.
const PER_BOX: usize = 100;
const THREADS: usize = 128;

const ALPHA: f64 = 0.5;

#[derive(GpuArray, Clone, Copy, Default)]
struct FourVector {
    v: f64,
    x: f64,
    y: f64,
    z: f64,
}

#[derive(GpuArray, Clone, Copy, Default)]
struct Neighbour {
    x: i32,
    y: i32,
    z: i32,
    number: i32,
    offset: i64,
}

#[derive(GpuArray, Clone, Copy, Default)]
struct Cell {
    x: i32,
    y: i32,
    z: i32,
    number: i32,
    offset: i64,
    nn: i32,
    nei: [Neighbour; 26],
}

#[derive(GpuArray, Clone, Copy)]
struct Physics {
    alpha: f64,
}

#[derive(GpuArray, Clone, Copy, Default)]
struct Sizes {
    cur_arg: i32,
    arch_arg: i32,
    cores_arg: i32,
    boxes1d_arg: i32,
    number_boxes: i64,
    box_mem: i64,
    space_elem: i64,
    space_mem: i64,
    space_mem2: i64,
}

/// Whether two boxes of a grid with these sides touch, or are the same.
fn are_near(a: usize, b: usize, [width, height, _]: [usize; 3]) -> bool {
    let place = |number: usize| [number % width, number / width % height, number / width / height];
    place(a).into_iter().zip(place(b)).all(|(a, b)| a.abs_diff(b) <= 1)
}

fn cell(number: usize, sides: [usize; 3]) -> Cell {
    let mut cell = Cell { number: number as i32, offset: (number * PER_BOX) as i64, ..Cell::default() };
    let reach = sides[0] * sides[1] + sides[0] + 1;
    let candidates = number.saturating_sub(reach)..(number + reach + 1).min(sides.iter().product());
    for other in candidates.filter(|&other| other != number && are_near(other, number, sides)) {
        cell.nei[cell.nn as usize].number = other as i32;
        cell.nn += 1;
    }
    cell
}

fn force_on(own: usize, positions: &[FourVector], charges: &[f64], sides: [usize; 3]) -> [f64; 4] {
    let a = positions[own];
    let mut sum = [0.0; 4];
    for other in (0..positions.len()).filter(|other| are_near(other / PER_BOX, own / PER_BOX, sides)) {
        let b = positions[other];
        let squared = a.v + b.v - (a.x * b.x + a.y * b.y + a.z * b.z);
        let potential = charges[other] * (-2.0 * ALPHA * ALPHA * squared).exp();
        for (total, factor) in
            sum.iter_mut().zip([1.0, 2.0 * (a.x - b.x), 2.0 * (a.y - b.y), 2.0 * (a.z - b.z)])
        {
            *total += potential * factor;
        }
    }
    sum
}

pub fn run(device: &Device, source: &Source, setup: Setup) -> matog::Result<u64> {
    let sides = setup.pick([[3, 1, 1], [5; 3], [30; 3]]);
    let boxes: usize = sides.iter().product();
    let count = boxes * PER_BOX;
    let mut rng = fastrand::Rng::with_seed(1);
    let positions = Vec::from_iter((0..count).map(|_| FourVector {
        v: rng.f64(),
        x: rng.f64(),
        y: rng.f64(),
        z: rng.f64(),
    }));
    let charges = Vec::from_iter((0..count).map(|_| rng.f64()));
    let cells = device.array("cells", &Vec::from_iter((0..boxes).map(|number| cell(number, sides))))?;
    let position_array = device.array("positions", &positions)?;
    let charge_array = device.array("charges", &charges)?;
    let mut forces = device.zeroed::<FourVector>("forces", count)?;

    let kernel = device.kernel(source, "kernel_gpu_cuda").block(THREADS).build()?;
    let values = (Physics { alpha: ALPHA }, Sizes { number_boxes: boxes as i64, ..Sizes::default() });
    let inputs = (NonConst(&cells), NonConst(&position_array), NonConst(&charge_array));
    // SAFETY: each block takes one box, and writes only the forces on that box's particles.
    unsafe { kernel.launch(boxes * THREADS, (values, inputs, &mut forces)) }?;
    let forces = Vec::from_iter(forces.to_vec()?.into_iter().map(|FourVector { v, x, y, z }| [v, x, y, z]));
    if setup.is_checked() {
        for (index, force) in forces.iter().enumerate() {
            for (&actual, expected) in force.iter().zip(force_on(index, &positions, &charges, sides)) {
                assert_close(actual, expected, 1e-10);
            }
        }
    }
    Ok(hash(forces.as_flattened().iter().map(|part| part.to_bits())))
}
