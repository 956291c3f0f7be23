#[derive(matog::GpuArray)]
struct Item(u128);

fn main() {}
