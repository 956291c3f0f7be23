//! The exported C functions: those of the driver's API that matog and cudarc call, and the wrapper of NVRTC.
//! NVIDIA's manuals describe each, with what it needs of its pointers.

mod call;
mod control;
mod device;
mod graph;
mod memory;
mod module;
mod node;
mod nvrtc;
mod peer;
mod stream;
mod texture;
mod transfer;
