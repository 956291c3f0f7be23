//! What the warps of a running block have in common.

use crate::error::Error;
use crate::memory::Memory;
use crate::program::Program;

#[derive(Clone, Copy)]
pub struct Shape {
    pub blocks: [u32; 3],
    pub threads: [u32; 3],
    /// A block's dynamic shared memory.
    pub shared_bytes: u32,
    /// All blocks run at once.
    pub is_cooperative: bool,
}

#[derive(Clone, Copy, Default)]
pub struct Counts {
    /// Each counts once for a warp, however many of its lanes take part.
    pub instructions: u64,
    /// The distinct 32-byte sectors of global and constant memory in each request of a warp, summed.
    pub sectors: u64,
}

impl Counts {
    /// What events report, as if in nanoseconds. The weights are arbitrary, and model no GPU.
    pub fn cost(self) -> u64 {
        1000 + 10 * self.instructions + 20 * self.sectors
    }

    /// Adds a line to the file that `MATOG_SIM_COUNTS` names, if any.
    pub fn log(self) -> std::io::Result<()> {
        use std::io::Write;
        let Some(path) = std::env::var_os("MATOG_SIM_COUNTS") else { return Ok(()) };
        let mut file = std::fs::File::options().create(true).append(true).open(path)?;
        writeln!(file, "{} {}", self.instructions, self.sectors)
    }
}

pub struct State<'a> {
    pub program: &'a Program,
    pub shape: Shape,
    pub block: [u32; 3],
    pub parameters: Vec<u8>,
    /// The bytes of each shared variable.
    pub shared: Vec<Vec<u8>>,
    pub memory: &'a mut Memory,
    pub counts: Counts,
    /// The count of instructions at which the running warp lets others run.
    pub end_of_turn: u64,
    /// The address of the driver's memory for a cooperative launch, or else zero.
    pub workspace: u64,
}

impl State<'_> {
    /// Says that an error happened in the running block.
    pub fn locate(&self, error: Error) -> Error {
        error.within(format_args!("kernel `{}`, block {:?}", self.program.name, self.block))
    }
}

pub fn volume(extents: [u32; 3]) -> u64 {
    extents.into_iter().map(u64::from).product()
}

/// The coordinates of the point with this number, where x varies fastest.
pub fn coordinates(number: u64, extents: [u32; 3]) -> [u32; 3] {
    let [width, height, _] = extents.map(u64::from);
    [number % width, number / width % height, number / width / height].map(|coordinate| coordinate as u32)
}
