#[derive(matog::Arguments)]
struct Inputs<'a> {
    len: i32,
    values: &'a [f32],
}

fn main() {}
