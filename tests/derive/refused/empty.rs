#[derive(matog::GpuArray)]
struct Item; // error: a struct that derives `GpuArray` needs at least one field

fn upload(device: &matog::Device) {
    let _ = device.zeroed::<Item>("items", 1);
}

fn main() {
    let _ = upload;
}
