//! Writes a [`Mapping`] as C++: the members of a map, which `maps.h` describes.

use super::emit;
use crate::layout::Mapping;
use crate::schema::Column;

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
        Self { roots, of_group }
    }

    pub fn single(mapping: &Mapping) -> Self {
        Self { roots: vec![0], of_group: vec![0; mapping.groups.len()] }
    }
}

/// How a map's elements are reached.
#[derive(Clone, Copy, Default)]
pub(super) struct Traits {
    pub writable: bool,
    pub cached: bool,
    pub narrow: bool,
    pub walked: bool,
}

/// The constants of a map that do not depend on its element type.
pub(super) fn constants(out: &mut String, mapping: &Mapping, traits: Traits) {
    let Traits { writable, cached, narrow, walked } = traits;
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
        let stream = streams.of_group[place.group];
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
