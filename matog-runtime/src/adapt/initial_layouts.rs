//! Learns the layout in which the arrays of one name do best, so that short-lived arrays start in it.

use std::collections::HashMap;

use super::layout_set::{LayoutMask, PerLayout, ZEROS};

/// Nothing is learned about arrays with further names.
const MAX_NAMES: usize = 4096;

/// The savings are multiplied by this for each new array, so that recent arrays count most.
const DECAY: f32 = 0.75;

/// How the arrays of one name, element type and rank have done in each layout.
pub(super) struct NameRecord {
    pub name: String,
    pub layout_set: usize,
    /// The seconds that each layout would have saved. Only the differences between them matter.
    savings: PerLayout,
    /// The layouts for which `savings` says anything.
    known: LayoutMask,
    /// The layouts whose savings were known at every launch, once there has been one.
    always_known: Option<LayoutMask>,
    /// The layout in which the latest array started.
    latest_layout: Option<usize>,
}

impl NameRecord {
    /// Counts a launch that each `known` layout would have shortened by `savings` times `scale`.
    pub fn count_launch(&mut self, savings: &PerLayout, scale: f32, known: LayoutMask) {
        for (total, saving) in self.savings.iter_mut().zip(savings) {
            *total += saving * scale;
        }
        self.known = self.known.union(known);
        self.always_known = Some(self.always_known.unwrap_or(known).intersection(known));
    }

    /// Whether a layout's savings cover every launch. Otherwise they may leave out a phase in which it would have lost.
    pub fn covers_every_launch(&self, layout: usize) -> bool {
        self.always_known.is_some_and(|known| known.contains(layout))
    }

    /// The `allowed` layout in which the next array should start, if there is reason to prefer one.
    pub fn best_layout(&self, allowed: LayoutMask) -> Option<usize> {
        let candidates = || self.known.iter().filter(|&layout| allowed.contains(layout));
        // This finds the first of the layouts that save most. `max_by` would find the last.
        let best = candidates().min_by(|&a, &b| self.savings[b].total_cmp(&self.savings[a]))?;
        // The layout that was chosen before is kept if it ties with that one.
        if let Some(latest) = self.latest_layout
            && allowed.contains(latest)
            && self.savings[latest] >= self.savings[best]
        {
            return Some(latest);
        }
        let beats_another = candidates().any(|other| self.savings[other] < self.savings[best]);
        if beats_another { Some(best) } else { None }
    }

    /// Notes that a new array starts in this layout. If the previous array did not, returns the seconds
    /// that this layout would have saved.
    pub fn record_creation(&mut self, layout: usize) -> Option<f32> {
        let previous = self.latest_layout.replace(layout);
        let saving = self.savings[layout] - self.savings[previous.unwrap_or(layout)];
        for total in &mut self.savings {
            *total *= DECAY;
        }
        if previous == Some(layout) { None } else { Some(saving) }
    }
}

#[derive(Default)]
pub(super) struct InitialLayouts {
    pub records: Vec<NameRecord>,
    /// The index in `records` of each name and layout set.
    indices: HashMap<(String, usize), usize>,
}

impl InitialLayouts {
    /// The index of the record for a name. A new record is added if there is room.
    pub fn find_or_add(&mut self, name: &str, layout_set: usize) -> Option<usize> {
        let key = (name.to_owned(), layout_set);
        if let Some(&index) = self.indices.get(&key) {
            return Some(index);
        }
        let index = self.records.len();
        if index == MAX_NAMES {
            return None;
        }
        self.records.push(NameRecord {
            name: name.to_owned(),
            layout_set,
            savings: ZEROS,
            known: LayoutMask::default(),
            always_known: None,
            latest_layout: None,
        });
        self.indices.insert(key, index);
        Some(index)
    }
}
