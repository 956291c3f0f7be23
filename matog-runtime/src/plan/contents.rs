//! A whole plan: a section for each device, and any compiled code.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::section::Section;
use crate::file::{Digest, named_entries};
use crate::properties::{Backend, Properties};

/// The contents of a plan file.
#[derive(Clone, Debug, Default)]
pub struct Plan {
    /// One for each device that it was tuned on.
    pub sections: Vec<Section>,
    /// One for each architecture that code was embedded for.
    pub code: Vec<Bundle>,
    /// The headers of that code that came from a disk, each with its name.
    pub headers: Vec<(String, Arc<str>)>,
}
named_entries!(Plan, required: [], defaulted: [sections, code, headers]);

/// Compiled code for one architecture.
#[derive(Clone, Debug)]
pub struct Bundle {
    /// What loads it.
    pub backend: Backend,
    /// As the user named it.
    pub architecture: String,
    /// A device must have all of these.
    pub features: Vec<String>,
    /// By the keys of their units.
    pub images: BTreeMap<Digest, Vec<u8>>,
}
named_entries!(Bundle, required: [backend, architecture, features], defaulted: [images]);

impl Bundle {
    pub(crate) fn runs_on(&self, device: &Properties) -> bool {
        self.backend == device.backend
            && self.features.iter().all(|feature| device.features.contains(feature))
    }
}

impl Plan {
    /// Adds a section in place of any for the same device.
    pub fn insert(&mut self, section: Section) {
        self.sections.retain(|other| other.device.name != section.device.name);
        self.sections.push(section);
    }
}
