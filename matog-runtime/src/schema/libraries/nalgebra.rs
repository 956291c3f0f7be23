//! The vectors, points, quaternions and matrices of `nalgebra` whose sizes are fixed.

use ::nalgebra::{Point, Quaternion, SMatrix, Scalar, Unit};

use super::lanes::Lanes;
use crate::schema::shape::{GpuArray, Shape, ShapeArgument};

const VECTORS: [&str; 4] =
    ["nalgebra::Vector1", "nalgebra::Vector2", "nalgebra::Vector3", "nalgebra::Vector4"];
const ROW_VECTORS: [&str; 4] =
    ["nalgebra::RowVector1", "nalgebra::RowVector2", "nalgebra::RowVector3", "nalgebra::RowVector4"];
const POINTS: [&str; 4] = ["nalgebra::Point1", "nalgebra::Point2", "nalgebra::Point3", "nalgebra::Point4"];

impl<T: GpuArray, const N: usize> Lanes<T, N> {
    const ARGUMENTS: &'static [ShapeArgument] = &[ShapeArgument::Type(T::SHAPE)];

    /// A struct of this name, if there are up to four elements.
    const fn named(name: &'static str) -> Shape {
        Shape::Struct { name, size: size_of::<[T; N]>(), arguments: Self::ARGUMENTS, fields: Self::FIELDS }
    }

    /// A struct with the name for its length, or an array if there is none.
    const fn vector(names: &[&'static str; 4]) -> Shape {
        match N {
            1..=4 => Self::named(names[N - 1]),
            _ => Shape::Array { element: T::SHAPE, len: N },
        }
    }
}

// SAFETY: the matrix holds only its public `[[T; R]; C]`, as its size shows, and each shape is laid out as that is.
#[diagnostic::do_not_recommend]
unsafe impl<T: GpuArray, const R: usize, const C: usize> GpuArray for SMatrix<T, R, C> {
    const SHAPE: &'static Shape = {
        assert!(size_of::<Self>() == size_of::<[[T; R]; C]>());
        &match (R, C) {
            (_, 1) => Lanes::<T, R>::vector(&VECTORS),
            (1, _) => Lanes::<T, C>::vector(&ROW_VECTORS),
            _ => Shape::Array { element: <[T; R]>::SHAPE, len: C },
        }
    };
}

// SAFETY: the point holds only its public vector, as its size shows.
#[diagnostic::do_not_recommend]
unsafe impl<T: GpuArray + Scalar, const N: usize> GpuArray for Point<T, N> {
    const SHAPE: &'static Shape = {
        assert!(size_of::<Self>() == size_of::<[T; N]>());
        &Lanes::<T, N>::vector(&POINTS)
    };
}

// SAFETY: the quaternion holds only its public vector of four, as its size shows.
#[diagnostic::do_not_recommend]
unsafe impl<T: GpuArray> GpuArray for Quaternion<T> {
    const SHAPE: &'static Shape = {
        assert!(size_of::<Self>() == size_of::<[T; 4]>());
        &Lanes::<T, 4>::named("nalgebra::Quaternion")
    };
}

// SAFETY: it is a transparent wrapper, and the safe `Unit::new_unchecked` makes one of any value.
#[diagnostic::do_not_recommend]
unsafe impl<T: GpuArray> GpuArray for Unit<T> {
    const SHAPE: &'static Shape = {
        assert!(size_of::<Self>() == size_of::<T>());
        T::SHAPE
    };
}
