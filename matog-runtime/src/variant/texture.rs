//! How a texture reads its array, and which arrays it can read.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::error::ensure;
use crate::layout::{Layout, Mapping, RowPadding};
use crate::schema::{Scalar, Schema};
use crate::{Error, Result};

/// The rows of a texture start at multiples of this many bytes. The `cuda` backend checks that the GPU needs no more.
pub(crate) const ROW_ALIGNMENT: usize = 32;

/// What a [`Texture`](crate::Texture) gives at a position between the centres of its elements.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Filter {
    /// The element that the position lies in.
    #[default]
    Point,
    /// A blend of the two nearest elements along each axis, with weights that are multiples of 1/256.
    Linear,
}

/// What a [`Texture`](crate::Texture) gives at a position outside its array.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub enum AddressMode {
    /// The array repeats. This needs [normalised coordinates](crate::Texture::normalized_coordinates).
    Wrap,
    /// The nearest element of the edge.
    #[default]
    Clamp,
    /// The array repeats, with every other copy reversed. This needs
    /// [normalised coordinates](crate::Texture::normalized_coordinates).
    Mirror,
    /// Zero.
    Border,
}

/// All of a texture but its array. Captures and signatures encode it by position, so it must not get another field.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Sampling {
    pub(crate) filter: Filter,
    /// Along x, y and z.
    pub(crate) address: [AddressMode; 3],
    pub(crate) normalized_coordinates: bool,
    pub(crate) normalized_values: bool,
}

/// The element of a texture.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Texel {
    pub(crate) scalar: Scalar,
    pub(crate) channels: usize,
}

impl Texel {
    /// Fails if no texture has such elements.
    pub(crate) fn of(schema: &Schema) -> Result<Self> {
        use Scalar::*;
        match schema.leaves.first().map(|leaf| leaf.scalar) {
            Some(scalar @ (I8 | U8 | I16 | U16 | I32 | U32 | F16 | F32))
                if matches!(schema.leaves.len(), 1 | 2 | 4)
                    && schema.leaves.iter().all(|leaf| leaf.scalar == scalar) =>
            {
                Ok(Self { scalar, channels: schema.leaves.len() })
            }
            _ => Err(Error::invalid(format_args!(
                "no texture has elements of `{}`; use 1, 2 or 4 numbers of one type, which is f32, f16 or an \
                 integer of up to 32 bits",
                schema.ty
            ))),
        }
    }

    pub(crate) fn bytes(self) -> usize {
        self.scalar.size() * self.channels
    }

    /// Whether rows of this many elements have to be padded.
    pub(crate) fn needs_padding(self, width: usize) -> bool {
        !width.is_multiple_of(ROW_ALIGNMENT / self.bytes())
    }

    /// C's layout in two dimensions, with the rows padded as a texture needs them.
    pub(crate) fn padded_rows(self, schema: &Arc<Schema>) -> Result<Mapping> {
        let padding = RowPadding { align: ROW_ALIGNMENT / self.bytes(), ..RowPadding::NONE };
        Mapping::new(schema, 2, &Layout::structs().with_padding(&padding))
    }
}

/// Fails if no texture or surface has these extents.
pub(crate) fn check_extents(extents: &[usize]) -> Result<()> {
    ensure!(extents.len() <= 3, "it has {} dimensions, and a texture or a surface has 1 to 3", extents.len());
    ensure!(!extents.contains(&0), "it is empty, and a texture or a surface needs at least one element");
    Ok(())
}

impl Sampling {
    /// Fails if CUDA cannot read such an array in this way, or would silently read it in another.
    pub(crate) fn check(self, schema: &Schema, extents: &[usize]) -> Result<()> {
        let Texel { scalar, .. } = Texel::of(schema)?;
        let ty = &schema.ty;
        check_extents(extents)?;

        let is_float = matches!(scalar, Scalar::F16 | Scalar::F32);
        ensure!(
            !self.normalized_values || !is_float && scalar.size() <= 2,
            "only 8- and 16-bit integers can be read as normalised values, and its elements are `{ty}`"
        );
        ensure!(
            self.filter == Filter::Point || is_float || self.normalized_values,
            "linear filtering needs floats, and its elements are `{ty}`; store floats, or read 8- and 16-bit \
             integers with `.normalized_values()`"
        );
        for mode in &self.address[..extents.len()] {
            ensure!(
                self.normalized_coordinates || matches!(mode, AddressMode::Clamp | AddressMode::Border),
                "`AddressMode::{mode:?}` needs `.normalized_coordinates()`; without them CUDA clamps, so use \
                 `AddressMode::Clamp` to get the same"
            );
        }
        Ok(())
    }
}
