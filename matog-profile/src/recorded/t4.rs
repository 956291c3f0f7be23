//! Writes measurements in the T4 format.

use anyhow::{Result, ensure};
use serde_json::{Value, json};

use crate::measurement::{FailureKind, base_seconds};
use crate::store::Store;

/// All measurements in a store, or those of one kernel. Where they are of several kinds of launch, each
/// configuration says which under `launch`.
pub(crate) fn export(store: &Store, kernel: Option<&str>) -> Result<Value> {
    let mut sites = store.sites()?;
    let mut names: Vec<_> = sites.iter().map(|site| site.kernel.clone()).collect();
    names.dedup();
    ensure!(!names.is_empty(), "nothing has been measured; run `matog tune` first");
    sites.retain(|site| kernel.is_none_or(|kernel| site.kernel == kernel));
    ensure!(!sites.is_empty(), "no kernel of that name was measured; there are: {}", names.join(", "));
    let mut results = Vec::new();
    for site in &sites {
        let measurements = store.measurements(site.id)?;
        let base_ms = 1e3 * base_seconds(&measurements);
        for mut measurement in measurements {
            if sites.len() > 1 {
                let launch = format!("{} on {} ({})", site.kernel, site.device, site.id);
                measurement.configuration.insert("launch".to_owned(), launch.into());
            }
            let (invalidity, value, runtimes) = match &measurement.outcome {
                Ok(timing) => (
                    "correct",
                    json!(timing.ratio() * base_ms),
                    timing.ratios().map(|r| r * base_ms).collect(),
                ),
                Err(failure) => {
                    let invalidity = match failure.kind {
                        FailureKind::Compile => "compile",
                        FailureKind::Fault | FailureKind::Environment | FailureKind::Machine => "runtime",
                        FailureKind::Hang => "timeout",
                        FailureKind::Wrong => "correctness",
                    };
                    (invalidity, json!(failure.message), Vec::new())
                }
            };
            let time = json!({ "name": "time", "value": value, "unit": "milliseconds" });
            let energy = measurement
                .joules
                .map(|joules| json!({ "name": "energy", "value": joules, "unit": "joules" }));
            results.push(json!({
                "configuration": measurement.configuration,
                "objectives": ["time"],
                "times": { "runtimes": runtimes },
                "invalidity": invalidity,
                "correctness": u8::from(measurement.outcome.is_ok()),
                "measurements": Vec::from_iter([time].into_iter().chain(energy)),
            }));
        }
    }
    Ok(json!({ "schema_version": "1.0.0", "metadata": { "timeunit": "milliseconds" }, "results": results }))
}
