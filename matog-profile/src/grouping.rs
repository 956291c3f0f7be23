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

impl Proposals {
    pub fn all(&self) -> Vec<Layout> {
        [&self.general[..], &self.groupings].concat()
    }
}

/// The layouts that these texts name, but for any that is the same for this type as one that is `known` or earlier.
fn distinct(schema: &Arc<Schema>, texts: &[String], known: &[Layout]) -> Vec<Layout> {
    let mut layouts = Vec::new();
    for text in texts {
        if let Ok(layout) = text.parse()
            && let Ok(mapping) = Mapping::new(schema, 1, &layout)
            && !known.contains(&mapping.layout)
            && !layouts.contains(&mapping.layout)
        {
            layouts.push(mapping.layout);
        }
    }
    layouts
}

/// The names of layouts that keep together the leaves that are used together.
fn grouping_names(schema: &Schema, uses: &[&[usize]]) -> Vec<String> {
    let mut sets: Vec<&[usize]> = Vec::new();
    for &leaves in uses {
        if (2..schema.leaves.len()).contains(&leaves.len()) && !sets.contains(&leaves) && sets.len() < SETS {
            sets.push(leaves);
        }
    }
    if sets.is_empty() {
        return Vec::new();
    }
    let group = |kind: &str, leaves: &[usize]| format!("{kind}({})+", schema.paths(leaves).join(","));
    let mut names = Vec::new();
    // One kernel's fields go together: as records for gathering, or in tiles for streaming.
    for set in &sets {
        names.extend(["aos", "aos@16", "aosoa32"].map(|kind| group(kind, set) + "soa"));
    }
    // Or the leaves that are always used together do, so that no kernel loads one that it does not need.
    let mut classes = BTreeMap::<Vec<bool>, Vec<usize>>::new();
    for leaf in 0..schema.leaves.len() {
        let membership = sets.iter().map(|set| set.contains(&leaf)).collect();
        classes.entry(membership).or_default().push(leaf);
    }
    for kind in ["aos", "aos@16"] {
        let groups = classes.values().filter(|leaves| leaves.len() > 1).map(|leaves| group(kind, leaves));
        names.push(groups.collect::<String>() + "soa");
    }
    names
}

/// `uses` has sets of leaves that a kernel reads or touches together, the most costly first.
pub(crate) fn propose(schema: &Arc<Schema>, uses: &[&[usize]]) -> Proposals {
    let mut names = Vec::from(["soa", "aos", "aos@8", "aos@16"].map(String::from));
    names.extend(TILE_WIDTHS.map(|width| format!("aosoa{width}")));
    let general = distinct(schema, &names, &[]);
    let groupings = distinct(schema, &grouping_names(schema, uses), &general);
    Proposals { general, groupings }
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
