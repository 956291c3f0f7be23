#[derive(matog::GpuArray)]
struct Item {
    kinds: [Kind; 2], // error: Kind` cannot be stored in a GPU array
}

enum Kind {}

fn upload(device: &matog::Device) {
    let _ = device.zeroed::<Item>("items", 1);
}

fn main() {
    let _ = upload;
}
