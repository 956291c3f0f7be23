//! Learns the layout in which the arrays of one name do best, so that short-lived ones start in it.

use std::collections::HashMap;

use super::market::{Row, Set, ZEROS};

/// Arrays of further names are born in the default layout.
const MAX_NAMES: usize = 4096;

/// How much of a tally outlasts a birth.
const MEMORY: f32 = 0.75;

pub(super) struct Tally {
    pub name: String,
    pub market: usize,
    /// The seconds that each layout would have saved. Only differences matter.
    saved: Row,
    known: Set,
    /// That of the latest birth.
    latest: Option<usize>,
}

impl Tally {
    pub fn count(&mut self, lost: &Row, scale: f32, known: Set) {
        self.saved.iter_mut().zip(lost).for_each(|(saved, lost)| *saved += lost * scale);
        self.known = self.known.union(known);
    }

    /// The best of the `open` layouts, if any has done better than another.
    pub fn best_initial_layout(&self, open: Set) -> Option<usize> {
        let known = || self.known.members().filter(|&layout| open.has(layout));
        let best = known().max_by(|&a, &b| self.saved[a].total_cmp(&self.saved[b]))?;
        let is_clear = known().any(|other| self.saved[other] < self.saved[best]);
        // A tie keeps what was chosen before.
        let tied = |layout: &usize| open.has(*layout) && self.saved[*layout] >= self.saved[best];
        self.latest.filter(tied).or(is_clear.then_some(best))
    }

    /// Notes a birth. Unless its layout is the last one's, returns what it would have saved.
    pub fn record_creation(&mut self, layout: usize) -> Option<f32> {
        let earlier = self.latest.replace(layout);
        let saving = self.saved[layout] - self.saved[earlier.unwrap_or(layout)];
        self.saved = self.saved.map(|saved| MEMORY * saved);
        (earlier != Some(layout)).then_some(saving)
    }
}

#[derive(Default)]
pub(super) struct Births {
    pub tallies: Vec<Tally>,
    indices: HashMap<(String, usize), usize>,
}

impl Births {
    pub fn tally(&mut self, name: &str, market: usize) -> Option<usize> {
        let key = (name.to_owned(), market);
        if self.tallies.len() == MAX_NAMES {
            return self.indices.get(&key).copied();
        }
        Some(*self.indices.entry(key).or_insert_with(|| {
            let name = name.to_owned();
            self.tallies.push(Tally { name, market, saved: ZEROS, known: Set::default(), latest: None });
            self.tallies.len() - 1
        }))
    }
}
