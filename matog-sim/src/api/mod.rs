//! The exported C functions: those of the driver's API that matog and cudarc call, and the wrapper of NVRTC.
//! NVIDIA's manuals describe each, with what it needs of its pointers.

mod call;
mod device;
mod memory;
mod module;
mod nvrtc;
mod stream;
mod texture;
