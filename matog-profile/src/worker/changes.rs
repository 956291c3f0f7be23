//! What a launch changes in an array.

use std::ops::Range;
use std::sync::Arc;

use matog_runtime::__profiler::{Mapping, Schema};

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Changes {
    /// Those that differ in any element.
    pub leaves: Vec<usize>,
    /// From the first element that differs to the last.
    pub positions: Range<usize>,
}

impl Changes {
    /// Between two arrays of records.
    pub fn between(schema: &Arc<Schema>, before: &[u8], after: &[u8]) -> Self {
        let mapping = Mapping::records(schema);
        let record_bytes = mapping.element_bytes();
        // Many records at a time, so that the loop over their bytes is vectorised.
        let block_bytes = record_bytes * 1024_usize.div_ceil(record_bytes);
        let mut differences = vec![0; block_bytes];
        let mut changed_blocks = None;
        for (block, (old, new)) in before.chunks(block_bytes).zip(after.chunks(block_bytes)).enumerate() {
            if old != new {
                changed_blocks.get_or_insert(block..block).end = block + 1;
                for (difference, (old, new)) in differences.iter_mut().zip(old.iter().zip(new)) {
                    *difference |= old ^ new;
                }
            }
        }
        let has_changed = |leaf: &usize| {
            let offset = mapping.places[*leaf].offset;
            let bytes = offset..offset + schema.leaves[*leaf].scalar.size();
            differences.chunks(record_bytes).any(|record| record[bytes.clone()].iter().any(|&byte| byte != 0))
        };
        let Range { start, end } = changed_blocks.unwrap_or_default();
        let position = |block: usize| (block * block_bytes).min(before.len()) / record_bytes;
        Self {
            leaves: (0..schema.leaves.len()).filter(has_changed).collect(),
            positions: position(start)..position(end),
        }
    }
}

#[cfg(test)]
mod tests {
    use matog_runtime::__profiler::schema_of;

    use super::*;

    #[test]
    fn the_changes_cover_every_leaf_and_element_that_differs() {
        let schema = schema_of::<[u16; 3]>().unwrap();
        let before = vec![0; 6 * 1000];
        let mut after = before.clone();
        assert_eq!(Changes::between(&schema, &before, &after), Changes { leaves: vec![], positions: 0..0 });
        after[6 * 400 + 1] = 1;
        after[6 * 999 + 4] = 1;
        assert_eq!(
            Changes::between(&schema, &before, &after),
            Changes { leaves: vec![0, 2], positions: 342..1000 }
        );
    }
}
