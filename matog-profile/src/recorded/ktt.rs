//! The results that KTT writes in its own JSON format.

use serde::Deserialize;
use serde_json::Value;

use crate::search::Configuration;

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
pub(super) struct KttResult {
    #[serde(default)]
    pub kernel_name: String,
    status: String,
    configuration: Vec<ParameterPair>,
    /// The times, and all else that was measured.
    #[serde(flatten)]
    measurements: serde_json::Map<String, Value>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct ParameterPair {
    name: String,
    value: Value,
}

impl KttResult {
    pub fn configuration(&self) -> Configuration {
        self.configuration.iter().map(|pair| (pair.name.clone(), pair.value.clone())).collect()
    }

    pub fn has_succeeded(&self) -> bool {
        self.status == "Ok"
    }

    /// A measurement of the whole result, or else the sum of it over the kernels that ran for it.
    pub fn measurement(&self, name: &str) -> Option<f64> {
        if let Some(value) = self.measurements.get(name) {
            return value.as_f64();
        }
        let kernels =
            self.measurements.get("ComputationResults")?.as_array().filter(|kernels| !kernels.is_empty())?;
        kernels.iter().map(|kernel| kernel[name].as_f64()).sum()
    }
}
