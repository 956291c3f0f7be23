//! Rodinia's `streamcluster`: what each point would gain if one of them became a new centre.

use matog::{Device, GpuArray, NonConst, Source};

use super::port::{Port, assert_close};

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

const COUNT: usize = 2000;
const DIMENSIONS: usize = 4;
const CENTRES: usize = 3;

pub fn run(device: &Device, source: &Source) -> matog::Result<()> {
    let mut rng = fastrand::Rng::with_seed(1);
    let coordinates = Vec::from_iter((0..COUNT * DIMENSIONS).map(|_| rng.f32()));
    let distance = |a: usize, b: usize| -> f32 {
        coordinates.chunks(COUNT).map(|axis| (axis[a] - axis[b]).powi(2)).sum()
    };
    // The first points are the centres.
    let point = |index: usize| {
        let centre = rng.usize(..CENTRES);
        let weight = 1.0 + rng.f32();
        Point { weight, coord: rng.u64(..), assign: centre as i64, cost: weight * distance(index, centre) }
    };
    let points = Vec::from_iter((0..COUNT).map(point));
    let point_array = device.array("points", &points)?;
    let coordinate_array = device.array("coordinates", &coordinates)?;
    let columns = device.array("columns", &Vec::from_iter(0..COUNT as i32))?;
    let kernel = device.kernel(source, "kernel_compute_cost").build()?;

    let stride = CENTRES + 1;
    for candidate in [10, 20] {
        let mut gains = device.zeroed::<f32>("gains", COUNT * stride)?;
        let mut moves = device.zeroed::<bool>("moves", COUNT)?;
        let sizes = (COUNT as i32, DIMENSIONS as i32, candidate as i64);
        let inputs = (NonConst(&point_array), CENTRES as i32, stride as i32, NonConst(&coordinate_array));
        // SAFETY: every point is assigned to a centre, and each thread writes its own row.
        unsafe { kernel.launch(COUNT, (sizes, inputs, &mut gains, NonConst(&columns), &mut moves)) }?;
        let gains = gains.to_vec()?;
        for (index, (point, does_move)) in points.iter().zip(moves.to_vec()?).enumerate() {
            let change = point.weight * distance(index, candidate) - point.cost;
            let mut expected = vec![0.0; stride];
            expected[if change < 0.0 { CENTRES } else { point.assign as usize }] = change.min(-change);
            assert_eq!(does_move, change < 0.0);
            for (&gain, expected) in gains[index * stride..].iter().zip(expected) {
                assert_close(gain, expected, 1e-5);
            }
        }
    }
    Ok(())
}
