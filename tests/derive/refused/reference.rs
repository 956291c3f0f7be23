#[derive(matog::GpuArray)]
struct Item {
    name: &'static str, // error: a reference cannot be stored in a GPU array
}

fn upload(device: &matog::Device) {
    let _ = device.zeroed::<Item>("items", 1);
}

fn main() {
    let _ = upload;
}
