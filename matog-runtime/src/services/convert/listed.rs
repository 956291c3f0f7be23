//! The arguments of `listed.cu`, the one kernel that copies and compares arrays of any type and layouts.

use super::side::Side;
use crate::layout::{MAX_RANK, Mapping, Spacing};
use crate::schema::Scalar;

/// The kinds of float, with the bits of their mantissas.
const FLOATS: [(Scalar, usize); 4] =
    [(Scalar::F16, 10), (Scalar::Bf16, 7), (Scalar::F32, 23), (Scalar::F64, 52)];

/// The bytes of a `Leaf` for each leaf.
pub(super) fn leaves(to: &Mapping, from: &Mapping) -> Vec<u8> {
    let mut words = Vec::new();
    for (index, leaf) in to.schema.leaves.iter().enumerate() {
        for mapping in [to, from] {
            let place = mapping.places[index];
            let group = &mapping.groups[place.group];
            let offset = place.group * Spacing::GLOBAL.gap + place.offset * group.width;
            words.extend([group.prefix, offset, group.width - 1, group.stride]);
        }
        let kind = FLOATS.iter().position(|&(scalar, _)| scalar == leaf.scalar);
        words.extend([leaf.scalar.size(), kind.map_or(0, |kind| FLOATS[kind].1), kind.unwrap_or(0)]);
    }
    words.into_iter().flat_map(|word| (word as u64).to_ne_bytes()).collect()
}

/// The words of a `Job`. It compares if there is a relative `tolerance` for each type of float.
pub(super) fn job(
    to: Side,
    from: Side,
    extents: &[usize],
    count: usize,
    tolerance: Option<&dyn Fn(Scalar) -> f64>,
) -> Vec<usize> {
    let mut job = Vec::new();
    for Side { mapping, geometry, first, .. } in [to, from] {
        job.push(geometry.capacity);
        job.extend(geometry.strides);
        job.extend([first, mapping.is_row_major().into(), mapping.padding.offset]);
        job.extend(mapping.packed_bricks());
    }
    job.extend((0..MAX_RANK).map(|d| extents.get(d).copied().unwrap_or(1)));
    job.extend([extents.len(), count, to.mapping.places.len(), tolerance.is_some().into()]);
    // A step is at most one part in the mantissa's range, and twice that past the next power of two.
    let steps = |(scalar, bits): (Scalar, usize)| {
        (tolerance.map_or(0.0, |of| of(scalar)).min(0.5) * (1_u64 << (bits - 1)) as f64) as usize
    };
    job.extend(FLOATS.map(steps));
    job
}
