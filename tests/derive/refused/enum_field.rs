#[derive(matog::GpuArray)]
struct Item {
    kinds: [Kind; 2],
}

enum Kind {}

fn upload(device: &matog::Device) {
    let _ = device.zeroed::<Item>("items", 1);
}

fn main() {
    let _ = upload;
}
