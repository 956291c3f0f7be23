//! Decides which of the machine's models of device are tuned for.

use super::workload::Workload;
use crate::worker::Model;

/// The ordinals of the devices of each model that launches were captured on, the latest first. If the machine has none of those,
/// it is the model of device 0.
pub(super) fn models_to_tune(workload: &Workload, visible: &[Model]) -> Vec<Vec<usize>> {
    let mut chosen = Vec::new();
    for run in workload.runs.iter().filter(|run| !run.sites.is_empty()) {
        if let Some(model) = visible.iter().find(|model| model.name == run.capture.device)
            && !chosen.contains(&model.ordinals)
        {
            chosen.push(model.ordinals.clone());
        }
    }
    if !chosen.is_empty() {
        return chosen;
    }
    let Some((first, others)) = visible.split_first() else { return vec![vec![0]] };
    for other in others {
        eprintln!(
            "warning: no capture names a GPU of this machine, so `{}` is not tuned for; if the program uses it, hide \
             the others with CUDA_VISIBLE_DEVICES and run `matog tune` again",
            other.name
        );
    }
    vec![first.ordinals.clone()]
}
