//! Reads a plan, and takes from it what is for one device.

use std::path::PathBuf;

use crate::Result;
use crate::error::ensure;
use crate::plan::{Bundle, Plan, Section};
use crate::properties::Properties;
use crate::services::Embedded;

#[derive(Clone, Debug)]
pub(super) enum PlanSource {
    File(PathBuf),
    Bytes(Vec<u8>),
}

impl PlanSource {
    pub fn load(&self) -> Result<Plan> {
        match self {
            Self::File(path) => Plan::load(path),
            Self::Bytes(bytes) => Plan::from_bytes(bytes).map_err(|error| error.context("the embedded plan")),
        }
    }
}

/// The device's own section, or else one that it can borrow.
pub(super) fn section_for(
    device: &Properties,
    mut sections: Vec<Section>,
    is_strict: bool,
) -> Result<Option<Section>> {
    if let Some(own) = sections.iter().position(|section| section.device.name == device.name) {
        return Ok(Some(sections.swap_remove(own)));
    }
    let names = Vec::from_iter(sections.iter().map(|section| format!("`{}`", section.device.name)));
    ensure!(
        !is_strict,
        "in strict mode, the plan must be for `{}`, but it is for {}",
        device.name,
        names.join(", ")
    );
    let borrowed = Section::borrowed(sections, device);
    if borrowed.is_none() {
        tracing::warn!(device = device.name, "the plan was made for other kinds of device, and is not used");
    }
    Ok(borrowed)
}

/// Of the code that runs on the device, that which uses the most of its features.
pub(super) fn code_for(device: &Properties, bundles: Vec<Bundle>, is_strict: bool) -> Result<Embedded> {
    let architectures = Vec::from_iter(bundles.iter().map(|bundle| bundle.architecture.clone()));
    let runnable = bundles.into_iter().filter(|bundle| bundle.runs_on(device));
    let bundle = runnable.max_by_key(|bundle| bundle.features.len());
    let is_exclusive = is_strict && !architectures.is_empty();
    ensure!(
        !is_exclusive || bundle.is_some(),
        "in strict mode, the plan's code must run on `{}`, but it is for {}; run `matog tune --embed-code` here",
        device.name,
        architectures.join(", ")
    );
    Ok(Embedded { bundle, architectures, is_exclusive, ..Embedded::default() })
}
