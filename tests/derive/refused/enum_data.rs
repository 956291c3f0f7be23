#[derive(matog::GpuArray)]
#[repr(u8)]
enum Item {
    Empty,
    Full(f32), // error: cannot have fields
}

fn main() {}
