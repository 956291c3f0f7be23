//! A layout as a value, which can be compared, printed, parsed and edited.

use std::cmp::Ordering;
use std::fmt;
use std::hash::{Hash, Hasher};
use std::str::FromStr;
use std::sync::{Arc, LazyLock};

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::syntax::{Description, ElementOrder, Placement, RowPadding, Storage, Term};
use crate::{Error, Result};

/// How an array lies in memory. A kernel means the same on every layout.
///
/// The common ones have constructors. Any layout can be parsed from the text that it prints as:
///
/// | Text | Meaning |
/// |---|---|
/// | `aos`, `soa`, `aosoa32` | records, a column for each leaf, or tiles of 32 elements |
/// | `aos@16` | records padded to a multiple of 16 bytes (or 8) |
/// | `structs` | records as C lays them out, with the fields in their declared order |
/// | `aos@16(pos,mass)+aosoa8(vel)+soa` | field groups; a last term with no list takes the rest |
/// | `soa order(1,0)` | the dimensions from outermost to innermost |
/// | `soa bricks(4,8)` | bricks of 4 rows of 8 elements, each stored in one piece |
/// | `soa align(32) offset(31)` | rows in which element 1 is aligned to 32 elements |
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
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Layout(Arc<Named>);

/// A description with its text, by which layouts are compared and stored.
struct Named {
    text: Box<str>,
    description: Description,
}

static AOS: LazyLock<Layout> = LazyLock::new(|| Layout::of(Storage::Tiles { width: 1, pad: 1 }));
static SOA: LazyLock<Layout> = LazyLock::new(|| Layout::of(Storage::Columns));

impl Layout {
    /// An array of structs: each element's fields lie together.
    pub fn aos() -> Self {
        AOS.clone()
    }

    /// A struct of arrays: each leaf has a column of its own.
    pub fn soa() -> Self {
        SOA.clone()
    }

    /// Tiles of `width` elements, each a small struct of arrays.
    ///
    /// # Errors
    ///
    /// The width is not 4, 8, 16, 32, 64 or 128.
    pub fn aosoa(width: usize) -> Result<Self> {
        let storage = Storage::tiles(width);
        storage.map(Self::of).map_err(|error| error.context(format_args!("layout `aosoa{width}`")))
    }

    /// An array of structs that are padded to a multiple of 16 bytes.
    pub(crate) fn padded_aos() -> Self {
        Self::of(Storage::Tiles { width: 1, pad: 16 })
    }

    fn of(storage: Storage) -> Self {
        Self::new(Description::of(storage))
    }

    pub(super) fn new(description: Description) -> Self {
        Self(Arc::new(Named { text: description.to_string().into(), description }))
    }

    /// An array of structs, each laid out as C would.
    pub(crate) fn structs() -> Self {
        Self::of(Storage::Structs)
    }

    /// An array of structs whose leaves lie as a kernel's own struct has them.
    pub(crate) fn placed(placement: Placement) -> Self {
        Self::new(Description { terms: vec![Term::placed(placement)], ..Description::of(Storage::Structs) })
    }

    /// The layout that an array with this limit has, if nothing has tuned it.
    #[doc(hidden)]
    pub fn first_of(limit: &[Self]) -> Self {
        match limit.first() {
            Some(first) if !limit.contains(&SOA) => first.clone(),
            _ => Self::soa(),
        }
    }

    pub(super) fn description(&self) -> &Description {
        &self.0.description
    }

    /// Whether it applies to every array, naming neither fields nor dimensions.
    pub(crate) fn is_general(&self) -> bool {
        let description = self.description();
        let first = &description.terms[0];
        description.order == ElementOrder::ROW_MAJOR && first.fields.is_empty() && first.placement.is_none()
    }

    /// How it groups the leaves, as a layout in row-major order with no row padding.
    pub(crate) fn grouping(&self) -> Self {
        SOA.with_grouping(self)
    }

    pub(crate) fn order(&self) -> ElementOrder {
        self.description().order.clone()
    }

    pub(crate) fn padding(&self) -> RowPadding {
        self.description().padding
    }

    /// Its dimension order and row padding, with the groups of another layout.
    pub(crate) fn with_grouping(&self, other: &Self) -> Self {
        Self::new(Description { terms: other.description().terms.clone(), ..self.description().clone() })
    }

    pub(crate) fn with_order(&self, order: &ElementOrder) -> Self {
        Self::new(Description { order: order.clone(), ..self.description().clone() })
    }

    pub(crate) fn with_padding(&self, padding: &RowPadding) -> Self {
        Self::new(Description { padding: *padding, ..self.description().clone() })
    }
}

impl FromStr for Layout {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let description = Description::parse(text);
        description.map(Self::new).map_err(|error| error.context(format_args!("layout `{text}`")))
    }
}

impl fmt::Display for Layout {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(&self.0.text)
    }
}

impl fmt::Debug for Layout {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(&self.0.text)
    }
}

impl Serialize for Layout {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_newtype_struct("Layout", &self.0.text)
    }
}

impl<'de> Deserialize<'de> for Layout {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        #[derive(Deserialize)]
        #[serde(rename = "Layout")]
        struct Text(String);

        Text::deserialize(deserializer)?.0.parse().map_err(serde::de::Error::custom)
    }
}

impl PartialEq for Named {
    fn eq(&self, other: &Self) -> bool {
        self.text == other.text
    }
}

impl Eq for Named {}

impl PartialOrd for Named {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl Ord for Named {
    fn cmp(&self, other: &Self) -> Ordering {
        self.text.cmp(&other.text)
    }
}

impl Hash for Named {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.text.hash(state);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_edit_changes_one_part_and_keeps_the_others() {
        let layout: Layout = "aos@16(a,b)+soa order(1,0) align(32) skew(16)".parse().unwrap();
        assert_eq!(layout.grouping().to_string(), "aos@16(a,b)+soa");
        assert_eq!(layout.order().to_string(), "order(1,0)");
        assert_eq!(layout.padding().to_string(), "align(32) skew(16)");
        let edits = [
            (layout.with_grouping(&Layout::aos()), "aos order(1,0) align(32) skew(16)"),
            (layout.with_order(&ElementOrder::ROW_MAJOR), "aos@16(a,b)+soa align(32) skew(16)"),
            (
                layout.with_padding(&RowPadding { skew: 2, ..RowPadding::NONE }),
                "aos@16(a,b)+soa order(1,0) skew(2)",
            ),
        ];
        for (edited, text) in edits {
            assert_eq!(edited, text.parse().unwrap());
        }
    }
}
