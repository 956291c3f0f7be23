//! Rodinia's `nn`: the distance from one place to each of many.

use matog::{Device, GpuArray, NonConst, Source};

use super::port::{Port, assert_close};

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

pub fn run(device: &Device, source: &Source) -> matog::Result<()> {
    const COUNT: usize = 5000;
    let mut rng = fastrand::Rng::with_seed(1);
    let places =
        Vec::from_iter((0..COUNT).map(|_| LatLong { lat: 90.0 * rng.f32(), lng: 180.0 * rng.f32() }));
    let locations = device.array("locations", &places)?;
    let mut distances = device.zeroed::<f32>("distances", COUNT)?;
    let euclid = device.kernel(source, "euclid").build()?;
    // SAFETY: the kernel checks its index against the count, and each thread writes its own distance.
    unsafe {
        euclid.launch(COUNT, (NonConst(&locations), &mut distances, COUNT as i32, 30.0_f32, 90.0_f32))
    }?;
    for (distance, place) in distances.to_vec()?.into_iter().zip(places) {
        assert_close(distance, (place.lat - 30.0).hypot(place.lng - 90.0), 1e-5);
    }
    Ok(())
}
