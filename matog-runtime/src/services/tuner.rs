//! A device's policy, with what feeds it and what it has decided.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use super::stats::Decision;
use crate::adapt::{Finding, History, LayoutCandidates, Policy, Reason, TimingRequest};
use crate::layout::{Mapping, has_choice};
use crate::plan::{Observed, Section};
use crate::properties::Properties;
use crate::schema::Schema;
use crate::variant::live_layouts;

const MAX_DECISIONS: usize = 1024;
const MAX_OBSERVED: usize = 256;

/// A guess at the bytes that a conversion gets through in a second, until one has been timed.
pub(crate) const fn guessed_bandwidth(gpu: bool) -> f64 {
    if gpu { 5e11 } else { 5e9 }
}

pub(crate) struct Tuner {
    pub policy: Policy,
    pub observed: Observed,
    pub(super) decisions: VecDeque<Decision>,
    /// Shared with the launches, which count without the lock.
    launches: Arc<AtomicU64>,
}

impl Tuner {
    pub fn new(live: bool, plan: Option<Arc<Section>>, launches: Arc<AtomicU64>) -> Self {
        Self { policy: Policy::new(live, plan), observed: Vec::new(), decisions: VecDeque::new(), launches }
    }

    pub fn observe(&mut self, name: &str, value: f64) {
        let count = self.observed.len();
        match self.observed.iter_mut().find(|(known, _)| known == name) {
            Some((_, known)) => *known = value,
            None if count < MAX_OBSERVED => self.observed.push((name.to_owned(), value)),
            None => {
                tracing::warn!(name, "a value is not observed, since there are {MAX_OBSERVED} names already")
            }
        }
    }

    /// Notes a decision, with its expected saving and cost in seconds.
    pub fn log_decision(
        &mut self,
        kernel: Option<&str>,
        change: &str,
        reason: Reason,
        saving: f64,
        cost: f64,
    ) {
        let launch = self.launches.load(Ordering::Relaxed);
        tracing::info!(launch, kernel, ?reason, saving, cost, "{change}");
        if self.decisions.len() == MAX_DECISIONS {
            self.decisions.pop_front();
        }
        let kernel = kernel.map(Arc::from);
        let change = change.into();
        self.decisions.push_back(Decision { launch, kernel, change, reason, saving, cost });
    }

    /// Gives the policy a time that it asked for, and notes what that leads to.
    pub(super) fn report(&mut self, request: TimingRequest, seconds: Option<f64>) {
        let Some((kernel, finding)) = self.policy.report(request, seconds) else { return };
        match finding {
            Finding::Drift { factor, novel } => {
                let next = if novel { "which is new" } else { "as they did before" };
                let change = format!("launches take {factor:.2} times as long, {next}");
                self.log_decision(Some(&kernel), &change, Reason::Drift, 0.0, 0.0);
            }
            Finding::Faster { label, saving } => {
                self.log_decision(Some(&kernel), &label, Reason::Faster, saving, 0.0);
            }
        }
    }

    /// The history of a new array, if it has a choice of layouts.
    pub fn history(
        &mut self,
        schema: &Arc<Schema>,
        extents: &[usize],
        name: Option<&str>,
        device: &Properties,
    ) -> Option<History> {
        let rank = extents.len();
        if !has_choice(schema, rank) {
            return None;
        }
        let candidates = || LayoutCandidates {
            schema: schema.id,
            rank,
            candidates: live_layouts(schema, rank, device.wavefront),
            conversion_cost: Mapping::records(schema).element_bytes() as f64 / guessed_bandwidth(device.gpu),
        };
        let elements = extents.iter().fold(1, |product: usize, &extent| product.saturating_mul(extent));
        Some(self.policy.history((schema.id, rank), candidates, name, elements))
    }
}
