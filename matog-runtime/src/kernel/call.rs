//! A launch as data: its size and arguments, without the arrays' contents.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use crate::Result;
use crate::file::Digest;
use crate::layout::{Layout, MAX_RANK, Mapping};
use crate::plan::Size;
use crate::schema::Schema;

/// A value for each distinct array of a launch. Up to this many, a launch allocates nothing.
pub type PerArray<T> = SmallVec<[T; 16]>;

/// One launch.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Call {
    /// The threads asked for along x, y and z, as far as they were given.
    pub size: SmallVec<[usize; 3]>,
    /// The distinct arrays, in the order of their first use.
    pub arrays: PerArray<ArrayShape>,
    /// The arguments.
    pub operands: SmallVec<[Operand; 24]>,
}

/// An array that a launch uses.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ArrayShape {
    /// Its element type.
    pub schema: Arc<Schema>,
    /// Its extents.
    pub extents: SmallVec<[usize; MAX_RANK]>,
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
    Value(Arc<Schema>, SmallVec<[u8; 64]>),
}

impl Call {
    /// A launch whose arguments are these distinct arrays.
    pub fn on_arrays(size: &[usize], arrays: impl IntoIterator<Item = ArrayShape>) -> Self {
        let arrays = PerArray::from_iter(arrays);
        Self { size: size.into(), operands: (0..arrays.len()).map(Operand::Array).collect(), arrays }
    }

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

    /// How large it is.
    pub fn measure(&self) -> Size {
        Size {
            threads: self
                .size
                .iter()
                .fold(1, |product: u64, &threads| product.saturating_mul(threads as u64)),
            elements: self
                .arrays
                .iter()
                .fold(0, |sum: u64, array| sum.saturating_add(array.elements() as u64)),
        }
    }
}
