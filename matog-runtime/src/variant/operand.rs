//! One argument of a launch, as data.

use std::borrow::Cow;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use super::texture::Sampling;
use crate::schema::Schema;

/// What a kernel may do with an argument.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Access {
    /// Read it.
    Read,
    /// Read it, through a pointer that may lack `const`.
    NonConst,
    /// Read and write it.
    Write,
}

/// How an argument shows its array.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Window {
    /// The start and the end, unless it is the whole array.
    pub(crate) range: Option<[usize; 2]>,
    pub(crate) access: Access,
}

impl Window {
    pub(super) fn whole(writable: bool) -> Self {
        Self { range: None, access: if writable { Access::Write } else { Access::Read } }
    }

    /// All of it that the code depends on.
    pub(super) fn kind(self) -> (bool, Access) {
        (self.range.is_some(), self.access)
    }

    /// Whether it shows all of an array, with all the access that the launch has to it.
    pub(crate) fn is_plain(self, is_writable: bool) -> bool {
        self.kind() == Self::whole(is_writable).kind()
    }
}

/// One argument.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Operand {
    /// An index into the call's distinct arrays.
    Array(usize, Window),
    /// A value, as the bytes of its C++ type.
    Value(Arc<Schema>, SmallVec<[u8; 64]>),
    /// A null pointer in place of an array of this type.
    Null(Arc<Schema>, Access),
    /// A struct whose fields are arguments themselves.
    Struct(Vec<(Cow<'static, str>, Operand)>),
    /// A texture over one of the call's distinct arrays.
    Texture(usize, Sampling),
    /// A surface over one of them.
    Surface(usize),
}

impl Operand {
    /// Visits it, or for a struct each of its fields, in the order in which an entry takes them.
    #[inline]
    pub(crate) fn for_each_part<'a>(&'a self, visit: &mut impl FnMut(&'a Self)) {
        match self {
            Self::Struct(fields) => fields.iter().for_each(|(_, field)| field.for_each_part(visit)),
            _ => visit(self),
        }
    }

    /// Lets each array that is only read bind to a pointer that lacks `const`.
    pub(crate) fn allow_non_const(&mut self) {
        match self {
            Self::Array(_, Window { access, .. }) | Self::Null(_, access) if *access == Access::Read => {
                *access = Access::NonConst;
            }
            Self::Struct(fields) => fields.iter_mut().for_each(|(_, field)| field.allow_non_const()),
            _ => {}
        }
    }

    /// Whether it, or for a struct one of its fields, passes a test.
    pub(super) fn has_part(&self, test: &impl Fn(&Self) -> bool) -> bool {
        match self {
            Self::Struct(fields) => fields.iter().any(|(_, field)| field.has_part(test)),
            _ => test(self),
        }
    }

    /// Whether it is, or holds, this distinct array.
    pub(crate) fn has_array(&self, array: usize) -> bool {
        self.has_part(&|part| matches!(part, Self::Array(own, _) | Self::Texture(own, _) | Self::Surface(own) if *own == array))
    }

    /// Whether it gives the kernel this distinct array itself, and not a handle for it.
    pub(crate) fn addresses(&self, array: usize) -> bool {
        self.has_part(&|part| matches!(part, Self::Array(own, _) if *own == array))
    }

    /// Whether it is a texture or a surface.
    pub(crate) fn is_handle(&self) -> bool {
        matches!(self, Self::Texture(..) | Self::Surface(_))
    }

    /// The fields that lead to a distinct array, as in `.grid.energy`.
    pub(crate) fn path_to(&self, array: usize) -> String {
        let Self::Struct(fields) = self else { return String::new() };
        let field = fields.iter().find(|(_, field)| field.has_array(array));
        field.map_or(String::new(), |(name, field)| format!(".{name}{}", field.path_to(array)))
    }

    /// Whether the two differ at most in sizes and values, given arrays of the same types.
    #[inline]
    pub(super) fn has_type_of(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Array(a, first), Self::Array(b, second)) => a == b && first.kind() == second.kind(),
            (Self::Value(a, _), Self::Value(b, _)) => a.id == b.id,
            (Self::Null(a, first), Self::Null(b, second)) => a.id == b.id && first == second,
            (Self::Struct(a), Self::Struct(b)) => {
                a.len() == b.len() && a.iter().zip(b).all(|(a, b)| a.0 == b.0 && a.1.has_type_of(&b.1))
            }
            (Self::Texture(a, first), Self::Texture(b, second)) => a == b && first == second,
            (Self::Surface(a), Self::Surface(b)) => a == b,
            _ => false,
        }
    }
}
