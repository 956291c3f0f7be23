//! A texture object, and the arithmetic that CUDA's programming guide gives for reading one.

use crate::error::{Code, Result};
use crate::scalar::Type;

#[derive(Clone, Copy, PartialEq)]
pub enum AddressMode {
    Wrap,
    Clamp,
    Mirror,
    Border,
}

#[derive(Clone, Copy)]
pub struct Texture {
    pub address: u64,
    /// The type of each channel.
    pub ty: Type,
    pub channels: usize,
    /// The width and the height.
    pub extents: [usize; 2],
    /// The bytes from row to row, or `None` for linear memory, which is only read by index.
    pub pitch: Option<usize>,
    pub modes: [AddressMode; 2],
    pub is_linear: bool,
    pub has_normalized_coordinates: bool,
    /// Its integers are read as floats.
    pub has_normalized_values: bool,
}

/// An element's x and y, and its share of the result.
pub type Tap = ([usize; 2], f64);

impl Texture {
    pub fn element_bytes(&self) -> usize {
        self.ty.bytes() * self.channels
    }

    pub fn gives_floats(&self) -> bool {
        self.has_normalized_values || matches!(self.ty, Type::Float(_))
    }

    pub fn address_of(&self, [x, y]: [usize; 2]) -> u64 {
        self.address + (y * self.pitch.unwrap_or(0) + x * self.element_bytes()) as u64
    }

    /// What a read by index gets, which is nothing outside the texture.
    pub fn fetch(&self, index: i32) -> Result<Vec<Tap>> {
        if self.pitch.is_some() {
            return Err(Code::ILLEGAL_INSTRUCTION.because("only a texture of linear memory is read by index"));
        }
        let inside = usize::try_from(index).ok().filter(|&x| x < self.extents[0]);
        Ok(Vec::from_iter(inside.map(|x| ([x, 0], 1.0))))
    }

    /// What a read at a position gets. The border is zero, and is left out.
    pub fn sample(&self, [x, y]: [f32; 2]) -> Result<Vec<Tap>> {
        if self.pitch.is_none() {
            return Err(
                Code::ILLEGAL_INSTRUCTION.because("a texture of linear memory has no second dimension")
            );
        }
        let mut taps = Vec::new();
        for (row, row_weight) in self.along(1, y) {
            for (column, weight) in self.along(0, x) {
                taps.push(([column, row], weight * row_weight));
            }
        }
        Ok(taps)
    }

    fn along(&self, axis: usize, coordinate: f32) -> impl Iterator<Item = (usize, f64)> {
        let extent = self.extents[axis] as i64;
        let scale = if self.has_normalized_coordinates { extent as f64 } else { 1.0 };
        let position = f64::from(coordinate) * scale;
        let (first, weight) = if self.is_linear {
            let fixed = ((position - 0.5) * 256.0 + 0.5).floor() as i64;
            (fixed >> 8, (fixed & 255) as f64 / 256.0)
        } else {
            (position.floor() as i64, 0.0)
        };
        let mode = self.modes[axis];
        let addressed = move |index: i64| match mode {
            AddressMode::Wrap => Some(index.rem_euclid(extent)),
            AddressMode::Clamp => Some(index.clamp(0, extent - 1)),
            AddressMode::Mirror => {
                let within_pair = index.rem_euclid(2 * extent);
                Some(within_pair.min(2 * extent - 1 - within_pair))
            }
            AddressMode::Border => (0..extent).contains(&index).then_some(index),
        };
        let neighbours = [(first, 1.0 - weight), (first.saturating_add(1), weight)];
        let weighty = neighbours.into_iter().filter(|&(_, weight)| weight > 0.0);
        weighty.filter_map(move |(index, weight)| Some((addressed(index)? as usize, weight)))
    }

    /// The number that a channel's bytes stand for.
    pub fn value(&self, bytes: &[u8]) -> f64 {
        let bits = bytes.iter().rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte));
        match self.ty {
            Type::Float(format) => format.value(bits),
            Type::Integer(integer) if self.has_normalized_values => {
                let largest = integer.value(integer.saturate(i128::MAX));
                (integer.value(bits) as f64 / largest as f64).max(-1.0)
            }
            Type::Integer(integer) => integer.value(bits) as f64,
        }
    }
}
