//! A Rust type as a constant: what the derive emits.

use std::marker::PhantomData;

use super::scalar::Scalar;

/// A type whose values can be the elements of an [`Array`](crate::Array), or be passed to a kernel.
///
/// It is implemented for integers of 8 to 64 bits, floats, `bool` and fixed arrays. The cargo features
/// `half`, `glam`, `mint`, `nalgebra` and `num-complex` add the types of those crates. For a struct,
/// or for an enum without fields, derive it:
///
/// ```
/// #[derive(matog::GpuArray, Clone, Copy)]
/// struct Particle { pos: [f32; 3], mass: f32, alive: bool, phase: Phase }
///
/// #[derive(matog::GpuArray, Clone, Copy)]
/// #[repr(u8)]
/// enum Phase { Solid, Liquid, Gas }
/// ```
///
/// `usize` and `isize` are stored as `u64` and `i64`. A field of any other type can be stored as a
/// type that it converts to and from:
///
/// ```
/// #[derive(matog::GpuArray, Clone, Copy, Debug, PartialEq)]
/// struct Glyph {
///     #[gpu_array(via = "u32")]
///     letter: char,
/// }
///
/// # let device = matog::Device::open()?;
/// let glyphs = device.array("glyphs", &[Glyph { letter: 'a' }])?;
/// assert_eq!(glyphs.read_field::<u32>("letter", ..)?, [97]);
/// assert_eq!(glyphs.to_vec()?, [Glyph { letter: 'a' }]);
/// # Ok::<(), matog::Error>(())
/// ```
///
/// # Safety
///
/// Only the derive may implement this trait. The hidden shape must list every field at its true
/// offset, and any valid values of those fields must make a valid `Self`. For an enum, it must list
/// only values that are variants.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be stored in a GPU array",
    label = "unsupported type",
    note = "a field is an integer of 8 to 64 bits, a float, a `bool`, a fixed array of these, or \
            a struct or an enum that derives `GpuArray`",
    note = "the types of `half`, `glam`, `mint`, `nalgebra` and `num-complex` need matog's cargo feature of \
            that name; for any other, name a type that it converts to, as in `#[gpu_array(via = \"[f32; 3]\")]`"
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
    /// A derived enum, which starts with its integer. A variant is its name and its value.
    Enum { name: &'static str, size: usize, integer: Scalar, variants: &'static [(&'static str, i128)] },
    /// A type that is converted to another on its way to the device.
    Converted(Conversion),
}

/// Converts between a type and the one that the device holds in its place. Both functions take the address of a
/// value, which need not be aligned.
pub struct Conversion {
    /// The name of the type that Rust holds.
    pub(crate) name: fn() -> &'static str,
    pub(crate) size: usize,
    pub(crate) stored: &'static Shape,
    /// Converts a valid value, and shows the result to the closure.
    pub(crate) to_stored: unsafe fn(*const u8, &mut dyn FnMut(*const u8)),
    /// Has the closure write a valid stored value, converts that, and writes the result. It writes nothing if the
    /// closure fails, or if the value does not convert, and in that case it returns false.
    pub(crate) from_stored: unsafe fn(*mut u8, WriteStored) -> crate::Result<bool>,
}

/// Initialises the stored value at an address, unless it fails.
pub(crate) type WriteStored<'a> = &'a dyn Fn(*mut u8) -> crate::Result<()>;

/// The type of a field that the derive leaves out.
///
/// # Safety
///
/// The type has no bytes, and a value of it can be made from nothing.
#[diagnostic::on_unimplemented(message = "`{Self}` is not the `PhantomData` of `std::marker`; rename it")]
pub unsafe trait Phantom {
    /// Derived code names this, to have the compiler check the type.
    const CHECK: () = ();
}

// SAFETY: it has no bytes, and anyone can make one.
unsafe impl<T: ?Sized> Phantom for PhantomData<T> {}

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
            Self::Struct { size, .. } | Self::Enum { size, .. } => *size,
            Self::Converted(conversion) => conversion.size,
        }
    }

    /// The scalar of an enum's `repr`.
    ///
    /// # Panics
    ///
    /// This is not the shape of a scalar.
    pub const fn scalar(&self) -> Scalar {
        let Self::Scalar(scalar) = self else { panic!("the `repr` of an enum is an integer") };
        *scalar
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
