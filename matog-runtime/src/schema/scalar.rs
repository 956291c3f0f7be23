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

struct Facts {
    size: usize,
    rust_name: &'static str,
    cuda_name: &'static str,
}

impl Scalar {
    /// Every scalar.
    pub const ALL: [Self; 13] = {
        use Scalar::*;
        [Bool, I8, U8, I16, U16, I32, U32, I64, U64, F32, F64, F16, Bf16]
    };

    const fn facts(self) -> Facts {
        match self {
            Self::Bool => Facts { size: 1, rust_name: "bool", cuda_name: "bool" },
            Self::I8 => Facts { size: 1, rust_name: "i8", cuda_name: "signed char" },
            Self::U8 => Facts { size: 1, rust_name: "u8", cuda_name: "unsigned char" },
            Self::I16 => Facts { size: 2, rust_name: "i16", cuda_name: "short" },
            Self::U16 => Facts { size: 2, rust_name: "u16", cuda_name: "unsigned short" },
            Self::I32 => Facts { size: 4, rust_name: "i32", cuda_name: "int" },
            Self::U32 => Facts { size: 4, rust_name: "u32", cuda_name: "unsigned" },
            Self::I64 => Facts { size: 8, rust_name: "i64", cuda_name: "long long" },
            Self::U64 => Facts { size: 8, rust_name: "u64", cuda_name: "unsigned long long" },
            Self::F32 => Facts { size: 4, rust_name: "f32", cuda_name: "float" },
            Self::F64 => Facts { size: 8, rust_name: "f64", cuda_name: "double" },
            Self::F16 => Facts { size: 2, rust_name: "f16", cuda_name: "__half" },
            Self::Bf16 => Facts { size: 2, rust_name: "bf16", cuda_name: "__nv_bfloat16" },
        }
    }

    /// The size in bytes, which is also the alignment.
    pub const fn size(self) -> usize {
        self.facts().size
    }

    pub(crate) fn rust_name(self) -> &'static str {
        self.facts().rust_name
    }

    /// The type's name in a kernel.
    pub fn cuda_name(self) -> &'static str {
        self.facts().cuda_name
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
        match self {
            Self::Bool | Self::U8 | Self::U16 | Self::U32 | Self::U64 => {
                Some(u64::from_le_bytes(word).into())
            }
            Self::I8 | Self::I16 | Self::I32 | Self::I64 => {
                // Shifting up and down again extends the sign.
                let unused_bits = 64 - 8 * self.size();
                Some(((i64::from_le_bytes(word) << unused_bits) >> unused_bits).into())
            }
            Self::F32 | Self::F64 | Self::F16 | Self::Bf16 => None,
        }
    }
}
