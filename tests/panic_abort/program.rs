//! A program whose kernels fault on the CPU. It panics unless each fault is an error after which the device still works.

use matog::{Backend, Device, ErrorKind, Source};

const THREADS: usize = 4096;

/// A kernel's body that faults, and a part of its error.
const FAULTS: [(&str, &str); 4] = [
    ("assert(matog::index() != 3000);", "assertion failed"),
    ("__trap();", "trapped"),
    ("__syncthreads(); if (threadIdx.x == 9) __trap(); __syncthreads();", "trapped"),
    ("if (threadIdx.x % 2) __syncwarp(); else __syncthreads();", "deadlock"),
];

/// Runs a body that faults if `fails`, and returns how many threads got past it.
fn launch(device: &Device, body: &str, fails: bool) -> matog::Result<i32> {
    let text = format!(
        "__global__ void k(int* count, int fails) {{ if (fails) {{ {body} }} atomicAdd(count, 1); }}"
    );
    let kernel = device.kernel(&Source::new("k.cu", text), "k").block(64).build()?;
    let mut count = device.zeroed::<i32>("count", 1)?;
    // SAFETY: the kernel accesses only the array's one element, atomically.
    unsafe { kernel.launch(THREADS, (&mut count, i32::from(fails))) }?;
    Ok(count.to_vec()?[0])
}

pub fn main() -> matog::Result<()> {
    let device = Device::builder().backend(Backend::Host).open()?;
    for (body, cause) in FAULTS {
        let error = launch(&device, body, true).expect_err(body);
        assert_eq!(error.kind(), ErrorKind::Fault, "{error}");
        assert!(error.to_string().contains(cause), "{error}");
        assert_eq!(launch(&device, body, false)?, THREADS as i32);
    }
    println!("{} faults were errors, and panics abort: {}", FAULTS.len(), cfg!(panic = "abort"));
    Ok(())
}
