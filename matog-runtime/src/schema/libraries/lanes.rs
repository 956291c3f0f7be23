//! The fields of a vector whose components are not public fields in Rust.

use std::marker::PhantomData;

use crate::schema::shape::{GpuArray, Shape};

type Fields = &'static [(&'static str, usize, &'static Shape)];

/// A type that is laid out as `[T; N]`.
pub(super) struct Lanes<T, const N: usize>(PhantomData<T>);

impl<T: GpuArray, const N: usize> Lanes<T, N> {
    const FOUR: Fields = &[
        ("x", 0, T::SHAPE),
        ("y", size_of::<T>(), T::SHAPE),
        ("z", 2 * size_of::<T>(), T::SHAPE),
        ("w", 3 * size_of::<T>(), T::SHAPE),
    ];

    /// Those of its first four elements.
    pub const FIELDS: Fields = if N < 4 { Self::FOUR.split_at(N).0 } else { Self::FOUR };
}
