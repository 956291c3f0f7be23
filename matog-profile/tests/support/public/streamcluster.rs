//! Rodinia's `streamcluster`: what each point would gain if one of them became a new centre.

use matog::{Device, GpuArray, NonConst, Source};

use super::port::{Port, assert_close};
use super::setup::{Setup, hash, hash_floats};

pub const PORT: Port = Port {
    directory: "rodinia/streamcluster",
    main: "streamcluster_cuda.cu",
    edited: "streamcluster_cuda.cu",
    edits: &[("long x, Point *p", "long x, matog::Array<Point> auto p")],
};

#[derive(GpuArray, Clone, Copy)]
struct Point {
    weight: f32,
    /// An address on the host, which the kernel does not follow.
    coord: u64,
    assign: i64,
    cost: f32,
}

pub fn run(device: &Device, source: &Source, setup: Setup) -> matog::Result<u64> {
    // The CPU's sizes are those of the authors' own run.
    let [count, dimensions, centres, candidates] =
        setup.pick([[2000, 4, 3, 2], [1 << 16, 256, 20, 16], [1 << 18, 256, 20, 16]]);
    let mut rng = fastrand::Rng::with_seed(1);
    let coordinates = Vec::from_iter((0..count * dimensions).map(|_| rng.f32()));
    let distance = |a: usize, b: usize| -> f32 {
        coordinates.chunks(count).map(|axis| (axis[a] - axis[b]).powi(2)).sum()
    };
    // The first points are the centres.
    let point = |index: usize| {
        let centre = rng.usize(..centres);
        let weight = 1.0 + rng.f32();
        Point { weight, coord: rng.u64(..), assign: centre as i64, cost: weight * distance(index, centre) }
    };
    let points = Vec::from_iter((0..count).map(point));
    let point_array = device.array("points", &points)?;
    let coordinate_array = device.array("coordinates", &coordinates)?;
    let columns = device.array("columns", &Vec::from_iter(0..count as i32))?;
    let kernel = setup.kernel(device, source, "kernel_compute_cost", 512)?;

    let stride = centres + 1;
    let mut hashes = Vec::new();
    for candidate in (1..=candidates).map(|turn| 10 * turn) {
        let mut gains = device.zeroed::<f32>("gains", count * stride)?;
        let mut moves = device.zeroed::<bool>("moves", count)?;
        let sizes = (count as i32, dimensions as i32, candidate as i64);
        let inputs = (NonConst(&point_array), centres as i32, stride as i32, NonConst(&coordinate_array));
        // SAFETY: every point is assigned to a centre, and each thread writes its own row.
        unsafe { kernel.launch(count, (sizes, inputs, &mut gains, NonConst(&columns), &mut moves)) }?;
        let gains = gains.to_vec()?;
        let moves = moves.to_vec()?;
        hashes.extend([hash_floats(&gains), hash(&moves)]);
        if !setup.is_checked() {
            continue;
        }
        for (index, (point, does_move)) in points.iter().zip(moves).enumerate() {
            let change = point.weight * distance(index, candidate) - point.cost;
            let mut expected = vec![0.0; stride];
            expected[if change < 0.0 { centres } else { point.assign as usize }] = change.min(-change);
            assert_eq!(does_move, change < 0.0);
            for (&gain, expected) in gains[index * stride..].iter().zip(expected) {
                assert_close(gain, expected, 1e-5);
            }
        }
    }
    Ok(hash(hashes))
}
