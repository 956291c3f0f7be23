//! PTX's scalar types. A register holds 64 bits, and each instruction ignores those above its type's width.

use crate::rounding::Format;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Integer {
    pub bits: u32,
    pub is_signed: bool,
}

impl Integer {
    pub fn mask(self) -> u64 {
        u64::MAX >> (64 - self.bits)
    }

    /// A number whose unsigned order is the order of this type.
    pub fn key(self, register: u64) -> u64 {
        (register & self.mask()) ^ self.sign_bit()
    }

    /// Extends the value to 64 bits, with its sign if it has one.
    pub fn extend(self, register: u64) -> u64 {
        self.key(register).wrapping_sub(self.sign_bit())
    }

    pub fn value(self, register: u64) -> i128 {
        i128::from(self.key(register)) - i128::from(self.sign_bit())
    }

    /// The nearest value that this type holds.
    pub fn saturate(self, value: i128) -> u64 {
        let least = -i128::from(self.sign_bit());
        value.clamp(least, least + i128::from(self.mask())) as u64
    }

    pub fn min(self, a: u64, b: u64) -> u64 {
        if self.key(a) < self.key(b) { a } else { b }
    }

    pub fn max(self, a: u64, b: u64) -> u64 {
        if self.key(a) > self.key(b) { a } else { b }
    }

    fn sign_bit(self) -> u64 {
        u64::from(self.is_signed) << (self.bits - 1)
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Type {
    /// A predicate has one bit, and the untyped `b8` to `b64` count as unsigned.
    Integer(Integer),
    Float(Format),
}

impl Type {
    /// The type of this name, such as `s32`.
    pub fn named(name: &str) -> Option<Self> {
        Some(match name {
            "pred" => Self::Integer(Integer { bits: 1, is_signed: false }),
            "bf16" => Self::Float(Format::BF16),
            "f16" => Self::Float(Format::F16),
            "f32" => Self::Float(Format::F32),
            "f64" => Self::Float(Format::F64),
            _ => {
                let bits = name.strip_prefix(['b', 's', 'u'])?.parse().ok();
                let bits = bits.filter(|bits| [8, 16, 32, 64].contains(bits))?;
                Self::Integer(Integer { bits, is_signed: name.starts_with('s') })
            }
        })
    }

    /// The integer type that moves a value of this type between registers and memory.
    pub fn storage(self) -> Integer {
        match self {
            Self::Integer(integer) => integer,
            Self::Float(format) => Integer { bits: format.bits(), is_signed: false },
        }
    }

    pub fn bytes(self) -> usize {
        self.storage().bits.div_ceil(8) as usize
    }
}
