//! Writes a [`Mapping`] as C++: the members of a map, which `maps.h` describes.

use super::emit;
use crate::layout::{Group, Mapping};
use crate::schema::Column;
use crate::variant::ArrayAccess;

/// The pointers through which a kernel reaches an array's groups.
///
/// A `__restrict__` pointer for each group tells the compiler that the groups do not overlap. But
/// an index that is known only at run time has to pick among the pointers, so the groups of a long
/// array field share one.
pub(crate) struct Streams {
    /// The group that each pointer points to.
    pub roots: Vec<usize>,
    /// The pointer of each group.
    pub of_group: Vec<usize>,
    /// The groups, and the sizes of leaves in them, that have the last pointers for themselves.
    by_size: Vec<(usize, usize)>,
}

impl Streams {
    pub fn new(mapping: &Mapping, writable: bool) -> Self {
        // Overlap matters only where something is written.
        let longest = if writable { 32 } else { 4 };
        let mut root: Vec<usize> = (0..mapping.groups.len()).collect();
        for column in mapping.schema.columns.iter().filter(|column| column.leaves.len() > longest) {
            let first = root[mapping.places[column.leaves[0]].group];
            for &leaf in &column.leaves {
                root[mapping.places[leaf].group] = first;
            }
        }
        let mut roots = root.clone();
        roots.sort_unstable();
        roots.dedup();
        let of_group = root.iter().map(|root| roots.partition_point(|other| other < root)).collect();
        Self { roots, of_group, by_size: Vec::new() }
    }

    /// The pointers of an argument. In a tile, the compiler cannot tell that leaves of different sizes do not overlap,
    /// which keeps it from merging the stores of adjacent elements. So there each size gets a pointer of its own.
    pub fn of_argument(mapping: &Mapping, writable: bool, access: &ArrayAccess) -> Self {
        let mut streams = Self::new(mapping, writable);
        if writable && access.adjacent > 1 {
            for (index, group) in mapping.groups.iter().enumerate().filter(|(_, group)| group.width > 1) {
                let size = |leaf: &usize| mapping.schema.leaves[*leaf].scalar.size();
                let sharers =
                    streams.of_group.iter().filter(|&&stream| stream == streams.of_group[index]).count();
                for other in [1, 2, 4, 8].into_iter().filter(|&other| other != size(&group.leaves[0])) {
                    if sharers == 1 && group.leaves.iter().any(|leaf| size(leaf) == other) {
                        streams.roots.push(index);
                        streams.by_size.push((index, other));
                    }
                }
            }
        }
        streams
    }

    /// The pointer for the leaves of one size in a group.
    fn of_leaves(&self, group: usize, size: usize) -> usize {
        match self.by_size.iter().position(|&own| own == (group, size)) {
            Some(index) => self.roots.len() - self.by_size.len() + index,
            None => self.of_group[group],
        }
    }

    pub fn single(mapping: &Mapping) -> Self {
        Self { roots: vec![0], of_group: vec![0; mapping.groups.len()], by_size: Vec::new() }
    }
}

/// How a map's elements are reached.
#[derive(Clone, Copy, Default)]
pub(super) struct Traits {
    pub writable: bool,
    pub cached: bool,
    pub narrow: bool,
    pub walked: bool,
    /// See [`ArrayAccess::adjacent`]. Zero means 1.
    pub adjacent: u32,
}

/// The constants of a map that do not depend on its element type.
pub(super) fn constants(out: &mut String, mapping: &Mapping, traits: Traits) {
    let Traits { writable, cached, narrow, walked, .. } = traits;
    emit!(out, "    static constexpr bool writable = {writable}, cached = {cached}, narrow = {narrow};");
    emit!(out, "    static constexpr bool walked = {walked}, row_major = {};", mapping.is_row_major());
    emit!(out, "    static constexpr int innermost = {};", mapping.order[mapping.rank() - 1]);
    let [sides, steps] = mapping.packed_bricks();
    let offset = mapping.padding.offset;
    emit!(out, "    static constexpr int offset = {offset}, brick_sides = {sides}, brick_steps = {steps};");
}

/// The pointers of a map, and a `place` function for each column.
pub(super) fn places(out: &mut String, mapping: &Mapping, streams: &Streams) {
    for stream in 0..streams.roots.len() {
        emit!(out, "    char* s{stream};");
    }
    for (i, column) in mapping.schema.columns.iter().enumerate() {
        emit!(
            out,
            "    MATOG_INLINE matog::Place place(matog::Column<{i}>, matog::Slot slot, int k) const {{"
        );
        place(out, mapping, streams, column, ["", "this->"], &|width| format!("matog::locate<{width}>("));
        emit!(out, "    }}");
    }
}

/// A function that exchanges two elements: a record at a time where there are records, and else a leaf at a time. A CPU
/// has too few registers to hold both elements whole.
pub(super) fn exchange(out: &mut String, mapping: &Mapping, streams: &Streams) {
    emit!(out, "    MATOG_INLINE void exchange(matog::Slot a, matog::Slot b) const {{");
    for (index, group) in mapping.groups.iter().enumerate() {
        let Group { width, stride, prefix, .. } = *group;
        let stream = streams.of_group[index];
        let root = streams.roots[stream];
        let capacities = prefix as i64 - mapping.groups[root].prefix as i64;
        let start = format!("s{stream} + ({capacities} * capacity + {} * gap)", index as i64 - root as i64);
        let leaf = |&leaf: &usize| (mapping.places[leaf].offset, mapping.schema.leaves[leaf].scalar.size());
        let parts = if width == 1 { vec![(0, stride)] } else { group.leaves.iter().map(leaf).collect() };
        for (offset, size) in parts {
            emit!(out, "        matog::exchange<{width}, {size}>({start}, a, b, {stride}, {offset});");
        }
    }
    emit!(out, "    }}");
}

/// Where a leaf is: what must be a constant, and what may be linear in its index.
#[derive(Clone, Copy, PartialEq)]
struct Location {
    stream: usize,
    width: usize,
    stride: usize,
    /// From the pointer to the group in capacities and in gaps, and the offset in a record.
    distances: [i64; 3],
}

/// The statements that return where leaf `k` of a column is. `owners` go before a pointer's name and before a
/// member of the frame, and `opening` starts the call that locates it, given the tile's width.
pub(super) fn place(
    out: &mut String,
    mapping: &Mapping,
    streams: &Streams,
    column: &Column,
    [map, frame]: [&str; 2],
    opening: &dyn Fn(usize) -> String,
) {
    let locate = |&leaf: &usize| {
        let place = mapping.places[leaf];
        let group = &mapping.groups[place.group];
        let stream = streams.of_leaves(place.group, mapping.schema.leaves[leaf].scalar.size());
        let root = streams.roots[stream];
        let capacities = group.prefix as i64 - mapping.groups[root].prefix as i64;
        let distances = [capacities, place.group as i64 - root as i64, place.offset as i64];
        Location { stream, width: group.width, stride: group.stride, distances }
    };
    let size = mapping.schema.leaves[column.leaves[0]].scalar.size();
    let call = |at: &Location, steps: [i64; 3]| {
        let [capacities, gaps, offset] = std::array::from_fn(|i| match steps[i] {
            0 => at.distances[i].to_string(),
            step => format!("({} + {step} * k)", at.distances[i]),
        });
        let Location { stream, width, stride, .. } = at;
        let group = match (&*capacities, &*gaps) {
            ("0", "0") => format!("{map}s{stream}"),
            _ => format!("{map}s{stream} + ({capacities} * {frame}capacity + {gaps} * {frame}gap)"),
        };
        format!("return {}{group}, slot, {stride}, {offset}, {size});", opening(*width))
    };
    let locations: Vec<_> = column.leaves.iter().map(locate).collect();
    let first = locations[0];
    let second = locations[1.min(locations.len() - 1)];
    let steps = std::array::from_fn(|i| second.distances[i] - first.distances[i]);
    let linear = |(k, at): (i64, &Location)| {
        *at == Location { distances: std::array::from_fn(|i| first.distances[i] + k * steps[i]), ..first }
    };
    if (0..).zip(&locations).all(linear) {
        return emit!(out, "        {}", call(&first, steps));
    }
    emit!(out, "        switch (k) {{\n        default:");
    for (k, at) in locations.iter().enumerate() {
        emit!(out, "        case {k}: {}", call(at, [0; 3]));
    }
    emit!(out, "        }}");
}
