//! A kernel as the interpreter runs it: decoded once, with every call inlined.

use std::ops::Range;

use crate::arithmetic::{Function, Update};
use crate::ptx::Space;
use crate::scalar::Integer;

/// An index into a warp's registers. Literals and special registers have one too.
pub type Register = usize;

/// A register that always holds zero.
pub const ZERO: Register = 0;

/// Each shared variable has this many addresses to itself, and starts in their middle.
pub const SHARED_SPACING: u64 = 1 << 20;

#[derive(Default)]
pub struct Program {
    pub name: String,
    pub instructions: Vec<Instruction>,
    /// The position of each label.
    pub labels: Vec<usize>,
    /// Of the diverged parts of a warp, the one at the instruction of the lowest rank runs first.
    pub ranks: Vec<usize>,
    pub registers: usize,
    pub literals: Vec<(Register, u64)>,
    pub specials: Vec<(Register, Special)>,
    /// Where each of the kernel's parameters is in their buffer.
    pub parameters: Vec<Range<usize>>,
    /// The size of each shared variable. The first is the dynamic one, whose size a launch sets.
    pub shared: Vec<usize>,
    /// A thread's local memory.
    pub local_bytes: usize,
    /// From `__launch_bounds__`.
    pub max_threads: Option<u64>,
    /// The registers that each thread of its machine code needs, if it came in a CUBIN.
    pub machine_registers: Option<u64>,
}

/// A register that tells a thread where it is. Those with a number have one for each axis.
#[derive(Clone, Copy)]
pub enum Special {
    Thread(usize),
    Threads(usize),
    Block(usize),
    Blocks(usize),
    Lane,
    LowerLanes,
    DynamicSharedBytes,
    /// Half of the address at which NVIDIA's `cooperative_groups.h` finds the grid's barrier.
    Workspace {
        shift: u32,
    },
}

pub struct Instruction {
    /// For error messages.
    pub opcode: String,
    pub guard: Option<Predicate>,
    pub operation: Operation,
}

#[derive(Clone, Copy)]
pub struct Predicate {
    pub register: Register,
    pub is_negated: bool,
}

pub enum Operation {
    /// All sources are read before any target is written.
    Assign(Vec<Assignment>),
    Access(Access),
    Texture(TextureRead),
    Collective(Collective),
    /// Goes to a label.
    Branch(usize),
    /// Goes to the label that a register picks.
    Switch(Register, Vec<usize>),
    Barrier(Barrier),
    ActiveMask(Register),
    Clock(Register),
    /// A call of `__assertfail`, or with `false` a `trap`.
    Trap {
        is_assertion: bool,
    },
    Exit,
}

pub struct Assignment {
    pub function: Function,
    pub target: Register,
    pub sources: [Register; 4],
}

pub struct Access {
    pub kind: AccessKind,
    pub space: Space,
    pub base: Register,
    pub offset: u64,
    pub element: Integer,
    /// One for each element of a vector. They are written, unless this is a store.
    pub values: Vec<Register>,
}

pub enum AccessKind {
    Load,
    Store,
    Atomic(Update, [Register; 2]),
}

pub struct TextureRead {
    pub handle: Register,
    pub coordinates: Coordinates,
    pub wants_floats: bool,
    /// One for each channel.
    pub targets: [Register; 4],
}

pub enum Coordinates {
    Index(Register),
    Position([Register; 2]),
}

/// An instruction that waits for the lanes in a mask.
pub struct Collective {
    pub kind: CollectiveKind,
    pub members: Register,
    pub target: Register,
    /// The predicate that some of them write too.
    pub flag: Register,
    pub sources: [Register; 3],
}

pub enum CollectiveKind {
    Synchronize,
    Shuffle(Shuffle),
    Vote(Vote, Predicate),
    MatchAny(Integer),
    MatchAll(Integer),
    Reduce(Update),
}

#[derive(Clone, Copy)]
pub enum Shuffle {
    Up,
    Down,
    Butterfly,
    Index,
}

#[derive(Clone, Copy)]
pub enum Vote {
    All,
    Any,
    Uniform,
    Ballot,
    Count,
}

pub struct Barrier {
    /// All threads must wait at this very instruction, as for `__syncthreads`.
    pub is_aligned: bool,
    /// What it computes across the block, from which predicate, and into which register.
    pub reduction: Option<(Vote, Predicate, Register)>,
}
