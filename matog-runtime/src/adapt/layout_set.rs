//! The layouts that the arrays of one element type and rank can have, and the cost of converting between
//! them.

use crate::file::Digest;
use crate::layout::Layout;
use crate::plan::{Family, MAX_LAYOUTS};

/// A number for each layout of a [`LayoutSet`]. The last entry is that of [`UNLISTED`].
pub(super) type PerLayout = [f32; MAX_LAYOUTS + 1];

pub(super) const ZEROS: PerLayout = [0.0; MAX_LAYOUTS + 1];

/// The index of every layout for which a [`LayoutSet`] had no more room.
pub(super) const UNLISTED: usize = MAX_LAYOUTS;

/// Some of the layouts of a [`LayoutSet`], with one bit for each index.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct LayoutMask(u16);

impl LayoutMask {
    pub fn only(layout: usize) -> Self {
        Self(1 << layout)
    }

    pub fn contains(self, layout: usize) -> bool {
        (self.0 >> layout) & 1 != 0
    }

    pub fn insert(&mut self, layout: usize) {
        self.0 |= 1 << layout;
    }

    pub fn union(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }

    pub fn intersection(self, other: Self) -> Self {
        Self(self.0 & other.0)
    }

    /// The listed layouts in the mask, in their order.
    pub fn iter(self) -> impl Iterator<Item = usize> {
        (0..MAX_LAYOUTS).filter(move |&layout| self.contains(layout))
    }
}

/// What is known of an element type and rank before anything has run.
pub(crate) struct LayoutCandidates {
    pub schema: Digest,
    pub rank: usize,
    /// The layouts that are worth a trial, the most promising first.
    pub candidates: Vec<Layout>,
    /// A guess at the seconds to convert one element.
    pub conversion_cost: f64,
}

/// The layouts of one element type and rank. The rest of the policy names a layout by its index here.
pub(super) struct LayoutSet {
    pub schema: Digest,
    pub rank: usize,
    /// The plan's layouts come first, in the plan's order.
    pub layouts: Vec<Layout>,
    /// The layouts that an array may be given unless the application has limited it.
    pub allowed_by_default: LayoutMask,
    /// The first guess at the seconds to convert one element.
    pub guessed_cost: f32,
    /// The seconds to convert one element, indexed by the old layout and then by the new one.
    costs: [PerLayout; MAX_LAYOUTS + 1],
    /// `costs` as they were before this run timed any conversion. A plan's forecasts assume these.
    planned_costs: [PerLayout; MAX_LAYOUTS + 1],
    /// The entries of `costs` that were measured. The others are guesses.
    measured: [LayoutMask; MAX_LAYOUTS + 1],
    /// The seconds that a conversion takes however small the array is.
    overhead: f32,
}

impl LayoutSet {
    pub fn new(candidates: LayoutCandidates, planned: Option<&Family>, overhead: f64) -> Self {
        let guessed_cost = candidates.conversion_cost as f32;
        let mut set = Self {
            schema: candidates.schema,
            rank: candidates.rank,
            layouts: Vec::new(),
            allowed_by_default: LayoutMask::default(),
            guessed_cost,
            costs: [[guessed_cost; _]; _],
            planned_costs: [ZEROS; _],
            measured: Default::default(),
            overhead: overhead as f32,
        };
        if let Some(family) = planned {
            set.load(family);
        }
        set.planned_costs = set.costs;
        for layout in &candidates.candidates {
            set.find_or_add(layout);
        }
        for layout in 0..set.layouts.len() {
            set.allowed_by_default.insert(layout);
        }
        set
    }

    /// Takes the layouts of a plan, and the costs that it has measured.
    fn load(&mut self, family: &Family) {
        self.layouts = family.layouts.clone();
        for (from, row) in family.conversion_costs.iter().enumerate() {
            for (to, &cost) in row.iter().enumerate() {
                if cost.is_finite() {
                    self.costs[from][to] = cost as f32;
                    self.measured[from].insert(to);
                }
            }
        }
    }

    /// The index of a layout. A new layout is added if there is room, and is [`UNLISTED`] otherwise.
    pub fn find_or_add(&mut self, layout: &Layout) -> usize {
        if let Some(index) = self.layouts.iter().position(|known| known == layout) {
            return index;
        }
        let index = self.layouts.len();
        if index < MAX_LAYOUTS {
            self.layouts.push(layout.clone());
        }
        index
    }

    /// The seconds to convert an array.
    pub fn conversion_cost(&self, from: usize, to: usize, elements: f32) -> f32 {
        if from == to { 0.0 } else { self.overhead + self.costs[from][to] * elements }
    }

    /// The seconds that the plan expects a conversion to take.
    pub fn planned_conversion_cost(&self, from: usize, to: usize, elements: f32) -> f32 {
        self.overhead + self.planned_costs[from][to] * elements
    }

    /// Learns from the time that a conversion took.
    pub fn record_timing(&mut self, from: usize, to: usize, elements: f32, seconds: f32) {
        // A small array's time says nothing about a large one's.
        if seconds < 10.0 * self.overhead {
            return;
        }
        let expected = self.costs[from][to];
        let observed = (seconds - self.overhead) / elements;
        // Noise and the first use of a buffer only ever add time. So a lower cost is accepted at once, and
        // a higher one moves the estimate only to the geometric mean.
        let cost = observed.min((expected * observed).sqrt());
        self.costs[from][to] = cost;
        self.measured[from].insert(to);
        self.replace_guesses(cost);
    }

    fn replace_guesses(&mut self, cost: f32) {
        for (row, measured) in self.costs.iter_mut().zip(self.measured) {
            for (to, entry) in row.iter_mut().enumerate() {
                if !measured.contains(to) {
                    *entry = cost;
                }
            }
        }
    }

    /// The set in the form that a plan stores.
    pub fn to_family(&self) -> Family {
        let count = self.layouts.len();
        let mut conversion_costs = Vec::new();
        for row in &self.costs[..count] {
            conversion_costs.push(row[..count].iter().map(|&cost| f64::from(cost)).collect());
        }
        Family { schema: self.schema, rank: self.rank, layouts: self.layouts.clone(), conversion_costs }
    }
}
