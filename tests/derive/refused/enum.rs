#[derive(matog::GpuArray)]
enum Item {
    Only,
}

fn upload(device: &matog::Device) {
    let _ = device.zeroed::<Item>("items", 1);
}

fn main() {
    let _ = upload;
}
