fn launch(kernel: &matog::Kernel, values: Vec<f32>) {
    let _ = unsafe { kernel.launch(1, (&values, 1_u32)) }; // error: cannot be passed to a kernel
}

fn main() {
    let _ = launch;
}
