#[derive(matog::GpuArray)]
struct Item {
    #[gpu_array(via = u32)] // error: write this option as in `via = "[f32; 3]"`
    letter: char,
}

fn main() {}
