//! A layout applied to a schema: one pure function from an index and a leaf to a byte offset.
//!
//! The leaves are split into groups, which lie one after another. Each group is a sequence of
//! tiles, and a tile holds `width` values of its first leaf, then of its second, and so on. The
//! dimension order, the bricks and the row padding turn an index into a *slot*, which all groups share.

use std::sync::Arc;

use super::Layout;
use super::syntax::{Description, ElementOrder, Placement, RowPadding, Storage, Term};
use crate::error::ensure;
use crate::file::Digest;
use crate::schema::Schema;
use crate::{Error, Result};

/// The most dimensions of an array.
pub const MAX_RANK: usize = 4;

/// No device has this much memory, and below it no sum of offsets overflows.
const MAX_BYTES: usize = 1 << 56;

/// Whether arrays of this type and rank have more than one layout.
pub(crate) fn has_choice(schema: &Schema, rank: usize) -> bool {
    schema.leaves.len() > 1 || rank > 1
}

/// How far apart the groups of one buffer lie.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Spacing {
    /// The number of slots is a multiple of this, and of every tile's width.
    pub slots: usize,
    /// Unused bytes after each group but the last.
    pub gap: usize,
}

impl Spacing {
    /// Every group is 256-byte aligned. The gap keeps the columns of an array whose length is a
    /// power of two out of each other's cache sets.
    pub const GLOBAL: Self = Self { slots: 256, gap: 256 };
    /// Every group is 16-byte aligned, and little of a scarce memory is wasted.
    pub const SHARED: Self = Self { slots: 16, gap: 0 };
}

/// Leaves that are stored together.
#[derive(Debug, PartialEq)]
pub struct Group {
    /// Its leaves, in the schema's order.
    pub leaves: Vec<usize>,
    /// The elements in a tile.
    pub width: usize,
    /// The bytes for each element, with padding.
    pub stride: usize,
    /// The sum of the earlier groups' strides.
    pub(crate) prefix: usize,
}

/// Where a leaf is.
#[derive(Clone, Copy, Debug, Default)]
pub struct Place {
    /// The index of its group.
    pub group: usize,
    /// Its offset in a tile, divided by the tile's width.
    pub offset: usize,
}

/// A layout for one element type and rank.
#[derive(Debug)]
pub struct Mapping {
    /// The element type.
    pub schema: Arc<Schema>,
    /// The one name that all spellings of this mapping share.
    pub layout: Layout,
    /// In the order of their first leaves.
    pub groups: Vec<Group>,
    /// One for each leaf.
    pub places: Vec<Place>,
    /// The dimensions from outermost to innermost.
    pub(crate) order: Vec<usize>,
    /// A brick's side along each dimension. With no bricks, each is 1.
    pub(crate) bricks: [usize; MAX_RANK],
    pub(crate) padding: RowPadding,
    /// `Some` if it shows only one field of a larger element, whose layout it names.
    pub(crate) origin: Option<FieldOrigin>,
}

/// An element type, and the first leaf of one of its fields.
pub(crate) type FieldOrigin = (Digest, usize);

/// The sizes of one array under a mapping.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Geometry {
    /// The slots between neighbouring elements, or bricks, along each dimension.
    pub(crate) strides: [usize; MAX_RANK],
    /// The slots in each group.
    pub(crate) capacity: usize,
    /// The size of the buffer.
    pub bytes: usize,
}

impl Placement {
    /// That of a struct whose fields need no more alignment than their scalars do.
    pub(crate) fn natural(schema: &Schema) -> Self {
        let (size, _, offsets) = schema.ty.c_layout();
        Self { size, offsets }
    }

    /// Fails unless every leaf has a place of its own, and is aligned there in every element.
    fn check(&self, schema: &Schema) -> Result<()> {
        let count = schema.leaves.len();
        ensure!(self.offsets.len() == count, "`{}` needs an offset for each of {count} leaves", schema.ty);
        let sizes = schema.leaves.iter().map(|leaf| leaf.scalar.size());
        let mut spans = Vec::from_iter(self.offsets.iter().copied().zip(sizes));
        spans.sort_unstable();
        let mut end = 0;
        for (offset, size) in spans {
            let is_aligned = offset.is_multiple_of(size) && self.size.is_multiple_of(size);
            ensure!(is_aligned, "the leaf at byte {offset} is not aligned in every element");
            ensure!(offset >= end, "the leaf at byte {offset} overlaps another");
            end = offset + size;
        }
        ensure!(end <= self.size, "the leaves take more than {} bytes", self.size);
        Ok(())
    }
}

impl Mapping {
    /// Applies `layout` to arrays of `rank` dimensions.
    pub fn new(schema: &Arc<Schema>, rank: usize, layout: &Layout) -> Result<Self> {
        ensure!((1..=MAX_RANK).contains(&rank), "an array has 1 to {MAX_RANK} dimensions, not {rank}");
        let description = layout.description();
        let named = |error: Error| error.context(format_args!("layout `{layout}`"));
        let mut parts = partition(schema, &description.terms).map_err(named)?;
        parts.sort_by_key(|part| part.leaves[0]);
        let ElementOrder { dimensions, bricks } = &description.order;
        ensure!(
            bricks.is_empty() || bricks.len() == rank,
            "layout `{layout}` has bricks of {} dimensions, but the array has {rank}",
            bricks.len()
        );
        let ordered = dimensions.len();
        ensure!(
            ordered == 0 || ordered == rank,
            "layout `{layout}` orders {ordered} dimensions, but the array has {rank}"
        );
        let mut mapping = Self {
            schema: schema.clone(),
            layout: layout.clone(),
            groups: Vec::new(),
            places: vec![Place::default(); schema.leaves.len()],
            order: if ordered == 0 { (0..rank).collect() } else { dimensions.clone() },
            bricks: std::array::from_fn(|dimension| bricks.get(dimension).copied().unwrap_or(1)),
            padding: if rank > 1 { description.padding } else { RowPadding::NONE },
            origin: None,
        };
        let mut storages = Vec::new();
        for part in parts {
            storages.push(match part.storage {
                Storage::Structs => mapping.add_structs(part.leaves, &description.terms[0]).map_err(named)?,
                _ => mapping.add_group(part),
            });
        }
        mapping.layout = mapping.canonical(&storages);
        Ok(mapping)
    }

    /// The mapping in which elements travel and are captured.
    pub fn records(schema: &Arc<Schema>) -> Self {
        Self::new(schema, 1, &Layout::aos()).expect("`aos` suits every schema")
    }

    /// The mapping of C structs in row-major order.
    pub(crate) fn structs(schema: &Arc<Schema>, rank: usize) -> Result<Self> {
        Self::new(schema, rank, &Layout::structs())
    }

    /// The same buffer as an array of one field, which has the leaves from `first` on.
    pub(crate) fn of_field(&self, field: &Arc<Schema>, first: usize) -> Self {
        let own = first..first + field.leaves.len();
        let narrowed = |group: &Group| {
            let leaves = group.leaves.iter().filter(|leaf| own.contains(leaf)).map(|leaf| leaf - first);
            Group { leaves: leaves.collect(), ..*group }
        };
        Self {
            schema: field.clone(),
            layout: self.layout.clone(),
            groups: self.groups.iter().map(narrowed).collect(),
            places: self.places[own.clone()].to_vec(),
            order: self.order.clone(),
            origin: Some((self.schema.id, first)),
            ..*self
        }
    }

    /// The group that is, byte for byte, a row-major array of another mapping's whole structs.
    pub(crate) fn group_like(&self, structs: &Self) -> Option<usize> {
        let index = self.places[0].group;
        let Group { width, stride, .. } = self.groups[index];
        let has_place = |(own, other): (&Place, &Place)| own.group == index && own.offset == other.offset;
        // A field must not share its group, since the others' bytes would count as its padding.
        let is_alone = self.origin.is_none() || stride == self.schema.leaf_bytes();
        let is_like = width == 1
            && stride == structs.element_bytes()
            && self.places.iter().zip(&structs.places).all(has_place);
        (is_like && is_alone && self.is_row_major()).then_some(index)
    }

    /// Adds one group that has all leaves where C puts them, and returns the simplest storage that does so.
    fn add_structs(&mut self, leaves: Vec<usize>, term: &Term) -> Result<Storage> {
        let packed = self.add_group(Part { leaves, storage: Storage::Tiles { width: 1, pad: 1 } });
        let placement = term.placement.clone().unwrap_or_else(|| Placement::natural(&self.schema));
        placement.check(&self.schema)?;
        let Placement { size, offsets } = placement;
        if self.element_bytes() == size && self.places.iter().map(|place| &place.offset).eq(&offsets) {
            return Ok(packed);
        }
        self.places = offsets.into_iter().map(|offset| Place { group: 0, offset }).collect();
        self.groups[0].stride = size;
        Ok(Storage::Structs)
    }

    /// Where the leaves of the first group lie.
    fn placement(&self) -> Placement {
        Placement {
            size: self.groups[0].stride,
            offsets: self.places.iter().map(|place| place.offset).collect(),
        }
    }

    /// Adds a group, and returns the simplest storage that gives the same one.
    fn add_group(&mut self, Part { leaves, storage }: Part) -> Storage {
        let size = |leaf: usize| self.schema.leaves[leaf].scalar.size();
        let (width, pad) = match storage {
            // An array of scalars stays contiguous, so that it can bind to a pointer.
            _ if self.places.len() == 1 => (1, 1),
            Storage::Tiles { width, pad } if leaves.len() > 1 || width == 1 => (width, pad),
            _ => (1, 1),
        };
        // Widest first: every leaf is then aligned with no padding in between.
        let mut by_size = leaves.clone();
        by_size.sort_by_key(|&leaf| std::cmp::Reverse(size(leaf)));
        let mut used = 0_usize;
        for &leaf in &by_size {
            self.places[leaf] = Place { group: self.groups.len(), offset: used };
            used += size(leaf);
        }
        // The next tile must start where its widest leaf is aligned.
        let unpadded = used.next_multiple_of(size(by_size[0]).div_ceil(width));
        let stride = unpadded.next_multiple_of(pad);
        let usual_pad = [1, 16, 8].into_iter().find(|&usual| unpadded.next_multiple_of(usual) == stride);
        let simplest = if usual_pad == Some(1) && leaves.len() == 1 {
            Storage::Columns
        } else {
            Storage::Tiles { width, pad: usual_pad.unwrap_or(pad) }
        };
        self.groups.push(Group { leaves, width, stride, prefix: self.element_bytes() });
        simplest
    }

    /// The one name of this mapping, given the storage of each group.
    fn canonical(&self, storages: &[Storage]) -> Layout {
        let mut terms = Vec::new();
        for (group, &storage) in self.groups.iter().zip(storages) {
            if storage == Storage::Structs && self.placement() != Placement::natural(&self.schema) {
                terms.push(Term::placed(self.placement()));
            } else if storage != Storage::Columns {
                let paths = match self.groups.len() {
                    1 => Vec::new(),
                    _ => self.schema.paths(&group.leaves),
                };
                terms.push(Term::new(storage, paths.into_iter().map(String::from).collect()));
            }
        }
        if storages.contains(&Storage::Columns) {
            terms.push(Term::new(Storage::Columns, Vec::new()));
        }
        let dimensions = if self.order.is_sorted() { Vec::new() } else { self.order.clone() };
        let bricks = if self.has_bricks() { self.bricks[..self.rank()].to_vec() } else { Vec::new() };
        Layout::new(Description { terms, order: ElementOrder { dimensions, bricks }, padding: self.padding })
    }

    /// Whether a pointer to C structs addresses it.
    pub(crate) fn is_c_layout(&self) -> bool {
        Self::structs(&self.schema, self.rank()).is_ok_and(|structs| structs.layout == self.layout)
    }

    /// Where the leaves lie, if it is a row-major array of whole structs.
    pub(crate) fn as_structs(&self) -> Option<Placement> {
        (self.is_row_major() && matches!(self.groups[..], [Group { width: 1, .. }])).then(|| self.placement())
    }

    /// The number of dimensions.
    pub fn rank(&self) -> usize {
        self.order.len()
    }

    /// The bytes that one slot takes in all groups together.
    pub fn element_bytes(&self) -> usize {
        self.groups.iter().map(|group| group.stride).sum()
    }

    /// The dimensions as hexadecimal digits, with the innermost last.
    pub(crate) fn packed_order(&self) -> usize {
        self.order.iter().fold(0, |packed, dimension| (packed << 4) | dimension)
    }

    pub(crate) fn has_bricks(&self) -> bool {
        self.bricks != [1; MAX_RANK]
    }

    /// The slots in a brick.
    pub(crate) fn brick_slots(&self) -> usize {
        self.bricks.iter().product()
    }

    /// The slots between neighbours along a dimension, within a brick.
    pub(crate) fn step_in_brick(&self, dimension: usize) -> usize {
        let inner = self.order.iter().rev().take_while(|&&other| other != dimension);
        inner.map(|&other| self.bricks[other]).product()
    }

    /// The logarithms of a brick's sides and of its steps, each with a hexadecimal digit for a dimension. The last
    /// digit is for dimension 0.
    pub(crate) fn packed_bricks(&self) -> [usize; 2] {
        let pack = |power: &dyn Fn(usize) -> usize| {
            (0..self.rank()).map(|d| (power(d).ilog2() as usize) << (4 * d)).sum()
        };
        [pack(&|d| self.bricks[d]), pack(&|d| self.step_in_brick(d))]
    }

    /// Whether an element's slot is the sum of its indices times their strides.
    pub(crate) fn is_linear(&self) -> bool {
        !self.has_bricks() && self.padding.offset == 0
    }

    /// Whether an element's slot is its row-major position.
    pub(crate) fn is_row_major(&self) -> bool {
        self.order.is_sorted() && !self.has_bricks() && self.padding == RowPadding::NONE
    }

    /// Whether every element has the same slot under both mappings.
    pub(crate) fn has_slots_of(&self, other: &Self) -> bool {
        self.order == other.order && self.bricks == other.bricks && self.padding == other.padding
    }

    /// The sizes of an array in the device's memory.
    pub fn geometry(&self, extents: &[usize]) -> Result<Geometry> {
        self.spaced(extents, Spacing::GLOBAL)
    }

    /// The number of slots is a multiple of this.
    pub(crate) fn granule(&self, spacing: Spacing) -> usize {
        self.groups.iter().map(|group| group.width).fold(spacing.slots, usize::max)
    }

    /// The sizes of an array whose groups lie this far apart.
    pub(crate) fn spaced(&self, extents: &[usize], spacing: Spacing) -> Result<Geometry> {
        self.checked_geometry(extents, spacing).ok_or_else(|| {
            let ty = &self.schema.ty;
            Error::invalid(format_args!("the size of {extents:?} elements of `{ty}` overflows"))
        })
    }

    /// Returns `None` if the array is too large.
    fn checked_geometry(&self, extents: &[usize], spacing: Spacing) -> Option<Geometry> {
        let mut strides = [0; MAX_RANK];
        let mut slots = self.brick_slots();
        for (depth, &dimension) in self.order.iter().rev().enumerate() {
            strides[dimension] = slots;
            // An empty array counts as if it were not, so that no stride overflows either.
            let mut extent = extents[dimension].max(1);
            if depth == 0 {
                extent =
                    extent.checked_next_multiple_of(self.padding.align)?.checked_add(self.padding.skew)?;
            }
            slots = slots.checked_mul(extent.div_ceil(self.bricks[dimension]))?;
            if slots > MAX_BYTES {
                return None;
            }
        }
        slots = if extents.contains(&0) { 0 } else { slots + self.padding.offset };
        let capacity = slots.next_multiple_of(self.granule(spacing));
        let bytes = capacity.checked_mul(self.element_bytes())?;
        if bytes > MAX_BYTES {
            return None;
        }
        let gaps = if slots == 0 { 0 } else { spacing.gap * (self.groups.len() - 1) };
        Some(Geometry { strides, capacity, bytes: bytes + gaps })
    }

    /// The offset of a group in a buffer of the device's memory.
    pub(crate) fn group_start(&self, geometry: &Geometry, group: usize) -> usize {
        self.groups[group].prefix * geometry.capacity + group * Spacing::GLOBAL.gap
    }

    /// The offset of one leaf of one element. Generated accessors compute the same.
    pub fn offset(&self, geometry: &Geometry, index: &[usize], leaf: usize) -> usize {
        let mut slot = self.padding.offset;
        for (dimension, i) in index.iter().enumerate() {
            let side = self.bricks[dimension];
            slot += i / side * geometry.strides[dimension] + i % side * self.step_in_brick(dimension);
        }
        self.group_start(geometry, self.places[leaf].group) + self.within_group(slot, leaf)
    }

    /// The offset of one leaf of one slot from the start of its group.
    pub fn within_group(&self, slot: usize, leaf: usize) -> usize {
        let Place { group, offset } = self.places[leaf];
        let Group { width, stride, .. } = self.groups[group];
        let tile_start = slot / width * width * stride;
        let lane = slot % width;
        tile_start + offset * width + lane * self.schema.leaves[leaf].scalar.size()
    }
}

/// Leaves that become one group, and how the layout asks for them to be stored.
struct Part {
    leaves: Vec<usize>,
    storage: Storage,
}

/// Splits the leaves into groups as the terms say.
fn partition(schema: &Schema, terms: &[Term]) -> Result<Vec<Part>> {
    let mut free: Vec<usize> = (0..schema.leaves.len()).collect();
    let mut parts = Vec::new();
    for term in terms {
        let mut leaves = if term.fields.is_empty() { std::mem::take(&mut free) } else { Vec::new() };
        for field in &term.fields {
            let selected = schema.select(field);
            let fields = || schema.paths(&Vec::from_iter(0..schema.leaves.len())).join(", ");
            ensure!(!selected.is_empty(), "`{}` has no field `{field}`, but: {}", schema.ty, fields());
            ensure!(selected.iter().all(|leaf| free.contains(leaf)), "`{field}` is listed twice");
            free.retain(|leaf| !selected.contains(leaf));
            leaves.extend(selected);
        }
        leaves.sort_unstable();
        let storage = term.storage;
        if storage == Storage::Columns {
            for leaf in leaves {
                parts.push(Part { leaves: vec![leaf], storage });
            }
        } else if !leaves.is_empty() {
            parts.push(Part { leaves, storage });
        }
    }
    ensure!(
        free.is_empty(),
        "no term holds {}; end with `+soa` or `+aos` to take the rest",
        schema.paths(&free).join(", ")
    );
    Ok(parts)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::schema::{GpuArray, Type};

    #[test]
    fn stated_offsets_give_each_leaf_an_aligned_place() {
        let schema = Arc::new(Schema::try_from(Type::of(<[f32; 2]>::SHAPE)).unwrap());
        let named = |text: &str| match Mapping::new(&schema, 1, &text.parse().unwrap()) {
            Ok(mapping) => mapping.layout.to_string(),
            Err(error) => error.to_string(),
        };
        assert_eq!(named("structs@8(0,4)"), "aos");
        assert_eq!(named("structs@16(8,0)"), "structs@16(8,0)");
        for (text, cause) in [
            ("structs@8(0)", "each of 2 leaves"),
            ("structs@8(0,0)", "overlaps"),
            ("structs@10(0,4)", "not aligned"),
            ("structs@12(0,6)", "not aligned"),
            ("structs@8(0,8)", "more than 8 bytes"),
        ] {
            assert!(named(text).contains(cause), "{text}");
        }
    }
    use crate::schema::tests::mixed;

    fn mapping(rank: usize, text: &str) -> Result<Mapping> {
        Mapping::new(&mixed(), rank, &text.parse()?)
    }

    /// The offsets of `flag`, `pos[0]`, `pos[1]`, `pos[2]` and `time`.
    fn offsets(text: &str, extents: &[usize], index: &[usize]) -> Vec<usize> {
        let mapping = mapping(extents.len(), text).unwrap();
        let geometry = mapping.geometry(extents).unwrap();
        (0..5).map(|leaf| mapping.offset(&geometry, index, leaf)).collect()
    }

    #[test]
    fn literal_offsets() {
        assert_eq!(offsets("aos", &[10], &[2]), [68, 56, 60, 64, 48]);
        assert_eq!(offsets("aos@16", &[10], &[2]), [84, 72, 76, 80, 64]);
        assert_eq!(offsets("soa", &[10], &[2]), [2, 520, 1800, 3080, 4368]);
        assert_eq!(offsets("aosoa4", &[10], &[5]), [169, 124, 140, 156, 96]);
        assert_eq!(offsets("aosoa8", &[10], &[9]), [329, 236, 268, 300, 176]);
        assert_eq!(offsets("aos@16(pos)+soa", &[10], &[2]), [2, 544, 548, 552, 4880]);
    }

    #[test]
    fn dimensions_are_ordered_and_rows_padded() {
        let slot = |text| offsets(text, &[3, 5], &[2, 1])[0];
        assert_eq!(slot("soa"), 11);
        assert_eq!(slot("soa order(1,0)"), 5);
        assert_eq!(slot("soa align(8)"), 17);
        assert_eq!(slot("soa order(1,0) align(4) skew(1)"), 7);
        assert_eq!(slot("soa align(8) offset(7)"), 24);
    }

    #[test]
    fn a_brick_lies_in_one_piece() {
        let slots =
            |text| [[0, 1], [1, 0], [0, 4], [2, 0], [2, 4]].map(|index| offsets(text, &[3, 5], &index)[0]);
        assert_eq!(slots("soa bricks(2,4)"), [1, 4, 8, 16, 24]);
        assert_eq!(slots("soa order(1,0) bricks(2,4)"), [2, 1, 16, 8, 24]);
        assert_eq!(offsets("soa bricks(2,2,2)", &[4, 4, 4], &[3, 0, 3])[0], 32 + 8 + 4 + 1);
        assert_eq!(mapping(2, "soa bricks(1,1)").unwrap().layout, Layout::soa());
    }

    #[test]
    fn spellings_of_one_mapping_share_a_name() {
        for (text, name) in [
            ("aos@8", "aos"),
            ("aos(time,pos,flag)", "aos"),
            ("aosoa8(flag)+soa", "soa"),
            ("soa(flag)+aos(pos[2],pos[0],pos[1])+aos", "aos(pos)+soa"),
            ("aos@16(pos)+aosoa4", "aosoa4(flag,time)+aos@16(pos)"),
            ("soa order(0) align(8)", "soa"),
        ] {
            assert_eq!(mapping(1, text).unwrap().layout.to_string(), name);
            assert_eq!(mapping(1, name).unwrap().groups, mapping(1, text).unwrap().groups);
        }
    }

    #[test]
    fn a_layout_that_does_not_fit_the_array_is_refused() {
        for (text, cause) in [
            ("aos(mass)+soa", "no field `mass`, but: flag, pos, time"),
            ("aos(pos)+aos(pos[1])+soa", "`pos[1]` is listed twice"),
            ("aos(pos)", "no term holds flag, time"),
            ("aos bricks(2,2)", "bricks of 2 dimensions, but the array has 1"),
            ("aos order(1,0)", "orders 2 dimensions, but the array has 1"),
        ] {
            let error = mapping(1, text).unwrap_err().to_string();
            assert!(error.contains(cause), "{text}: {error}");
        }
    }

    #[test]
    fn sizes_that_overflow_are_refused() {
        let mapping = mapping(3, "aos skew(1)").unwrap();
        for extents in [[1 << 32, 1 << 32, 1], [1, 1, usize::MAX], [0, usize::MAX, 2], [1 << 53, 1, 1]] {
            assert!(mapping.geometry(&extents).unwrap_err().to_string().contains("overflows"));
        }
    }
}
