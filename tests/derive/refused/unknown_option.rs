#[derive(matog::GpuArray)]
#[gpu_array(krate = "matog")] // error: takes only `crate` and `marker`
struct Item(f32);

fn main() {}
