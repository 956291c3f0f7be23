//! A launch as data: its size and arguments, without the arrays' contents.

use std::sync::Arc;

use smallvec::SmallVec;

use super::operand::{Access, Operand, Window};
use super::size::Size;
use super::texture::check_extents;
use crate::Result;
use crate::file::{Digest, named_entries};
use crate::layout::{Layout, MAX_RANK, Mapping};
use crate::schema::Schema;

/// A value for each distinct array of a launch. Up to this many, a launch allocates nothing.
pub type PerArray<T> = SmallVec<[T; 16]>;

/// One launch.
#[derive(Clone, Debug, Default)]
pub struct Call {
    /// The threads asked for along x, y and z, as far as they were given.
    pub size: SmallVec<[usize; 3]>,
    /// The distinct arrays, in the order of their first use, and then the values of `symbols`.
    pub arrays: PerArray<ArrayShape>,
    /// The source's variables that have values.
    pub symbols: SmallVec<[Arc<str>; 8]>,
    /// The arguments.
    pub operands: SmallVec<[Operand; 24]>,
    /// In a capture, a bit for each scalar argument that had one value in all launches of each of the kernel's sites.
    pub repeating: u64,
}
named_entries!(Call, required: [size], defaulted: [arrays, symbols, operands, repeating]);

/// An array that a launch uses.
#[derive(Clone, Debug)]
pub struct ArrayShape {
    /// Its element type.
    pub schema: Arc<Schema>,
    /// Its extents.
    pub extents: SmallVec<[usize; MAX_RANK]>,
    /// The elements that there is room for beyond its length.
    pub spare: usize,
    /// The kernel may write it.
    pub writable: bool,
}
named_entries!(ArrayShape, required: [schema, extents], defaulted: [spare, writable]);

impl ArrayShape {
    /// One with no room to spare.
    pub fn new(schema: Arc<Schema>, extents: &[usize], writable: bool) -> Self {
        Self { schema, extents: extents.into(), spare: 0, writable }
    }

    /// Its extents with the room to spare, all of which is converted and captured.
    pub fn allocated(&self) -> SmallVec<[usize; MAX_RANK]> {
        let mut extents = self.extents.clone();
        if let Some(outermost) = extents.first_mut() {
            *outermost = outermost.saturating_add(self.spare);
        }
        extents
    }

    /// The number of elements.
    pub fn elements(&self) -> usize {
        self.extents.iter().product()
    }
}

type ArrayKind = (usize, usize, (bool, Access));

impl Call {
    /// A launch whose arguments are these distinct arrays.
    pub fn on_arrays(size: &[usize], arrays: impl IntoIterator<Item = ArrayShape>) -> Self {
        let arrays = PerArray::from_iter(arrays);
        let operands =
            arrays.iter().enumerate().map(|(i, array)| Operand::Array(i, Window::whole(array.writable)));
        Self { size: size.into(), operands: operands.collect(), arrays, ..Self::default() }
    }

    /// The element type and rank of each distinct array.
    pub fn families(&self) -> Vec<(Digest, usize)> {
        self.arrays.iter().map(|array| (array.schema.id, array.extents.len())).collect()
    }

    /// The number of distinct arrays that are arguments.
    pub fn passed(&self) -> usize {
        self.arrays.len() - self.symbols.len()
    }

    /// The positions of the arguments that are, or hold, this distinct array.
    pub(crate) fn positions(&self, array: usize) -> impl Iterator<Item = usize> {
        (0..self.operands.len()).filter(move |&at| self.operands[at].has_array(array))
    }

    /// Visits each argument, and each field of a struct of arguments, in the order in which an entry takes them.
    #[inline]
    pub(crate) fn for_each_part<'a>(&'a self, mut visit: impl FnMut(&'a Operand)) {
        for operand in &self.operands {
            operand.for_each_part(&mut visit);
        }
    }

    /// Whether an argument, or a field of a struct of arguments, passes a test.
    pub(crate) fn has_part(&self, test: impl Fn(&Operand) -> bool) -> bool {
        self.operands.iter().any(|operand| operand.has_part(&test))
    }

    /// The type of a value or of an array's elements. A struct of arguments has none.
    pub(crate) fn schema<'a>(&'a self, operand: &'a Operand) -> Option<&'a Schema> {
        match operand {
            Operand::Array(array, _) | Operand::Texture(array, _) | Operand::Surface(array) => {
                Some(&self.arrays[*array].schema)
            }
            Operand::Value(schema, _) | Operand::Null(schema, _) => Some(schema),
            Operand::Struct(_) => None,
        }
    }

    /// An argument's type, and for an array its index, rank and window.
    fn kind(&self, operand: &Operand) -> (Digest, Option<ArrayKind>) {
        match operand {
            Operand::Array(i, window) => {
                let array = &self.arrays[*i];
                (array.schema.id, Some((*i, array.extents.len(), window.kind())))
            }
            Operand::Value(schema, _) => (schema.id, None),
            Operand::Null(schema, access) => (Digest::of(&("null", schema.id, access)), None),
            Operand::Struct(fields) => {
                let kinds = Vec::from_iter(fields.iter().map(|(name, field)| (name, self.kind(field))));
                (Digest::of(&("struct", kinds)), None)
            }
            Operand::Texture(i, sampling) => {
                let array = &self.arrays[*i];
                (Digest::of(&("texture", array.schema.id, i, array.extents.len(), sampling)), None)
            }
            Operand::Surface(i) => {
                let array = &self.arrays[*i];
                (Digest::of(&("surface", array.schema.id, i, array.extents.len())), None)
            }
        }
    }

    /// Applies one layout to each distinct array.
    pub fn mappings(&self, layouts: &[Layout]) -> Result<Vec<Mapping>> {
        let apply =
            |(array, layout): (&ArrayShape, _)| Mapping::new(&array.schema, array.extents.len(), layout);
        self.arrays.iter().zip(layouts).map(apply).collect()
    }

    /// Whether the two differ at most in sizes and values.
    pub(crate) fn has_types_of(&self, other: &Self) -> bool {
        let are_alike = |(a, b): (&ArrayShape, &ArrayShape)| {
            a.schema.id == b.schema.id && a.extents.len() == b.extents.len()
        };
        self.size.len() == other.size.len()
            && self.symbols == other.symbols
            && self.operands.len() == other.operands.len()
            && self.operands.iter().zip(&other.operands).all(|(a, b)| a.has_type_of(b))
            && self.arrays.iter().zip(&other.arrays).all(are_alike)
    }

    /// Identifies a kernel together with the types that it is launched with.
    pub fn signature(&self, kernel: Digest) -> Digest {
        let arguments = self.operands.iter().map(|operand| self.kind(operand));
        let variables = self.arrays[self.passed()..].iter().map(|array| (array.schema.id, None));
        Digest::of(&(kernel, self.size.len(), &self.symbols, Vec::from_iter(arguments.chain(variables))))
    }

    /// Whether every index and range is in bounds, and every array has a size.
    pub(crate) fn is_sound(&self) -> bool {
        let Some(passed) = self.arrays.len().checked_sub(self.symbols.len()) else { return false };
        let operand = |operand: &Operand| match operand {
            Operand::Array(array, window) => self.arrays[..passed].get(*array).is_some_and(|array| {
                window.range.is_none_or(|[start, end]| start <= end && array.extents[..] >= [end][..])
            }),
            Operand::Value(schema, bytes) => bytes.len() == schema.ty.c_layout().0,
            Operand::Texture(array, sampling) => self.arrays[..passed]
                .get(*array)
                .is_some_and(|array| sampling.check(&array.schema, &array.extents).is_ok()),
            Operand::Surface(array) => self.arrays[..passed]
                .get(*array)
                .is_some_and(|array| array.writable && check_extents(&array.extents).is_ok()),
            Operand::Null(..) | Operand::Struct(_) => true,
        };
        let mut are_operands_sound = true;
        self.for_each_part(|part| are_operands_sound &= operand(part));
        let sized = |array: &ArrayShape| {
            let mapping = Mapping::new(&array.schema, array.extents.len(), &Layout::aos());
            mapping.and_then(|mapping| mapping.geometry(&array.allocated())).is_ok()
        };
        (1..=3).contains(&self.size.len())
            && are_operands_sound
            && self.arrays.iter().all(sized)
            && (0..passed).all(|array| self.positions(array).next().is_some())
    }

    /// How large it is.
    pub fn measure(&self) -> Size {
        let threads = self.size.iter().map(|&threads| threads as u64).fold(1, u64::saturating_mul);
        let elements = self.arrays.iter().map(|array| array.elements() as u64).fold(0, u64::saturating_add);
        Size { threads, elements }
    }
}
