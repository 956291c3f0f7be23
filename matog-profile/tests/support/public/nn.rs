//! Rodinia's `nn`: the distance from one place to each of many.

use matog::{Device, GpuArray, NonConst, Source};

use super::port::{Port, assert_close};
use super::setup::{Setup, hash_floats};

pub const PORT: Port = Port {
    directory: "rodinia/nn",
    main: "nn_cuda.cu",
    edited: "nn_cuda.cu",
    edits: &[
        ("euclid(LatLong *", "euclid(matog::Array<LatLong> auto "),
        ("LatLong *latLong", "auto latLong"),
    ],
};

#[derive(GpuArray, Clone, Copy)]
struct LatLong {
    lat: f32,
    lng: f32,
}

pub fn run(device: &Device, source: &Source, setup: Setup) -> matog::Result<u64> {
    let count = setup.pick([5000, 1 << 23, 1 << 25]);
    let mut rng = fastrand::Rng::with_seed(1);
    let places =
        Vec::from_iter((0..count).map(|_| LatLong { lat: 90.0 * rng.f32(), lng: 180.0 * rng.f32() }));
    let locations = device.array("locations", &places)?;
    let mut distances = device.zeroed::<f32>("distances", count)?;
    let euclid = setup.kernel(device, source, "euclid", 256)?;
    // SAFETY: the kernel checks its index against the count, and each thread writes its own distance.
    unsafe {
        euclid.launch(count, (NonConst(&locations), &mut distances, count as i32, 30.0_f32, 90.0_f32))
    }?;
    let distances = distances.to_vec()?;
    if setup.is_checked() {
        for (&distance, place) in distances.iter().zip(places) {
            assert_close(distance, (place.lat - 30.0).hypot(place.lng - 90.0), 1e-5);
        }
    }
    Ok(hash_floats(&distances))
}
