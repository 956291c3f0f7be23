//! Layouts: a [`Layout`] describes one, and a [`Mapping`] applies that to a schema.

mod mapping;
mod syntax;
mod traffic;
mod value;

pub(crate) use self::mapping::{FieldOrigin, Group, Spacing, has_choice};
pub use self::mapping::{Geometry, MAX_RANK, Mapping};
pub use self::syntax::TILE_WIDTHS;
pub(crate) use self::syntax::{ElementOrder, RowPadding};
pub(crate) use self::syntax::{MAX_STRUCT_BYTES, Placement};
pub use self::traffic::{Accesses, ElementUse, LeafSet, Pattern, Traffic};
pub(crate) use self::traffic::{CACHED_BYTES, WARP};
pub use self::value::Layout;
