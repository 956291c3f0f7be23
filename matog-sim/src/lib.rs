//! A simulated GPU, for tests only: one shared library that stands in for NVIDIA's driver and wraps NVRTC.
//! It interprets the PTX that the real NVRTC emits. `docs/development.md` says what it proves.
//!
//! A module imports only from the lines below its own:
//!
//! ```text
//! api                       the exported C functions
//! driver                    all GPUs, with their contexts and what those share
//! context                   a GPU's modules, streams and graphs, and what a call can do with them
//! graph, stream, queue      nodes and their updates | the order within streams | running work late
//! work, function, module    what an operation does | the limits of a launch | loading an image
//! decode, execute           PTX to a program | running a program
//! program                   a kernel as the interpreter runs it
//! arithmetic, pinned        what an instruction computes | the host's pinned memory
//! memory, peer, notes       device memory | access between GPUs | the PTX of each CUBIN
//! texture, race, log        what a read of a texture gives | unordered accesses | the log for tests
//! machine, clock, handles   the cards and driver that it poses as | happens-before | objects by their handles
//! ptx, injection            syntax | the failures that a test asks for
//! scalar                    types
//! rounding, cubin           IEEE 754 arithmetic | the ELF container
//! error
//! ```

mod api;
mod arithmetic;
mod clock;
mod context;
mod cubin;
mod decode;
mod driver;
mod error;
mod execute;
mod function;
mod graph;
mod handles;
mod injection;
mod log;
mod machine;
mod memory;
mod module;
mod notes;
mod peer;
mod pinned;
mod program;
mod ptx;
mod queue;
mod race;
mod rounding;
mod scalar;
mod stream;
mod texture;
mod work;
