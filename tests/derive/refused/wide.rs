#[derive(matog::GpuArray)]
struct Item(u128); // error: `u128` cannot be stored in a GPU array

fn main() {}
