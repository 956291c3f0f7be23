#[derive(matog::GpuArray)]
enum Item { // error: needs an integer `repr` of 8 to 64 bits
    Only,
}

fn upload(device: &matog::Device) {
    let _ = device.zeroed::<Item>("items", 1);
}

fn main() {
    let _ = upload;
}
