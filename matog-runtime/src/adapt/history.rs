//! What an array remembers: the time that it has lost by not being in each other layout.
//!
//! This is the work function algorithm for metrical task systems (Borodin, Linial and Saks). Regret for a
//! layout is how much cheaper the best schedule that ends in it is than the best that ends in the current
//! one. The array converts when that reaches the price.

use super::Reason;
use super::market::{LayoutSet, Row, Set, UNLISTED, ZEROS};
use crate::plan::Use;

/// A plan is followed until the conversions that have not paid come to this many prices.
const CREDIT: f32 = 2.0;

/// The share of the run time that is written off against such conversions.
const WRITE_OFF: f32 = 1.0 / 256.0;

/// An array that has a choice of layouts.
pub(crate) struct History {
    pub(super) market: usize,
    pub(super) elements: f32,
    pub(super) layout: usize,
    pub(super) allowed: Set,
    pub(super) previous: Option<Use>,
    pub(super) regret: Row,
    /// The tally that its launches count towards, until it converts for a new phase.
    pub(super) tally: Option<usize>,
    /// The layout before this one, and why it was left.
    left: Option<(usize, Reason)>,
    /// The prices of planned conversions, less what they have saved.
    debt: f32,
    /// What the latest launch lost, and what that adds to the debt unless the array converts for it.
    lost: Row,
    owed: f32,
}

impl History {
    pub fn grow(&mut self, elements: usize) {
        self.elements = elements as f32;
    }

    pub(super) fn new(market: usize, elements: usize, tally: Option<usize>) -> Self {
        Self {
            market,
            elements: elements.max(1) as f32,
            layout: UNLISTED,
            allowed: Set::default(),
            previous: None,
            regret: ZEROS,
            tally,
            left: None,
            debt: 0.0,
            lost: ZEROS,
            owed: 0.0,
        }
    }

    /// The seconds to convert it to a layout.
    pub(super) fn price(&self, market: &LayoutSet, to: usize) -> f32 {
        market.price(self.layout, to, self.elements)
    }

    /// Counts a launch of `seconds`, which each layout would shorten by `lost` times `scale`. Returns whether
    /// a layout that it favours has earned its price.
    #[inline]
    pub(super) fn suffer(&mut self, lost: &Row, scale: f32, seconds: f32, market: &LayoutSet) -> bool {
        let count = market.layouts.len().min(UNLISTED);
        let mut lead = 0.0;
        let mut due = false;
        for (layout, lost) in lost[..count].iter().enumerate() {
            self.lost[layout] = lost * scale;
            self.regret[layout] += lost * scale;
            lead = greater(lead, lesser(self.regret[layout], self.price(market, layout)));
        }
        for (layout, &lost) in lost[..count].iter().enumerate() {
            let price = self.price(market, layout);
            // Any layout can be reached from the leader. Regret beyond the price can pay for another array
            // of a launch, but without a cap it would in the end overrule whatever that one's other kernels
            // want.
            self.regret[layout] = lesser(greater(self.regret[layout], lead - price), 2.0 * price);
            due |= lost > 0.0 && self.regret[layout] >= price;
        }
        self.debt = greater(self.debt + self.owed - WRITE_OFF * seconds, 0.0);
        self.owed = self
            .left
            .filter(|(_, reason)| *reason == Reason::Plan)
            .map_or(0.0, |(layout, _)| self.lost[layout]);
        due
    }

    /// Whether planned conversions have been paying, so that another at this price is worth the risk.
    pub(super) fn trusts_plan(&self, price: f32) -> bool {
        self.debt <= CREDIT * price
    }

    /// Notes a conversion.
    pub(super) fn convert(&mut self, to: usize, reason: Reason, market: &LayoutSet) {
        let earned = self.regret[to];
        let price = self.price(market, to);
        for (layout, regret) in self.regret.iter_mut().enumerate() {
            let onward = market.price(to, layout, self.elements);
            *regret = match reason {
                Reason::Loss => (*regret - earned.max(price)).max(-onward).min(onward),
                _ => -onward,
            };
        }
        if reason == Reason::Trial {
            // The way back is half paid for.
            self.regret[self.layout] = 0.0;
        } else if self.left.is_none_or(|(_, earlier)| earlier != Reason::Trial) {
            self.tally = None;
        }
        self.owed = if reason == Reason::Plan { price - self.lost[to] } else { 0.0 };
        self.left = Some((self.layout, reason));
        self.layout = to;
    }
}

// Unlike `f32::max` and `min`, these are one instruction.
fn greater(a: f32, b: f32) -> f32 {
    if a > b { a } else { b }
}

fn lesser(a: f32, b: f32) -> f32 {
    if a < b { a } else { b }
}
