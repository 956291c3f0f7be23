//! What the instructions compute that read and write only registers.
//!
//! A function runs for all 32 lanes, whether they are active or not, so none may panic on any input.

mod bits;
mod compare;
mod convert;
mod float;
mod integer;
mod lanes;

pub use self::integer::with_carry;
use self::lanes::ternary;
pub use self::lanes::{Function, LANES, Lanes, quaternary, unary};
use crate::ptx::Opcode;
use crate::scalar::Type;

/// What an instruction with one result computes, unless it is unknown.
pub fn function(opcode: &mut Opcode) -> Option<Function> {
    let ty = opcode.take_type()?;
    match (opcode.name, ty) {
        ("mov", _) => Some(unary(|a| a)),
        ("selp", _) => Some(ternary(|a, b, condition| if condition & 1 == 1 { a } else { b })),
        ("setp", _) => compare::function(opcode, ty),
        ("cvt", _) => convert::function(opcode, ty),
        (_, Type::Float(format)) => float::function(opcode, format),
        (_, Type::Integer(integer)) => {
            bits::function(opcode, integer).or_else(|| integer::function(opcode, integer))
        }
    }
}

/// Makes the new value in memory from the old one and an instruction's operands.
pub type Update = Box<dyn Fn(u64, u64, u64) -> u64 + Send + Sync>;

/// The operation of an atomic instruction, or of a reduction across a warp.
pub fn update(opcode: &mut Opcode, ty: Type) -> Option<Update> {
    let name = opcode.take_any(&["add", "min", "max", "and", "or", "xor", "inc", "dec", "exch", "cas"])?;
    let integer = ty.storage();
    let mask = integer.mask();
    Some(match (name, ty) {
        ("add", Type::Float(format)) => {
            opcode.take("noftz");
            Box::new(move |old, b, _| float::nearest_sum(format, old, b))
        }
        (_, Type::Float(_)) => return None,
        ("add", _) => Box::new(|old, b, _| old.wrapping_add(b)),
        ("min", _) => Box::new(move |old, b, _| integer.min(old, b)),
        ("max", _) => Box::new(move |old, b, _| integer.max(old, b)),
        ("and", _) => Box::new(|old, b, _| old & b),
        ("or", _) => Box::new(|old, b, _| old | b),
        ("xor", _) => Box::new(|old, b, _| old ^ b),
        ("inc", _) => Box::new(move |old, b, _| if old >= b & mask { 0 } else { old + 1 }),
        ("dec", _) => Box::new(move |old, b, _| if old == 0 || old > b & mask { b } else { old - 1 }),
        ("exch", _) => Box::new(|_, b, _| b),
        _ => Box::new(move |old, b, c| if (old ^ b) & mask == 0 { c } else { old }),
    })
}
