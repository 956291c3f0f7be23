#[derive(matog::Arguments)]
struct Inputs {
    #[gpu_array(via = "u32")] // error: takes no option on a field of a struct of arguments
    letter: char,
}

fn main() {}
