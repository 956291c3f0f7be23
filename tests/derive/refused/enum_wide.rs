#[derive(matog::GpuArray)]
#[repr(u128)]
enum Item { // error: needs an integer `repr` of 8 to 64 bits
    Only,
}

fn main() {}
