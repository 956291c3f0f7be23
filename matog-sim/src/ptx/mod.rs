//! PTX as a syntax tree. Nothing here knows what an instruction does.

mod opcode;
mod parser;
mod tokens;

pub use self::opcode::Opcode;
pub use self::parser::parse;

#[derive(Default)]
pub struct Module<'a> {
    /// The version of the instruction set, such as (9, 0).
    pub version: (u32, u32),
    /// The compute capability, such as 90.
    pub target: u32,
    pub variables: Vec<Variable<'a>>,
    /// Those that have a body.
    pub functions: Vec<Function<'a>>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Space {
    Generic,
    Global,
    Constant,
    Shared,
    Local,
    Parameter,
}

impl Space {
    pub fn named(name: &str) -> Option<Self> {
        Some(match name {
            "global" => Self::Global,
            "const" => Self::Constant,
            "shared" | "shared::cta" => Self::Shared,
            "local" => Self::Local,
            "param" | "param::entry" | "param::func" => Self::Parameter,
            _ => return None,
        })
    }
}

pub struct Variable<'a> {
    pub space: Space,
    pub name: &'a str,
    pub alignment: usize,
    pub element_bytes: usize,
    /// Zero for an array with no size.
    pub bytes: usize,
    pub initial: Vec<Operand<'a>>,
}

#[derive(Default)]
pub struct Function<'a> {
    pub name: &'a str,
    pub is_entry: bool,
    pub results: Vec<Variable<'a>>,
    pub parameters: Vec<Variable<'a>>,
    /// From `__launch_bounds__`.
    pub max_threads: Option<u64>,
    pub body: Vec<Statement<'a>>,
}

pub enum Statement<'a> {
    Block(Vec<Statement<'a>>),
    Label(&'a str),
    /// The name and the labels of a jump table.
    Targets(&'a str, Vec<Operand<'a>>),
    Registers(Vec<String>),
    Variable(Variable<'a>),
    Instruction(Instruction<'a>),
}

pub struct Instruction<'a> {
    pub guard: Option<Operand<'a>>,
    /// With its modifiers, such as `ld.global.f32`.
    pub opcode: &'a str,
    pub operands: Vec<Operand<'a>>,
}

#[derive(Debug)]
pub enum Operand<'a> {
    /// A register, a variable, a label or a function.
    Name(&'a str),
    /// An integer, or the bits of a float.
    Number(u64),
    /// `!p`
    Not(&'a str),
    /// `name+offset`
    Sum(&'a str, u64),
    /// `[a]`
    Address(Box<Operand<'a>>),
    /// `{a, b}`, `(a, b)` or `a|b`
    List(Vec<Operand<'a>>),
}

impl Operand<'_> {
    /// The members of a list, or else the operand itself.
    pub fn members(&self) -> &[Self] {
        match self {
            Self::List(members) => members,
            single => std::slice::from_ref(single),
        }
    }
}
