//! Writes measurements in the T4 format.

use anyhow::{Result, ensure};
use serde_json::{Value, json};

use crate::measurement::{FailureKind, Measurement, base_seconds};
use crate::store::{Store, StoredSite};

/// T4's word for how a variant has failed.
fn invalidity(kind: FailureKind) -> &'static str {
    match kind {
        FailureKind::Compile => "compile",
        FailureKind::Fault | FailureKind::Environment | FailureKind::Machine => "runtime",
        FailureKind::Hang => "timeout",
        FailureKind::Wrong => "correctness",
    }
}

fn result(measurement: &Measurement, base_ms: f64) -> Value {
    let (invalidity, time) = match &measurement.outcome {
        Ok(timing) => ("correct", json!(timing.ratio() * base_ms)),
        Err(failure) => (invalidity(failure.kind), json!(failure.message)),
    };
    let runtimes = match measurement.timing() {
        Some(timing) => timing.ratios().map(|ratio| ratio * base_ms).collect(),
        None => Vec::new(),
    };
    let mut measurements = vec![json!({ "name": "time", "value": time, "unit": "milliseconds" })];
    if let Some(joules) = measurement.joules {
        measurements.push(json!({ "name": "energy", "value": joules, "unit": "joules" }));
    }
    json!({
        "configuration": measurement.configuration,
        "objectives": ["time"],
        "times": { "runtimes": runtimes },
        "invalidity": invalidity,
        "correctness": u8::from(measurement.outcome.is_ok()),
        "measurements": measurements,
    })
}

/// The measurements of these sites, or those of one kernel. Where they are of several kinds of launch, each
/// configuration says which under `launch`.
pub(crate) fn export(store: &Store, mut sites: Vec<StoredSite>, kernel: Option<&str>) -> Result<Value> {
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
            results.push(result(&measurement, base_ms));
        }
    }
    Ok(json!({ "schema_version": "1.0.0", "metadata": { "timeunit": "milliseconds" }, "results": results }))
}
