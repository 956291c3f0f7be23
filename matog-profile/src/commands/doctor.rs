//! `matog doctor`: tries each backend, and says what is missing.

use std::process::Command;

use anyhow::{Context, Result, ensure};
use matog_runtime::__profiler::{Compiler, Nvrtc, open_driver_at};
use matog_runtime::{Backend, Device, Source};

use crate::output::print;

/// Compiles and runs a kernel, and describes the device.
fn exercise(device: &Device) -> Result<String> {
    let source = match device.backend() {
        Backend::OpenCl => Source::new(
            "doctor.cl",
            "__kernel void doctor(__global int* out) { int i = get_global_id(0); out[i] = 3 * i; }",
        ),
        _ => Source::new(
            "doctor.cu",
            "__global__ void doctor(int* out) { out[threadIdx.x] = 3 * threadIdx.x; }",
        ),
    };
    let kernel = device.kernel(&source, "doctor").block(2).build()?;
    let mut out = device.zeroed::<i32>("out", 2)?;
    // SAFETY: two threads write one element each.
    unsafe { kernel.launch(2, &mut out) }?;
    ensure!(out.to_vec()? == [0, 3], "a test kernel gave the wrong result");
    let gib = device.driver().properties().memory as f64 / f64::from(1 << 30);
    Ok(format!("{}, {gib:.1} GiB, with {}", device.name(), device.driver().compiler()?.description()))
}

/// Says whether each device of one backend works.
pub(super) fn examine(backend: Backend) -> Result<()> {
    // If the devices cannot be listed, opening the first says why.
    let listed = Device::builder().backend(backend).list().unwrap_or_default();
    if listed.len() <= 1 {
        return print(format_args!("{backend:6} {}", verdict(backend, 0)));
    }
    for ordinal in 0..listed.len() {
        print(format_args!("{backend:6} device {ordinal} {}", verdict(backend, ordinal)))?;
    }
    Ok(())
}

fn verdict(backend: Backend, ordinal: usize) -> String {
    let device =
        open_driver_at(Some(backend), ordinal).and_then(|driver| Device::builder().open_driver(driver));
    match device.map_err(Into::into).and_then(|device| exercise(&device)) {
        Ok(description) => format!("works: {description}"),
        Err(error) => format!("unusable: {error:#}"),
    }
}

/// Fails if a program here could not run.
pub(super) fn doctor() -> Result<()> {
    print(format_args!("matog {}", env!("CARGO_PKG_VERSION")))?;
    for backend in Backend::ALL {
        // A driver may crash, and two that each bring an LLVM cannot share a process.
        let mut command = Command::new(std::env::current_exe()?);
        // The variable would decide whose devices are listed.
        command.args(["examine", &backend.to_string()]).env_remove("MATOG_BACKEND");
        let status = command.status()?;
        if !status.success() {
            print(format_args!("{backend:6} unusable: its driver ended the process ({status})"))?;
        }
    }
    match Nvrtc::new(90) {
        Ok(nvrtc) => print(format_args!("nvrtc  found: {}", nvrtc.description()))?,
        Err(error) => print(format_args!("nvrtc  needed only for cuda: {error}"))?,
    }
    let chosen = || {
        let device = Device::open()?;
        exercise(&device).map(|_| device.backend())
    };
    print(format_args!("Programs here run on `{}`.", chosen().context("programs cannot run here")?))
}
