#[derive(matog::Arguments)]
struct Inputs<'a> {
    len: i32,
    values: &'a [f32], // error: cannot be passed to a kernel
}

fn main() {}
