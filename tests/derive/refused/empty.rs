#[derive(matog::GpuArray)]
struct Item;

fn upload(device: &matog::Device) {
    let _ = device.zeroed::<Item>("items", 1);
}

fn main() {
    let _ = upload;
}
