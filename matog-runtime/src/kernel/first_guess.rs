//! Tells the policy what a kernel's text says of its cost in each layout.

use super::launch::Launch;
use crate::adapt::{SiteId, SlotPrediction};
use crate::layout::{CACHED_BYTES, Mapping};
use crate::services::guessed_bandwidth;

/// The prediction for one distinct array, whose set of layouts gains any grouping that the kernel suggests.
fn predict_array(launch: &Launch, index: usize) -> Option<SlotPrediction> {
    let Launch { context, program, call, .. } = *launch;
    let state = &launch.states[index];
    if state.buffer.geometry.bytes < CACHED_BYTES || state.allowed.len() == 1 {
        return None;
    }
    let expectation = program.expectation(call, index)?;
    let layouts =
        context.tuning.tuner.lock().policy.layouts_with(state.history.as_ref()?, expectation.grouping);
    let array = &call.arrays[index];
    let is_gpu = context.properties().gpu;
    // A conversion moves each of its bytes twice.
    let rate = 2.0 * guessed_bandwidth(is_gpu) * call.measure().work();
    let mut costs = Vec::new();
    for layout in &layouts {
        let mapping = Mapping::new(&array.schema, array.extents.len(), layout).ok()?;
        let traffic = expectation.accesses.traffic(&mapping, &array.extents, is_gpu, program.has_barriers());
        costs.push(traffic.ok()?.moved / rate);
    }
    Some(SlotPrediction::new(&costs, expectation.is_regular))
}

/// Predicts for a new site. `slots` are the distinct arrays that have a choice of layouts.
pub(super) fn predict(launch: &Launch, site: SiteId, slots: &[usize]) {
    let predictions = Vec::from_iter(slots.iter().map(|&array| predict_array(launch, array)));
    if predictions.iter().any(Option::is_some) {
        launch.context.tuning.tuner.lock().policy.set_prediction(site, predictions);
    }
}
