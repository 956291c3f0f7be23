//! An auto-tuner for the data layout of GPU arrays.
//!
//! Derive [`GpuArray`] for a struct and write each CUDA kernel once. matog generates the accessors for
//! every layout, and with a plan from `matog profile` it swaps layouts while the program runs.
//!
//! ```
//! use matog::{Device, GpuArray, Source};
//!
//! #[derive(GpuArray, Clone, Copy)]
//! struct Particle { pos: [f32; 3], vel: [f32; 3], mass: f32, id: u32 }
//!
//! let source = Source::new("drift.cu", r#"
//!     __global__ void drift(matog::Array<Particle> auto p, float dt) {
//!         auto i = matog::index();
//!         if (i >= p.size()) return;
//!         for (int d = 0; d < 3; ++d) p[i].pos[d] += p[i].vel[d] * dt;
//!     }
//! "#);
//! let start = vec![Particle { pos: [0.0; 3], vel: [1.0; 3], mass: 1.0, id: 0 }; 1000];
//!
//! let device = Device::open()?;
//! let mut particles = device.array("particles", &start)?;
//! let drift = device.kernel(&source, "drift").build()?;
//! unsafe { drift.launch(start.len(), (&mut particles, 0.5_f32)) }?;
//! assert_eq!(particles.to_vec()?[0].pos, [0.5; 3]);
//! # Ok::<(), matog::Error>(())
//! ```

pub use matog_macros::{Arguments, GpuArray};
pub use matog_runtime::{
    __derive, Adapt, AddressMode, Arguments, Array, Backend, Decision, Device, DeviceBuilder,
    DeviceProperties, Dimensions, Error, ErrorKind, Filter, GpuArray, Graph, HostArray, Kernel,
    KernelBuilder, LaunchSize, Layout, NonConst, Queue, Reason, Region, Result, Slice, SliceMut, Source,
    Stats, Surface, Texture, cuda, source,
};
