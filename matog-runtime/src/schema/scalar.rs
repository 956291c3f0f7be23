//! The types that a leaf can have.

use serde::{Deserialize, Serialize};

/// The type of a leaf.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[expect(missing_docs, reason = "each variant is the Rust type of that name")]
pub enum Scalar {
    Bool,
    I8,
    U8,
    I16,
    U16,
    I32,
    U32,
    I64,
    U64,
    F32,
    F64,
    F16,
    Bf16,
}

impl Scalar {
    /// Every scalar.
    pub const ALL: [Self; 13] = {
        use Scalar::*;
        [Bool, I8, U8, I16, U16, I32, U32, I64, U64, F32, F64, F16, Bf16]
    };

    const fn facts(self) -> (usize, &'static str, &'static str) {
        match self {
            Self::Bool => (1, "bool", "bool"),
            Self::I8 => (1, "i8", "signed char"),
            Self::U8 => (1, "u8", "unsigned char"),
            Self::I16 => (2, "i16", "short"),
            Self::U16 => (2, "u16", "unsigned short"),
            Self::I32 => (4, "i32", "int"),
            Self::U32 => (4, "u32", "unsigned"),
            Self::I64 => (8, "i64", "long long"),
            Self::U64 => (8, "u64", "unsigned long long"),
            Self::F32 => (4, "f32", "float"),
            Self::F64 => (8, "f64", "double"),
            Self::F16 => (2, "f16", "__half"),
            Self::Bf16 => (2, "bf16", "__nv_bfloat16"),
        }
    }

    /// The size in bytes, which is also the alignment.
    pub const fn size(self) -> usize {
        self.facts().0
    }

    pub(crate) fn rust_name(self) -> &'static str {
        self.facts().1
    }

    /// The type's name in a kernel.
    pub fn cuda_name(self) -> &'static str {
        self.facts().2
    }

    /// The value of these bytes, unless this is a 16-bit float.
    pub(crate) fn number(self, bytes: &[u8]) -> Option<f64> {
        match self {
            Self::F32 => Some(f32::from_ne_bytes(*bytes.first_chunk()?).into()),
            Self::F64 => Some(f64::from_ne_bytes(*bytes.first_chunk()?)),
            _ => Some(self.integer(bytes)? as f64),
        }
    }

    /// The value of these bytes, if this is an integer or a `bool`.
    pub fn integer(self, bytes: &[u8]) -> Option<i128> {
        let mut word = [0; 8];
        word[..self.size()].copy_from_slice(&bytes[..self.size()]);
        let unused = 64 - 8 * self.size();
        match self {
            Self::Bool | Self::U8 | Self::U16 | Self::U32 | Self::U64 => {
                Some(u64::from_le_bytes(word).into())
            }
            Self::I8 | Self::I16 | Self::I32 | Self::I64 => {
                Some((i64::from_le_bytes(word) << unused >> unused).into())
            }
            Self::F32 | Self::F64 | Self::F16 | Self::Bf16 => None,
        }
    }
}
