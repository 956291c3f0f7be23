#[derive(matog::GpuArray)]
struct Item<T> {
    values: Vec<T>, // error: cannot be stored in a GPU array
}

fn main() {}
