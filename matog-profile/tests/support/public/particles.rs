//! NVIDIA's `particles` sample: spheres that collide, found through a grid. The steps that it leaves to Thrust, which are
//! moving the spheres and sorting them by cell, are done here in Rust.

use matog::{Device, GpuArray, NonConst, Source};

use super::port::{Port, assert_close};
use super::setup::{Setup, hash_floats};

pub const PORT: Port = Port {
    directory: "samples/Samples/2_Concepts_and_Techniques/particles",
    main: "particleSystem_cuda.cu",
    edited: "particles_kernel_impl.cuh",
    edits: &[("float4 *", "matog::Array<float4> auto ")],
};

/// The spheres, and the cells along each edge of the grid, at the smallest scale.
const COUNT: usize = 600;
const SIDE: u32 = 16;
const RADIUS: f32 = 1.0 / SIDE as f32;
const STEPS: usize = 2;
const TIME_STEP: f32 = 0.1;

#[derive(GpuArray, Clone, Copy, Default)]
struct SimParams {
    collider_pos: [f32; 3],
    collider_radius: f32,
    gravity: [f32; 3],
    global_damping: f32,
    particle_radius: f32,
    grid_size: [u32; 3],
    num_cells: u32,
    world_origin: [f32; 3],
    cell_size: [f32; 3],
    num_bodies: u32,
    max_particles_per_cell: u32,
    spring: f32,
    damping: f32,
    shear: f32,
    attraction: f32,
    boundary_damping: f32,
}

type Vector = [f32; 4];

fn physics(side: u32) -> SimParams {
    let radius = 1.0 / side as f32;
    SimParams {
        collider_pos: [0.2, 0.0, 0.0],
        collider_radius: 0.2,
        particle_radius: radius,
        grid_size: [side; 3],
        world_origin: [-1.0; 3],
        cell_size: [2.0 * radius; 3],
        spring: 0.5,
        damping: 0.02,
        shear: 0.1,
        ..SimParams::default()
    }
}

/// The change in a sphere's velocity from another at this offset, with this relative velocity.
fn push(offset: Vector, relative: Vector, reach: f32) -> Vector {
    let SimParams { spring, damping, shear, .. } = physics(SIDE);
    let dot = |a: Vector, b: Vector| (0..3).map(|axis| a[axis] * b[axis]).sum::<f32>();
    let distance = dot(offset, offset).sqrt();
    if distance >= reach {
        return [0.0; 4];
    }
    let normal = offset.map(|part| part / distance);
    let along = spring * (distance - reach) - shear * dot(relative, normal);
    std::array::from_fn(|axis| along * normal[axis] + (damping + shear) * relative[axis])
}

/// Tries every pair, with no grid.
fn collided(positions: &[Vector], velocities: &[Vector]) -> Vec<Vector> {
    let minus = |a: Vector, b: Vector| std::array::from_fn(|axis| a[axis] - b[axis]);
    let SimParams { collider_pos: [x, y, z], collider_radius, .. } = physics(SIDE);
    let mut result = velocities.to_vec();
    for own in 0..COUNT {
        let others = (0..COUNT)
            .filter(|&other| other != own)
            .map(|other| (positions[other], velocities[other], RADIUS));
        for (position, velocity, radius) in others.chain([([x, y, z, 0.0], [0.0; 4], collider_radius)]) {
            let change =
                push(minus(position, positions[own]), minus(velocity, velocities[own]), RADIUS + radius);
            result[own] = std::array::from_fn(|axis| result[own][axis] + change[axis]);
        }
    }
    result
}

pub fn run(device: &Device, source: &Source, setup: Setup) -> matog::Result<u64> {
    let (len, side, spread) = setup.pick([(COUNT, SIDE, 1.2), (1 << 20, 128, 1.9), (1 << 22, 256, 1.9)]);
    let cell_count = side.pow(3) as usize;
    device.set_symbol(source, "cudaParams", &[physics(side)])?;
    let hash = setup.kernel(device, source, "calcHashD", 256)?;
    let reorder = device.kernel(source, "reorderDataAndFindCellStartD");
    let reorder = reorder.block(256).shared_bytes("4 * (blockDim.x + 1)").build()?;
    let collide = setup.kernel(device, source, "collideD", 64)?;

    let mut rng = fastrand::Rng::with_seed(1);
    let mut random = |scale: f32| {
        Vec::from_iter((0..len).map(|_| [scale, scale, scale, 0.0].map(|scale| scale * (rng.f32() - 0.5))))
    };
    let mut positions = random(spread);
    let mut velocities = random(0.1);
    let mut sorted_positions = device.zeroed::<Vector>("sorted positions", len)?;
    let mut sorted_velocities = device.zeroed::<Vector>("sorted velocities", len)?;
    let count = len as u32;
    for _ in 0..STEPS {
        for (position, velocity) in positions.iter_mut().zip(&velocities) {
            *position = std::array::from_fn(|axis| position[axis] + TIME_STEP * velocity[axis]);
        }
        let position_array = device.array("positions", &positions)?;
        let mut velocity_array = device.array("velocities", &velocities)?;
        let mut cells = device.zeroed::<u32>("cells", len)?;
        let mut order = device.zeroed::<u32>("order", len)?;
        // SAFETY: each thread checks its index, and writes its own sphere's cell.
        unsafe { hash.launch(len, (&mut cells, &mut order, NonConst(&position_array), count)) }?;

        let mut pairs = Vec::from_iter(cells.to_vec()?.into_iter().zip(order.to_vec()?));
        pairs.sort_unstable();
        let (cells, order): (Vec<_>, Vec<_>) = pairs.into_iter().unzip();
        let cells = device.array("cells", &cells)?;
        let order = device.array("order", &order)?;
        let mut starts = device.array("starts", &vec![u32::MAX; cell_count])?;
        let mut ends = device.zeroed::<u32>("ends", cell_count)?;
        // SAFETY: the cells lie in the grid and the order is a permutation, so each place is written by one thread.
        unsafe {
            let outputs = (&mut starts, &mut ends, &mut sorted_positions, &mut sorted_velocities);
            let inputs =
                (NonConst(&cells), NonConst(&order), NonConst(&position_array), NonConst(&velocity_array));
            reorder.launch(len, (outputs, inputs, count))?;
            let sorted = (NonConst(&sorted_positions), NonConst(&sorted_velocities), NonConst(&order));
            collide.launch(len, (&mut velocity_array, sorted, NonConst(&starts), NonConst(&ends), count))?;
        }
        let before = std::mem::replace(&mut velocities, velocity_array.to_vec()?);
        if !setup.is_checked() {
            continue;
        }
        let expected = collided(&positions, &before);
        assert!(expected.iter().zip(&before).filter(|(new, old)| new != old).count() > len / 2);
        for (&actual, &expected) in velocities.as_flattened().iter().zip(expected.as_flattened()) {
            assert_close(actual, expected, 1e-5);
        }
    }
    Ok(hash_floats(velocities.as_flattened()))
}
