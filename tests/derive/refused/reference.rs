#[derive(matog::GpuArray)]
struct Item {
    name: &'static str,
}

fn upload(device: &matog::Device) {
    let _ = device.zeroed::<Item>("items", 1);
}

fn main() {
    let _ = upload;
}
