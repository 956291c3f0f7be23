//! Host code for six public CUDA programs, whose files are read where they lie. At the smallest scale, each checks
//! its result against a reference in Rust.

mod bfs;
mod lava_md;
mod nn;
mod particles;
mod port;
mod setup;
mod srad;
mod streamcluster;

use matog::{Device, Source};

pub use self::port::Port;
pub use self::setup::{Scale, Setup};

pub struct Program {
    pub name: &'static str,
    pub port: Port,
    /// Returns a hash of the result's bits.
    pub run: fn(&Device, &Source, Setup) -> matog::Result<u64>,
}

pub const PROGRAMS: [Program; 6] = [
    Program { name: "lavaMD", port: lava_md::PORT, run: lava_md::run },
    Program { name: "nn", port: nn::PORT, run: nn::run },
    Program { name: "streamcluster", port: streamcluster::PORT, run: streamcluster::run },
    Program { name: "srad_v1", port: srad::PORT, run: srad::run },
    Program { name: "bfs", port: bfs::PORT, run: bfs::run },
    Program { name: "particles", port: particles::PORT, run: particles::run },
];
