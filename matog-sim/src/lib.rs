//! A simulated GPU, for tests only: one shared library that stands in for NVIDIA's driver and wraps NVRTC.
//! It interprets the PTX that the real NVRTC emits. `docs/development.md` says what it proves.
//!
//! A module imports only from the lines below its own:
//!
//! ```text
//! api                       the exported C functions
//! context                   a GPU's memory, modules and streams behind their handles
//! module, queue             loading an image | work that runs late
//! decode, execute           PTX to a program | running a program
//! program                   a kernel as the interpreter runs it
//! arithmetic, machine       what an instruction computes | the card and driver that it poses as
//! ptx, memory, notes        syntax | allocations | the PTX of each CUBIN
//! texture                   what a read of a texture gives
//! scalar, rounding, cubin   types | IEEE 754 arithmetic | the ELF container
//! error
//! ```

mod api;
mod arithmetic;
mod context;
mod cubin;
mod decode;
mod error;
mod execute;
mod machine;
mod memory;
mod module;
mod notes;
mod program;
mod ptx;
mod queue;
mod rounding;
mod scalar;
mod texture;
