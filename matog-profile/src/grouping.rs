//! Proposes a few ways to store a struct, from the fields that its kernels use.

use std::collections::BTreeMap;
use std::sync::Arc;

use matog_runtime::__profiler::{Mapping, Schema, TILE_WIDTHS};
use matog_runtime::Layout;

/// Field groups are proposed for this many of the most costly sets of fields.
const SETS: usize = 4;

/// Layouts without a dimension order or row padding, under their simplest names.
pub(crate) struct Proposals {
    /// SoA, AoS and each kind of AoSoA.
    pub general: Vec<Layout>,
    pub groupings: Vec<Layout>,
}

/// `uses` has sets of leaves that a kernel reads or touches together, the most costly first.
pub(crate) fn propose(schema: &Arc<Schema>, uses: &[&[usize]]) -> Proposals {
    let mut seen = Vec::new();
    let mut distinct = |texts: Vec<String>| {
        let mappings = texts.iter().filter_map(|text| Mapping::new(schema, 1, &text.parse().ok()?).ok());
        let is_new = |layout: &Layout| {
            !seen.contains(layout) && {
                seen.push(layout.clone());
                true
            }
        };
        mappings.map(|mapping| mapping.layout).filter(is_new).collect()
    };
    let tiled = TILE_WIDTHS.map(|width| format!("aosoa{width}"));
    let general =
        distinct(["soa", "aos", "aos@8", "aos@16"].map(String::from).into_iter().chain(tiled).collect());

    let mut sets: Vec<&[usize]> = Vec::new();
    for &leaves in uses {
        if (2..schema.leaves.len()).contains(&leaves.len()) && !sets.contains(&leaves) && sets.len() < SETS {
            sets.push(leaves);
        }
    }
    let term = |storage: &str, leaves: &[usize]| format!("{storage}({})+", schema.paths(leaves).join(","));
    let mut texts = Vec::new();
    // One kernel's fields together: as records for gathering, or in tiles for streaming.
    for set in &sets {
        texts.extend(["aos", "aos@16", "aosoa32"].map(|storage| term(storage, set) + "soa"));
    }
    // The leaves that are always used together, so that no kernel loads one that it does not need.
    let mut classes = BTreeMap::<Vec<bool>, Vec<usize>>::new();
    for leaf in 0..schema.leaves.len() {
        classes.entry(sets.iter().map(|set| set.contains(&leaf)).collect()).or_default().push(leaf);
    }
    for storage in ["aos", "aos@16"].into_iter().filter(|_| !sets.is_empty()) {
        let terms = classes.values().filter(|leaves| leaves.len() > 1).map(|leaves| term(storage, leaves));
        texts.push(terms.collect::<String>() + "soa");
    }
    Proposals { general, groupings: distinct(texts) }
}

#[cfg(test)]
mod tests {
    use matog_runtime::__profiler::schema_of;

    use super::*;

    #[test]
    fn groups_follow_the_touched_fields() {
        #[derive(matog::GpuArray)]
        struct Body {
            pos: [f32; 3],
            vel: [f32; 3],
            mass: f32,
            id: u32,
        }
        let uses: [&[usize]; 4] = [&[0, 1, 2, 6], &[7], &[0, 1, 2, 3, 4, 5], &[0, 1, 2, 6]];
        let proposals = propose(&schema_of::<Body>().unwrap(), &uses);
        assert_eq!(proposals.general.len(), 8, "padding changes nothing in 32 bytes");
        assert_eq!(
            Vec::from_iter(proposals.groupings.iter().map(Layout::to_string)),
            [
                "aos(pos,mass)+soa",
                "aosoa32(pos,mass)+soa",
                "aos(pos,vel)+soa",
                "aos@16(pos,vel)+soa",
                "aosoa32(pos,vel)+soa",
                "aos(pos)+aos(vel)+soa",
                "aos@16(pos)+aos@16(vel)+soa"
            ]
        );
    }

    #[test]
    fn a_scalar_has_one_layout() {
        let proposals = propose(&schema_of::<f32>().unwrap(), &[&[0]]);
        assert_eq!((proposals.general, proposals.groupings), (vec![Layout::soa()], vec![]));
    }
}
