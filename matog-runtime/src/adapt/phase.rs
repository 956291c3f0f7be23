//! Learns which change of kernels starts a phase that is worth a conversion.
//!
//! Regret converts an array only after time has been lost. If that conversion then pays well, the next such phase need not
//! wait for it.

use super::layout_set::{PerLayout, ZEROS};
use super::reason::Reason;
use crate::plan::Use;

/// A phase is learned once the new layout has saved this many times the cost of the conversion. The way back costs too.
const PAYBACK: f32 = 2.5;

/// A launch that followed another kernel's.
#[derive(Clone, Copy)]
pub(super) struct PhaseStart {
    /// The policy's number of the kernel, and the index of its site.
    pub site: (usize, usize),
    pub slot: usize,
    pub previous_use: Use,
}

/// The launches since an array began to lose time in its layout.
pub(super) struct Phase {
    start: PhaseStart,
    from: usize,
    /// The seconds that each layout would have saved against that one.
    savings: PerLayout,
    /// The layout that regret has since converted the array to, and what that cost.
    conversion: Option<(usize, f32)>,
}

/// At such a start, an array in the layout `from` should convert at once.
pub(super) struct Lesson {
    pub start: PhaseStart,
    pub from: usize,
    pub to: usize,
    /// What that saves, in seconds and as a multiple of its cost.
    pub saving: f32,
    pub payback: f32,
}

impl Phase {
    pub fn new(start: PhaseStart, from: usize) -> Self {
        Self { start, from, savings: ZEROS, conversion: None }
    }

    /// Counts a launch that each layout would have shortened by `savings`. Returns whether the phase goes on.
    pub fn count_launch(&mut self, savings: &PerLayout) -> bool {
        if let Some((to, _)) = self.conversion {
            self.savings[to] -= savings[self.from];
            return self.savings[to] > 0.0;
        }
        for (total, saving) in self.savings.iter_mut().zip(savings) {
            *total += saving;
        }
        self.savings.iter().any(|&total| total > 0.0)
    }

    /// Notes a conversion. Returns whether the phase goes on.
    pub fn record_conversion(&mut self, to: usize, reason: Reason, cost: f32) -> bool {
        let is_first = self.conversion.replace((to, cost)).is_none();
        is_first && reason == Reason::Loss && self.savings[to] > 0.0
    }

    pub fn lesson(&self) -> Option<Lesson> {
        let (to, cost) = self.conversion?;
        let saving = self.savings[to];
        let lesson = Lesson { start: self.start, from: self.from, to, saving, payback: saving / cost };
        (saving >= PAYBACK * cost).then_some(lesson)
    }
}
