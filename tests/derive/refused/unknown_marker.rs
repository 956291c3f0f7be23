#[derive(matog::GpuArray)]
#[gpu_array(marker = "Unit")] // error: `Item` has no type parameter `Unit`
struct Item(f32);

fn main() {}
