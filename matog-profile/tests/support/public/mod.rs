//! Host code for six public CUDA programs, whose files are read where they lie. Each checks its result against a
//! reference in Rust.

mod bfs;
mod lava_md;
mod nn;
mod particles;
mod port;
mod srad;
mod streamcluster;

use matog::{Device, Source};

pub use self::port::Port;

pub struct Program {
    pub name: &'static str,
    pub port: Port,
    pub run: fn(&Device, &Source) -> matog::Result<()>,
}

pub const PROGRAMS: [Program; 6] = [
    Program { name: "lavaMD", port: lava_md::PORT, run: lava_md::run },
    Program { name: "nn", port: nn::PORT, run: nn::run },
    Program { name: "streamcluster", port: streamcluster::PORT, run: streamcluster::run },
    Program { name: "srad_v1", port: srad::PORT, run: srad::run },
    Program { name: "bfs", port: bfs::PORT, run: bfs::run },
    Program { name: "particles", port: particles::PORT, run: particles::run },
];
