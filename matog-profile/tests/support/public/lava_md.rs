//! Rodinia's `lavaMD`: the potential and the force on the particles of each box, from that box and its neighbours.

use matog::{Device, GpuArray, NonConst, Source};

use super::port::{Port, assert_close};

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

/// They lie in a row.
const BOXES: usize = 3;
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

fn cell(number: usize) -> Cell {
    let mut cell = Cell { number: number as i32, offset: (number * PER_BOX) as i64, ..Cell::default() };
    for other in (0..BOXES).filter(|other| other.abs_diff(number) == 1) {
        cell.nei[cell.nn as usize].number = other as i32;
        cell.nn += 1;
    }
    cell
}

fn force_on(own: usize, positions: &[FourVector], charges: &[f64]) -> [f64; 4] {
    let a = positions[own];
    let mut sum = [0.0; 4];
    for other in (0..positions.len()).filter(|other| (other / PER_BOX).abs_diff(own / PER_BOX) <= 1) {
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

pub fn run(device: &Device, source: &Source) -> matog::Result<()> {
    let count = BOXES * PER_BOX;
    let mut rng = fastrand::Rng::with_seed(1);
    let positions = Vec::from_iter((0..count).map(|_| FourVector {
        v: rng.f64(),
        x: rng.f64(),
        y: rng.f64(),
        z: rng.f64(),
    }));
    let charges = Vec::from_iter((0..count).map(|_| rng.f64()));
    let cells = device.array("cells", &Vec::from_iter((0..BOXES).map(cell)))?;
    let position_array = device.array("positions", &positions)?;
    let charge_array = device.array("charges", &charges)?;
    let mut forces = device.zeroed::<FourVector>("forces", count)?;

    let kernel = device.kernel(source, "kernel_gpu_cuda").block(THREADS).build()?;
    let values = (Physics { alpha: ALPHA }, Sizes { number_boxes: BOXES as i64, ..Sizes::default() });
    let inputs = (NonConst(&cells), NonConst(&position_array), NonConst(&charge_array));
    // SAFETY: each block takes one box, and writes only the forces on that box's particles.
    unsafe { kernel.launch(BOXES * THREADS, (values, inputs, &mut forces)) }?;
    for (index, FourVector { v, x, y, z }) in forces.to_vec()?.into_iter().enumerate() {
        for (actual, expected) in [v, x, y, z].into_iter().zip(force_on(index, &positions, &charges)) {
            assert_close(actual, expected, 1e-10);
        }
    }
    Ok(())
}
