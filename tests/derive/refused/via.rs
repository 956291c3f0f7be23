#[derive(matog::GpuArray)]
struct Item {
    #[gpu_array(via = "f32")]
    letter: char, // error: `char` cannot be stored via `f32`
}

fn main() {}
