//! Decides when an array changes its layout. A pure function of costs: no device and no clock.
//!
//! All costs are in seconds for each element of the array, so they carry over to other sizes.

use serde::{Deserialize, Serialize};

use crate::Layout;
use crate::file::Digest;

/// The layouts that the arrays of one element type and rank move between.
#[derive(Debug, Serialize, Deserialize)]
pub struct Family {
    /// The element type's identity.
    pub schema: Digest,
    /// The number of dimensions.
    pub rank: usize,
    /// Costs are listed in this order.
    pub layouts: Vec<Layout>,
    /// `prices[from][to]` is the cost of a conversion.
    pub prices: Vec<Vec<f64>>,
}

impl Family {
    pub(crate) fn is_square(&self) -> bool {
        self.prices.len() == self.layouts.len()
            && self.prices.iter().all(|row| row.len() == self.layouts.len())
    }
}

/// An array's place in a kernel's arguments.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Use {
    /// The kernel and its arguments' types.
    pub signature: Digest,
    /// The index among the distinct arrays.
    pub array: usize,
}

/// What one use costs in each layout of a family. A layout that was not verified costs infinity.
#[derive(Debug, Serialize, Deserialize)]
pub struct ArrayCosts {
    /// An index into the plan's families.
    pub family: usize,
    /// The cost of this launch alone.
    pub launch: Vec<f64>,
    /// For each use that came just before this one in a profiled run (`None` for the array's birth):
    /// the typical cost of this launch and all later ones, if they are scheduled at their best.
    pub outlooks: Vec<(Option<Use>, Vec<f64>)>,
}

impl ArrayCosts {
    pub(crate) fn suits(&self, family: &Family) -> bool {
        let count = family.layouts.len();
        self.launch.len() == count && self.outlooks.iter().all(|(_, costs)| costs.len() == count)
    }
}

/// An array that is about to be used.
pub(crate) struct Situation<'a> {
    pub costs: &'a ArrayCosts,
    pub family: &'a Family,
    pub current: usize,
    /// What each conversion costs on top of its price.
    pub overhead: f64,
    pub permitted: &'a dyn Fn(usize) -> bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Reason {
    /// The launches that tend to follow save more than the price.
    Outlook,
    /// The time already lost has reached the price.
    Regret,
}

#[derive(Debug)]
pub(crate) struct Decision {
    pub layout: usize,
    pub reason: Reason,
    pub saving: f64,
    pub price: f64,
}

/// What an array remembers.
#[derive(Default)]
pub(crate) struct History {
    pub previous: Option<Use>,
    /// For each layout, the most that it would have saved over any stretch of launches up to now.
    regret: Vec<f64>,
}

impl History {
    pub fn forget_regret(&mut self) {
        self.regret.clear();
    }

    /// The layout to convert to before this launch, if any.
    pub fn decide(&mut self, situation: &Situation) -> Option<Decision> {
        let &Situation { costs, family, current, overhead, permitted } = situation;
        self.regret.resize(family.layouts.len(), 0.0);
        let outlook =
            costs.outlooks.iter().find(|(previous, _)| *previous == self.previous).map(|(_, ahead)| ahead);
        let price = |from: usize, to: usize| family.prices[from][to] + overhead;
        let mut best: Option<Decision> = None;
        for layout in (0..family.layouts.len()).filter(|&layout| layout != current) {
            if costs.launch[layout].is_infinite() || !permitted(layout) {
                self.regret[layout] = 0.0;
                continue;
            }
            // Where the current layout was not measured, nothing is known to be lost.
            let lost = Some(costs.launch[current] - costs.launch[layout]).filter(|lost| lost.is_finite());
            let lost = lost.unwrap_or(0.0);
            self.regret[layout] = (self.regret[layout] + lost).max(0.0);
            let price_there = price(current, layout);
            // Where the profile says to stay, regret must outweigh a round trip to overrule it.
            let patience = price_there + if outlook.is_some() { price(layout, current) } else { 0.0 };
            let expected =
                outlook.map(|ahead| ahead[current] - ahead[layout]).filter(|saving| saving.is_finite());
            let (reason, saving) = match expected {
                Some(saving) if saving > price_there => (Reason::Outlook, saving),
                // A conversion that had to wait may find the phase over.
                _ if lost > 0.0 && self.regret[layout] >= patience => (Reason::Regret, self.regret[layout]),
                _ => continue,
            };
            let rank =
                |decision: &Decision| (decision.reason == Reason::Outlook, decision.saving - decision.price);
            let decision = Decision { layout, reason, saving, price: price_there };
            if best.as_ref().is_none_or(|best| rank(&decision) > rank(best)) {
                best = Some(decision);
            }
        }
        best
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn used(kernel: usize) -> Option<Use> {
        Some(Use { signature: Digest::of(&kernel), array: 0 })
    }

    /// Kernel 0 saves 1 in layout 0, kernel 1 saves 1 in layout 1, and a conversion costs 4. Returns the
    /// launches before which the array, born in layout 0, converts.
    fn conversions(
        outlooks: &[(usize, usize, [f64; 2])],
        kernels: &[usize],
        permitted: bool,
    ) -> Vec<(usize, Reason)> {
        let layouts = vec![Layout::aos(), Layout::soa()];
        let family =
            Family { schema: Digest::of(&0), rank: 1, layouts, prices: vec![vec![0.0, 3.0], vec![3.0, 0.0]] };
        let costs = [0, 1].map(|kernel| ArrayCosts {
            family: 0,
            launch: if kernel == 0 { vec![1.0, 2.0] } else { vec![2.0, 1.0] },
            outlooks: outlooks.iter().filter(|o| o.1 == kernel).map(|o| (used(o.0), o.2.to_vec())).collect(),
        });
        let (mut history, mut current, mut made) = (History::default(), 0, Vec::new());
        for (at, &kernel) in kernels.iter().enumerate() {
            let situation = Situation {
                costs: &costs[kernel],
                family: &family,
                current,
                overhead: 1.0,
                permitted: &|_| permitted,
            };
            if let Some(decision) = history.decide(&situation) {
                current = decision.layout;
                history.forget_regret();
                made.push((at, decision.reason));
            }
            history.previous = used(kernel);
        }
        made
    }

    #[test]
    fn a_known_phase_converts_at_its_first_launch() {
        let outlooks = [(0, 1, [5.0, 0.0]), (1, 0, [0.0, 5.0])];
        let kernels = [[0; 10], [1; 10], [0; 10]].concat();
        assert_eq!(conversions(&outlooks, &kernels, true), [(10, Reason::Outlook), (20, Reason::Outlook)]);
        assert_eq!(conversions(&outlooks, &kernels, false), []);
    }

    #[test]
    fn an_unknown_phase_converts_once_the_loss_reaches_the_price() {
        assert_eq!(conversions(&[], &[[0; 10], [1; 10]].concat(), true), [(13, Reason::Regret)]);
    }

    #[test]
    fn a_phase_that_outlasts_the_profile_converts_after_a_round_trip_is_lost() {
        let outlooks = [(0, 1, [1.0, 0.0]), (1, 1, [1.0, 0.0])];
        assert_eq!(conversions(&outlooks, &[[0; 10], [1; 10]].concat(), true), [(17, Reason::Regret)]);
    }

    #[test]
    fn kernels_that_alternate_never_convert() {
        assert_eq!(conversions(&[], &[0, 1, 1, 0].repeat(500), true), []);
    }
}
