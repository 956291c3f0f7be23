//! The host's time for a launch, beside cudarc's own.

use std::time::Instant;

use anyhow::{Context, Result};
use matog::cuda::cudarc::driver::{LaunchConfig, PushKernelArg};
use matog::cuda::cudarc::nvrtc::compile_ptx;
use matog::{Device, Source};

const TEXT: &str = r#"extern "C" __global__ void k(float* x, float a) { if (threadIdx.x == 0) *x += a; }"#;

/// Few enough to fit in the driver's queue.
const LAUNCHES: usize = 500;

pub fn compare() -> Result<f64> {
    let device = Device::open()?;
    let stream = device.cuda_stream().context("the backend is not CUDA")?;
    // SAFETY: all work is on this one stream, which is when an expert turns the tracking off.
    unsafe { stream.context().disable_event_tracking() };
    let kernel = device.kernel(&Source::new("k.cu", TEXT), "k").block(32).build()?;
    let mut ours = device.zeroed::<f32>("x", 1)?;
    let function = stream.context().load_module(compile_ptx(TEXT)?)?.load_function("k")?;
    let mut theirs = stream.alloc_zeros::<f32>(1)?;
    let config = LaunchConfig { grid_dim: (1, 1, 1), block_dim: (32, 1, 1), shared_mem_bytes: 0 };
    let time = |launch: &mut dyn FnMut() -> Result<()>| {
        device.synchronize()?;
        let start = Instant::now();
        (0..LAUNCHES).try_for_each(|_| launch()).map(|()| start.elapsed().as_secs_f64())
    };
    let mut own = Vec::new();
    let mut raw = Vec::new();
    for _ in 0..41 {
        // SAFETY: one thread writes the one element.
        own.push(time(&mut || Ok(unsafe { kernel.launch(32, (&mut ours, 1.0_f32)) }?))?);
        raw.push(time(&mut || {
            // SAFETY: as above, and these are the kernel's parameters.
            Ok(unsafe { stream.launch_builder(&function).arg(&mut theirs).arg(&1.0_f32).launch(config) }
                .map(drop)?)
        })?);
    }
    Ok(crate::speed(&format!("{LAUNCHES} launches against cudarc"), &own, &raw))
}
