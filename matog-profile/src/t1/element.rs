//! The types of a T1 file's arguments, which are known only when the file is read.

use std::marker::PhantomData;

use anyhow::Result;
use half::f16;
use matog_runtime::__derive::Gather;
use matog_runtime::__profiler::{RawArray, schema_of};
use matog_runtime::{Array, Device, GpuArray, NonConst, Source};
use serde_json::Value;

use crate::worker::difference;

/// A scalar type, whose values are handled as their little-endian bytes.
pub(super) trait ScalarType {
    fn size(&self) -> usize;

    /// `None` if the type has no such value.
    fn encode(&self, value: &Value) -> Option<Vec<u8>>;

    /// Floats follow the standard normal distribution, as in Kernel Tuner. Integers are uniform from 0 to below `end`.
    fn random(&self, count: usize, end: u64, seed: u64) -> Vec<u8>;

    /// A value that shows in a result that depends on it, and is harmless as an index.
    fn marker(&self) -> Vec<u8>;

    /// Describes a value that differs by more than rounding.
    fn difference(&self, expected: &[u8], actual: &[u8]) -> Result<Option<String>>;

    fn by_value(&self, bytes: &[u8]) -> Box<dyn Gather>;

    fn upload(&self, device: &Device, name: &str, bytes: &[u8]) -> Result<Box<dyn Vector>>;

    fn set_symbol(&self, device: &Device, source: &Source, name: &str, bytes: &[u8]) -> Result<()>;
}

/// An array of some scalar type.
pub(super) trait Vector {
    fn untyped(&self) -> &RawArray;

    fn as_argument(&mut self, is_writable: bool) -> Box<dyn Gather + '_>;
}

impl<T: GpuArray> Vector for Array<T> {
    fn untyped(&self) -> &RawArray {
        self.raw()
    }

    fn as_argument(&mut self, is_writable: bool) -> Box<dyn Gather + '_> {
        if is_writable { Box::new(self) } else { Box::new(NonConst(&*self)) }
    }
}

/// What differs between the scalar types.
trait Scalar: GpuArray + Copy + 'static {
    const MARKER: u16;

    fn from_json(value: &Value) -> Option<Self>;

    fn random(rng: &mut fastrand::Rng, end: u64) -> Self;

    fn from_bytes(bytes: &[u8]) -> Self;

    fn append_to(self, bytes: &mut Vec<u8>);
}

/// A whole number, which may be written as `3.0` or `true`.
fn whole_number(value: &Value) -> Option<i128> {
    let exact = value.as_number().and_then(serde_json::Number::as_i128).or(value.as_bool().map(i128::from));
    exact.or(value.as_f64().filter(|number| number.fract() == 0.0).map(|number| number as i128))
}

/// By the method of Box and Muller.
fn standard_normal(rng: &mut fastrand::Rng) -> f64 {
    let radius = (-2.0 * (1.0 - rng.f64()).ln()).sqrt();
    radius * (std::f64::consts::TAU * rng.f64()).cos()
}

macro_rules! byte_conversions {
    () => {
        fn from_bytes(bytes: &[u8]) -> Self {
            Self::from_le_bytes(bytes.try_into().expect("the bytes are those of one value"))
        }

        fn append_to(self, bytes: &mut Vec<u8>) {
            bytes.extend_from_slice(&self.to_le_bytes());
        }
    };
}

macro_rules! integers {
    ($($ty:ty),*) => {$(
        impl Scalar for $ty {
            const MARKER: u16 = 1;

            fn from_json(value: &Value) -> Option<Self> {
                whole_number(value)?.try_into().ok()
            }

            fn random(rng: &mut fastrand::Rng, end: u64) -> Self {
                rng.u64(0..=end.saturating_sub(1).min(Self::MAX as u64)) as Self
            }

            byte_conversions!();
        }
    )*};
}
integers!(i8, u8, i16, u16, i32, u32, i64, u64);

macro_rules! floats {
    ($($ty:ty: $from_f64:expr),*) => {$(
        impl Scalar for $ty {
            const MARKER: u16 = 10_000;

            fn from_json(value: &Value) -> Option<Self> {
                value.as_f64().map($from_f64).filter(|number| number.is_finite())
            }

            fn random(rng: &mut fastrand::Rng, _: u64) -> Self {
                $from_f64(standard_normal(rng))
            }

            byte_conversions!();
        }
    )*};
}
floats!(f16: f16::from_f64, f32: to_f32, f64: std::convert::identity);

fn to_f32(number: f64) -> f32 {
    number as f32
}

impl Scalar for bool {
    const MARKER: u16 = 1;

    fn from_json(value: &Value) -> Option<Self> {
        whole_number(value).filter(|number| (0..=1).contains(number)).map(|number| number == 1)
    }

    fn random(rng: &mut fastrand::Rng, _: u64) -> Self {
        rng.bool()
    }

    fn from_bytes(bytes: &[u8]) -> Self {
        bytes[0] != 0
    }

    fn append_to(self, bytes: &mut Vec<u8>) {
        bytes.push(self.into());
    }
}

impl<T: Scalar> ScalarType for PhantomData<T> {
    fn size(&self) -> usize {
        size_of::<T>()
    }

    fn encode(&self, value: &Value) -> Option<Vec<u8>> {
        let mut bytes = Vec::new();
        T::from_json(value)?.append_to(&mut bytes);
        Some(bytes)
    }

    fn random(&self, count: usize, end: u64, seed: u64) -> Vec<u8> {
        let mut rng = fastrand::Rng::with_seed(seed);
        let mut bytes = Vec::with_capacity(count * size_of::<T>());
        for _ in 0..count {
            T::random(&mut rng, end).append_to(&mut bytes);
        }
        bytes
    }

    fn marker(&self) -> Vec<u8> {
        self.encode(&T::MARKER.into()).expect("each type can hold its marker")
    }

    fn difference(&self, expected: &[u8], actual: &[u8]) -> Result<Option<String>> {
        Ok(difference(&schema_of::<T>()?, expected, actual, None))
    }

    fn by_value(&self, bytes: &[u8]) -> Box<dyn Gather> {
        Box::new(T::from_bytes(bytes))
    }

    fn upload(&self, device: &Device, name: &str, bytes: &[u8]) -> Result<Box<dyn Vector>> {
        Ok(Box::new(device.array(name, &decode::<T>(bytes))?))
    }

    fn set_symbol(&self, device: &Device, source: &Source, name: &str, bytes: &[u8]) -> Result<()> {
        Ok(device.set_symbol(source, name, &decode::<T>(bytes))?)
    }
}

fn decode<T: Scalar>(bytes: &[u8]) -> Vec<T> {
    bytes.chunks_exact(size_of::<T>()).map(T::from_bytes).collect()
}

/// The scalar type of a T1 type, and how many of those make one element. T1's `float16` is a vector of 16 floats.
pub(super) fn element_type(name: &str) -> Option<(&'static dyn ScalarType, usize)> {
    let scalar: &dyn ScalarType = match name {
        "bool" => &PhantomData::<bool>,
        "int8" => &PhantomData::<i8>,
        "uint8" => &PhantomData::<u8>,
        "int16" => &PhantomData::<i16>,
        "uint16" => &PhantomData::<u16>,
        "int32" | "int" => &PhantomData::<i32>,
        "uint32" | "uint" => &PhantomData::<u32>,
        "int64" => &PhantomData::<i64>,
        "uint64" => &PhantomData::<u64>,
        "half" => &PhantomData::<f16>,
        "float" => &PhantomData::<f32>,
        "double" => &PhantomData::<f64>,
        _ => {
            let float = ["half", "float", "double"].into_iter().find(|float| name.starts_with(float))?;
            let lanes = name[float.len()..].parse().ok().filter(|lanes| [2, 4, 8, 16].contains(lanes))?;
            return Some((element_type(float)?.0, lanes));
        }
    };
    Some((scalar, 1))
}
