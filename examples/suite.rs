//! The suite's programs: each example, with its hand-written kernels.

use clap::Parser;
use matog::{Device, Layout, Source};

use crate::{bitonic, convolution, kmeans, lattice, particles, rays, thermal};

/// An example's flags, and what its hand-written kernels then take as `COUNT`.
pub type Scale = (&'static str, usize);

/// Runs an example on its input with these kernels, and checks the result if asked to.
pub type Run = Box<dyn Fn(&Device, Source, bool) -> matog::Result<()>>;

pub struct Program {
    pub name: &'static str,
    generated: &'static str,
    hand: &'static str,
    /// The hand-written records' layout.
    aos: &'static str,
    /// It has phases, or hot and cold fields.
    pub is_mixed: bool,
    pub tiny: Scale,
    pub cpu: Scale,
    pub gpu: Scale,
    pub prepare: fn(&str) -> Run,
}

/// An example's options, from its flags.
pub fn options<T: Parser>(flags: &str) -> T {
    T::parse_from([""].into_iter().chain(flags.split_whitespace()))
}

macro_rules! programs {
    ($($name:ident: $aos:literal, $is_mixed:literal, $tiny:expr, $cpu:expr, $gpu:expr;)*) => {
        pub const PROGRAMS: &[Program] = &[$(Program {
            name: stringify!($name),
            generated: include_str!(concat!(stringify!($name), "/kernels.cu")),
            hand: include_str!(concat!(stringify!($name), "/hand.cu")),
            aos: $aos,
            is_mixed: $is_mixed,
            tiny: $tiny,
            cpu: $cpu,
            gpu: $gpu,
            prepare: |flags| {
                let input = $name::input(&options(flags));
                Box::new(move |device, source, checks| {
                    let output = $name::simulate(device, source, &input)?;
                    checks.then(|| $name::check(&input, &output));
                    Ok(())
                })
            },
        }),*];
    };
}

programs! {
    particles: "aos@16", true, ("--side 9 --steps 2 --substeps 8", 729), ("", 1 << 18), ("--side 128", 1 << 21);
    lattice: "aos", false, ("--side 10 --steps 6", 1000), ("", 1 << 18), ("--side 128 --steps 20", 1 << 21);
    thermal: "aos", false, ("--side 37 --steps 3", 37 * 37), ("", 192 * 192), ("--side 4096", 1 << 24);
    bitonic: "aos", true, ("--bits 9", 1 << 9), ("", 1 << 18), ("--bits 22", 1 << 22);
    kmeans: "aos", false, ("--numbers 4096 --rounds 3", 4096), ("", 1 << 21), ("--numbers 33554432", 1 << 25);
    rays: "aos@16", true, ("--bits 9 --side 24 --frames 2", 1 << 9), ("", 1 << 18), ("--bits 21 --side 1024", 1 << 21);
    convolution: "aos", false, ("--side 36 --filters 2", 36), ("", 512), ("--side 2048", 2048);
}

/// The layouts that kernels are written by hand for, as the macros that choose them.
pub const HANDS: [&str; 3] = ["AOS", "SOA", "AOSOA"];

impl Program {
    pub fn generated(&self) -> Source {
        Source::new("kernels.cu", self.generated)
    }

    pub fn hand(&self, hand: usize, (_, count): Scale) -> Source {
        let source = Source::new("hand.cu", self.hand).header("hand.h", HAND_HEADER);
        source.define(HANDS[hand], 1).define("COUNT", count)
    }

    pub fn layout(&self, hand: usize) -> Layout {
        [self.aos, "soa", "aosoa32"][hand].parse().expect("these are layouts")
    }
}

/// The kernel of `convolution` with a tile in shared memory, as an expert would write it.
pub const TILED_CONVOLUTION: &str = include_str!("convolution/tiled.cu");

/// The header of `rays`.
pub const RAY_HEADER: &str = include_str!("rays/ray.h");

/// What the hand-written kernels share.
pub const HAND_HEADER: &str = include_str!("hand.h");
