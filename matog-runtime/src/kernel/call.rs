//! A launch as data: its size and arguments, without the arrays' contents.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::Result;
use crate::file::Digest;
use crate::layout::{Layout, Mapping};
use crate::schema::Schema;

/// One launch.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Call {
    /// The threads asked for along x, y and z, as far as they were given.
    pub size: Vec<usize>,
    /// The distinct arrays, in the order of their first use.
    pub arrays: Vec<ArrayShape>,
    /// The arguments.
    pub operands: Vec<Operand>,
}

/// An array that a launch uses.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ArrayShape {
    /// Its element type.
    pub schema: Arc<Schema>,
    /// Its extents.
    pub extents: Vec<usize>,
    /// It was passed as `&mut`.
    pub writable: bool,
}

impl ArrayShape {
    /// The number of elements.
    pub fn elements(&self) -> usize {
        self.extents.iter().product()
    }
}

/// One argument.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Operand {
    /// An index into [`Call::arrays`].
    Array(usize),
    /// A value, as the bytes of its C++ type.
    Value(Arc<Schema>, Vec<u8>),
}

impl Call {
    pub(crate) fn schema<'a>(&'a self, operand: &'a Operand) -> &'a Schema {
        match operand {
            Operand::Array(array) => &self.arrays[*array].schema,
            Operand::Value(schema, _) => schema,
        }
    }

    /// Each argument's type, and for an array its index, rank and access.
    fn kinds(&self) -> impl Iterator<Item = (Digest, Option<(usize, usize, bool)>)> {
        self.operands.iter().map(|operand| match operand {
            Operand::Array(i) => {
                let array = &self.arrays[*i];
                (array.schema.id, Some((*i, array.extents.len(), array.writable)))
            }
            Operand::Value(schema, _) => (schema.id, None),
        })
    }

    /// Applies one layout to each distinct array.
    pub fn mappings(&self, layouts: &[Layout]) -> Result<Vec<Mapping>> {
        let apply =
            |(array, layout): (&ArrayShape, _)| Mapping::new(&array.schema, array.extents.len(), layout);
        self.arrays.iter().zip(layouts).map(apply).collect()
    }

    /// Whether the two differ at most in sizes and values.
    pub(crate) fn has_types_of(&self, other: &Self) -> bool {
        self.size.len() == other.size.len() && self.kinds().eq(other.kinds())
    }

    /// Identifies a kernel together with the types that it is launched with.
    pub fn signature(&self, kernel: Digest) -> Digest {
        Digest::of(&(kernel, self.size.len(), self.kinds().collect::<Vec<_>>()))
    }

    /// The binary logarithms of the number of threads and of each array's length. Distances between
    /// these are ratios of sizes.
    pub fn scale(&self) -> impl Iterator<Item = f64> {
        let threads = self.size.iter().map(|&n| n as f64).product();
        let lengths = self.arrays.iter().map(|array| array.elements() as f64);
        std::iter::once(threads).chain(lengths).map(|size| size.max(1.0).log2())
    }
}
