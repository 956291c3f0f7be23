#[rustfmt::skip]
fn launch(kernel: &matog::Kernel) {
    let arguments = ((), (), (), (), (), (), (), (), (), (), (), (), (), (), (), (), (), (), (), (), (), (), (), (), (), (), (), (), (), (), (), (), (), (), (), (), (), (), (), (), (), (), (), (), (), (), (), (), (), (), (), (), (), (), (), (), (), (), (), (), (), (), (), (), ());
    let _ = kernel.compile(1, arguments); // error: cannot be passed to a kernel
}

fn main() {
    let _ = launch;
}
