//! Counts the variants that one run of the tuner has measured.

use std::collections::BTreeSet;

#[derive(Default)]
pub(super) struct Tally {
    /// In the order of the stages.
    by_stage: Vec<(&'static str, usize)>,
    /// The ordinals of the devices that have measured any.
    ordinals: BTreeSet<usize>,
}

impl Tally {
    pub fn add(&mut self, stage: &'static str, ordinal: usize) {
        self.ordinals.insert(ordinal);
        match self.by_stage.iter_mut().find(|(known, _)| *known == stage) {
            Some((_, count)) => *count += 1,
            None => self.by_stage.push((stage, 1)),
        }
    }

    pub fn total(&self) -> usize {
        self.by_stage.iter().map(|(_, count)| count).sum()
    }

    /// The start of a sentence for people, on a machine with this many devices of the model.
    pub fn describe(&self, devices: usize) -> String {
        let total = self.total();
        if total == 0 {
            return "Measured 0 new variants".to_owned();
        }
        let stages = Vec::from_iter(self.by_stage.iter().map(|(stage, count)| format!("{count} in {stage}")));
        let gpus = match self.ordinals.len() {
            _ if devices == 1 => String::new(),
            used if used == devices => format!(" on {used} GPUs"),
            used => format!(" on {used} of {devices} GPUs"),
        };
        format!("Measured {total} new variants ({}){gpus}", stages.join(", "))
    }
}
