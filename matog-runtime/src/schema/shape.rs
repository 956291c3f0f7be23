//! A Rust type as a constant: what the derive emits.

use super::Scalar;

/// A type whose values can be the elements of an [`Array`](crate::Array), or be passed to a kernel.
///
/// It is implemented for integers of 8 to 64 bits, floats, `bool` and fixed arrays. For a struct,
/// derive it:
///
/// ```
/// #[derive(matog::GpuArray, Clone, Copy)]
/// struct Particle { pos: [f32; 3], mass: f32, alive: bool }
/// ```
///
/// # Safety
///
/// Only the derive may implement this trait. The hidden shape must list every field at its true
/// offset, and any values of those fields must make a valid `Self`.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be stored in a GPU array",
    label = "unsupported type",
    note = "a field is an integer of 8 to 64 bits, a float, a `bool`, a fixed array of these, or \
            a struct that derives `GpuArray`"
)]
pub unsafe trait GpuArray: Sized {
    #[doc(hidden)]
    const SHAPE: &'static Shape;
}

/// A type, with the offsets that the Rust compiler chose.
#[expect(missing_docs, reason = "the fields are named for what they hold")]
pub enum Shape {
    /// A number or a `bool`.
    Scalar(Scalar),
    /// `[element; len]`.
    Array { element: &'static Shape, len: usize },
    /// A derived struct. A field is its name, its offset and its shape.
    Struct {
        name: &'static str,
        size: usize,
        arguments: &'static [ShapeArgument],
        fields: &'static [(&'static str, usize, &'static Shape)],
    },
}

/// An argument of a generic struct.
pub enum ShapeArgument {
    /// A type argument.
    Type(&'static Shape),
    /// A const argument.
    Const(i64),
}

impl Shape {
    pub(crate) fn size(&self) -> usize {
        match self {
            Self::Scalar(scalar) => scalar.size(),
            Self::Array { element, len } => element.size() * len,
            Self::Struct { size, .. } => *size,
        }
    }

    /// Appends the offset of each leaf, in the schema's order.
    pub(crate) fn offsets(&self, start: usize, out: &mut Vec<usize>) {
        match self {
            Self::Scalar(_) => out.push(start),
            Self::Array { element, len } => {
                for index in 0..*len {
                    element.offsets(start + index * element.size(), out);
                }
            }
            Self::Struct { fields, .. } => {
                for (_, offset, shape) in *fields {
                    shape.offsets(start + offset, out);
                }
            }
        }
    }
}

macro_rules! scalars {
    ($($rust:ty => $scalar:ident),*) => {$(
        // SAFETY: the type is one leaf of the stated size. Every bit pattern is valid, except in
        // a `bool`, which a download reduces to 0 or 1.
        #[diagnostic::do_not_recommend]
        unsafe impl GpuArray for $rust {
            const SHAPE: &'static Shape = &Shape::Scalar(Scalar::$scalar);
        }
        const _: () = assert!(size_of::<$rust>() == Scalar::$scalar.size());
    )*};
}

scalars!(bool => Bool, i8 => I8, u8 => U8, i16 => I16, u16 => U16, i32 => I32, u32 => U32);
scalars!(i64 => I64, u64 => U64, isize => I64, usize => U64, f32 => F32, f64 => F64);
#[cfg(feature = "half")]
scalars!(half::f16 => F16, half::bf16 => Bf16);

// SAFETY: an array's elements lie one after another, `size_of::<T>()` apart.
unsafe impl<T: GpuArray, const N: usize> GpuArray for [T; N] {
    const SHAPE: &'static Shape = &Shape::Array { element: T::SHAPE, len: N };
}
