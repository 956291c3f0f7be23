#[derive(matog::GpuArray)]
struct Item {
    mass: f32,
    name: String, // error: String` cannot be stored in a GPU array
}

fn upload(device: &matog::Device) {
    let _ = device.zeroed::<Item>("items", 1);
}

fn main() {
    let _ = upload;
}
