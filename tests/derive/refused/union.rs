#[derive(matog::GpuArray)]
union Item { // error: a union cannot derive `GpuArray`
    bits: u32,
}

fn main() {}
