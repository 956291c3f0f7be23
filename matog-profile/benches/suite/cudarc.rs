//! Launches, graphs and transfers on CUDA, beside plain cudarc. Each figure is the median of the rounds' ratios.

use std::ffi::c_void;
use std::ptr::{null, null_mut};
use std::sync::Arc;
use std::time::Instant;

use anyhow::{Context, Result};
use matog::cuda::cudarc::driver::{
    CudaFunction, CudaSlice, CudaStream, DevicePtr, LaunchConfig, PushKernelArg, sys,
};
use matog::cuda::cudarc::nvrtc::compile_ptx;
use matog::{Array, Device, GpuArray, Kernel, Layout, Source};

use matog_testing::report::{Report, is_simulated};

const TEXT: &str = r#"extern "C" __global__ void k(float* x, float a) { if (threadIdx.x == 0) *x += a; }"#;

const ROUNDS: usize = 41;

/// The launches in a round, which are few enough to fit in the driver's queue.
const LAUNCHES: usize = 500;

/// The kernels in a step, and the steps in a round.
const KERNELS: usize = 100;
const STEPS: usize = 20;

#[derive(GpuArray, Clone, Copy, Default)]
struct Particle {
    pos: [f32; 3],
    vel: [f32; 3],
    mass: f32,
    id: u32,
}

type Contestant<'a> = &'a mut dyn FnMut() -> Result<()>;

struct Race {
    device: Device,
    stream: Arc<CudaStream>,
    /// The simulated GPU only shows that the benchmark runs, and gets little work.
    is_simulated: bool,
}

/// The same kernel and the same number for each side.
struct Kernels {
    ours: Kernel,
    our_number: Array<f32>,
    theirs: CudaFunction,
    their_number: CudaSlice<f32>,
}

impl Race {
    /// Lets the two take turns. A turn ends when the device has done its work.
    fn run(&self, report: &mut Report, name: &str, target: f64, sides: [Contestant; 2]) -> Result<()> {
        let mut seconds = [Vec::new(), Vec::new()];
        let rounds = if self.is_simulated { 2 } else { ROUNDS };
        for round in 0..=rounds {
            for side in [round % 2, 1 - round % 2] {
                self.device.synchronize()?;
                let start = Instant::now();
                sides[side]()?;
                self.device.synchronize()?;
                seconds[side].push(start.elapsed().as_secs_f64());
            }
        }
        // The first round compiles and allocates.
        if !self.is_simulated {
            report.figure(name, crate::speed(name, &seconds[0][1..], &seconds[1][1..]), Some(target));
        }
        Ok(())
    }

    fn kernels(&self) -> Result<Kernels> {
        Ok(Kernels {
            ours: self.device.kernel(&Source::new("k.cu", TEXT), "k").block(32).build()?,
            our_number: self.device.zeroed("x", 1)?,
            theirs: self.stream.context().load_module(compile_ptx(TEXT)?)?.load_function("k")?,
            their_number: self.stream.alloc_zeros(1)?,
        })
    }

    fn launches(&self, report: &mut Report) -> Result<()> {
        let Kernels { ours, mut our_number, theirs, mut their_number } = self.kernels()?;
        let config = LaunchConfig { grid_dim: (1, 1, 1), block_dim: (32, 1, 1), shared_mem_bytes: 0 };
        // SAFETY: one thread writes the one element.
        let mut own =
            || Ok((0..LAUNCHES).try_for_each(|_| unsafe { ours.launch(32, (&mut our_number, 1.0_f32)) })?);
        let mut plain = || {
            for _ in 0..LAUNCHES {
                // SAFETY: as above, and these are the kernel's parameters.
                unsafe {
                    self.stream.launch_builder(&theirs).arg(&mut their_number).arg(&1.0_f32).launch(config)
                }?;
            }
            Ok(())
        };
        self.run(report, "launch_vs_cudarc", 0.95, [&mut own, &mut plain])
    }

    fn steps(&self, report: &mut Report) -> Result<()> {
        let Kernels { ours, mut our_number, theirs, their_number } = self.kernels()?;
        let mut graph = self.device.graph();
        // SAFETY: one thread writes the one element.
        let mut step =
            || (0..KERNELS).try_for_each(|_| unsafe { ours.launch(32, (&mut our_number, 1.0_f32)) });
        let mut own = || Ok((0..STEPS).try_for_each(|_| graph.run(&mut step))?);
        let by_hand = HandMadeGraph::new(&theirs, their_number.device_ptr(&self.stream).0)?;
        let mut plain = || (0..STEPS).try_for_each(|_| by_hand.launch(&self.stream));
        self.run(report, "step_vs_hand_made_graph", 0.95, [&mut own, &mut plain])
    }

    /// cudarc copies bytes as they are. matog does so in `aos`, and converts them in `soa`.
    fn transfers(&self, report: &mut Report) -> Result<()> {
        let len = if self.is_simulated { 1000 } else { 8 << 20 };
        let bytes = len * size_of::<Particle>();
        let queue = self.device.default_queue();
        let stream = &self.stream;
        let mut values = vec![Particle { id: 1, ..Particle::default() }; len];
        let mut host = self.device.host_array(&values)?;
        let mut pageable = vec![1_u8; bytes];
        // SAFETY: it is filled before it is read. With no flags it is cached, as a host array is.
        let mut pinned = unsafe { stream.context().alloc_pinned_with_flags::<u8>(bytes, 0) }?;
        pinned.as_mut_slice()?.fill(1);
        let mut slice = stream.alloc_zeros::<u8>(bytes)?;
        for layout in [Layout::aos(), Layout::soa()] {
            let mut array = self.device.zeroed::<Particle>("particles", len)?;
            array.pin(&layout)?;
            let mut run = |name: &str, target, sides: [Contestant; 2]| {
                self.run(report, &format!("{layout}_{name}"), target, sides)
            };
            let mut own = || Ok(queue.upload(&mut array, 0, &host, ..)?);
            run("upload_vs_pinned", 0.9, [&mut own, &mut || Ok(stream.memcpy_htod(&pinned, &mut slice)?)])?;
            let mut own = || Ok(queue.download(&mut host, 0, &array, ..)?);
            run("download_vs_pinned", 0.9, [&mut own, &mut || Ok(stream.memcpy_dtoh(&slice, &mut pinned)?)])?;
            let mut own = || Ok(array.write(0, &values)?);
            run(
                "write_vs_pageable",
                1.0,
                [&mut own, &mut || Ok(stream.memcpy_htod(&pageable, &mut slice)?)],
            )?;
            let mut own = || Ok(array.read_into(0, &mut values)?);
            run("read_vs_pageable", 1.0, [&mut own, &mut || Ok(stream.memcpy_dtoh(&slice, &mut pageable)?)])?;
        }
        Ok(())
    }
}

/// A chain of launches that never changes.
struct HandMadeGraph(sys::CUgraphExec);

impl HandMadeGraph {
    fn new(function: &CudaFunction, mut number: sys::CUdeviceptr) -> Result<Self> {
        let mut addend = 1.0_f32;
        let mut parameters: [*mut c_void; 2] = [(&raw mut number).cast(), (&raw mut addend).cast()];
        let launch = sys::CUDA_KERNEL_NODE_PARAMS {
            func: function.cu_function(),
            gridDimX: 1,
            gridDimY: 1,
            gridDimZ: 1,
            blockDimX: 32,
            blockDimY: 1,
            blockDimZ: 1,
            sharedMemBytes: 0,
            kernelParams: parameters.as_mut_ptr(),
            extra: null_mut(),
            kern: null_mut(),
            ctx: null_mut(),
        };
        let mut graph = null_mut();
        let mut executable = null_mut();
        let mut last = null_mut();
        // SAFETY: the context is current, every pointer is to a live value, and these are the kernel's parameters.
        unsafe {
            sys::cuGraphCreate(&mut graph, 0).result()?;
            for index in 0..KERNELS {
                let previous = last;
                let after = if index == 0 { null() } else { &raw const previous };
                sys::cuGraphAddKernelNode_v2(&mut last, graph, after, index.min(1), &launch).result()?;
            }
            sys::cuGraphInstantiateWithFlags(&mut executable, graph, 0).result()?;
            sys::cuGraphDestroy(graph).result()?;
        }
        Ok(Self(executable))
    }

    fn launch(&self, stream: &CudaStream) -> Result<()> {
        // SAFETY: the graph and the stream are live, and one thread of each kernel writes the one element.
        Ok(unsafe { sys::cuGraphLaunch(self.0, stream.cu_stream()) }.result()?)
    }
}

impl Drop for HandMadeGraph {
    fn drop(&mut self) {
        // SAFETY: the handle is not used again.
        unsafe { sys::cuGraphExecDestroy(self.0) };
    }
}

/// Runs those of the parts `launch`, `graph` and `transfers` that are wanted.
pub fn compare(report: &mut Report) -> Result<()> {
    let device = Device::open()?;
    let stream = device.cuda_stream().context("the backend is not CUDA")?.clone();
    // SAFETY: all of cudarc's work is on this one stream, which is when an expert turns the tracking off.
    unsafe { stream.context().disable_event_tracking() };
    let race = Race { is_simulated: is_simulated(device.driver().properties()), device, stream };
    if report.wants("launch") {
        race.launches(report)?;
    }
    if report.wants("graph") {
        race.steps(report)?;
    }
    if report.wants("transfers") {
        race.transfers(report)?;
    }
    Ok(())
}
