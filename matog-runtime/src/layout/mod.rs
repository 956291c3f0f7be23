//! Layouts: a [`Layout`] is the name of one, and a [`Mapping`] is that name applied to a schema.

mod mapping;
mod syntax;

use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

pub use self::mapping::{Geometry, MAX_RANK, Mapping};
pub(crate) use self::mapping::{Spacing, has_choice};
use self::syntax::Description;
pub use self::syntax::TILE_WIDTHS;
use crate::{Error, Result};

/// How an array lies in memory. A kernel means the same on every layout.
///
/// The common ones have constructors. Any layout can be parsed from the text that it prints as:
///
/// | Text | Meaning |
/// |---|---|
/// | `aos`, `soa`, `aosoa32` | records, a column for each leaf, or tiles of 32 elements |
/// | `aos@16` | records padded to a multiple of 16 bytes (or 8) |
/// | `aos@16(pos,mass)+aosoa8(vel)+soa` | field groups; a last term with no list takes the rest |
/// | `soa order(1,0)` | the dimensions from outermost to innermost |
/// | `soa align(32) skew(1)` | rows rounded up to 32 elements, and then 1 longer |
///
/// ```
/// use matog::Layout;
///
/// assert_eq!("aosoa32".parse::<Layout>()?, Layout::aosoa(32)?);
/// let split: Layout = "aos(pos, mass) + soa".parse()?;
/// assert_eq!(split.to_string(), "aos(pos,mass)+soa");
/// # Ok::<(), matog::Error>(())
/// ```
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Layout(Arc<str>);

impl Layout {
    /// An array of structs: each element's fields lie together.
    pub fn aos() -> Self {
        Self("aos".into())
    }

    /// A struct of arrays: each leaf has a column of its own.
    pub fn soa() -> Self {
        Self("soa".into())
    }

    /// Tiles of `width` elements, each a small struct of arrays.
    ///
    /// # Errors
    ///
    /// The width is not 4, 8, 16, 32, 64 or 128.
    pub fn aosoa(width: usize) -> Result<Self> {
        format!("aosoa{width}").parse()
    }

    /// Where an array with this limit is, if nothing has tuned it.
    #[doc(hidden)]
    pub fn first_of(limit: &[Self]) -> Self {
        limit.first().filter(|_| !limit.contains(&Self::soa())).cloned().unwrap_or_else(Self::soa)
    }

    fn description(&self) -> Result<Description> {
        Description::parse(&self.0).map_err(|error| error.context(format_args!("layout `{self}`")))
    }

    /// Whether it applies to every array, naming neither fields nor dimensions.
    pub(crate) fn is_general(&self) -> bool {
        self.description()
            .is_ok_and(|description| description.order.is_empty() && description.terms[0].fields.is_empty())
    }
}

impl From<&Description> for Layout {
    fn from(description: &Description) -> Self {
        Self(description.to_string().into())
    }
}

impl FromStr for Layout {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        Ok(Self::from(&Self(text.into()).description()?))
    }
}

impl fmt::Display for Layout {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(&self.0)
    }
}

impl fmt::Debug for Layout {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(&self.0)
    }
}
