//! The layouts that the arrays of one element type and rank move between, and the prices of that.

use crate::file::Digest;
use crate::layout::Layout;
use crate::plan::{Family, MAX_LAYOUTS};

/// A number for each layout of a market. The last stands for every layout that is not listed.
pub(super) type Row = [f32; MAX_LAYOUTS + 1];

pub(super) const ZEROS: Row = [0.0; MAX_LAYOUTS + 1];
pub(super) const UNLISTED: usize = MAX_LAYOUTS;

/// A set of a market's layouts.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct Set(u16);

impl Set {
    pub fn has(self, layout: usize) -> bool {
        self.0 >> layout & 1 != 0
    }

    pub fn with(self, layout: usize) -> Self {
        Self(self.0 | 1 << layout)
    }

    pub fn union(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }

    pub fn members(self) -> impl Iterator<Item = usize> {
        (0..MAX_LAYOUTS).filter(move |&layout| self.has(layout))
    }
}

/// What is known of an element type and rank before anything has run.
pub(crate) struct LayoutCandidates {
    pub schema: Digest,
    pub rank: usize,
    /// The layouts that are worth a trial, the most promising first.
    pub candidates: Vec<Layout>,
    /// A guess at the seconds to convert one element.
    pub price: f64,
}

pub(super) struct LayoutSet {
    pub schema: Digest,
    pub rank: usize,
    /// A plan's come first, in its order.
    pub layouts: Vec<Layout>,
    /// Those that an array with no limit may be given.
    pub open: Set,
    pub guess: f32,
    /// Seconds for each element, from one layout to each other.
    prices: [Row; MAX_LAYOUTS + 1],
    /// As they were at first. A plan's forecasts assume these.
    quoted: [Row; MAX_LAYOUTS + 1],
    /// The prices that are no guess.
    timed: [Set; MAX_LAYOUTS + 1],
    /// The seconds that a conversion takes however small the array is.
    overhead: f32,
}

impl LayoutSet {
    pub fn new(prospectus: LayoutCandidates, planned: Option<&Family>, overhead: f64) -> Self {
        let LayoutCandidates { schema, rank, candidates, price } = prospectus;
        let mut market = Self {
            schema,
            rank,
            layouts: planned.map_or_else(Vec::new, |family| family.layouts.clone()),
            open: Set::default(),
            guess: price as f32,
            prices: [ZEROS.map(|_| price as f32); _],
            quoted: [ZEROS; _],
            timed: Default::default(),
            overhead: overhead as f32,
        };
        candidates.iter().for_each(|layout| _ = market.list(layout));
        market.open = (0..market.layouts.len()).fold(Set::default(), Set::with);
        for (from, row) in planned.iter().flat_map(|family| &family.prices).enumerate() {
            for (to, &price) in row.iter().enumerate().filter(|(_, price)| price.is_finite()) {
                market.prices[from][to] = price as f32;
                market.timed[from] = market.timed[from].with(to);
            }
        }
        Self { quoted: market.prices, ..market }
    }

    /// A layout's index. A new one is added while there is room.
    pub fn list(&mut self, layout: &Layout) -> usize {
        self.layouts.iter().position(|known| known == layout).unwrap_or_else(|| {
            let index = self.layouts.len();
            self.layouts.extend((index < MAX_LAYOUTS).then(|| layout.clone()));
            index
        })
    }

    /// The seconds to convert an array.
    pub fn price(&self, from: usize, to: usize, elements: f32) -> f32 {
        if from == to { 0.0 } else { self.overhead + self.prices[from][to] * elements }
    }

    /// What the plan takes a conversion to cost.
    pub fn quote(&self, from: usize, to: usize, elements: f32) -> f32 {
        self.overhead + self.quoted[from][to] * elements
    }

    /// Learns from a conversion's time.
    pub fn record(&mut self, from: usize, to: usize, elements: f32, seconds: f32) {
        // A small array's time says nothing about a large one's.
        if seconds < 10.0 * self.overhead {
            return;
        }
        let known = self.prices[from][to];
        let found = (seconds - self.overhead) / elements;
        // Noise and the first use of a buffer only ever add time.
        let price = found.min((known * found).sqrt());
        self.prices[from][to] = price;
        self.timed[from] = self.timed[from].with(to);
        for (row, timed) in self.prices.iter_mut().zip(self.timed) {
            row.iter_mut()
                .enumerate()
                .filter(|(to, _)| !timed.has(*to))
                .for_each(|(_, guess)| *guess = price);
        }
    }

    pub fn family(&self) -> Family {
        let count = self.layouts.len();
        let row = |row: &Row| row[..count].iter().map(|&price| price.into()).collect();
        Family {
            schema: self.schema,
            rank: self.rank,
            layouts: self.layouts.clone(),
            prices: self.prices[..count].iter().map(row).collect(),
        }
    }
}
