//! Writes the header that specialises a conversion kernel for two mappings.

use crate::codegen::emit;
use crate::layout::{Mapping, Spacing};

/// Wider elements, or wider tiles in the source, are moved no faster as quads.
const MOST_QUAD_BYTES: usize = 256;
const MOST_QUAD_WIDTH: usize = 32;

pub(super) fn innermost(mapping: &Mapping) -> usize {
    mapping.order[mapping.rank() - 1]
}

/// The unsigned integer that holds a leaf.
fn leaf_type(mapping: &Mapping, leaf: usize, in_c: bool) -> String {
    let types = ["char", "short", "int", if in_c { "long" } else { "long long" }];
    format!("unsigned {}", types[mapping.schema.leaves[leaf].scalar.size().ilog2() as usize])
}

/// Each four leaves of 4 bytes that follow each other in a record.
fn quads(mapping: &Mapping) -> Vec<[usize; 4]> {
    let offset = |leaf: usize| mapping.places[leaf].offset;
    let mut quads = Vec::new();
    for group in mapping.groups.iter().filter(|group| group.width == 1) {
        let mut words = group.leaves.clone();
        words.retain(|&leaf| mapping.schema.leaves[leaf].scalar.size() == 4);
        words.sort_by_key(|&leaf| offset(leaf));
        for run in words.chunk_by(|&a, &b| offset(a) + 4 == offset(b)) {
            quads.extend(run.as_chunks::<4>().0);
        }
    }
    quads
}

/// The body of a macro that has `Q` for each quad of a side, and `X` for each other leaf.
fn parts(mapping: &Mapping, side: &str) -> String {
    let place =
        |leaf: usize| format!("{side}{}, {}", mapping.places[leaf].group, mapping.places[leaf].offset);
    let quads = quads(mapping);
    let mut list =
        String::from_iter(quads.iter().map(|&[a, b, c, d]| format!(" Q({a}, {b}, {c}, {d}, {})", place(a))));
    for leaf in (0..mapping.places.len()).filter(|leaf| !quads.as_flattened().contains(leaf)) {
        list += &format!(" X({leaf}, {}, {})", leaf_type(mapping, leaf, false), place(leaf));
    }
    list
}

/// Names no struct or field, so that types with the same leaves share their compiled code.
pub(super) fn tables(to: &Mapping, from: &Mapping, sizes: &[(&str, usize)], in_c: bool) -> String {
    let mut out = String::new();
    let facts = [
        ("RANK", to.rank()),
        ("GAP", Spacing::GLOBAL.gap),
        ("TO_ORDER", to.packed_order()),
        ("FROM_INNERMOST", innermost(from)),
    ];
    for (name, value) in facts.iter().chain(sizes) {
        emit!(out, "#define {name} {value}");
    }
    for (side, upper, mapping) in [("To", "TO", to), ("From", "FROM", from)] {
        emit!(out, "#define {upper}_BYTES {}", mapping.element_bytes());
        emit!(out, "#define {upper}_ROW_MAJOR {}", mapping.is_row_major());
        emit!(out, "#define {upper}_OFFSET {}", mapping.padding.offset);
        let [sides, steps] = mapping.packed_bricks();
        emit!(out, "#define {upper}_BRICKS {sides}, {steps}");
        emit!(out, "#define {upper}_BRICK_SLOTS {}", mapping.brick_slots());
        for (i, group) in mapping.groups.iter().enumerate() {
            let facts = format!("{i}, {}, {}, {}", group.width, group.stride, group.prefix);
            out += &if in_c {
                format!("#define {side}{i} {facts}\n")
            } else {
                format!("using {side}{i} = Group<{facts}>;\n")
            };
        }
        let list: String = (0..mapping.groups.len()).map(|i| format!(" X({side}{i})")).collect();
        emit!(out, "#define EACH_{upper}_GROUP(X){list}");
    }
    let has_quads = quads(to) != quads(from)
        && to.element_bytes() <= MOST_QUAD_BYTES
        && from.groups.iter().all(|group| group.width <= MOST_QUAD_WIDTH);
    emit!(out, "#define HAS_QUADS {}", u8::from(has_quads));
    if has_quads {
        emit!(out, "#define EACH_TO_PART(Q, X){}", parts(to, "To"));
        emit!(out, "#define EACH_FROM_PART(Q, X){}", parts(from, "From"));
    }
    out += "#define EACH_LEAF(X)";
    for (i, (own, other)) in to.places.iter().zip(&from.places).enumerate() {
        let ty = leaf_type(to, i, in_c);
        out += &format!(
            " \\\n X({i}, {ty}, To{}, {}, From{}, {})",
            own.group, own.offset, other.group, other.offset
        );
    }
    out + "\n"
}
